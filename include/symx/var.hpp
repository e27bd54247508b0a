// Symbolic values, their operators, and the leaves that graphs start from.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "symx/array.hpp"
#include "symx/dtype.hpp"
#include "symx/export.hpp"
#include "symx/shape.hpp"

namespace symx {

class Var;
class Selection;
struct Slice;
namespace detail {
class Node;
class Operand;
struct Subscript;
struct VarAccess;
}  // namespace detail

/// A Var or a number. Users' own code takes `const Var&`.
using In = const detail::Operand&;
using Vars = std::vector<Var>;

/// NumPy's `:`.
inline constexpr struct All {
} all;
/// NumPy's `None`, which adds an axis of extent 1.
inline constexpr struct NewAxis {
} newaxis;
/// NumPy's `...`.
inline constexpr struct Ellipsis {
} ellipsis;
/// A bound that a slice leaves out.
inline constexpr std::nullopt_t none = std::nullopt;

template <class T>
concept Index =
    detail::Integer<T> || std::derived_from<T, Var> || detail::OneOf<T, Slice, All, NewAxis, Ellipsis>;

/// A typed symbolic value: a cheap handle to an immutable graph node.
class [[nodiscard, gnu::visibility("default")]] Var {
 public:
  /// The number 0, as generic code expects of `T sum{}`.
  Var() : Var(0) {}
  Var(const Var&) = default;
  Var(Var&&) noexcept = default;
  // Named handles only, so that assigning to an expression does not compile.
  Var& operator=(const Var&) & = default;
  Var& operator=(Var&&) & noexcept = default;
  ~Var() = default;

  /// A number adopts the other operand's precision, as a Python number does.
  template <Element N>
  Var(N number) : Var(from_number(&number, dtype_of<N>)) {}

  DType dtype() const;
  int rank() const;
  std::string name() const;
  /// Labels this node and returns it.
  Var named(std::string name) const;
  /// One extent, as an int64 scalar.
  Var shape(int axis, const char* file = __builtin_FILE(), int line = __builtin_LINE()) const;
  Var size() const;
  Var T() const;

  /// NumPy's indexing, with integers, slices, all, newaxis, ellipsis and integer Vars.
  template <Index... Ix>
  Var operator()(const detail::Subscript& first, const Ix&... rest) const;
  Var operator()() const { return *this; }
  /// The same elements, to be changed in a copy. A boolean Var selects where it is true.
  template <Index... Ix>
  Selection at(const detail::Subscript& first, const Ix&... rest) const;
  Selection at() const;

  // These rebind the handle.
  Var& operator+=(In other) &;
  Var& operator-=(In other) &;
  Var& operator*=(In other) &;
  Var& operator/=(In other) &;

  // Hidden friends, so that they never capture other types' arithmetic. There is no conversion to bool:
  // a symbolic value cannot steer a C++ `if`. Use `where`.
  friend SYMX_API Var operator+(In a, In b);
  friend SYMX_API Var operator-(In a, In b);
  friend SYMX_API Var operator*(In a, In b);
  friend SYMX_API Var operator/(In a, In b);
  friend SYMX_API Var operator%(In a, In b);
  friend SYMX_API Var operator-(In x);
  friend SYMX_API Var operator!(In x);
  friend SYMX_API Var operator~(In x);
  friend SYMX_API Var operator&(In a, In b);
  friend SYMX_API Var operator|(In a, In b);
  friend SYMX_API Var operator^(In a, In b);
  friend SYMX_API Var operator&&(In a, In b);
  friend SYMX_API Var operator||(In a, In b);
  friend SYMX_API Var operator<<(In a, In b);
  friend SYMX_API Var operator>>(In a, In b);
  friend SYMX_API Var operator==(In a, In b);
  friend SYMX_API Var operator!=(In a, In b);
  friend SYMX_API Var operator<(In a, In b);
  friend SYMX_API Var operator<=(In a, In b);
  friend SYMX_API Var operator>(In a, In b);
  friend SYMX_API Var operator>=(In a, In b);

 private:
  friend struct detail::VarAccess;
  explicit Var(std::shared_ptr<const detail::Node> node) : node_(std::move(node)) {}
  static Var from_number(const void* number, DType dtype);
  Var read(const std::vector<detail::Subscript>& subscripts) const;

  std::shared_ptr<const detail::Node> node_;
};

/// `start:stop:step`, as `slice` makes it.
struct Slice {
  std::optional<Var> start{};
  std::optional<Var> stop{};
  std::int64_t step = 1;
};

/// A bound is an integer, `none`, or an integer scalar Var that follows from shapes and scalar inputs.
inline Slice slice(std::optional<Var> start, std::optional<Var> stop, std::int64_t step = 1) {
  return {std::move(start), std::move(stop), step};
}

namespace detail {
/// A line of the user's code. Clang 14 has no std::source_location.
struct Location {
  static Location here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  const char* file = nullptr;
  int line = 0;
};

/// An operand, and the line of the user's code that passed it.
class Operand {
 public:
  template <std::convertible_to<Var> T>
  Operand(const T& value, const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : var_(value), location_{file, line} {}

  const Var& var() const { return var_; }
  Location location() const { return location_; }

 private:
  Var var_;
  Location location_;
};

/// One entry of an index, and the line of the user's code that passed it.
struct Subscript {
  template <Index T>
  Subscript(const T& entry, const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : location{file, line} {
    if constexpr (OneOf<T, NewAxis, Ellipsis>) {
      kind = std::same_as<T, NewAxis> ? kNewAxis : kEllipsis;
    } else if constexpr (std::same_as<T, Slice>) {
      range = entry;
    } else if constexpr (!std::same_as<T, All>) {
      kind = kVar;
      if constexpr (Integer<T>)
        index = Var(+entry);
      else
        index = entry;
    }
  }

  enum Kind { kSlice, kVar, kNewAxis, kEllipsis };
  Kind kind = kSlice;
  Slice range;
  std::optional<Var> index;
  Location location;
};

/// Numbers nodes in their order of creation.
SYMX_API std::size_t serial_of(const Var& var);

template <IntegerList R>
Vars to_vars(const R& list) {
  const Shape values(list);
  return {values.begin(), values.end()};
}
}  // namespace detail

/// What `x.at(...)` selects. Each method returns a new Var and leaves x as it is. The values broadcast to the
/// selection, and take x's dtype if they are of its kind or a lower one.
class [[nodiscard, gnu::visibility("default")]] Selection {
 public:
  /// Of repeated indices, the last wins.
  Var set(const Var& values) const;
  // In these three, repeated indices accumulate. `min` and `max` propagate NaN, and take no complex numbers.
  Var add(const Var& values) const;
  Var min(const Var& values) const;
  Var max(const Var& values) const;

 private:
  friend class Var;
  Selection(Var array, std::vector<detail::Subscript> subscripts)
      : array_(std::move(array)), subscripts_(std::move(subscripts)) {}

  Var array_;
  std::vector<detail::Subscript> subscripts_;
};

template <Index... Ix>
Var Var::operator()(const detail::Subscript& first, const Ix&... rest) const {
  return read({first, rest...});
}

template <Index... Ix>
Selection Var::at(const detail::Subscript& first, const Ix&... rest) const {
  return {*this, {first, rest...}};
}

inline Selection Var::at() const { return {*this, {{ellipsis, nullptr, 0}}}; }

/// Whether both are the same node. `==` builds a comparison instead.
SYMX_API bool same(const Var& a, const Var& b);

/// Extents may be `dynamic`.
SYMX_API Var input(DType dtype, const Shape& shape, std::string name = {});
/// Every extent is dynamic.
SYMX_API Var tensor(DType dtype, int rank, std::string name = {});

template <Element T>
Var tensor(int rank, std::string name = {}) {
  return tensor(dtype_of<T>, rank, std::move(name));
}
template <Element T>
Var scalar(std::string name = {}) {
  return tensor<T>(0, std::move(name));
}
template <Element T>
Var vector(std::string name = {}) {
  return tensor<T>(1, std::move(name));
}
template <Element T>
Var matrix(std::string name = {}) {
  return tensor<T>(2, std::move(name));
}

// These take their dtype from the floatX flag.
SYMX_API Var scalar(std::string name = {});
SYMX_API Var vector(std::string name = {});
SYMX_API Var matrix(std::string name = {});

/// Copies the value.
SYMX_API Var constant(const Array& value);

}  // namespace symx

// Vars key ordered and unordered containers by identity.
template <>
struct std::less<symx::Var> {
  bool operator()(const symx::Var& a, const symx::Var& b) const {
    return symx::detail::serial_of(a) < symx::detail::serial_of(b);
  }
};
template <>
struct std::equal_to<symx::Var> {
  bool operator()(const symx::Var& a, const symx::Var& b) const { return symx::same(a, b); }
};
template <>
struct std::hash<symx::Var> {
  std::size_t operator()(const symx::Var& var) const noexcept { return symx::detail::serial_of(var); }
};
