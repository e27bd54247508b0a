// Index arithmetic: linear forms over a kernel's axes, with quotients, remainders and clamps of known range.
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

class IndexExpr;
using Indices = std::vector<IndexExpr>;

/// `offset + sum(coefficient * atom)`, kept in a canonical form so that equal indices compare equal.
class IndexExpr {
 public:
  struct Atom {
    enum Kind : std::uint8_t { kAxis, kQuotient, kRemainder, kClamp };
    Kind kind;
    int axis;
    Size size;  // the axis's extent, the divisor, or the extent that a clamp stays within
    std::shared_ptr<const IndexExpr> dividend;

    std::strong_ordering operator<=>(const Atom& other) const;
    bool operator==(const Atom& other) const { return std::is_eq(*this <=> other); }
  };
  struct Term {
    Atom atom;
    Size coefficient;
    auto operator<=>(const Term&) const = default;
  };

  IndexExpr(Size offset = 0) : offset_(std::move(offset)) {}
  explicit IndexExpr(Term term);
  /// Ranges over [0, extent).
  static IndexExpr axis(int axis, const Size& extent);

  const std::vector<Term>& terms() const { return terms_; }
  const Size& offset() const { return offset_; }
  AxisSet axes() const { return axes_; }
  /// The number of atoms, nested ones included.
  int weight() const;
  /// A bound, at this call, on every number that computing the index goes through.
  double largest_part() const;
  std::optional<int> as_axis() const;
  /// Whether no atom has another inside it.
  bool is_linear() const;
  /// The step along an axis, unless the axis is inside another atom.
  std::optional<Size> stride(int axis) const;
  /// The step along an axis while no clamp bites and no quotient changes. Those atoms are added to `assumed`.
  Size local_stride(int axis, std::vector<const Atom*>* assumed = nullptr) const;
  /// Whether it lies in [0, extent), if that is plain one way or the other.
  std::optional<bool> is_within(const Size& extent) const;
  /// The nearest index in [0, extent).
  IndexExpr clamped(const Size& extent) const;
  /// Whether it depends on the two axes only through `major * minor_extent + minor`.
  bool joins(int major, int minor, const Size& minor_extent) const;
  /// With `replacements[k]` in place of axis k.
  IndexExpr substitute(std::span<const IndexExpr> replacements) const;

  friend IndexExpr operator+(const IndexExpr& a, const IndexExpr& b);
  friend IndexExpr operator*(const IndexExpr& index, const Size& factor);
  friend IndexExpr operator-(const IndexExpr& a, const IndexExpr& b) { return a + b * -1; }
  // The dividend must not be negative.
  friend IndexExpr operator/(const IndexExpr& index, const Size& divisor);
  friend IndexExpr operator%(const IndexExpr& index, const Size& divisor);
  auto operator<=>(const IndexExpr&) const = default;

 private:
  struct Bounds {
    Size lowest;
    Size highest;
  };
  std::optional<Bounds> bounds() const;
  std::pair<IndexExpr, IndexExpr> divide(const Size& divisor) const;
  IndexExpr with_divisions_undone() const;

  std::vector<Term> terms_;  // sorted by atom
  Size offset_;
  AxisSet axes_ = 0;
};

std::string to_string(const IndexExpr& index);

AxisSet axes_of(const Indices& indices);
/// One axis for each extent, numbered from 0.
Indices identity_indices(const Sizes& extents);
IndexExpr address_of(const Indices& indices, const Sizes& strides);
/// The indices into shape `to` of the element at the same row-major position as `indices` in shape `from`.
Indices reshape_indices(const Indices& indices, const Sizes& from, const Sizes& to);

}  // namespace symx
