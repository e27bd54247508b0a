// Index arithmetic. It recurses over the nesting of divisions, which fusion keeps shallow.
#include "codegen/index/index.hpp"

#include <algorithm>

#include "core/support.hpp"

namespace symx {

std::strong_ordering IndexExpr::Atom::operator<=>(const Atom& other) const {
  const auto order = std::tie(kind, axis, size) <=> std::tie(other.kind, other.axis, other.size);
  return std::is_neq(order) || dividend == other.dividend ? order : *dividend <=> *other.dividend;
}

IndexExpr::IndexExpr(Term term)
    : axes_(term.atom.kind == Atom::kAxis ? bit(term.atom.axis) : term.atom.dividend->axes_) {
  terms_.push_back(std::move(term));
}

IndexExpr IndexExpr::axis(int axis, const Size& extent) {
  return IndexExpr(Term{{Atom::kAxis, axis, extent, nullptr}, 1});
}

int IndexExpr::weight() const {
  int total = 0;
  for (const Term& term : terms_) total += 1 + (term.atom.dividend ? term.atom.dividend->weight() : 0);
  return total;
}

double IndexExpr::largest_part() const {
  const auto magnitude = [](const Size& size) { return size.magnitude_bound(); };
  double sum = magnitude(offset_);
  double nested = 0;
  for (const auto& [atom, coefficient] : terms_) {
    const double dividend = atom.dividend ? atom.dividend->largest_part() : 0;
    const double most = atom.kind == Atom::kQuotient ? dividend / static_cast<double>(atom.size.value())
                                                     : magnitude(atom.size) - 1;
    sum += magnitude(coefficient) * most;
    nested = std::max({nested, dividend, magnitude(coefficient), magnitude(atom.size)});
  }
  return std::max(sum, nested);
}

std::optional<int> IndexExpr::as_axis() const {
  if (terms_.size() != 1 || offset_ != 0 || terms_[0].coefficient != 1 || terms_[0].atom.dividend)
    return std::nullopt;
  return terms_[0].atom.axis;
}

std::optional<Size> IndexExpr::stride(int axis) const {
  Size step = 0;
  for (const auto& [atom, coefficient] : terms_) {
    if (atom.dividend && (atom.dividend->axes_ & bit(axis)) != 0) return std::nullopt;
    if (!atom.dividend && atom.axis == axis) step = coefficient;
  }
  return step;
}

bool IndexExpr::is_linear() const {
  return std::none_of(terms_.begin(), terms_.end(),
                      [](const Term& term) { return term.atom.dividend != nullptr; });
}

Size IndexExpr::local_stride(int axis, std::vector<const Atom*>* assumed) const {
  Size step = 0;
  for (const auto& [atom, coefficient] : terms_) {
    if (!atom.dividend && atom.axis == axis) step = step + coefficient;
    if (!atom.dividend || (atom.dividend->axes_ & bit(axis)) == 0) continue;
    const Size inner = atom.dividend->local_stride(axis, assumed);
    if (assumed != nullptr) assumed->push_back(&atom);
    if (atom.kind != Atom::kQuotient) step = step + coefficient * inner;
  }
  return step;
}

bool IndexExpr::joins(int major, int minor, const Size& minor_extent) const {
  Size major_step = 0;
  Size minor_step = 0;
  for (const auto& [atom, coefficient] : terms_) {
    if (atom.dividend && !atom.dividend->joins(major, minor, minor_extent)) return false;
    if (!atom.dividend && atom.axis == major) major_step = coefficient;
    if (!atom.dividend && atom.axis == minor) minor_step = coefficient;
  }
  return major_step == minor_step * minor_extent;
}

IndexExpr IndexExpr::substitute(std::span<const IndexExpr> replacements) const {
  IndexExpr result(offset_);
  for (const auto& [atom, coefficient] : terms_) {
    IndexExpr value = atom.dividend ? atom.dividend->substitute(replacements) : replacements[atom.axis];
    if (atom.kind == Atom::kQuotient) value = value / atom.size;
    if (atom.kind == Atom::kRemainder) value = value % atom.size;
    if (atom.kind == Atom::kClamp) value = value.clamped(atom.size);
    result = result + value * coefficient;
  }
  return result;
}

IndexExpr operator+(const IndexExpr& a, const IndexExpr& b) {
  IndexExpr sum = a;
  sum.offset_ = a.offset_ + b.offset_;
  for (const IndexExpr::Term& term : b.terms_) {
    const auto place =
        std::find_if(sum.terms_.begin(), sum.terms_.end(), [&](auto& t) { return t.atom >= term.atom; });
    if (place == sum.terms_.end() || place->atom != term.atom) {
      sum.terms_.insert(place, term);
    } else {
      place->coefficient = place->coefficient + term.coefficient;
    }
  }
  std::erase_if(sum.terms_, [](const IndexExpr::Term& term) { return term.coefficient == 0; });
  sum.axes_ = 0;
  for (const auto& [atom, coefficient] : sum.terms_)
    sum.axes_ |= atom.dividend ? atom.dividend->axes_ : bit(atom.axis);
  return sum.with_divisions_undone();
}

/// (x / d) * d + x % d is x, which is what makes a reshape of contiguous memory free.
IndexExpr IndexExpr::with_divisions_undone() const {
  for (const Term& rest : terms_) {
    if (rest.atom.kind != Atom::kRemainder) continue;
    const Term whole{{Atom::kQuotient, 0, rest.atom.size, rest.atom.dividend},
                     rest.coefficient * rest.atom.size};
    if (!contains(terms_, whole)) continue;
    IndexExpr others = *this;
    std::erase_if(others.terms_, [&](const Term& term) { return term == rest || term == whole; });
    return others + *rest.atom.dividend * rest.coefficient;
  }
  return *this;
}

IndexExpr operator*(const IndexExpr& index, const Size& factor) {
  if (factor == 0) return {};
  IndexExpr product = index;
  product.offset_ = index.offset_ * factor;
  for (IndexExpr::Term& term : product.terms_) term.coefficient = term.coefficient * factor;
  return product;
}

/// Values that the index never passes, if the signs of its coefficients are plain.
std::optional<IndexExpr::Bounds> IndexExpr::bounds() const {
  Bounds range{offset_, offset_};
  for (const auto& [atom, coefficient] : terms_) {
    std::optional<Size> count = atom.size;
    if (atom.kind == Atom::kQuotient) {
      const std::optional<Bounds> dividend = atom.dividend->bounds();
      if (!dividend) return std::nullopt;
      count = (dividend->highest + 1).divided_by(atom.size);
      if (!count) count = dividend->highest + 1;
    }
    const bool rises = coefficient.is_never_negative();
    if (!rises && !(coefficient * -1).is_never_negative()) return std::nullopt;
    Size& end = rises ? range.highest : range.lowest;
    end = end + coefficient * (*count - 1);
  }
  return range;
}

std::optional<bool> IndexExpr::is_within(const Size& extent) const {
  const std::optional<Bounds> range = bounds();
  if (!range) return std::nullopt;
  if (range->lowest.is_never_negative() && (extent - 1 - range->highest).is_never_negative()) return true;
  if ((Size(-1) - range->highest).is_never_negative() || (range->lowest - extent).is_never_negative())
    return false;
  return std::nullopt;
}

IndexExpr IndexExpr::clamped(const Size& extent) const {
  const std::optional<Bounds> range = bounds();
  if (extent == 1 || (range && (range->highest * -1).is_never_negative())) return {};
  if (range && (range->lowest + 1 - extent).is_never_negative()) return extent - 1;
  if (is_within(extent) == true) return *this;
  // A wider clamp inside this one changes nothing.
  if (terms_.size() == 1 && offset_ == 0 && terms_[0].coefficient == 1 &&
      terms_[0].atom.kind == Atom::kClamp && (terms_[0].atom.size - extent).is_never_negative()) {
    return terms_[0].atom.dividend->clamped(extent);
  }
  return IndexExpr(Term{{Atom::kClamp, 0, extent, std::make_shared<const IndexExpr>(*this)}, 1});
}

std::pair<IndexExpr, IndexExpr> IndexExpr::divide(const Size& divisor) const {
  if (divisor == 1) return {*this, {}};
  // Write the index as whole * divisor + rest. Only the rest needs dividing, and not if it is small.
  IndexExpr whole;
  IndexExpr rest(offset_);
  for (const Term& term : terms_) {
    const std::optional<Size> multiple = term.coefficient.divided_by(divisor);
    (multiple ? whole : rest) =
        (multiple ? whole : rest) + IndexExpr(Term{term.atom, multiple.value_or(term.coefficient)});
  }
  // Running backwards, the rest alone may be negative.
  if (const std::optional<Bounds> range = rest.bounds(); !range || !range->lowest.is_never_negative()) {
    whole = {};
    rest = *this;
  }
  if (rest.terms_.empty() && rest.offset_.is_constant() && divisor.is_constant()) {
    return {whole + Size(rest.offset_.value() / divisor.value()),
            Size(rest.offset_.value() % divisor.value())};
  }
  if (rest == IndexExpr() || rest.is_within(divisor) == true) return {whole, rest};
  const auto dividend = std::make_shared<const IndexExpr>(std::move(rest));
  return {whole + IndexExpr(Term{{Atom::kQuotient, 0, divisor, dividend}, 1}),
          IndexExpr(Term{{Atom::kRemainder, 0, divisor, dividend}, 1})};
}

IndexExpr operator/(const IndexExpr& index, const Size& divisor) { return index.divide(divisor).first; }
IndexExpr operator%(const IndexExpr& index, const Size& divisor) { return index.divide(divisor).second; }

std::string to_string(const IndexExpr& index) {
  auto parts = collect(index.terms(), [](const IndexExpr::Term& term) {
    const IndexExpr::Atom& atom = term.atom;
    const char* sign = atom.kind == IndexExpr::Atom::kQuotient    ? ") / ("
                       : atom.kind == IndexExpr::Atom::kRemainder ? ") % ("
                                                                  : ") within (";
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
  for (const IndexExpr& index : indices) axes |= index.axes();
  return axes;
}

Indices identity_indices(const Sizes& extents) {
  Indices indices;
  for (const Size& extent : extents)
    indices.push_back(IndexExpr::axis(static_cast<int>(indices.size()), extent));
  return indices;
}

IndexExpr address_of(const Indices& indices, const Sizes& strides) {
  IndexExpr address;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) address = address + indices[axis] * strides[axis];
  return address;
}

Indices reshape_indices(const Indices& indices, const Sizes& from, const Sizes& to) {
  // The axes at either end that keep their extents keep their indices.
  const auto same = [](const Size& a, const Size& b) { return a.value() == b.value(); };
  const auto before =
      std::mismatch(from.begin(), from.end(), to.begin(), to.end(), same).first - from.begin();
  const auto after =
      std::mismatch(from.rbegin(), from.rend() - before, to.rbegin(), to.rend() - before, same).first -
      from.rbegin();
  IndexExpr position = address_of({indices.begin() + before, indices.end() - after},
                                  row_major_strides(Sizes(from.begin() + before, from.end() - after)));
  Indices result(to.size());
  std::copy_n(indices.begin(), before, result.begin());
  std::copy_n(indices.rbegin(), after, result.rbegin());
  for (auto axis = std::ssize(to) - after; axis-- > before;) {
    result[axis] = axis > before ? position % to[axis] : position;
    if (axis > before) position = position / to[axis];
  }
  return result;
}

}  // namespace symx
