// Vouches for nodes that come from a file rather than from the library's own operations.
//
// Those operations promise things that no later pass checks: that operands have the right dtypes and ranks,
// and that positions are in range. Types are checked as each node is built, and ranges once a call's shapes
// are known. Either failure is a ValueError.
#pragma once

#include "graph/ir/call_shapes.hpp"

namespace symx {

/// Checks the operands first. A position that is not plainly in range is clamped, which changes no value in a
/// graph that symx built.
Var make_untrusted_node(Primitive primitive, Vars operands);

/// For a graph of such nodes.
void check_ranges(const Graph& graph, std::span<const Binding> bindings, bool clamps_indices);

// Their parts.
void check_operands(const Primitive& primitive, const Vars& operands);
void check_routine_operands(const Routine& routine, const Vars& operands);
void check_routine_extents(const Node& node, CallShapes& shapes);
/// Throws unless it holds.
void demand(bool holds, std::string_view otherwise);

}  // namespace symx
