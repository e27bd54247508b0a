// Keeps every position in a graph from a file within its array.
#include <map>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ops/build.hpp"
#include "graph/untrusted/untrusted.hpp"

namespace symx {
namespace {

/// Passes recurse as deep as loops are nested.
constexpr std::size_t kDeepestNesting = 256;

/// The node whose elements these are, in some arrangement.
const Node& source_of(const Var& var) {
  const Node* node = &node_of(var);
  while (node->is_marker() || node->is_one_of<Permute, Broadcast, Reshape, Require>())
    node = &node_of(node->operands[0]);
  return *node;
}

struct Axis {
  Var array;
  int number;
};

/// From `first` to the last that the axis has, counting so.
Var clamped(const Var& positions, std::int64_t first, const Axis& axis) {
  const Var extent = make_node(Extent{axis.number}, {axis.array});
  const Var last = make_map(Op::add, {extent, integer(first - 1)});
  return make_map(Op::minimum, {make_map(Op::maximum, {positions, integer(first)}), last});
}

/// The axis, if the node is what `clamped` makes. A graph that is saved again then gets no second clamp.
std::optional<Axis> clamp_of(const Node& node, std::int64_t first) {
  const auto has = [](const Node& map, Op op, std::int64_t number) {
    return map.is(op) && literal_value(map.operands[1]) != nullptr &&
           *literal_value(map.operands[1]) == Scalar(number);
  };
  if (!node.is(Op::minimum) || !has(node_of(node.operands[0]), Op::maximum, first) ||
      !has(node_of(node.operands[1]), Op::add, first - 1))
    return std::nullopt;
  const Node& extent = node_of(node_of(node.operands[1]).operands[0]);
  if (!extent.is_one_of<Extent>()) return std::nullopt;
  return Axis{extent.operands[0], extent.as<Extent>()->axis};
}

/// An axis within which the positions lie by construction.
std::optional<Axis> range_of(const Var& positions) {
  const Node& node = source_of(positions);
  if (const auto* check = node.as<CheckIndex>()) return Axis{node.operands[1], check->axis};
  if (const auto* slice = node.as<AxisSlice>(); slice != nullptr && slice->gives_positions)
    return Axis{node.operands[0], slice->axis};
  if (const Node* count = node.is_one_of<Iota>() ? &node_of(node.operands[0]) : nullptr;
      count != nullptr && count->is_one_of<Extent>())
    return Axis{count->operands[0], count->as<Extent>()->axis};
  return clamp_of(node, 0);
}

/// The same for pivots, which count from 1.
std::optional<Axis> range_of_pivots(const Var& pivots) {
  const Node& node = source_of(pivots);
  if (node.is(RoutineSpec::kLu) && node.as<Routine>()->entry == 1)
    return Axis{node.operands[0], node.operands[0].rank() - 1};
  if (!node.is(Op::cast) || node.dtype != DType::int32) return std::nullopt;
  return clamp_of(node_of(node.operands[0]), 1);
}

bool takes_pivots(const Routine* routine) {
  return routine != nullptr &&
         (routine->spec->kind == RoutineSpec::kSolve || routine->spec->kind == RoutineSpec::kInverse);
}

class RangeCheck {
 public:
  RangeCheck(const Vars& nodes, CallShapes& shapes) : shapes_(shapes) {
    for (const Var& var : nodes) {
      if (node_of(var).is_one_of<Loop>()) note_parameters(LoopView(var));
    }
  }

  void visit(const Var& var) {
    const Node& node = node_of(var);
    const std::span<const Var> x = node.operands;
    if (node.is_one_of<Gather, Scatter>()) check_positions(var);
    if (node.is_one_of<Routine>()) check_routine_extents(node, shapes_);
    if (takes_pivots(node.as<Routine>())) {
      const Var& pivots = node.data_operands().last(2)[0];
      demand(extent_of(range_of_pivots(pivots)) == extent_of(Axis{pivots, pivots.rank() - 1}),
             "pivots are out of range");
    }
    if (node.is_one_of<Prefix>())
      demand(shape(x.front()) == shape(x.back()), "a recurrence's operands differ in shape");
    if (node.is_one_of<Search>()) {
      const Shape tables = shape(x[0]);
      demand(std::equal(tables.begin(), tables.end() - 1, shape(x[1]).begin()),
             "the values do not fit the table");
    }
    if (node.is_one_of<Loop>()) check_state(LoopView(node));
    if (node.is_one_of<Stacked>())
      demand(steps_of(LoopView(x[0])) == shape(var)[0], "a loop's steps and rows differ");
    if (node.is_one_of<Row>()) demand(steps_of(x[1]) <= shape(x[0])[0], "a loop has more steps than rows");
    if (node.is_one_of<Recall>()) {
      const std::int64_t steps = steps_of(x[1]);
      demand(steps == LoopView::kUnbounded || steps <= steps_of(LoopView(x[0])),
             "a loop recalls steps that were not taken");
    }
  }

 private:
  static constexpr std::int64_t kNoStep = -1;

  Shape shape(const Var& var) const { return values_of(shapes_.shape(var)); }
  std::int64_t extent_of(const std::optional<Axis>& axis) const {
    demand(axis.has_value(), "a position may be out of range");
    return axis ? shape(axis->array)[axis->number] : 0;
  }

  std::int64_t steps_of(const LoopView& loop) const {
    const std::optional<Scalar>& count = shapes_.value(loop.count());
    return count ? count->as<std::int64_t>() : LoopView::kUnbounded;
  }

  /// Of the loop whose step this is.
  std::int64_t steps_of(const Var& step) const {
    const auto* parameter = node_of(step).as<Parameter>();
    const auto found = parameter != nullptr ? steps_.find(parameter->identity) : steps_.end();
    demand(found != steps_.end() && found->second != kNoStep, "a position is no loop's step");
    return found->second;
  }

  /// A derivative may have a copy of a loop, with the same parameters.
  void note_parameters(const LoopView& loop) {
    for (const Var& var : loop.parameters) {
      const std::int64_t steps = same(var, loop.step()) ? steps_of(loop) : kNoStep;
      const auto known = steps_.try_emplace(node_of(var).as<Parameter>()->identity, steps).first;
      demand(known->second == steps, "two loops disagree about a parameter");
    }
  }

  void check_state(const LoopView& loop) const {
    for (std::size_t k = 0; k < loop.firsts.size(); ++k)
      demand(shape(loop.currents[k]) == shape(loop.firsts[k]), "a parameter has the wrong shape");
  }

  void check_positions(const Var& var) const {
    const Node& node = node_of(var);
    const Shape array = shape(node.operands[0]);
    const std::span<const Var> positions = node.operands.last(array.size());
    if (std::ranges::any_of(positions, [&](const Var& each) { return contains(shape(each), 0); })) return;
    for (std::size_t axis = 0; axis < array.size(); ++axis) {
      const std::int64_t extent = extent_of(range_of(positions[axis]));
      demand(extent > 0 && extent <= array[axis], "a position may be out of range");
    }
  }

  CallShapes& shapes_;
  std::map<std::size_t, std::int64_t> steps_;  // by the parameter's identity
};

}  // namespace

Var make_untrusted_node(Primitive primitive, Vars operands) {
  check_operands(primitive, operands);
  if (std::holds_alternative<Gather>(primitive) || std::holds_alternative<Scatter>(primitive)) {
    const int rank = operands[0].rank();
    for (int axis = 0; axis < rank; ++axis) {
      Var& positions = operands[operands.size() - rank + axis];
      if (!range_of(positions)) positions = clamped(positions, 0, {operands[0], axis});
    }
  }
  if (const auto* routine = std::get_if<Routine>(&primitive); takes_pivots(routine)) {
    Var& pivots = operands[routine->spec->ranks.size() - 2];
    if (!range_of_pivots(pivots))
      pivots =
          convert_to(clamped(convert_to(pivots, DType::int64), 1, {pivots, pivots.rank() - 1}), DType::int32);
  }
  Var var = make_node(std::move(primitive), std::move(operands));
  demand(node_of(var).depth() <= kDeepestNesting, "loops are nested more than 256 deep");
  return var;
}

void check_ranges(const Graph& graph, std::span<const Binding> bindings, bool clamps_indices) {
  CallShapes shapes(graph, bindings, clamps_indices);
  const Vars nodes = topological_order(graph.results, Edges::computed);
  RangeCheck check(nodes, shapes);
  for (const Var& var : nodes) {
    const OriginScope scope(node_of(var).origin);
    check.visit(var);
  }
}

}  // namespace symx
