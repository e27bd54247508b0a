// Forward mode: carries tangents through a graph, and through the bodies of its loops.
#include <algorithm>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/transforms/custom.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

class Pusher {
 public:
  Pusher(const NodeMap<Var>& stable_forms, Purpose purpose)
      : stable_forms_(stable_forms), purpose_(purpose) {}
  /// For a loop's body.
  Pusher(Pusher& outer, Scope scope)
      : stable_forms_(outer.stable_forms_), purpose_(outer.purpose_), outer_(&outer), scope_(scope) {}

  void seed(const Var& var, const Var& tangent) {
    const auto [own, is_new] = seeds_.try_emplace(&node_of(var), tangent);
    if (!is_new) *own += tangent;
  }

  Derivatives push(const Vars& roots) {
    const auto edges = [&](const Node& node) {
      return is_open(node) ? sources_of(node) : std::span<const Var>();
    };
    for (const Var& var : topological_order(roots, edges)) {
      if (is_open(node_of(var))) known_.try_emplace(&node_of(var), derive(var));
    }
    return collect(roots, [&](const Var& root) { return tangent(root); });
  }

 private:
  bool owns(const Node& node) const { return outer_ == nullptr || node.is_within(scope_); }
  bool is_open(const Node& node) const { return owns(node) && !known_.contains(&node); }
  bool is_seed(const Node& node) const {
    return seeds_.contains(&node) || (outer_ != nullptr && outer_->is_seed(node));
  }

  std::span<const Var> sources_of(const Node& node) const {
    const Var* form = stable_forms_.find(&node);
    return form != nullptr ? std::span(form, 1) : differentiated_operands(node);
  }

  /// A stable form in a body may reach for outer nodes that the loop does not capture.
  std::optional<Var> tangent(const Var& var) {
    return owns(node_of(var)) ? known_.at(&node_of(var)) : outer_->push({var})[0];
  }

  std::optional<Var> derive(const Var& var) {
    const Node& node = node_of(var);
    const OriginScope scope(node.origin);
    if (node.is_one_of<Custom>()) check_inputs_are_complete(node);
    const Derivatives below = collect(sources_of(node), [&](const Var& source) { return tangent(source); });
    std::optional<Var> result;
    if (std::any_of(below.begin(), below.end(), [](const auto& t) { return t.has_value(); })) {
      result = stable_forms_.contains(&node) ? below[0]
               : node.is_one_of<Loop>()      ? tangent_loop(var)
                                             : tangent_by_rule(var, below, purpose_);
    }
    if (result) result = tangent_of(var, *result);
    if (const Var* own = seeds_.find(&node)) result = result ? *result + *own : *own;
    return result;
  }

  /// It carries the tangents alone, and recalls the values. So it is linear, and can be transposed whole.
  Var tangent_loop(const Var& var) {
    const LoopView primal(var);
    const Derivatives firsts = push(to_vector(primal.firsts));
    std::vector<bool> moves = collect(firsts, [](const auto& t) { return t.has_value(); });
    for (;;) {
      LoopParts loop(steps_of(var), primal.backwards);
      loop.is_derivative = true;
      Pusher body(*this, primal.scope);
      for (std::size_t k = 0; k < moves.size(); ++k) {
        const Var& current = primal.currents[k];
        moves[k] ? body.seed(current, loop.add_state(or_zeros_like(firsts[k], current), like_of(current)))
                 : loop.skip_state();
      }
      const Derivatives nexts = body.push(to_vector(primal.nexts));
      bool spreads = false;
      for (std::size_t k = 0; k < moves.size(); ++k) {
        if (moves[k])
          loop.nexts[k] = or_zeros_like(nexts[k], primal.currents[k]);
        else if (nexts[k])
          moves[k] = spreads = true;
      }
      if (spreads) continue;
      for (const std::optional<Var>& output : body.push(to_vector(primal.outputs)))
        loop.outputs.push_back(output.value_or(literal(Scalar(false))));
      loop.set_roots(substitute(loop.roots(), primal.parameters, recall_parameters(var, loop.step)));
      return loop.build();
    }
  }

  /// A derivative that went round the user's rule would be lost without a word.
  void check_inputs_are_complete(const Node& custom) const {
    const CustomParts parts(custom);
    const auto is_input = [&](const Node& node) {
      return std::any_of(parts.inputs.begin(), parts.inputs.end(),
                         [&](const Var& v) { return &node_of(v) == &node; });
    };
    const auto edges = [&](const Node& node) {
      return is_input(node) ? std::span<const Var>() : differentiated_operands(node);
    };
    for (const Var& var : topological_order({parts.value}, edges)) {
      if (!is_seed(node_of(var)) || is_input(node_of(var))) continue;
      reject<ValueError>(
          "{} depends on {} other than through the rule's inputs. List it among them, or use stop_gradient.",
          describe(parts.value), describe(var));
    }
  }

  const NodeMap<Var>& stable_forms_;
  Purpose purpose_;
  Pusher* outer_ = nullptr;
  Scope scope_ = 0;
  NodeMap<Var> seeds_;
  NodeMap<std::optional<Var>> known_;
};

}  // namespace

Derivatives push_forward(const Vars& outputs, const Vars& wrt, const Vars& tangents,
                         const NodeMap<Var>& stable_forms, Purpose purpose) {
  Pusher pusher(stable_forms, purpose);
  for (std::size_t i = 0; i < wrt.size(); ++i) pusher.seed(wrt[i], tangents[i]);
  return pusher.push(outputs);
}

}  // namespace symx
