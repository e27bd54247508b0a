// Matrix products, as plain functions over the contract primitive.
#include "symx/ops/linalg.hpp"

#include "graph/ops/build.hpp"
#include "symx/ops/layout.hpp"

namespace symx {

Var matmul(In a, In b) {
  const OriginScope scope("matmul", a);
  for (const Var& operand : {a.var(), b.var()}) {
    if (operand.rank() == 0) reject<TypeError>("{} is a scalar. Use * to scale.", describe(operand));
  }
  const DType dtype = common_dtype({a.var(), b.var()});
  const Var left = convert_to(a.var(), dtype);
  const Var right = convert_to(b.var(), dtype);
  Var product = make_node(Contract{}, {left.rank() == 1 ? expand_dims(left, 0) : left,
                                       right.rank() == 1 ? expand_dims(right, 1) : right});
  if (left.rank() == 1) product = squeeze(product, -2);
  return right.rank() == 1 ? squeeze(product, -1) : product;
}

Var dot(In a, In b) {
  const OriginScope scope("dot", a);
  return a.var().rank() == 0 || b.var().rank() == 0 ? a.var() * b.var() : matmul(a, b);
}

}  // namespace symx
