// Reading, building and copying loops.
#include "graph/ir/loop.hpp"

#include <atomic>

#include "core/support.hpp"
#include "graph/ir/graph.hpp"

namespace symx {
namespace {

std::atomic<std::size_t> next_identity{0};

/// It recurses only as deep as loops are nested.
class Substitution {
 public:
  void add(const Var& from, const Var& to) { replacements_.try_emplace(&node_of(from), to); }
  void open(Scope scope) {
    if (!contains(scopes_, scope)) scopes_.push_back(scope);
  }

  Vars apply(std::span<const Var> roots) {
    const auto edges = [&](const Node& node) {
      return is_settled(node) ? std::span<const Var>() : node.value_operands();
    };
    for (const Var& var : topological_order({roots.begin(), roots.end()}, edges)) {
      const Node& node = node_of(var);
      if (is_settled(node)) continue;
      const OriginScope origin(node.origin);
      add(var,
          node.is_one_of<Loop>() ? copy_loop(LoopView(node)) : with_operands(var, replaced(node.operands)));
    }
    return replaced(roots);
  }

 private:
  bool is_settled(const Node& node) const {
    return replacements_.contains(&node) ||
           std::none_of(scopes_.begin(), scopes_.end(), [&](Scope scope) { return node.is_within(scope); });
  }

  Var replaced(const Var& var) const {
    const Var* found = replacements_.find(&node_of(var));
    return found != nullptr ? *found : var;
  }
  Vars replaced(std::span<const Var> vars) const {
    return collect(vars, [&](const Var& var) { return replaced(var); });
  }

  /// The copy has a scope of its own, so that no node belongs to two loops.
  Var copy_loop(const LoopView& old) const {
    LoopParts copy(replaced(old.count()), old.backwards);
    copy.is_derivative = old.is_derivative;
    Substitution body;
    body.open(old.scope);
    body.add(old.step(), copy.step);
    for (std::size_t k = 0; k < old.firsts.size(); ++k)
      body.add(old.currents[k], copy.add_state(replaced(old.firsts[k]), like_of(old.currents[k])));
    for (const Var& capture : old.captures) body.add(capture, replaced(capture));
    copy.outputs.resize(old.outputs.size());
    copy.set_roots(body.apply(old.roots));
    return copy.build();
  }

  std::vector<Scope> scopes_;
  NodeMap<Var> replacements_;
};

Vars order_up_to_captures(Scope scope, std::span<const Var> roots) {
  return topological_order({roots.begin(), roots.end()}, [&](const Node& node) {
    return node.is_within(scope) ? node.value_operands() : std::span<const Var>();
  });
}

}  // namespace

LoopView::LoopView(const Loop& loop, std::span<const Var> operands)
    : scope(loop.scope), backwards(loop.backwards), is_derivative(loop.is_derivative) {
  const std::size_t states = loop.state_count;
  roots = operands.last(1 + states + loop.output_count + loop.check_count);
  nexts = roots.subspan(1, states);
  outputs = roots.subspan(1 + states, loop.output_count);
  checks = roots.last(loop.check_count);
  from_outside = operands.first(operands.size() - roots.size() - 1 - states);
  firsts = from_outside.subspan(1, states);
  captures = from_outside.subspan(1 + states);
  parameters = operands.subspan(from_outside.size(), 1 + states);
  currents = parameters.subspan(1);
}

bool LoopView::is_while() const {
  const Scalar* steps = literal_value(count());
  return steps != nullptr && steps->as<std::int64_t>() == kUnbounded;
}

LoopParts::LoopParts(Var steps, bool runs_backwards)
    : scope(new_scope()),
      backwards(runs_backwards),
      count(std::move(steps)),
      step(make_parameter(scope, literal(Scalar(std::int64_t{0})))),
      condition(literal(Scalar(true))) {}

LoopParts::LoopParts(const LoopView& loop)
    : scope(loop.scope),
      backwards(loop.backwards),
      is_derivative(loop.is_derivative),
      count(loop.count()),
      step(loop.step()),
      condition(loop.condition()),
      firsts(to_vector(loop.firsts)),
      currents(to_vector(loop.currents)),
      nexts(to_vector(loop.nexts)),
      outputs(to_vector(loop.outputs)),
      checks(to_vector(loop.checks)) {}

Var LoopParts::add_state(const Var& first, const Var& like) {
  firsts.push_back(first);
  return nexts.emplace_back(currents.emplace_back(make_parameter(scope, like)));
}

Vars LoopParts::parameters() const { return concatenated(Vars{step}, currents); }

Vars LoopParts::roots() const { return concatenated(Vars{condition}, nexts, outputs, checks); }

void LoopParts::set_roots(const Vars& all_roots) {
  condition = all_roots[0];
  const auto first_output = all_roots.begin() + 1 + std::ssize(nexts);
  nexts.assign(all_roots.begin() + 1, first_output);
  checks.assign(first_output + std::ssize(outputs), all_roots.end());
  outputs.assign(first_output, first_output + std::ssize(outputs));
}

Var LoopParts::build() const {
  return make_node(Loop{scope, firsts.size(), outputs.size(), checks.size(), backwards, is_derivative},
                   concatenated(Vars{count}, firsts, parameters(), roots()));
}

Scope new_scope() { return ++next_identity; }

Var make_parameter(Scope scope, const Var& like) {
  return make_node(Parameter{scope, ++next_identity}, {like});
}

Var steps_of(const Var& loop) {
  const LoopView view(loop);
  return view.is_while() ? final_of(loop, view.firsts.size() - 1) : view.count();
}

Var leader_of(const Var& loop) {
  const LoopView view(loop);
  const Node& count = node_of(view.count());
  return view.is_derivative && count.is_one_of<Final>() ? count.operands[0] : loop;
}

Vars recall_parameters(const Var& loop, const Var& step) {
  Vars values{step};
  for (std::size_t k = 0; k < LoopView(loop).firsts.size(); ++k)
    values.push_back(make_node(Recall{k}, {loop, step}));
  return values;
}

NodeMap<std::vector<std::size_t>> find_recalled_entries(const Vars& nodes) {
  NodeMap<std::vector<std::size_t>> entries;
  for (const Var& var : nodes) {
    const Node& node = node_of(var);
    if (node.is_one_of<Loop>()) entries.try_emplace(&node);
    if (const auto* past = node.as<Recall>()) entries[&node_of(node.operands[0])].push_back(past->entry);
  }
  return entries;
}

Vars with_captures(const Loop& loop, const Vars& operands) {
  const LoopView view(loop, operands);
  Vars captures = order_up_to_captures(loop.scope, view.roots);
  std::erase_if(captures, [&](const Var& var) { return node_of(var).is_within(loop.scope); });
  return concatenated(Vars{view.count()}, view.firsts, captures, view.parameters, view.roots);
}

Vars nodes_within(Scope scope, std::span<const Var> roots) {
  Vars nodes = order_up_to_captures(scope, roots);
  std::erase_if(nodes, [&](const Var& var) { return !node_of(var).is_within(scope); });
  return nodes;
}

Vars substitute(std::span<const Var> roots, std::span<const Var> parameters, std::span<const Var> values) {
  Substitution substitution;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const auto* parameter = node_of(parameters[i]).as<Parameter>()) substitution.open(parameter->scope);
    substitution.add(parameters[i], values[i]);
  }
  return substitution.apply(roots);
}

}  // namespace symx
