// Seeded random graphs, compiled and compared with the interpreter.
//
// SYMX_RANDOM_GRAPHS sets the number of graphs in each family, and SYMX_RANDOM_SEED the first seed.
#include "support/backend.hpp"
#include "support/graph_families.hpp"
#include "support/seeds.hpp"

namespace tests {
namespace {

std::string flags_for(std::uint64_t seed) {
  switch (seed % 8) {
    case 1: return "math=strict";
    case 3: return "mode=fast_compile";
    case 5: return "cpu_level=baseline";
    case 7: return host_has_avx2() ? "cpu_level=avx2" : "";
    default: return "";
  }
}

sx::Function compile(const RandomGraph& graph, const std::string& flags) {
  sx::Vars outputs;
  for (const Term& output : graph.outputs) outputs.push_back(output.var);
  sx::Options options{.flags = flags};
  for (const auto& state : graph.states) {
    if (!same(state.variable, state.next.var)) options.updates.emplace_back(state.variable, state.next.var);
  }
  return sx::function(graph.inputs, outputs, options);
}

/// The outputs and then the shared variables, after one call from the initial state.
std::vector<Array> run(const sx::Function& f, const RandomGraph& graph) {
  for (const auto& state : graph.states) state.variable.set_value(state.initial);
  const sx::Outputs outputs = f.call(graph.arguments);
  std::vector<Array> results;
  results.reserve(outputs.count() + graph.states.size());
  for (std::size_t i = 0; i < outputs.count(); ++i) results.push_back(outputs[i]);
  for (const auto& state : graph.states) results.push_back(state.variable.get_value());
  return results;
}

/// Spreads the graph's arguments into the pack that `explain` takes.
template <class... Arrays>
std::string explain(const sx::Function& f, const RandomGraph& graph, const Arrays&... first) {
  if constexpr (sizeof...(first) < kMaxInputs) {
    if (sizeof...(first) < graph.arguments.size())
      return explain(f, graph, first..., graph.arguments[sizeof...(first)]);
  }
  for (const auto& state : graph.states) state.variable.set_value(state.initial);
  return f.explain(first...);
}

testing::AssertionResult agrees_with_interpreter(const RandomGraph& graph, const sx::Function& f) {
  std::vector<Term> terms = graph.outputs;
  for (const auto& state : graph.states) terms.push_back(state.next);
  const std::vector<Array> wanted = run(compile(graph, "mode=reference,device=cpu"), graph);
  // The second call reuses the plan and its memory.
  for (const char* call : {"first", "second"}) {
    const std::vector<Array> got = run(f, graph);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const Term& term = terms[i];
      if (wanted[i].shape() != term.shape || wanted[i].dtype() != term.dtype()) {
        return testing::AssertionFailure()
               << "v" << term.id << " is interpreted as " << wanted[i].dtype() << " " << wanted[i].shape();
      }
      // Either side may be off by the bound.
      testing::AssertionResult result = matches(got[i], wanted[i], {.absolute = 2 * term.range.error});
      if (!result) return result << ", for v" << term.id << " in the " << call << " call";
    }
  }
  return testing::AssertionSuccess();
}

void check_family(RandomGraph (*make_graph)(std::uint64_t)) {
  for_each_seed(60, [&](std::uint64_t seed) {
    const std::string flags = flags_for(seed);
    SCOPED_TRACE("with flags '" + flags + "'");
    RandomGraph graph;
    try {
      graph = make_graph(seed);
      const sx::Function f = compile(graph, flags);
      EXPECT_TRUE(agrees_with_interpreter(graph, f)) << graph.recipe << explain(f, graph);
    } catch (const sx::Error& error) {
      ADD_FAILURE() << error.what() << "\n" << graph.recipe;
    }
  });
}

SUITE_ON_COMPILED_BACKENDS(RandomGraphs);

TEST_P(RandomGraphs, ExactArithmeticAgreesExactly) { check_family(exact_graph); }
TEST_P(RandomGraphs, SmoothFunctionsAgreeWithinTheirErrorBounds) { check_family(smooth_graph); }

}  // namespace
}  // namespace tests
