// The graph at one call's shapes, in the normal form that fusion works on.
//
// No node is empty and no axis has extent 1. Broadcasting is explicit, except that a map's operand may have
// rank 0. Nothing is complex but loads, views, reductions, products and the maps that expand_complex leaves.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "codegen/gemm.hpp"
#include "codegen/index/index.hpp"
#include "codegen/signature.hpp"
#include "graph/ir/graph.hpp"

namespace symx {

using NodeId = int;

namespace sized {

/// Memory that exists before the call: a variable or a constant array.
struct Load {
  int source;  // the variables are numbered first, then the constants
  Sizes strides;
};
/// A scalar that the planner knows. It is compiled in if the graph fixes it, else passed to the kernel.
struct Number {
  Scalar value;
  bool fixed;
};
struct Iota {};
/// Permutes and broadcasts: the operand's axis k runs along the result's `axes[k]`.
struct Remap {
  std::vector<int> axes;
};
struct Reshape {};
/// The operand again, so that it can be given memory of its own.
struct Copy {};
struct Reduce {
  Reducer reducer;
  std::vector<int> axes;
};
/// The operands are the memory of a, of b and, unless beta is 0, of c. If c is a Copy, the product is
/// accumulated there.
struct Product {
  Gemm gemm;
};

}  // namespace sized

struct SizedNode {
  std::variant<sized::Load, sized::Number, sized::Iota, Map, sized::Remap, sized::Reshape, sized::Copy,
               sized::Reduce, sized::Product>
      op;
  DType dtype;
  Sizes shape;
  std::vector<NodeId> operands;
  Origin origin;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  bool is_leaf() const { return operands.empty(); }
  bool is_view() const { return as<sized::Remap>() != nullptr || as<sized::Reshape>() != nullptr; }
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

  const SizedNode& operator[](NodeId id) const { return nodes[id]; }
  /// The extents that a reduction removes.
  Sizes reduced_extents(const SizedNode& reduction) const;
  /// Whether a node is a reduction too long to unroll.
  bool needs_loop(const SizedNode& node) const;
  /// Where a view reads its operand.
  Indices through_view(const SizedNode& view, const Indices& indices) const;
};

/// Throws the user's shape errors.
SizedGraph specialize(const Graph& graph, const Signature& signature);

void verify(const SizedGraph& graph);
/// "%3 (exp at fit.cpp:12)"
std::string describe(const SizedGraph& graph, NodeId id);
std::string dump(const SizedGraph& graph);

}  // namespace symx
