// Nodes that a derivative no longer passes through.
#include "graph/transforms/absorbed.hpp"

#include <algorithm>

namespace symx {
namespace {

/// Whether a path leads from the node down to the target past the nodes that its stable form is written over.
bool goes_round_form(const Var& written, const Var& form, const Var& target,
                     const NodeMap<bool>& above_target) {
  const auto is_older = [&](const Node& node) { return node.serial < node_of(written).serial; };
  NodeMap<bool> in_form;
  for (const Var& var : topological_order({form}, [&](const Node& node) {
         return is_older(node) ? std::span<const Var>() : node.data_operands();
       }))
    in_form.try_emplace(&node_of(var));
  const auto edges = [&](const Node& node) {
    return in_form.contains(&node) || !above_target.contains(&node) ? std::span<const Var>()
                                                                    : node.data_operands();
  };
  const Vars reached = topological_order({written}, edges);
  return !in_form.contains(&node_of(target)) &&
         std::any_of(reached.begin(), reached.end(), [&](const Var& var) { return same(var, target); });
}

}  // namespace

Vars stabilized_pairs(const Vars& nodes) {
  Vars pairs;
  NodeMap<bool> seen;
  for (const Var& var : nodes) {
    const std::span<const Var> operands = node_of(var).operands;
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
      if (same(pairs[i], target)) continue;
      if (is_reached(pairs[i]) ? !goes_round_form(pairs[i], pairs[i + 1], target, reached)
                               : !is_reached(pairs[i + 1]))
        continue;
      reject<ValueError>(
          "{} was absorbed when {} was stabilised for a derivative, which no longer passes through it. "
          "Name an earlier node, or take that derivative under math=strict.",
          describe(target), describe(pairs[i]));
    }
  }
}

}  // namespace symx
