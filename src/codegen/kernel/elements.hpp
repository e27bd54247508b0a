// One element of a sized node, as expressions of those of its operands.
#pragma once

#include "codegen/kernel/kernel.hpp"

namespace symx {

/// Addresses and offsets count whole elements here, and parts in the kernel.
class ElementBuilder : public KernelBuilder {
 public:
  ElementBuilder(Kernel& kernel, BufferId faults) : KernelBuilder(kernel), faults_(faults) {}

  Exprs load_element(BufferId buffer, DType dtype, const IndexExpr& place, std::optional<ExprId> offset = {});
  std::vector<Store> element_stores(BufferId buffer, const IndexExpr& place, const Exprs& value,
                                    std::optional<ExprId> offset = {});

  /// A number, a position or a guard. `identity` tells apart the numbers that are passed to the kernel.
  Exprs leaf(const SizedNode& node, const Indices& indices, int identity);
  /// A view, a copy, a map, a check, or an unrolled reduction.
  Exprs combine_operands(const SizedNode& node, std::vector<Exprs> operands);
  Exprs map(const Map& map, const std::vector<Exprs>& x);

 private:
  Exprs unroll(Reducer reducer, std::vector<Exprs>& elements);

  BufferId faults_;
};

}  // namespace symx
