// Lets heat spread through an insulated plate. All the steps are one call, which keeps only a few frames.
#include <symx/symx.hpp>

#include <iomanip>
#include <iostream>

#include "support/image.hpp"
#include "support/output_file.hpp"
#include "support/program.hpp"

namespace sx = symx;
using sx::all, sx::newaxis, sx::none, sx::slice, sx::Var, sx::Vars;

namespace {

constexpr std::string_view kUsage =
    "[PICTURE.png [SIDE [STEPS]]]\n"
    "Draws a square plate at four times, STEPS apart, as a hot ring and a hot bar cool in it.\n"
    "The defaults are heat.png, 300 cells and 400 steps.";

constexpr std::size_t kLongestSide = 4000, kMostSteps = 1'000'000;
constexpr int kFrames = 4;
// The diffusivity times the time step, over the area of a cell. Above 1/4 the method is unstable.
constexpr double kRate = 0.2;

/// 1 on a ring and on a bar that touches the edge, and 0 elsewhere.
Var first_temperatures(const Var& side) {
  const Var x = (arange(side) + 0.5) / side, y = x(all, newaxis);
  const Var ring = abs(hypot(x - 0.4, y - 0.38) - 0.2) < 0.06;
  const Var bar = x > 0.45 && y > 0.75 && y < 0.9;
  return cast(ring || bar, sx::DType::float64);
}

/// Beyond an edge the temperature is that of the edge, so no heat crosses it.
Var laplacian(const Var& u) {
  const sx::Slice before = slice(none, -2), middle = slice(1, -1), after = slice(2, none);
  const Var p = pad(u, 1, sx::Edge::nearest);
  return p(before, middle) + p(after, middle) + p(middle, before) + p(middle, after) - 4 * u;
}

Var advance(const Var& u, const Var& steps) {
  return sx::repeat(steps, {u},
                    [](const Vars& s, const Var&) { return Vars{s[0] + kRate * laplacian(s[0])}; })[0];
}

/// Takes the side and the steps between frames. Returns the picture, and each frame's mean and highest
/// temperature.
sx::Function make_simulation() {
  const Var side = sx::scalar<std::int64_t>("side"), steps = sx::scalar<std::int64_t>("steps");
  const Var first = first_temperatures(side);
  const sx::Step later = sx::scan_n(kFrames - 1, {first}, [&](const Vars& s, const Var&) {
    const Var next = advance(s[0], steps);
    return sx::Step{.state = {next}, .outputs = {next}};
  });
  const Var frames = sx::concatenate({first(newaxis), later.outputs[0]});

  // Side by side, each inside a bright border.
  const Var bordered = 1 - pad(1 - frames, {{0, 0}, {1, 1}, {1, 1}});
  const Var picture = reshape(transpose(bordered, {1, 0, 2}), {side + 2, -1});
  return sx::function({side, steps}, {picture, mean(frames, {1, 2}), max(frames, {1, 2})});
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "heat.png" : arguments[0];
  const std::size_t side =
      examples::parse_count(arguments.size() < 2 ? "300" : arguments[1], "cells along a side", kLongestSide);
  const std::size_t steps =
      examples::parse_count(arguments.size() < 3 ? "400" : arguments[2], "steps", kMostSteps);
  examples::require_writable(path, ".png");

  const sx::Outputs result = make_simulation()(side, steps);
  const std::vector<double> means = result[1].to_vector<double>(), peaks = result[2].to_vector<double>();
  std::cout << "device: " << sx::current_device() << '\n' << "   step      mean   hottest\n" << std::fixed;
  for (std::size_t frame = 0; frame < means.size(); ++frame) {
    std::cout << std::setw(7) << frame * steps << "  " << means[frame] << "  " << peaks[frame] << '\n';
  }
  examples::write_image(path, result[0]);
  std::cout << "picture: " << path << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv, {.name = "heat", .usage = kUsage, .most_arguments = 3, .run = run});
}
