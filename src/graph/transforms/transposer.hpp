// Carries cotangents back through the part of a graph that is linear in some seeds.
#pragma once

#include "graph/ir/loop.hpp"
#include "graph/transforms/cotangent.hpp"
#include "graph/transforms/linear.hpp"

namespace symx {

class Transposer {
 public:
  struct Seed {
    Var node;
    Var like;
  };

  /// Finds the linear nodes. A ValueError if one of them cannot be.
  Transposer(const std::vector<Seed>& seeds, const Vars& roots);

  bool is_linear(const Var& var) const { return cotangents_.contains(&node_of(var)); }
  /// The node must be linear.
  Cotangent& cotangent(const Var& var) { return cotangents_.at(&node_of(var)); }
  /// What a loop has been given for one of its results, which must be linear.
  Cotangent& cotangent(const Var& loop, const Final& last) {
    return loops_[&node_of(loop)].finals[last.entry];
  }
  Cotangent& cotangent(const Var& loop, const Stacked& stacked, const Var& like);

  /// Passes what the roots have been given on to the seeds.
  void run();

 private:
  /// A cotangent for a state at each step, from the transpose of a loop that recalls it.
  struct PastCotangent {
    std::size_t entry;
    Var loop;
    Var value;  // in that loop's parameters
    Path path;
  };

  struct LinearLoop {
    std::vector<bool> linear_states;
    std::vector<bool> linear_outputs;
    std::vector<Cotangent> finals;
    std::vector<std::optional<Cotangent>> stacks;
    std::vector<PastCotangent> pasts;
  };

  class LoopTransposition;

  bool follows_linearly(const Node& node, std::span<const Var> operands) const;
  // These four are in transpose_loop.cpp.
  std::vector<Seed> seeds_of_body(const LoopView& loop, const std::vector<bool>& linear_states) const;
  LinearLoop find_linear_entries(const LoopView& loop) const;
  bool follows_hazard(const Var& var);
  void transpose_loop(const Var& loop);

  NodeMap<Cotangent> cotangents_;  // of each linear node
  NodeMap<LinearLoop> loops_;
  NodeMap<bool> follows_hazard_;
  Vars linear_;  // operands first, and without the seeds
};

/// Gives the linear operands of a node that is no loop their part of its cotangent.
void transpose_by_rule(const Var& y, Cotangent& own, Transposer& transposer);
[[noreturn]] void refuse_nonlinear(const Var& var);
Var sum_to(const Var& x, const Var& target);

}  // namespace symx
