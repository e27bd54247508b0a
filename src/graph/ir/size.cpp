// Polynomial arithmetic on symbolic extents.
#include "graph/ir/size.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "core/support.hpp"

namespace symx {
namespace {

// Sizes also stand for users' int64 scalars, whose arithmetic wraps.
std::int64_t wrapping_add(std::uint64_t a, std::uint64_t b) { return static_cast<std::int64_t>(a + b); }
std::int64_t wrapping_multiply(std::uint64_t a, std::uint64_t b) { return static_cast<std::int64_t>(a * b); }

}  // namespace

Size Size::unknown() {
  Size size;
  size.known_ = false;
  return size;
}

std::int64_t Size::value() const { return terms_.empty() ? constant_ : value_at({}); }

std::int64_t Size::value_at(std::span<const std::int64_t> offsets) const {
  std::int64_t total = constant_;
  for (const Term& term : terms_) {
    std::int64_t part = term.coefficient;
    for (const Symbol& factor : term.factors)
      part =
          wrapping_multiply(part, factor.slot < 0 || offsets.empty() ? factor.value : offsets[factor.slot]);
    total = wrapping_add(total, part);
  }
  return total;
}

bool Size::moves() const {
  return std::any_of(terms_.begin(), terms_.end(), [](const Term& term) {
    return std::any_of(term.factors.begin(), term.factors.end(), [](const Symbol& s) { return s.slot >= 0; });
  });
}

std::optional<Size::Symbol> Size::as_symbol() const {
  if (constant_ != 0 || terms_.size() != 1) return std::nullopt;
  const Term& term = terms_.front();
  return term.coefficient == 1 && term.factors.size() == 1 ? std::optional(term.factors.front())
                                                           : std::nullopt;
}

bool Size::is_never_negative() const {
  auto least = static_cast<double>(constant_);
  for (const Term& term : terms_) {
    auto part = static_cast<double>(term.coefficient);
    for (const Symbol& factor : term.factors) {
      if (term.coefficient < 0 || factor.value < 0) return false;
      part *= factor.slot < 0 && factor.value >= 2 ? 2 : 0;
    }
    least += part;
  }
  return least >= 0;
}

bool Size::is_multiple_of(std::int64_t unit) const {
  std::int64_t fixed = constant_;
  for (const Term& term : terms_) {
    std::int64_t part = term.coefficient;
    bool moving = false;
    for (const Symbol& factor : term.factors) {
      moving |= factor.slot >= 0;
      if (factor.slot < 0) part = wrapping_multiply(part, factor.value);
    }
    if (moving && part % unit != 0) return false;
    fixed = wrapping_add(fixed, part);
  }
  return fixed % unit == 0;
}

double Size::magnitude_bound() const {
  double bound = std::abs(static_cast<double>(constant_));
  for (const Term& term : terms_) {
    auto part = static_cast<double>(term.coefficient);
    for (const Symbol& factor : term.factors) part *= static_cast<double>(factor.value);
    bound += std::abs(part);
  }
  return bound;
}

std::vector<Size::Term> Size::all_terms() const {
  std::vector<Term> terms = terms_;
  if (constant_ != 0) terms.push_back({{}, constant_});
  return terms;
}

Size Size::from_terms(std::vector<Term> terms) {
  std::sort(terms.begin(), terms.end());
  Size sum;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      sum.constant_ = wrapping_add(sum.constant_, term.coefficient);
    } else if (!sum.terms_.empty() && sum.terms_.back().factors == term.factors) {
      sum.terms_.back().coefficient = wrapping_add(sum.terms_.back().coefficient, term.coefficient);
    } else {
      sum.terms_.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms_, [](const Term& term) { return term.coefficient == 0; });
  return sum;
}

std::optional<Size> Size::divided_by(const Size& divisor) const {
  if (*this == divisor) return 1;
  const std::vector<Term> divisor_terms = divisor.all_terms();
  if (divisor_terms.size() != 1 || divisor_terms.front().coefficient < 0) return std::nullopt;
  const Term& by = divisor_terms.front();
  std::vector<Term> quotient;
  for (const Term& term : all_terms()) {
    Term part{{}, term.coefficient / by.coefficient};
    std::set_difference(term.factors.begin(), term.factors.end(), by.factors.begin(), by.factors.end(),
                        std::back_inserter(part.factors));
    const bool exact = part.factors.size() + by.factors.size() == term.factors.size();
    if (!exact || term.coefficient % by.coefficient != 0) return std::nullopt;
    quotient.push_back(std::move(part));
  }
  return from_terms(std::move(quotient));
}

Size operator+(const Size& a, const Size& b) {
  if (!a.known_ || !b.known_) return Size::unknown();
  std::vector<Size::Term> terms = a.terms_;
  terms.insert(terms.end(), b.terms_.begin(), b.terms_.end());
  Size sum = Size::from_terms(std::move(terms));
  sum.constant_ = wrapping_add(a.constant_, b.constant_);
  return sum;
}

Size operator*(const Size& a, const Size& b) {
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  if (!a.known_ || !b.known_) return Size::unknown();
  if (a.is_constant() && b.is_constant()) return wrapping_multiply(a.constant_, b.constant_);
  std::vector<Size::Term> terms;
  for (const Size::Term& x : a.all_terms()) {
    for (const Size::Term& y : b.all_terms()) {
      Size::Term term{{}, wrapping_multiply(x.coefficient, y.coefficient)};
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors));
      terms.push_back(std::move(term));
    }
  }
  return Size::from_terms(std::move(terms));
}

std::string to_string(const Size& size) {
  if (!size.known_) return "?";
  if (size.is_constant()) return std::to_string(size.constant_);
  const auto text_of = [](const Size::Term& term) {
    auto factors =
        collect(term.factors, [](const Size::Symbol& factor) { return "s" + std::to_string(factor.id); });
    if (term.coefficient != 1 || factors.empty())
      factors.insert(factors.begin(), std::to_string(term.coefficient));
    return join(factors, "*");
  };
  return join(collect(size.all_terms(), text_of), "+");
}

Size product(const Sizes& sizes) {
  Size total = 1;
  for (const Size& size : sizes) total = total * size;
  return total;
}

Sizes row_major_strides(const Sizes& shape) {
  Sizes strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape values_of(const Sizes& sizes) {
  Shape values;
  for (const Size& size : sizes) values.push_back(size.is_known() ? size.value() : dynamic);
  return values;
}

Sizes sizes_of(const Shape& shape) {
  return collect(shape,
                 [](std::int64_t extent) { return extent == dynamic ? Size::unknown() : Size(extent); });
}

}  // namespace symx
