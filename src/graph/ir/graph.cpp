// Walking, rebuilding, checking and printing whole graphs.
#include "graph/ir/graph.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {

Vars topological_order(const Vars& roots, Edges edges) {
  Vars order;
  std::unordered_set<const Node*> seen;
  struct Visit {
    const Var* var;
    std::span<const Var> unvisited;
  };
  std::vector<Visit> stack{{nullptr, roots}};
  while (!stack.empty()) {
    Visit& top = stack.back();
    if (top.unvisited.empty()) {
      if (top.var != nullptr) order.push_back(*top.var);
      stack.pop_back();
      continue;
    }
    const Var& next = top.unvisited.front();
    top.unvisited = top.unvisited.subspan(1);
    const Node& node = node_of(next);
    if (seen.insert(&node).second)
      stack.push_back({&next, edges == Edges::every ? node.operands : node.data_operands()});
  }
  return order;
}

NodeMap<int> count_uses(const Vars& roots) {
  NodeMap<int> uses;
  for (const Var& root : roots) ++uses[&node_of(root)];
  for (const Var& var : topological_order(roots, Edges::data)) {
    for (const Var& operand : node_of(var).data_operands()) ++uses[&node_of(operand)];
  }
  return uses;
}

Var with_operands(const Var& var, Vars operands) {
  const Node& node = node_of(var);
  if (std::equal(operands.begin(), operands.end(), node.operands.begin(), node.operands.end(), same))
    return var;
  return make_node(node.primitive, std::move(operands)).named(node.label());
}

Vars transform(const Vars& roots, const std::function<Var(const Var&, Vars)>& replace) {
  NodeMap<Var> replacements;
  const auto replacement = [&](const Var& var) { return replacements.at(&node_of(var)); };
  for (const Var& var : topological_order(roots)) {
    const Node& node = node_of(var);
    const OriginScope scope(node.origin);
    replacements.emplace(&node, replace(var, collect(node.operands, replacement)));
  }
  return collect(roots, replacement);
}

void verify(const Graph& before, const Graph& after) {
  ensure(before.results.size() == after.results.size(), "a pass changed the number of results");
  for (std::size_t i = 0; i < before.results.size(); ++i) {
    ensure(before.results[i].dtype() == after.results[i].dtype(), "a pass changed a result's dtype");
    ensure(before.results[i].rank() == after.results[i].rank(), "a pass changed a result's rank");
  }
  const std::unordered_set<Var> variables(after.variables.begin(), after.variables.end());
  for (const Var& var : topological_order(after.results)) {
    // Each node checked its own operands when it was built.
    ensure(!node_of(var).is_variable() || variables.contains(var), "a pass introduced a variable");
  }
}

std::string dump(const Graph& graph) {
  NodeMap<std::string> names;
  const auto name_of = [&](const Var& var) { return names.at(&node_of(var)); };
  std::string text;
  int count = 0;
  for (const Var& var : topological_order(graph.results)) {
    const Node& node = node_of(var);
    if (node.as<Literal>() != nullptr) {
      names[&node] = node.primitive_name();
      continue;
    }
    names[&node] = fmt::format("%{}", count++);
    text += fmt::format("  {}: {}{} = {}", name_of(var), to_string(node.dtype),
                        shape_text(sizes_of(node.shape)), node.primitive_name());
    if (!node.operands.empty()) text += " " + join(collect(node.operands, name_of));
    if (!node.label().empty()) text += " \"" + node.label() + "\"";
    if (node.origin.location.file != nullptr) text += "  # " + to_string(node.origin);
    text += "\n";
  }
  return text + "  return " + join(collect(graph.results, name_of)) + "\n";
}

}  // namespace symx
