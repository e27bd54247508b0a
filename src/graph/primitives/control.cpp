// The rules of the primitives of loops and branches. The interpreter runs loops and choices itself.
#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {
namespace {

bool unify_all(const Sizes& a, const Sizes& b, ShapeScope& shapes) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](const Size& x, const Size& y) { return shapes.unify(x, y).has_value(); });
}

}  // namespace

Sizes Loop::shape(const Node& node, ShapeScope& shapes) {
  const LoopView loop(node);
  if (const std::optional<std::int64_t> steps = shapes.trip_count(node); steps && *steps < 0)
    fail_at<ValueError>(node.origin, "the number of steps must not be negative, but is {}.", *steps);
  for (std::size_t k = 0; k < loop.firsts.size(); ++k) {
    ensure(loop.nexts[k].dtype() == loop.firsts[k].dtype(), "a loop's state changes its dtype");
    const Sizes before = shapes.shape(loop.firsts[k]);
    if (unify_all(before, shapes.shape(loop.nexts[k]), shapes)) continue;
    fail_at<ShapeError>(
        node.origin,
        "entry {} of the state has the shape {}, but the body gives it {}. State keeps its shape, so "
        "start from the full one.",
        k, shape_text(before), shape_text(shapes.shape(loop.nexts[k])));
  }
  return {};
}

DType Final::dtype(const Vars& operands) const { return LoopView(operands[0]).firsts[entry].dtype(); }

Sizes Final::shape(const Node& node, ShapeScope& shapes) const {
  return shapes.shape(LoopView(node.operands[0]).firsts[entry]);
}

DType Stacked::dtype(const Vars& operands) const { return LoopView(operands[0]).outputs[entry].dtype(); }

Sizes Stacked::shape(const Node& node, ShapeScope& shapes) const {
  return concatenated(Sizes{shapes.extent(node.operands[1])},
                      shapes.shape(LoopView(node.operands[0]).outputs[entry]));
}

Sizes Row::shape(const Node& node, ShapeScope& shapes) {
  const Sizes whole = shapes.shape(node.operands[0]);
  return {whole.begin() + 1, whole.end()};
}

Array Row::evaluate(Values operands, const Shape& shape) {
  const Shape& strides = view_of(operands[0]).strides;
  const auto position = Scalar::load(view_of(operands[1]).data, DType::int64).as<std::int64_t>();
  return restride(operands[0], shape, std::span(strides.begin() + 1, strides.end()),
                  element_count(shape) > 0 ? position * strides[0] : 0);
}

Sizes Choice::shape(const Node& node, ShapeScope& shapes) {
  const auto& [condition, if_true, if_false] = std::tie(node.operands[0], node.operands[1], node.operands[2]);
  if (const std::optional<bool> holds = shapes.outcome(condition))
    return shapes.shape(*holds ? if_true : if_false);
  Sizes result = shapes.shape(if_true);
  const Sizes other = shapes.shape(if_false);
  if (shapes.knows_later(condition)) {
    for (std::size_t axis = 0; axis < result.size(); ++axis)
      result[axis] = result[axis] == other[axis] ? result[axis] : Size::unknown();
  } else if (!unify_all(result, other, shapes)) {
    fail_at<ShapeError>(
        node.origin,
        "the branches {} and {} differ in shape, which they may only if the condition follows from "
        "shapes and scalar inputs.",
        shapes.mention(if_true), shapes.mention(if_false));
  }
  return result;
}

Sizes Require::shape(const Node& node, ShapeScope& shapes) const {
  Sizes sizes = shapes.shape(node.operands[0]);
  if (shapes.outcome(node.operands[1]) == false)
    failure.raise(tells_shape ? fmt::format(" Its shape is {}.", shape_text(sizes)) : "");
  return sizes;
}

Array Require::evaluate(Values operands, const Shape& /*shape*/) const {
  ElementReader holds(view_of(operands[1]));
  for (std::int64_t position = 0; position < operands[1].size(); ++position) {
    if (!holds.next().as<bool>()) raise(operands[1].shape(), position);
  }
  return operands[0];
}

void Require::raise(const Shape& batch, std::int64_t position) const {
  if (!is_of_matrices || batch.empty()) failure.raise();
  Shape entry = batch;
  for (std::size_t axis = batch.size(); axis-- > 0; position /= batch[axis])
    entry[axis] = position % batch[axis];
  failure.raise(fmt::format(" This is for batch entry {}.", to_string(entry)));
}

}  // namespace symx
