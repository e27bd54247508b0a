// Gives each loop the history that it recalls of others, within a budget of memory.
//
// A loop carries along the state of those that run in its own direction. The others it reads from tapes. To
// bound those, the steps are cut into blocks, and the blocks into smaller ones, down to single steps. At each
// level a tape has the state on entry to each block, and a block runs again from there to tape its own parts.
#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "graph/ranks/collective.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// Blocks of 2^shift steps, for each level from the top. The last shift is 0.
struct Ladder {
  std::vector<int> shifts{0};
  /// With no bound on the steps, the top level has no tape, and runs from the start for each of its blocks.
  bool is_unbounded = false;
};

Ladder even_ladder(int levels, int bits) {
  Ladder ladder;
  for (int level = 1; level < levels; ++level) ladder.shifts.insert(ladder.shifts.begin(), level * bits);
  return ladder;
}

/// The tapes can hold so many states.
Ladder choose_ladder(std::optional<std::int64_t> steps, std::int64_t affordable, std::int64_t state_bytes) {
  constexpr int kMostLevels = 4;
  const auto log2_of = [](std::int64_t n) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n) | 1)) - 1;
  };
  if (!steps) {
    // Most such loops are short, so they do not get all that they could.
    const std::int64_t wanted =
        std::clamp<std::int64_t>((8 << 20) / std::max<std::int64_t>(state_bytes, 1), 256, 1 << 16);
    const int levels = affordable >= 2 * 256 ? 2 : 3;
    Ladder ladder = even_ladder(levels + 1, std::max(3, log2_of(std::min(wanted, affordable / levels))));
    ladder.is_unbounded = true;
    return ladder;
  }
  for (int levels = 1;; ++levels) {
    // Rounding down favours the lower tapes, which then tend to stay in cache.
    for (const int extra : {0, 1}) {
      const int bits = std::max(1, log2_of(*steps) / levels) + extra;
      const std::int64_t states =
          ceil_div(*steps, std::int64_t{1} << (levels - 1) * bits) + (levels - 1) * (std::int64_t{1} << bits);
      if (states <= std::max<std::int64_t>(affordable, 4)) return even_ladder(levels, bits);
    }
    if (levels == kMostLevels || *steps >> 2 * levels == 0)
      return even_ladder(levels, std::max(1, (log2_of(*steps) + levels / 2) / levels));
  }
}

/// A loop that recalls others or is recalled, in its counted form.
struct Track {
  LoopParts loop;
  std::vector<bool> has_lanes;  // for each entry
  Vars recalls;
  std::vector<const Track*> recalled;  // for each of those
  std::vector<const Track*> sources;   // all that it needs, directly or not
  std::vector<const Track*> carried;   // itself, then those of them that can run with it

  void find_sources() {
    const auto include = [](std::vector<const Track*>& list, const std::vector<const Track*>& more) {
      std::copy_if(more.begin(), more.end(), std::back_inserter(list),
                   [&](const Track* t) { return !contains(list, t); });
    };
    carried = {this};
    for (const Track* source : recalled) {
      include(sources, concatenated(source->sources, std::array{source}));
      if (source->loop.backwards == loop.backwards) include(carried, source->carried);
    }
  }
};

/// The loops of one level, over one block of the level above.
class Level {
 public:
  struct Sweep {
    Var loop;     // its state starts with the track's
    Vars stacks;  // the track's outputs, with a row for each step of the block
  };

  explicit Level(Ladder ladder) : ladder_(std::move(ladder)) {}

  const Sweep& whole(const Track& track) {
    if (!sweeps_.contains(&track)) sweeps_.emplace(&track, sweep(track, block_count(track), std::nullopt));
    return sweeps_.at(&track);
  }

 private:
  using Entries = std::map<const Track*, Vars>;

  Level(const Level& above, Var first, Entries entries)
      : ladder_(above.ladder_),
        depth_(above.depth_ + 1),
        first_(std::move(first)),
        entries_(std::move(entries)) {}

  int shift() const { return ladder_.shifts[depth_]; }
  bool has_tapes() const { return depth_ > 0 || !ladder_.is_unbounded; }
  const Vars& entry_state(const Track& track) const {
    return depth_ == 0 ? track.loop.firsts : entries_.at(&track);
  }

  Var block_count(const Track& track) const {
    Var steps = track.loop.count;
    if (depth_ > 0)
      steps = minimum(maximum(steps - *first_, 0), std::int64_t{1} << ladder_.shifts[depth_ - 1]);
    return shift() == 0 ? steps : (steps + ((std::int64_t{1} << shift()) - 1)) >> shift();
  }

  Var capacity(const Track& track) const {
    return depth_ == 0 ? block_count(track)
                       : integer(std::int64_t{1} << (ladder_.shifts[depth_ - 1] - shift()));
  }

  /// Over `count` blocks, after leaving some out.
  Sweep sweep(const Track& track, const Var& count, const std::optional<Var>& skipped) {
    LoopParts loop(count, track.loop.backwards);
    const Var block = skipped ? loop.step + *skipped : loop.step;
    Entries entries;
    for (const Track* member : track.carried) {
      Vars& currents = entries[member];
      for (std::size_t k = 0; k < member->loop.firsts.size(); ++k)
        currents.push_back(loop.add_state(entry_state(*member)[k], like_of(member->loop.currents[k])));
    }
    for (const Track* source : track.sources) {
      if (!entries.contains(source))
        entries[source] = has_tapes() ? read_tape(*source, block) : run_up_to(*source, block);
    }
    Var first = shift() == 0 ? block : block << shift();
    if (first_) first += *first_;
    if (shift() == 0) {
      take_step(loop, track, first, entries);
    } else {
      const Sweep inner = Level(*this, first, entries).whole(track);
      for (std::size_t k = 0; k < loop.nexts.size(); ++k) loop.nexts[k] = final_of(inner.loop, k);
      loop.outputs = inner.stacks;
      if (!LoopView(inner.loop).checks.empty()) loop.checks = {inner.loop};
    }
    loop.outputs = concatenated(loop.outputs, entries.at(&track));
    Sweep result{loop.build(), {}};
    for (std::size_t k = 0; k < track.loop.outputs.size(); ++k) {
      const Var rows = make_node(Stacked{k}, {result.loop, capacity(track)});
      const Vars shape = concatenated(Vars{capacity(track) * (std::int64_t{1} << shift())},
                                      extents_of(track.loop.outputs[k]));
      result.stacks.push_back(shift() == 0 ? rows : reshape(rows, shape));
    }
    return result;
  }

  static void take_step(LoopParts& loop, const Track& track, const Var& step, const Entries& entries) {
    loop.nexts.clear();
    for (const Track* member : track.carried) {
      Vars values = concatenated(Vars{step}, entries.at(member));
      for (std::size_t i = 0; i < member->recalls.size(); ++i)
        values.push_back(entries.at(member->recalled[i])[node_of(member->recalls[i]).as<Recall>()->entry]);
      LoopParts copy = member->loop;
      copy.set_roots(substitute(copy.roots(), concatenated(copy.parameters(), member->recalls), values));
      loop.nexts = concatenated(loop.nexts, copy.nexts);
      if (member == &track) std::tie(loop.outputs, loop.checks) = std::tie(copy.outputs, copy.checks);
    }
  }

  Vars read_tape(const Track& source, const Var& block) {
    const Var loop = whole(source).loop;
    const Var& count = LoopView(loop).count();
    Vars state;
    for (std::size_t k = 0; k < source.loop.firsts.size(); ++k) {
      const Var tape = make_node(Stacked{source.loop.outputs.size() + k}, {loop, capacity(source)});
      state.push_back(make_node(Row{}, {tape, block}));
      // A lane writes nothing while it is stopped, but may still be computed beside those that are not.
      if (source.has_lanes[k])
        state[k] = where_lanes(block < count, state[k],
                               source.loop.backwards ? entry_state(source)[k] : final_of(loop, k));
    }
    return state;
  }

  Vars run_up_to(const Track& source, const Var& block) {
    const Var blocks = block_count(source);
    const Var loop = source.loop.backwards ? sweep(source, maximum(blocks - (block + 1), 0), block + 1).loop
                                           : sweep(source, minimum(blocks, block), std::nullopt).loop;
    Vars state;
    for (std::size_t k = 0; k < source.loop.firsts.size(); ++k) state.push_back(final_of(loop, k));
    return state;
  }

  Ladder ladder_;
  std::size_t depth_ = 0;
  std::optional<Var> first_;  // the step at which the block starts
  Entries entries_;
  std::map<const Track*, Sweep> sweeps_;
};

Vars recalls_in(const LoopView& loop) {
  Vars recalls = nodes_within(loop.scope, loop.roots);
  std::erase_if(recalls, [](const Var& var) { return !node_of(var).is_one_of<Recall>(); });
  return recalls;
}

class TapePlacer {
 public:
  TapePlacer(const Walk& walk, const CallShapes& shapes, const Settings& settings)
      : shapes_(shapes), budget_bytes_(settings.tape_bytes), taped_states_(settings.most_taped_states) {
    const NodeMap<int> uses = walk.count_uses();
    for (const Var& var : walk.order()) {
      if (!node_of(var).is_one_of<Loop>() || !uses.contains(&node_of(var))) continue;
      for (const Var& recall : recalls_in(LoopView(var)))
        relate(node_of(var), node_of(node_of(recall).operands[0]));
    }
    for (const Family& family : families_) {
      if (family.merged_into == nullptr && family.communicates && family.needs_tapes)
        taped_states_ = std::min(taped_states_, affordable(family));
    }
  }

  bool has_work() const { return !families_.empty(); }
  Taping taping() const { return {taped_states_, agreed_shifts_}; }

  Var visit(const Var& old, Vars operands) {
    const Node& node = node_of(old);
    if (const auto* stacked = node.as<Stacked>()) {
      if (const Vars* stacks = stacks_.find(&node_of(operands[0])))
        return slice_axis((*stacks)[stacked->entry], 0, slice(none, operands[1]));
    }
    Var rebuilt = with_operands(old, std::move(operands));
    if (!family_of_.contains(&node)) return rebuilt;

    Family& family = family_of(node);
    if (!family.top) {
      // Steps that are run again repeat their collectives, so there the ladder follows from one number, on
      // which the ranks can agree.
      family.ladder = !family.needs_tapes ? Ladder()
                      : family.communicates
                          ? choose_ladder(family.steps, taped_states_, Settings::kUnlimited)
                          : choose_ladder(family.steps, affordable(family), family.state_bytes);
      family.top.emplace(family.ladder);
      for (const int shift : family.ladder.shifts) {
        if (family.communicates && shift > 0) agreed_shifts_.insert(shift);
      }
    }
    Track& track = tracks_.emplace_back(make_track(LoopView(node), rebuilt));
    track.find_sources();
    // Where it can, the run that gives a loop's own results also writes its tape.
    const bool is_flat = family.ladder.shifts.size() == 1;
    if (!track.sources.empty() ||
        (family.needs_tapes && family.steps && (is_flat || track.loop.outputs.empty()))) {
      const Level::Sweep& sweep = family.top->whole(track);
      rebuilt = sweep.loop;
      if (!is_flat) stacks_[&node_of(rebuilt)] = sweep.stacks;
    }
    track_of_[&node_of(rebuilt)] = &track;
    return rebuilt;
  }

 private:
  /// The loops that are connected by recalls. They cut their steps at the same places.
  struct Family {
    Family* merged_into = nullptr;
    std::optional<std::int64_t> steps = 0;
    std::int64_t state_bytes = 0;  // of those that are recalled
    bool needs_tapes = false;
    bool communicates = false;
    Ladder ladder;
    std::optional<Level> top;
  };

  std::int64_t affordable(const Family& family) const {
    return budget_bytes_ / std::max<std::int64_t>(family.state_bytes, 1);
  }

  Family& family_of(const Node& loop) {
    Family*& family = family_of_[&loop];
    if (family == nullptr) {
      family = &families_.emplace_back();
      const LoopView view(loop);
      const bool is_fixed = !view.is_while() && shapes_.value(view.count()) && !shapes_.moves(view.count());
      family->steps =
          is_fixed ? std::optional(shapes_.value(view.count())->as<std::int64_t>()) : std::nullopt;
    }
    while (family->merged_into != nullptr) family = family->merged_into;
    return *family;
  }

  void relate(const Node& reader, const Node& source) {
    Family& kept = family_of(source);
    if (is_recalled_.try_emplace(&source).second) {
      for (const Var& first : LoopView(source).firsts)
        kept.state_bytes += product(shapes_.shape(first)).value() * size_bytes(first.dtype());
    }
    kept.needs_tapes |= LoopView(reader).backwards != LoopView(source).backwards;
    kept.communicates |= carries_token(LoopView(reader));
    Family& other = family_of(reader);
    if (&other == &kept) return;
    other.merged_into = &kept;
    kept.steps = kept.steps && other.steps ? std::max(kept.steps, other.steps) : std::nullopt;
    kept.state_bytes += other.state_bytes;
    kept.needs_tapes |= other.needs_tapes;
    kept.communicates |= other.communicates;
  }

  /// A while loop is first run to count its steps, and `rebuilt` becomes that run.
  Track make_track(const LoopView& old, Var& rebuilt) const {
    const LoopView view(rebuilt);
    Track track{.loop = LoopParts(view), .recalls = recalls_in(view)};
    const Shape lanes = values_of(shapes_.shape(old.is_while() ? old.condition() : old.count()));
    for (const Var& first : old.firsts) {
      const Shape own = values_of(shapes_.shape(first));
      track.has_lanes.push_back(!lanes.empty() && own.size() >= lanes.size() &&
                                std::equal(lanes.begin(), lanes.end(), own.begin()));
    }
    for (const Var& recall : track.recalls)
      track.recalled.push_back(track_of_.at(&node_of(node_of(recall).operands[0])));
    if (!old.is_while()) return track;
    LoopParts counting = track.loop;
    const Var steps = counting.add_state(broadcast_like(integer(0), counting.condition));
    counting.nexts.back() = steps + cast(counting.condition, DType::int64);
    rebuilt = counting.build();
    track.loop.count = final_of(rebuilt, old.firsts.size());
    track.loop.condition = literal(Scalar(true));
    return track;
  }

  const CallShapes& shapes_;
  std::int64_t budget_bytes_;
  std::int64_t taped_states_;
  std::multiset<int> agreed_shifts_;
  std::deque<Family> families_;
  std::deque<Track> tracks_;
  NodeMap<Family*> family_of_;  // by old node, as is the next
  NodeMap<bool> is_recalled_;
  NodeMap<const Track*> track_of_;  // by new node, as is the next
  NodeMap<Vars> stacks_;
};

}  // namespace

Taped place_tapes(const Vars& roots, const CallShapes& shapes, const Settings& settings) {
  const Walk walk(roots);
  TapePlacer placer(walk, shapes, settings);
  const auto visit = [&](const Var& old, Vars operands) { return placer.visit(old, std::move(operands)); };
  return {placer.has_work() ? walk.transform(visit) : roots, placer.taping()};
}

}  // namespace symx
