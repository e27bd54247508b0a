// The algebraic rules. Those allowed from Math::strict give the same bits for every input.
#include <cmath>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/rule.hpp"

namespace symx {
namespace {

std::optional<Var> fixed_extent(const Var& var) {
  const Node& node = node_of(var);
  const auto* extent = node.as<Extent>();
  if (extent == nullptr) return std::nullopt;
  const std::int64_t value = node_of(node.operands[0]).shape[extent->axis];
  return value == dynamic ? std::nullopt : std::optional(literal(Scalar(value)));
}

std::optional<Var> divide_by_power_of_two(const Var& var) {
  const Node& node = node_of(var);
  const Scalar* divisor =
      node.is(Op::divide) && is_floating(node.dtype) ? literal_value(node.operands[1]) : nullptr;
  int exponent = 0;
  if (divisor == nullptr || std::abs(std::frexp(divisor->as<double>(), &exponent)) != 0.5)
    return std::nullopt;
  const Scalar reciprocal(1 / divisor->as<double>(), node.dtype);
  if (!reciprocal.is_finite()) return std::nullopt;
  return make_map(Op::multiply, {node.operands[0], literal(reciprocal)});
}

std::optional<Var> constant_condition(const Var& var) {
  const Node& node = node_of(var);
  const Scalar* condition = node.is(Op::where) ? literal_value(node.operands[0]) : nullptr;
  if (condition == nullptr) return std::nullopt;
  const bool holds = condition->as<bool>();
  // The other branch may still decide the shape.
  return node.operands[holds ? 2 : 1].rank() == 0 ? std::optional(node.operands[holds ? 1 : 2])
                                                  : std::nullopt;
}

std::optional<Var> widen_and_back(const Var& var) {
  const Node& node = node_of(var);
  if (!node.is(Op::cast) || !node_of(node.operands[0]).is(Op::cast)) return std::nullopt;
  const Node& wide = node_of(node.operands[0]);
  const Var& first = wide.operands[0];
  // NumPy calls int64 to float64 safe, but it rounds.
  const bool exact = widens_safely(first.dtype(), wide.dtype) &&
                     (size_bytes(first.dtype()) < 8 || is_inexact(first.dtype()));
  return exact && first.dtype() == node.dtype ? std::optional(first) : std::nullopt;
}

std::optional<Var> permute_in_order(const Var& var) {
  const Node& node = node_of(var);
  const auto* permute = node.as<Permute>();
  if (permute == nullptr || permute->axes != normalize_axes(all, node.operands[0])) return std::nullopt;
  return node.operands[0];
}

std::optional<Var> permute_twice(const Var& var) {
  const auto* outer = node_of(var).as<Permute>();
  if (outer == nullptr) return std::nullopt;
  const Node& operand = node_of(node_of(var).operands[0]);
  const auto* inner = operand.as<Permute>();
  if (inner == nullptr) return std::nullopt;
  const auto source = [&](std::int64_t axis) { return axis == Permute::kNewAxis ? axis : inner->axes[axis]; };
  return make_node(Permute{collect(outer->axes, source)}, operand.operands);
}

std::optional<Var> reshape_twice(const Var& var) {
  const Node& node = node_of(var);
  if (node.as<Reshape>() == nullptr || node_of(node.operands[0]).as<Reshape>() == nullptr)
    return std::nullopt;
  Vars operands = node.operands;
  operands[0] = node_of(node.operands[0]).operands[0];
  return make_node(Reshape{}, std::move(operands));
}

struct CanonicalRules {
  const Pattern x{Pattern::Wildcard{0}};
  const Pattern y{Pattern::Wildcard{1}};
  const Pattern c{Pattern::Wildcard{2}};
  const std::vector<Rule> rules{
      {"fixed_extent", Math::strict, fixed_extent},
      {"permute_in_order", Math::strict, permute_in_order},
      {"permute_twice", Math::strict, permute_twice},
      {"reshape_twice", Math::strict, reshape_twice},
      {"widen_and_back", Math::strict, widen_and_back},
      {"constant_condition", Math::strict, constant_condition},
      rule("times_one", Math::strict, x * 1, x),
      rule("over_one", Math::strict, x / 1, x),
      rule("plus_zero", Math::strict, x + -0.0, x),  // -0.0 + 0.0 is 0.0
      rule("minus_zero", Math::strict, x - 0.0, x),
      rule("times_minus_one", Math::strict, x * -1, -x),
      rule("negate_twice", Math::strict, -(-x), x),
      rule("plus_negated", Math::strict, x + -y, x - y),
      rule("minus_negated", Math::strict, x - -y, x + y),
      rule("times_both_negated", Math::strict, -x * -y, x* y),
      rule("abs_twice", Math::strict, abs(abs(x)), abs(x)),
      rule("abs_of_negated", Math::strict, abs(-x), abs(x), is_floating),
      rule("not_twice", Math::strict, !!x, x),
      rule("where_not", Math::strict, where(!c, x, y), where(c, y, x)),
      rule("minimum_with_itself", Math::strict, minimum(x, x), x),
      rule("maximum_with_itself", Math::strict, maximum(x, x), x),
      {"divide_by_power_of_two", Math::strict, divide_by_power_of_two},
      rule("power_one", Math::strict, pow(x, 1), x),
      rule("power_two", Math::strict, pow(x, 2), x* x),
      rule("power_minus_one", Math::strict, pow(x, -1), 1 / x, is_floating),
      rule("integer_times_zero", Math::strict, x * 0, 0, is_integer),
      rule("integer_minus_itself", Math::strict, x - x, 0, is_integer),  // NOLINT(misc-redundant-expression)
  };
};

}  // namespace

const std::vector<Rule>& canonical_rules() { return immortal<CanonicalRules>().rules; }

}  // namespace symx
