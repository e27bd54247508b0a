// The algebraic rules. Those allowed from Math::strict give the same bits for every input.
#include <cmath>

#include "core/support.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/rule.hpp"

namespace symx {
namespace {

std::optional<Var> divide_by_power_of_two(const Node& node) {
  const Scalar* divisor = is_floating(node.dtype) ? literal_value(node.operands[1]) : nullptr;
  int exponent = 0;
  if (divisor == nullptr || std::abs(std::frexp(divisor->as<double>(), &exponent)) != 0.5)
    return std::nullopt;
  const Scalar reciprocal(1 / divisor->as<double>(), node.dtype);
  if (!reciprocal.is_finite()) return std::nullopt;
  return make_map(Op::multiply, {node.operands[0], literal(reciprocal)});
}

std::optional<Var> constant_condition(const Node& node) {
  const Scalar* condition = literal_value(node.operands[0]);
  if (condition == nullptr) return std::nullopt;
  const bool holds = condition->as<bool>();
  const Var& chosen = node.operands[holds ? 1 : 2];
  // The other branch may still decide the shape.
  return covers_shape(chosen, node.operands[holds ? 2 : 1]) ? std::optional(chosen) : std::nullopt;
}

std::optional<Var> widen_and_back(const Node& node) {
  if (!node_of(node.operands[0]).is(Op::cast)) return std::nullopt;
  const Node& wide = node_of(node.operands[0]);
  const Var& first = wide.operands[0];
  // NumPy calls int64 to float64 safe, but it rounds.
  const bool exact = widens_safely(first.dtype(), wide.dtype) &&
                     (size_bytes(first.dtype()) < 8 || is_inexact(first.dtype()));
  return exact && first.dtype() == node.dtype ? std::optional(first) : std::nullopt;
}

/// With a number for either factor, whether a zero meets a NaN is known.
std::optional<Var> scale_by_number(const Node& node) {
  const Scalar* gate = literal_value(node.operands[0]);
  const Scalar* factor = literal_value(node.operands[1]);
  if (gate != nullptr && !gate->as<bool>()) return broadcast_with(node.operands[0], node.operands[1]);
  if (gate == nullptr && (factor == nullptr || !factor->is_finite())) return std::nullopt;
  return make_map(Op::multiply, node.copy_of_operands());
}

struct AlgebraicRules {
  const Pattern x{Pattern::Wildcard{0}};
  const Pattern y{Pattern::Wildcard{1}};
  const Pattern c{Pattern::Wildcard{2}};
  // clang-format off
  const std::vector<Rule> rules{
      {"widen_and_back", Math::strict, Op::cast, widen_and_back},
      {"constant_condition", Math::strict, Op::where, constant_condition},
      {"scale_by_number", Math::strict, Op::scale, scale_by_number},
      rule("times_one", Math::strict, x * 1, x),
      rule("over_one", Math::strict, x / 1, x),
      rule("plus_zero", Math::strict, x + -0.0, x),  // -0.0 + 0.0 is 0.0
      rule("minus_zero", Math::strict, x - 0.0, x),
      rule("times_minus_one", Math::strict, x * -1, -x),
      rule("negate_twice", Math::strict, -(-x), x),
      rule("plus_negated", Math::strict, x + -y, x - y),
      rule("minus_negated", Math::strict, x - -y, x + y),
      rule("times_both_negated", Math::strict, -x * -y, x * y),
      rule("abs_twice", Math::strict, abs(abs(x)), abs(x)),
      rule("abs_of_negated", Math::strict, abs(-x), abs(x), is_floating),
      rule("not_twice", Math::strict, !!x, x),
      rule("where_not", Math::strict, where(!c, x, y), where(c, y, x)),
      rule("minimum_with_itself", Math::strict, minimum(x, x), x),
      rule("maximum_with_itself", Math::strict, maximum(x, x), x),
      {"divide_by_power_of_two", Math::strict, Op::divide, divide_by_power_of_two},
      rule("power_zero", Math::strict, pow(x, 0), 1),
      rule("power_one", Math::strict, pow(x, 1), x),
      rule("power_two", Math::strict, pow(x, 2), x * x),
      rule("power_minus_one", Math::strict, pow(x, -1), 1 / x, is_floating),
      rule("integer_times_zero", Math::strict, x * 0, 0, is_integer),
      rule("integer_minus_itself", Math::strict, x - x, 0, is_integer),  // NOLINT(misc-redundant-expression)
      rule("exp_of_log", Math::fast, exp(log(x)), x),
      rule("root_squared", Math::fast, sqrt(x) * sqrt(x), x),
      rule("root_of_square", Math::fast, sqrt(x * x), abs(x)),
      rule("over_root", Math::fast, x / sqrt(y), x * rsqrt(y)),
  };
  // clang-format on
};

}  // namespace

const std::vector<Rule>& algebraic_rules() { return immortal<AlgebraicRules>().rules; }

}  // namespace symx
