// Lowers the body of a lane loop on demand. An element of the state that is asked for becomes a register,
// whose next value asks for more. If that comes to an end, the elements do not interact, or only in small
// groups.
#pragma once

#include <functional>
#include <map>

#include "codegen/kernel/elements.hpp"
#include "codegen/loops/body.hpp"

namespace symx {

/// Thrown when a loop turns out to be no lane loop.
struct Obstacle {
  const char* reason;
};

/// What the loops of one kernel share.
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

/// One loop of the kernel.
class LaneFrame {
 public:
  LaneFrame(LaneKernel& shared, const LaneBody& body, LaneFrame* outer);

  int loop() const { return loop_; }
  /// An element of the state after the last step.
  Exprs final_value(int slot, const Indices& indices);
  /// An element of an output, at the current step.
  Exprs output(int slot, const Indices& indices);
  /// Completes the loop with its count and its checks. Returns whether those passed, if there are any.
  std::optional<ExprId> finish();
  /// Whether an entry of the state has two registers in one lane.
  bool repeats_state() const;

  static void require(bool holds, const char* reason) {
    if (!holds) throw Obstacle{reason};
  }

 private:
  using Element = std::pair<int, Indices>;  // of a slot

  const SizedGraph& outer_graph() const { return outer_ != nullptr ? outer_->graph_ : shared_.outside.graph; }
  Exprs outer_value(NodeId id, const Indices& indices);
  BufferId memory_of(NodeId id) const;

  Exprs value(const Evaluation& root);
  Exprs compute(const Evaluation& element, const std::vector<Evaluation>& operands);
  Exprs load(int source, const Indices& indices);
  Exprs reduce_in_loop(const Evaluation& element);
  Exprs running_total(const Evaluation& element);
  Exprs inner_result(const SizedNode& result, const Indices& indices);
  LaneFrame& inner(NodeId loop);

  const std::vector<int>& registers(int slot, const Indices& indices);
  void close_registers();
  void require_own_lane(const Sizes& shape, const Indices& indices);
  Exprs taped(int slot, const IndexExpr& row, const Indices& indices);

  LaneKernel& shared_;
  ElementBuilder& builder_;
  const LaneBody& body_;
  const SizedGraph& graph_;
  LaneFrame* outer_;
  int loop_;
  Sizes lane_shape_;  // of the count or the condition
  std::optional<Indices> lane_;
  std::map<Evaluation, Exprs> values_;
  std::map<Element, std::vector<int>> registers_;
  std::vector<Element> unclosed_;
  std::map<Element, std::vector<int>> tapes_;
  std::map<NodeId, LaneFrame> inner_;
  std::optional<int> passed_register_;
};

}  // namespace symx
