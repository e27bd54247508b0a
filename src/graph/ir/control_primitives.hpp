// The primitives of loops and branches.
//
// A loop's body is no graph of its own. It is the nodes that depend on the loop's parameters, and it refers
// to outer values as any node does. So whatever does not change from step to step is outside the loop from
// the start, and a pass that rewrites nodes needs no case for bodies.
#pragma once

#include <string>

#include "core/error.hpp"
#include "graph/ir/primitives.hpp"

namespace symx {

/// Names the body of one loop or vmap.
using Scope = std::size_t;

/// A value that a body is given. Operand: an array of its dtype and shape, whose elements are not read.
struct Parameter {
  Scope scope;
  std::size_t identity;

  static std::string name() { return "parameter"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& shapes) { return Marker::shape(node, shapes); }
  bool operator==(const Parameter&) const = default;
};

/// graph/ir/loop.hpp lays out its operands. It has no value of its own: the next three read its results.
struct Loop {
  Scope scope;
  std::size_t state_count;
  std::size_t output_count;
  std::size_t check_count;
  bool backwards;
  bool is_derivative;  // so its arithmetic is none that the user wrote

  std::string name() const { return backwards ? "loop_backwards" : "loop"; }
  /// So that derivatives pass through it.
  static DType dtype(const Vars& /*operands*/) { return DType::float64; }
  static Sizes shape(const Node& node, ShapeScope& shapes);
  bool operator==(const Loop&) const = default;
};

/// An entry of the state after the last step. Operand: the loop.
struct Final {
  std::size_t entry;

  std::string name() const { return "final[" + std::to_string(entry) + "]"; }
  DType dtype(const Vars& operands) const;
  Sizes shape(const Node& node, ShapeScope& shapes) const;
  bool operator==(const Final&) const = default;
};

/// An output, with a row for each step. Operands: the loop, and the number of rows. Those that no step
/// reaches are unspecified.
struct Stacked {
  std::size_t entry;

  std::string name() const { return "stacked[" + std::to_string(entry) + "]"; }
  DType dtype(const Vars& operands) const;
  Sizes shape(const Node& node, ShapeScope& shapes) const;
  bool operator==(const Stacked&) const = default;
};

/// An entry of the state as a step began. Operands: the loop, and the step parameter of another with as many
/// steps, or none. The planner decides whether this history is stored or computed again.
struct Recall {
  std::size_t entry;

  std::string name() const { return "recall[" + std::to_string(entry) + "]"; }
  DType dtype(const Vars& operands) const { return Final{entry}.dtype(operands); }
  Sizes shape(const Node& node, ShapeScope& shapes) const { return Final{entry}.shape(node, shapes); }
  bool operator==(const Recall&) const = default;
};

/// Operands: an array, and a position along its first axis that is in range whenever it is read.
struct Row {
  static std::string name() { return "row"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& shapes);
  static Array evaluate(Values operands, const Shape& shape);
  bool operator==(const Row&) const = default;
};

/// Operands: a boolean scalar, and two values of one dtype and rank, of which only the chosen one is needed.
struct Choice {
  static std::string name() { return "ifelse"; }
  static DType dtype(const Vars& operands) { return operands[1].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& shapes);
  bool operator==(const Choice&) const = default;
};

/// The value of its first operand, and an error unless the second is true throughout.
struct Require {
  Failure failure;
  /// The second operand has an element for each matrix of a batch, so the error names one. on_singular=nan
  /// waives it.
  bool is_of_matrices = false;
  bool tells_shape = false;  // of the first operand, if the shapes alone decide

  static std::string name() { return "require"; }
  /// For the element at this position in row-major order.
  [[noreturn]] void raise(const Shape& batch, std::int64_t position) const;
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  Sizes shape(const Node& node, ShapeScope& shapes) const;
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Require&) const = default;
};

}  // namespace symx
