// Derivatives that the user supplies, or forbids.
#include "graph/transforms/custom.hpp"

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "symx/derivatives.hpp"

namespace symx {
namespace {

std::size_t seed_count(const Custom& custom) {
  return custom.kind == Custom::kForward ? custom.input_count : 1;
}

/// The rule runs outside any OriginScope, so that its own lines answer for its errors.
template <class F>
Var make_custom(Custom::Kind kind, const Origin& origin, const Var& written, const Vars& inputs, F trace) {
  if (!is_inexact(written.dtype()))
    fail_at<TypeError>(origin, "{} is {}, which has no derivative.", describe(written),
                       to_string(written.dtype()));
  const Var value = as_strong(written);
  const Var result = placeholder(value);
  const Vars seeds = kind == Custom::kForward ? collect(inputs, placeholder) : Vars{placeholder(value)};
  const Vars rule = trace(result, seeds);

  const OriginScope scope(origin.operation, origin.location);
  const Vars& owners = kind == Custom::kForward ? Vars{value} : inputs;
  if (rule.size() != owners.size())
    reject<ValueError>("the rule gives {} cotangents for {} inputs.", rule.size(), owners.size());
  Vars operands{value};
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  operands.push_back(result);
  operands.insert(operands.end(), seeds.begin(), seeds.end());
  for (std::size_t i = 0; i < rule.size(); ++i)
    operands.push_back(is_inexact(owners[i].dtype()) ? as_derivative_of(owners[i], rule[i])
                                                     : or_zeros_like({}, owners[i]));
  return make_node(Custom{{}, kind, inputs.size()}, std::move(operands));
}

}  // namespace

CustomParts::CustomParts(const Node& node)
    : value(node.operands[0]),
      inputs(node.operands.subspan(1, node.as<Custom>()->input_count)),
      result(node.operands[1 + inputs.size()]),
      seeds(node.operands.subspan(2 + inputs.size(), seed_count(*node.as<Custom>()))),
      rule(node.operands.subspan(2 + inputs.size() + seeds.size())) {}

Vars CustomParts::apply(const Var& actual_result, const Vars& actual_seeds) const {
  Vars from(seeds.begin(), seeds.end());
  Vars to = actual_seeds;
  from.push_back(result);
  to.push_back(actual_result);
  return replace_nodes({rule.begin(), rule.end()}, from, to);
}

Var custom_tangent(const Var& custom, const Derivatives& tangents, Purpose purpose) {
  const Node& node = node_of(custom);
  const CustomParts parts(node);
  Vars filled;
  for (std::size_t i = 0; i < tangents.size(); ++i)
    filled.push_back(or_zeros_like(tangents[i], parts.inputs[i]));
  if (node.as<Custom>()->kind == Custom::kForward) return parts.apply(custom, filled)[0];

  if (purpose == Purpose::transpose) {
    Vars operands = node.copy_of_operands();
    operands[0] = custom;
    std::copy(filled.begin(), filled.end(), operands.begin() + 1);
    return make_node(Custom{{}, Custom::kLinearized, filled.size()}, std::move(operands));
  }
  // The transpose of the reverse rule is the forward one.
  const Var seed = placeholder(custom);
  const Vars cotangents = parts.apply(custom, {seed});
  Derivatives wanted(tangents.size());
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (tangents[i]) wanted[i] = cotangents[i];
  }
  return or_zeros_like(pull_back(wanted, {seed}, filled, Masked::yes)[0], custom);
}

Var custom_jvp(In value, const Vars& inputs, const std::function<Var(const Var&, const Vars&)>& rule) {
  return make_custom(Custom::kForward, {"custom_jvp", value.location()}, value.var(), inputs,
                     [&](const Var& result, const Vars& seeds) { return Vars{rule(result, seeds)}; });
}

Var custom_vjp(In value, const Vars& inputs, const std::function<Vars(const Var&, const Var&)>& rule) {
  return make_custom(Custom::kReverse, {"custom_vjp", value.location()}, value.var(), inputs,
                     [&](const Var& result, const Vars& seeds) { return rule(result, seeds[0]); });
}

Var stop_gradient(In x) {
  const OriginScope scope("stop_gradient", x);
  return is_weak(x.var()) ? x.var() : make_node(Opaque{}, {x.var()});
}

}  // namespace symx
