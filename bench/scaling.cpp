// Times building, differentiating and optimising graphs of 10,000 and 100,000 operations.
//
// It links the library's objects, because the public interface optimises only together with planning.
#include <fmt/format.h>
#include <symx/symx.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string_view>
#include <vector>

#include "core/settings.hpp"
#include "graph/ir/graph.hpp"
#include "graph/rewrite/passes.hpp"

namespace sx = symx;

namespace {

constexpr int kSmall = 10'000, kLarge = 100'000;
constexpr int kRepeats = 5;

struct Model {
  sx::Vars inputs;
  std::vector<sx::Shared> parameters;
  sx::Var cost;
};

/// Driven pendulums, stepped through time. Every step uses the same three parameters.
Model deep_chain(int steps) {
  constexpr double kTimeStep = 0.01;
  const sx::Var start = sx::vector<double>("start");
  const sx::Shared gravity = sx::shared(9.8), damping = sx::shared(0.1), drive = sx::shared(1.2);
  sx::Var angle = start, speed = zeros_like(start);
  for (int step = 0; step < steps; ++step) {
    speed += kTimeStep * (sin(drive * (kTimeStep * step)) - gravity * sin(angle) - damping * speed);
    angle += kTimeStep * speed;
  }
  return {{start}, {gravity, damping, drive}, sum(square(angle))};
}

/// A long sum of likelihoods, each of which indexes the data and the parameters and needs stabilising.
Model wide_sum(int terms) {
  const sx::Var x = sx::matrix<double>("x"), y = sx::vector<double>("y");
  const sx::Shared w = sx::shared(std::vector<double>(terms + 4)), b = sx::shared(0.0);
  sx::Var cost;
  for (int i = 0; i < terms; ++i) {
    const sx::Var p = 1 / (1 + exp(-(w(i) * x(sx::all, i) + b)));
    cost += log(sum(exp(w(sx::slice(i, i + 4))))) - mean(y * log(p) + (1 - y) * log(1 - p));
  }
  return {{x, y}, {w, b}, cost};
}

/// A residual network, so that the number of gradients grows with the graph.
Model many_layers(int layers) {
  Model model{.inputs = {sx::matrix<double>("x")}};
  sx::Var state = model.inputs[0];
  for (int layer = 0; layer < layers; ++layer) {
    const sx::Shared w = sx::shared(sx::Array::zeros({4, 4}, sx::DType::float64));
    const sx::Shared b = sx::shared(sx::Array::zeros({4}, sx::DType::float64));
    state += log(1 + exp(matmul(state, w) + b));
    model.parameters.insert(model.parameters.end(), {w, b});
  }
  model.cost = mean(square(state));
  return model;
}

using Build = Model (*)(int parts);

/// Variables and constants do not count.
int count_operations(const sx::Vars& roots) {
  const auto has_operands = [](const sx::Var& var) { return !sx::node_of(var).operands.empty(); };
  return static_cast<int>(std::ranges::count_if(sx::topological_order(roots), has_operands));
}

/// The fewest parts that give a cost of so many operations.
int parts_for(Build build, int operations) {
  const int in_ten = count_operations({build(10).cost});
  const int in_each = count_operations({build(11).cost}) - in_ten;
  return 10 + (operations - in_ten + in_each - 1) / in_each;
}

struct Measurement {
  std::array<int, 3> operations;  // after each phase
  std::array<double, 4> seconds;  // of each phase, then of all three
};

Measurement measure_once(Build build, int parts) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  const Model model = build(parts);
  const auto built = Clock::now();

  sx::Graph graph{.variables = model.inputs, .results = grad(model.cost, model.parameters)};
  graph.variables.insert(graph.variables.end(), model.parameters.begin(), model.parameters.end());
  graph.results.push_back(model.cost);
  const auto differentiated = Clock::now();

  const sx::Optimized optimized = sx::optimize(graph, sx::Settings{});
  const auto end = Clock::now();

  const auto seconds = [](Clock::duration time) { return std::chrono::duration<double>(time).count(); };
  return {.operations = {count_operations({model.cost}), count_operations(graph.results),
                         count_operations(optimized.graph.results)},
          .seconds = {seconds(built - start), seconds(differentiated - built), seconds(end - differentiated),
                      seconds(end - start)}};
}

/// The run with the least total.
Measurement measure(Build build, int operations) {
  const int parts = parts_for(build, operations);
  std::array<Measurement, kRepeats> runs{};
  for (Measurement& run : runs) run = measure_once(build, parts);
  return std::ranges::min(runs, {}, [](const Measurement& run) { return run.seconds.back(); });
}

void report(std::string_view name, Build build) {
  const Measurement small = measure(build, kSmall), large = measure(build, kLarge);
  fmt::print("{:<15}{:>12}{:>9}{:>12}{:>9}{:>7}\n", name, "operations", "seconds", "operations", "seconds",
             "ratio");
  constexpr std::array kPhases{"build", "differentiate", "optimise", "total"};
  for (std::size_t i = 0; i < kPhases.size(); ++i) {
    const auto size = [&](const Measurement& run) {
      return i < run.operations.size() ? fmt::to_string(run.operations[i]) : "";
    };
    fmt::print("  {:<13}{:>12}{:>9.3f}{:>12}{:>9.3f}{:>7.1f}\n", kPhases[i], size(small), small.seconds[i],
               size(large), large.seconds[i], large.seconds[i] / small.seconds[i]);
  }
  std::fflush(stdout);
}

}  // namespace

int main() try {
  fmt::print("The best of {} runs. Operations are counted after each phase.\n", kRepeats);
  report("deep chain", deep_chain);
  report("wide sum", wide_sum);
  report("many layers", many_layers);
} catch (const std::exception& error) {
  fmt::print(stderr, "scaling: {}\n", error.what());
  return 1;
}
