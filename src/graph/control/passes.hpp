// The passes over loops and branches.
#pragma once

#include <optional>
#include <span>

#include "core/settings.hpp"
#include "graph/ir/call_shapes.hpp"
#include "graph/ir/loop.hpp"

namespace symx {

/// Throws the user's shape errors, apart from those in a branch or a body that may never run. If there are
/// such, returns a graph for this call in which each is raised when its code is reached.
std::optional<Graph> check_shapes(const Graph& graph, std::span<const Binding> bindings, bool clamps_indices);

/// Drops the state and outputs that nothing needs, and keeps only the last row of an output whose other rows
/// nothing reads.
Vars prune_loops(const Vars& roots);

// A kernel may compute what no taken branch needs. These two make that harmless: there, a check passes and a
// loop takes no step.
/// It also lists the checks, in the graph and in each loop, so that they outlive the optimiser.
Graph guard_hazards(const Graph& graph);
/// Whether a body is about to be batched, after which the lengths of its loops differ between lanes.
enum class Lanes : bool { no, yes };
/// For the nodes of a body, from `first` on. One that would be hoisted out of the body stays in it if whether
/// it is needed varies.
Vars guard_body(const Vars& roots, const Var& first, Lanes lanes);

/// Moves sums over lanes out of the loops that only accumulate them, which can then be lane loops.
Vars sink_sums(const Vars& roots, CallShapes& shapes, std::int64_t tape_bytes);

/// The same for scatters into an array that the loop does not read.
Vars sink_scatters(const Vars& roots, CallShapes& shapes, std::int64_t tape_bytes);

/// How the loops with collectives keep their history.
struct Taping {
  std::int64_t states = Settings::kUnlimited;  // that they were allowed
  Shape shifts{};                              // their blocks have 2 to these powers of steps
};
struct Taped {
  Vars roots;
  Taping taping;
};
/// Replaces each Recall by a stored history, or by checkpoints and loops that run again from them.
Taped place_tapes(const Vars& roots, const CallShapes& shapes, const Settings& settings);

/// Those three, for an optimised graph at one call's shapes.
Taped plan_loops(const Graph& graph, std::span<const Binding> bindings, const Settings& settings);

/// Whether a loop takes at least one step, given what stands for its count, its first state and its
/// condition.
Var takes_a_step(const LoopParts& loop);

}  // namespace symx
