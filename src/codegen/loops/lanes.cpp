// Chooses the lanes of a loop, and lowers it to its kernel.
#include "codegen/loops/lanes.hpp"

#include <algorithm>
#include <set>

#include "codegen/loops/lane_frame.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kMostOwnElements = 64;  // of one array
constexpr std::size_t kMostLoops = 64;
constexpr std::size_t kMostOperands = 200;  // a GPU limits a kernel's arguments

bool fits_one_lane(const Size& extent) { return extent.is_constant() && extent.value() <= 2 * kTinyExtent; }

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

Sizes LaneKernel::lanes_of(const Sizes& shape, int whole_axes) {
  Sizes lanes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis < whole_axes || !fits_one_lane(shape[axis])) lanes.push_back(shape[axis]);
  }
  return lanes;
}

/// Any way of lining its axes up with the lanes gives right results.
std::vector<Indices> LaneKernel::own_elements(const Sizes& shape) const {
  const Sizes& lanes = kernel.domain.extents;
  std::vector<Indices> elements(1);
  AxisSet taken = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    std::vector<int> free =
        kernel.domain.axes_in(axis < whole_axes_ || !fits_one_lane(shape[axis]) ? ~taken : 0);
    std::erase_if(free, [&](int lane) { return lanes[lane].value() != shape[axis].value(); });
    std::stable_partition(free.begin(), free.end(), [&](int lane) { return lanes[lane] == shape[axis]; });
    Indices choices;
    if (!free.empty()) {
      taken |= bit(free[0]);
      choices = {IndexExpr::axis(free[0], lanes[free[0]])};
    } else {
      LaneFrame::require(
          fits_one_lane(shape[axis]) && std::ssize(elements) * shape[axis].value() <= kMostOwnElements,
          "its arrays do not line up");
      for (std::int64_t i = 0; i < shape[axis].value(); ++i) choices.emplace_back(i);
    }
    for (const Indices& before : std::exchange(elements, {})) {
      for (const IndexExpr& index : choices) elements.push_back(concatenated(before, Indices{index}));
    }
  }
  return elements;
}

IndexExpr LaneKernel::computed_index(ExprId number, const Size& extent) {
  if (!contains(computed_, number)) computed_.push_back(number);
  const auto axis = std::ssize(kernel.domain.extents) +
                    (std::find(computed_.begin(), computed_.end(), number) - computed_.begin());
  LaneFrame::require(axis < 64, "it has too many inner loops");
  return IndexExpr::axis(static_cast<int>(axis), extent);
}

std::pair<IndexExpr, std::optional<ExprId>> LaneKernel::split(const IndexExpr& index) {
  Indices without = identity_indices(kernel.domain.extents);
  std::optional<ExprId> sum;
  for (const ExprId number : computed_) {
    const std::optional<Size> stride = index.stride(static_cast<int>(without.size()));
    LaneFrame::require(stride.has_value(), "it reads an array at positions that are not evenly spaced");
    without.emplace_back();
    if (*stride == 0) continue;
    const ExprId term = *stride == 1 ? number : builder.apply(Op::multiply, {number, builder.index(*stride)});
    sum = sum ? builder.apply(Op::add, {*sum, term}) : term;
  }
  return {index.substitute(without), sum};
}

ExprId LaneKernel::number(const IndexExpr& index) {
  const auto [rest, sum] = split(index);
  if (!sum) return builder.index(rest);
  return rest == IndexExpr() ? *sum : builder.apply(Op::add, {*sum, builder.index(rest)});
}

int LaneKernel::add_loop() {
  const auto loop = static_cast<int>(kernel.loops.size());
  LaneFrame::require(kernel.loops.size() < kMostLoops, "it has too many inner loops");
  kernel.loops.push_back({builder.add({.kind = Expr::kStep, .dtype = DType::int64, .source = loop})});
  return loop;
}

IndexExpr LaneKernel::with_axes_of(const Indices& indices) const {
  const Indices axes = kernel.domain.indices_of(axes_of(indices));
  return address_of(axes, Sizes(axes.size(), 1));
}

int LaneKernel::add_register(int loop, ExprId first, const Indices& varying) {
  const auto number = static_cast<int>(kernel.loops[loop].registers.size());
  const ExprId current = builder.add({.kind = Expr::kRegister,
                                      .dtype = builder.dtype(first),
                                      .source = loop,
                                      .part = number,
                                      .index = with_axes_of(varying)});
  kernel.loops[loop].registers.push_back({current, first, current});
  return number;
}

ExprId LaneKernel::final_value(int loop, int number) {
  Expr expr = kernel[kernel.loops[loop].registers[number].current];
  expr.kind = Expr::kFinal;
  return builder.add(std::move(expr));
}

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
