// The transpose of a linear loop is a loop in the other direction. Its state has the cotangents of the state,
// at the same places, and then a running sum for each outer value that the body reads.
#include <algorithm>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/transforms/transposer.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {

/// The body's own linear inputs, and the outer ones. A recalled loop counts as its operands as well, since an
/// inner loop that recalls it has it transposed inside the body.
std::vector<Transposer::Seed> Transposer::seeds_of_body(const LoopView& loop,
                                                        const std::vector<bool>& linear_states) const {
  std::vector<Seed> seeds;
  for (std::size_t k = 0; k < linear_states.size(); ++k) {
    if (linear_states[k]) seeds.push_back({loop.currents[k], like_of(loop.currents[k])});
  }
  for (const Var& var : nodes_within(loop.scope, loop.roots)) {
    const Node& node = node_of(var);
    if (node.is_one_of<Row, Recall>() && follows_linearly(node, node.data_operands()))
      seeds.push_back({var, var});
  }
  const auto through_loops = [&](const Node& node) {
    return loops_.contains(&node) ? node.data_operands() : std::span<const Var>();
  };
  for (const Var& var : topological_order(to_vector(loop.captures), through_loops)) {
    if (is_linear(var) && !node_of(var).is_one_of<Loop>())
      seeds.push_back({var, cotangents_.at(&node_of(var)).like()});
  }
  return seeds;
}

Transposer::LinearLoop Transposer::find_linear_entries(const LoopView& loop) const {
  LinearLoop found{
      .linear_states = collect(loop.firsts, [&](const Var& first) { return is_linear(first); }),
      .finals = collect(loop.currents, [](const Var& current) { return Cotangent(like_of(current)); })};
  found.stacks.resize(loop.outputs.size());
  for (bool spreads = true; std::exchange(spreads, false);) {
    const Transposer body(seeds_of_body(loop, found.linear_states), to_vector(loop.roots));
    for (std::size_t k = 0; k < loop.nexts.size(); ++k) {
      if (!found.linear_states[k] && body.is_linear(loop.nexts[k])) found.linear_states[k] = spreads = true;
    }
    found.linear_outputs = collect(loop.outputs, [&](const Var& output) { return body.is_linear(output); });
  }
  return found;
}

/// Whether computing it for nothing could fail a check, or never end.
bool Transposer::follows_hazard(const Var& var) {
  const auto edges = [&](const Node& node) {
    return follows_hazard_.contains(&node) ? std::span<const Var>() : node.data_operands();
  };
  const auto follows = [&](const Var& each) { return follows_hazard_.at(&node_of(each)); };
  for (const Var& each : topological_order({var}, edges)) {
    const Node& node = node_of(each);
    follows_hazard_.try_emplace(
        &node, node.is_check() || has_data_length(node) || std::ranges::any_of(edges(node), follows));
  }
  return follows(var);
}

class Transposer::LoopTransposition {
 public:
  LoopTransposition(Transposer& outer, const Var& loop, Path path)
      : outer_(outer),
        var_(loop),
        loop_(loop),
        given_(outer.loops_[&node_of(loop)]),
        path_(std::move(path)),
        seeds_(outer.seeds_of_body(loop_, given_.linear_states)),
        finals_(collect(given_.finals, [&](Cotangent own) { return own.total_on(path_); })),
        carried_(collect(finals_, [](const auto& own) { return own.has_value(); })) {
    for (const Cotangent& own : given_.finals)
      masked_ |= own.is_masked() || (!own.is_zero() && own.path() != path_);
    while (!attempt()) {
    }
  }

 private:
  /// Fails if it finds that more entries have a cotangent than it assumed, or that those are masked.
  bool attempt() {
    LoopParts back(steps_of(var_), !loop_.backwards);
    back.is_derivative = true;
    Transposer body(seeds_, to_vector(loop_.roots));
    const auto give = [&](const Var& root, const Var& term, const Path& path, bool masked) {
      if (body.is_linear(root)) body.cotangent(root).add(term, path, masked);
    };
    for (std::size_t k = 0; k < carried_.size(); ++k) {
      const Var& like = like_of(loop_.currents[k]);
      carried_[k] ? give(loop_.nexts[k], back.add_state(or_zeros_like(finals_[k], like), like), {}, masked_)
                  : back.skip_state();
    }
    for (std::size_t k = 0; k < given_.stacks.size(); ++k) {
      std::optional<Cotangent>& own = given_.stacks[k];
      if (!own) continue;
      const Var rows = *own->total_on(path_);
      give(loop_.outputs[k], make_node(Row{}, {rows, back.step}), {},
           own->is_masked() || own->path() != path_);
    }
    for (const PastCotangent& past : given_.pasts) {
      const Var term = substitute(Vars{past.value}, LoopView(past.loop).parameters,
                                  recall_parameters(past.loop, back.step))[0];
      give(loop_.currents[past.entry], term, past.path == path_ ? Path() : past.path, true);
    }
    Derivatives sums;
    for (const Seed& seed : seeds_) {
      const Var like = target_of(seed);
      sums.push_back(is_outer(seed)
                         ? std::optional(back.add_state(broadcast_like(cast(0, seed.node.dtype()), like)))
                         : std::nullopt);
      // As the first term, it lets those for a few elements be added in place.
      if (is_outer(seed) && same(like, seed.like)) give(seed.node, *sums.back(), {}, false);
    }
    body.run();

    bool holds = true;
    for (std::size_t k = 0; k < carried_.size(); ++k) {
      if (!given_.linear_states[k]) continue;
      Cotangent& own = body.cotangent(loop_.currents[k]);
      const std::optional<Var> total = own.total_on({});
      if (carried_[k]) back.nexts[k] = or_zeros_like(total, own.like());
      // A cotangent that starts or is reset to zero must stay zero against NaN.
      const bool masks = carried_[k] ? !total || own.is_masked() : total.has_value();
      holds &= (carried_[k] || !total) && (masked_ || !masks);
      masked_ |= masks;
      carried_[k] = carried_[k] || total;
    }
    if (holds) finish(std::move(back), body, sums);
    return holds;
  }

  bool is_outer(const Seed& seed) const { return !node_of(seed.node).is_within(loop_.scope); }

  /// A value that is broadcast to the lanes is summed over them once, after the loop, which so stays a lane
  /// loop. One that is broadcast further, as to all pairs, is summed at each step, for the sake of memory.
  bool is_summed_each_step(const Seed& seed) const {
    const auto has_its_rank = [&](const Var& first) { return first.rank() >= seed.node.rank(); };
    const Node& node = node_of(seed.node);
    return node.is_one_of<Broadcast>() && outer_.is_linear(node.operands[0]) &&
           std::none_of(loop_.firsts.begin(), loop_.firsts.end(), has_its_rank);
  }
  const Var& receiver_of(const Seed& seed) const {
    return is_summed_each_step(seed) ? node_of(seed.node).operands[0] : seed.node;
  }
  Var target_of(const Seed& seed) const {
    return is_outer(seed) ? outer_.cotangent(receiver_of(seed)).like() : seed.like;
  }

  /// What a body captures is not computed unless it takes a step, so the body is a branch too.
  Path path_into_body() const {
    const LoopView leader(leader_of(var_));
    const Scalar* count = literal_value(leader.count());
    if (leader.has_lanes() || (count != nullptr && count->as<bool>() && !leader.is_while())) return path_;
    // Asking again would repeat a collective, on some ranks only.
    if (needs_collectives({leader.condition()})) return path_;
    return concatenated(path_, Path{{takes_a_step(LoopParts(leader)), true}});
  }

  void finish(LoopParts back, Transposer& body, const Derivatives& sums) {
    std::vector<std::pair<Var, std::size_t>> summed;  // with their entries
    Vars rows;
    Vars recalls;
    Vars pasts;
    std::size_t entry = carried_.size();
    for (std::size_t i = 0; i < seeds_.size(); ++i) {
      const Seed& seed = seeds_[i];
      const std::optional<Var> total = body.cotangent(seed.node).total_on({});
      if (sums[i] && total && !same(*total, *sums[i])) {
        const Var like = target_of(seed);
        back.nexts[entry] = same(like, seed.like) ? *total : *sums[i] + sum_to(*total, like);
        summed.emplace_back(receiver_of(seed), entry);
      }
      entry += sums[i].has_value();
      if (sums[i] || !total || node_of(seed.node).is_one_of<Parameter>()) continue;
      const bool is_row = node_of(seed.node).is_one_of<Row>();
      (is_row ? rows : recalls).push_back(seed.node);
      (is_row ? back.outputs : pasts).push_back(*total);
    }
    const Vars roots =
        substitute(concatenated(back.roots(), pasts), loop_.parameters, recall_parameters(var_, back.step));
    back.set_roots({roots.begin(), roots.end() - std::ssize(pasts)});
    const Var result = back.build();

    for (std::size_t k = 0; k < carried_.size(); ++k) {
      if (carried_[k] && outer_.is_linear(loop_.firsts[k]))
        outer_.cotangent(loop_.firsts[k]).add(final_of(result, k), path_, masked_);
    }
    // These are zero after no steps, and in the lanes that take none.
    const Path inner = path_into_body();
    for (const auto& [receiver, place] : summed) {
      const bool is_lazy = inner != path_ && outer_.follows_hazard(receiver);
      outer_.cotangent(receiver).add(final_of(result, place), is_lazy ? inner : path_, true);
    }
    for (std::size_t k = 0; k < rows.size(); ++k) {
      Cotangent& sequence = outer_.cotangent(node_of(rows[k]).operands[0]);
      sequence.add(make_node(Stacked{k}, {result, back.count}), path_, true);
    }
    for (std::size_t k = 0; k < recalls.size(); ++k) {
      const Node& recall = node_of(recalls[k]);
      outer_.loops_[&node_of(recall.operands[0])].pasts.push_back(
          {recall.as<Recall>()->entry, result, roots[roots.size() - pasts.size() + k], path_});
    }
  }

  Transposer& outer_;
  const Var& var_;
  LoopView loop_;
  LinearLoop& given_;
  Path path_;
  std::vector<Seed> seeds_;
  Derivatives finals_;
  std::vector<bool> carried_;  // the entries that have a cotangent at some step
  bool masked_ = false;
};

void Transposer::transpose_loop(const Var& loop) {
  std::optional<Path> path;
  const auto include = [&](const Path& own) { path = path ? either(*path, own) : own; };
  const LinearLoop& given = loops_.at(&node_of(loop));
  for (const Cotangent& own : given.finals) {
    if (!own.is_zero()) include(own.path());
  }
  for (const std::optional<Cotangent>& own : given.stacks) {
    if (own) include(own->path());
  }
  for (const PastCotangent& past : given.pasts) include(past.path);
  if (path && !path->empty() && needs_collectives({loop})) path = Path();
  if (path) const LoopTransposition transposition(*this, loop, *path);
}

}  // namespace symx
