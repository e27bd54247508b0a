// Batching: a graph written for one value, applied to many at once.
#pragma once

#include "graph/ir/graph.hpp"

namespace symx {

/// The roots for each of `count` values of the placeholders, along a new first axis. Each of `values` has
/// that axis before its placeholder's. Shapes are the same throughout a batch, so they are still read from
/// the old nodes.
Vars batch(const Vars& roots, const Vars& placeholders, const Vars& values, const Var& count);

}  // namespace symx
