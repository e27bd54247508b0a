// Recovers the rates of a predator and its prey from noisy counts, by differentiating through an ODE solver.
#include <symx/symx.hpp>

#include <array>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <vector>

#include "support/output_file.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/random.hpp"

namespace sx = symx;
using sx::Array, sx::Var, sx::Vars;

namespace {

constexpr std::string_view kUsage =
    "[PLOT.svg]\n"
    "Fits the Lotka-Volterra equations to simulated counts, and draws the fit. The default is ode_fit.svg.";

constexpr std::array kRateNames{"prey births", "prey eaten", "predator births", "predator deaths"};
constexpr std::array kTrueRates{1.1, 0.4, 0.1, 0.4}, kFirstGuess{0.8, 0.3, 0.15, 0.6};
constexpr double kFirstPrey = 10, kFirstPredators = 2;

constexpr int kTimeSteps = 200, kTimeStepsPerCount = 5, kCounts = kTimeSteps / kTimeStepsPerCount + 1;
constexpr double kTimeStep = 0.1;
constexpr double kNoise = 0.15;  // the largest error of a count's logarithm

constexpr int kDescentSteps = 500;
constexpr double kDescentRate = 0.02, kMomentum = 0.95;

/// How fast the populations (prey, predators) change.
Var lotka_volterra(const Var& populations, const Var& rates) {
  const Var prey = populations(0), predators = populations(1);
  return sx::stack({prey * (rates(0) - rates(1) * predators), predators * (rates(2) * prey - rates(3))});
}

/// The populations at each time step, the first included, by the classical Runge-Kutta method.
Var solve(const Var& rates) {
  const double h = kTimeStep;
  const auto step = [&](const Vars& s, const Var&) {
    const Var& u = s[0];
    const Var a = lotka_volterra(u, rates), b = lotka_volterra(u + h / 2 * a, rates);
    const Var c = lotka_volterra(u + h / 2 * b, rates), d = lotka_volterra(u + h * c, rates);
    return sx::Step{.state = {u + h / 6 * (a + 2 * b + 2 * c + d)}, .outputs = {u}};
  };
  return sx::scan_n(kTimeSteps + 1, {sx::constant({kFirstPrey, kFirstPredators})}, step).outputs[0];
}

Var when_counted(const Var& path) { return path(sx::slice(0, sx::none, kTimeStepsPerCount)); }

Array count_with_errors(const Array& path) {
  std::mt19937_64 random(1);
  std::vector<double> errors(2 * kCounts);
  for (double& error : errors) error = examples::uniform(random, -kNoise, kNoise);
  return eval(when_counted(sx::constant(path)) * exp(sx::constant(Array(errors, {kCounts, 2}))));
}

/// Descends with momentum, on the rates' logarithms so that they stay positive.
std::vector<double> fit(const Array& counts) {
  std::vector<double> logs;
  logs.reserve(kFirstGuess.size());
  for (const double rate : kFirstGuess) logs.push_back(std::log(rate));
  const sx::Shared log_rates = sx::shared(logs, "log_rates");
  const sx::Shared velocity = sx::shared(std::vector<double>(logs.size()), "velocity");

  const Var loss = mean(square(log(when_counted(solve(exp(log_rates))) / sx::constant(counts))));
  const Var move = kMomentum * velocity - kDescentRate * grad(loss, log_rates);
  const sx::Function step =
      sx::function({}, loss, {.updates = {{velocity, move}, {log_rates, log_rates + move}}});

  const double first_loss = step().item<double>();
  for (int done = 2; done < kDescentSteps; ++done) step();
  std::cout << "loss: " << first_loss << " at first, " << step().item<double>() << " at step "
            << kDescentSteps << '\n';
  return eval(exp(log_rates)).to_vector<double>();
}

/// Adds a series for each species. The rows are evenly spaced over the whole time.
void add_series(examples::Plot& plot, const Array& rows, examples::Mark mark,
                const std::array<std::string_view, 2>& names) {
  const std::vector<double> values = rows.to_vector<double>();
  const std::size_t times = values.size() / 2;
  for (const std::size_t species : {0, 1}) {
    examples::Series series{.name = names[species], .mark = mark};
    if (species == 1) series.colour = examples::kSecondColour;
    for (std::size_t i = 0; i < times; ++i) {
      series.x.push_back(kTimeSteps * kTimeStep * static_cast<double>(i) / static_cast<double>(times - 1));
      series.y.push_back(values[2 * i + species]);
    }
    plot.series.push_back(series);
  }
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "ode_fit.svg" : arguments[0];
  examples::require_writable(path, ".svg");

  const Var rates = sx::input(sx::DType::float64, {kTrueRates.size()}, "rates");
  const sx::Function populations = sx::function({rates}, solve(rates));
  const Array counts = count_with_errors(populations(kTrueRates));

  std::cout << "device: " << sx::current_device() << '\n';
  const std::vector<double> fitted = fit(counts);
  std::cout << " guess  fitted    true\n" << std::fixed << std::setprecision(4);
  for (std::size_t i = 0; i < fitted.size(); ++i) {
    std::cout << kFirstGuess[i] << "  " << fitted[i] << "  " << kTrueRates[i] << "  " << kRateNames[i]
              << '\n';
  }

  examples::Plot plot{.title = "The Lotka-Volterra equations, fitted to noisy counts",
                      .x_label = "Time",
                      .y_label = "Population"};
  add_series(plot, counts, examples::Mark::dots, {"prey", "predators"});
  add_series(plot, populations(kFirstGuess), examples::Mark::dashes, {"first guess", ""});
  add_series(plot, populations(fitted), examples::Mark::line, {"fit", ""});
  examples::write_plot(path, plot);
  std::cout << "plot: " << path << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "ode_fit", .usage = kUsage, .most_arguments = 1, .run = run});
}
