// A group: the nodes that one kernel computes, and what a kernel's loops allow it to hold.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codegen/sized/sized_graph.hpp"
#include "codegen/target.hpp"

namespace symx {

/// A kernel's iteration space. The outer axes run in parallel and pick a row. Reductions and the stores that
/// follow them loop over the inner axes of that row.
struct Domain {
  Sizes extents;
  AxisSet inner = 0;

  AxisSet all() const { return bit(static_cast<int>(extents.size())) - 1; }
  AxisSet outer() const { return all() & ~inner; }
  std::vector<int> axes_in(AxisSet set) const;
  int longest_in(AxisSet set) const;
  Sizes extents_of(AxisSet set) const;
  Indices indices_of(AxisSet set) const;
  std::int64_t count(AxisSet set) const { return product(extents_of(set)).value(); }
};

/// Boolean scalars, and the value that each has in a branch of `ifelse`.
using Conditions = std::vector<std::pair<NodeId, bool>>;

/// For each node, those that hold whenever it is needed. They are sorted, and come before it in the graph.
std::vector<Conditions> find_conditions(const SizedGraph& graph);

/// For each node, whether it has an operand that a kernel may find to be plainly true or false.
std::vector<bool> find_guarded(const SizedGraph& graph);

struct Group {
  Domain domain;
  std::vector<Evaluation> evaluations;  // users first. An operand that is not here is loaded.
  std::vector<Evaluation> stores;
  /// The product, call, scatter, prefix or loop that it is for, which is not listed above.
  std::optional<NodeId> alone;
  Conditions conditions;  // it need not run unless they hold
};

struct Groups {
  std::vector<Group> in_order;
  std::map<NodeId, std::string> why_stored;
};

/// What an evaluation reads element by element. An unrolled reduction reads its elements in row-major order.
std::vector<Evaluation> operands_of(const SizedGraph& graph, const Domain& domain,
                                    const Evaluation& evaluation);

/// Whether the indices reach every element of the shape, each along one axis of the domain.
bool reach_all(const Sizes& shape, const Indices& indices);
/// Whether the indices reach each element once as the domain's rows go by, or as all its points do.
bool covers(const Domain& domain, const Indices& indices);

/// The domain with the reduction's loop as its inner axes, if it can compute the reduction once for each row
/// at these indices. `user_axes` are those that the reduction's users vary along.
std::optional<Domain> with_reduction(const SizedGraph& graph, const Domain& domain,
                                     const Evaluation& reduction, AxisSet user_axes, const Target& target);

Groups fuse(const SizedGraph& graph, const Target& target);

}  // namespace symx
