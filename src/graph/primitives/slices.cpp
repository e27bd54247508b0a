// The rules of the primitives that cut or extend one axis: slice, pad and concat.
#include <algorithm>

#include "graph/ir/shape_scope.hpp"
#include "graph/primitives/runs.hpp"

namespace symx {
namespace {

/// A bound as Python reads it: counted from the end if it is negative, then held within the axis.
Size bound_within(const Size& bound, const Size& extent, bool backwards) {
  const Size lowest = backwards ? -1 : 0;
  if (bound.value() < 0) return bound.value() + extent.value() < lowest.value() ? lowest : bound + extent;
  return bound.value() > extent.value() + lowest.value() ? extent + lowest : bound;
}

Size picked_position(const Node& node, int axis, const Size& wanted, const Size& extent,
                     const ShapeScope& scope) {
  Size position = wanted.value() < 0 ? wanted + extent : wanted;
  if (position.value() >= 0 && position.value() < extent.value()) return position;
  if (!scope.clamps_indices() || extent.is(0)) {
    fail_at<IndexError>(node.origin, "index {} {}.", wanted.value(),
                        out_of_range_text(node.operands[0], axis, scope));
  }
  return position.value() < 0 ? 0 : extent - 1;
}

/// Where a padded axis takes its element from, or nothing for a zero.
std::optional<std::int64_t> source_of(std::int64_t position, std::int64_t extent, Edge edge) {
  if (position >= 0 && position < extent) return position;
  if (edge == Edge::zero) return std::nullopt;
  if (edge == Edge::nearest || extent == 1) return std::clamp<std::int64_t>(position, 0, extent - 1);
  const std::int64_t period = edge == Edge::wrap ? extent : 2 * extent - 2;
  const std::int64_t phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

}  // namespace

std::string out_of_range_text(const Var& array, int axis, const ShapeScope& scope) {
  return fmt::format("is out of range for axis {} of {}", axis, scope.mention(array));
}

std::string AxisSlice::name() const {
  return fmt::format("{}{}[{}]{}", picks() ? "pick" : "slice", gives_positions ? "_positions" : "", axis,
                     picks() || step == 1 ? "" : fmt::format(" by {}", step));
}

AxisSlice::Range AxisSlice::range(const Node& node, ShapeScope& scope) const {
  const Size extent = scope.shape(node.operands[0])[axis];
  const Size start = scope.extent(node.operands[1]);
  const Size stop = scope.extent(node.operands.back());
  if (!extent.is_known() || !start.is_known() || !stop.is_known())
    return {Size::unknown(), picks() ? 1 : Size::unknown()};

  Range result{
      picks() ? picked_position(node, axis, start, extent, scope) : bound_within(start, extent, step < 0), 1};
  const bool moves = scope.moves(node.operands[1]) || scope.moves(node.operands.back());
  if (!picks()) {
    const Size distance = (bound_within(stop, extent, step < 0) - result.first) * (step < 0 ? -1 : 1);
    const std::int64_t count = ceil_div(std::max<std::int64_t>(distance.value(), 0), std::abs(step));
    const bool is_number = count <= 1 || distance.is_constant() || moves;
    result.count = is_number ? count : std::abs(step) == 1 ? distance : scope.derived(node, count);
  }
  return moves ? scope.moving_range(node, result, extent.value()) : result;
}

Sizes AxisSlice::shape(const Node& node, ShapeScope& scope) const {
  const Size count = range(node, scope).count;
  if (gives_positions) return picks() ? Sizes() : Sizes{count};
  Sizes result = scope.shape(node.operands[0]);
  result[axis] = count;
  if (picks()) result.erase(result.begin() + axis);
  return result;
}

Array AxisSlice::evaluate(Values operands, const Node& node, ShapeScope& scope) const {
  const Shape extents = values_of(shape(node, scope));
  std::int64_t position = range(node, scope).first.value();
  if (gives_positions) {
    return generate_array(DType::int64, extents,
                          [&] { return Scalar(std::exchange(position, position + step)); });
  }
  const Shape& from = view_of(operands[0]).strides;
  Shape strides;
  for (int k = 0; k < std::ssize(from); ++k) {
    if (k != axis || !picks()) strides.push_back(k == axis && extents[k] > 1 ? from[k] * step : from[k]);
  }
  return restride(operands[0], extents, strides, element_count(extents) > 0 ? position * from[axis] : 0);
}

std::string AxisPad::name() const {
  constexpr std::array kNames{"zero", "nearest", "reflect", "wrap"};
  return fmt::format("pad_{}[{}]({}, {})", kNames[static_cast<std::size_t>(edge)], axis, before, after);
}

Sizes AxisPad::shape(const Node& node, ShapeScope& scope) const {
  Sizes result = scope.shape(node.operands[0]);
  if (edge != Edge::zero && result[axis].is(0)) {
    fail_at<ValueError>(node.origin, "axis {} of {} is empty, so it can be padded only with zeros.", axis,
                        scope.mention(node.operands[0]));
  }
  result[axis] = result[axis] + (before + after);
  return result;
}

Array AxisPad::evaluate(Values operands, const Shape& shape) const {
  Array result = allocate(operands[0].dtype(), shape);
  const Runs runs(view_of(operands[0]), {axis});
  ElementReader reader(runs.view);
  ElementWriter writer(Runs(view_of(result), {axis}).view);
  std::vector<Scalar> run(runs.count > 0 ? runs.length : 0);
  for (std::int64_t left = runs.count; left > 0; --left) {
    for (Scalar& element : run) element = reader.next();
    for (std::int64_t position = -before; position < runs.length + after; ++position) {
      const std::optional<std::int64_t> source = source_of(position, runs.length, edge);
      writer.put(source ? run[*source] : Scalar(false));
    }
  }
  return result;
}

Sizes Concat::shape(const Node& node, ShapeScope& scope) const {
  Sizes result = scope.shape(node.operands[0]);
  for (const Var& part : node.operands.subspan(1)) {
    const Sizes own = scope.shape(part);
    for (int k = 0; k < std::ssize(own); ++k) {
      const std::optional<Size> joint = k == axis ? result[k] + own[k] : scope.unify(result[k], own[k]);
      if (!joint) {
        fail_at<ShapeError>(node.origin, "cannot join {} and {} along axis {}: they differ along axis {}.",
                            scope.mention(node.operands[0]), scope.mention(part), axis, k);
      }
      result[k] = *joint;
    }
  }
  return result;
}

Array Concat::evaluate(Values operands, const Shape& shape) const {
  Array result = allocate(operands[0].dtype(), shape);
  const Shape strides = result.strides();
  std::int64_t position = 0;
  for (const Array& part : operands) {
    if (part.size() > 0)
      copy_elements(view_of(part),
                    view_of(restride(result, part.shape(), strides, position * strides[axis])));
    position += part.shape()[axis];
  }
  return result;
}

}  // namespace symx
