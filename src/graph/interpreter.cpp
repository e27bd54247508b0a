// The reference interpreter.
#include "graph/interpreter.hpp"

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/call_shapes.hpp"

namespace symx {
namespace {

Binding binding_of(const Array& array) {
  const View& view = view_of(array);
  return {view.shape, view.shape.empty() ? std::optional(Scalar::load(view.data, view.dtype)) : std::nullopt};
}

std::optional<Scalar> first_not_finite(const Array& array) {
  ElementReader reader(view_of(array));
  for (std::int64_t left = array.size(); left > 0; --left) {
    if (const Scalar element = reader.next(); !element.is_finite()) return element;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Array> interpret(const Graph& graph, Values variables, bool clamps_indices,
                             const Observer& observe) {
  CallShapes shapes(graph, collect(variables, binding_of), clamps_indices);
  NodeMap<int> uses_left = Walk(graph.results).count_uses();
  NodeMap<Array> values;
  for (std::size_t i = 0; i < variables.size(); ++i) values[&node_of(graph.variables[i])] = variables[i];
  const auto consume = [&](const Var& var) {
    Array& value = values[&node_of(var)];
    return --uses_left[&node_of(var)] == 0 ? std::exchange(value, {}) : value;
  };

  for (const Var& var : topological_order(graph.results, Edges::data)) {
    const Node& node = node_of(var);
    if (node.is_variable()) continue;
    const std::vector<Array> operands = collect(node.data_operands(), consume);
    const std::optional<Array> value = evaluate(node, operands, values_of(shapes.shape(var)), shapes);
    values[&node] = value ? *value : scalar_array(*shapes.value(var));
    if (observe) observe(var, operands, values[&node]);
  }
  return collect(graph.results, consume);
}

void guard_against_nan(const Var& var, Values operands, const Array& value) {
  if (operands.empty() || std::any_of(operands.begin(), operands.end(), first_not_finite)) return;
  if (const std::optional<Scalar> fault = first_not_finite(value)) {
    fail_at<NumericError>(node_of(var).origin, "{} gave {} from finite operands.", describe(var),
                          fault->is_nan() ? "NaN" : "infinity");
  }
}

}  // namespace symx
