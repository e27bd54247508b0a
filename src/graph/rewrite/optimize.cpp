// The optimiser's passes, in order.
#include "graph/rewrite/passes.hpp"

namespace symx {
namespace {

/// What a graph has in it, so that passes with nothing to do need not run.
struct Census {
  bool integer_arithmetic = false;
  bool special_forms = false;
  bool products = false;
  bool normalizers = false;
  bool complex_numbers = false;

  explicit Census(const Vars& roots) {
    for (const Var& var : topological_order(roots)) {
      const Node& node = node_of(var);
      integer_arithmetic |= is_integer(node.dtype) && !node.on_host &&
                            (node.is(Op::add) || node.is(Op::subtract) || node.is(Op::multiply));
      special_forms |= node.is(Op::pow) || node.is_one_of<Scatter>();
      products |= node.is_one_of<Contract>();
      normalizers |= node.is_one_of<Normalize>();
      complex_numbers |= is_complex(node.dtype);
    }
  }
};

}  // namespace

Optimized optimize(const Graph& graph, const Settings& settings) {
  RewriteLog log(settings.max_rewrites);
  const Math math = settings.math;
  Graph current = graph;
  Vars roots = graph.roots();
  const auto advance = [&](Vars next) {
    current.set_roots(roots = std::move(next));
    if (settings.mode == Mode::debug) verify(graph, current);
  };
  const bool thorough = settings.mode != Mode::fast_compile;

  advance(thorough ? simplify(roots, {algebraic_rules(), layout_rules(), stabilizing_rules()}, math, log)
                   : simplify(roots, {}, math, log));
  const Census has(roots);
  if (thorough && (has.integer_arithmetic || math == Math::fast)) advance(collect_terms(roots, math, log));
  if (thorough && has.special_forms) advance(simplify(roots, {specializing_rules()}, math, log));
  if (thorough && math >= Math::stable && has.products) advance(fold_into_products(roots, math, log));
  if (thorough && math >= Math::stable) advance(place_fmas(roots, log));
  if (has.normalizers) advance(expand_normalizers(roots));
  if (has.complex_numbers) advance(expand_complex(roots));
  if (has.normalizers || has.complex_numbers) advance(simplify(roots, {}, math, log));
  verify(graph, current);
  return {std::move(current), log.fired()};
}

}  // namespace symx
