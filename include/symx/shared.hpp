// Variables whose values live between calls.
#pragma once

#include <string>

#include "symx/array.hpp"
#include "symx/export.hpp"
#include "symx/var.hpp"

namespace symx {

/// State that stays on the device that used it last.
class SYMX_API Shared : public Var {
 public:
  /// A placeholder with no value: assign the result of `shared` to it.
  Shared() = default;

  // These would train nothing: use Options::updates.
  void operator+=(const Var&) = delete;
  void operator-=(const Var&) = delete;
  void operator*=(const Var&) = delete;
  void operator/=(const Var&) = delete;

  /// A copy on the host.
  Array get_value() const;
  /// Copies the value into the caller's array, which has its dtype and shape.
  void get_value(const Array& destination) const;
  /// The present extents.
  Shape value_shape() const;
  /// Copies the value. It must have the variable's rank, and may have other extents.
  void set_value(const Array& value) const;
  /// A number fits any dtype of its kind or a higher one.
  template <Element N>
  void set_value(N number) const {
    set_number(number);
  }

 private:
  friend struct detail::VarAccess;
  explicit Shared(const Var& node) : Var(node) {}
  void set_number(const Array& number) const;
};

/// Copies the value.
SYMX_API Shared shared(const Array& value, std::string name = {});
/// The array's memory is the value: calls read what is there, and updates and set_value write it. So its
/// shape is fixed. A call on another device copies it each time.
SYMX_API Shared shared_view(const Array& memory, std::string name = {});

}  // namespace symx

template <>
struct std::less<symx::Shared> : std::less<symx::Var> {};
template <>
struct std::equal_to<symx::Shared> : std::equal_to<symx::Var> {};
template <>
struct std::hash<symx::Shared> : std::hash<symx::Var> {};
