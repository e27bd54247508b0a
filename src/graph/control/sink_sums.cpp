// Moves sums over lanes out of loops. A scalar that only accumulates such sums is carried as one term for
// each lane, and summed once, after the loop. The gradient for a value that the lanes share is of that kind.
#include <algorithm>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// The scalars of one body that follow from its sums over lanes.
class Totals {
 public:
  Totals(const LoopView& loop, const CallShapes& shapes)
      : loop_(loop), shapes_(shapes), nodes_(nodes_within(loop.scope, loop.roots)) {
    // Only a derivative may have a product distributed over a sum, or store a term for each step.
    is_derivative_ = loop.is_derivative();
    for (const Var& var : nodes_) {
      if (is_sum_over_lanes(node_of(var))) is_total_.try_emplace(&node_of(var));
    }
    for (bool spreads = lanes_.has_value(); std::exchange(spreads, false);) {
      for (const Var& var : nodes_) {
        const std::span<const Var> operands = node_of(var).data_operands();
        if (std::any_of(operands.begin(), operands.end(), [&](const Var& v) { return has(v); }))
          is_total_.try_emplace(&node_of(var));
      }
      for (std::size_t k = 0; k < loop.nexts.size(); ++k)
        spreads |= has(loop.nexts[k]) && is_total_.try_emplace(&node_of(loop.currents[k])).second;
    }
  }

  bool has(const Var& var) const { return is_total_.contains(&node_of(var)); }

  bool can_be_sunk(const NodeMap<bool>& recalled, std::int64_t stack_bytes_left) const {
    const auto allows = [&](const Var& var) {
      return !has(var) || (!recalled.contains(&node_of(var)) && is_linear(node_of(var)));
    };
    if (!lanes_ || has(loop_.condition()) || !std::all_of(nodes_.begin(), nodes_.end(), allows)) return false;
    for (const Var& output : loop_.outputs) {
      if (!has(output)) continue;
      const std::int64_t steps = std::max<std::int64_t>(
          1, shapes_.value(loop_.count()).value_or(Scalar(INT64_MAX)).as<std::int64_t>());
      const std::int64_t row_bytes = product(shapes_.shape(*lanes_)).value() * size_bytes(output.dtype());
      if (!is_derivative_ || row_bytes > stack_bytes_left / steps) return false;
      stack_bytes_left -= row_bytes * steps;
    }
    return true;
  }

  /// The loop with a term for each lane in place of each total. It must be the one that was analysed.
  Var sink() const {
    LoopParts loop(loop_);
    NodeMap<Var> terms;
    const auto terms_of = [&](const Var& var) {
      return has(var) ? terms.at(&node_of(var)) : in_first_lane(var);
    };
    for (std::size_t k = 0; k < loop.firsts.size(); ++k) {
      if (!has(loop_.currents[k])) continue;
      loop.firsts[k] = in_first_lane(loop.firsts[k]);
      terms[&node_of(loop_.currents[k])] = loop.currents[k] = make_parameter(loop.scope, loop.firsts[k]);
    }
    for (const Var& var : nodes_) {
      const Node& node = node_of(var);
      if (!has(var) || node.is_one_of<Parameter>()) continue;
      const OriginScope origin(node.origin);
      Vars operands = node.copy_of_operands();
      for (std::size_t k = 0; k < operands.size() && !node.is_one_of<Reduce>(); ++k) {
        if (has(operands[k]) || is_addend(node, k)) operands[k] = terms_of(operands[k]);
      }
      if (node.is(Op::fma) && !has(node.operands[0]) && !has(node.operands[1]))
        terms[&node] = operands[2] + in_first_lane(operands[0] * operands[1]);
      else
        terms[&node] = node.is_one_of<Reduce>() ? operands[0] : make_node(node.primitive, operands);
    }
    for (std::size_t k = 0; k < loop.nexts.size(); ++k) {
      if (has(loop_.currents[k])) loop.nexts[k] = terms_of(loop.nexts[k]);
    }
    for (Var& output : loop.outputs) output = has(output) ? terms_of(output) : output;
    return loop.build();
  }

 private:
  bool is_sum_over_lanes(const Node& node) {
    const auto* reduce = node.as<Reduce>();
    if (reduce == nullptr || reduce->reducer != Reducer::sum || !node.shape.empty() ||
        !is_floating(node.dtype))
      return false;
    const Sizes shape = shapes_.shape(node.operands[0]);
    const auto has_shape = [&](const Var& other) { return shapes_.shape(other) == shape; };
    if (product(shape).value() <= 1 ||
        (product(shape).is_constant() && product(shape).value() <= kTinyExtent))
      return false;
    if (lanes_ ? !has_shape(*lanes_) : std::none_of(loop_.firsts.begin(), loop_.firsts.end(), has_shape))
      return false;
    lanes_ = node.operands[0];
    return true;
  }

  static bool is_addend(const Node& node, std::size_t k) {
    if (node.is(Op::where) || node.is_one_of<Choice>()) return k > 0;
    return node.is(Op::add) || node.is(Op::subtract) || node.is(Op::negate) || (node.is(Op::fma) && k == 2);
  }

  bool is_linear(const Node& node) const {
    if (!node.shape.empty() || !is_floating(node.dtype)) return false;
    const std::span<const Var> x = node.operands;
    if (node.is_one_of<Parameter, Reduce>()) return node.is_one_of<Parameter>() || !has(x[0]);
    const bool multiplies =
        node.is(Op::multiply) || node.is(Op::scale) || node.is(Op::fma) || node.is(Op::divide);
    for (std::size_t k = 0; k < x.size(); ++k) {
      if (!has(x[k]) || is_addend(node, k)) continue;
      if (!is_derivative_ || !multiplies || has(x[1 - k]) || (node.is(Op::divide) && k == 1)) return false;
    }
    return true;
  }

  Var in_first_lane(const Var& scalar) const {
    return where(reshape(iota(lanes_->size()), extents_of(*lanes_)) == 0, scalar, cast(0, scalar.dtype()));
  }

  LoopView loop_;
  const CallShapes& shapes_;
  Vars nodes_;
  bool is_derivative_ = false;
  std::optional<Var> lanes_;  // an array of their shape
  NodeMap<bool> is_total_;
};

}  // namespace

Vars sink_sums(const Vars& roots, CallShapes& shapes, std::int64_t tape_bytes) {
  const Walk walk(roots);
  NodeMap<std::vector<std::size_t>> recalled_entries;
  for (const Var& var : walk.order()) {
    if (const auto* past = node_of(var).as<Recall>())
      recalled_entries[&node_of(node_of(var).operands[0])].push_back(past->entry);
  }
  return walk.transform([&](const Var& old, Vars operands) {
    Var rebuilt = with_operands(old, std::move(operands));
    if (rebuilt.rank() > old.rank()) {
      const Shape axes = normalize_axes(all, rebuilt);
      return sum(rebuilt, Shape(std::span(axes.begin() + old.rank(), axes.end())));
    }
    if (!node_of(old).is_one_of<Loop>()) return rebuilt;
    shapes.add(rebuilt);
    const LoopView loop(rebuilt);
    NodeMap<bool> recalled;
    for (const std::size_t entry : recalled_entries[&node_of(old)])
      recalled.try_emplace(&node_of(loop.currents[entry]));
    const Totals totals(loop, shapes);
    return totals.can_be_sunk(recalled, tape_bytes) ? totals.sink() : rebuilt;
  });
}

}  // namespace symx
