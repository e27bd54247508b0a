// Stabilises a private copy of a graph, and carries the results back to the graph's own nodes.
#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/simplifier.hpp"

namespace symx {
namespace {

class PrivateCopy {
 public:
  explicit PrivateCopy(const Vars& leaves) {
    for (const Var& leaf : leaves) is_leaf_.try_emplace(&node_of(leaf));
  }

  void add(const Var& var) {
    const Node& node = node_of(var);
    const OriginScope scope(node.origin);
    Vars operands = collect(node.operands, [&](const Var& operand) { return copies_.at(&node_of(operand)); });
    const std::int64_t before = simplifier_.stabilizations();
    Var copy = node.is_one_of<Tangent, Stabilized>()
                   ? operands[0]
                   : simplifier_.settle(with_operands(var, std::move(operands)));
    if (simplifier_.stabilizations() != before) {
      const Var* twin = originals_.find(&node_of(copy));
      forms.try_emplace(&node, twin != nullptr && !forms.contains(&node_of(*twin)) ? *twin : rebuilt(copy));
    }
    if (is_leaf_.contains(&node) && !node.is_variable())
      copy = simplifier_.settle(node.on_host ? input(node.dtype, {}) : placeholder(copy));
    // Of equal nodes the latest is taken, as the likeliest to be the one that the next formula was written
    // with.
    *originals_.try_emplace(&node_of(copy), var).first = var;
    copies_.try_emplace(&node, std::move(copy));
  }

  NodeMap<Var> forms;

 private:
  /// It recurses only through the few nodes that rules have built.
  Var rebuilt(const Var& copy) const {
    return with_operands(copy, collect(node_of(copy).operands, [&](const Var& operand) {
                           const Var* original = originals_.find(&node_of(operand));
                           return original != nullptr && literal_value(operand) == nullptr ? *original
                                                                                           : rebuilt(operand);
                         }));
  }

  RewriteLog log_{Settings::kUnlimited};
  Simplifier simplifier_{{algebraic_rules(), layout_rules(), stabilizing_rules()}, Math::stable, log_};
  NodeMap<bool> is_leaf_;
  NodeMap<Var> copies_;
  NodeMap<Var> originals_;
};

}  // namespace

NodeMap<Var> find_stable_forms(const Vars& order, const Vars& leaves) {
  // Every stabilising rule has one of these in it.
  const auto may_be_unstable = [](const Var& var) {
    const auto* map = node_of(var).as<Map>();
    return node_of(var).is_one_of<Normalize>() || node_of(var).is(RoutineSpec::kInverse) ||
           (map != nullptr &&
            contains(std::array{Op::exp, Op::log, Op::log1p, Op::sigmoid, Op::erf}, map->op));
  };
  if (std::none_of(order.begin(), order.end(), may_be_unstable)) return {};
  PrivateCopy copy(leaves);
  for (const Var& var : order) copy.add(var);
  return std::move(copy.forms);
}

Graph with_stable_forms(Graph graph, const Settings& settings) {
  if (settings.math == Math::strict) return graph;
  const NodeMap<Var> forms = find_stable_forms(topological_order(graph.roots()), {});
  const auto edges = [&](const Node& node) {
    return forms.contains(&node) ? std::span(forms.find(&node), 1) : node.operands;
  };
  NodeMap<Var> images;
  const auto image = [&](const Var& var) { return images.at(&node_of(var)); };
  for (const Var& var : topological_order(graph.roots(), edges)) {
    const Node& node = node_of(var);
    const OriginScope scope(node.origin);
    Vars operands = collect(edges(node), image);
    images.try_emplace(&node, forms.contains(&node) ? operands[0] : with_operands(var, std::move(operands)));
  }
  graph.set_roots(collect(graph.roots(), image));
  return graph;
}

}  // namespace symx
