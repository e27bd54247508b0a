// Walking, rebuilding, checking and printing whole graphs.
#include "graph/ir/graph.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {
namespace {

constexpr std::size_t kAhead = 8;

/// A large graph fills more memory than any cache holds. A node's operands follow it there.
void prefetch(const Var& var) {
  const auto* bytes = reinterpret_cast<const char*>(&node_of(var));
  for (std::size_t offset = 0; offset < sizeof(Node) + 64; offset += 64) __builtin_prefetch(bytes + offset);
}

/// A search goes from a node to those made shortly before it, and must wait for each to know the next.
void prefetch_before(const Node& node) {
  const auto address = reinterpret_cast<std::uintptr_t>(&node);
  for (std::size_t back = 1024; back < 2560; back += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(address - back));
}

}  // namespace

Vars Graph::roots() const {
  Vars both = results;
  both.insert(both.end(), checks.begin(), checks.end());
  return both;
}

void Graph::set_roots(const Vars& roots) {
  checks.assign(roots.begin() + std::ssize(results), roots.end());
  results.assign(roots.begin(), roots.begin() + std::ssize(results));
}

Vars computed_operands(const Node& node) {
  if (!node.is_one_of<Loop>()) return to_vector(node.data_operands());
  const LoopView loop(node);
  return concatenated(Vars{loop.count()}, loop.firsts, loop.roots);
}

Vars topological_order(const Vars& roots, Edges edges) {
  if (edges == Edges::computed) {
    std::deque<Vars> of_loops;
    return topological_order(roots, [&](const Node& node) {
      return node.is_one_of<Loop>() ? of_loops.emplace_back(computed_operands(node)) : node.data_operands();
    });
  }
  return topological_order(
      roots, [&](const Node& node) { return edges == Edges::every ? node.operands : node.data_operands(); });
}

Vars topological_order(const Vars& roots, const std::function<std::span<const Var>(const Node&)>& edges) {
  Vars order;
  NodeMap<bool> seen;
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
    if (!seen.try_emplace(&node).second) continue;
    stack.push_back({&next, edges(node)});
    for (const Var& operand : stack.back().unvisited) prefetch(operand);
    prefetch_before(node);
  }
  return order;
}

NodeMap<int> Walk::count_uses() const {
  NodeMap<int> uses;
  for (const Var& root : roots_) ++uses[&node_of(root)];
  for (std::size_t i = order_.size(); i-- > 0;) {
    if (i >= kAhead) prefetch(order_[i - kAhead]);
    const Node& node = node_of(order_[i]);
    if (!uses.contains(&node)) continue;
    const Vars of_loop = node.is_one_of<Loop>() ? computed_operands(node) : Vars();
    for (const Var& operand : of_loop.empty() ? node.data_operands() : of_loop) ++uses[&node_of(operand)];
  }
  return uses;
}

Var with_operands(const Var& var, Vars operands) {
  const Node& node = node_of(var);
  if (std::equal(operands.begin(), operands.end(), node.operands.begin(), node.operands.end(), same))
    return var;
  return make_node(node.primitive, std::move(operands)).named(node.label());
}

Vars Walk::transform(const std::function<Var(const Var&, Vars)>& replace) const {
  NodeMap<Var> replacements;
  const auto replacement = [&](const Var& var) { return replacements.at(&node_of(var)); };
  for (std::size_t i = 0; i < order_.size(); ++i) {
    if (i + kAhead < order_.size()) prefetch(order_[i + kAhead]);
    const Node& node = node_of(order_[i]);
    const OriginScope scope(node.origin);
    replacements.try_emplace(&node, replace(order_[i], collect(node.operands, replacement)));
  }
  return collect(roots_, replacement);
}

Vars replace_nodes(const Vars& roots, const Vars& from, const Vars& to) {
  NodeMap<Var> replacements;
  std::size_t oldest = SIZE_MAX;
  for (std::size_t i = 0; i < from.size(); ++i) {
    replacements.try_emplace(&node_of(from[i]), to[i]);
    oldest = std::min(oldest, node_of(from[i]).serial);
  }
  const auto is_settled = [&](const Node& node) {
    return node.serial < oldest || replacements.contains(&node);
  };
  const auto replacement = [&](const Var& var) {
    return node_of(var).serial < oldest ? var : replacements.at(&node_of(var));
  };
  const auto edges = [&](const Node& node) {
    return is_settled(node) ? std::span<const Var>() : node.operands;
  };
  for (const Var& var : topological_order(roots, edges)) {
    const Node& node = node_of(var);
    if (is_settled(node)) continue;
    const OriginScope scope(node.origin);
    replacements.try_emplace(&node, with_operands(var, collect(node.operands, replacement)));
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
  for (const Var& var : topological_order(after.roots())) {
    // Each node checked its own operands when it was built.
    ensure(!node_of(var).is_variable() || variables.contains(var), "a pass introduced a variable");
  }
}

std::string dump(const Graph& graph) {
  NodeMap<std::string> names;
  const auto name_of = [&](const Var& var) { return names.at(&node_of(var)); };
  std::string text;
  int count = 0;
  for (const Var& var : topological_order(graph.roots())) {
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
