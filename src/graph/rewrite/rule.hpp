// Rewrite rules, and the patterns in which most of them are written.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/settings.hpp"
#include "graph/ir/node.hpp"

namespace symx {

/// The kind of node that a rule starts from: a scalar operation, or any other primitive.
struct Head {
  static constexpr std::size_t kCount =
      std::variant_size_v<Primitive> + static_cast<std::size_t>(Op::cast) + 1;

  Head(Op op) : number(std::variant_size_v<Primitive> + static_cast<std::size_t>(op)) {}
  template <class P>
    requires std::constructible_from<Primitive, P>
  Head(const P& sample) : number(Primitive(sample).index()) {}

  std::size_t number;
};

struct Rule {
  std::string_view name;
  Math allowed_from;
  Head head;
  /// The replacement, of the same dtype and run-time shape, if the rule applies.
  std::function<std::optional<Var>(const Node&)> apply;
};

/// A tree of elementwise operations. Its leaves are numbers and wildcards.
struct Pattern {
  struct Wildcard {
    int slot;
  };

  Pattern(double number) : head(number) {}
  explicit Pattern(Wildcard wildcard) : head(wildcard) {}
  Pattern(Op op, std::vector<Pattern> children) : head(op), operands(std::move(children)) {}

  std::variant<double, Wildcard, Op> head;
  std::vector<Pattern> operands;

  friend Pattern operator+(const Pattern& a, const Pattern& b) { return {Op::add, {a, b}}; }
  friend Pattern operator-(const Pattern& a, const Pattern& b) { return {Op::subtract, {a, b}}; }
  friend Pattern operator*(const Pattern& a, const Pattern& b) { return {Op::multiply, {a, b}}; }
  friend Pattern operator/(const Pattern& a, const Pattern& b) { return {Op::divide, {a, b}}; }
  friend Pattern operator<(const Pattern& a, const Pattern& b) { return {Op::less, {a, b}}; }
  friend Pattern operator-(const Pattern& x) { return {Op::negate, {x}}; }
  friend Pattern operator!(const Pattern& x) { return {Op::logical_not, {x}}; }
  friend Pattern abs(const Pattern& x) { return {Op::abs, {x}}; }
  friend Pattern sqrt(const Pattern& x) { return {Op::sqrt, {x}}; }
  friend Pattern rsqrt(const Pattern& x) { return {Op::rsqrt, {x}}; }
  friend Pattern exp(const Pattern& x) { return {Op::exp, {x}}; }
  friend Pattern expm1(const Pattern& x) { return {Op::expm1, {x}}; }
  friend Pattern log(const Pattern& x) { return {Op::log, {x}}; }
  friend Pattern log1p(const Pattern& x) { return {Op::log1p, {x}}; }
  friend Pattern sigmoid(const Pattern& x) { return {Op::sigmoid, {x}}; }
  friend Pattern softplus(const Pattern& x) { return {Op::softplus, {x}}; }
  friend Pattern erf(const Pattern& x) { return {Op::erf, {x}}; }
  friend Pattern erfc(const Pattern& x) { return {Op::erfc, {x}}; }
  friend Pattern log_erfc(const Pattern& x) { return {Op::log_erfc, {x}}; }
  friend Pattern pow(const Pattern& a, const Pattern& b) { return {Op::pow, {a, b}}; }
  friend Pattern minimum(const Pattern& a, const Pattern& b) { return {Op::minimum, {a, b}}; }
  friend Pattern maximum(const Pattern& a, const Pattern& b) { return {Op::maximum, {a, b}}; }
  friend Pattern where(const Pattern& c, const Pattern& a, const Pattern& b) {
    return {Op::where, {c, a, b}};
  }
};

/// Rewrites `from` to `to` where no operand is complex and the result's dtype passes `when`. Numbers match
/// by bits, so 0.0 is not -0.0. A wildcard that `to` leaves out still takes part in broadcasting. A rule of
/// Math::stable also matches across views, which it then applies to the wildcards instead.
Rule rule(std::string_view name, Math allowed_from, Pattern from, Pattern to, bool (*when)(DType) = nullptr);

/// Whether the node only moves its first operand's elements, and so commutes with any elementwise function.
bool is_view(const Node& node);
/// The view again, of another array.
Var view_of_other(const Node& view, const Var& array);
/// The Var as a number times the rest. The number is 1 if it is no such product.
std::pair<Scalar, Var> split_off_number(const Var& var);
/// The x for which the Var is exp(x), across views.
std::optional<Var> exponent_of(const Var& var);

// The rules, in the order of their stages, and within each in the order in which they are tried.
/// These simplify arithmetic.
const std::vector<Rule>& algebraic_rules();
/// These simplify views and extents.
const std::vector<Rule>& layout_rules();
/// These avoid overflow and cancellation. They also run before differentiation.
const std::vector<Rule>& stabilizing_rules();
/// These choose quicker forms, which would hide a formula from the others.
const std::vector<Rule>& specializing_rules();

}  // namespace symx
