// What can be proved, before any call, about two values having the same shape. "No" only means "not proved".
#pragma once

#include "graph/ir/node.hpp"

namespace symx {

/// The oldest node known to have this one's shape. Only the optimiser may refer to it in a node's place:
/// until then, givens can put something of another shape between the two.
inline const Var& shape_source(const Var& var) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a node keeps the address of its operand
  return node_of(var).shaped_like != nullptr ? *node_of(var).shaped_like : var;
}

bool same_shape(const Var& a, const Var& b);
/// Whether broadcasting the two together gives the shape of `whole`.
bool covers_shape(const Var& whole, const Var& part);

/// For a node that is being built. Null if its shape is its own.
const Var* find_shape_source(const Node& node);

}  // namespace symx
