// The reference interpreter: one node at a time, on the host, with no compiler.
#pragma once

#include <functional>
#include <vector>

#include "core/settings.hpp"
#include "graph/ir/graph.hpp"

namespace symx {

class Agreement;

using Observer = std::function<void(const Var& var, Values operands, const Array& value)>;

/// `variables` are host arrays. The results may be views of them. `observe` sees each node that is computed.
/// The agreement is null unless the graph has collectives.
std::vector<Array> interpret(const Graph& graph, Values variables, const Settings& settings,
                             const Observer& observe, Agreement* agreement);

}  // namespace symx
