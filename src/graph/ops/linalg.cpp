// Matrix products, as plain functions over the contract primitive.
#include "symx/ops/linalg.hpp"

#include "graph/ops/matrices.hpp"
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

Var outer(In a, In b) {
  const OriginScope scope("outer", a);
  const DType dtype = common_dtype({a.var(), b.var()});
  return expand_dims(as_cores(a.var(), 1, dtype), -1) * expand_dims(as_cores(b.var(), 1, dtype), -2);
}

Var trace(In a) {
  const OriginScope scope("trace", a);
  return sum(diagonal_of(as_cores(a.var(), 2, a.var().dtype())), -1);
}

}  // namespace symx
