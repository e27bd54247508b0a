// Graph nodes, and the user's line that each one came from.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>
#include <string>
#include <variant>

#include "core/error.hpp"
#include "graph/ir/control_primitives.hpp"
#include "graph/ir/routine.hpp"
#include "symx/shared.hpp"
#include "symx/var.hpp"

namespace symx {

using detail::Location;

using Primitive = std::variant<Input, SharedValue, Literal, Constant, Extent, Iota, Map, Broadcast, SumTo,
                               Reshape, Permute, AxisSlice, AxisPad, Concat, CheckIndex, Gather, Scatter,
                               Search, Reduce, Prefix, Normalize, Contract, Routine, Opaque, Tangent, Custom,
                               Stabilized, Parameter, Loop, Final, Stacked, Recall, Row, Choice, Require>;

/// The operation that the user called, and where.
struct Origin {
  const char* operation = nullptr;
  Location location;
};
/// A user's name for an operation, kept for as long as an origin may need it.
const char* lasting_name(const std::string& name);
/// "matmul at fit.cpp:31"
std::string to_string(const Origin& origin);

/// Gives an origin to the nodes built on this thread while it lives.
class OriginScope {
 public:
  /// For a pass that rebuilds a node: this origin, whatever scope is open.
  explicit OriginScope(const Origin& origin);
  /// For an operation. The outermost one wins, so the parts of a composite answer to the user's call of it.
  OriginScope(const char* operation, Location location);
  OriginScope(const char* operation, In operand) : OriginScope(operation, operand.location()) {}
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

  static const Origin& current();

 private:
  Origin outer_;
};

template <class E, class... A>
[[noreturn]] void fail_at(const Origin& origin, fmt::format_string<A...> text, A&&... arguments) {
  fail<E>("{}: {}", to_string(origin), fmt::format(text, std::forward<A>(arguments)...));
}

template <class E>
Failure failure_at(const Origin& origin, std::string_view text) {
  return Failure(E(fmt::format("{}: {}: {}", error_name<E>(), to_string(origin), text)));
}

/// Rejects the operation being built.
template <class E, class... A>
[[noreturn]] void reject(fmt::format_string<A...> text, A&&... arguments) {
  fail_at<E>(OriginScope::current(), text, std::forward<A>(arguments)...);
}

/// Immutable once built, apart from its label.
class detail::Node {
 public:
  /// Infers the type, and throws if the operands do not fit.
  Node(Primitive what, Vars from);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  template <class P>
  const P* as() const {
    return std::get_if<P>(&primitive);
  }
  template <class... P>
  bool is_one_of() const {
    return (std::holds_alternative<P>(primitive) || ...);
  }
  bool is_marker() const { return is_one_of<Opaque, Tangent, Custom, Stabilized>(); }
  bool is(Op op) const { return as<Map>() != nullptr && as<Map>()->op == op; }
  bool is(RoutineSpec::Kind kind) const {
    return as<Routine>() != nullptr && as<Routine>()->spec->kind == kind;
  }
  /// Whether a call supplies its value.
  bool is_variable() const { return as<Input>() != nullptr || as<SharedValue>() != nullptr; }
  /// Whether it is the key of a random stream.
  bool is_stream() const { return as<SharedValue>() != nullptr && as<SharedValue>()->is_stream; }
  /// Whether a call throws if it is computed from bad values.
  bool is_check() const { return is_one_of<CheckIndex, Require>(); }
  /// Whether it follows from the parameters of that body, and so belongs to it.
  bool is_within(Scope scope) const {
    return scopes && std::binary_search(scopes->begin(), scopes->end(), scope);
  }
  /// The number of such bodies. An operand with fewer is computed outside the innermost.
  std::size_t depth() const { return scopes ? scopes->size() : 0; }
  /// The operands whose elements are read. They come first. A loop's are those that it takes from outside.
  std::span<const Var> data_operands() const;
  /// Those, and the operands that hold a derivative rule.
  std::span<const Var> value_operands() const { return is_one_of<Custom>() ? operands : data_operands(); }
  Vars copy_of_operands() const { return {operands.begin(), operands.end()}; }
  std::string primitive_name() const;

  std::string label() const;
  void set_label(std::string label) const;

  // What every walk over a graph reads comes first, in one cache line.
  std::size_t serial;
  std::span<const Var> operands;  // owned, and next to the node in memory
  DType dtype = DType::float64;
  bool on_host = false;  // a scalar that follows from shapes, literals and scalar inputs, so may be an extent
  const Var* shaped_like = nullptr;                  // an ancestor that has this node's shape at every call
  std::shared_ptr<const std::vector<Scope>> scopes;  // ascending, and null outside every body
  Primitive primitive;
  Shape shape;  // with `dynamic` for what only a call knows
  Origin origin;

 private:
  mutable std::atomic<bool> has_label_ = false;
  mutable std::string label_;
};

struct detail::VarAccess {
  static Var wrap(std::shared_ptr<const Node> node) { return Var(std::move(node)); }
  static const Node& node(const Var& var) { return var.node_ ? *var.node_ : zero(); }
  static Shared as_shared(const Var& var) { return Shared(var); }

 private:
  /// What a Var holds after it is moved from.
  static const Node& zero();
};

inline const Node& node_of(const Var& var) { return detail::VarAccess::node(var); }
Var make_node(Primitive primitive, Vars operands = {});
inline Var literal(const Scalar& value) { return make_node(Literal{value}); }
/// Null unless the Var is a scalar constant.
const Scalar* literal_value(const Var& var);
bool is_weak(const Var& var);

/// For messages: the Var's name, or a short formula that shows where it came from.
std::string describe(const Var& var);

}  // namespace symx
