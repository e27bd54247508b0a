// What can be proved, before any call, about two values having the same shape.
#include "graph/ir/same_shape.hpp"

#include <algorithm>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"

namespace symx {
namespace {

/// How many broadcasts back to look. It keeps building a node at a constant cost.
constexpr int kDeepest = 3;

bool covers_within(const Var& whole, const Var& part, int depth) {
  if (part.rank() > whole.rank()) return false;
  const Shape& extents = node_of(part).shape;
  if (std::all_of(extents.begin(), extents.end(), [](auto n) { return n == 1; }) || same_shape(whole, part))
    return true;
  const Node& source = node_of(shape_source(whole));
  if (depth == 0 || !source.is_one_of<Map, Broadcast>()) return false;
  const std::span<const Var> operands = source.data_operands();
  return std::any_of(operands.begin(), operands.end(),
                     [&](const Var& operand) { return covers_within(operand, part, depth - 1); });
}

const Var* operand_that_covers(std::span<const Var> operands) {
  for (const Var& whole : operands) {
    if (std::all_of(operands.begin(), operands.end(),
                    [&](const Var& part) { return covers_shape(whole, part); }))
      return &shape_source(whole);
  }
  return nullptr;
}

/// The array whose extents these are, all of them and in order. Fixed ones may be written as numbers.
const Var* owner_of(std::span<const Var> extents) {
  const auto found = std::find_if(extents.begin(), extents.end(),
                                  [](const Var& e) { return node_of(e).is_one_of<Extent>(); });
  if (found == extents.end()) return nullptr;
  const Var& owner = node_of(*found).operands[0];
  if (owner.rank() != std::ssize(extents)) return nullptr;
  for (int axis = 0; axis < owner.rank(); ++axis) {
    const Node& node = node_of(extents[axis]);
    const Scalar* number = literal_value(extents[axis]);
    const std::int64_t fixed = node_of(owner).shape[axis];
    const bool is_own = number != nullptr ? fixed != dynamic && number->as<std::int64_t>() == fixed
                                          : node.is_one_of<Extent>() && node.as<Extent>()->axis == axis &&
                                                same_shape(node.operands[0], owner);
    if (!is_own) return nullptr;
  }
  return &shape_source(owner);
}

}  // namespace

bool same_shape(const Var& a, const Var& b) {
  if (&node_of(shape_source(a)) == &node_of(shape_source(b))) return true;
  return !contains(node_of(a).shape, dynamic) && node_of(a).shape == node_of(b).shape;
}

bool covers_shape(const Var& whole, const Var& part) { return covers_within(whole, part, kDeepest); }

const Var* find_shape_source(const Node& node) {
  if (node.shape.empty()) return nullptr;
  if (node.is_one_of<Map>() || node.is(RoutineSpec::kUserScalar)) return operand_that_covers(node.operands);
  if (node.is_one_of<Broadcast, Reshape>()) return owner_of(node.operands.subspan(1));
  if (node.is_one_of<SumTo, Search, Tangent>()) return &shape_source(node.operands[1]);
  if (node.is_one_of<Choice>()) {
    const bool agree = !node_of(node.operands[0]).on_host || same_shape(node.operands[1], node.operands[2]);
    return agree ? &shape_source(node.operands[1]) : nullptr;
  }
  if (const auto* last = node.as<Final>())
    return &shape_source(LoopView(node.operands[0]).currents[last->entry]);
  if (const auto* past = node.as<Recall>())
    return &shape_source(LoopView(node.operands[0]).currents[past->entry]);
  const auto* normalize = node.as<Normalize>();
  const bool keeps_shape = node.is_marker() || node.is(RoutineSpec::kFft) || node.is(RoutineSpec::kArgsort) ||
                           node.is_one_of<Scatter, Prefix, CheckIndex, Parameter, Require>() ||
                           (normalize != nullptr && normalize->kind != Normalize::kLogSumExp);
  return keeps_shape ? &shape_source(node.operands[0]) : nullptr;
}

}  // namespace symx
