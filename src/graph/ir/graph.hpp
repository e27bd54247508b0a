// Walking, rebuilding, checking and printing whole graphs.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "graph/ir/node.hpp"

namespace symx {

struct Graph {
  Vars variables;  // inputs and shared variables, in the order in which a call binds them
  Vars results;
};

template <class T>
using NodeMap = std::unordered_map<const Node*, T>;

enum class Edges { every, data };

/// Every node that the roots depend on, operands first. The order follows from the structure alone.
Vars topological_order(const Vars& roots, Edges edges = Edges::every);
/// How often each node's elements are read, a root counting once.
NodeMap<int> count_uses(const Vars& roots);

/// The same node if the operands are its own, else a new one like it.
Var with_operands(const Var& var, Vars operands);

/// Maps a graph from the leaves up. `replace` gets each old node and its operands' replacements, and the
/// nodes that it builds inherit the old node's origin.
Vars transform(const Vars& roots, const std::function<Var(const Var& old, Vars operands)>& replace);

/// Checks that a pass kept the graph well typed, its results' types, and its variables.
void verify(const Graph& before, const Graph& after);

/// One line to a node.
std::string dump(const Graph& graph);

}  // namespace symx
