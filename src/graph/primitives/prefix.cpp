// The rules of the running totals.
#include "graph/ir/shape_scope.hpp"
#include "graph/primitives/accumulator.hpp"
#include "graph/primitives/runs.hpp"

namespace symx {

Sizes Prefix::shape(const Node& node, ShapeScope& scope) { return Map::shape(node, scope); }

Array Prefix::evaluate(Values operands, const Shape& shape) const {
  Array result = allocate(operands[0].dtype(), shape);
  const Runs runs(view_of(result), {axis});
  ElementWriter writer(runs.view);
  ElementReader factors(Runs(view_of(operands.front()), {axis}).view);
  ElementReader terms(Runs(view_of(operands.back()), {axis}).view);
  with_wide_type(result.dtype(), [&]<class Wide>(Wide) {
    for (std::int64_t run = 0; run < runs.count; ++run) {
      auto total = widen<Wide>(identity_of(reducer, result.dtype()));
      for (std::int64_t i = 0; i < runs.length; ++i) {
        if (reducer != Reducer::sum) total *= widen<Wide>(factors.next());
        if (reducer != Reducer::prod) total += widen<Wide>(terms.next());
        writer.put(narrow(total));
      }
    }
  });
  return result;
}

}  // namespace symx
