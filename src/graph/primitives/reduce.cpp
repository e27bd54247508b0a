// The rules of the reduction primitives.
#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"
#include "graph/primitives/accumulator.hpp"
#include "graph/primitives/runs.hpp"

namespace symx {
namespace {

Scalar accumulate(Reducer reducer, DType dtype, ElementReader& elements, std::int64_t count) {
  return with_wide_type(dtype, [&]<class Wide>(Wide) {
    auto total = widen<Wide>(identity_of(reducer, dtype));
    for (std::int64_t i = 0; i < count; ++i) {
      const auto element = widen<Wide>(elements.next());
      total = reducer == Reducer::sum ? total + element : total * element;
    }
    return narrow(total);
  });
}

/// The first NaN, else the first best.
Scalar select(Reducer reducer, DType dtype, ElementReader& elements, std::int64_t count) {
  const Map less{Op::less, DType::boolean};
  Scalar best = identity_of(reducer, dtype);
  std::int64_t position = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Scalar element = elements.next();
    const auto pair = seeks_greatest(reducer) ? std::array{best, element} : std::array{element, best};
    if (!best.is_nan() && (element.is_nan() || less.compute(pair).as<bool>())) {
      best = element;
      position = i;
    }
  }
  return finds_position(reducer) ? Scalar(position) : best;
}

}  // namespace

std::string to_string(Reducer reducer) {
  constexpr std::array kNames{"sum", "prod", "recurrence", "max", "min", "argmax", "argmin"};
  return kNames[static_cast<std::size_t>(reducer)];
}

Scalar identity_of(Reducer reducer, DType dtype) {
  if (reducer == Reducer::sum || reducer == Reducer::recurrence) return {0, dtype};
  if (reducer == Reducer::prod) return {1, dtype};
  return seeks_greatest(reducer) ? Scalar::lowest(dtype) : Scalar::highest(dtype);
}

Sizes Reduce::shape(const Node& node, ShapeScope& scope) const {
  const Sizes from = scope.shape(node.operands[0]);
  Sizes kept;
  for (std::int64_t axis = 0; axis < std::ssize(from); ++axis) {
    if (!contains(axes, axis)) {
      kept.push_back(from[axis]);
    } else if (!allow_empty && from[axis].is(0)) {
      fail_at<ShapeError>(node.origin, "axis {} of {} is empty, and {} needs at least one element.", axis,
                          scope.mention(node.operands[0]), to_string(reducer));
    }
  }
  return kept;
}

Array Reduce::evaluate(Values operands, const Shape& shape) const {
  const View& from = view_of(operands[0]);
  const Runs runs(from, axes);
  const std::int64_t count = runs.length;
  ElementReader elements(runs.view);
  const auto reduce_run = reducer == Reducer::sum || reducer == Reducer::prod ? accumulate : select;
  return generate_array(finds_position(reducer) ? DType::int64 : from.dtype, shape,
                        [&] { return reduce_run(reducer, from.dtype, elements, count); });
}

Sizes SumTo::shape(const Node& node, ShapeScope& scope) {
  const Sizes from = scope.shape(node.operands[0]);
  Sizes to = scope.shape(node.operands[1]);
  for (std::size_t i = 0; i < to.size(); ++i) {
    const Size& extent = from[from.size() - to.size() + i];
    if (to[i].is(1) || scope.unify(to[i], extent)) continue;
    fail_at<ShapeError>(node.origin, "the derivative {} does not fit {}.", scope.mention(node.operands[0]),
                        scope.mention(node.operands[1]));
  }
  return to;
}

Shape SumTo::axes_between(const Shape& from, const Shape& to) {
  Shape axes;
  const std::size_t added = from.size() - to.size();
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != (axis < added ? 1 : to[axis - added])) axes.push_back(static_cast<std::int64_t>(axis));
  }
  return axes;
}

Array SumTo::evaluate(Values operands, const Shape& shape) {
  const Shape axes = axes_between(operands[0].shape(), shape);
  return axes.empty() ? Reshape::evaluate(operands, shape)
                      : Reduce{Reducer::sum, axes, true}.evaluate(operands, shape);
}

}  // namespace symx
