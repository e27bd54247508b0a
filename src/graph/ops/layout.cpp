// The arrangements whose positions follow from shapes alone.
#include "symx/ops/layout.hpp"

#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// x with copies of itself laid end to end along an axis.
Var repeat_along(const Var& x, int axis, std::int64_t copies) {
  Vars joined = extents_of(x);
  Vars apart = joined;
  apart.insert(apart.begin() + axis, copies);
  joined[axis] *= copies;
  return reshape(broadcast_to(expand_dims(x, axis), apart), joined);
}

/// Keeps the elements for which `keeps(column - row)` holds.
template <class F>
Var triangle(const Var& x, F keeps) {
  if (x.rank() == 0) reject<TypeError>("{} is a scalar, so it has no triangle.", describe(x));
  const Var rows = positions_along(x, std::max(x.rank() - 2, 0));
  return where(keeps(positions_along(x, x.rank() - 1) - expand_dims(rows, 1)), x, cast(0, x.dtype()));
}

void require_parts(const Vars& parts) {
  if (parts.empty()) reject<ValueError>("there is nothing to join.");
  for (const Var& part : parts) {
    if (part.rank() == parts[0].rank()) continue;
    reject<TypeError>("{} has rank {}, but {} has rank {}.", describe(parts[0]), parts[0].rank(),
                      describe(part), part.rank());
  }
}

}  // namespace

Var reshape(In x, const Vars& shape) {
  const OriginScope scope("reshape", x);
  Vars operands{x.var()};
  for (const Var& extent : shape) operands.push_back(as_extent(extent));
  return make_node(Reshape{}, std::move(operands));
}

Var flatten(In x) {
  const OriginScope scope("flatten", x);
  return reshape(x, {-1});
}

Var broadcast_to(In x, const Vars& shape) {
  const OriginScope scope("broadcast_to", x);
  return make_broadcast(x.var(), shape);
}

Var transpose(In x, const Shape& axes) {
  const OriginScope scope("transpose", x);
  const int rank = x.var().rank();
  if (!axes.empty() && std::ssize(normalize_axes(axes, x.var())) != rank) {
    reject<ValueError>("the axes {} must list each axis of {}, which has rank {}.", to_string(axes),
                       describe(x.var()), rank);
  }
  Shape order;
  for (int i = 0; i < rank; ++i)
    order.push_back(axes.empty() ? rank - 1 - i : normalize_axis(axes[i], x.var()));
  return make_node(Permute{order}, {x.var()});
}

Var expand_dims(In x, int axis) {
  const OriginScope scope("expand_dims", x);
  const int added = normalize_axis(axis, x.var(), 1);
  Shape order;
  for (int i = 0; i <= x.var().rank(); ++i) order.push_back(i == added ? Permute::kNewAxis : i - (i > added));
  return make_node(Permute{order}, {x.var()});
}

Var squeeze(In x, int axis) {
  const OriginScope scope("squeeze", x);
  const int dropped = normalize_axis(axis, x.var());
  Shape order;
  for (int i = 0; i + 1 < x.var().rank(); ++i) order.push_back(i + (i >= dropped));
  return make_node(Permute{order}, {x.var()});
}

Var flip(In x, int axis) {
  const OriginScope scope("flip", x);
  return slice_axis(x.var(), normalize_axis(axis, x.var()), slice(none, none, -1));
}

Var roll(In x, In shift, int axis) {
  const OriginScope scope("roll", x);
  const int along = normalize_axis(axis, x.var());
  const Var extent = x.var().shape(along);
  const Var start = extent - as_extent(shift.var()) % extent;
  if (node_of(start).on_host) {
    const Var rolled = slice_axis(repeat_along(x.var(), along, 2), along, slice(start, start + extent));
    return reshape(rolled, extents_of(x.var()));
  }
  Vars positions = all_positions(x.var());
  positions[along] = (positions[along] + start) % extent;
  return make_gather(x.var(), positions);
}

Var pad(In x, std::int64_t width, Edge edge) {
  return pad(x, std::vector(1, std::array{width, width}), edge);
}

Var pad(In x, const std::vector<std::array<std::int64_t, 2>>& before_after, Edge edge) {
  const OriginScope scope("pad", x);
  Var padded = x.var();
  if (before_after.size() != 1 && std::ssize(before_after) != padded.rank()) {
    reject<ValueError>("{} has rank {}, but there are {} pairs of widths.", describe(padded), padded.rank(),
                       before_after.size());
  }
  if (edge < Edge::zero || edge > Edge::wrap) reject<ValueError>("{} is no Edge.", static_cast<int>(edge));
  for (int axis = 0; axis < padded.rank(); ++axis) {
    const auto [before, after] = before_after[before_after.size() == 1 ? 0 : axis];
    if (std::min(before, after) < 0 || std::max(before, after) > kMaxElements)
      reject<ValueError>("a width is from 0 to 2^56, not ({}, {}). To crop, use a slice.", before, after);
    if (before + after > 0) padded = make_node(AxisPad{axis, before, after, edge}, {padded});
  }
  return padded;
}

Var concatenate(const Vars& parts, int axis, Location location) {
  const OriginScope scope("concatenate", location);
  require_parts(parts);
  const DType dtype = common_dtype(parts);
  return make_node(Concat{normalize_axis(axis, parts[0])},
                   collect(parts, [&](const Var& part) { return convert_to(part, dtype); }));
}

Var stack(const Vars& parts, int axis, Location location) {
  const OriginScope scope("stack", location);
  require_parts(parts);
  const DType dtype = common_dtype(parts);
  return concatenate(
      collect(parts, [&](const Var& part) { return expand_dims(convert_to(part, dtype), axis); }), axis);
}

Var tile(In x, const Shape& repeats) {
  const OriginScope scope("tile", x);
  const int rank = std::max(x.var().rank(), static_cast<int>(repeats.size()));
  Var tiled = place_axes(x.var(), rank - x.var().rank(), rank);
  int axis = rank - static_cast<int>(repeats.size());
  for (const std::int64_t copies : repeats) {
    if (copies < 0) reject<ValueError>("the counts {} must not be negative.", to_string(repeats));
    if (copies != 1) tiled = repeat_along(tiled, axis, copies);
    ++axis;
  }
  return tiled;
}

Var diagonal(In x, int offset, int first_axis, int second_axis) {
  const OriginScope scope("diagonal", x);
  const Var& array = x.var();
  if (array.rank() < 2)
    reject<TypeError>("{} has rank {}, but a diagonal needs two axes.", describe(array), array.rank());
  const Shape both = normalize_axes({first_axis, second_axis}, array);
  const std::array axes{normalize_axis(first_axis, array), normalize_axis(second_axis, array)};
  const std::array starts{std::max<std::int64_t>(-std::int64_t{offset}, 0),
                          std::max<std::int64_t>(offset, 0)};
  const Var count = maximum(minimum(array.shape(axes[0]) - starts[0], array.shape(axes[1]) - starts[1]), 0);

  const int rank = array.rank() - 1;
  Vars positions;
  for (int axis = 0, kept = 0; axis < array.rank(); ++axis) {
    const std::int64_t start = starts[axis == axes[1] ? 1 : 0];
    positions.push_back(
        contains(both, axis)
            ? place_axes(positions_along(array, axis, slice(start, count + start)), rank - 1, rank)
            : place_axes(positions_along(array, axis), kept++, rank));
  }
  return make_gather(array, positions);
}

Var diag(In x, int offset) {
  const OriginScope scope("diag", x);
  const Var& values = x.var();
  if (values.rank() == 2) return diagonal(x, offset);
  if (values.rank() != 1)
    reject<TypeError>("{} has rank {}, but must be a vector or a matrix.", describe(values), values.rank());
  const Var side = values.shape(0) + std::abs(std::int64_t{offset});
  const Var blank = zeros({side, side}, values.dtype());
  const auto from = [&](int axis, std::int64_t start) {
    return positions_along(blank, axis, slice(start, values.shape(0) + start));
  };
  return make_scatter(
      {std::nullopt, Repeats::never}, blank, values,
      {from(0, std::max<std::int64_t>(-std::int64_t{offset}, 0)), from(1, std::max(offset, 0))});
}

Var tril(In x, int k) {
  const OriginScope scope("tril", x);
  return triangle(x.var(), [&](const Var& distance) { return distance <= k; });
}

Var triu(In x, int k) {
  const OriginScope scope("triu", x);
  return triangle(x.var(), [&](const Var& distance) { return distance >= k; });
}

}  // namespace symx
