// Whether fusing pays: bytes and launches saved, against work repeated.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/fusion/group.hpp"

namespace symx {

/// Estimates for the computation behind each node, made before any choice. They guide choices only: any
/// answer gives right results.
class Profit {
 public:
  Profit(const SizedGraph& graph, const Target& target);

  /// A reduction that the node follows from element by element, and so could share a kernel with.
  std::optional<NodeId> reduction_behind(NodeId id) const { return cones_[id].reduction; }
  /// A hash set of the large arrays that the node reads. Kernels with common bits gain from sharing a pass.
  std::uint64_t sources(NodeId id) const { return cones_[id].sources; }

  /// How often a kernel would compute the node to have it at all these indices.
  double times_computed(NodeId id, const Domain& domain, const std::vector<Indices>& uses) const;
  /// Whether computing the node `times` in all, spread over `kernels`, beats storing it. It has a home if one
  /// of those could store it.
  bool prefers_recomputing(NodeId id, double times, int kernels, bool has_home) const;
  /// Whether computing the node costs so much that it should have a kernel of its own, if that may be
  /// skipped.
  bool is_worth_skipping(NodeId id) const;
  /// Whether a pass over the node costs less than a launch.
  bool is_small(NodeId id) const;

 private:
  /// What inlining a node pulls in, for each of its elements. Shared operands count in part.
  struct Cone {
    double work = 0;
    double read_bytes = 0;
    std::uint64_t sources = 0;
    std::optional<NodeId> reduction;
  };

  const SizedGraph& graph_;
  std::vector<Cone> cones_;
  // In additions.
  double byte_cost_;
  double launch_cost_;
  /// How many neighbours along the last axis share a value that is hoisted out of their loop.
  double reuse_;
};

}  // namespace symx
