// What a shape rule may ask, whether a graph is being built or called.
#pragma once

#include <optional>
#include <string>

#include "graph/ir/node.hpp"
#include "graph/ir/size.hpp"

namespace symx {

/// While a graph is built some extents are unknown, and a check that involves one passes.
class ShapeScope {
 public:
  virtual ~ShapeScope() = default;

  virtual Sizes shape(const Var& var) const = 0;
  /// The value of an int64 scalar that serves as an extent.
  virtual Size extent(const Var& var) = 0;
  /// The shape of an input or a shared variable.
  virtual Sizes variable_shape(const Node& node, const Shape& declared) = 0;
  /// An extent of this node that is no polynomial in the others.
  virtual Size derived(const Node& node, std::int64_t value) = 0;
  /// Notes that the graph forces two extents to be equal.
  virtual void equate(const Size& a, const Size& b) = 0;

  /// Runs the node's shape rule.
  Sizes infer(const Node& node);
  /// The common value of two extents that must be equal, or nothing if they differ.
  std::optional<Size> unify(const Size& a, const Size& b);
  std::optional<Sizes> broadcast(const Sizes& a, const Sizes& b);
  /// "x (150, 4)"
  std::string mention(const Var& var) const;
};

/// As NumPy writes a shape, with `?` for what is not known yet.
std::string shape_text(const Sizes& shape);

}  // namespace symx
