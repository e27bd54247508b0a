// What the loops of one lane kernel share: its lanes, its computed indices and its registers.
#pragma once

#include <functional>

#include "codegen/kernel/elements.hpp"

namespace symx {

/// Thrown when a loop turns out to be no lane loop.
struct Obstacle {
  const char* reason;
};

inline void require(bool holds, const char* reason) {
  if (!holds) throw Obstacle{reason};
}

class LaneKernel {
 public:
  struct Outside {
    const SizedGraph& graph;
    std::function<Exprs(const Evaluation&)> read;  // once, before the loop
    std::function<BufferId(NodeId)> memory;
  };

  LaneKernel(Kernel& built, ElementBuilder& with, Outside outer, int whole_axes, std::int64_t longest_sum)
      : kernel(built),
        builder(with),
        outside(std::move(outer)),
        longest_reduction(longest_sum),
        whole_axes_(whole_axes) {}

  /// The elements of an array that one lane answers for. Between them, the lanes reach all.
  std::vector<Indices> own_elements(const Sizes& shape) const;
  /// The extents of an array that would be lanes.
  static Sizes lanes_of(const Sizes& shape, int whole_axes);

  /// An index whose value is a number that the kernel computes, the same in every lane.
  IndexExpr computed_index(ExprId number, const Size& extent);
  bool is_computed(AxisSet axes) const { return (axes & ~kernel.domain.all()) != 0; }
  /// The index without its computed terms, and their sum.
  std::pair<IndexExpr, std::optional<ExprId>> split(const IndexExpr& index);
  ExprId number(const IndexExpr& index);

  int add_loop();
  /// Its next value is still to be set.
  int add_register(int loop, ExprId first, const Indices& varying);
  ExprId final_value(int loop, int number);
  ExprId end_of(int loop) {
    return builder.add(
        {.kind = Expr::kFinal, .dtype = DType::boolean, .source = loop, .part = Expr::kNoPart});
  }
  /// An index with the lane axes of these.
  IndexExpr with_axes_of(const Indices& indices) const;

  Kernel& kernel;
  ElementBuilder& builder;
  Outside outside;
  std::int64_t longest_reduction;
  std::size_t most_exprs = 4000;  // for compile time

 private:
  int whole_axes_;
  Exprs computed_;  // for each axis beyond the domain's
};

}  // namespace symx
