// Draws the Mandelbrot set. The loop is written for one point, and each point stops at its own step.
#include <symx/symx.hpp>

#include <iostream>

#include "support/image.hpp"
#include "support/output_file.hpp"
#include "support/program.hpp"

namespace sx = symx;
using sx::Var, sx::Vars;

namespace {

constexpr std::string_view kUsage =
    "[PICTURE.png [WIDTH]]\n"
    "Draws the Mandelbrot set. The defaults are mandelbrot.png and 1200 pixels.";

constexpr std::size_t kMostColumns = 8000;
constexpr int kMostSteps = 500;
// Any bound from 4 up finds the same set. A large one makes the shades smooth.
constexpr double kEscaped = 1e4;

/// For the point c = (re, im): the steps of z = z^2 + c until |z|^2 passes the bound, and |z|^2 then.
Vars escape(const Vars& c) {
  const auto size = [](const Vars& s) { return s[1] * s[1] + s[2] * s[2]; };
  const Vars last = sx::while_loop(
      {0, 0.0, 0.0}, [&](const Vars& s) { return s[0] < kMostSteps && size(s) < kEscaped; },
      [&](const Vars& s) {
        const Var &steps = s[0], &re = s[1], &im = s[2];
        return Vars{steps + 1, re * re - im * im + c[0], 2 * re * im + c[1]};
      });
  return {last[0], size(last)};
}

/// Takes the width and the height in pixels, and returns the shades and the area of the points that stay.
sx::Function make_picture() {
  const Var width = sx::scalar<std::int64_t>("width"), height = sx::scalar<std::int64_t>("height");
  const Var pixel = 3.2 / width;
  const auto centres = [&](const Var& count) { return (arange(count) - (count - 1) / 2) * pixel; };

  // A row of real parts and a column of imaginary ones broadcast to the whole plane.
  const Vars escapes = sx::vectorize(escape, {centres(width) - 0.7, -centres(height)(sx::all, sx::newaxis)});
  const Var stays = escapes[1] < kEscaped;
  const Var smooth_steps = escapes[0] - log2(log(escapes[1]));
  const Var shades = where(stays, 0, tanh(smooth_steps / 30));
  return sx::function({width, height}, {shades, sum(stays) * square(pixel)});
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "mandelbrot.png" : arguments[0];
  const std::size_t width =
      examples::parse_count(arguments.size() < 2 ? "1200" : arguments[1], "columns", kMostColumns);
  const std::size_t height = width - width / 4;
  examples::require_writable(path, ".png");

  const sx::Outputs picture = make_picture()(width, height);
  std::cout << "device: " << sx::current_device() << '\n'
            << "pixels: " << width << " by " << height << '\n'
            << "area that stays for " << kMostSteps << " steps: " << picture[1].item<double>() << '\n';
  examples::write_image(path, picture[0]);
  std::cout << "picture: " << path << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "mandelbrot", .usage = kUsage, .most_arguments = 2, .run = run});
}
