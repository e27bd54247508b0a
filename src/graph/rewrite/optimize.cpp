// The optimiser's passes, in order.
#include "graph/rewrite/passes.hpp"

namespace symx {

Optimized optimize(const Graph& graph, const Settings& settings) {
  RewriteLog log(settings.max_rewrites);
  Graph current = graph;
  const auto advance = [&](Vars results) {
    current.results = std::move(results);
    if (settings.mode == Mode::debug) verify(graph, current);
  };
  const bool thorough = settings.mode != Mode::fast_compile;

  advance(
      simplify(current.results, thorough ? canonical_rules() : std::span<const Rule>(), settings.math, log));
  if (thorough && settings.math >= Math::stable) {
    advance(fold_into_products(current.results, settings.math, log));
    advance(place_fmas(current.results, log));
  }
  advance(expand_complex(current.results));
  advance(simplify(current.results, {}, settings.math, log));
  verify(graph, current);
  return {std::move(current), log.fired()};
}

}  // namespace symx
