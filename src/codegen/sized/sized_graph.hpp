// The graph at one call's shapes, in the normal form that fusion works on.
//
// No node is empty and no axis has extent 1. Broadcasting is explicit, except that a map's operand may have
// rank 0. Nothing is complex but loads, views, reductions, products and the maps that expand_complex leaves.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "codegen/gemm.hpp"
#include "codegen/index/index.hpp"
#include "codegen/program.hpp"
#include "graph/ir/graph.hpp"

namespace symx {

using NodeId = int;

/// Views are not followed to an index with more atoms than this.
inline constexpr int kHeaviestIndex = 64;

/// One node at one index.
struct Evaluation {
  NodeId node;
  Indices indices;

  auto operator<=>(const Evaluation&) const = default;
};

struct LaneBody;
struct SteppedBody;

namespace sized {

/// Memory that exists before the graph runs: a variable, a constant array, or what a loop's body is given.
struct Load {
  int source;  // the variables are numbered first, then the constants; or a body's states, then its imports
  Sizes strides;
};
/// A scalar that the planner knows. It is compiled in if the graph fixes it, else passed to the kernel.
struct Number {
  Scalar value;
  bool fixed;
};
// An IndexExpr in a node is written in the node's own axes.

/// An index as a number.
struct Position {
  IndexExpr value;
};
/// Whether an index lies in [0, extent).
struct Inside {
  IndexExpr position;
  Size extent;
};
/// Permutes and broadcasts: the operand's axis k runs along the result's `axes[k]`.
struct Remap {
  std::vector<int> axes;
};
struct Reshape {};
/// Any other view: where the operand is read.
struct Reindex {
  Indices indices;
};
/// The operand again, so that it can be given memory of its own.
struct Copy {
  bool is_stored = false;  // rather than left to fusion
};
/// Counts indices from the front and clamps them.
struct Check {
  Size extent;
  std::optional<int> fault;  // the entry of `checks` that reports a bad index, if there can be one
};
/// Reads the memory of the first operand at `address` plus the second operand.
struct Gather {
  IndexExpr address;
};
/// A copy of the first operand's memory, then changed in place. The second operand has the values. A third,
/// if there is one, is added to `address`. Those three are laid out over `selection`.
struct Scatter {
  std::optional<Op> combine;
  Repeats repeats;
  Sizes selection;
  IndexExpr address;
};
struct Reduce {
  Reducer reducer;
  std::vector<int> axes;
};
/// The operands are the memory of a, of b and, unless beta is 0, of c.
struct Product {
  Gemm gemm;
};

/// A user's scalar operation, which is otherwise a map.
struct Apply {
  int formula;  // in the graph's list
};

// The nodes that follow a call are its results, and those that follow a loop are one for each of its slots.
// loops/body.hpp has the bodies.

/// Its operands are the packed memory of its arrays. An empty array or result has no node.
struct Call {
  std::shared_ptr<const RoutineCall> routine;
  std::vector<std::int64_t> offsets{};  // as in LibraryCall
};

/// A loop that is one kernel over `lanes`. One inside another has its body alone.
struct LaneLoop {
  std::shared_ptr<const LaneBody> body;
  Sizes lanes{};
  int whole_axes = 0;               // of each result: so many of the first are lanes even if they are tiny
  std::vector<Evaluation> reads{};  // before the first step
  std::vector<NodeId> memory{};     // the operands that are read while it runs
  std::set<std::pair<int, Indices>> held{};  // the elements of each slot that a lane has when it ends
};

/// A loop that runs its body's kernels once for each step.
struct SteppedLoop {
  std::shared_ptr<const SteppedBody> body;
};

struct Part {
  int slot;
  /// For a lane loop's output that is written with its axes in another order: the stride of each that it had.
  Sizes strides{};
};

/// In the body of a lane loop: the first operand at the position, along its first axis, that the second
/// gives.
struct Row {};

}  // namespace sized

struct SizedNode {
  std::variant<sized::Load, sized::Number, sized::Position, sized::Inside, Map, sized::Remap, sized::Reshape,
               sized::Reindex, sized::Copy, sized::Check, sized::Gather, sized::Scatter, sized::Reduce,
               Prefix, sized::Product, sized::Apply, sized::Call, sized::LaneLoop, sized::SteppedLoop,
               sized::Part, sized::Row>
      op;
  DType dtype;
  Sizes shape;
  std::vector<NodeId> operands;
  Origin origin;
  bool is_choice = false;  // a `where` on a scalar, whose other branch need not be computed

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class... T>
  bool is_one_of() const {
    return (std::holds_alternative<T>(op) || ...);
  }
  bool is_leaf() const { return operands.empty() && !is_one_of<sized::Call, sized::SteppedLoop>(); }
  bool is_view() const { return is_one_of<sized::Remap, sized::Reshape, sized::Reindex>(); }
  bool is_loop() const { return is_one_of<sized::LaneLoop, sized::SteppedLoop>(); }
  /// Whether it takes kernels or a library call of its own.
  bool runs_alone() const {
    return is_loop() || is_one_of<sized::Scatter, Prefix, sized::Product, sized::Call, sized::Part>();
  }
  /// The operands that it needs whole in memory beforehand.
  std::span<const NodeId> memory_operands() const;
  bool can_fault() const;
  /// Whether it is a collective, or a loop that has one. It then runs whether or not anything needs it.
  bool communicates() const;
  std::int64_t size() const;
};

struct SizedGraph {
  struct Result {
    DType dtype;
    Shape shape;
    std::optional<NodeId> node;  // of the same elements in the same order; none if there are none
  };

  std::vector<SizedNode> nodes;  // operands first
  std::vector<Result> results;   // no two share a node, and none is a leaf
  std::vector<Array> constants;
  std::vector<IndexCheck> checks;
  std::vector<Formula> formulas;

  const SizedNode& operator[](NodeId id) const { return nodes[id]; }
  bool can_fault() const;
  bool communicates() const;
  /// For each node, how often it is an operand.
  std::vector<int> count_users() const;
  /// Of a call or a loop.
  std::vector<NodeId> parts_of(NodeId id) const;
  /// The extents that a reduction removes.
  Sizes reduced_extents(const SizedNode& reduction) const;
  /// Whether a node is a reduction too long to unroll.
  bool needs_loop(const SizedNode& node) const;
  /// Where a view reads its operand.
  Indices through_view(const SizedNode& view, const Indices& indices) const;

  /// The node under a chain of views, and where it is read for each element of the top one.
  struct Beneath {
    NodeId node;
    Indices indices;
  };
  std::optional<Beneath> beneath_views(NodeId id) const;
  /// Where each element lies in the memory of a load or of a node that could be stored, if that is linear.
  struct Located {
    NodeId node;
    IndexExpr address;
  };
  std::optional<Located> locate(NodeId id) const;
  /// The strides of a load, or those that the node has if it is stored.
  Sizes strides_of(NodeId id) const;
};

/// Throws the user's shape errors.
SizedGraph specialize(const Graph& graph, const Signature& signature, const Target& target);

void verify(const SizedGraph& graph);
std::string name_of(const SizedNode& node);
/// "%3 (exp at fit.cpp:12)"
std::string describe(const SizedGraph& graph, NodeId id);
std::string dump(const SizedGraph& graph);

}  // namespace symx
