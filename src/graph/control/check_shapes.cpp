// Shape errors, which count only in the branches and steps that run.
#include <variant>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "graph/ranks/collective.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// Rebuilds a graph from the leaves up. A node whose rule throws has no image, and nor have its users, as far
/// as a choice or a loop that can do without it.
class Deferral {
 public:
  Deferral(const Graph& graph, std::span<const Binding> bindings, bool clamps_indices)
      : shapes_({graph.variables, {}}, bindings, clamps_indices) {
    for (const Var& var : topological_order(graph.roots())) {
      const OriginScope origin(node_of(var).origin);
      try {
        const Var result = rebuild(var);
        shapes_.add(result);
        images_.try_emplace(&node_of(var), result);
      } catch (const ShapeError& error) {
        failures_.try_emplace(&node_of(var), error);
      } catch (const IndexError& error) {
        failures_.try_emplace(&node_of(var), error);
      } catch (const ValueError& error) {
        failures_.try_emplace(&node_of(var), error);
      }
    }
  }

  /// Throws if there is none.
  Var image(const Var& var) const {
    if (const Failure* failure = failure_of(var)) failure->raise();
    return images_.at(&node_of(var));
  }
  Vars images(std::span<const Var> vars) const {
    return collect(vars, [&](const Var& var) { return image(var); });
  }

 private:
  const Failure* failure_of(const Var& var) const { return failures_.find(&node_of(var)); }

  Var rebuild(const Var& var) {
    const Node& node = node_of(var);
    if (node.is_one_of<Stabilized, Tangent>()) return image(node.operands[0]);
    if (node.is_one_of<Choice>()) return rebuild_choice(node);
    if (node.is_one_of<Final, Stacked>() && failure_of(node.operands[0]) != nullptr)
      return without_steps(node);
    if (!node.is_one_of<Loop>()) return with_operands(var, images(node.operands));
    // A capture that has failed may no longer be one.
    const LoopView loop(node);
    return make_node(node.primitive,
                     images(concatenated(Vars{loop.count()}, loop.firsts, loop.parameters, loop.roots)));
  }

  Var rebuild_choice(const Node& node) {
    const Var condition = image(node.operands[0]);
    if (const std::optional<bool> holds = shapes_.outcome(condition))
      return image(node.operands[*holds ? 1 : 2]);
    const Failure* if_true = failure_of(node.operands[1]);
    const Failure* if_false = failure_of(node.operands[2]);
    if (if_true == nullptr && if_false == nullptr) return make_node(Choice{}, images(node.operands));
    const Var sound = image(node.operands[if_true != nullptr ? 2 : 1]);
    const Var blank = broadcast_like(cast(0, sound.dtype()), sound);
    return if_true != nullptr
               ? make_node(Require{*if_true}, {make_choice(condition, blank, sound), !condition})
               : make_node(Require{*if_false}, {make_choice(condition, sound, blank), condition});
  }

  /// The result of a loop whose body cannot run.
  Var without_steps(const Node& node) {
    const Failure& failure = *failure_of(node.operands[0]);
    const LoopView old(node.operands[0]);
    // The other ranks would have its collectives.
    if (carries_token(old)) failure.raise();
    LoopParts loop(old);
    loop.count = image(old.count());
    if (const std::optional<Scalar>& steps = shapes_.value(loop.count);
        steps && !old.is_while() && steps->as<bool>())
      failure.raise();
    loop.firsts = images(old.firsts);
    loop.currents = images(old.currents);
    loop.step = image(old.step());
    loop.condition = image(old.condition());
    const auto* stacked = node.as<Stacked>();
    const Var result = stacked == nullptr
                           ? loop.firsts[node.as<Final>()->entry]
                           : zeros(concatenated(Vars{image(node.operands[1])},
                                                extents_of(image(old.outputs[stacked->entry]))),
                                   node.dtype);
    return make_node(Require{failure}, {result, !takes_a_step(loop)});
  }

  CallShapes shapes_;
  NodeMap<Var> images_;
  NodeMap<Failure> failures_;
};

}  // namespace

std::optional<Graph> check_shapes(const Graph& graph, std::span<const Binding> bindings,
                                  bool clamps_indices) {
  try {
    const CallShapes checked(graph, bindings, clamps_indices);
    return std::nullopt;
  } catch (const Error&) {
    const Vars nodes = topological_order(graph.results);
    if (std::none_of(nodes.begin(), nodes.end(),
                     [](const Var& v) { return node_of(v).is_one_of<Choice, Loop>(); }))
      throw;
  }
  Graph deferring = graph;
  deferring.set_roots(Deferral(graph, bindings, clamps_indices).images(graph.roots()));
  return deferring;
}

}  // namespace symx
