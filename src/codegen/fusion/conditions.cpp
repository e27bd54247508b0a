// The branches in which each node is needed.
#include <algorithm>

#include "codegen/fusion/group.hpp"

namespace symx {

std::vector<bool> find_guarded(const SizedGraph& graph) {
  std::vector<bool> guarded;
  const auto is_guard = [&](NodeId id) {
    return graph[id].dtype == DType::boolean &&
           (guarded[id] || graph[id].is_one_of<sized::Inside, sized::Number>());
  };
  for (const SizedNode& node : graph.nodes)
    guarded.push_back(!node.is_loop() && std::any_of(node.operands.begin(), node.operands.end(), is_guard));
  return guarded;
}

std::vector<Conditions> find_conditions(const SizedGraph& graph) {
  std::vector<Conditions> conditions(graph.nodes.size());
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(),
                   [](const SizedNode& node) { return node.is_choice; }))
    return conditions;
  std::vector<bool> is_needed(graph.nodes.size());
  std::vector<bool> feeds_check(graph.nodes.size());
  for (const SizedGraph::Result& result : graph.results) {
    if (result.node) is_needed[*result.node] = true;
  }
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const SizedNode& node = graph[id];
    if (node.communicates()) conditions[id].clear();
    if (!is_needed[id] && !node.can_fault() && !node.communicates()) continue;
    // A kernel that is not skipped may read what a skipped one would have written, and must not take that for
    // positions in memory. So no kernel that writes int64 is skipped, nor what gives a scatter of them its
    // positions.
    const bool may_be_positions = node.dtype == DType::int64;
    // Nor is the logic skipped by which a check passes where it is not needed.
    const bool decides_check =
        (node.is_one_of<sized::Check>() && node.can_fault()) ||
        (feeds_check[id] && !node.runs_alone() && (may_be_positions || node.dtype == DType::boolean));
    if (may_be_positions && node.is_one_of<sized::Scatter>()) conditions[id].clear();
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const NodeId operand = node.operands[k];
      Conditions own = conditions[id];
      if (node.is_choice && k > 0 && !graph[node.operands[0]].is_one_of<sized::Number>())
        own.emplace_back(node.operands[0], k == 1);
      std::erase_if(own, [&](const auto& condition) {
        return condition.first >= operand ||
               (is_needed[operand] && !contains(conditions[operand], condition));
      });
      std::sort(own.begin(), own.end());
      conditions[operand] = std::move(own);
      is_needed[operand] = true;
      if (decides_check) feeds_check[operand] = true;
    }
    if (may_be_positions || decides_check) conditions[id].clear();
  }
  return conditions;
}

}  // namespace symx
