// Chooses the lanes of a loop, and lowers it to its kernel.
#include "codegen/loops/lanes.hpp"

#include <algorithm>
#include <set>

#include "codegen/loops/lane_frame.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::size_t kMostOperands = 200;  // a GPU limits a kernel's arguments

struct Placement {
  BufferId buffer = 0;
  Sizes strides{};  // unless it is row-major
};

struct Lowered {
  std::map<std::pair<int, Indices>, Exprs> finals;
  bool repeats_state = false;  // within a lane
};

Lowered lower_loop(LaneKernel& shared, const LaneBody& body,
                   const std::function<Placement(int slot)>& placement_of) {
  LaneFrame frame(shared, body, nullptr);
  Lowered lowered;
  for (int slot = 1; slot < std::ssize(body.slots); ++slot) {
    if (!body.slots[slot].is_wanted) continue;
    const Sizes& shape = body.graph[body.slots[slot].value].shape;
    const bool is_state = body.slots[slot].first.has_value();
    auto [buffer, strides] = placement_of(slot);
    if (strides.empty()) strides = row_major_strides(concatenated(Sizes{body.slots[slot].rows}, shape));
    const Sizes within_row(strides.end() - std::ssize(shape), strides.end());
    std::optional<ExprId> row;
    if (!is_state)
      row =
          shared.builder.apply(Op::multiply, {shared.kernel.loops[0].step, shared.builder.index(strides[0])});
    for (const Indices& indices : shared.own_elements(shape)) {
      const Exprs value = is_state ? frame.final_value(slot, indices) : frame.output(slot, indices);
      if (is_state) lowered.finals[{slot, indices}] = value;
      if (buffer < 0) continue;
      std::vector<Store>& stores = is_state ? shared.kernel.stores : shared.kernel.loops[0].stores;
      stores = concatenated(std::move(stores), shared.builder.element_stores(
                                                   buffer, address_of(indices, within_row), value, row));
    }
  }
  frame.finish();
  lowered.repeats_state = frame.repeats_state();
  return lowered;
}

/// The largest lanes of any result, or of a check.
Sizes choose_lanes(const LaneBody& body, int whole_axes) {
  Sizes lanes;
  const auto consider = [&](const SizedNode& node) {
    const Sizes own = LaneKernel::lanes_of(node.shape, whole_axes);
    if (product(own).value() > product(lanes).value()) lanes = own;
  };
  for (const LaneBody::Slot& slot : body.slots) {
    if (slot.is_wanted) consider(body.graph[slot.value]);
  }
  for (const SizedNode& node : body.graph.nodes) {
    if (node.can_fault()) consider(node);
  }
  return lanes;
}

/// Throws an Obstacle, or returns nothing if the lanes would repeat each other's work and need not.
std::optional<sized::LaneLoop> try_lanes(const SizedGraph& outer, const std::shared_ptr<const LaneBody>& body,
                                         int whole_axes, bool may_repeat, const Target& target) {
  sized::LaneLoop plan{body, choose_lanes(*body, whole_axes), whole_axes};
  Kernel kernel{.domain = {plan.lanes}};
  ElementBuilder builder(kernel, 0);
  std::set<Evaluation> reads;
  const auto read = [&](const Evaluation& element) {
    reads.insert(element);
    return builder.load_element(element.node, outer[element.node].dtype,
                                address_of(element.indices, outer.strides_of(element.node)));
  };
  const auto memory = [&](NodeId id) {
    if (!contains(plan.memory, id)) plan.memory.push_back(id);
    return id;
  };
  // A lane that sums a long table by itself is only worth having among enough others to fill the machine.
  const bool is_crowded = product(plan.lanes).value() >= (target.is_gpu ? 1 << 14 : 64);
  LaneKernel shared(kernel, builder, {outer, read, memory}, whole_axes, is_crowded ? 1 << 16 : 256);
  const Lowered lowered = lower_loop(shared, *body, [](int) { return Placement(); });
  if (lowered.repeats_state && !may_repeat) return std::nullopt;
  for (const auto& [element, value] : lowered.finals) plan.held.insert(element);
  plan.reads.assign(reads.begin(), reads.end());
  return plan;
}

}  // namespace

LanePlan plan_lanes(const SizedGraph& outer, const std::shared_ptr<const LaneBody>& body,
                    const Target& target) {
  if (target.max_fusions == 0) return {std::nullopt, "max_fusions is 0"};
  if (body->graph.communicates()) return {std::nullopt, "it has collectives"};
  if (body->imports.size() + 2 * body->slots.size() > kMostOperands)
    return {std::nullopt, "it has too many arrays"};
  int rank = 0;
  for (const LaneBody::Slot& slot : body->slots)
    rank = std::max(rank, static_cast<int>(body->graph[slot.value].shape.size()));
  // First with a lane for every element. Then with each lane holding the tiny axes, from all of them to none.
  LanePlan plan;
  for (int attempt = -1; attempt <= rank && !plan.loop; ++attempt) {
    try {
      plan.loop = try_lanes(outer, body, attempt < 0 ? rank : attempt, attempt >= 0, target);
    } catch (const Obstacle& obstacle) {
      if (attempt <= 0) plan.obstacle = obstacle.reason;
    }
  }
  return plan;
}

std::map<Evaluation, Exprs> lower_lanes(const SizedGraph& outer, NodeId loop,
                                        const std::vector<BufferId>& buffers,
                                        const std::function<Exprs(const Evaluation&)>& read, Kernel& kernel,
                                        ElementBuilder& builder) {
  const sized::LaneLoop& plan = *outer[loop].as<sized::LaneLoop>();
  LaneKernel shared(kernel, builder, {outer, read, [&](NodeId id) { return buffers[id]; }}, plan.whole_axes,
                    kMaxElements);
  shared.most_exprs = SIZE_MAX;
  const auto placement_of = [&](int slot) {
    return Placement{buffers[loop + 1 + slot], outer[loop + 1 + slot].as<sized::Part>()->strides};
  };
  std::map<Evaluation, Exprs> held;
  for (const auto& [element, value] : lower_loop(shared, *plan.body, placement_of).finals)
    held[{loop + 1 + element.first, element.second}] = value;
  return held;
}

}  // namespace symx
