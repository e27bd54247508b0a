// The reference interpreter.
#include "graph/interpreter.hpp"

#include <map>
#include <numeric>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ir/call_shapes.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ranks/messages.hpp"
#include "graph/routines/lower.hpp"

namespace symx {
namespace {

Binding binding_of(const Array& array) {
  const View& view = view_of(array);
  return {view.shape, view.shape.empty() ? std::optional(Scalar::load(view.data, view.dtype)) : std::nullopt};
}

Scalar greatest(const Array& array) {
  std::vector<std::int64_t> axes(array.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return *binding_of(Reduce{Reducer::max, axes, true}.evaluate(std::span(&array, 1), {})).value;
}

/// What all the frames of one call share.
struct Machine {
  CallShapes shapes;
  const Observer& observe;
  Agreement* agreement;
  NodeMap<bool> is_recalled{};
};

/// The values outside every loop, or those of one step. Each is computed when it is first needed, so a branch
/// that is not taken computes nothing.
class Frame {
 public:
  /// Outside every loop, a value is freed after its last use.
  Frame(Machine& machine, const Vars& results) : machine_(machine) {
    for (const Var& var : topological_order(results, Edges::computed)) {
      const Node& node = node_of(var);
      if (node.is_one_of<Recall>()) machine.is_recalled.try_emplace(&node_of(node.operands[0]));
      for (const Var& operand : computed_operands(node)) {
        ++uses_left_[&node_of(operand)];
        if (node.scopes) uses_left_[&node_of(operand)] = kForever;
      }
    }
    for (const Var& result : results) uses_left_[&node_of(result)] = kForever;
  }
  Frame(Frame& outer, Scope scope) : machine_(outer.machine_), outer_(&outer), scope_(scope) {}

  void bind(const Var& var, Array value) { values_[&node_of(var)].array = std::move(value); }
  const Array& array(const Var& var) { return value(var).array; }

 private:
  static constexpr int kForever = 1 << 30;

  struct Run {
    std::vector<Array> finals;
    std::map<std::int64_t, std::vector<Array>> outputs;  // by step, as is the history
    std::map<std::int64_t, std::vector<Array>> history;
  };
  struct Value {
    Array array;
    Run run;  // of a loop
  };

  bool owns(const Node& node) const { return outer_ == nullptr || node.is_within(scope_); }

  const Value& value(const Var& root) {
    if (!owns(node_of(root))) return outer_->value(root);
    for (std::vector<const Var*> stack{&root}; !stack.empty();) {
      const Var& var = *stack.back();
      const Node& node = node_of(var);
      const std::size_t depth = stack.size();
      const std::span<const Var> needed =
          values_.contains(&node) ? std::span<const Var>() : needed_first(node);
      for (std::size_t k = needed.size(); k-- > 0;) {
        if (owns(node_of(needed[k])) && !values_.contains(&node_of(needed[k]))) stack.push_back(&needed[k]);
      }
      if (stack.size() > depth) continue;
      stack.pop_back();
      if (values_.contains(&node)) continue;
      values_.try_emplace(&node, compute(var));
      if (outer_ == nullptr) release_operands(node);
    }
    return values_.at(&node_of(root));
  }

  std::span<const Var> needed_first(const Node& node) {
    if (node.is_one_of<Loop>()) return node.operands.first(1 + LoopView(node).firsts.size());
    if (!node.is_one_of<Choice>()) return node.data_operands();
    const Node& condition = node_of(node.operands[0]);
    if (owns(condition) && !values_.contains(&condition)) return node.operands.first(1);
    return {&chosen(node), 1};
  }

  const Var& chosen(const Node& choice) {
    return choice.operands[greatest(array(choice.operands[0])).as<bool>() ? 1 : 2];
  }

  void release_operands(const Node& node) {
    for (const Var& operand : computed_operands(node)) {
      if (--uses_left_[&node_of(operand)] == 0) values_[&node_of(operand)] = {};
    }
  }

  Value compute(const Var& var) {
    const Node& node = node_of(var);
    if (node.is_one_of<Loop>()) return {.run = run(node)};
    if (node.is_one_of<Choice>()) return {array(chosen(node))};
    if (const auto* last = node.as<Final>()) return {value(node.operands[0]).run.finals[last->entry]};
    if (const auto* past = node.as<Recall>()) {
      const auto step = greatest(array(node.operands[1])).as<std::int64_t>();
      const auto& history = value(node.operands[0]).run.history;
      if (!history.contains(step))
        fail_at<ValueError>(node.origin, "step {} is recalled, but was not taken.", step);
      return {history.at(step)[past->entry]};
    }
    const Shape shape = values_of(machine_.shapes.shape(var));
    if (const auto* stacked = node.as<Stacked>()) {
      Array rows = allocate(node.dtype, shape);
      for (const auto& [step, outputs] : value(node.operands[0]).run.outputs) {
        const Array& row = outputs[stacked->entry];
        if (row.size() > 0)
          copy_elements(view_of(row), view_of(Row::evaluate(std::array{rows, Array(step)}, row.shape())));
      }
      return {std::move(rows)};
    }
    const std::vector<Array> operands = arrays(node.data_operands());
    if (node.is(RoutineSpec::kCollective)) return {communicate(node, operands)};
    const std::optional<Array> by_rule = evaluate(node, operands, shape, machine_.shapes);
    Array result = by_rule ? *by_rule : scalar_array(*machine_.shapes.value(var));
    if (machine_.observe) machine_.observe(var, operands, result);
    return {std::move(result)};
  }

  /// The nodes for its results share one call.
  Array communicate(const Node& node, Values operands) {
    const Routine& routine = *node.as<Routine>();
    std::vector<Array>& results = received_[routine.spec.get()];
    if (results.empty())
      results = evaluate_collective({node, machine_.shapes}, operands, *machine_.agreement);
    return results[routine.entry];
  }

  std::vector<Array> arrays(std::span<const Var> vars) {
    return collect(vars, [&](const Var& var) { return array(var); });
  }

  Run run(const Node& node) {
    const LoopView loop(node);
    Run result{arrays(loop.firsts)};
    const auto count = greatest(array(loop.count())).as<std::int64_t>();
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t step = loop.backwards ? count - 1 - i : i;
      Frame body(*this, loop.scope);
      body.bind(loop.step(), Array(step));
      for (std::size_t k = 0; k < loop.currents.size(); ++k) body.bind(loop.currents[k], result.finals[k]);
      if (!greatest(body.array(loop.condition())).as<bool>()) break;
      if (machine_.is_recalled.contains(&node)) result.history[step] = result.finals;
      if (!loop.outputs.empty()) result.outputs[step] = body.arrays(loop.outputs);
      // A view of a view would keep the arrays of every step alive.
      result.finals = collect(body.arrays(loop.nexts),
                              [](const Array& next) { return packed_copy(view_of(next), next.dtype()); });
    }
    return result;
  }

  Machine& machine_;
  Frame* outer_ = nullptr;
  Scope scope_ = 0;
  NodeMap<Value> values_;
  NodeMap<int> uses_left_;
  std::map<const RoutineSpec*, std::vector<Array>> received_;
};

}  // namespace

std::vector<Array> interpret(const Graph& written, Values variables, const Settings& settings,
                             const Observer& observe, Agreement* agreement) {
  const std::vector<Binding> bindings = collect(variables, binding_of);
  Graph graph = check_shapes(written, bindings, settings.clamp_bounds).value_or(written);
  if (settings.nan_on_singular) graph = without_matrix_checks(graph);
  graph.set_roots(lower_routines(graph, bindings, settings, Tiny::by_library));
  graph.set_roots(prune_loops(graph.roots()));
  Machine machine{CallShapes(graph, bindings, settings.clamp_bounds), observe, agreement};
  Frame frame(machine, graph.roots());
  for (std::size_t i = 0; i < variables.size(); ++i) frame.bind(graph.variables[i], variables[i]);
  for (const Var& token : graph.checks) frame.array(token);
  return collect(graph.results, [&](const Var& result) { return frame.array(result); });
}

}  // namespace symx
