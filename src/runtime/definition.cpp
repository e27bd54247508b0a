// What `function` was given, checked and put together as one graph.
#include "runtime/definition.hpp"

#include <algorithm>
#include <cstdio>
#include <unordered_map>
#include <unordered_set>

#include "core/array.hpp"
#include "core/shared_cell.hpp"
#include "core/support.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/open_body.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/transforms/absorbed.hpp"

namespace symx {
namespace {

/// The value, if it can stand in for the variable. A number adopts its dtype.
Var stand_in(const Var& variable, const Var& value, const char* role) {
  const bool adopts = is_weak(value) && kind_of(value.dtype()) <= kind_of(variable.dtype());
  if (value.rank() != variable.rank() || (!adopts && value.dtype() != variable.dtype())) {
    reject<TypeError>(
        "{} is {} of rank {}, but its {} {} is {} of rank {}. Use cast, reshape or broadcast_to.",
        describe(variable), to_string(variable.dtype()), variable.rank(), role, describe(value),
        to_string(value.dtype()), value.rank());
  }
  return convert_to(value, variable.dtype());
}

/// The value, checked at each call against the extents that the replaced Var fixes.
Var with_extents_of(const Var& replaced, const Var& value) {
  const Shape& fixed = node_of(replaced).shape;
  Vars extents = extents_of(value);
  bool proven = true;
  for (std::size_t axis = 0; axis < fixed.size(); ++axis) {
    if (fixed[axis] == dynamic || fixed[axis] == node_of(value).shape[axis]) continue;
    extents[axis] = fixed[axis];
    proven = false;
  }
  return proven ? value : with_checked_shape(value, extents);
}

/// All at once: a replacement is not searched for more to replace.
Vars substitute(const Vars& roots, const std::vector<std::pair<Var, Var>>& givens) {
  if (givens.empty()) return roots;
  std::unordered_map<Var, Var> replacements;
  for (const auto& [replaced, value] : givens) {
    if (is_weak(replaced))
      reject<ValueError>("givens cannot replace the plain number {}. Use an input or a constant.",
                         describe(replaced));
    if (!replacements.emplace(replaced, with_extents_of(replaced, stand_in(replaced, value, "given")))
             .second) {
      reject<ValueError>("givens replace {} twice.", describe(replaced));
    }
  }
  const Walk walk(roots);
  refuse_absorbed(walk.order(), collect(givens, [](const auto& given) { return given.first; }));
  const auto replace = [&] {
    return walk.transform([&](const Var& old, Vars operands) {
      const auto found = replacements.find(old);
      return found != replacements.end() ? found->second : with_operands(old, std::move(operands));
    });
  };
  Vars results = replace();
  const auto is_derivative = [](const Var& var) { return node_of(var).is_one_of<Stabilized>(); };
  if (std::none_of(walk.order().begin(), walk.order().end(), is_derivative)) return results;

  // A derivative may rely on an intermediate having the shape of an earlier node. If that stays, so must the
  // shape.
  const Vars nodes = topological_order(results);
  const std::unordered_set<Var> remaining(nodes.begin(), nodes.end());
  bool changed = false;
  for (auto& [replaced, value] : replacements) {
    if (same(shape_source(replaced), replaced) || !remaining.contains(shape_source(replaced))) continue;
    value = with_checked_shape(value, extents_of(shape_source(replaced)));
    changed = true;
  }
  return changed ? replace() : results;
}

void report_unused(const Vars& inputs, const Vars& nodes, OnUnusedInput policy) {
  if (policy == OnUnusedInput::ignore) return;
  const std::unordered_set<Var> used(nodes.begin(), nodes.end());
  for (const Var& input : inputs) {
    if (used.contains(input)) continue;
    const std::string text = fmt::format(
        "no result depends on the input {}. Remove it, or set on_unused_input=ignore.", describe(input));
    if (policy == OnUnusedInput::raise) reject<ValueError>("{}", text);
    fmt::print(stderr, "symx: warning: {}: {}\n", to_string(OriginScope::current()), text);
  }
}

class Variables {
 public:
  void add_input(const Var& input) {
    if (node_of(input).as<Input>() == nullptr) {
      reject<ValueError>(
          "{} cannot be an input, which must come from input, scalar, vector, matrix or tensor. A shared "
          "variable needs no listing, and givens can put an input in place of an expression.",
          describe(input));
    }
    if (positions_.contains(input)) reject<ValueError>("the input {} is listed twice.", describe(input));
    position_of(input);
  }

  void add_used(const Var& variable) {
    if (node_of(variable).as<Input>() != nullptr && !positions_.contains(variable)) {
      reject<ValueError>(
          "a result depends on {}, which is not among the inputs. List it, or replace it through givens.",
          describe(variable));
    }
    position_of(variable);
  }

  int position_of(const Var& variable) {
    const auto [found, is_new] = positions_.try_emplace(variable, static_cast<int>(list_.size()));
    if (is_new) list_.push_back(variable);
    return found->second;
  }

  const Vars& list() const { return list_; }

 private:
  Vars list_;
  std::unordered_map<Var, int> positions_;
};

}  // namespace

SharedCell& cell_of(const Var& var) {
  const auto* shared = node_of(var).as<SharedValue>();
  if (shared == nullptr)
    fail<ValueError>("this Shared holds no shared variable. Assign the result of shared(...) to it.");
  return *shared->cell;
}

void check_writable(const Var& variable, const Array& memory) {
  if (!detail::ArrayAccess::state(memory).writable)
    reject<ValueError>("{} is a view of const data, so it cannot change.", describe(variable));
  if (view_of(memory).repeats_elements())
    reject<ValueError>("{} is a view whose elements overlap, so it cannot change.", describe(variable));
}

Definition define(const Vars& inputs, const Vars& outputs, const Options& options, const Settings& settings) {
  Definition definition{
      .input_count = inputs.size(), .output_count = outputs.size(), .origin = OriginScope::current()};
  Variables variables;
  for (const Var& input : inputs) variables.add_input(input);

  Vars results = outputs;
  std::unordered_set<const SharedCell*> updated;
  for (const auto& [variable, value] : options.updates) {
    if (!updated.insert(&cell_of(variable)).second)
      reject<ValueError>("{} is updated twice.", describe(variable));
    if (const SharedCell& cell = cell_of(variable); cell.is_borrowed) check_writable(variable, cell.value);
    results.push_back(stand_in(variable, value, "update"));
  }
  definition.graph.results = substitute(results, options.givens);

  const Vars nodes = topological_order(definition.graph.results);
  for (const Var& var : nodes) {
    if (node_of(var).is_variable()) variables.add_used(var);
  }
  for (const Var& result : definition.graph.results) refuse_within_body(result);
  for (const auto& [variable, value] : options.updates)
    definition.updated.push_back(variables.position_of(variable));
  definition.graph.variables = variables.list();
  report_unused(inputs, nodes, settings.on_unused_input);
  if (std::ranges::any_of(nodes, [](const Var& var) { return node_of(var).is(RoutineSpec::kCollective); }))
    definition.ranks = order_collectives(definition.graph);
  return definition;
}

}  // namespace symx
