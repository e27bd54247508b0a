// The user's loops and branches, over one loop primitive.
#include "symx/control.hpp"

#include <algorithm>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/open_body.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

using Body = std::function<Step(const Vars& state, const Var& step)>;

/// The first state, with each plain number in the dtype that the body gives it. To learn that, the body is
/// run on the numbers themselves, for as long as one of them gains a dtype and may pass it to another.
Vars typed_state(Vars state, const Body& body) {
  for (bool gained = true; gained && std::any_of(state.begin(), state.end(), is_weak);) {
    gained = false;
    const LoopParts rehearsal(integer(0), false);
    const Vars given =
        collect(state, [&](const Var& v) { return is_weak(v) ? v : make_parameter(rehearsal.scope, v); });
    Vars next;
    try {
      const OpenBody open(rehearsal.step, true);
      next = body(given, rehearsal.step).state;
    } catch (const TypeError&) {
      throw;
    } catch (const Error&) {
      break;  // it may be refusing these particular numbers
    }
    for (std::size_t k = 0; k < std::min(state.size(), next.size()); ++k) {
      const DType dtype = next[k].dtype();
      if (!is_weak(state[k]) || kind_of(dtype) < kind_of(state[k].dtype())) continue;
      if (is_weak(next[k]) && kind_of(dtype) == kind_of(state[k].dtype())) continue;
      state[k] = is_weak(next[k]) ? make_node(Literal{literal_value(state[k])->cast(dtype), true})
                                  : convert_to(state[k], dtype);
      gained = true;
    }
  }
  return collect(state, as_strong);
}

Var as_next_value(const Var& current, const Var& next, std::size_t entry) {
  const bool adopts = is_weak(next) && kind_of(next.dtype()) <= kind_of(current.dtype());
  if (next.rank() != current.rank() || (!adopts && next.dtype() != current.dtype())) {
    reject<TypeError>(
        "entry {} of the state is {} of rank {}, but the body gives it {} of rank {}. Start from a value of "
        "that dtype and shape, or use cast or broadcast_to in the body.",
        entry, to_string(current.dtype()), current.rank(), to_string(next.dtype()), next.rank());
  }
  return convert_to(next, current.dtype());
}

/// Gives the loop its state and its body.
void trace(LoopParts& loop, const Vars& state, const Body& body) {
  for (const Var& first : typed_state(state, body)) static_cast<void>(loop.add_state(first));
  const Step step = [&] {
    const OpenBody open(loop.step);
    return body(loop.currents, loop.step);
  }();
  if (step.state.size() != state.size())
    reject<TypeError>("the state has {} entries, but the body returns {}.", state.size(), step.state.size());
  for (std::size_t k = 0; k < state.size(); ++k)
    loop.nexts[k] = as_next_value(loop.currents[k], step.state[k], k);
  loop.outputs = collect(step.outputs, as_strong);
}

/// The first `entries` of the final state, and the outputs. An entry that the body passes on as it is does
/// not change, and nor does anything that follows from it.
Step finish(LoopParts loop, std::size_t entries) {
  Vars unchanging;
  Vars values;
  for (std::size_t k = 0; k < loop.nexts.size(); ++k) {
    if (!same(loop.nexts[k], loop.currents[k])) continue;
    unchanging.push_back(loop.currents[k]);
    values.push_back(loop.firsts[k]);
  }
  loop.set_roots(guard_body(substitute(loop.roots(), unchanging, values), loop.step, Lanes::no));
  const Var node = loop.build();
  OpenBody::refuse_escaped(node);
  Step results;
  for (std::size_t k = 0; k < entries; ++k) results.state.push_back(final_of(node, k));
  for (std::size_t k = 0; k < loop.outputs.size(); ++k)
    results.outputs.push_back(make_node(Stacked{k}, {node, loop.count}));
  return results;
}

Var as_count(const Var& steps) {
  if (steps.rank() != 0 || !is_integer(steps.dtype())) {
    reject<TypeError>("the number of steps must be an integer scalar, but {} is {} of rank {}.",
                      describe(steps), to_string(steps.dtype()), steps.rank());
  }
  Var count = as_int64(steps);
  if (const Scalar* number = literal_value(count))
    return integer(std::min(number->as<std::int64_t>(), LoopView::kUnbounded - 1));
  if (node_of(count).on_host) return count;
  const Require check{
      failure_at<ValueError>(OriginScope::current(), "the number of steps must not be negative.")};
  return make_node(check, {count, count >= 0});
}

Var as_condition(const Var& condition) {
  if (condition.rank() != 0) {
    reject<TypeError>(
        "the condition {} has rank {}, but must be a scalar. Use any_of or all_of; or, to decide for each "
        "element, where or vectorize.",
        describe(condition), condition.rank());
  }
  return convert_to(condition, DType::boolean);
}

}  // namespace

Vars repeat(In steps, const Vars& state, const std::function<Vars(const Vars&, const Var&)>& body) {
  const OriginScope scope("repeat", steps);
  LoopParts loop(as_count(steps.var()), false);
  trace(loop, state, [&](const Vars& current, const Var& step) { return Step{body(current, step), {}}; });
  return finish(std::move(loop), state.size()).state;
}

Vars while_loop(const Vars& state, const std::function<Var(const Vars&)>& condition,
                const std::function<Vars(const Vars&)>& body, Location location) {
  const OriginScope scope("while_loop", location);
  LoopParts loop(integer(LoopView::kUnbounded), false);
  trace(loop, state, [&](const Vars& current, const Var& /*step*/) { return Step{body(current), {}}; });
  loop.condition = as_condition([&] {
    const OpenBody open(loop.step);
    return condition(loop.currents);
  }());
  const Var steps = loop.add_state(integer(0));
  loop.nexts.back() = steps + 1;
  return finish(std::move(loop), state.size()).state;
}

Step scan(const Vars& state, const Vars& sequences, const std::function<Step(const Vars&, const Vars&)>& body,
          Direction direction, Location location) {
  const OriginScope scope("scan", location);
  if (sequences.empty()) reject<ValueError>("there is no sequence to take the length from. Use scan_n.");
  LoopParts loop(common_length(sequences), direction == Direction::reverse);
  // The body is given parameters, so that a derivative inside it takes an item for independent of its
  // sequence.
  const Vars rows = collect(sequences, [&](const Var& sequence) {
    return make_node(Row{}, {sequence, loop.step});
  });
  Vars items;
  const Origin origin = OriginScope::current();
  trace(loop, state, [&](const Vars& current, const Var& step) {
    items = collect(rows, [&](const Var& row) {
      const OriginScope of_scan(origin);
      return make_parameter(node_of(step).as<Parameter>()->scope, row);
    });
    return body(current, items);
  });
  loop.set_roots(substitute(loop.roots(), items, rows));
  return finish(std::move(loop), state.size());
}

Step scan_n(In steps, const Vars& state, const std::function<Step(const Vars&, const Var&)>& body,
            Direction direction) {
  const OriginScope scope("scan_n", steps);
  LoopParts loop(as_count(steps.var()), direction == Direction::reverse);
  trace(loop, state, body);
  return finish(std::move(loop), state.size());
}

Var ifelse(In scalar_condition, In if_true, In if_false) {
  return ifelse(scalar_condition, Vars{if_true.var()}, Vars{if_false.var()})[0];
}

Vars ifelse(In scalar_condition, const Vars& if_true, const Vars& if_false) {
  const OriginScope scope("ifelse", scalar_condition);
  const Var condition = as_condition(scalar_condition.var());
  if (if_true.size() != if_false.size())
    reject<TypeError>("one branch has {} values, but the other has {}.", if_true.size(), if_false.size());
  Vars results;
  for (std::size_t i = 0; i < if_true.size(); ++i) {
    const DType dtype = common_dtype({if_true[i], if_false[i]});
    const auto fitted = [&](const Var& own, const Var& other) {
      const Var value = convert_to(own, dtype);
      return own.rank() < other.rank() ? broadcast_like(value, other) : value;
    };
    results.push_back(
        make_choice(condition, fitted(if_true[i], if_false[i]), fitted(if_false[i], if_true[i])));
  }
  return results;
}

Vars ifelse(In scalar_condition, std::initializer_list<Var> if_true, std::initializer_list<Var> if_false) {
  return ifelse(scalar_condition, Vars(if_true), Vars(if_false));
}

}  // namespace symx
