// Nodes that a derivative no longer passes through.
#include "graph/transforms/absorbed.hpp"

#include <algorithm>

namespace symx {

Vars stabilized_pairs(const Vars& nodes) {
  Vars pairs;
  NodeMap<bool> seen;
  for (const Var& var : nodes) {
    const Vars& operands = node_of(var).operands;
    for (std::size_t i = 1; node_of(var).is_one_of<Stabilized>() && i + 1 < operands.size(); i += 2) {
      if (seen.try_emplace(&node_of(operands[i + 1])).second)
        pairs.insert(pairs.end(), {operands[i], operands[i + 1]});
    }
  }
  return pairs;
}

void refuse_absorbed(const Vars& order, const Vars& targets) {
  const Vars pairs = stabilized_pairs(order);
  for (const Var& target : targets) {
    if (pairs.empty() || node_of(target).is_variable()) continue;
    NodeMap<bool> reached;
    reached.try_emplace(&node_of(target));
    const auto is_reached = [&](const Var& var) { return reached.contains(&node_of(var)); };
    for (const Var& var : order) {
      const std::span<const Var> operands = node_of(var).data_operands();
      if (std::any_of(operands.begin(), operands.end(), is_reached)) reached.try_emplace(&node_of(var));
    }
    for (std::size_t i = 0; i < pairs.size(); i += 2) {
      if (same(pairs[i], target) || is_reached(pairs[i]) == is_reached(pairs[i + 1])) continue;
      reject<ValueError>(
          "{} was absorbed when {} was stabilised for a derivative, which no longer passes through it. Name "
          "an "
          "earlier node, or take that derivative under math=strict.",
          describe(target), describe(pairs[i]));
    }
  }
}

}  // namespace symx
