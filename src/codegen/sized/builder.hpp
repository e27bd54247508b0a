// Adds nodes to a sized graph in its normal form, from values that still have their axes of extent 1.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "codegen/sized/sized_graph.hpp"

namespace symx {

/// A value of the user's graph.
struct Shaped {
  std::optional<NodeId> node;  // none if it is empty
  Sizes shape;                 // axes of extent 1 included
  DType dtype = DType::boolean;
};

Sizes without_unit_axes(const Sizes& shape);
/// An index for each axis of the shape, in the axes of the node that will have it: 0 where the extent is 1.
Indices own_indices(const Sizes& shape);

class SizedBuilder {
 public:
  explicit SizedBuilder(SizedGraph& graph) : graph_(graph) {}

  const SizedGraph& graph() const { return graph_; }
  /// The node takes its origin from the OriginScope.
  Shaped add(decltype(SizedNode::op) op, DType dtype, const Sizes& shape, std::vector<NodeId> operands = {});

  Shaped fill(const Scalar& value, const Sizes& shape);
  /// The operand's axis k runs along `axes[k]` of the shape, unless its extent is 1.
  Shaped remap(const Shaped& operand, const std::vector<int>& axes, const Sizes& shape);
  Shaped broadcast(const Shaped& operand, const Sizes& shape);
  Shaped reshape(const Shaped& operand, const Sizes& shape);
  /// The operand at these indices, one for each of its axes, written in `own_indices(shape)`.
  Shaped reindex(const Shaped& operand, const Indices& indices, const Sizes& shape);
  Shaped copy(const Shaped& operand, bool is_stored = false);
  /// An int64 scalar.
  Shaped number(const Size& value);
  /// A map over operands of one dtype, apart from the condition of `where`.
  Shaped apply(Op op, const std::vector<Shaped>& operands, const Sizes& shape);
  Shaped prefix(const Prefix& prefix, const std::vector<Shaped>& operands);
  Shaped map(const Map& op, const std::vector<Shaped>& operands, const Sizes& shape);
  Shaped reduce(Reducer reducer, const Shaped& operand, const Shape& axes, const Sizes& shape);

 private:
  SizedGraph& graph_;
  std::map<std::tuple<NodeId, std::vector<int>, Sizes>, NodeId> remaps_;
};

}  // namespace symx
