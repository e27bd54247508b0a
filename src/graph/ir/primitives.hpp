// The primitives that graphs are made of. Each one's rules are in graph/primitives/.
//
// A primitive has a `name`; a `dtype` rule; a `shape` rule, which runs both on the line that builds the node
// and at each call; and, unless its value comes from outside, an `evaluate` rule for the interpreter.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>

#include "core/scalar.hpp"
#include "graph/ir/scalar_op.hpp"
#include "graph/ir/size.hpp"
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

/// 0, 1, 2... Operand: the count.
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

enum class Reducer : std::uint8_t { sum, prod, max, min, argmax, argmin };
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

using Primitive = std::variant<Input, SharedValue, Literal, Constant, Extent, Iota, Map, Broadcast, Reshape,
                               Permute, Reduce, Contract>;

/// A host array under a shape that it broadcasts to.
Array broadcast_view(const Array& array, const Shape& shape);

}  // namespace symx
