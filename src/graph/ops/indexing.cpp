// NumPy's indexing: reading and changing the elements that subscripts select.
#include <algorithm>

#include "core/settings.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ir/shape_scope.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

using detail::Subscript;
using Subscripts = std::vector<Subscript>;

const Var* var_in(const Subscript& subscript) { return subscript.index ? &*subscript.index : nullptr; }

bool is_mask(const Subscript& subscript) {
  return var_in(subscript) != nullptr && var_in(subscript)->dtype() == DType::boolean;
}

/// Whether the positions are data. Others are known to the planner, and select a view.
bool is_data(const Subscript& subscript) {
  return var_in(subscript) != nullptr && !node_of(*var_in(subscript)).on_host;
}

int axes_taken_by(const Subscript& subscript) {
  if (is_mask(subscript)) return var_in(subscript)->rank();
  return var_in(subscript) != nullptr || subscript.kind == Subscript::kSlice ? 1 : 0;
}

/// With whole slices for the axes that the subscripts pass over. The ellipsis stays, but takes no axis.
Subscripts spelled_out(const Var& x, Subscripts subscripts) {
  const auto is_ellipsis = [](const Subscript& s) { return s.kind == Subscript::kEllipsis; };
  if (std::count_if(subscripts.begin(), subscripts.end(), is_ellipsis) > 1)
    reject<IndexError>("an index of {} has more than one ellipsis.", describe(x));
  int taken = 0;
  for (const Subscript& subscript : subscripts) taken += axes_taken_by(subscript);
  if (taken > x.rank())
    reject<IndexError>("{} has rank {}, but the index names {} axes.", describe(x), x.rank(), taken);
  const Subscripts whole(x.rank() - taken, all);
  subscripts.insert(std::find_if(subscripts.begin(), subscripts.end(), is_ellipsis), whole.begin(),
                    whole.end());
  return subscripts;
}

Var as_indices(const Var& indices) {
  if (is_integer(indices.dtype())) return as_int64(indices);
  reject<TypeError>("the index {} is {}. Cast it to an integer dtype.", describe(indices),
                    to_string(indices.dtype()));
}

Var pick(const Var& x, int axis, const Var& index, bool gives_position) {
  const Var position = as_indices(index);
  const std::int64_t extent = node_of(x).shape[axis];
  if (const Scalar* number = literal_value(position); number != nullptr && extent != dynamic) {
    const auto value = number->as<std::int64_t>();
    if ((value < -extent || value >= extent) && !current_settings()->clamp_bounds)
      reject<IndexError>("index {} {}.", value, out_of_range_text(x, axis, StaticShapes()));
  }
  return make_node(AxisSlice{axis, 0, gives_position}, {x, position});
}

Var checked(const Var& indices, const Var& x, int axis) {
  return make_node(CheckIndex{axis}, {as_indices(indices), x});
}

Var view_through(Var x, const Subscripts& subscripts) {
  // From the last axis back, so that picking one does not renumber those to come.
  int axis = x.rank();
  for (std::size_t i = subscripts.size(); i-- > 0;) {
    if (subscripts[i].kind == Subscript::kSlice) x = slice_axis(x, --axis, subscripts[i].range);
    if (const Var* index = var_in(subscripts[i])) x = pick(x, --axis, *index, false);
  }
  Shape axes;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == Subscript::kSlice) axes.push_back(axis++);
    if (subscript.kind == Subscript::kNewAxis) axes.push_back(Permute::kNewAxis);
  }
  return std::ssize(axes) == x.rank() ? x : make_node(Permute{axes}, {x});
}

/// For each axis of x, the positions that are selected, all of the selection's rank.
struct Positions {
  Vars along;
  int rank = 0;
  bool may_repeat = false;
};

Positions positions_of(const Var& x, const Subscripts& subscripts) {
  // The axes of the index arrays stand where those do, or first if something comes between two of them.
  int array_rank = 0;
  int other_axes = 0;
  int arrays_at = 0;
  int runs = 0;
  for (std::size_t i = 0; i < subscripts.size(); ++i) {
    const Var* index = var_in(subscripts[i]);
    if (index != nullptr) array_rank = std::max(array_rank, index->rank());
    if (index != nullptr && (i == 0 || var_in(subscripts[i - 1]) == nullptr))
      arrays_at = ++runs == 1 ? other_axes : 0;
    if (index == nullptr && subscripts[i].kind != Subscript::kEllipsis) ++other_axes;
  }

  Positions positions{.rank = array_rank + other_axes, .may_repeat = array_rank > 0};
  int other = 0;
  for (const Subscript& subscript : subscripts) {
    const auto axis = static_cast<int>(positions.along.size());
    if (const Var* index = var_in(subscript)) {
      const Var found = is_data(subscript) ? checked(*index, x, axis) : pick(x, axis, *index, true);
      positions.along.push_back(place_axes(found, arrays_at + array_rank - found.rank(), positions.rank));
    } else if (subscript.kind == Subscript::kSlice) {
      const int place = other < arrays_at ? other : other + array_rank;
      positions.along.push_back(place_axes(positions_along(x, axis, subscript.range), place, positions.rank));
    }
    if (var_in(subscript) == nullptr && subscript.kind != Subscript::kEllipsis) ++other;
  }
  return positions;
}

Var select(const Var& x, const Subscripts& written) {
  if (const auto mask = std::find_if(written.begin(), written.end(), is_mask); mask != written.end()) {
    reject<ValueError>("reading through the mask {} would give a shape that depends on data. Use where.",
                       describe(*var_in(*mask)));
  }
  const Subscripts subscripts = spelled_out(x, written);
  if (std::none_of(subscripts.begin(), subscripts.end(), is_data)) return view_through(x, subscripts);
  return make_gather(x, positions_of(x, subscripts).along);
}

Var as_values_for(const Var& x, const Var& values) {
  if (kind_of(values.dtype()) > kind_of(x.dtype())) {
    reject<TypeError>("{} is {}, which cannot hold the {} of {}. Cast one of them.", describe(x),
                      to_string(x.dtype()), to_string(values.dtype()), describe(values));
  }
  return convert_to(values, x.dtype());
}

Var combined(std::optional<Op> op, const Var& old, const Var& values) {
  return op ? make_map(*op, {old, values}) : values;
}

Var scatter_through(const Var& x, const Subscripts& subscripts, std::optional<Op> op, Var values) {
  const Positions positions = positions_of(x, subscripts);
  while (values.rank() > positions.rank) values = squeeze(values, 0);
  if (x.rank() == 0) return combined(op, x, reshape(values, Vars()));
  const Repeats repeats = !positions.may_repeat ? Repeats::never
                          : op                  ? Repeats::in_any_order
                                                : Repeats::in_order;
  return make_scatter({op, repeats}, x, values, positions.along);
}

Var change_where(const Var& x, const Subscripts& subscripts, std::optional<Op> op, const Var& value) {
  Subscripts slices;
  std::optional<Var> mask;
  int first_axis = 0;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == Subscript::kSlice) slices.push_back(subscript);
    if (var_in(subscript) == nullptr) continue;
    if (mask || !is_mask(subscript))
      reject<ValueError>("a mask can be mixed only with slices. Combine masks with &.");
    mask = *var_in(subscript);
    first_axis = static_cast<int>(slices.size());
    for (int axis = 0; axis < mask->rank(); ++axis) slices.emplace_back(all);
  }
  if (value.rank() != 0) {
    reject<ValueError>(
        "a mask selects a number of elements that depends on data, so it takes a scalar, not {}. Use where.",
        describe(value));
  }
  const Var part = view_through(x, slices);
  if (!same_shape(*mask, part)) {
    const Vars extents = extents_of(part);
    mask = with_checked_shape(
        *mask, Vars(extents.begin() + first_axis, extents.begin() + first_axis + mask->rank()));
  }
  const Var changed = where(place_axes(*mask, first_axis, part.rank()), combined(op, part, value), part);
  return same(part, x) ? changed : scatter_through(x, slices, std::nullopt, changed);
}

Var change(const char* name, const Var& array, const Subscripts& written, std::optional<Op> op,
           const Var& values) {
  const OriginScope scope(name, written.front().location);
  const Var x = as_strong(array);
  if (op && x.dtype() == DType::boolean) op = op == Op::minimum ? Op::bit_and : Op::bit_or;
  if (op && op != Op::add && is_complex(x.dtype()))
    reject<TypeError>("not defined for {}, which is complex.", describe(x));
  const Subscripts subscripts = spelled_out(x, written);
  const bool masked = std::any_of(subscripts.begin(), subscripts.end(), is_mask);
  return masked ? change_where(x, subscripts, op, as_values_for(x, values))
                : scatter_through(x, subscripts, op, as_values_for(x, values));
}

}  // namespace

Var Var::read(const Subscripts& written) const {
  const OriginScope scope("index", written.front().location);
  return select(*this, written);
}

Var Selection::set(const Var& values) const {
  return change("set", array_, subscripts_, std::nullopt, values);
}
Var Selection::add(const Var& values) const { return change("add", array_, subscripts_, Op::add, values); }
Var Selection::min(const Var& values) const {
  return change("min", array_, subscripts_, Op::minimum, values);
}
Var Selection::max(const Var& values) const {
  return change("max", array_, subscripts_, Op::maximum, values);
}

Var take(In x, In indices, int axis) {
  const OriginScope scope("take", x);
  Subscripts subscripts(normalize_axis(axis, x.var()), all);
  subscripts.emplace_back(indices.var());
  return select(x.var(), subscripts);
}

Var take_along_axis(In x, In indices, int axis) {
  const OriginScope scope("take_along_axis", x);
  const int along = normalize_axis(axis, x.var());
  if (indices.var().rank() != x.var().rank()) {
    reject<TypeError>("{} has rank {}, but its indices {} have rank {}.", describe(x.var()), x.var().rank(),
                      describe(indices.var()), indices.var().rank());
  }
  Vars positions = all_positions(x.var());
  positions[along] = checked(indices.var(), x.var(), along);
  return make_gather(x.var(), positions);
}

}  // namespace symx
