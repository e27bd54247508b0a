// Applies a scalar function that has a branch to an array, and differentiates it.
#include <symx/symx.hpp>

#include <iostream>
#include <vector>

#include "support/output_file.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"

namespace sx = symx;
using sx::Var, sx::Vars;

namespace {

constexpr std::string_view kUsage =
    "[PLOT.svg]\n"
    "Prints and draws sin(x) / x and its slope. The default is sinc.svg.";

/// For one number. At 0 the quotient and its slope are NaN, but a branch that is not taken adds nothing.
Var sinc(const Var& x) { return ifelse(x == 0, 1, sin(x) / x); }

/// Takes a vector, and returns the value and the slope at each element.
sx::Function make_values_and_slopes() {
  const Var x = sx::vector<double>("x");
  const Var y = sx::vectorize([](const Vars& v) { return Vars{sinc(v[0])}; }, {x})[0];
  return sx::function({x}, {y, grad(sum(y), x)});
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "sinc.svg" : arguments[0];
  examples::require_writable(path, ".svg");

  const sx::Function f = make_values_and_slopes();
  const sx::Array few{-2.0, -1.0, 0.0, 1.0, 2.0};
  const sx::Outputs table = f(few);
  std::cout << "device: " << sx::current_device() << '\n'
            << "x:     " << few << "\nsinc:  " << table[0] << "\nslope: " << table[1] << '\n';

  std::vector<double> x;
  for (int tenths = -200; tenths <= 200; ++tenths) x.push_back(tenths / 10.0);
  const sx::Outputs curves = f(x);
  const examples::Series values{.name = "sinc", .x = x, .y = curves[0].to_vector<double>()};
  const examples::Series slopes{
      .name = "its slope", .x = x, .y = curves[1].to_vector<double>(), .colour = examples::kSecondColour};
  examples::write_plot(
      path, {.title = "sin(x) / x, and 1 at 0", .x_label = "x", .y_label = "y", .series = {values, slopes}});
  std::cout << "plot: " << path << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv, {.name = "sinc", .usage = kUsage, .most_arguments = 1, .run = run});
}
