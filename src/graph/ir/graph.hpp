// Walking, rebuilding, checking and printing whole graphs.
#pragma once

#include <functional>
#include <string>

#include "graph/ir/node.hpp"
#include "graph/ir/node_map.hpp"

namespace symx {

struct Graph {
  Vars variables;  // inputs and shared variables, in the order in which a call binds them
  Vars results;
  Vars checks{};  // which are made even if the optimiser finds that no result needs them

  /// The results, then the checks.
  Vars roots() const;
  void set_roots(const Vars& roots);
};

enum class Edges {
  every,
  data,
  computed,  // as `data`, but through the bodies of loops
};

/// Every node that the roots depend on, operands first. The order follows from the structure alone.
Vars topological_order(const Vars& roots, Edges edges = Edges::every);
/// The same along edges of the caller's choice. The spans must stay valid.
Vars topological_order(const Vars& roots, const std::function<std::span<const Var>(const Node&)>& edges);

/// The operands along `Edges::computed`.
Vars computed_operands(const Node& node);

/// A graph's nodes in topological order. Finding that is most of a simple pass's cost, so it is done once.
class Walk {
 public:
  explicit Walk(Vars roots) : roots_(std::move(roots)), order_(topological_order(roots_)) {}

  const Vars& order() const { return order_; }
  /// How often each node's elements are read, a root counting once.
  NodeMap<int> count_uses() const;
  /// Maps the graph from the leaves up. `replace` gets each old node and its operands' replacements, and the
  /// nodes that it builds inherit the old node's origin.
  Vars transform(const std::function<Var(const Var& old, Vars operands)>& replace) const;

 private:
  Vars roots_;
  Vars order_;
};

/// The same node if the operands are its own, else a new one like it.
Var with_operands(const Var& var, Vars operands);

/// With each of `to` in place of its entry in `from`. It visits only nodes that are newer than one of those.
Vars replace_nodes(const Vars& roots, const Vars& from, const Vars& to);

/// Checks that a pass kept the graph well typed, its results' types, and its variables.
void verify(const Graph& before, const Graph& after);

/// One line to a node.
std::string dump(const Graph& graph);

}  // namespace symx
