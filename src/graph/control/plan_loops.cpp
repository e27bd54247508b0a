// The passes over loops that need a call's sizes, in order.
#include "graph/control/passes.hpp"

namespace symx {

Taped plan_loops(const Graph& graph, std::span<const Binding> bindings, const Settings& settings) {
  CallShapes shapes(graph, bindings, settings.clamp_bounds);
  Vars roots = graph.roots();
  const auto advance = [&](const Vars& next) {
    roots = prune_loops(next);
    for (const Var& root : roots) shapes.add(root);
  };
  advance(sink_scatters(roots, shapes, settings.tape_bytes));
  if (settings.math >= Math::stable) advance(sink_sums(roots, shapes, settings.tape_bytes));
  const Taped taped = place_tapes(roots, shapes, settings);
  advance(taped.roots);
  return {roots, taped.taping};
}

}  // namespace symx
