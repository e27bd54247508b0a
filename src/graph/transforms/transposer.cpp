// Carries cotangents back through the part of a graph that is linear in some seeds.
#include "graph/transforms/transposer.hpp"

#include <algorithm>

#include "core/support.hpp"
#include "graph/ir/same_shape.hpp"

namespace symx {
namespace {

Var nearest_of_its_shape(const Var& linear, const NodeMap<Cotangent>& known) {
  const Node& node = node_of(linear);
  if (node.is_one_of<Tangent>()) return node.operands[1];
  if (const auto* last = node.as<Final>()) return like_of(LoopView(node.operands[0]).currents[last->entry]);
  for (const Var& operand : node.operands) {
    const Var& array = node_of(operand).is_one_of<Extent>() ? node_of(operand).operands[0] : operand;
    if (array.rank() != linear.rank() || !same_shape(array, linear)) continue;
    return known.contains(&node_of(array)) ? known.at(&node_of(array)).like() : array;
  }
  return linear;
}

}  // namespace

void refuse_nonlinear(const Var& var) {
  fail_at<ValueError>(
      node_of(var).origin,
      "{} makes a derivative rule nonlinear, so the rule serves only the mode that it was written for.",
      describe(var));
}

Transposer::Transposer(const std::vector<Seed>& seeds, const Vars& roots) {
  std::size_t oldest = SIZE_MAX;
  for (const auto& [seed, like] : seeds) {
    cotangents_.try_emplace(&node_of(seed), like);
    oldest = std::min(oldest, node_of(seed).serial);
  }
  // A rule of the user's may pass a tangent through anything, and so be nonlinear.
  const auto edges = [&](const Node& node) {
    if (node.serial < oldest || cotangents_.contains(&node)) return std::span<const Var>();
    return node.is_one_of<Custom>() ? differentiated_operands(node) : node.data_operands();
  };
  for (const Var& var : topological_order(roots, edges)) {
    const Node& node = node_of(var);
    if (!follows_linearly(node, edges(node))) continue;
    if (!is_inexact(var.dtype())) refuse_nonlinear(var);
    if (node.is_one_of<Loop>()) loops_.try_emplace(&node, find_linear_entries(LoopView(node)));
    cotangents_.try_emplace(&node, nearest_of_its_shape(var, cotangents_));
    linear_.push_back(var);
  }
}

bool Transposer::follows_linearly(const Node& node, std::span<const Var> operands) const {
  if (std::none_of(operands.begin(), operands.end(), [&](const Var& v) { return is_linear(v); }))
    return false;
  const LinearLoop* loop = loops_.find(&node_of(operands[0]));
  if (const auto* last = node.as<Final>()) return loop->linear_states[last->entry];
  if (const auto* past = node.as<Recall>()) return loop->linear_states[past->entry];
  if (const auto* stacked = node.as<Stacked>()) return loop->linear_outputs[stacked->entry];
  return true;
}

Cotangent& Transposer::cotangent(const Var& loop, const Stacked& stacked, const Var& like) {
  std::optional<Cotangent>& own = loops_[&node_of(loop)].stacks[stacked.entry];
  return own ? *own : own.emplace(like);
}

void Transposer::run() {
  for (; !linear_.empty(); linear_.pop_back()) {
    const Var& var = linear_.back();
    const OriginScope scope(node_of(var).origin);
    Cotangent own = std::move(cotangent(var));
    if (node_of(var).is_one_of<Loop>()) transpose_loop(var);
    if (!own.is_zero()) transpose_by_rule(var, own, *this);
  }
}

Derivatives pull_back(const Derivatives& outputs, const Vars& seeds, const Vars& cotangents, Masked masked) {
  Vars roots;
  for (const std::optional<Var>& output : outputs) {
    if (output) roots.push_back(*output);
  }
  Transposer transposer(collect(seeds,
                                [](const Var& seed) {
                                  return Transposer::Seed{seed, like_of(seed)};
                                }),
                        roots);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] && transposer.is_linear(*outputs[i]))
      transposer.cotangent(*outputs[i]).add(cotangents[i], {}, masked == Masked::yes);
  }
  transposer.run();
  return collect(seeds, [&](const Var& seed) { return transposer.cotangent(seed).total_on({}); });
}

}  // namespace symx
