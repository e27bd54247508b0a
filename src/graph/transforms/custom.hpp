// Nodes that carry a derivative of the user's. The rule is a piece of the graph, written on placeholders.
#pragma once

#include <span>

#include "graph/transforms/linear.hpp"

namespace symx {

/// The operands of a Custom node, in their order. A linearised one is the tangent of a reverse one, which
/// stands as its value; it has the tangents for inputs, and can only be transposed.
struct CustomParts {
  explicit CustomParts(const Node& node);

  const Var& value;
  std::span<const Var> inputs;
  const Var& result;           // the placeholder for the node itself
  std::span<const Var> seeds;  // those for the inputs' tangents, or for the result's cotangent
  std::span<const Var> rule;   // the result's tangent, or the inputs' cotangents

  /// The rule, with these in place of the placeholders.
  Vars apply(const Var& actual_result, const Vars& actual_seeds) const;
};

/// The tangent of a Custom node, from one for each input.
Var custom_tangent(const Var& custom, const Derivatives& tangents, Purpose purpose);

}  // namespace symx
