// The rules of the elementwise primitive.
#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {

DType Map::dtype(const Vars& operands) const {
  ensure(std::ssize(operands) == info(op).arity(), "a map has the wrong number of operands");
  const DType common = operands.back().dtype();
  ensure(info(op).accepts(common), "a map has an operand of a dtype that it does not take");
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const DType wanted = op == Op::where && i == 0 ? DType::boolean : common;
    ensure(operands[i].dtype() == wanted, "a map's operands differ in dtype");
  }
  return result;
}

Sizes Map::shape(const Node& node, ShapeScope& scope) {
  std::optional<Sizes> common = scope.shape(node.operands[0]);
  for (std::size_t i = 1; i < node.operands.size() && common; ++i) {
    common = scope.broadcast(*common, scope.shape(node.operands[i]));
  }
  if (!common) {
    fail_at<ShapeError>(
        node.origin, "cannot broadcast {}. Counting from the last axis, extents must be equal or 1.",
        join(collect(node.operands, [&](const Var& v) { return scope.mention(v); }), " with "));
  }
  return *common;
}

Array Map::evaluate(Values operands, const Shape& shape) const {
  auto readers =
      collect(operands, [&](const Array& a) { return ElementReader(view_of(broadcast_view(a, shape))); });
  std::vector<Scalar> elements(operands.size());
  return generate_array(result, shape, [&] {
    for (std::size_t i = 0; i < readers.size(); ++i) elements[i] = readers[i].next();
    return compute(elements);
  });
}

}  // namespace symx
