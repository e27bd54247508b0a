// The rules that choose a quicker way to a result: whole and half powers, and sparse updates.
#include <cmath>

#include "core/support.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/rule.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

constexpr double kHighestMultiplied = 64;

/// The exponent, if it is a number and the base is real.
std::optional<double> exponent_in(const Node& power) {
  const Scalar* exponent = literal_value(power.operands[1]);
  return exponent != nullptr && is_floating(power.dtype) ? std::optional(exponent->as<double>())
                                                         : std::nullopt;
}

bool is_small_and_whole(double exponent) {
  return exponent != 0 && exponent == std::trunc(exponent) && std::abs(exponent) <= kHighestMultiplied;
}

Var fused(const Var& a, const Var& b, const Var& c) { return make_map(Op::fma, {a, b, c}); }

/// A value, and what rounding has taken from it.
struct Compensated {
  Var value;
  std::optional<Var> error;

  friend Compensated operator*(const Compensated& a, const Compensated& b) {
    const Var product = a.value * b.value;
    Var lost = fused(a.value, b.value, -product);
    if (a.error) lost = fused(*a.error, b.value, lost);
    if (b.error) lost = fused(a.value, *b.error, lost);
    return {product, lost};
  }
};

/// Plain products stay within 4 ulp up to the fourth power. Beyond it they carry their errors along.
std::optional<Var> whole_power(const Node& node) {
  const Var& base = node.operands[0];
  const double exponent = exponent_in(node).value_or(0);
  if (!is_small_and_whole(exponent)) return std::nullopt;
  const auto count = static_cast<std::int64_t>(std::abs(exponent));
  const Var start = exponent > 0 ? base : 1 / base;
  if (count <= (exponent > 0 ? 4 : 2)) return repeated_product(start, count);

  Compensated factor{start, {}};
  if (exponent < 0) factor.error = start * fused(-base, start, cast(1, node.dtype));
  const auto [value, error] = repeated_product(factor, count);
  // The error is NaN beside an overflow, and adding a zero could change the sign of one.
  return where(abs(*error) < abs(value), value + *error, value);
}

std::optional<Var> integer_power(const Node& node) {
  const Scalar* exponent = literal_value(node.operands[1]);
  if (exponent == nullptr || !is_integer(node.dtype) || exponent->as<double>() < 1 ||
      exponent->as<double>() > kHighestMultiplied)
    return std::nullopt;
  return repeated_product(node.operands[0], exponent->as<std::int64_t>());
}

/// Unlike a root, a power takes -0.0 for 0.0 and -inf for inf.
std::optional<Var> half_power(const Node& node) {
  const double exponent = exponent_in(node).value_or(0);
  if (std::abs(exponent) != 0.5 && exponent != 1.5) return std::nullopt;
  const Var& x = node.operands[0];
  const Var base = where(x == -HUGE_VAL, HUGE_VAL, x + 0.0);
  return exponent < 0 ? rsqrt(base) : exponent == 0.5 ? sqrt(base) : base * sqrt(base);
}

std::optional<Var> power_by_products(const Node& node) {
  const double exponent = exponent_in(node).value_or(0);
  if (!is_small_and_whole(2 * exponent)) return std::nullopt;
  const Var& base = node.operands[0];
  const auto whole = static_cast<std::int64_t>(std::abs(exponent));
  if (whole == 0) return exponent > 0 ? sqrt(base) : rsqrt(base);
  Var power = repeated_product(base, whole);
  if (!is_small_and_whole(exponent)) power *= sqrt(base);
  return exponent > 0 ? power : 1 / power;
}

/// `w - rate * g`, where g is the gradient of some rows of w, changes those rows alone. Terms for a
/// repeated row would each be rounded against w rather than summed first, and might all be lost.
std::optional<Var> update_sparsely(const Var& dense, Op op, const Var& sparse, bool may_repeat) {
  const auto [factor, rest] = split_off_number(sparse);
  if (!factor.is_finite()) return std::nullopt;
  const Node& change = node_of(rest);
  const auto* scatter = change.as<Scatter>();
  if (scatter == nullptr || scatter->combine != Op::add ||
      !same_shape(dense, change.operands[Scatter::kBase]))
    return std::nullopt;
  if ((scatter->repeats != Repeats::never) != may_repeat) return std::nullopt;
  const Node& base = node_of(change.operands[Scatter::kBase]);
  const Scalar* fill = base.is_one_of<Broadcast>() ? literal_value(base.operands[0]) : nullptr;
  if (fill == nullptr || fill->as<bool>()) return std::nullopt;

  Vars operands = change.copy_of_operands();
  operands[Scatter::kBase] = dense;
  Var& values = operands[Scatter::kValues];
  if (!same(rest, sparse)) values = literal(factor) * values;
  if (op == Op::subtract) values = -values;
  return make_node(*scatter, std::move(operands));
}

template <bool MayRepeat>
std::optional<Var> sparse_update(const Node& node) {
  const Op op = node.as<Map>()->op;
  const std::optional<Var> result = update_sparsely(node.operands[0], op, node.operands[1], MayRepeat);
  return result || op != Op::add ? result
                                 : update_sparsely(node.operands[1], op, node.operands[0], MayRepeat);
}

struct SpecializingRules {
  const std::vector<Rule> rules{
      {"integer_power", Math::strict, Op::pow, integer_power},
      {"power_by_products", Math::fast, Op::pow, power_by_products},
      {"whole_power", Math::stable, Op::pow, whole_power},
      {"half_power", Math::stable, Op::pow, half_power},
      {"sparse_addition", Math::stable, Op::add, sparse_update<false>},
      {"sparse_subtraction", Math::stable, Op::subtract, sparse_update<false>},
      {"indexed_addition", Math::fast, Op::add, sparse_update<true>},
      {"indexed_subtraction", Math::fast, Op::subtract, sparse_update<true>},
  };
};

}  // namespace

const std::vector<Rule>& specializing_rules() { return immortal<SpecializingRules>().rules; }

}  // namespace symx
