// Moves scatters out of loops. An array that the steps only write to, as the gradient of a table is, need not
// be state: each step outputs its values and positions, and one scatter after the loop applies them all.
#include <algorithm>
#include <map>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"

namespace symx {
namespace {

/// What a loop of the user's may stack for an array, beyond a few times the array's size.
constexpr std::int64_t kFreeBytes = 16 << 20;

class ScatterSinker {
 public:
  ScatterSinker(const Walk& walk, CallShapes& shapes, std::int64_t tape_bytes)
      : shapes_(shapes), tape_bytes_(tape_bytes), recalled_(find_recalled_entries(walk.order())) {}

  Var visit(const Var& old, Vars operands) {
    const Node& node = node_of(old);
    if (const auto* last = node.as<Final>()) {
      const auto* finals = finals_.find(&node_of(operands[0]));
      if (finals != nullptr && finals->contains(last->entry)) return finals->at(last->entry);
    }
    const Var rebuilt = with_operands(old, std::move(operands));
    return node.is_one_of<Loop>() ? sink(rebuilt, recalled_[&node]) : rebuilt;
  }

 private:
  Var sink(const Var& var, const std::vector<std::size_t>& recalled) {
    const LoopView view(var);
    shapes_.add(var);
    if (view.is_while() || !shapes_.value(view.count()) || shapes_.moves(view.count())) return var;
    NodeMap<int> uses;
    for (const Var& root : view.roots) ++uses[&node_of(root)];
    for (const Var& user : nodes_within(view.scope, view.roots)) {
      for (const Var& operand : node_of(user).data_operands()) ++uses[&node_of(operand)];
    }
    LoopParts loop(view);
    std::map<std::size_t, Vars> chains;
    for (std::size_t k = 0; k < view.nexts.size(); ++k) {
      Vars chain = chain_of(view, k, uses);
      if (chain.empty() || contains(recalled, k) || !is_affordable(view, chain)) continue;
      loop.nexts[k] = loop.currents[k];
      for (const Var& link : chain)
        loop.outputs = concatenated(std::move(loop.outputs), changing_operands(view, link));
      chains[k] = std::move(chain);
    }
    if (chains.empty()) return var;
    Var result = loop.build();
    std::size_t output = view.outputs.size();
    for (const auto& [k, chain] : chains) {
      Var array = view.firsts[k];
      for (const Var& link : chain) array = scatter_all_steps(result, array, node_of(link), output);
      finals_[&node_of(result)].emplace(k, array);
    }
    return result;
  }

  /// The scatters from an entry to its next value, if nothing else sees any of those and their order can be
  /// changed.
  static Vars chain_of(const LoopView& loop, std::size_t entry, const NodeMap<int>& uses) {
    Vars chain;
    Var link = loop.nexts[entry];
    for (; node_of(link).is_one_of<Scatter>() && node_of(link).is_within(loop.scope);
         link = node_of(link).operands[Scatter::kBase]) {
      const std::optional<Op> combine = node_of(link).as<Scatter>()->combine;
      const bool commutes = combine && (chain.empty() || combine == node_of(chain[0]).as<Scatter>()->combine);
      if (uses.at(&node_of(link)) > 1 || !(commutes || (chain.empty() && !loop.backwards))) return {};
      chain.insert(chain.begin(), link);
    }
    return same(link, loop.currents[entry]) && uses.at(&node_of(link)) == 1 ? chain : Vars();
  }

  /// The first positions always are, so that the selection has an axis for the steps.
  static bool is_stacked(const LoopView& loop, const Node& scatter, std::size_t k) {
    return k == Scatter::kPositions || node_of(scatter.operands[k]).is_within(loop.scope);
  }

  static Vars changing_operands(const LoopView& loop, const Var& link) {
    Vars changing;
    for (std::size_t k = Scatter::kValues; k < node_of(link).operands.size(); ++k) {
      if (is_stacked(loop, node_of(link), k)) changing.push_back(node_of(link).operands[k]);
    }
    return changing;
  }

  bool is_affordable(const LoopView& loop, const Vars& chain) const {
    const auto bytes_of = [&](const Var& var) {
      return static_cast<double>(product(shapes_.shape(var)).value()) * size_bytes(var.dtype());
    };
    double bytes = 0;
    for (const Var& link : chain) {
      for (const Var& operand : changing_operands(loop, link))
        bytes += bytes_of(operand) * shapes_.value(loop.count())->as<double>();
    }
    const double allowed = loop.is_derivative ? static_cast<double>(tape_bytes_) : kFreeBytes;
    return bytes <= std::max(allowed, 4 * bytes_of(chain[0]));
  }

  static Var scatter_all_steps(const Var& loop, const Var& array, const Node& link, std::size_t& output) {
    const OriginScope origin(link.origin);
    const LoopView view(loop);
    int rank = 0;
    for (const Var& positions : link.operands.subspan(Scatter::kPositions))
      rank = std::max(rank, positions.rank());
    Vars operands = link.copy_of_operands();
    operands[Scatter::kBase] = array;
    for (std::size_t k = Scatter::kValues; k < operands.size(); ++k) {
      if (!is_stacked(view, link, k)) continue;
      operands[k] = make_node(Stacked{output++}, {loop, view.count()});
      while (operands[k].rank() <= rank) operands[k] = expand_dims(operands[k], 1);
    }
    const Scatter& how = *link.as<Scatter>();
    return make_node(
        Scatter{how.combine, how.repeats == Repeats::in_any_order ? how.repeats : Repeats::in_order},
        operands);
  }

  CallShapes& shapes_;
  std::int64_t tape_bytes_;
  NodeMap<std::vector<std::size_t>> recalled_;  // by old loop
  NodeMap<std::map<std::size_t, Var>> finals_;  // by new loop
};

}  // namespace

Vars sink_scatters(const Vars& roots, CallShapes& shapes, std::int64_t tape_bytes) {
  const Walk walk(roots);
  ScatterSinker sinker(walk, shapes, tape_bytes);
  return walk.transform(
      [&](const Var& old, Vars operands) { return sinker.visit(old, std::move(operands)); });
}

}  // namespace symx
