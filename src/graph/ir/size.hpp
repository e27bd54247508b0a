// Symbolic extents and strides.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "symx/shape.hpp"

namespace symx {

/// A polynomial over symbols, each of which carries its value at the call being planned.
///
/// Two Sizes are equal when they are the same polynomial, never because their values coincide. Code that
/// is generated from equalities of Sizes is therefore right for all other values of the symbols, and
/// `value()` serves only to check shapes and to judge profit.
class Size {
 public:
  struct Symbol {
    int id;
    std::int64_t value;
    /// An offset that each call supplies anew has its place in the call's list. `value` is then its largest.
    int slot = -1;
    auto operator<=>(const Symbol&) const = default;
  };

  Size(std::int64_t constant = 0) : constant_(constant) {}
  explicit Size(Symbol symbol) : terms_{{{symbol}, 1}} {}
  /// A dynamic extent while the graph is built. Arithmetic with it gives unknown.
  static Size unknown();

  bool is_known() const { return known_; }
  bool is_constant() const { return known_ && terms_.empty(); }
  std::int64_t value() const;
  /// Whether it is known to have this value.
  bool is(std::int64_t number) const { return known_ && value() == number; }
  std::optional<Symbol> as_symbol() const;
  /// Whether it depends on an offset that each call supplies.
  bool moves() const;
  std::int64_t value_at(std::span<const std::int64_t> offsets) const;
  // These three hold at any offsets.
  /// Whether it is plainly not negative, knowing of each extent only that it is 2 or more.
  bool is_never_negative() const;
  bool is_multiple_of(std::int64_t unit) const;
  double magnitude_bound() const;
  /// The quotient, if the divisor plainly divides this polynomial.
  std::optional<Size> divided_by(const Size& divisor) const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  auto operator<=>(const Size&) const = default;
  friend std::string to_string(const Size& size);

 private:
  struct Term {
    std::vector<Symbol> factors;  // sorted
    std::int64_t coefficient;
    auto operator<=>(const Term&) const = default;
  };
  std::vector<Term> all_terms() const;
  static Size from_terms(std::vector<Term> terms);

  std::int64_t constant_ = 0;
  std::vector<Term> terms_;  // sorted, none constant or zero
  bool known_ = true;
};

using Sizes = std::vector<Size>;

Size product(const Sizes& sizes);
Sizes row_major_strides(const Sizes& shape);
/// `dynamic` and unknown stand for each other in these two.
Shape values_of(const Sizes& sizes);
Sizes sizes_of(const Shape& shape);

}  // namespace symx
