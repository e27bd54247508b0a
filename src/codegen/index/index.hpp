// Index arithmetic: linear forms over a kernel's axes, with quotients and remainders of known range.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/size.hpp"

namespace symx {

/// A set of a kernel's axes, one bit each.
using AxisSet = std::uint64_t;
constexpr AxisSet bit(int axis) { return AxisSet{1} << axis; }

class Index;
using Indices = std::vector<Index>;

/// `offset + sum(coefficient * atom)`, kept in a canonical form so that equal indices compare equal.
class Index {
 public:
  struct Atom {
    enum Kind : std::uint8_t { kAxis, kQuotient, kRemainder };
    Kind kind;
    int axis;
    Size size;  // the axis's extent, or the divisor
    std::shared_ptr<const Index> dividend;

    std::strong_ordering operator<=>(const Atom& other) const;
    bool operator==(const Atom& other) const { return std::is_eq(*this <=> other); }
  };
  struct Term {
    Atom atom;
    Size coefficient;
    auto operator<=>(const Term&) const = default;
  };

  Index(Size offset = 0) : offset_(std::move(offset)) {}
  /// Ranges over [0, extent).
  static Index axis(int axis, const Size& extent);

  const std::vector<Term>& terms() const { return terms_; }
  const Size& offset() const { return offset_; }
  AxisSet axes() const { return axes_; }
  /// The number of atoms, nested ones included.
  int weight() const;
  /// A bound, at this call, on every number that computing the index goes through.
  double largest_part() const;
  std::optional<int> as_axis() const;
  /// The step along an axis, unless the axis is inside a quotient or remainder.
  std::optional<Size> stride(int axis) const;
  /// Whether it depends on the two axes only through `major * minor_extent + minor`.
  bool joins(int major, int minor, const Size& minor_extent) const;
  /// With `replacements[k]` in place of axis k.
  Index substitute(std::span<const Index> replacements) const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& index, const Size& factor);
  // The dividend must not be negative.
  friend Index operator/(const Index& index, const Size& divisor);
  friend Index operator%(const Index& index, const Size& divisor);
  auto operator<=>(const Index&) const = default;

 private:
  explicit Index(Term term);
  std::optional<Size> upper_bound() const;
  std::pair<Index, Index> divide(const Size& divisor) const;
  Index with_divisions_undone() const;

  std::vector<Term> terms_;  // sorted by atom
  Size offset_;
  AxisSet axes_ = 0;
};

std::string to_string(const Index& index);

AxisSet axes_of(const Indices& indices);
/// One axis for each extent, numbered from 0.
Indices identity_indices(const Sizes& extents);
Index address_of(const Indices& indices, const Sizes& strides);
/// The indices into shape `to` of the element at the same row-major position as `indices` in shape `from`.
Indices reshape_indices(const Indices& indices, const Sizes& from, const Sizes& to);

}  // namespace symx
