// The rules for views and extents. None changes a value. The shape checks that they drop are still made,
// on the graph as it was written.
#include <algorithm>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/rule.hpp"

namespace symx {
namespace {

const Node& first_operand(const Node& node) { return node_of(node.operands[0]); }

std::optional<std::int64_t> number_in(const Var& var) {
  const Scalar* value = literal_value(var);
  return value != nullptr ? std::optional(value->as<std::int64_t>()) : std::nullopt;
}

// ---- Values that are used for their shape alone ----

std::optional<Var> fixed_extent(const Node& node) {
  const std::int64_t value = first_operand(node).shape[node.as<Extent>()->axis];
  return value == dynamic ? std::nullopt : std::optional(integer(value));
}

/// Asks the operand's own operand, so that the operand may die.
std::optional<Var> earlier_extent(const Node& node) {
  const int axis = node.as<Extent>()->axis;
  const Node& array = first_operand(node);
  if (array.shaped_like != nullptr) return array.shaped_like->shape(axis);
  if (array.is_one_of<Iota>()) return array.operands[0];
  if (array.is_one_of<Row>()) return array.operands[0].shape(axis + 1);
  if (const auto* stacked = array.as<Stacked>())
    return axis == 0 ? array.operands[1]
                     : LoopView(array.operands[0]).outputs[stacked->entry].shape(axis - 1);
  if (array.is_one_of<Broadcast>()) return array.operands[1 + axis];
  if (const auto* permute = array.as<Permute>())
    return array.operands[0].shape(static_cast<int>(permute->axes[axis]));
  if (const auto* reduce = array.as<Reduce>()) {
    int before = axis;
    for (const std::int64_t gone : reduce->axes) before += gone <= before;
    return array.operands[0].shape(before);
  }
  const auto back = static_cast<int>(array.shape.size()) - axis;
  if (array.is_one_of<Contract>() && back <= 2)
    return array.operands[back == 2 ? Contract::kA : Contract::kB].shape(-back);
  return std::nullopt;
}

std::optional<Var> same_shape_already(const Node& node) {
  const Var& operand = node.operands[0];
  const bool proved = node.shaped_like != nullptr
                          ? same_shape(*node.shaped_like, operand)
                          : !contains(node.shape, dynamic) && node.shape == node_of(operand).shape;
  return proved ? std::optional(operand) : std::nullopt;
}

/// A map broadcasts by itself, and one of scalars alone need not be repeated.
std::optional<Var> map_of_broadcast(const Node& node) {
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const Var& spread = node.operands[i];
    if (!node_of(spread).is_one_of<Broadcast>()) continue;
    Vars operands = node.copy_of_operands();
    operands[i] = node_of(spread).operands[0];
    const auto covers = [&](const Var& operand) { return covers_shape(operand, spread); };
    if (std::any_of(operands.begin(), operands.end(), covers)) return make_node(node.primitive, operands);
    if (std::all_of(operands.begin(), operands.end(), [](const Var& operand) { return operand.rank() == 0; }))
      return view_of_other(node_of(spread), make_node(node.primitive, operands));
  }
  return std::nullopt;
}

// ---- Chains of views ----

template <class P>
std::optional<Var> same_view_twice(const Node& node) {
  if (!first_operand(node).is_one_of<P>()) return std::nullopt;
  return view_of_other(node, first_operand(node).operands[0]);
}

std::optional<Var> permute_in_order(const Node& node) {
  if (node.as<Permute>()->axes != normalize_axes(all, node.operands[0])) return std::nullopt;
  return node.operands[0];
}

std::optional<Var> permute_twice(const Node& node) {
  const auto* inner = first_operand(node).as<Permute>();
  if (inner == nullptr) return std::nullopt;
  const auto source = [&](std::int64_t axis) { return axis == Permute::kNewAxis ? axis : inner->axes[axis]; };
  return make_node(Permute{collect(node.as<Permute>()->axes, source)}, {first_operand(node).operands[0]});
}

/// reshape(v, {-1, 1}) is v(all, newaxis), the form that other rules know.
std::optional<Var> reshape_adds_unit_axes(const Node& node) {
  const int rank = node.operands[0].rank();
  if (rank > 1 || std::ssize(node.shape) - std::count(node.shape.begin(), node.shape.end(), 1) != rank)
    return std::nullopt;
  return make_node(
      Permute{collect(node.shape, [](std::int64_t extent) { return extent == 1 ? Permute::kNewAxis : 0; })},
      {node.operands[0]});
}

/// A slice with a step of 1, as the numbers of elements that it cuts from the two ends.
std::optional<std::array<std::int64_t, 2>> trimmed_by(const Node& node, int axis) {
  const auto* slice = node.as<AxisSlice>();
  if (slice == nullptr || *slice != AxisSlice{axis, 1}) return std::nullopt;
  const std::int64_t start = number_in(node.operands[1]).value_or(-1);
  const std::int64_t stop = number_in(node.operands[2]).value_or(0);
  const std::int64_t far = AxisSlice::kFar;
  if (start < 0 || start > far || (stop >= 0 && stop != far) || stop < -far) return std::nullopt;
  return std::array{start, stop == far ? 0 : -stop};
}

Var trim(const Var& x, int axis, std::int64_t front, std::int64_t back) {
  return slice_axis(
      x, axis,
      slice(front > 0 ? std::optional<Var>(front) : none, back > 0 ? std::optional<Var>(-back) : none));
}

std::optional<Var> slice_twice(const Node& node) {
  const int axis = node.as<AxisSlice>()->axis;
  const auto outer = trimmed_by(node, axis);
  const auto inner = trimmed_by(first_operand(node), axis);
  if (!outer || !inner) return std::nullopt;
  return trim(first_operand(node).operands[0], axis, (*outer)[0] + (*inner)[0], (*outer)[1] + (*inner)[1]);
}

std::optional<Var> slice_off_padding(const Node& node) {
  const auto* pad = first_operand(node).as<AxisPad>();
  const auto cut = pad != nullptr ? trimmed_by(node, pad->axis) : std::nullopt;
  if (!cut || (*cut)[0] < pad->before || (*cut)[1] < pad->after) return std::nullopt;
  return trim(first_operand(node).operands[0], pad->axis, (*cut)[0] - pad->before, (*cut)[1] - pad->after);
}

std::optional<Var> flip_twice(const Node& node) {
  const auto flips = [axis = node.as<AxisSlice>()->axis](const Node& slice) {
    return slice.is_one_of<AxisSlice>() && *slice.as<AxisSlice>() == AxisSlice{axis, -1} &&
           number_in(slice.operands[1]) == AxisSlice::kFar &&
           number_in(slice.operands[2]) == -AxisSlice::kFar;
  };
  return flips(node) && flips(first_operand(node)) ? std::optional(first_operand(node).operands[0])
                                                   : std::nullopt;
}

std::optional<Var> pick_from_stack(const Node& node) {
  const AxisSlice& slice = *node.as<AxisSlice>();
  const Node& joined = first_operand(node);
  const std::int64_t position = number_in(node.operands[1]).value_or(-1);
  const auto is_thin = [&](const Var& part) { return node_of(part).shape[slice.axis] == 1; };
  if (!slice.picks() || slice.gives_positions || !joined.is_one_of<Concat>() ||
      joined.as<Concat>()->axis != slice.axis || position < 0 || position >= std::ssize(joined.operands) ||
      !std::all_of(joined.operands.begin(), joined.operands.end(), is_thin))
    return std::nullopt;
  return squeeze(joined.operands[position], slice.axis);
}

struct LayoutRules {
  const std::vector<Rule> rules{
      {"fixed_extent", Math::strict, Extent{}, fixed_extent},
      {"earlier_extent", Math::strict, Extent{}, earlier_extent},
      {"broadcast_to_own_shape", Math::strict, Broadcast{}, same_shape_already},
      {"reshape_to_own_shape", Math::strict, Reshape{}, same_shape_already},
      {"sum_to_own_shape", Math::strict, SumTo{}, same_shape_already},
      {"map_of_broadcast", Math::strict, Map{}, map_of_broadcast},
      {"broadcast_twice", Math::strict, Broadcast{}, same_view_twice<Broadcast>},
      {"reshape_twice", Math::strict, Reshape{}, same_view_twice<Reshape>},
      {"reshape_adds_unit_axes", Math::strict, Reshape{}, reshape_adds_unit_axes},
      {"permute_in_order", Math::strict, Permute{}, permute_in_order},
      {"permute_twice", Math::strict, Permute{}, permute_twice},
      {"slice_twice", Math::strict, AxisSlice{}, slice_twice},
      {"slice_off_padding", Math::strict, AxisSlice{}, slice_off_padding},
      {"flip_twice", Math::strict, AxisSlice{}, flip_twice},
      {"pick_from_stack", Math::strict, AxisSlice{}, pick_from_stack},
  };
};

}  // namespace

const std::vector<Rule>& layout_rules() { return immortal<LayoutRules>().rules; }

}  // namespace symx
