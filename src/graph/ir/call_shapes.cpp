// The shape of every node at one call.
#include "graph/ir/call_shapes.hpp"

#include <algorithm>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ir/same_shape.hpp"

namespace symx {

CallShapes::CallShapes(const Graph& graph, std::span<const Binding> bindings, bool clamps_indices)
    : clamps_indices_(clamps_indices) {
  for (std::size_t i = 0; i < bindings.size(); ++i) bindings_[&node_of(graph.variables[i])] = bindings[i];
  const Vars order = topological_order(graph.roots());
  for (const Var& var : order) visit(node_of(var));
  // Once more, so that an equality found late holds for the early nodes too.
  if (!replaced_.empty()) {
    for (const Var& var : order) visit(node_of(var));
  }
}

void CallShapes::add(const Var& root) {
  const auto edges = [&](const Node& node) {
    return facts_.contains(&node) ? std::span<const Var>() : node.operands;
  };
  for (const Var& var : topological_order({root}, edges)) {
    if (!facts_.contains(&node_of(var))) visit(node_of(var));
  }
}

void CallShapes::visit(const Node& node) {
  Facts facts{.shape = infer(node)};
  if (node.on_host) facts.value = host_value(node);
  if (facts.value) {
    const std::span<const Var> operands = node.data_operands();
    facts.moves = node.is_variable()
                      ? bindings_.at(&node).moves
                      : std::any_of(operands.begin(), operands.end(), [&](const Var& v) { return moves(v); });
  }
  if (facts.value && !facts.moves && node.dtype == DType::int64 && facts.value->as<std::int64_t>() >= 0) {
    facts.size = host_size(node, facts.value->as<std::int64_t>());
  }
  facts_[&node] = std::move(facts);
}

std::optional<Scalar> CallShapes::host_value(const Node& node) const {
  if (const auto* constant = node.as<Literal>()) return constant->value;
  if (const auto* extent = node.as<Extent>()) return Scalar(shape(node.operands[0])[extent->axis].value());
  if (node.as<Input>() != nullptr) return bindings_.at(&node).value;
  std::vector<Scalar> operands;
  for (const Var& operand : node.operands) {
    if (!value(operand)) return std::nullopt;
    operands.push_back(*value(operand));
  }
  return node.as<Map>()->compute(operands);
}

Size CallShapes::host_size(const Node& node, std::int64_t value) {
  if (node.as<Literal>() != nullptr || value <= 1) return value;
  if (const auto* extent = node.as<Extent>()) return shape(node.operands[0])[extent->axis];
  // Products stay exact, because a reshape to (a * b, c) then needs no division.
  if (node.is(Op::multiply) && value < std::int64_t{1} << 48) {
    const std::optional<Size>& a = facts_.at(&node_of(node.operands[0])).size;
    const std::optional<Size>& b = facts_.at(&node_of(node.operands[1])).size;
    if (a && b && a->value() <= value && b->value() <= value) return *a * *b;
  }
  // So does an extent with a number added, which then lines up with that extent's slices and pads.
  if ((node.is(Op::add) || node.is(Op::subtract)) && literal_value(node.operands[1]) != nullptr) {
    if (const std::optional<Size>& a = facts_.at(&node_of(node.operands[0])).size)
      return *a + (value - a->value());
  }
  return derived(node, value);
}

Size CallShapes::extent(const Var& var) {
  const Facts& facts = facts_.at(&node_of(var));
  ensure(facts.value.has_value(), "an extent has no value at the call");
  return facts.size.value_or(facts.value->as<std::int64_t>());
}

Sizes CallShapes::variable_shape(const Node& node, const Shape& declared) {
  const Shape& actual = bindings_.at(&node).shape;
  Sizes sizes;
  for (std::size_t axis = 0; axis < actual.size(); ++axis) {
    const bool compiled_in = declared[axis] != dynamic || (axis > 0 && actual[axis] <= kTinyExtent);
    sizes.push_back(compiled_in ? actual[axis] : symbol(node, static_cast<int>(axis), actual[axis]));
  }
  return sizes;
}

Size CallShapes::symbol(const Node& node, int slot, std::int64_t value) {
  if (value <= 1) return value;
  const auto [found, is_new] = symbols_.try_emplace({node.serial, slot});
  found->second = is_new ? fresh(value) : resolve(found->second);
  return found->second;
}

Size CallShapes::resolve(Size size) const {
  while (const auto symbol = size.as_symbol()) {
    const auto found = replaced_.find(symbol->id);
    if (found == replaced_.end()) break;
    size = found->second;
  }
  return size;
}

void CallShapes::equate(const Size& a, const Size& b) {
  Size kept = resolve(a);
  Size dropped = resolve(b);
  const auto is_older = [](const Size& x, const Size& y) {
    return x.is_constant() || (x.as_symbol() && y.as_symbol() && x.as_symbol()->id < y.as_symbol()->id);
  };
  if (is_older(dropped, kept)) std::swap(kept, dropped);
  if (dropped.as_symbol() && is_older(kept, dropped)) replaced_.emplace(dropped.as_symbol()->id, kept);
}

AxisSlice::Range CallShapes::moving_range(const Node& node, const AxisSlice::Range& now,
                                          std::int64_t extent) {
  const auto [found, is_new] = offset_symbols_.try_emplace(node.serial);
  if (is_new) {
    found->second = Size(Size::Symbol{next_symbol_++, extent - 1, static_cast<int>(offsets_.size())});
    offsets_.push_back(now.first.value());
    assumptions_.push_back(now.count.value());
  }
  return {found->second, derived(node, now.count.value())};
}

std::optional<bool> CallShapes::outcome(const Var& condition) {
  if (!value(condition)) return std::nullopt;
  const bool holds = value(condition)->as<bool>();
  if (moves(condition)) assumptions_.push_back(holds);
  return holds;
}

std::optional<std::int64_t> CallShapes::trip_count(const Node& loop) {
  const Var& count = LoopView(loop).count();
  if (!value(count)) return std::nullopt;
  const auto number = value(count)->as<std::int64_t>();
  const Size::Symbol symbol{next_symbol_, LoopView::kUnbounded, static_cast<int>(offsets_.size())};
  if (moves(count) && offset_symbols_.try_emplace(loop.serial, symbol).second) {
    ++next_symbol_;
    offsets_.push_back(number);
  }
  return number;
}

std::optional<Size> CallShapes::steps(const Node& loop) const {
  const Var& count = LoopView(loop).count();
  if (!value(count)) return std::nullopt;
  return moves(count) ? offset_symbols_.at(loop.serial) : Size(value(count)->as<std::int64_t>());
}

std::vector<Need> find_needs(const Graph& graph) {
  Vars moving;
  Vars extents;
  const auto note = [](Vars& list, std::span<const Var> scalars) {
    std::copy_if(scalars.begin(), scalars.end(), std::back_inserter(list),
                 [](const Var& v) { return node_of(v).on_host; });
  };
  for (const Var& var : topological_order(graph.roots())) {
    const Node& node = node_of(var);
    const std::span<const Var> x = node.operands;
    if (node.is_one_of<AxisSlice, Require>()) note(moving, x.subspan(1));
    if (node.is_one_of<Loop>() || (node.is_one_of<Choice>() && !same_shape(x[1], x[2])))
      note(moving, x.first(1));
    if (node.is_one_of<Iota>()) note(extents, x.first(1));
    if (node.is_one_of<Routine>()) note(extents, x.subspan(node.data_operands().size()));
    if (node.is_one_of<Broadcast, Reshape, Stacked>()) note(extents, x.subspan(1));
    // Such a count may size a tape, or the values that a loop scatters.
    if (node.is_one_of<Loop>() &&
        std::any_of(LoopView(node).nexts.begin(), LoopView(node).nexts.end(),
                    [](const Var& next) { return node_of(next).is_one_of<Scatter>(); }))
      note(extents, x.first(1));
    if (node.is_one_of<Recall>()) note(extents, node_of(x[0]).operands.first(1));
  }
  NodeMap<Need> needs;
  for (const Var& var : topological_order(moving, Edges::data)) needs[&node_of(var)] = Need::moving;
  for (const Var& var : topological_order(extents, Edges::data)) needs[&node_of(var)] = Need::extents;
  return collect(graph.variables, [&](const Var& variable) { return needs[&node_of(variable)]; });
}

}  // namespace symx
