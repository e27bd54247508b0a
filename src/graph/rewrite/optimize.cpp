// The optimiser's passes, in order.
#include "graph/control/passes.hpp"
#include "graph/rewrite/passes.hpp"
#include "graph/rewrite/simplifier.hpp"
#include "graph/routines/lower.hpp"

namespace symx {
namespace {

/// Drops markers, merges equal nodes, folds small constants, and applies the rules until none fits.
Vars simplify(const Vars& roots, Simplifier simplifier, Census& census) {
  Vars simpler = Walk(roots).transform([&](const Var& old, Vars operands) {
    return node_of(old).is_marker() ? operands[0]
                                    : simplifier.settle(with_operands(old, std::move(operands)));
  });
  census = simplifier.census();
  return simpler;
}

/// The same, with the softmax family spelled out.
Vars specialize_forms(const Vars& roots, Simplifier simplifier) {
  return Walk(roots).transform([&](const Var& old, Vars operands) {
    const auto* normalize = node_of(old).as<Normalize>();
    return normalize != nullptr ? simplifier.settle_new(expand(*normalize, operands[0]))
                                : simplifier.settle(with_operands(old, std::move(operands)));
  });
}

}  // namespace

Optimized optimize(const Graph& written, const Settings& settings, const std::vector<Binding>* call) {
  const Graph graph = guard_hazards(settings.nan_on_singular ? without_matrix_checks(written) : written);
  RewriteLog log(settings.max_rewrites);
  const Math math = settings.math;
  Graph current = graph;
  Vars roots = graph.roots();
  const auto advance = [&](Vars next) {
    current.set_roots(roots = std::move(next));
    if (settings.mode == Mode::debug) verify(graph, current);
  };
  const bool thorough = settings.mode != Mode::fast_compile;
  const auto applying = [&](Simplifier::RuleSets rules) {
    return Simplifier(thorough ? rules : Simplifier::RuleSets(), math, log);
  };

  Census has;
  advance(simplify(roots, applying({algebraic_rules(), layout_rules(), stabilizing_rules()}), has));
  if (has.routines && call != nullptr) {
    advance(lower_routines(current, *call, settings, Tiny::spelled_out));
    advance(simplify(roots, applying({algebraic_rules(), layout_rules()}), has));
  }
  if (thorough && (has.integer_arithmetic || math == Math::fast)) advance(collect_terms(roots, math, log));
  if (has.special_forms) advance(specialize_forms(roots, applying({specializing_rules()})));
  if (thorough && math >= Math::stable && has.products) advance(fold_into_products(roots, math, log));
  if (thorough && math >= Math::stable) advance(place_fmas(roots, log));
  if (has.complex_numbers) {
    advance(expand_complex(roots));
    advance(simplify(roots, applying({}), has));
  }
  if (has.loops) advance(prune_loops(roots));
  return {std::move(current), log.fired(), has.loops};
}

}  // namespace symx
