// Turns a loop into a sized one: a single kernel if its elements do not interact, and else a body to repeat.
#include <algorithm>
#include <numeric>

#include "codegen/loops/body.hpp"
#include "codegen/loops/lanes.hpp"
#include "codegen/sized/reads.hpp"
#include "codegen/sized/specializer.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

Shaped load_slot(SizedBuilder& builder, int slot, DType dtype, const Sizes& shape) {
  if (product(shape).is(0)) return {std::nullopt, shape, dtype};
  return builder.add(sized::Load{slot, row_major_strides(without_unit_axes(shape))}, dtype, shape);
}

/// Those of one row of an array.
std::vector<Shaped> row_positions(SizedBuilder& builder, const Shaped& position, const Sizes& row_shape) {
  std::vector<Shaped> positions{position};
  for (const IndexExpr& own : own_indices(row_shape))
    positions.push_back(builder.add(sized::Position{own}, DType::int64, row_shape));
  return positions;
}

Shaped reduce_whole(SizedBuilder& builder, const Shaped& lanes) {
  if (!lanes.node) return builder.fill({0, lanes.dtype}, {});
  std::vector<std::int64_t> axes(lanes.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return lanes.shape.empty() ? lanes : builder.reduce(Reducer::max, lanes, axes, {});
}

}  // namespace

class Specializer::LoopSpecializer {
 public:
  LoopSpecializer(Specializer& outer, const Node& node)
      : outer_(outer),
        builder_(outer.builder_),
        call_(outer.call_),
        node_(node),
        loop_(node),
        wanted_(call_.wanted[&node]) {
    values_.finals = collect(loop_.firsts, [&](const Var& first) { return outer.value_of(first); });
    for (std::size_t k = 0; k < loop_.firsts.size(); ++k) {
      if (values_.finals[k].node) states_.push_back(k);
    }
    for (const auto& [k, shape] : wanted_.stacks) {
      if (!product(shape).is(0)) outputs_.push_back(k);
    }
  }

  LoopValues run() {
    const bool has_no_lanes = product(call_.shapes.shape(loop_.count())).is(0) ||
                              product(call_.shapes.shape(loop_.condition())).is(0);
    if (has_no_lanes || call_.shapes.steps(node_) == Size(0)) {
      for (const std::size_t k : outputs_)
        values_.stacks[k] = builder_.fill({0, loop_.outputs[k].dtype()}, wanted_.stacks.at(k));
      return std::move(values_);
    }
    const std::size_t checks_before = call_.checks.size();
    std::shared_ptr<const LaneBody> body = lane_body();
    LanePlan plan = outer_.in_registers_ ? LanePlan{sized::LaneLoop{body}}
                                         : plan_lanes(outer_.sized_, body, call_.target);
    if (plan.loop) {
      add_lane_loop(std::move(*plan.loop));
    } else {
      call_.checks.resize(checks_before);
      add_stepped_loop(std::move(plan.obstacle));
    }
    return std::move(values_);
  }

 private:
  int slot_count() const { return static_cast<int>(1 + states_.size() + outputs_.size()); }

  void bind_parameters(Specializer& body) const {
    body.values_[&node_of(loop_.step())] = load_slot(body.builder_, 0, DType::int64, {});
    int slot = 1;
    for (std::size_t k = 0; k < loop_.currents.size(); ++k) {
      const Shaped& first = values_.finals[k];
      body.values_[&node_of(loop_.currents[k])] =
          load_slot(body.builder_, slot, first.dtype, call_.shapes.shape(loop_.currents[k]));
      slot += first.node.has_value();
    }
  }

  /// Adds the nodes of the results, after the loop's own.
  void add_results(NodeId loop) {
    int slot = 0;
    const auto result = [&](DType dtype, const Sizes& shape) {
      return builder_.add(sized::Part{slot++}, dtype, shape, {loop});
    };
    result(DType::int64, {});
    for (const std::size_t k : states_)
      values_.finals[k] = result(values_.finals[k].dtype, call_.shapes.shape(loop_.currents[k]));
    for (const std::size_t k : outputs_)
      values_.stacks[k] = result(loop_.outputs[k].dtype(), wanted_.stacks.at(k));
  }

  // ---- Lane loops ----

  std::shared_ptr<const LaneBody> lane_body() {
    Imports imports{slot_count(), {}};
    Specializer body(outer_, loop_.scope, imports, true);
    bind_parameters(body);
    body.convert_all(loop_.roots);
    LaneBody result{.slots = {{.value = 0, .is_wanted = false}}, .backwards = loop_.backwards};
    for (const std::size_t k : states_)
      result.slots.push_back(
          {*body.value_of(loop_.nexts[k]).node, values_.finals[k].node, 0, wanted_.finals.contains(k)});
    for (const std::size_t k : outputs_)
      result.slots.push_back({*body.value_of(loop_.outputs[k]).node, std::nullopt, wanted_.stacks.at(k)[0]});
    if (loop_.is_while())
      result.condition = body.value_of(loop_.condition()).node;
    else
      result.count = outer_.value_of(loop_.count()).node;
    result.graph = body.take();
    result.imports = std::move(imports.nodes);
    return std::make_shared<LaneBody>(std::move(result));
  }

  void add_lane_loop(sized::LaneLoop lanes) {
    std::vector<NodeId> operands =
        concatenated(std::vector{*outer_.value_of(loop_.count()).node}, lanes.body->imports);
    for (const std::size_t k : states_) operands.push_back(*values_.finals[k].node);
    add_results(*builder_.add(std::move(lanes), DType::boolean, {}, std::move(operands)).node);
  }

  // ---- Stepped loops ----

  void add_stepped_loop(std::string why_not_lanes) {
    SteppedBody result{.slots = std::vector<SteppedBody::Slot>(slot_count()),
                       .why_not_lanes = std::move(why_not_lanes)};
    Imports imports{slot_count(), {}};
    if (loop_.is_while()) {
      Specializer test(outer_, loop_.scope, imports, false);
      bind_parameters(test);
      test.convert_all(loop_.roots.first(1));
      test.add_result(reduce_whole(test.builder_, test.value_of(loop_.condition())));
      result.test = test.take();
    }
    std::vector<int> changed_in_place;
    for (int slot = 1; slot < slot_count(); ++slot) {
      if (slot > std::ssize(states_) || node_of(loop_.nexts[states_[slot - 1]]).is_one_of<Scatter>())
        changed_in_place.push_back(slot);
    }
    Specializer body(outer_, loop_.scope, imports, false, changed_in_place);
    bind_parameters(body);
    for (const std::size_t k : states_) body.note_overwriting(loop_.nexts[k], loop_.currents[k]);
    body.convert_all(loop_.roots.subspan(1));
    set_nexts(body, result);
    result.graph = body.take();
    result.imports = std::move(imports.nodes);
    std::vector<NodeId> operands = concatenated(set_start(result), result.imports);
    add_results(*builder_
                     .add(sized::SteppedLoop{std::make_shared<SteppedBody>(std::move(result))},
                          DType::boolean, {}, std::move(operands))
                     .node);
  }

  bool reads_step() const {
    const Vars nodes = nodes_within(loop_.scope, loop_.roots);
    return !outputs_.empty() ||
           std::any_of(nodes.begin(), nodes.end(), [&](const Var& var) { return same(var, loop_.step()); });
  }

  void set_nexts(Specializer& body, SteppedBody& result) const {
    SizedBuilder& builder = body.builder_;
    std::set<int> taken_over;
    const auto set_next = [&](int slot, Shaped value) {
      const SizedNode& node = builder.graph()[*value.node];
      const int source = node.is_one_of<sized::Load>() ? node.as<sized::Load>()->source : slot_count();
      const bool is_state = source < slot_count() && (source > 0 || slot == 0);
      if (is_state && taken_over.insert(source).second) {
        result.slots[slot] = {.is_computed = false, .next = source};
        return;
      }
      // A GPU runs on past the end of a while loop, with kernels that then do nothing. BLAS would not know.
      const std::optional<SizedGraph::Beneath> beneath = builder.graph().beneath_views(*value.node);
      if (loop_.is_while() && call_.target.is_gpu &&
          (!beneath || builder.graph()[beneath->node].is_one_of<sized::Product>()))
        value = builder.copy(value);
      result.slots[slot].next = static_cast<int>(builder.graph().results.size());
      body.add_result(value);
    };
    const Shaped step = body.value_of(loop_.step());
    int slot = 0;
    set_next(slot++, reads_step()
                         ? builder.apply(Op::add, {step, builder.number(loop_.backwards ? -1 : 1)}, {})
                         : step);
    for (const std::size_t k : states_) set_next(slot++, body.value_of(loop_.nexts[k]));
    for (const std::size_t k : outputs_) {
      const Shaped row = body.value_of(loop_.outputs[k]);
      const std::vector<Shaped> operands =
          concatenated(std::vector{load_slot(builder, slot, row.dtype, wanted_.stacks.at(k)), row},
                       row_positions(builder, step, row.shape));
      set_next(slot++, body.updater_.scatter({{std::nullopt, Repeats::never}, operands, row.shape, true}));
    }
  }

  /// Returns the outer nodes that this takes.
  std::vector<NodeId> set_start(SteppedBody& result) {
    std::vector<NodeId> operands;
    const auto own_copy = [&](const Shaped& value) {
      return operands.emplace_back(*builder_.copy(value).node);
    };
    const Shaped count = reduce_whole(builder_, outer_.value_of(loop_.count()));
    if (!loop_.is_while()) result.steps = call_.shapes.steps(node_);
    if (!loop_.is_while() && !result.steps) result.count = own_copy(count);
    if (reads_step())
      result.slots[0].first =
          own_copy(loop_.backwards ? builder_.apply(Op::subtract, {count, builder_.number(1)}, {})
                                   : builder_.number(0));
    for (std::size_t i = 0; i < states_.size(); ++i)
      result.slots[i + 1].first = own_copy(values_.finals[states_[i]]);
    return operands;
  }

  Specializer& outer_;
  SizedBuilder& builder_;
  Call& call_;
  const Node& node_;
  LoopView loop_;
  const Call::Wanted& wanted_;
  std::vector<std::size_t> states_;  // the entries that are not empty, as are the outputs
  std::vector<std::size_t> outputs_;
  LoopValues values_;
};

Specializer::LoopValues Specializer::convert_loop(const Node& node) {
  return LoopSpecializer(*this, node).run();
}

/// The views of an outer value are made again inside the body, where they cost nothing.
Shaped Specializer::import(const Var& var) {
  Shaped value = outer_->value_of(var);
  if (!value.node) return value;
  const SizedGraph& outside = outer_->sized_;
  std::optional<SizedGraph::Beneath> found = outside.beneath_views(*value.node);
  const bool needs_no_memory =
      found && outside[found->node].is_leaf() && !outside[found->node].is_one_of<sized::Load>();
  if (!needs_no_memory && !outside.locate(*value.node))
    found = outside.beneath_views(*outer_->builder_.copy(value).node);
  const SizedNode& base = outside[found->node];
  auto op = base.op;
  if (!needs_no_memory) {
    std::vector<NodeId>& nodes = imports_->nodes;
    if (!contains(nodes, found->node)) nodes.push_back(found->node);
    const auto place = static_cast<int>(std::find(nodes.begin(), nodes.end(), found->node) - nodes.begin());
    op = sized::Load{imports_->first_source + place, outside.strides_of(found->node)};
  }
  return builder_.reindex(builder_.add(std::move(op), base.dtype, base.shape), found->indices, value.shape);
}

Shaped Specializer::row(const Shaped& array, const Shaped& position, const Sizes& shape) {
  if (!array.node) return builder_.fill({0, array.dtype}, shape);
  if (array.shape[0].is(1)) return {array.node, shape, array.dtype};
  if (in_registers_) return builder_.add(sized::Row{}, array.dtype, shape, {*array.node, *position.node});
  return build_gather(builder_, array, row_positions(builder_, position, shape), shape);
}

}  // namespace symx
