// Seeded random programs of loops, branches and batches, compared with their unrolled forms on the
// interpreter.
//
// SYMX_RANDOM_GRAPHS sets the number of programs in each test, and SYMX_RANDOM_SEED the first seed.
#include "graph/ir/graph.hpp"
#include "support/backend.hpp"
#include "support/control_program.hpp"
#include "support/files.hpp"
#include "support/graph_families.hpp"
#include "support/positions.hpp"
#include "support/seeds.hpp"

namespace tests {
namespace {

using sx::Vars;

std::string flags_for(std::uint64_t seed) {
  switch (seed % 11) {
    case 1: return "math=strict";
    case 3: return "mode=fast_compile";
    case 5: return "cpu_level=baseline";
    case 7: return host_has_avx2() ? "cpu_level=avx2" : "";
    default: return "";
  }
}

/// A mode given to a function would win over the interpreter's.
std::string flags_for(std::uint64_t seed, Backend backend) {
  return backend == Backend::reference ? "" : flags_for(seed);
}

/// Leaves the integers as they are.
std::vector<Array> negated(std::vector<Array> arguments) {
  for (Array& argument : arguments) {
    if (!tests::is_inexact(argument.dtype())) continue;
    const Numbers values = numbers_in(argument);
    argument =
        tabulated(argument.dtype(), argument.shape(), [&](std::int64_t flat) { return -values[flat]; });
  }
  return arguments;
}

/// One program, and the transforms that both of its forms have been through.
class Comparison {
 public:
  Comparison(const ControlProgram& program, std::uint64_t seed)
      : program_(program),
        random_(seed),
        bindings_(program.bindings),
        got_(program.outputs),
        wanted_(program.oracle),
        shapes_(program.shapes) {}

  /// With `in_batches`, a vmap takes two sets of tangents or cotangents at once, as a Jacobian does.
  void differentiate(bool is_reverse, bool in_batches) {
    const Variables wrt = choose_variables();
    const ControlForm::Stacks stacks{in_batches ? Shape{2} : Shape{}, is_reverse ? wrt.shapes : shapes_};
    Vars directions;
    for (const Shape& shape : is_reverse ? shapes_ : wrt.shapes)
      directions.push_back(
          bindings_.input(random_array(random_, program_.dtype, joined(stacks.leading, shape))));
    for (Vars* outputs : {&got_, &wanted_}) {
      const auto along = [&](const Vars& given) {
        return is_reverse ? vjp(*outputs, wrt.vars, given) : jvp(*outputs, wrt.vars, given);
      };
      *outputs =
          in_batches ? ControlForm(outputs == &wanted_).vmap(stacks, along, directions) : along(directions);
    }
    shapes_ = stacks.shapes();
    history_ += std::string(in_batches ? "then a vmap of the " : "then the ") + (is_reverse ? "vjp" : "jvp") +
                " for" + wrt.names + "\n";
  }

  /// Has one function compute the values as well as the derivatives.
  void add_values() {
    got_.insert(got_.end(), program_.outputs.begin(), program_.outputs.end());
    wanted_.insert(wanted_.end(), program_.oracle.begin(), program_.oracle.end());
    history_ += "and the values too\n";
  }

  testing::AssertionResult agrees(const std::string& flags) const {
    try {
      return compare(flags) << "\nwith flags '" << flags << "', for\n" << program_.recipe << history_;
    } catch (const sx::Error& error) {
      return testing::AssertionFailure() << error.what() << "\nwith flags '" << flags << "', for\n"
                                         << program_.recipe << history_;
    }
  }

 private:
  struct Variables {
    Vars vars;
    std::vector<Shape> shapes;
    std::string names;
  };

  /// Leaves some out, so that parts of a loop's state have no derivative.
  Variables choose_variables() {
    Variables chosen;
    const double share = random_.one_of<double>({0.2, 0.6, 1});
    for (std::size_t i = 0; i < program_.bindings.inputs.size(); ++i) {
      const Var& input = bindings_.inputs[i];
      if (!tests::is_inexact(input.dtype()) || (i > 0 && !random_.chance(share))) continue;
      chosen.vars.push_back(input);
      chosen.shapes.push_back(bindings_.arguments[i].shape());
      chosen.names += " x" + std::to_string(i);
    }
    return chosen;
  }

  testing::AssertionResult compare(const std::string& flags) const {
    const sx::Function oracle = interpret(bindings_.inputs, wanted_);
    const sx::Function f = sx::function(bindings_.inputs, got_, {.flags = flags});
    const double rounding = program_.dtype == DType::float32 ? 3e-4 : 1e-11;
    // The second call reuses the plan and its memory, and takes other branches and numbers of steps.
    for (const auto& [call, arguments] :
         {std::pair("first", bindings_.arguments), {"second", negated(bindings_.arguments)}}) {
      program_.form.restart_draws();
      const sx::Outputs wanted = oracle.call(arguments);
      program_.form.restart_draws();
      // The interpreter has no plan to reuse, so it also shows that every such graph can be saved.
      const bool is_saved = BackendTest::GetParam() == Backend::reference;
      const sx::Outputs got = (is_saved ? through_a_file(f) : f).call(arguments);
      for (std::size_t k = 0; k < got.count(); ++k) {
        testing::AssertionResult result =
            matches(got[k], wanted[k], {.absolute = rounding * scale_of(numbers_in(wanted[k]))});
        if (!result) return result << ", for output " << k << " in the " << call << " call";
      }
    }
    return testing::AssertionSuccess();
  }

  const ControlProgram& program_;
  Random random_;
  Bindings bindings_;
  Vars got_, wanted_;
  std::vector<Shape> shapes_;
  std::string history_;
};

/// Compares the derivatives of this order, in random modes.
void check_program(const std::function<void(ControlProgram&)>& build, int order, std::uint64_t seed,
                   Backend backend) {
  ControlProgram program;
  try {
    build(program);
    Random random(seed);
    Comparison comparison(program, seed);
    bool stores = false;
    for (int taken = 0; taken < order; ++taken) {
      const bool is_reverse = random.chance(0.7);
      comparison.differentiate(is_reverse, (seed + taken) % 5 == 0);
      stores |= is_reverse;
    }
    if (order > 0 && random.chance(0.4)) comparison.add_values();
    const std::string tape =
        stores ? random.one_of<std::string>({"", "tape_bytes=1,", "tape_bytes=2000,"}) : "";
    EXPECT_TRUE(comparison.agrees(tape + flags_for(seed, backend)));
  } catch (const sx::Error& error) {
    ADD_FAILURE() << error.what() << "\nwhile building or differentiating\n" << program.recipe;
  }
}

/// Each order has programs of its own. The interpreter needs no compiler, and so has time for more.
void check_unrolled(int order, std::uint64_t compiled_count, Backend backend) {
  for_each_seed(compiled_count * (backend == Backend::reference ? 3 : 1), [&](std::uint64_t seed) {
    const auto build = [&](ControlProgram& program) { build_control_program(3 * seed + order, program); };
    check_program(build, order, seed, backend);
  });
}

SUITE_ON_EVERY_BACKEND(RandomControl);

TEST_P(RandomControl, ValuesAgreeWithTheUnrolledForm) { check_unrolled(0, 35, GetParam()); }
TEST_P(RandomControl, FirstDerivativesAgreeWithTheUnrolledForm) { check_unrolled(1, 20, GetParam()); }
TEST_P(RandomControl, SecondDerivativesAgreeWithTheUnrolledForm) { check_unrolled(2, 8, GetParam()); }

SUITE_ON_COMPILED_BACKENDS(RandomEnsembles);

TEST_P(RandomEnsembles, AgreeWithTheInterpreter) {
  for_each_seed(10, [](std::uint64_t seed) {
    const auto build = [&](ControlProgram& program) { build_ensemble(seed, program); };
    check_program(build, static_cast<int>(seed % 2), seed, GetParam());
  });
}

/// A random graph as a function of its inputs and shared variables.
struct OpenGraph {
  explicit OpenGraph(const RandomGraph& graph)
      : leaves(graph.inputs), values(graph.arguments), terms(graph.outputs) {
    for (const auto& state : graph.states) {
      leaves.push_back(state.variable);
      values.push_back(state.initial);
      terms.push_back(state.next);
    }
  }

  Vars outputs_with(const Vars& from, const Vars& to) const {
    Vars outputs;
    for (const Term& term : terms) outputs.push_back(term.var);
    return replace_nodes(outputs, from, to);
  }

  Vars leaves;
  std::vector<Array> values;
  std::vector<Term> terms;
};

/// Each row has the same elements in another order, so the graph's bounds hold for it.
Array rotated_rows(const Array& value, std::int64_t rows) {
  const Numbers numbers = numbers_in(value);
  return tabulated(value.dtype(), joined({rows}, value.shape()),
                   [&](std::int64_t flat) { return numbers[(flat + flat / value.size()) % value.size()]; });
}

/// One level of batching: a vmap, a scan with no state, or their unrolled form, over some leaves.
struct Level {
  bool is_scan;
  std::int64_t rows;
  Vars leaves{};
  Vars arguments{};
};

Vars batched(ControlForm& form, const OpenGraph& graph, std::span<const Level> levels, const Vars& from,
             const Vars& to) {
  if (levels.empty()) return graph.outputs_with(from, to);
  const Level& level = levels[0];
  const auto on_rows = [&](const Vars& rows) {
    Vars leaves = from, values = to;
    leaves.insert(leaves.end(), level.leaves.begin(), level.leaves.end());
    values.insert(values.end(), rows.begin(), rows.begin() + std::ssize(level.leaves));
    return batched(form, graph, levels.subspan(1), leaves, values);
  };
  ControlForm::Stacks stacks{.leading = {level.rows}};
  Shape inner;
  for (const Level& deeper : levels.subspan(1)) inner.push_back(deeper.rows);
  for (const Term& term : graph.terms) stacks.rows.push_back(joined(inner, term.shape));
  if (!level.is_scan) return form.vmap(stacks, on_rows, level.arguments);
  const auto step = [&](const Vars&, const Vars& rows) { return sx::Step{{}, on_rows(rows)}; };
  return form.scan(stacks, {}, level.arguments, step, sx::Direction::forward).outputs;
}

void check_batched(const RandomGraph& plain, std::uint64_t seed, const std::string& flags) {
  Random random(seed);
  const OpenGraph graph(plain);
  Bindings bindings{.inputs = plain.inputs, .arguments = plain.arguments};
  std::vector<Level> levels;
  for (int count = random.one_of<int>({1, 1, 2}); count > 0; --count)
    levels.push_back({.is_scan = random.chance(0.25), .rows = random.one_of<int>({1, 2, 2, 3})});

  std::string choices;
  for (std::size_t i = 0; i < graph.leaves.size(); ++i) {
    const Array& value = graph.values[i];
    // An integer scalar may be the bound of a slice.
    if ((value.rank() == 0 && value.dtype() == DType::int64) || random.chance(0.35)) continue;
    const int depth = random.between(0, static_cast<int>(levels.size()) - 1);
    levels[depth].leaves.push_back(graph.leaves[i]);
    levels[depth].arguments.push_back(bindings.input(rotated_rows(value, levels[depth].rows)));
    choices += "leaf " + std::to_string(i) + " " + to_string(value.shape()) + " at level " +
               std::to_string(depth) + "\n";
  }
  for (Level& level : levels) {
    if (level.arguments.empty()) level.arguments.push_back(bindings.input(counting({level.rows})));
    choices += (level.is_scan ? "scan of " : "vmap of ") + std::to_string(level.rows) + " rows\n";
  }
  SCOPED_TRACE("with flags '" + flags + "'; the leaves are the inputs, then the shared variables\n" +
               choices);

  ControlForm own(false), unrolled(true);
  const sx::Outputs wanted =
      interpret(bindings.inputs, batched(unrolled, graph, levels, {}, {})).call(bindings.arguments);
  try {
    const sx::Outputs got =
        sx::function(bindings.inputs, batched(own, graph, levels, {}, {}), {.flags = flags})
            .call(bindings.arguments);
    for (std::size_t k = 0; k < got.count(); ++k) {
      const Term& term = graph.terms[k];
      ASSERT_TRUE(matches(got[k], wanted[k], {.absolute = 2 * term.range.error}))
          << "for v" << term.id << " of\n"
          << plain.recipe;
    }
  } catch (const sx::Error& error) {
    ADD_FAILURE() << error.what() << "\n" << plain.recipe;
  }
}

SUITE_ON_EVERY_BACKEND(RandomBatches);

TEST_P(RandomBatches, AgreeWithTheirRows) {
  for_each_seed(GetParam() == Backend::reference ? 40 : 8, [](std::uint64_t seed) {
    check_batched(seed % 2 == 0 ? exact_graph(seed) : smooth_graph(seed), seed, flags_for(seed, GetParam()));
  });
}

}  // namespace
}  // namespace tests
