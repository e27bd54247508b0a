// The derivatives of the user's own operations, by the user's rules.
#include "core/support.hpp"
#include "graph/ir/user_code.hpp"
#include "graph/ops/matrices.hpp"
#include "graph/transforms/batch.hpp"
#include "graph/transforms/custom.hpp"
#include "graph/transforms/routines.hpp"
#include "symx/derivatives.hpp"
#include "symx/ops/create.hpp"

namespace symx {
namespace {

/// A rule's own lines answer for its errors.
template <class F, class... A>
Vars run_rule(const F& rule, const A&... arguments) {
  const OriginScope own_lines{Origin{}};
  return rule(arguments...);
}

Var scalar_tangent(const Var& y, const Derivatives& tangents) {
  const RoutineView routine(node_of(y));
  const ScalarCode& code = *routine.spec.scalar;
  if (!code.partials)
    reject<ValueError>("{} has no derivative. Give it `partials`, or use stop_gradient.", code.name);
  const Vars partials = run_rule(code.partials, to_vector(routine.arrays), y);
  if (partials.size() != tangents.size())
    reject<ValueError>("{} has {} operands, but gives {} partial derivatives.", code.name, tangents.size(),
                       partials.size());
  std::optional<Var> total;
  for (std::size_t k = 0; k < tangents.size(); ++k) {
    if (!tangents[k]) continue;
    const Var term = tangent_of(y, scale(broadcast_like(*tangents[k], y), as_derivative_of(y, partials[k])));
    total = total ? *total + term : term;
  }
  return *total;
}

/// Applies an operation's rules, which are written for one entry of its batch.
class OpRules {
 public:
  explicit OpRules(const Var& y) : routine_(node_of(y)), batch_(RoutineView::batch_of(y)) {
    results = routine_.results();
    for (std::size_t k = 0; k < routine_.arrays.size(); ++k) inputs.push_back(spread(routine_.arrays[k], k));
  }

  /// With all the batch axes.
  Var spread(const Var& x, std::size_t k) const {
    return batch_.empty() ? x
                          : make_broadcast(x, concatenated(batch_, last_extents(x, routine_.spec.ranks[k])));
  }

  /// Gives a derivative for each of `owners`, which are the inputs or the results.
  Vars apply(const CustomOp::Rule& rule, const Vars& seeds, const Vars& owners) const {
    const auto as_item = [&](const Var& x) {
      return batch_.empty() ? x : placeholder(zeros(core_of(x), x.dtype()));
    };
    const std::array items{collect(inputs, as_item), collect(results, as_item), collect(seeds, as_item)};
    Vars found = run_rule(rule, items[0], items[1], items[2]);
    if (found.size() != owners.size())
      reject<ValueError>("a rule of {} gives {} derivatives, but must give {}.", routine_.spec.name(),
                         found.size(), owners.size());
    for (std::size_t k = 0; k < found.size(); ++k) {
      const Var like = as_item(owners[k]);
      found[k] = is_inexact(like.dtype()) ? as_derivative_of(like, found[k]) : zeros_like(like);
    }
    if (batch_.empty()) return found;
    const Var count = product_of(batch_);
    const auto in_line = [&](const Var& x) { return reshape(x, concatenated(Vars{count}, core_of(x))); };
    found = batch(found, concatenated(items[0], items[1], items[2]),
                  collect(concatenated(inputs, results, seeds), in_line), count);
    for (std::size_t k = 0; k < found.size(); ++k) found[k] = reshape(found[k], extents_of(owners[k]));
    return found;
  }

  Vars inputs;
  Vars results;

 private:
  Vars core_of(const Var& x) const { return last_extents(x, x.rank() - routine_.batch_rank); }

  RoutineView routine_;
  Vars batch_;
};

}  // namespace

Var user_tangent(const Var& y, const Derivatives& tangents, Purpose purpose) {
  const RoutineView routine(node_of(y));
  if (routine.spec.scalar) return scalar_tangent(y, tangents);
  const UserOp& op = *routine.spec.op;
  if (!op.jvp && !op.vjp)
    reject<ValueError>("{} has no derivative. Give it `jvp` or `vjp`, or use stop_gradient.", op.name);
  const OpRules rules(y);
  Derivatives spread;
  Vars seeds;
  for (std::size_t k = 0; k < tangents.size(); ++k) {
    spread.push_back(tangents[k] ? std::optional(rules.spread(*tangents[k], k)) : std::nullopt);
    seeds.push_back(or_zeros_like(spread[k], rules.inputs[k]));
  }
  if (op.jvp && (purpose == Purpose::evaluate || !op.vjp))
    return rules.apply(op.jvp, seeds, rules.results)[routine.entry];
  const auto pull = [&](const Var& /*result*/, const Var& cotangent) {
    Vars cotangents = collect(rules.results, [](const Var& result) { return zeros_like(result); });
    cotangents[routine.entry] = cotangent;
    const OriginScope scope(node_of(y).origin);
    return rules.apply(op.vjp, cotangents, rules.inputs);
  };
  return custom_tangent(custom_vjp(y, rules.inputs, pull), spread, purpose);
}

}  // namespace symx
