// Lowers the body of a lane loop on demand. An element of the state that is asked for becomes a register,
// whose next value asks for more. If that comes to an end, the elements do not interact, or only in small
// groups.
#pragma once

#include <map>

#include "codegen/loops/body.hpp"
#include "codegen/loops/lane_kernel.hpp"

namespace symx {

/// One loop of the kernel.
class LaneFrame {
 public:
  LaneFrame(LaneKernel& shared, const LaneBody& body, LaneFrame* outer);

  /// An element of the state after the last step.
  Exprs final_value(int slot, const Indices& indices);
  /// An element of an output, at the current step.
  Exprs output(int slot, const Indices& indices);
  /// Completes the loop with its count and its checks. Returns whether those passed, if there are any.
  std::optional<ExprId> finish();
  /// Whether an entry of the state has two registers in one lane.
  bool repeats_state() const;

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
