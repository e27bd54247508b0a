// Collectives: the routines that move data between ranks.
//
// As the user writes one, it has one array and one result, and is a pure linear map, or nearly. Derivatives
// and batching see only that form. `order_collectives` then makes effects of them.
#pragma once

#include "core/ranks.hpp"
#include "graph/ir/graph.hpp"
#include "graph/ir/loop.hpp"

namespace symx {

struct Collective {
  enum Kind : std::uint8_t {
    kAllReduce,
    kBroadcast,
    kAllGather,      // joins the ranks' blocks along the first axis
    kReduceScatter,  // sums, and leaves each rank its block
    kShift,          // zeros arrive from nobody
    kJoin,           // of tokens alone
  };
  /// One for each array. Those of one collective go together.
  struct Part {
    /// Follows the order in which the program built them, which a derivative keeps.
    std::size_t ticket = 0;
    /// The ranks must agree on this. It counts those of the communicator, and once they are ordered, counts
    /// back from the last. So one rank's earlier mistake does not spoil every later function.
    std::int64_t number = 0;
    int to = kNobody;
    int from = kNobody;  // a broadcast's root
    Origin origin{};
    std::size_t derivative = 0;  // orders those that share a ticket, in the same way
  };

  Kind kind;
  std::shared_ptr<Ranks> ranks;
  Transport::Combine combine = Transport::Combine::sum;
  std::vector<Part> parts{Part{}};

  std::string name() const;
};

/// Null unless the node is one.
const Collective* collective_of(const Node& node);
/// The result has x's dtype.
Var make_collective(Collective collective, const Var& x, const Vars& extents);
/// Whether computing them takes a collective.
bool needs_collectives(const Vars& vars);
/// The highest `derivative` among the collectives behind them, or 0.
std::size_t latest_collective_derivative(const Vars& vars);

/// Of a collective's result, from that of its array.
Var collective_tangent(const Var& y, const Var& tangent);
/// Nothing if it is not linear.
std::optional<Var> transpose_collective(const Var& y, const Var& like, const Var& cotangent);
/// `batch` is its array, with a new first axis.
Var batch_collective(const Var& y, const Var& batch);

/// Chains the collectives by a *token*: an empty array that each takes from the one before as its last array,
/// and gives as its last result. A loop carries it as its last entry, and the graph keeps the last as a
/// check. So no later pass can drop, merge, hoist or swap them, whatever it finds at one rank's shapes. Those
/// that are ready together become one. Returns their ranks, or null if there are none.
std::shared_ptr<Ranks> order_collectives(Graph& graph);
/// Whether that has given the loop a token.
bool carries_token(const LoopView& loop);
/// Whether the graph has a loop that bad data could keep from ending, and in which the ranks never meet.
bool may_spin_alone(const Graph& graph);

}  // namespace symx
