// The memory of a loop that runs its body's kernels at each step. A slot is changed in place where that is
// safe. Otherwise its next value goes to a spare buffer, or is another slot's, and the addresses change
// places.
#include <algorithm>

#include "codegen/buffers.hpp"
#include "codegen/loops/body.hpp"
#include "codegen/stages.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// The slot that takes this one's value over at the end of a step.
std::optional<int> taker_of(const SteppedBody& body, int slot) {
  for (int other = 0; other < std::ssize(body.slots); ++other) {
    if (!body.slots[other].is_computed && body.slots[other].next == slot) return other;
  }
  return std::nullopt;
}

/// Whether a slot's value moves to another, or comes from one.
bool is_passed_on(const SteppedBody& body, int slot) {
  const SteppedBody::Slot& own = body.slots[slot];
  return own.is_computed ? taker_of(body, slot).has_value() : own.next != slot;
}

/// The slot whose buffer is free once the value of this one has been passed on, and so on down the line.
int last_in_line(const SteppedBody& body, int slot) {
  while (const std::optional<int> taker = taker_of(body, slot)) slot = *taker;
  return slot;
}

}  // namespace

/// A state lives where its first value is written, and its last is wanted there too unless it is passed on.
void Stager::place_slots(const SizedGraph& graph, NodeId loop, std::vector<BufferId>& buffers) {
  const SteppedBody& body = *graph[loop].as<sized::SteppedLoop>()->body;
  for (int slot = 0; slot < std::ssize(body.slots); ++slot) {
    const NodeId result = loop + 1 + slot;
    const auto new_buffer = [&] {
      return add_temporary(program_, graph[result].dtype, graph[result].size());
    };
    if (buffers[result] < 0) buffers[result] = new_buffer();
    if (const std::optional<NodeId> first = body.slots[slot].first)
      buffers[*first] = is_passed_on(body, slot) ? new_buffer() : buffers[result];
  }
}

LoopStage Stager::stage_loop(const SizedGraph& graph, NodeId loop, const std::vector<BufferId>& buffers) {
  const SteppedBody& body = *graph[loop].as<sized::SteppedLoop>()->body;
  const bool is_while = !body.test.results.empty();
  LoopStage stage{.repeat = {.steps = body.steps,
                             .count = body.count ? buffers[*body.count] : -1,
                             .faults = graph[loop].can_fault() ? faults_ : -1},
                  .imports = collect(body.imports, [&](NodeId id) { return buffers[id]; }),
                  .why_not_lanes = body.why_not_lanes};
  if (graph[loop].communicates()) stage.repeat.with_ranks = graph[loop].origin;
  std::vector<BufferId> states;
  for (int slot = 0; slot < std::ssize(body.slots); ++slot) {
    const NodeId result = loop + 1 + slot;
    states.push_back(buffers[body.slots[slot].first.value_or(result)]);
    stage.repeat.results.push_back({states.back(), buffers[result]});
    stage.slots.insert(stage.slots.end(), {states.back(), buffers[result]});
  }
  const std::vector<BufferId> sources = concatenated(states, stage.imports);
  if (body.count) stage.imports.push_back(stage.repeat.count);
  if (is_while) {
    stage.repeat.condition = stage.slots.emplace_back(add_temporary(program_, DType::boolean, 1));
    stage.test = this->stage(body.test, sources, std::array{stage.repeat.condition});
  }
  const auto new_spare = [&](const SizedGraph::Result& result) {
    return add_temporary(program_, result.dtype, element_count(result.shape));
  };
  const std::vector<BufferId> spares = collect(body.graph.results, new_spare);
  stage.body = this->stage(body.graph, sources, spares, is_while && target_.is_gpu);

  std::vector<Overwrite> wishes;
  for (int slot = 0; slot < std::ssize(body.slots); ++slot) {
    // On a GPU, the end of a whole reduction can join the next kernel unless it overwrites what it reads.
    const auto reduces_to_it = [&](const Stage& own) {
      return target_.is_gpu && own.kernel && !own.kernel->reductions.empty() &&
             graph[loop + 1 + slot].shape.empty() && contains(own.writes(), spares[body.slots[slot].next]);
    };
    if (body.slots[slot].is_computed && std::none_of(stage.body.begin(), stage.body.end(), reduces_to_it))
      wishes.push_back({spares[body.slots[slot].next], states[last_in_line(body, slot)]});
  }
  const std::map<BufferId, BufferId> in_place = overwrite_where_safe(stage.body, wishes, false);
  for (int slot = 0; slot < std::ssize(body.slots); ++slot) {
    const SteppedBody::Slot& own = body.slots[slot];
    BufferId from = own.is_computed ? spares[own.next] : states[own.next];
    if (in_place.contains(from)) {
      from = in_place.at(from);
    } else if (own.is_computed) {
      stage.repeat.rotation.push_back({states[last_in_line(body, slot)], stage.slots.emplace_back(from)});
    }
    if (from != states[slot]) stage.repeat.rotation.push_back({from, states[slot]});
  }
  return stage;
}

}  // namespace symx
