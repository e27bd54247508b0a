// Spells the softmax family out in reductions and maps.
#include "graph/ops/build.hpp"
#include "graph/rewrite/passes.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {

Var expand(const Normalize& normalize, const Var& x) {
  const Shape& axes = normalize.axes;
  const Var top = make_node(Reduce{Reducer::max, axes, true}, {x});
  // An infinite maximum would turn itself into NaN, which only softmax has no better answer than.
  const Var shift = normalize.kind == Normalize::kSoftmax ? top : where(isfinite(top), top, 0);
  const Var shifted = x - restore_axes(shift, axes);
  const Var weights = exp(shifted);
  const Var total = make_node(Reduce{Reducer::sum, axes, true}, {weights});
  if (normalize.kind == Normalize::kLogSumExp) return log(total) + shift;
  return normalize.kind == Normalize::kSoftmax ? weights / restore_axes(total, axes)
                                               : shifted - restore_axes(log(total), axes);
}

}  // namespace symx
