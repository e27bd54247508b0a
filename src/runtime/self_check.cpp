// What mode=debug adds to a call.
#include "runtime/self_check.hpp"

#include <algorithm>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/print.hpp"
#include "runtime/callable.hpp"

namespace symx {
namespace {

struct Difference {
  Var var;
  std::int64_t element;
  Scalar compiled;
  Scalar interpreted;
};

/// Half the digits, on the scale of the largest element or of 1: sums may be reordered and may cancel.
double tolerance_for(const Array& expected) {
  if (!is_inexact(expected.dtype())) return 0;
  double scale = 1;
  for (const Complex value : expected.to_vector<Complex>()) {
    if (std::isfinite(std::abs(value))) scale = std::max(scale, std::abs(value));
  }
  return scale * (real_dtype(expected.dtype()) == DType::float32 ? 0x1p-12 : 0x1p-26);
}

std::optional<Difference> compare(const Var& var, const Array& compiled, const Array& interpreted) {
  const Array on_host = compiled.to(Device::cpu());
  ElementReader got(view_of(on_host));
  ElementReader wanted(view_of(interpreted));
  const double tolerance = tolerance_for(interpreted);
  for (std::int64_t element = 0; element < on_host.size(); ++element) {
    const Scalar a = got.next();
    const Scalar b = wanted.next();
    if (a != b && !(a.is_nan() && b.is_nan()) && !(std::abs(a.as<Complex>() - b.as<Complex>()) < tolerance))
      return Difference{var, element, a, b};
  }
  return std::nullopt;
}

/// What is computed whenever the node is.
std::span<const Var> certain_operands(const Node& node) {
  return node.is_one_of<Choice>() ? node.operands.first(1) : node.data_operands();
}

/// Bisects the ancestors of a bad result, by making some of them the results of other functions. That changes
/// what is fused, so a fault may vanish. It is then put down to the earliest node that still shows it.
class Bisection {
 public:
  Bisection(const CheckedCall& call, Difference known) : call_(call), first_(std::move(known)) {}

  Difference run() {
    try {
      do bisect();
      while (probe(inside(node_of(first_.var))));
    } catch (const Error&) {
      // A loop that takes no step has captures that may not be computable.
      return first_;
    }
    return first_;
  }

 private:
  Vars suspects() const {
    Vars nodes = topological_order({first_.var}, certain_operands);
    nodes.pop_back();
    std::erase_if(nodes, [&](const Var& var) {
      const Node& node = node_of(var);
      return node.operands.empty() || node.is_one_of<Loop>() || is_cleared_.contains(&node);
    });
    return nodes;
  }

  void bisect() {
    for (Vars nodes = suspects(); !nodes.empty(); nodes = suspects()) {
      nodes.resize((nodes.size() + 1) / 2);
      if (probe(read_from_outside(nodes))) continue;
      for (const Var& var : nodes) is_cleared_.try_emplace(&node_of(var));
    }
  }

  Vars read_from_outside(Vars part) const {
    NodeMap<bool> is_inside;
    for (const Var& var : part) is_inside.try_emplace(&node_of(var));
    NodeMap<bool> is_read;
    for (const Var& var : topological_order({first_.var}, certain_operands)) {
      if (is_inside.contains(&node_of(var))) continue;
      for (const Var& operand : certain_operands(node_of(var))) is_read.try_emplace(&node_of(operand));
    }
    std::erase_if(part, [&](const Var& var) { return !is_read.contains(&node_of(var)); });
    return part;
  }

  /// The branch that a choice takes, or what a loop computes at its first step.
  Vars inside(const Node& node) const {
    if (node.is_one_of<Choice>())
      return {node.operands[interpreted({node.operands[0]})[0].item<bool>() ? 1 : 2]};
    if (!node.is_one_of<Final, Stacked>()) return {};
    const LoopView loop(node.operands[0]);
    const Var step = loop.backwards ? max(loop.count()) - 1 : integer(0);
    return substitute(concatenated(to_vector(loop.nexts), loop.outputs), loop.parameters,
                      concatenated(Vars{step}, loop.firsts));
  }

  std::vector<Array> interpreted(const Vars& nodes) const {
    return interpret(with_stable_forms({call_.definition.graph.variables, nodes}, call_.settings),
                     call_.variables, call_.settings, {}, nullptr);
  }

  /// With inputs in place of the shared variables, which this call has locked.
  Outputs compiled(const Vars& nodes) const {
    const Vars& variables = call_.definition.graph.variables;
    const Vars inputs =
        collect(variables, [](const Var& var) { return input(var.dtype(), node_of(var).shape); });
    Definition definition = define(inputs, replace_nodes(nodes, variables, inputs), {}, {});
    definition.is_loaded = call_.definition.is_loaded;
    return detail::Callable(std::move(definition), call_.flags, "mode=fast_run,poison=true")
        .call(collect(call_.variables, detail::pass<Array>));
  }

  /// Whether one of them differs.
  bool probe(const Vars& nodes) {
    if (nodes.empty()) return false;
    const Outputs got = compiled(nodes);
    const std::vector<Array> wanted = interpreted(nodes);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (const std::optional<Difference> difference = compare(nodes[i], got[i], wanted[i])) {
        first_ = *difference;
        return true;
      }
    }
    return false;
  }

  const CheckedCall& call_;
  Difference first_;
  NodeMap<bool> is_cleared_;
};

}  // namespace

void check_results(const CheckedCall& call, Values compiled) {
  const PrintLog log(PrintLog::Voice::silent);
  const Graph& graph = call.definition.graph;
  const std::vector<Array> interpreted =
      interpret(with_stable_forms(graph, call.settings), call.variables, call.settings, {}, call.agreement);
  for (std::size_t i = 0; i < compiled.size(); ++i) {
    const std::optional<Difference> of_result = compare(graph.results[i], compiled[i], interpreted[i]);
    if (!of_result) continue;
    // The other ranks would have to take part in a search.
    const auto [var, element, got, wanted] =
        call.agreement != nullptr ? *of_result : Bisection(call, *of_result).run();
    fail_at<NumericError>(node_of(var).origin,
                          "element {} of {} is {} when compiled, but {} when interpreted. It is the first "
                          "node found to differ.",
                          element, describe(var), to_string(got), to_string(wanted));
  }
}

}  // namespace symx
