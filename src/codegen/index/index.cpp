// Index arithmetic. It recurses over the nesting of divisions, which fusion keeps shallow.
#include "codegen/index/index.hpp"

#include <algorithm>
#include <cmath>

#include "core/support.hpp"

namespace symx {

std::strong_ordering Index::Atom::operator<=>(const Atom& other) const {
  const auto order = std::tie(kind, axis, size) <=> std::tie(other.kind, other.axis, other.size);
  return std::is_neq(order) || dividend == other.dividend ? order : *dividend <=> *other.dividend;
}

Index::Index(Term term)
    : axes_(term.atom.kind == Atom::kAxis ? bit(term.atom.axis) : term.atom.dividend->axes_) {
  terms_.push_back(std::move(term));
}

Index Index::axis(int axis, const Size& extent) {
  return Index(Term{{Atom::kAxis, axis, extent, nullptr}, 1});
}

int Index::weight() const {
  int total = 0;
  for (const Term& term : terms_) total += 1 + (term.atom.dividend ? term.atom.dividend->weight() : 0);
  return total;
}

double Index::largest_part() const {
  const auto magnitude = [](const Size& size) { return std::abs(static_cast<double>(size.value())); };
  double sum = magnitude(offset_);
  double nested = 0;
  for (const auto& [atom, coefficient] : terms_) {
    const double dividend = atom.dividend ? atom.dividend->largest_part() : 0;
    const double most =
        atom.kind == Atom::kQuotient ? dividend / magnitude(atom.size) : magnitude(atom.size) - 1;
    sum += magnitude(coefficient) * most;
    nested = std::max({nested, dividend, magnitude(coefficient), magnitude(atom.size)});
  }
  return std::max(sum, nested);
}

std::optional<int> Index::as_axis() const {
  if (terms_.size() != 1 || offset_ != 0 || terms_[0].coefficient != 1 || terms_[0].atom.dividend)
    return std::nullopt;
  return terms_[0].atom.axis;
}

std::optional<Size> Index::stride(int axis) const {
  Size step = 0;
  for (const auto& [atom, coefficient] : terms_) {
    if (atom.dividend && (atom.dividend->axes_ & bit(axis)) != 0) return std::nullopt;
    if (!atom.dividend && atom.axis == axis) step = coefficient;
  }
  return step;
}

bool Index::joins(int major, int minor, const Size& minor_extent) const {
  Size major_step = 0;
  Size minor_step = 0;
  for (const auto& [atom, coefficient] : terms_) {
    if (atom.dividend && !atom.dividend->joins(major, minor, minor_extent)) return false;
    if (!atom.dividend && atom.axis == major) major_step = coefficient;
    if (!atom.dividend && atom.axis == minor) minor_step = coefficient;
  }
  return major_step == minor_step * minor_extent;
}

Index Index::substitute(std::span<const Index> replacements) const {
  Index result(offset_);
  for (const auto& [atom, coefficient] : terms_) {
    Index value = atom.dividend ? atom.dividend->substitute(replacements) : replacements[atom.axis];
    if (atom.dividend) value = atom.kind == Atom::kQuotient ? value / atom.size : value % atom.size;
    result = result + value * coefficient;
  }
  return result;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a;
  sum.offset_ = a.offset_ + b.offset_;
  for (const Index::Term& term : b.terms_) {
    const auto place =
        std::find_if(sum.terms_.begin(), sum.terms_.end(), [&](auto& t) { return t.atom >= term.atom; });
    if (place == sum.terms_.end() || place->atom != term.atom) {
      sum.terms_.insert(place, term);
    } else {
      place->coefficient = place->coefficient + term.coefficient;
    }
  }
  std::erase_if(sum.terms_, [](const Index::Term& term) { return term.coefficient == 0; });
  sum.axes_ = 0;
  for (const auto& [atom, coefficient] : sum.terms_)
    sum.axes_ |= atom.dividend ? atom.dividend->axes_ : bit(atom.axis);
  return sum.with_divisions_undone();
}

/// (x / d) * d + x % d is x, which is what makes a reshape of contiguous memory free.
Index Index::with_divisions_undone() const {
  for (const Term& rest : terms_) {
    if (rest.atom.kind != Atom::kRemainder) continue;
    const Term whole{{Atom::kQuotient, 0, rest.atom.size, rest.atom.dividend},
                     rest.coefficient * rest.atom.size};
    if (!contains(terms_, whole)) continue;
    Index others = *this;
    std::erase_if(others.terms_, [&](const Term& term) { return term == rest || term == whole; });
    return others + *rest.atom.dividend * rest.coefficient;
  }
  return *this;
}

Index operator*(const Index& index, const Size& factor) {
  if (factor == 0) return {};
  Index product = index;
  product.offset_ = index.offset_ * factor;
  for (Index::Term& term : product.terms_) term.coefficient = term.coefficient * factor;
  return product;
}

/// A value that the index never passes, if its parts are never negative and have known ranges.
std::optional<Size> Index::upper_bound() const {
  if (!offset_.is_never_negative()) return std::nullopt;
  Size bound = offset_;
  for (const auto& [atom, coefficient] : terms_) {
    std::optional<Size> count = atom.size;
    if (atom.kind == Atom::kQuotient) {
      const std::optional<Size> dividend = atom.dividend->upper_bound();
      count = dividend ? (*dividend + 1).divided_by(atom.size) : std::nullopt;
    }
    if (!count || !coefficient.is_never_negative()) return std::nullopt;
    bound = bound + coefficient * (*count - 1);
  }
  return bound;
}

std::pair<Index, Index> Index::divide(const Size& divisor) const {
  // Write the index as whole * divisor + rest. Only the rest needs dividing, and not if it is small.
  Index whole;
  Index rest(offset_);
  for (const Term& term : terms_) {
    const std::optional<Size> multiple = term.coefficient.divided_by(divisor);
    (multiple ? whole : rest) =
        (multiple ? whole : rest) + Index(Term{term.atom, multiple.value_or(term.coefficient)});
  }
  if (rest.terms_.empty() && rest.offset_.is_constant() && divisor.is_constant()) {
    return {whole + Size(rest.offset_.value() / divisor.value()),
            Size(rest.offset_.value() % divisor.value())};
  }
  const std::optional<Size> bound = rest.upper_bound();
  if (bound && (*bound == 0 || (divisor - 1 - *bound).is_never_negative())) return {whole, rest};
  const auto dividend = std::make_shared<const Index>(std::move(rest));
  return {whole + Index(Term{{Atom::kQuotient, 0, divisor, dividend}, 1}),
          Index(Term{{Atom::kRemainder, 0, divisor, dividend}, 1})};
}

Index operator/(const Index& index, const Size& divisor) { return index.divide(divisor).first; }
Index operator%(const Index& index, const Size& divisor) { return index.divide(divisor).second; }

std::string to_string(const Index& index) {
  auto parts = collect(index.terms(), [](const Index::Term& term) {
    const Index::Atom& atom = term.atom;
    const char* sign = atom.kind == Index::Atom::kQuotient ? ") / (" : ") % (";
    const std::string text = atom.dividend
                                 ? "((" + to_string(*atom.dividend) + sign + to_string(atom.size) + "))"
                                 : "j" + std::to_string(atom.axis);
    return term.coefficient == 1 ? text : text + "*" + to_string(term.coefficient);
  });
  if (parts.empty() || index.offset() != 0) parts.push_back(to_string(index.offset()));
  return join(parts, " + ");
}

AxisSet axes_of(const Indices& indices) {
  AxisSet axes = 0;
  for (const Index& index : indices) axes |= index.axes();
  return axes;
}

Indices identity_indices(const Sizes& extents) {
  Indices indices;
  for (const Size& extent : extents) indices.push_back(Index::axis(static_cast<int>(indices.size()), extent));
  return indices;
}

Index address_of(const Indices& indices, const Sizes& strides) {
  Index address;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) address = address + indices[axis] * strides[axis];
  return address;
}

Indices reshape_indices(const Indices& indices, const Sizes& from, const Sizes& to) {
  Index position = address_of(indices, row_major_strides(from));
  Indices result(to.size());
  for (std::size_t axis = to.size(); axis-- > 1;) {
    result[axis] = position % to[axis];
    position = position / to[axis];
  }
  if (!result.empty()) result[0] = position;
  return result;
}

}  // namespace symx
