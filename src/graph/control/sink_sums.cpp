// Moves sums over lanes out of loops. A small value that only accumulates such sums is carried as one term
// for each lane, and summed once, after the loop. The gradient for a value that the lanes share is of that
// kind.
#include <algorithm>
#include <numeric>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

constexpr std::int64_t kLargestTotal = 64;  // elements

/// The values of one body that follow from its sums over lanes. Only a derivative may have a product
/// distributed over such a sum, or store a term for each step.
class Totals {
 public:
  Totals(const LoopView& loop, const CallShapes& shapes)
      : loop_(loop), shapes_(shapes), nodes_(nodes_within(loop.scope, loop.roots)) {
    for (const Var& var : nodes_) {
      if (sums_over_lanes(var)) is_sum_.try_emplace(&node_of(var));
    }
    for (bool spreads = !lanes_.empty(); std::exchange(spreads, false);) {
      for (const Var& var : nodes_) {
        const std::span<const Var> operands = node_of(var).data_operands();
        if (is_sum(var) ||
            std::any_of(operands.begin(), operands.end(), [&](const Var& v) { return has(v); }))
          is_total_.try_emplace(&node_of(var));
      }
      for (std::size_t k = 0; k < loop.nexts.size(); ++k)
        spreads |= has(loop.nexts[k]) && is_total_.try_emplace(&node_of(loop.currents[k])).second;
    }
  }

  bool can_be_sunk(const NodeMap<bool>& recalled, std::int64_t stack_bytes_left) const {
    const auto allows = [&](const Var& var) {
      return !has(var) || (!recalled.contains(&node_of(var)) && is_linear(var));
    };
    if (lanes_.empty() || has(loop_.condition()) || !std::all_of(nodes_.begin(), nodes_.end(), allows))
      return false;
    for (const Var& output : loop_.outputs) {
      if (!has(output)) continue;
      const std::int64_t steps = std::max<std::int64_t>(
          1, shapes_.value(loop_.count()).value_or(Scalar(INT64_MAX)).as<std::int64_t>());
      const std::int64_t row_bytes =
          (product(lanes_) * product(shapes_.shape(output))).value() * size_bytes(output.dtype());
      if (!loop_.is_derivative || row_bytes > stack_bytes_left / steps) return false;
      stack_bytes_left -= row_bytes * steps;
    }
    return true;
  }

  /// The loop with a term for each lane, along new first axes, in place of each total.
  Var sink() {
    LoopParts loop(loop_);
    for (std::size_t k = 0; k < loop.firsts.size(); ++k) {
      if (!has(loop_.currents[k])) continue;
      loop.firsts[k] = in_first_lane(loop.firsts[k], loop.firsts[k]);
      terms_[&node_of(loop_.currents[k])] = loop.currents[k] = make_parameter(loop.scope, loop.firsts[k]);
    }
    for (const Var& var : nodes_) {
      const OriginScope origin(node_of(var).origin);
      if (has(var) && !node_of(var).is_one_of<Parameter>())
        terms_[&node_of(var)] = is_sum(var) ? unsummed(var) : on_terms(var);
    }
    for (std::size_t k = 0; k < loop.nexts.size(); ++k) {
      if (has(loop_.currents[k])) loop.nexts[k] = terms_of(loop.nexts[k], loop.nexts[k]);
    }
    for (Var& output : loop.outputs) output = has(output) ? terms_of(output, output) : output;
    return loop.build();
  }

 private:
  bool has(const Var& var) const { return is_total_.contains(&node_of(var)); }
  bool is_sum(const Var& var) const { return is_sum_.contains(&node_of(var)); }

  /// The lanes are an array's axes up to its last long one. They must be the first of some state, and the
  /// same for every sum.
  bool sums_over_lanes(const Var& var) {
    const Node& node = node_of(var);
    const auto* reduce = node.as<Reduce>();
    if (!is_floating(node.dtype) ||
        (reduce != nullptr ? reduce->reducer != Reducer::sum : !node.is_one_of<SumTo, Contract>()))
      return false;
    const Sizes own = shapes_.shape(var);
    if (!std::all_of(own.begin(), own.end(), is_tiny) ||
        product(own).value() > (loop_.is_derivative ? kLargestTotal : 1))
      return false;
    const Var& summed = node.is_one_of<Contract>() ? node.operands[Contract::kB] : node.operands[0];
    const Sizes whole = shapes_.shape(summed);
    const Sizes lanes(whole.begin(), std::find_if_not(whole.rbegin(), whole.rend(), is_tiny).base());
    const Sizes rest(whole.begin() + std::ssize(lanes), whole.end());
    const auto starts_with_lanes = [&](const Var& first) {
      const Sizes shape = shapes_.shape(first);
      return shape.size() >= lanes.size() && std::equal(lanes.begin(), lanes.end(), shape.begin());
    };
    if (lanes.empty() ||
        (lanes_.empty() ? std::none_of(loop_.firsts.begin(), loop_.firsts.end(), starts_with_lanes)
                        : lanes != lanes_))
      return false;
    const bool fits = reduce != nullptr ? std::cmp_greater_equal(reduce->axes.size(), lanes.size()) &&
                                              std::cmp_equal(reduce->axes[lanes.size() - 1] + 1, lanes.size())
                      : node.is_one_of<SumTo>()
                          ? rest == own
                          : own.size() == 2 && lanes.size() == 1 &&
                                shapes_.shape(node.operands[Contract::kA])[0] == own[0] &&
                                rest == Sizes{own[1]};
    if (!fits) return false;
    lanes_ = lanes;
    lane_extents_ = extents_of(summed);
    lane_extents_.resize(lanes.size());
    return true;
  }

  static bool is_addend(const Node& node, std::size_t k) {
    if (node.is(Op::where) || node.is_one_of<Choice>()) return k > 0;
    return node.is(Op::add) || node.is(Op::subtract) || node.is(Op::negate) || (node.is(Op::fma) && k == 2) ||
           (node.is_one_of<Contract>() && k == Contract::kC);
  }

  bool is_linear(const Var& var) const {
    const Node& node = node_of(var);
    const std::span<const Var> x = node.data_operands();
    const bool multiplies =
        node.is(Op::multiply) || node.is(Op::scale) || node.is(Op::fma) || node.is(Op::divide);
    for (std::size_t k = 0; k < x.size(); ++k) {
      if (!has(x[k])) continue;
      if (shapes_.shape(x[k]) != shapes_.shape(var) || (node.is_one_of<Contract>() && !is_sum(var)))
        return false;
      if (is_addend(node, k)) continue;
      if (!loop_.is_derivative || !multiplies || has(x[1 - k]) || (node.is(Op::divide) && k == 1))
        return false;
    }
    return true;
  }

  /// For an addend of `total`.
  Var terms_of(const Var& var, const Var& total) const {
    return has(var) ? terms_.at(&node_of(var)) : in_first_lane(var, total);
  }

  Var in_first_lane(const Var& value, const Var& total) const {
    const Var count = std::accumulate(lane_extents_.begin(), lane_extents_.end(), integer(1),
                                      [](const Var& a, const Var& b) { return a * b; });
    const Var spread = make_broadcast(value, concatenated(lane_extents_, extents_of(total)));
    return where_lanes(reshape(iota(count), lane_extents_) == 0, spread, cast(0, value.dtype()));
  }

  Var unsummed(const Var& var) const {
    const Node& node = node_of(var);
    const std::span<const Var> x = node.operands;
    if (const auto* reduce = node.as<Reduce>())
      return sum(x[0], Shape(std::span(reduce->axes.begin() + lanes_.size(), reduce->axes.end())));
    if (node.is_one_of<SumTo>()) return x[0];
    Var terms = expand_dims(transpose(x[Contract::kA]), 2) * expand_dims(x[Contract::kB], 1);
    if (x.size() > Contract::kAlpha) terms *= x[Contract::kAlpha];
    return x.size() > Contract::kC ? terms + terms_of(x[Contract::kC], var) * x[Contract::kBeta] : terms;
  }

  Var on_terms(const Var& var) const {
    const Node& node = node_of(var);
    Vars operands = node.copy_of_operands();
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (has(operands[k]) || is_addend(node, k)) operands[k] = terms_of(operands[k], var);
    }
    const bool adds_product = node.is(Op::fma) && !has(node.operands[0]) && !has(node.operands[1]);
    return adds_product ? operands[2] + in_first_lane(operands[0] * operands[1], var)
                        : make_node(node.primitive, operands);
  }

  LoopView loop_;
  const CallShapes& shapes_;
  Vars nodes_;
  Sizes lanes_;
  Vars lane_extents_;
  NodeMap<bool> is_sum_;
  NodeMap<bool> is_total_;
  NodeMap<Var> terms_;
};

}  // namespace

Vars sink_sums(const Vars& roots, CallShapes& shapes, std::int64_t tape_bytes) {
  const Walk walk(roots);
  const NodeMap<std::vector<std::size_t>> recalled_entries = find_recalled_entries(walk.order());
  return walk.transform([&](const Var& old, Vars operands) {
    Var rebuilt = with_operands(old, std::move(operands));
    if (rebuilt.rank() > old.rank()) {
      std::vector<int> lane_axes(rebuilt.rank() - old.rank());
      std::iota(lane_axes.begin(), lane_axes.end(), node_of(old).is_one_of<Stacked>() ? 1 : 0);
      return sum(rebuilt, lane_axes);
    }
    if (!node_of(old).is_one_of<Loop>()) return rebuilt;
    shapes.add(rebuilt);
    const LoopView loop(rebuilt);
    NodeMap<bool> recalled;
    for (const std::size_t entry : recalled_entries.at(&node_of(old)))
      recalled.try_emplace(&node_of(loop.currents[entry]));
    Totals totals(loop, shapes);
    return totals.can_be_sunk(recalled, tape_bytes) ? totals.sink() : rebuilt;
  });
}

}  // namespace symx
