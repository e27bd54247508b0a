// Chains a graph's collectives, in an order that follows from the program and not from any shape.
#include <algorithm>
#include <map>
#include <set>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "graph/ranks/collective.hpp"

namespace symx {
namespace {

/// A ticket, and the derivative's number.
using Place = std::pair<std::size_t, std::size_t>;

/// The collectives that a graph computes.
struct Inventory {
  explicit Inventory(const Vars& results) {
    for (const Var& var : topological_order(results, Edges::computed)) {
      const Node& node = node_of(var);
      if (node.is_one_of<Loop>()) note_loop(node);
      const Collective* own = collective_of(node);
      if (own == nullptr) continue;
      if (ranks && ranks != own->ranks)
        fail_at<ValueError>(node.origin,
                            "the collectives of a function must all use one Communicator. A Cartesian one "
                            "serves for every kind; else make two functions.");
      ranks = own->ranks;
      effects[&node] = {own->parts[0].ticket, own->parts[0].derivative};
    }
  }

  /// A loop that recalls another may come to run that one's steps again.
  void note_loop(const Node& node) {
    const LoopView loop(node);
    for (const Var& var : nodes_within(loop.scope, loop.roots)) {
      const Node& inner = node_of(var);
      const Place* place = effects.find(inner.is_one_of<Recall>() ? &node_of(inner.operands[0]) : &inner);
      if (place == nullptr) continue;
      const Place least = effects.contains(&node) ? std::min(*place, effects.at(&node)) : *place;
      effects[&node] = least;
    }
  }

  std::shared_ptr<Ranks> ranks;
  NodeMap<Place> effects;  // the collectives and the loops that have any, with their first place
};

/// Rebuilds the nodes outside every loop, or those of one body.
class Chain {
 public:
  Chain(const Inventory& inventory, Var token) : inventory_(inventory), token_(std::move(token)) {}
  Chain(const Chain& outer, Scope scope, Var token)
      : inventory_(outer.inventory_), outer_(&outer), scope_(scope), token_(std::move(token)) {}

  const Var& token() const { return token_; }

  Vars rebuild(std::span<const Var> roots) {
    struct Wave {
      Vars effects;
      Vars followers;
    };
    // A node's wave is the length of the longest run of effects that leads to it.
    std::map<int, Wave> waves;
    NodeMap<int> wave_of;
    const auto edges = [&](const Node& node) {
      return outer_ == nullptr || node.is_within(scope_) ? node.data_operands() : std::span<const Var>();
    };
    for (const Var& var : topological_order(to_vector(roots), edges)) {
      const Node& node = node_of(var);
      int wave = 0;
      for (const Var& operand : edges(node)) wave = std::max(wave, wave_of.at(&node_of(operand)));
      if (!edges(node).empty()) {
        const bool is_effect = inventory_.effects.contains(&node);
        (is_effect ? waves[++wave].effects : waves[wave].followers).push_back(var);
      }
      wave_of[&node] = wave;
    }
    for (auto& [number, wave] : waves) {
      add_effects(std::move(wave.effects));
      for (const Var& var : wave.followers) add(var);
    }
    return images(roots);
  }

 private:
  Var image(const Var& var) const {
    const Var* own = images_.find(&node_of(var));
    return own != nullptr ? *own : outer_ != nullptr ? outer_->image(var) : var;
  }
  Vars images(std::span<const Var> vars) const {
    return collect(vars, [&](const Var& var) { return image(var); });
  }

  void add(const Var& var) {
    const Node& node = node_of(var);
    const OriginScope scope(node.origin);
    const Var result = node.is_one_of<Loop>()     ? rebuild_loop(node)
                       : node.is_one_of<Custom>() ? image(node.operands[0])
                                                  : with_operands(var, images(node.operands));
    images_.try_emplace(&node, result);
    if (node.is_one_of<Recall>() && inventory_.effects.contains(&node_of(node.operands[0]))) {
      const Vars operands = images(node.operands);
      recalled_tokens_.push_back(make_node(Recall{LoopView(operands[0]).firsts.size() - 1}, operands));
    }
  }

  static bool go_together(const Var& a, const Var& b) {
    const Collective* first = collective_of(node_of(a));
    const Collective* second = collective_of(node_of(b));
    return first != nullptr && second != nullptr && first->kind == second->kind &&
           (first->kind == Collective::kShift ||
            (first->kind == Collective::kAllReduce && first->combine == second->combine &&
             real_dtype(a.dtype()) == real_dtype(b.dtype())));
  }

  void add_effects(Vars effects) {
    std::ranges::stable_sort(effects, {},
                             [&](const Var& var) { return inventory_.effects.at(&node_of(var)); });
    std::vector<Vars> groups;
    for (const Var& effect : effects) {
      const auto found =
          std::ranges::find_if(groups, [&](const Vars& g) { return go_together(g[0], effect); });
      (found != groups.end() ? *found : groups.emplace_back()).push_back(effect);
    }
    for (const Vars& group : groups)
      node_of(group[0]).is_one_of<Loop>() ? add(group[0]) : add_collective(group);
  }

  void add_collective(const Vars& group) {
    const OriginScope scope(node_of(group[0]).origin);
    Collective joint = *collective_of(node_of(group[0]));
    joint.parts.clear();
    Vars arrays;
    std::vector<CoreType> types;
    for (const Var& var : group) {
      const RoutineView routine(node_of(var));
      Collective::Part& part = joint.parts.emplace_back(routine.spec.collective->parts[0]);
      part.number = joint.ranks->collectives_built + 1 - part.number;
      part.origin = routine.node.origin;
      arrays.push_back(image(routine.arrays[0]));
      types.push_back({var.dtype(), images(routine.extents_of_result(0))});
    }
    const Vars results = link(std::move(joint), std::move(arrays), std::move(types));
    for (std::size_t k = 0; k < group.size(); ++k)
      images_.try_emplace(&node_of(group[k]), results[k].named(node_of(group[k]).label()));
  }

  Vars link(Collective collective, Vars arrays, std::vector<CoreType> types) {
    arrays.push_back(token_);
    types.push_back({token_.dtype(), {integer(0)}});
    Vars results = make_routine({.kind = RoutineSpec::kCollective,
                                 .ranks = collect(arrays, [](const Var& x) { return x.rank(); }),
                                 .is_bare = true,
                                 .collective = std::make_shared<const Collective>(std::move(collective))},
                                arrays, types);
    token_ = results.back();
    return results;
  }

  /// The condition has a chain to itself, since it runs once more than the body does.
  Var rebuild_loop(const Node& node) {
    const LoopView old(node);
    const bool is_effect = inventory_.effects.contains(&node);
    LoopParts loop(old);
    loop.count = image(old.count());
    loop.firsts = images(old.firsts);
    const Var current = is_effect ? make_parameter(old.scope, token_) : token_;
    Chain body(*this, old.scope, current);
    loop.set_roots(concatenated(Chain(*this, old.scope, current).rebuild(old.roots.first(1)),
                                body.rebuild(old.roots.subspan(1))));
    if (!is_effect) return loop.build();
    // With the recalled tokens, a step that is run again keeps all its collectives.
    body.link({.kind = Collective::kJoin, .parts = {}}, body.recalled_tokens_, {});
    loop.firsts.push_back(token_);
    loop.currents.push_back(current);
    loop.nexts.push_back(body.token_);
    Var result = loop.build();
    token_ = final_of(result, old.firsts.size());
    return result;
  }

  const Inventory& inventory_;
  const Chain* outer_ = nullptr;
  Scope scope_ = 0;
  Var token_;
  Vars recalled_tokens_;
  NodeMap<Var> images_;
};

}  // namespace

std::shared_ptr<Ranks> order_collectives(Graph& graph) {
  const Vars pruned = prune_loops(graph.results);
  const Inventory inventory(pruned);
  if (!inventory.ranks) return nullptr;
  Chain chain(inventory, make_broadcast(literal(Scalar(false)), {integer(0)}));
  graph.results = chain.rebuild(pruned);
  graph.checks.push_back(chain.token());
  return inventory.ranks;
}

bool may_spin_alone(const Graph& graph) {
  return std::ranges::any_of(topological_order(graph.roots(), Edges::computed), [](const Var& var) {
    return has_data_length(node_of(var)) && !carries_token(LoopView(var));
  });
}

bool carries_token(const LoopView& loop) {
  return std::ranges::any_of(loop.nexts, [](const Var& next) {
    return collective_of(node_of(next)) != nullptr && collective_of(node_of(next))->kind == Collective::kJoin;
  });
}

}  // namespace symx
