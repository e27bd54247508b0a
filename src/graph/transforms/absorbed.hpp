// Nodes that a derivative no longer passes through, because it was taken of a stable form without them.
#pragma once

#include "graph/ir/graph.hpp"

namespace symx {

/// The pairs that the Stabilized nodes among these hold, each once.
Vars stabilized_pairs(const Vars& nodes);

/// A ValueError if a derivative in the graph, whose nodes are in topological order, has absorbed one of
/// `targets`.
void refuse_absorbed(const Vars& order, const Vars& targets);

}  // namespace symx
