// Integrates by the trapezoid rule in one and two dimensions. The samples are summed as they are computed, so
// the grid is never stored.
#include <symx/symx.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <stdexcept>

#include "support/program.hpp"

namespace sx = symx;
using std::numbers::pi;
using sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[INTERVALS]\n"
    "Integrates on finer and finer grids, and checks the errors against the rule's bound.\n"
    "The default is up to 10000 intervals along each axis.";

constexpr std::size_t kMostIntervals = 100'000;

struct Integral {
  std::string_view formula;
  Var (*estimate)(const Var& intervals);
  double exact;
  double error_bound;  // with one interval. It falls as the square of their number.
};

Var over_line(const Var& intervals) {
  const Var x = linspace(0, pi, intervals + 1, sx::DType::float64);
  return trapz(sin(x), pi / intervals);
}

Var over_square(const Var& intervals) {
  const Var x = linspace(0, 1, intervals + 1, sx::DType::float64), y = x(sx::all, sx::newaxis);
  return trapz(trapz(1 / (1 + x * y), 1 / intervals), 1 / intervals);
}

// Each axis adds a twelfth of its length cubed times the largest second derivative along it.
constexpr Integral kSine{"sin(x) from 0 to pi", over_line, 2, (pi * pi * pi) / 12};
constexpr Integral kFraction{"1 / (1 + x y) over the unit square", over_square, (pi * pi) / 12,
                             (2.0 + 2.0) / 12};

void tabulate(const Integral& integral, std::size_t most_intervals) {
  const Var intervals = sx::scalar<std::int64_t>("intervals");
  const sx::Function estimate = sx::function({intervals}, integral.estimate(intervals));

  std::cout << integral.formula << " is " << std::fixed << std::setprecision(12) << integral.exact << '\n'
            << "  intervals        estimate      error     bound\n";
  for (std::size_t finer = 1, count = 0; count < most_intervals; finer *= 10) {
    count = std::min(finer, most_intervals);
    const auto value = estimate(count).item<double>();
    const double error = value - integral.exact, bound = integral.error_bound / std::pow(count, 2);
    std::cout << std::setw(11) << count << std::fixed << std::setprecision(12) << std::setw(16) << value
              << std::scientific << std::setprecision(2) << std::setw(11) << error << std::setw(10) << bound
              << '\n';
    if (!(std::abs(error) <= bound)) throw std::runtime_error("the error is above its bound");
  }
}

void run(const examples::Arguments& arguments) {
  const std::size_t intervals =
      examples::parse_count(arguments.empty() ? "10000" : arguments[0], "intervals", kMostIntervals);
  const sx::Device device = sx::current_device();
  std::cout << "device: " << device << '\n';
  tabulate(kSine, intervals);
  tabulate(kFraction, intervals);

  const double grid_bytes = sizeof(double) * std::pow(intervals + 1, 2);
  std::cout << std::fixed << std::setprecision(1)
            << "peak memory: " << static_cast<double>(sx::counters().peak_bytes) / 1e6
            << " MB, where the grid would take " << grid_bytes / 1e6 << " MB\n";
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "integrals", .usage = kUsage, .most_arguments = 1, .run = run});
}
