// The rules of the reduction primitive.
#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"
#include "graph/primitives/accumulator.hpp"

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
  constexpr std::array kNames{"sum", "prod", "max", "min", "argmax", "argmin"};
  return kNames[static_cast<std::size_t>(reducer)];
}

Scalar identity_of(Reducer reducer, DType dtype) {
  if (reducer == Reducer::sum) return {0, dtype};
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
  // With the reduced axes last, each result comes from one run of elements.
  const View& from = view_of(operands[0]);
  View runs{.data = from.data, .dtype = from.dtype};
  std::int64_t count = 1;
  for (const bool reduced : {false, true}) {
    for (std::int64_t axis = 0; axis < std::ssize(from.shape); ++axis) {
      if (contains(axes, axis) != reduced) continue;
      runs.shape.push_back(from.shape[axis]);
      runs.strides.push_back(from.strides[axis]);
      if (reduced) count *= from.shape[axis];
    }
  }
  ElementReader elements(runs);
  const auto reduce_run = reducer == Reducer::sum || reducer == Reducer::prod ? accumulate : select;
  return generate_array(finds_position(reducer) ? DType::int64 : from.dtype, shape,
                        [&] { return reduce_run(reducer, from.dtype, elements, count); });
}

}  // namespace symx
