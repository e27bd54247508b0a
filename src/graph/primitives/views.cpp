// The rules of the primitives that only rearrange elements: broadcast, reshape, permute and the markers.
#include <algorithm>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {
namespace {

Sizes requested_shape(const Node& node, ShapeScope& scope) {
  return collect(node.operands.subspan(1), [&](const Var& extent) { return scope.extent(extent); });
}

bool has_negative_extent(const Sizes& shape) {
  return std::any_of(shape.begin(), shape.end(),
                     [](const Size& size) { return size.is_known() && size.value() < 0; });
}

/// The extent that -1 stands for, if the others leave a whole one.
std::optional<Size> missing_extent(const Node& node, ShapeScope& scope, const Size& total,
                                   const Size& others) {
  if (others.is(0)) return std::nullopt;
  if (!total.is_known() || !others.is_known()) return Size::unknown();
  if (total.value() % others.value() != 0) return std::nullopt;
  const std::optional<Size> exact = total.divided_by(others);
  return exact ? *exact : scope.derived(node, total.value() / others.value());
}

}  // namespace

Sizes Broadcast::shape(const Node& node, ShapeScope& scope) {
  const Sizes from = scope.shape(node.operands[0]);
  Sizes to = requested_shape(node, scope);
  if (has_negative_extent(to))
    fail_at<ShapeError>(node.origin, "the shape {} has a negative extent.", shape_text(to));
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (from[i].is(1) || scope.unify(from[i], to[to.size() - from.size() + i])) continue;
    fail_at<ShapeError>(node.origin, "cannot broadcast {} to {}. Only an extent of 1 can grow.",
                        scope.mention(node.operands[0]), shape_text(to));
  }
  return to;
}

Array Broadcast::evaluate(Values operands, const Shape& shape) { return broadcast_view(operands[0], shape); }

Array broadcast_view(const Array& array, const Shape& shape) {
  const View& view = view_of(array);
  Shape strides;
  while (strides.size() + view.shape.size() < shape.size()) strides.push_back(0);
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    strides.push_back(view.shape[axis] == 1 ? 0 : view.strides[axis]);
  }
  return restride(array, shape, strides);
}

Sizes Reshape::shape(const Node& node, ShapeScope& scope) {
  const Size total = product(scope.shape(node.operands[0]));
  const Sizes requested = requested_shape(node, scope);
  const auto refuse = [&](std::string_view reason) {
    fail_at<ShapeError>(node.origin, "cannot reshape {} to {}: {}.", scope.mention(node.operands[0]),
                        shape_text(requested), reason);
  };
  Sizes to = requested;
  const auto missing = std::find_if(to.begin(), to.end(), [](const Size& size) { return size.is(-1); });
  if (missing != to.end()) *missing = 1;
  if (has_negative_extent(to)) refuse("one extent may be -1, and no other may be negative");
  if (!is_countable(values_of(to))) refuse("the sizes differ");
  if (missing != to.end()) {
    const std::optional<Size> extent = missing_extent(node, scope, total, product(to));
    if (!extent) refuse("no single extent can stand for -1");
    *missing = *extent;
  } else if (!scope.unify(total, product(to))) {
    refuse("the sizes differ");
  }
  return to;
}

Array Reshape::evaluate(Values operands, const Shape& shape) {
  const View& view = view_of(operands[0]);
  return restride(view.is_row_major() ? operands[0] : packed_copy(view, view.dtype), shape,
                  row_major_strides(shape));
}

Sizes Marker::shape(const Node& node, ShapeScope& scope) { return scope.shape(node.operands[0]); }

Sizes Permute::shape(const Node& node, ShapeScope& scope) const {
  const Sizes from = scope.shape(node.operands[0]);
  for (std::int64_t axis = 0; axis < std::ssize(from); ++axis) {
    if (contains(axes, axis) || scope.unify(from[axis], 1)) continue;
    fail_at<ShapeError>(node.origin, "cannot drop axis {} of {}: its extent is not 1.", axis,
                        scope.mention(node.operands[0]));
  }
  return collect(axes, [&](std::int64_t axis) { return axis == kNewAxis ? Size(1) : from[axis]; });
}

Array Permute::evaluate(Values operands, const Shape& shape) const {
  const Shape& strides = view_of(operands[0]).strides;
  return restride(operands[0], shape,
                  collect(axes, [&](auto axis) { return axis == kNewAxis ? 0 : strides[axis]; }));
}

}  // namespace symx
