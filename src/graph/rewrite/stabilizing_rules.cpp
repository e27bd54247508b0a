// The rules that swap a formula for one that neither overflows nor cancels.
#include <numbers>

#include "core/support.hpp"
#include "graph/ops/matrices.hpp"
#include "graph/rewrite/rule.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// The node under a chain of views, and the way to put another in its place.
class Viewed {
 public:
  explicit Viewed(const Var& var) : core_(&node_of(var)) {
    for (; is_view(*core_) && views_.size() < 8; core_ = &node_of(core_->operands[0]))
      views_.push_back(core_);
  }

  const Node& core() const { return *core_; }
  Var around(Var other) const {
    for (std::size_t i = views_.size(); i-- > 0;) other = view_of_other(*views_[i], other);
    return other;
  }

 private:
  const Node* core_;
  std::vector<const Node*> views_;
};

/// The reduction that the Var holds, if broadcasting it against its own operand lines the kept axes up.
const Node* lined_up_reduction(const Var& var) {
  const auto* permute = node_of(var).as<Permute>();
  const Node& node = node_of(permute != nullptr ? node_of(var).operands[0] : var);
  const auto* normalize = node.as<Normalize>();
  if (!node.is_one_of<Reduce>() && (normalize == nullptr || normalize->kind != Normalize::kLogSumExp))
    return nullptr;
  const Shape& reduced = normalize != nullptr ? normalize->axes : node.as<Reduce>()->axes;
  const int rank = node.operands[0].rank();
  if (var.rank() > rank) return nullptr;
  for (int axis = 0, kept = 0; axis < rank; ++axis) {
    const int own = axis - (rank - var.rank());
    const std::int64_t source = own < 0 ? Permute::kNewAxis : permute != nullptr ? permute->axes[own] : own;
    if (source != (contains(reduced, axis) ? Permute::kNewAxis : kept++)) return nullptr;
  }
  return &node;
}

bool reduces(const Node* node, Reducer reducer) {
  return node != nullptr && node->is_one_of<Reduce>() && node->as<Reduce>()->reducer == reducer &&
         is_floating(node->dtype);
}

/// Whether the Var is x - max(x) along these axes.
bool is_shifted_by_maximum(const Var& var, const Shape& axes) {
  const Node& node = node_of(var);
  const Node* maximum = node.is(Op::subtract) ? lined_up_reduction(node.operands[1]) : nullptr;
  return reduces(maximum, Reducer::max) && same(maximum->operands[0], node.operands[0]) &&
         maximum->as<Reduce>()->axes == axes;
}

std::optional<Var> as_logsumexp(const Var& total) {
  const Viewed viewed(total);
  const std::optional<Var> x =
      reduces(&viewed.core(), Reducer::sum) ? exponent_of(viewed.core().operands[0]) : std::nullopt;
  if (!x) return std::nullopt;
  const Shape& axes = viewed.core().as<Reduce>()->axes;
  // The user has seen to it.
  if (is_shifted_by_maximum(*x, axes)) return std::nullopt;
  return viewed.around(make_node(Normalize{Normalize::kLogSumExp, axes}, {*x}));
}

std::optional<Var> log_of_sum_of_exp(const Node& node) { return as_logsumexp(node.operands[0]); }

std::optional<Var> log_of_mean_of_exp(const Node& node) {
  const Viewed viewed(node.operands[0]);
  const Node& mean = viewed.core();
  if (!mean.is(Op::divide) && !mean.is(Op::multiply)) return std::nullopt;
  const int side = mean.is(Op::multiply) && node_of(mean.operands[0]).on_host ? 0 : 1;
  const Var& factor = mean.operands[side];
  const std::optional<Var> total =
      node_of(factor).on_host ? as_logsumexp(mean.operands[1 - side]) : std::nullopt;
  if (!total) return std::nullopt;
  return viewed.around(mean.is(Op::divide) ? *total - log(factor) : *total + log(factor));
}

/// Whether it is a short sum of exponentials and positive numbers.
bool is_sum_of_exps(const Var& var, int depth = 3) {
  const Node& node = node_of(var);
  if (const Scalar* number = literal_value(var)) return number->as<double>() > 0;
  if (!node.is(Op::add)) return exponent_of(var).has_value();
  return depth > 0 && is_sum_of_exps(node.operands[0], depth - 1) &&
         is_sum_of_exps(node.operands[1], depth - 1);
}

/// Of log and of log1p, which is what `log(1 + ...)` has become.
std::optional<Var> log_of_several_exps(const Node& node) {
  const Viewed viewed(node.operands[0]);
  const Node& total = viewed.core();
  if (!is_floating(node.dtype) || !total.is(Op::add) || !is_sum_of_exps(total.operands[0]) ||
      !is_sum_of_exps(total.operands[1]))
    return std::nullopt;
  const Var joined = viewed.around(logaddexp(log(total.operands[0]), log(total.operands[1])));
  return node.is(Op::log1p) ? softplus(joined) : joined;
}

std::optional<Var> exp_over_its_sum(const Node& node) {
  const Node* total = lined_up_reduction(node.operands[1]);
  if (!reduces(total, Reducer::sum) || !same(total->operands[0], node.operands[0])) return std::nullopt;
  const std::optional<Var> x = exponent_of(node.operands[0]);
  if (!x) return std::nullopt;
  const Shape& axes = total->as<Reduce>()->axes;
  return make_node(Normalize{Normalize::kSoftmax, axes},
                   {is_shifted_by_maximum(*x, axes) ? node_of(*x).operands[0] : *x});
}

std::optional<Var> minus_its_logsumexp(const Node& node) {
  const Node* total = lined_up_reduction(node.operands[1]);
  if (total == nullptr || !total->is_one_of<Normalize>() || !same(total->operands[0], node.operands[0]))
    return std::nullopt;
  return make_node(Normalize{Normalize::kLogSoftmax, total->as<Normalize>()->axes}, {node.operands[0]});
}

std::optional<Var> log_of_softmax(const Node& node) {
  const Viewed viewed(node.operands[0]);
  const auto* softmax = viewed.core().as<Normalize>();
  if (softmax == nullptr || softmax->kind != Normalize::kSoftmax) return std::nullopt;
  return viewed.around(
      make_node(Normalize{Normalize::kLogSoftmax, softmax->axes}, {viewed.core().operands[0]}));
}

/// Where erfc is near 2, what matters is how far below it is.
Pattern log_of_half_erfc(const Pattern& x) {
  return where(x < 0, log1p(-0.5 * erfc(-x)), log_erfc(x) - std::numbers::ln2);
}

/// Not inside a loop that the inverse is outside of, where the product is much the quicker.
std::optional<Var> product_with_inverse(const Node& node) {
  for (const int side : {0, 1}) {
    const Node& inverse = node_of(node.operands[side]);
    if (!inverse.is(RoutineSpec::kInverse) || inverse.depth() < node.depth()) continue;
    const Lu lu = Lu::used_by(RoutineView(inverse));
    return side == 0 ? lu.solve(node.operands[1]) : adjoint_of(lu.solve(adjoint_of(node.operands[0]), true));
  }
  return std::nullopt;
}

struct StabilizingRules {
  const Pattern x{Pattern::Wildcard{0}};
  const Pattern y{Pattern::Wildcard{1}};
  // `0 - expm1(x)` keeps the sign of a zero. It also tells log_of_one_minus_exp that it is yet to fire.
  // clang-format off
  const std::vector<Rule> rules{
      rule("log_of_one_plus", Math::stable, log(1 + x), log1p(x)),
      rule("log_of_one_minus", Math::stable, log(1 - x), log1p(0 - x)),
      rule("exp_minus_one", Math::stable, exp(x) - 1, expm1(x)),
      rule("exp_plus_minus_one", Math::stable, exp(x) + -1, expm1(x)),
      rule("one_minus_exp", Math::stable, 1 - exp(x), 0 - expm1(x)),
      rule("log_of_one_minus_exp", Math::stable, log(0 - expm1(x)),
           where(x < -std::numbers::ln2, log1p(-exp(x)), log(-expm1(x)))),
      rule("log_of_exp", Math::stable, log(exp(x)), x),
      rule("softplus", Math::stable, log1p(exp(x)), softplus(x)),
      {"logaddexp", Math::stable, Op::log, log_of_several_exps},
      {"softplus_of_several", Math::stable, Op::log1p, log_of_several_exps},
      rule("exp_over_one_plus_exp", Math::stable, exp(x) / (1 + exp(x)), sigmoid(x)),
      rule("over_one_plus_exp", Math::stable, y / (1 + exp(x)), y * sigmoid(-x)),
      rule("one_minus_sigmoid", Math::stable, 1 - sigmoid(x), sigmoid(-x)),
      rule("log_of_sigmoid", Math::stable, log(sigmoid(x)), -softplus(-x)),
      rule("log1p_of_minus_sigmoid", Math::stable, log1p(-sigmoid(x)), -softplus(x)),
      rule("one_minus_erf", Math::stable, 1 - erf(x), erfc(x)),
      rule("log_of_erfc", Math::stable, log(erfc(x)), log_erfc(x)),
      rule("log1p_of_erf", Math::stable, log1p(erf(x)), log_erfc(-x)),
      rule("log_of_half_erfc", Math::stable, log(0.5 * erfc(x)), log_of_half_erfc(x)),
      rule("log_of_normal_cdf", Math::stable, log(0.5 * (1 + erf(x))), log_of_half_erfc(-x)),
      rule("log_of_expanded_normal_cdf", Math::stable, log(0.5 + 0.5 * erf(x)), log_of_half_erfc(-x)),
      {"logsumexp", Math::stable, Op::log, log_of_sum_of_exp},
      {"log_of_mean_of_exp", Math::stable, Op::log, log_of_mean_of_exp},
      {"softmax", Math::stable, Op::divide, exp_over_its_sum},
      {"log_of_softmax", Math::stable, Op::log, log_of_softmax},
      {"minus_its_logsumexp", Math::stable, Op::subtract, minus_its_logsumexp},
      rule("log_of_exp_over", Math::stable, log(exp(x) / y), x - log(y)),
      {"product_with_inverse", Math::stable, Contract{}, product_with_inverse},
  };
  // clang-format on
};

}  // namespace

const std::vector<Rule>& stabilizing_rules() { return immortal<StabilizingRules>().rules; }

}  // namespace symx
