// Lowers the body of a lane loop on demand.
#include "codegen/loops/lane_frame.hpp"

#include <algorithm>

#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::size_t kMostRegisters = 160;  // of one loop

}  // namespace

LaneFrame::LaneFrame(LaneKernel& shared, const LaneBody& body, LaneFrame* outer)
    : shared_(shared),
      builder_(shared.builder),
      body_(body),
      graph_(body.graph),
      outer_(outer),
      loop_(shared.add_loop()),
      lane_shape_(body.count ? outer_graph()[*body.count].shape : graph_[*body.condition].shape) {
  shared.kernel.loops[loop_].backwards = body.backwards;
}

// ---- Values ----

Exprs LaneFrame::outer_value(NodeId id, const Indices& indices) {
  if (outer_ != nullptr) return outer_->value({id, indices});
  const SizedGraph& graph = shared_.outside.graph;
  if (graph[id].is_view() && graph[graph[id].operands[0]].shape.empty())
    return shared_.outside.read({graph[id].operands[0], {}});
  if (!shared_.is_computed(axes_of(indices))) return shared_.outside.read({id, indices});
  const auto [address, offset] = shared_.split(address_of(indices, graph.strides_of(id)));
  return builder_.load_element(shared_.outside.memory(id), graph[id].dtype, address, offset);
}

BufferId LaneFrame::memory_of(NodeId id) const {
  const auto* load = graph_[id].as<sized::Load>();
  require(load != nullptr && load->source >= std::ssize(body_.slots),
          "it indexes an array that changes by data");
  const NodeId import = body_.imports[load->source - body_.slots.size()];
  return outer_ != nullptr ? outer_->memory_of(import) : shared_.outside.memory(import);
}

Exprs LaneFrame::value(const Evaluation& root) {
  for (std::vector<Evaluation> stack{root}; !stack.empty();) {
    const Evaluation element = stack.back();
    const SizedNode& node = graph_[element.node];
    require(!node.is_one_of<sized::Scatter, sized::Product>(), "it has a scatter or a large product");
    require(!node.is_one_of<sized::Part>() || graph_[node.operands[0]].is_loop(), "it calls a library");
    require(shared_.kernel.exprs.size() < shared_.most_exprs && values_.size() / 8 < shared_.most_exprs,
            "its body is too long");
    const bool asks_itself = graph_.needs_loop(node) || node.is_one_of<Prefix, sized::Row, sized::Part>();
    const std::vector<Evaluation> operands = asks_itself || values_.contains(element)
                                                 ? std::vector<Evaluation>()
                                                 : operands_of(graph_, {}, element);
    const std::size_t depth = stack.size();
    std::copy_if(operands.rbegin(), operands.rend(), std::back_inserter(stack),
                 [&](const Evaluation& e) { return !values_.contains(e); });
    if (stack.size() > depth) continue;
    stack.pop_back();
    if (!values_.contains(element)) values_.emplace(element, compute(element, operands));
  }
  return values_.at(root);
}

Exprs LaneFrame::compute(const Evaluation& element, const std::vector<Evaluation>& operands) {
  const SizedNode& node = graph_[element.node];
  const Indices& indices = element.indices;
  if (const auto* source = node.as<sized::Load>()) return load(source->source, indices);
  if (const auto* position = node.as<sized::Position>())
    return {shared_.number(position->value.substitute(indices))};
  if (const auto* guard = node.as<sized::Inside>();
      guard != nullptr && shared_.is_computed(axes_of(indices))) {
    const auto unsigned_number = [&](const IndexExpr& index) {
      return builder_.cast(shared_.number(index), DType::uint64);
    };
    return {builder_.apply(
        Op::less, {unsigned_number(guard->position.substitute(indices)), unsigned_number(guard->extent)})};
  }
  if (node.is_leaf()) return builder_.leaf(node, indices, -1 - element.node * 64 - loop_);
  if (node.is_one_of<sized::Part>()) return inner_result(node, indices);
  if (graph_.needs_loop(node)) return reduce_in_loop(element);
  if (node.is_one_of<Prefix>()) return running_total(element);
  if (node.is_one_of<sized::Row>()) {
    const IndexExpr row =
        shared_.computed_index(value({node.operands[1], {}})[0], graph_[node.operands[0]].shape[0]);
    return value({node.operands[0], concatenated(Indices{row}, indices)});
  }
  std::vector<Exprs> x = collect(operands, [&](const Evaluation& operand) { return values_.at(operand); });
  if (const auto* gather = node.as<sized::Gather>()) {
    const auto [address, offset] = shared_.split(gather->address.substitute(indices));
    return builder_.load_element(memory_of(node.operands[0]), node.dtype, address,
                                 offset ? builder_.apply(Op::add, {*offset, x[0][0]}) : x[0][0]);
  }
  // A check stays in its loop, which may take no step.
  if (node.can_fault()) x[0].push_back(shared_.kernel.loops[loop_].step);
  return builder_.combine_operands(node, std::move(x));
}

Exprs LaneFrame::load(int source, const Indices& indices) {
  if (source == 0) return {shared_.kernel.loops[loop_].step};
  if (source >= std::ssize(body_.slots))
    return outer_value(body_.imports[source - body_.slots.size()], indices);
  return collect(registers(source, indices),
                 [&](int number) { return shared_.kernel.loops[loop_].registers[number].current; });
}

/// Over a table that the lanes share, or over anything else that is not state.
Exprs LaneFrame::reduce_in_loop(const Evaluation& element) {
  const SizedNode& node = graph_[element.node];
  const auto& [reducer, axes] = *node.as<sized::Reduce>();
  const Size length = graph_.reduced_extents(node)[0];
  require(axes.size() == 1 && length.value() <= shared_.longest_reduction, "it reduces over many elements");
  const int loop = shared_.add_loop();
  const ExprId step = shared_.kernel.loops[loop].step;
  Indices indices = element.indices;
  indices.insert(indices.begin() + axes[0], shared_.computed_index(step, length));
  Exprs term = value({node.operands[0], indices});
  const DType dtype = builder_.dtype(term[0]);
  const bool widens = reducer == Reducer::sum && dtype == DType::float32;
  for (ExprId& part : term) part = builder_.cast(part, widens ? DType::float64 : dtype);
  if (finds_position(reducer)) term.push_back(step);
  Exprs state;
  for (const Scalar& first : shared_.kernel.initial_state({reducer, term})) {
    const int number = shared_.add_register(loop, builder_.literal(first), element.indices);
    state.push_back(shared_.kernel.loops[loop].registers[number].current);
  }
  const Exprs next = builder_.combine(reducer, state, term);
  shared_.kernel.loops[loop].count = builder_.index(length);
  for (int k = 0; k < std::ssize(next); ++k) {
    shared_.kernel.loops[loop].registers[k].next = next[k];
    state[k] = shared_.final_value(loop, k);
  }
  if (finds_position(reducer)) return {state.back()};
  return collect(state, [&](ExprId part) { return builder_.cast(part, dtype); });
}

/// Along a tiny axis.
Exprs LaneFrame::running_total(const Evaluation& element) {
  const SizedNode& node = graph_[element.node];
  const auto [reducer, axis] = *node.as<Prefix>();
  const IndexExpr& position = element.indices[axis];
  require(position.terms().empty() && position.offset().is_constant() &&
              node.shape[axis].value() <= 2 * kTinyExtent,
          "it has a long running total");
  Exprs last = value({node.operands.back(), element.indices});
  if (position == IndexExpr()) return last;
  Evaluation previous = element;
  previous.indices[axis] = position - Size(1);
  const Exprs before = value(previous);
  if (reducer != Reducer::recurrence) return builder_.combine(reducer, before, last);
  return builder_.sum(builder_.product(value({node.operands[0], element.indices}), before), last);
}

// ---- Inner loops ----

LaneFrame& LaneFrame::inner(NodeId loop) {
  return inner_.try_emplace(loop, shared_, *graph_[loop].as<sized::LaneLoop>()->body, this).first->second;
}

Exprs LaneFrame::inner_result(const SizedNode& result, const Indices& indices) {
  LaneFrame& frame = inner(result.operands[0]);
  const int slot = result.as<sized::Part>()->slot;
  const LaneBody::Slot& own = frame.body_.slots[slot];
  if (own.first) return frame.final_value(slot, indices);
  return own.rows.is(1) ? frame.taped(slot, {}, indices)
                        : frame.taped(slot, indices[0], {indices.begin() + 1, indices.end()});
}

Exprs LaneFrame::taped(int slot, const IndexExpr& row, const Indices& indices) {
  require((row.axes() & shared_.kernel.domain.all()) == 0 && !shared_.is_computed(axes_of(indices)),
          "its lanes share an inner loop's outputs");
  if (!tapes_.contains({slot, indices})) {
    std::vector<int> numbers;
    for (const ExprId part : output(slot, indices)) {
      std::vector<KernelLoop::Tape>& tapes = shared_.kernel.loops[loop_].tapes;
      numbers.push_back(static_cast<int>(tapes.size()));
      tapes.push_back({part, body_.slots[slot].rows});
    }
    tapes_[{slot, indices}] = numbers;
  }
  return collect(tapes_.at({slot, indices}), [&](int number) {
    const Expr taped = shared_.kernel[shared_.kernel.loops[loop_].tapes[number].value];
    return builder_.add({.kind = Expr::kTaped,
                         .dtype = taped.dtype,
                         .operands = {shared_.number(row), shared_.end_of(loop_)},
                         .source = loop_,
                         .part = number,
                         .index = shared_.with_axes_of(indices)});
  });
}

// ---- State ----

/// Where lanes stop at their own times, all that one keeps must be of one such lane.
void LaneFrame::require_own_lane(const Sizes& shape, const Indices& indices) {
  const auto rank = std::ssize(lane_shape_);
  require(
      std::ssize(shape) >= rank && values_of({shape.begin(), shape.begin() + rank}) == values_of(lane_shape_),
      "it has state that is not that of one lane");
  if (!lane_) lane_.emplace(indices.begin(), indices.begin() + rank);
  require(std::equal(lane_->begin(), lane_->end(), indices.begin()) && !shared_.is_computed(axes_of(*lane_)),
          "its elements interact");
}

const std::vector<int>& LaneFrame::registers(int slot, const Indices& indices) {
  if (const auto found = registers_.find({slot, indices}); found != registers_.end()) return found->second;
  const auto is_plain = [](const IndexExpr& index) { return index.terms().empty() || index.as_axis(); };
  require(std::all_of(indices.begin(), indices.end(), is_plain) && !shared_.is_computed(axes_of(indices)),
          "its elements interact");
  require(registers_.size() < kMostRegisters, "each element depends on too many others");
  const NodeId first = *body_.slots[slot].first;
  require_own_lane(outer_graph()[first].shape, indices);
  unclosed_.emplace_back(slot, indices);
  return registers_[{slot, indices}] = collect(outer_value(first, indices), [&](ExprId part) {
           return shared_.add_register(loop_, part, indices);
         });
}

void LaneFrame::close_registers() {
  while (!unclosed_.empty()) {
    const Element element = std::move(unclosed_.back());
    unclosed_.pop_back();
    const Exprs next = value({body_.slots[element.first].value, element.second});
    for (std::size_t part = 0; part < next.size(); ++part)
      shared_.kernel.loops[loop_].registers[registers_.at(element)[part]].next = next[part];
  }
}

Exprs LaneFrame::final_value(int slot, const Indices& indices) {
  return collect(registers(slot, indices), [&](int number) { return shared_.final_value(loop_, number); });
}

Exprs LaneFrame::output(int slot, const Indices& indices) {
  require_own_lane(graph_[body_.slots[slot].value].shape, indices);
  return value({body_.slots[slot].value, indices});
}

bool LaneFrame::repeats_state() const {
  const auto same_slot = [](const auto& a, const auto& b) { return a.first.first == b.first.first; };
  return std::adjacent_find(registers_.begin(), registers_.end(), same_slot) != registers_.end() ||
         std::any_of(inner_.begin(), inner_.end(),
                     [](const auto& entry) { return entry.second.repeats_state(); });
}

/// It may be called again, once an outer loop's later registers have asked for more.
std::optional<ExprId> LaneFrame::finish() {
  std::optional<ExprId> passed;
  const auto include = [&](ExprId holds) {
    passed = passed ? builder_.apply(Op::bit_and, {*passed, holds}) : holds;
  };
  Exprs effects;
  for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
    const SizedNode& node = graph_[id];
    if (!node.can_fault()) continue;
    if (node.is_loop()) effects.push_back(shared_.end_of(inner(id).loop_));
    for (const Indices& indices :
         node.is_loop() ? std::vector<Indices>() : shared_.own_elements(node.shape)) {
      const Expr check = shared_.kernel[effects.emplace_back(value({id, indices})[0])];
      include(builder_.apply(Op::less, {check.operands[0], builder_.index(check.extent)}));
      include(builder_.apply(Op::less_equal, {builder_.index(check.extent * -1), check.operands[0]}));
    }
  }
  close_registers();
  if (!lane_) {
    const std::vector<Indices> lanes = shared_.own_elements(lane_shape_);
    require(lanes.size() == 1, "it has state that is not that of one lane");
    lane_ = lanes[0];
  }
  const ExprId bound =
      body_.count ? outer_value(*body_.count, *lane_)[0] : value({*body_.condition, *lane_})[0];
  for (std::size_t known = SIZE_MAX; known != values_.size() || !unclosed_.empty();) {
    close_registers();
    known = values_.size();
    for (auto& [id, frame] : inner_) {
      if (const std::optional<ExprId> inner_passed = frame.finish()) include(*inner_passed);
    }
  }

  // After a bad index a while loop might never end, so it stops.
  if (passed && !passed_register_)
    passed_register_ = shared_.add_register(loop_, builder_.literal(Scalar(true)),
                                            identity_indices(shared_.kernel.domain.extents));
  KernelLoop& loop = shared_.kernel.loops[loop_];
  loop.effects = effects;
  (body_.count ? loop.count : loop.condition) = bound;
  if (!passed) return std::nullopt;
  KernelLoop::Register& so_far = loop.registers[*passed_register_];
  so_far.next = builder_.apply(Op::bit_and, {so_far.current, *passed});
  if (loop.condition) loop.condition = builder_.apply(Op::bit_and, {bound, so_far.current});
  return shared_.final_value(loop_, *passed_register_);
}

}  // namespace symx
