// The primitives that graphs are made of. Each one's rules are in graph/primitives/.
//
// A primitive has a `name`; a `dtype` rule; a `shape` rule, which runs both on the line that builds the node
// and at each call; and, unless its value comes from outside, an `evaluate` rule for the interpreter. Its
// derivative and batching rules are in graph/transforms/.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "core/scalar.hpp"
#include "graph/ir/scalar_op.hpp"
#include "graph/ir/size.hpp"
#include "symx/ops/layout.hpp"
#include "symx/var.hpp"

namespace symx {

using detail::Node;
class ShapeScope;
struct SharedCell;

/// The values of the operands that a node reads, on the host.
using Values = std::span<const Array>;

struct Input {
  DType type;
  Shape extents;

  static std::string name() { return "input"; }
  DType dtype(const Vars& /*operands*/) const { return type; }
  Sizes shape(const Node& node, ShapeScope& scope) const;
};

struct SharedValue {
  std::shared_ptr<SharedCell> cell;
  DType type;
  int rank;
  bool is_stream = false;

  static std::string name() { return "shared"; }
  DType dtype(const Vars& /*operands*/) const { return type; }
  Sizes shape(const Node& node, ShapeScope& scope) const;
};

/// A scalar constant. A weak one was a C++ number, and takes its dtype from what it meets.
struct Literal {
  Scalar value;
  bool weak = false;

  std::string name() const { return to_string(value); }
  DType dtype(const Vars& /*operands*/) const { return value.dtype(); }
  static Sizes shape(const Node& /*node*/, ShapeScope& /*scope*/) { return {}; }
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Literal&) const = default;
};

/// A row-major host array of rank 1 or more.
struct Constant {
  Array value;

  static std::string name() { return "constant"; }
  DType dtype(const Vars& /*operands*/) const { return value.dtype(); }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values /*operands*/, const Shape& /*shape*/) const { return value; }
  bool operator==(const Constant& other) const;
};

/// Operand: an array, of which only the shape is read.
struct Extent {
  int axis;

  std::string name() const { return "extent[" + std::to_string(axis) + "]"; }
  static DType dtype(const Vars& /*operands*/) { return DType::int64; }
  static Sizes shape(const Node& /*node*/, ShapeScope& /*scope*/) { return {}; }
  bool operator==(const Extent&) const = default;
};

/// 0, 1, 2... Operands: the count, then any arrays whose first axis must have that extent.
struct Iota {
  static std::string name() { return "iota"; }
  static DType dtype(const Vars& /*operands*/) { return DType::int64; }
  static Sizes shape(const Node& node, ShapeScope& scope);
  static Array evaluate(Values operands, const Shape& shape);
  bool operator==(const Iota&) const = default;
};

/// Operands broadcast, and have one dtype apart from the condition of `where`.
struct Map {
  Op op;
  DType result;

  std::string name() const { return std::string(info(op).name); }
  DType dtype(const Vars& operands) const;
  static Sizes shape(const Node& node, ShapeScope& scope);
  Scalar compute(std::span<const Scalar> operands) const {
    return info(op).reference.compute(operands).cast(result);
  }
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Map&) const = default;
};

/// Operands: the array, then the result's extents.
struct Broadcast {
  static std::string name() { return "broadcast"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  static Array evaluate(Values operands, const Shape& shape);
  bool operator==(const Broadcast&) const = default;
};

/// Operands: the array, then the result's extents, of which one may be -1.
struct Reshape {
  static std::string name() { return "reshape"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  static Array evaluate(Values operands, const Shape& shape);
  bool operator==(const Reshape&) const = default;
};

/// Reorders axes, adds axes of extent 1, and drops the operand's axes that it does not list.
struct Permute {
  static constexpr std::int64_t kNewAxis = -1;
  Shape axes;  // for each axis of the result, the operand's

  std::string name() const { return "permute" + to_string(axes); }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Permute&) const = default;
};

/// The transpose of a broadcast. Operands: the array, and one of which only the shape is read.
struct SumTo {
  static std::string name() { return "sum_to"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  /// The axes that are summed over.
  static Shape axes_between(const Shape& from, const Shape& to);
  static Array evaluate(Values operands, const Shape& shape);
  bool operator==(const SumTo&) const = default;
};

/// Python's slice along one axis. Operands: the array, the start and the stop. With a step of 0 there is no
/// stop: it picks one position, which must exist, and the axis leaves the shape.
struct AxisSlice {
  /// No axis is this long, so it stands for a bound that is left out, and for any longer step.
  static constexpr std::int64_t kFar = std::int64_t{1} << 57;

  int axis;
  std::int64_t step;
  bool gives_positions = false;  // a vector or scalar of those, rather than the elements there

  struct Range {
    Size first;
    Size count;
  };
  bool picks() const { return step == 0; }
  Range range(const Node& node, ShapeScope& scope) const;

  std::string name() const;
  DType dtype(const Vars& operands) const { return gives_positions ? DType::int64 : operands[0].dtype(); }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values operands, const Node& node, ShapeScope& scope) const;
  bool operator==(const AxisSlice&) const = default;
};

struct AxisPad {
  int axis;
  std::int64_t before;
  std::int64_t after;
  Edge edge;

  std::string name() const;
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const AxisPad&) const = default;
};

struct Concat {
  int axis;

  std::string name() const { return "concat[" + std::to_string(axis) + "]"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Concat&) const = default;
};

/// The user's int64 indices, counted from the front. One out of range is an error, or is clamped. Operands:
/// the indices, and the array that they are for, of which only the shape is read.
struct CheckIndex {
  int axis;

  std::string name() const { return "check_index[" + std::to_string(axis) + "]"; }
  static DType dtype(const Vars& /*operands*/) { return DType::int64; }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values operands, const Node& node, ShapeScope& scope) const;
  bool operator==(const CheckIndex&) const = default;
};

/// Operands: the array, then positions for each of its axes, which are in range and broadcast together.
struct Gather {
  static std::string name() { return "gather"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  static Array evaluate(Values operands, const Shape& shape);
  bool operator==(const Gather&) const = default;
};

/// Whether a scatter may reach an element twice, and if so whether its updates must come in row-major order.
enum class Repeats : std::uint8_t { never, in_any_order, in_order };

/// The array with some elements changed. Operands: the array, the values, then positions as for Gather.
struct Scatter {
  enum Operand : std::size_t { kBase, kValues, kPositions };
  std::optional<Op> combine;  // of the old element and the value; none replaces it
  Repeats repeats;

  std::string name() const { return "scatter_" + std::string(combine ? info(*combine).name : "set"); }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  /// The shape that the positions broadcast to.
  static Sizes selection(const Node& node, ShapeScope& scope);
  Array evaluate(Values operands, const Node& node, ShapeScope& scope) const;
  bool operator==(const Scatter&) const = default;
};

/// Where values belong along the last axis of a sorted table. Operands: the table, and the values, whose
/// first axes are the table's others.
struct Search {
  bool after_equals;

  std::string name() const { return after_equals ? "search_right" : "search_left"; }
  static DType dtype(const Vars& /*operands*/) { return DType::int64; }
  static Sizes shape(const Node& node, ShapeScope& scope);
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Search&) const = default;
};

/// Only a Prefix takes `recurrence`: y[i] = a[i] * y[i - 1] + b[i], from 0.
enum class Reducer : std::uint8_t { sum, prod, recurrence, max, min, argmax, argmin };
std::string to_string(Reducer reducer);
inline bool finds_position(Reducer reducer) { return reducer >= Reducer::argmax; }
inline bool seeks_greatest(Reducer reducer) { return reducer == Reducer::max || reducer == Reducer::argmax; }
/// The value that changes nothing when it is combined with another.
Scalar identity_of(Reducer reducer, DType dtype);

struct Reduce {
  Reducer reducer;
  Shape axes;        // ascending; they leave the shape
  bool allow_empty;  // reducing nothing gives the identity rather than an error

  std::string name() const { return to_string(reducer) + to_string(axes); }
  DType dtype(const Vars& operands) const {
    return finds_position(reducer) ? DType::int64 : operands[0].dtype();
  }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Reduce&) const = default;
};

/// The running sum, product or recurrence along an axis. A recurrence has the operands a and b, of one shape.
struct Prefix {
  Reducer reducer;
  int axis;

  std::string name() const { return "running_" + to_string(reducer) + "[" + std::to_string(axis) + "]"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Prefix&) const = default;
};

/// The softmax family. It is spelled out only once it has been stabilised and differentiated.
struct Normalize {
  enum Kind : std::uint8_t { kLogSumExp, kSoftmax, kLogSoftmax };
  Kind kind;
  Shape axes;  // ascending; they leave the shape of a logsumexp

  std::string name() const;
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  Array evaluate(Values operands, const Shape& shape) const;
  bool operator==(const Normalize&) const = default;
};

/// `alpha * a @ b + beta * c`, with batch axes that broadcast. The operands are a and b, of rank 2 or more;
/// the optimiser may add the scalar alpha, and after it c and the scalar beta.
struct Contract {
  enum Operand : std::size_t { kA, kB, kAlpha, kC, kBeta };

  static std::string name() { return "contract"; }
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  /// The shape of `a @ b` alone.
  static Sizes product_shape(const Node& node, ShapeScope& scope);
  static Array evaluate(Values operands, const Shape& shape);
  bool operator==(const Contract&) const = default;
};

/// A node with the value of its first operand, which tells derivatives something. The optimiser drops it.
struct Marker {
  static DType dtype(const Vars& operands) { return operands[0].dtype(); }
  static Sizes shape(const Node& node, ShapeScope& scope);
  static Array evaluate(Values operands, const Shape& /*shape*/) { return operands[0]; }
};

/// No derivative passes it, and no rewrite looks into it.
struct Opaque : Marker {
  /// Other than 0, it makes a placeholder for a value of the operand's type and shape.
  std::size_t identity = 0;

  std::string name() const { return identity == 0 ? "stop_gradient" : "placeholder"; }
  bool operator==(const Opaque& other) const { return identity == other.identity; }
};

/// A tangent, and the value that it belongs to, whose shape it is thereby known to have.
struct Tangent : Marker {
  static std::string name() { return "tangent"; }
};

/// A value with the user's derivative. graph/transforms/custom.hpp lays out its operands.
struct Custom : Marker {
  enum Kind : std::uint8_t { kForward, kReverse, kLinearized };
  Kind kind;
  std::size_t input_count;

  std::string name() const { return kind == kForward ? "custom_jvp" : "custom_vjp"; }
};

/// A derivative, followed by its record. That is a Stabilized too: a number, followed by pairs of a node and
/// the stable form that was differentiated in its place.
struct Stabilized : Marker {
  static std::string name() { return "stabilized"; }
};

/// "is out of range for axis 0 of x (3,)", which an IndexError says of an index.
std::string out_of_range_text(const Var& array, int axis, const ShapeScope& scope);

/// A host array under a shape that it broadcasts to.
Array broadcast_view(const Array& array, const Shape& shape);

}  // namespace symx
