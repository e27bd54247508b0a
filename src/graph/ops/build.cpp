// The steps that the user-facing operations share.
#include "graph/ops/build.hpp"

#include <algorithm>
#include <numeric>

#include "core/settings.hpp"
#include "core/support.hpp"
#include "graph/ir/same_shape.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// The dtype in which the operation runs on operands of this common dtype.
DType working_dtype(Op op, DType common) {
  const ScalarOp& row = info(op);
  return !is_inexact(common) && !row.accepts(common) ? DType::float64 : common;
}

Var make_slice(const Var& x, int axis, const Slice& range, bool gives_positions) {
  if (range.step == 0) reject<ValueError>("the step of a slice must not be 0.");
  constexpr std::int64_t kFar = AxisSlice::kFar;
  const Var start = range.start ? as_extent(*range.start) : integer(range.step > 0 ? 0 : kFar);
  const Var stop = range.stop ? as_extent(*range.stop) : integer(range.step > 0 ? kFar : -kFar);
  return make_node(AxisSlice{axis, std::clamp(range.step, -kFar, kFar), gives_positions}, {x, start, stop});
}

}  // namespace

Var make_map(Op op, Vars operands) {
  const DType result = info(op).result_for(operands.back().dtype());
  return make_node(Map{op, result}, std::move(operands));
}

Var convert_to(const Var& var, DType dtype) {
  if (!is_weak(var)) return var.dtype() == dtype ? var : make_node(Map{Op::cast, dtype}, {var});
  const Scalar& number = *literal_value(var);
  if (!number.fits(dtype)) {
    reject<TypeError>("the number {} does not fit {}. Cast the other operand to a wider dtype first.",
                      to_string(number), to_string(dtype));
  }
  return literal(number.cast(dtype));
}

DType common_dtype(const Vars& operands) {
  std::optional<DType> strong;
  DType weak = DType::boolean;
  for (const Var& operand : operands) {
    const DType dtype = operand.dtype();
    if (!is_weak(operand)) {
      strong = promote(strong.value_or(dtype), dtype);
    } else if (is_inexact(dtype) == is_inexact(weak)) {
      weak = is_integer(dtype) ? std::max(weak, dtype) : promote(weak, dtype);
    } else {
      weak = std::max(weak, dtype);
    }
  }
  return strong ? promote_with_number(*strong, kind_of(weak)) : weak;
}

Var apply(Op op, const Vars& operands) {
  const DType dtype = working_dtype(op, common_dtype(operands));
  if (!info(op).accepts(dtype)) {
    const auto typed = [](const Var& v) { return fmt::format("{} ({})", describe(v), to_string(v.dtype())); };
    reject<TypeError>("not defined for {}, which {} make{}. Use cast to change the dtype.", to_string(dtype),
                      join(collect(operands, typed), " and "), operands.size() == 1 ? "s" : "");
  }
  Vars converted = collect(operands, [&](const Var& operand) { return convert_to(operand, dtype); });
  if (!std::all_of(operands.begin(), operands.end(), is_weak)) return make_map(op, std::move(converted));
  // Arithmetic on numbers alone gives a number, so that `T(1) / T(3) * x` keeps x's precision.
  const auto numbers = collect(converted, [](const Var& v) { return *literal_value(v); });
  return make_node(Literal{Map{op, info(op).result_for(dtype)}.compute(numbers), true});
}

DType or_float_x(std::optional<DType> dtype) { return dtype ? *dtype : current_settings()->float_x; }

int normalize_axis(std::int64_t axis, const Var& x, int extra) {
  const int rank = x.rank() + extra;
  if (axis < -rank || axis >= rank) {
    reject<ValueError>("axis {} is out of range for {}, which has rank {}.", axis, describe(x), x.rank());
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape normalize_axes(const Axes& axes, const Var& x) {
  std::vector<int> sorted(x.rank());
  std::iota(sorted.begin(), sorted.end(), 0);
  if (axes.list) sorted = collect(*axes.list, [&](std::int64_t axis) { return normalize_axis(axis, x); });
  std::sort(sorted.begin(), sorted.end());
  if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end()) {
    reject<ValueError>("the axes {} name an axis of {} twice.", to_string(*axes.list), describe(x));
  }
  return sorted;
}

Var as_int64(const Var& var) {
  if (var.dtype() != DType::uint64) return convert_to(var, DType::int64);
  const Var held = minimum(var, std::numeric_limits<std::int64_t>::max());
  return convert_to(held, DType::int64);
}

Var as_extent(const Var& var) {
  if (var.rank() != 0 || !is_integer(var.dtype())) {
    reject<TypeError>(
        "an extent or a bound must be an integer scalar, but {} is {} of rank {}. "
        "To divide extents, use floor_divide.",
        describe(var), to_string(var.dtype()), var.rank());
  }
  return as_int64(var);
}

Vars extents_of(const Var& x) {
  Vars extents;
  for (int axis = 0; axis < x.rank(); ++axis) extents.push_back(x.shape(axis));
  return extents;
}

Var product_of(std::span<const Var> extents) {
  Var total = extents.empty() ? integer(1) : extents[0];
  for (std::size_t axis = 1; axis < extents.size(); ++axis) total *= extents[axis];
  return total;
}

Var make_broadcast(const Var& x, const Vars& shape) {
  if (x.rank() > std::ssize(shape)) {
    reject<TypeError>("cannot broadcast {}, of rank {}, to rank {}.", describe(x), x.rank(), shape.size());
  }
  Vars operands{x};
  for (const Var& extent : shape) operands.push_back(as_extent(extent));
  return make_node(Broadcast{}, std::move(operands));
}

// Only the very same shape can be both broadcast and reshaped to another.
Var with_checked_shape(const Var& x, const Vars& shape) {
  return reshape(x, extents_of(make_broadcast(x, shape)));
}

Var broadcast_like(const Var& x, const Var& like) {
  return same_shape(x, like) ? x : make_broadcast(x, extents_of(like));
}

Var broadcast_with(const Var& x, const Var& other) {
  if (covers_shape(x, other)) return x;
  return broadcast_like(x, covers_shape(other, x)
                               ? other
                               : make_map(Op::where, {broadcast_like(literal(Scalar(true)), other), x, x}));
}

Var place_axes(const Var& x, int first, int rank) {
  if (x.rank() == rank) return x;
  Shape axes;
  for (int axis = -first; axis < rank - first; ++axis)
    axes.push_back(axis >= 0 && axis < x.rank() ? axis : Permute::kNewAxis);
  return make_node(Permute{axes}, {x});
}

Var swap_first_axes(const Var& x) {
  Shape axes = normalize_axes(all, x);
  std::swap(axes[0], axes[1]);
  return make_node(Permute{axes}, {x});
}

Var on_last_axes(const Var& x, const Shape& axes, const std::function<Var(const Var&)>& action) {
  Shape order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) order.push_back(axis);
  }
  for (const std::int64_t axis : axes) order.push_back(axis);
  if (std::is_sorted(order.begin(), order.end())) return action(x);
  Shape back = order;
  for (int axis = 0; axis < x.rank(); ++axis) back[order[axis]] = axis;
  return make_node(Permute{back}, {action(make_node(Permute{order}, {x}))});
}

Var restore_axes(const Var& reduced, const Shape& axes) {
  Shape restored;
  for (int axis = 0, kept = 0; axis < reduced.rank() + std::ssize(axes); ++axis) {
    restored.push_back(contains(axes, axis) ? Permute::kNewAxis : kept++);
  }
  return make_node(Permute{restored}, {reduced});
}

Var iota(const Var& count) { return make_node(Iota{}, {as_extent(count)}); }

Var common_length(const Vars& arrays) {
  for (const Var& array : arrays) {
    if (array.rank() == 0)
      reject<TypeError>("{} is a scalar, so it has no axis to go along. Capture it instead.",
                        describe(array));
  }
  const Var length = arrays[0].shape(0);
  return (arrays.size() == 1 ? arrays[0] : make_node(Iota{}, concatenated(Vars{length}, arrays))).shape(0);
}

Var scale(const Var& gate, const Var& x) { return apply(Op::scale, {gate, x}); }

Var placeholder(const Var& like) {
  static std::atomic<std::size_t> count = 0;
  return make_node(Opaque{{}, ++count}, {like});
}

Var make_choice(const Var& condition, const Var& if_true, const Var& if_false) {
  return make_node(Choice{}, {condition, if_true, if_false});
}

Var where_lanes(const Var& lanes, const Var& if_true, const Var& if_false) {
  return where(place_axes(lanes, 0, if_true.rank()), if_true, if_false);
}

Var slice_axis(const Var& x, int axis, const Slice& range) {
  return !range.start && !range.stop && range.step == 1 ? x : make_slice(x, axis, range, false);
}

Var pick(const Var& x, int axis, std::int64_t position) {
  return make_node(AxisSlice{normalize_axis(axis, x), 0}, {x, integer(position)});
}

Var resized(const Var& x, int axis, const Var& extent) {
  Vars added = extents_of(x);
  added[axis] = maximum(extent - added[axis], 0);
  return slice_axis(concatenate({x, make_broadcast(cast(0, x.dtype()), added)}, axis), axis,
                    slice(none, extent));
}

Var positions_along(const Var& x, int axis, const Slice& range) { return make_slice(x, axis, range, true); }

Vars all_positions(const Var& x) {
  Vars positions;
  for (int axis = 0; axis < x.rank(); ++axis)
    positions.push_back(place_axes(positions_along(x, axis), axis, x.rank()));
  return positions;
}

Var make_gather(const Var& x, const Vars& positions) {
  Vars operands{x};
  operands.insert(operands.end(), positions.begin(), positions.end());
  return make_node(Gather{}, std::move(operands));
}

Var make_scatter(const Scatter& how, const Var& x, const Var& values, const Vars& positions) {
  Vars operands{x, values};
  operands.insert(operands.end(), positions.begin(), positions.end());
  return make_node(how, std::move(operands));
}

}  // namespace symx
