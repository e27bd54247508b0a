// Drops what a loop computes or stores for nothing.
#include <algorithm>
#include <utility>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/create.hpp"

namespace symx {
namespace {

/// A read of only the row of a stacked output that is written last, perhaps across a transpose.
struct LastRow {
  const Node* stacked;
  Shape axes;  // the row's, in the order in which they are read

  static std::optional<LastRow> read_by(const Node& node, const NodeMap<int>& uses) {
    const auto* pick = node.as<AxisSlice>();
    if (pick == nullptr || !pick->picks() || pick->gives_positions || !uses.contains(&node))
      return std::nullopt;
    const Node& array = node_of(node.operands[0]);
    const auto* permute = array.as<Permute>();
    const Node& stacked = permute != nullptr ? node_of(array.operands[0]) : array;
    if (!stacked.is_one_of<Stacked>() || uses.at(&array) > 1 || uses.at(&stacked) > 1) return std::nullopt;
    const Scalar* position = literal_value(node.operands[1]);
    const Shape order = permute != nullptr ? permute->axes : normalize_axes(all, node.operands[0]);
    const std::int64_t last = LoopView(stacked.operands[0]).backwards ? 0 : -1;
    if (position == nullptr || position->as<std::int64_t>() != last || order[pick->axis] != 0)
      return std::nullopt;
    LastRow read{&stacked, {}};
    for (const std::int64_t axis : order) {
      if (axis != 0) read.axes.push_back(axis == Permute::kNewAxis ? axis : axis - 1);
    }
    return read;
  }
};

Var blank_like(const Var& like) { return zeros(extents_of(like), like.dtype()); }

/// Each such row becomes one more entry of the state.
Vars keep_last_rows(const Walk& walk, const Vars& roots) {
  const NodeMap<int> uses = walk.count_uses();
  NodeMap<std::vector<std::size_t>> outputs_kept;  // by loop
  bool found = false;
  for (const Var& var : walk.order()) {
    if (const std::optional<LastRow> read = LastRow::read_by(node_of(var), uses)) {
      outputs_kept[&node_of(read->stacked->operands[0])].push_back(read->stacked->as<Stacked>()->entry);
      found = true;
    }
  }
  if (!found) return roots;
  NodeMap<Var> loops;
  return walk.transform([&](const Var& old, Vars operands) {
    if (const std::optional<LastRow> read = LastRow::read_by(node_of(old), uses)) {
      const Node& loop = node_of(read->stacked->operands[0]);
      const std::vector<std::size_t>& kept = outputs_kept.at(&loop);
      const std::size_t place =
          std::find(kept.begin(), kept.end(), read->stacked->as<Stacked>()->entry) - kept.begin();
      return make_node(Permute{read->axes},
                       {final_of(loops.at(&loop), LoopView(loop).firsts.size() + place)});
    }
    Var rebuilt = with_operands(old, std::move(operands));
    if (!outputs_kept.contains(&node_of(old))) return rebuilt;
    LoopParts loop{LoopView(rebuilt)};
    for (const std::size_t entry : outputs_kept.at(&node_of(old))) {
      static_cast<void>(loop.add_state(blank_like(loop.outputs[entry])));
      loop.nexts.back() = loop.outputs[entry];
    }
    return loops[&node_of(old)] = loop.build();
  });
}

/// Which entries and outputs of each loop some result needs.
class Liveness {
 public:
  struct Slots {
    std::vector<bool> states;
    std::vector<bool> outputs;
  };

  explicit Liveness(Vars roots) : open_(std::move(roots)) {
    while (!open_.empty()) {
      const Var var = std::move(open_.back());
      open_.pop_back();
      if (seen_.try_emplace(&node_of(var)).second) visit(node_of(var));
    }
  }

  /// Null for a loop of which only shapes are read.
  const Slots* of(const Var& loop) const { return slots_.find(&node_of(loop)); }

 private:
  void visit(const Node& node) {
    if (node.is_one_of<Loop>()) {
      enter(node);
      return;
    }
    open_.insert(open_.end(), node.data_operands().begin(), node.data_operands().end());
    if (const auto* last = node.as<Final>()) need_state(node_of(node.operands[0]), last->entry);
    if (const auto* past = node.as<Recall>()) need_state(node_of(node.operands[0]), past->entry);
    if (const auto* stacked = node.as<Stacked>()) {
      enter(node_of(node.operands[0])).outputs[stacked->entry] = true;
      open_.push_back(LoopView(node.operands[0]).outputs[stacked->entry]);
    }
    if (!node.is_one_of<Parameter>()) return;
    for (const auto& [loop, entry] : owners_[&node]) need_state(*loop, entry);
  }

  Slots& enter(const Node& node) {
    const LoopView loop(node);
    const auto [slots, is_new] = slots_.try_emplace(
        &node, Slots{std::vector<bool>(loop.firsts.size()), std::vector<bool>(loop.outputs.size())});
    if (!is_new) return *slots;
    open_.insert(open_.end(), {loop.count(), loop.condition()});
    open_.insert(open_.end(), loop.checks.begin(), loop.checks.end());
    for (std::size_t k = 0; k < loop.currents.size(); ++k) {
      owners_[&node_of(loop.currents[k])].emplace_back(&node, k);
      if (seen_.contains(&node_of(loop.currents[k]))) need_state(node, k);
    }
    return *slots;
  }

  void need_state(const Node& loop, std::size_t entry) {
    enter(loop).states[entry] = true;
    open_.insert(open_.end(), {LoopView(loop).firsts[entry], LoopView(loop).nexts[entry]});
  }

  Vars open_;
  NodeMap<bool> seen_;
  NodeMap<Slots> slots_;
  NodeMap<std::vector<std::pair<const Node*, std::size_t>>> owners_;  // of each parameter
};

void keep_only(Vars& vars, const std::vector<bool>& live) {
  std::size_t k = 0;
  std::erase_if(vars, [&](const Var&) { return !live[k++]; });
}

std::size_t new_place(const std::vector<bool>& live, std::size_t entry) {
  return std::count(live.begin(), live.begin() + static_cast<std::ptrdiff_t>(entry), true);
}

Vars drop_dead_slots(const Vars& roots) {
  const Liveness liveness(roots);
  NodeMap<Var> unpruned;
  return Walk(roots).transform([&](const Var& old, Vars operands) {
    const Node& node = node_of(old);
    const Liveness::Slots* live = node.is_one_of<Loop>()                     ? liveness.of(old)
                                  : node.is_one_of<Final, Recall, Stacked>() ? liveness.of(node.operands[0])
                                                                             : nullptr;
    if (live == nullptr) return with_operands(old, std::move(operands));
    if (node.is_one_of<Loop>()) {
      const Var& whole = unpruned[&node] = with_operands(old, std::move(operands));
      if (!contains(live->states, false) && !contains(live->outputs, false)) return whole;
      LoopParts loop{LoopView(whole)};
      for (Vars* list : {&loop.firsts, &loop.currents, &loop.nexts}) keep_only(*list, live->states);
      keep_only(loop.outputs, live->outputs);
      return loop.build();
    }
    // A dead result may still be asked for its shape.
    const LoopView whole(unpruned.at(&node_of(node.operands[0])));
    if (const auto* stacked = node.as<Stacked>()) {
      if (live->outputs[stacked->entry])
        return make_node(Stacked{new_place(live->outputs, stacked->entry)}, operands);
      return zeros(concatenated(Vars{operands[1]}, extents_of(whole.outputs[stacked->entry])), node.dtype);
    }
    const std::size_t entry = node.is_one_of<Final>() ? node.as<Final>()->entry : node.as<Recall>()->entry;
    if (!live->states[entry]) return whole.firsts[entry];
    const std::size_t place = new_place(live->states, entry);
    return node.is_one_of<Final>() ? final_of(operands[0], place) : make_node(Recall{place}, operands);
  });
}

}  // namespace

Vars prune_loops(const Vars& roots) {
  const Walk walk(roots);
  const bool has_loops = std::any_of(walk.order().begin(), walk.order().end(),
                                     [](const Var& v) { return node_of(v).is_one_of<Loop>(); });
  return has_loops ? drop_dead_slots(keep_last_rows(walk, roots)) : roots;
}

}  // namespace symx
