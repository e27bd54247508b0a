// Rewrite rules, and the patterns in which most of them are written.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/settings.hpp"
#include "graph/ir/node.hpp"

namespace symx {

struct Rule {
  std::string_view name;
  Math allowed_from;
  /// The replacement, of the same dtype and run-time shape, if the rule applies.
  std::function<std::optional<Var>(const Var&)> apply;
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
  friend Pattern operator-(const Pattern& x) { return {Op::negate, {x}}; }
  friend Pattern operator!(const Pattern& x) { return {Op::logical_not, {x}}; }
  friend Pattern abs(const Pattern& x) { return {Op::abs, {x}}; }
  friend Pattern pow(const Pattern& a, const Pattern& b) { return {Op::pow, {a, b}}; }
  friend Pattern minimum(const Pattern& a, const Pattern& b) { return {Op::minimum, {a, b}}; }
  friend Pattern maximum(const Pattern& a, const Pattern& b) { return {Op::maximum, {a, b}}; }
  friend Pattern where(const Pattern& c, const Pattern& a, const Pattern& b) {
    return {Op::where, {c, a, b}};
  }
};

/// Rewrites `from` to `to` where no operand is complex and the result's dtype passes `when`. Numbers match
/// by bits, so 0.0 is not -0.0. A wildcard that `to` leaves out still takes part in broadcasting.
Rule rule(std::string_view name, Math allowed_from, Pattern from, Pattern to, bool (*when)(DType) = nullptr);

/// The algebraic rules, in the order in which they are tried.
const std::vector<Rule>& canonical_rules();

}  // namespace symx
