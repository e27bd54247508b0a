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
  /// Whether a scalar follows from an input whose value the plan does not depend on.
  virtual bool moves(const Var& /*var*/) const { return false; }
  /// The range of a slice whose bounds move, in terms that hold for every call with the same count.
  virtual AxisSlice::Range moving_range(const Node& /*node*/, const AxisSlice::Range& now,
                                        std::int64_t /*extent*/) {
    return now;
  }
  /// The value of a boolean scalar, if the plan is made for it.
  virtual std::optional<bool> outcome(const Var& /*condition*/) { return std::nullopt; }
  /// Whether a call may know that value, though this scope does not.
  virtual bool knows_later(const Var& /*condition*/) const { return false; }
  /// The count of a loop, if it is known before any kernel runs.
  virtual std::optional<std::int64_t> trip_count(const Node& loop) = 0;
  /// Whether an index out of range is moved to the nearer end, rather than refused.
  virtual bool clamps_indices() const = 0;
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

/// Shapes as they are known while the graph is built. Refusing an index is left to the call.
class StaticShapes final : public ShapeScope {
 public:
  Sizes shape(const Var& var) const override { return sizes_of(node_of(var).shape); }
  Size extent(const Var& var) override;
  Sizes variable_shape(const Node& /*node*/, const Shape& declared) override { return sizes_of(declared); }
  Size derived(const Node& /*node*/, std::int64_t value) override { return value; }
  bool knows_later(const Var& condition) const override { return node_of(condition).on_host; }
  std::optional<std::int64_t> trip_count(const Node& loop) override {
    const Scalar* count = literal_value(loop.operands[0]);
    return count != nullptr ? std::optional(count->as<std::int64_t>()) : std::nullopt;
  }
  bool clamps_indices() const override { return true; }
  void equate(const Size& /*a*/, const Size& /*b*/) override {}
};

/// The primitive's value on the host, or nothing if that comes from outside the graph or from a shape.
std::optional<Array> evaluate(const Node& node, Values operands, const Shape& shape, ShapeScope& scope);

/// As NumPy writes a shape, with `?` for what is not known yet.
std::string shape_text(const Sizes& shape);

}  // namespace symx
