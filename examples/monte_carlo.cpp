// Prices two options by simulating a share, and finds their sensitivities as gradients through the paths.
#include <symx/symx.hpp>

#include <array>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numbers>

#include "support/program.hpp"

namespace sx = symx;
using sx::Var, sx::Vars;

namespace {

constexpr std::string_view kUsage =
    "[PATHS]\n"
    "Prints the price, delta and vega of a European and an Asian call, with their standard errors.\n"
    "The default is 100000 paths.";

// With fewer paths, a standard error says little.
constexpr std::size_t kFewestPaths = 100, kMostPaths = 10'000'000;
constexpr double kSpot = 100, kStrike = 100, kRate = 0.05, kVolatility = 0.2, kYears = 1;
constexpr int kDays = 252;

/// The share's last price on each path, and its mean over the days. The draws are made where they are used.
Vars simulate(const Var& spot, const Var& volatility) {
  const double dt = kYears / kDays;
  const sx::RandomStream rng(1);
  const Vars last = sx::repeat(kDays, {spot, zeros_like(spot)}, [&](const Vars& s, const Var& /*day*/) {
    const Var shock = std::sqrt(dt) * rng.normal({spot.shape(0)}, spot.dtype());
    const Var price = s[0] * exp((kRate - volatility * volatility / 2) * dt + volatility * shock);
    return Vars{price, s[1] + price};
  });
  return {last[0], last[1] / kDays};
}

/// Takes the spot price, the volatility and the number of paths. Returns estimates, then their standard
/// errors: of the European call's price, delta and vega, and then of the Asian call's.
sx::Function make_estimates() {
  const Var spot = sx::scalar<double>("spot"), volatility = sx::scalar<double>("volatility");
  const Var paths = sx::scalar<std::int64_t>("paths");

  // With a copy of each parameter for each path, a gradient holds one sample of the sensitivity for each.
  const Var spots = sx::full({paths}, spot), volatilities = sx::full({paths}, volatility);
  Vars estimates, errors;
  for (const Var& underlying : simulate(spots, volatilities)) {
    const Var payoff = std::exp(-kRate * kYears) * maximum(underlying - kStrike, 0);
    const Vars slopes = grad(sum(payoff), {spots, volatilities});
    for (const Var& samples : {payoff, slopes[0], slopes[1]}) {
      estimates.push_back(mean(samples));
      errors.push_back(sqrt(variance(samples) / (paths - 1)));
    }
  }
  return sx::function({spot, volatility, paths}, {stack(estimates), stack(errors)});
}

/// The European call's exact price, delta and vega.
std::array<double, 3> black_scholes() {
  const auto probability_below = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
  const double spread = kVolatility * std::sqrt(kYears), discounted = kStrike * std::exp(-kRate * kYears);
  const double d1 = std::log(kSpot / discounted) / spread + spread / 2;
  const double delta = probability_below(d1);
  const double vega = kSpot * std::exp(-d1 * d1 / 2) * std::sqrt(kYears / (2 * std::numbers::pi));
  return {kSpot * delta - discounted * probability_below(d1 - spread), delta, vega};
}

void run(const examples::Arguments& arguments) {
  const std::size_t paths =
      examples::parse_count(arguments.empty() ? "100000" : arguments[0], "paths", kMostPaths, kFewestPaths);
  const sx::Outputs result = make_estimates()(kSpot, kVolatility, paths);
  const std::vector<double> estimates = result[0].to_vector<double>(), errors = result[1].to_vector<double>();

  std::cout << "device: " << sx::current_device() << '\n'
            << "paths: " << paths << ", of " << kDays << " days each\n"
            << "spot " << kSpot << ", strike " << kStrike << ", rate " << kRate << ", volatility "
            << kVolatility << '\n'
            << std::fixed;
  const std::array names{"European price", "European delta", "European vega",
                         "Asian price",    "Asian delta",    "Asian vega"};
  const std::array<double, 3> exact = black_scholes();
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::cout << std::left << std::setw(14) << names[i] << std::right << std::setprecision(4) << std::setw(9)
              << estimates[i] << " +- " << errors[i];
    if (i < exact.size()) {
      std::cout << "  Black-Scholes " << std::setw(7) << exact[i] << ", " << std::setprecision(2)
                << std::abs(estimates[i] - exact[i]) / errors[i] << " standard errors away";
    }
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "monte_carlo", .usage = kUsage, .most_arguments = 1, .run = run});
}
