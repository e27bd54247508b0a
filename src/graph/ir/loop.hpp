// Reading, building and copying loops.
#pragma once

#include <functional>
#include <limits>
#include <span>

#include "graph/ir/node_map.hpp"

namespace symx {

/// Of bodies within bodies. Passes recurse over them, and so do the compilers of generated code.
inline constexpr int kMostNesting = 64;

/// The operands of a Loop node.
///
/// A counted loop has the condition `true`. A while loop has the count kUnbounded, and until the optimiser
/// prunes it, its last entry counts its steps. Batching can make the count or the condition an array, with an
/// element for each *lane*. The loop then runs while any lane does, and its body promises to leave the others
/// as they are, so a kernel may stop each lane at its own time.
struct LoopView {
  static constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

  explicit LoopView(const Node& node) : LoopView(*node.as<Loop>(), node.operands) {}
  explicit LoopView(const Var& loop) : LoopView(node_of(loop)) {}
  LoopView(const Loop& loop, std::span<const Var> operands);

  const Var& count() const { return from_outside[0]; }
  const Var& step() const { return parameters[0]; }
  const Var& condition() const { return roots[0]; }
  bool is_while() const;

  bool has_lanes() const { return count().rank() + condition().rank() > 0; }

  Scope scope;
  bool backwards;
  bool is_derivative;
  std::span<const Var> from_outside;  // the count, then these two
  std::span<const Var> firsts;
  std::span<const Var> captures;    // the outer values that the body reads
  std::span<const Var> parameters;  // the step, then these
  std::span<const Var> currents;
  std::span<const Var> roots;  // the condition, then these three
  std::span<const Var> nexts;
  std::span<const Var> outputs;
  std::span<const Var> checks;  // which are made at each step, as Graph::checks are at each call
};

inline bool has_data_length(const Node& node) {
  return node.is_one_of<Loop>() && (LoopView(node).is_while() || !node_of(LoopView(node).count()).on_host);
}

/// A loop that is being put together.
struct LoopParts {
  /// In a new scope, with no state yet.
  LoopParts(Var steps, bool runs_backwards);
  /// In the loop's own scope, to take its place.
  explicit LoopParts(const LoopView& loop);

  /// Returns the new parameter, which is also the entry's next value until that is set. `like` has the
  /// first value's dtype and shape.
  Var add_state(const Var& first, const Var& like);
  Var add_state(const Var& first) { return add_state(first, first); }
  /// An entry that nothing reads, which keeps the later ones at the places that they have in another loop.
  void skip_state() { static_cast<void>(add_state(literal(Scalar(false)))); }
  Vars parameters() const;
  Vars roots() const;
  void set_roots(const Vars& all_roots);
  Var build() const;

  Scope scope;
  bool backwards;
  bool is_derivative = false;
  Var count;
  Var step;
  Var condition;
  Vars firsts;
  Vars currents;
  Vars nexts;
  Vars outputs;
  Vars checks;
};

Scope new_scope();
Var make_parameter(Scope scope, const Var& like);

/// What has a parameter's dtype and shape.
inline const Var& like_of(const Var& parameter) { return node_of(parameter).operands[0]; }
inline Var final_of(const Var& loop, std::size_t entry) { return make_node(Final{entry}, {loop}); }
/// How many steps the loop takes, in each lane if it has lanes.
Var steps_of(const Var& loop);
/// The while loop whose steps a derivative takes again, or else the loop itself.
Var leader_of(const Var& loop);
/// The loop's parameters at the step of another, as that one can recall them.
Vars recall_parameters(const Var& loop, const Var& step);

/// For each loop among the nodes, which are in topological order.
NodeMap<std::vector<std::size_t>> find_recalled_entries(const Vars& nodes);

/// A loop's operands with the captures brought up to date, whichever were given.
Vars with_captures(const Loop& loop, const Vars& operands);
/// The nodes of a body that the roots need, operands first. An inner loop counts as one node.
Vars nodes_within(Scope scope, std::span<const Var> roots);
/// The roots with values in place of parameters, and of any other nodes of their bodies that are listed with
/// them. Only what follows from those is copied.
Vars substitute(std::span<const Var> roots, std::span<const Var> parameters, std::span<const Var> values);

}  // namespace symx
