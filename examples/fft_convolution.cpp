// Blurs a field of stars as a lens out of focus would, by multiplying Fourier transforms.
#include <symx/symx.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <vector>

#include "support/image.hpp"
#include "support/output_file.hpp"
#include "support/program.hpp"

namespace sx = symx;
using sx::all, sx::Array, sx::newaxis, sx::slice, sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[PICTURE.png [SIDE [WIDTH]]]\n"
    "Draws stars beside their convolution with a crescent, and checks that against the plain sum.\n"
    "The defaults are fft_convolution.png, a side of 500 pixels, and a crescent 61 wide.";

constexpr std::size_t kLongestSide = 4000, kWidestKernel = 1000;
constexpr double kStars = 60;
// Thousands of roundings of a brightness near 1.
constexpr double kTolerance = 1e-12;

/// Single pixels, on a sky that is not quite black.
Array make_stars(std::int64_t side) {
  const sx::RandomStream rng(1);
  const Var is_star = rng.bernoulli(kStars / static_cast<double>(side * side), {side, side});
  const Var brightness = 0.2 + 0.6 * rng.uniform({side, side}, sx::DType::float64);
  return eval(brightness * where(is_star, 1.0, 1e-4));
}

/// It is not symmetric, so a correlation would not pass for the convolution.
Array make_crescent(std::int64_t width) {
  const Var x = (2 * sx::arange(width) + 1) / width - 1, y = x(all, newaxis);
  return eval(cast(hypot(x, y) < 1 && hypot(x - 0.6, y + 0.6) > 0.8, sx::DType::float64));
}

/// A product of transforms convolves around a torus. The zeros keep one edge from reaching the other.
Var convolve_by_fft(const Array& image, const Array& kernel) {
  const std::int64_t side = image.shape()[0], width = kernel.shape()[0], length = side + width - 1;
  const auto transform = [&](const Array& square) {
    return rfftn(pad(sx::constant(square), {{0, length - square.shape()[0]}}));
  };
  const sx::Slice middle = slice((width - 1) / 2, (width - 1) / 2 + side);
  return irfftn(transform(image) * transform(kernel), length)(middle, middle);
}

/// Against the definition, at a lattice of pixels that includes the corners.
double largest_error(const Array& image, const Array& kernel, const Array& result) {
  constexpr std::int64_t kGaps = 15;
  const std::int64_t side = image.shape()[0], width = kernel.shape()[0];
  const std::vector<double> pixels = image.to_vector<double>(), weights = kernel.to_vector<double>();
  const std::vector<double> found = result.to_vector<double>();
  double largest = 0;
  for (std::int64_t point = 0; point < (kGaps + 1) * (kGaps + 1); ++point) {
    const std::int64_t row = point / (kGaps + 1) * (side - 1) / kGaps;
    const std::int64_t column = point % (kGaps + 1) * (side - 1) / kGaps;
    double total = 0;
    for (std::int64_t i = 0; i < width; ++i) {
      for (std::int64_t j = 0; j < width; ++j) {
        const std::int64_t y = row + (width - 1) / 2 - i, x = column + (width - 1) / 2 - j;
        if (y >= 0 && y < side && x >= 0 && x < side) total += weights[i * width + j] * pixels[y * side + x];
      }
    }
    largest = std::max(largest, std::abs(found[row * side + column] - total) / std::max(total, 1.0));
  }
  return largest;
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "fft_convolution.png" : arguments[0];
  const std::int64_t side =
      examples::parse_count(arguments.size() < 2 ? "500" : arguments[1], "pixels along a side", kLongestSide);
  const std::int64_t width = examples::parse_count(arguments.size() < 3 ? "61" : arguments[2],
                                                   "pixels across the crescent", kWidestKernel);
  examples::require_writable(path, ".png");

  const Array stars = make_stars(side), crescent = make_crescent(width);
  const Var sky = sx::constant(stars), blurred = convolve_by_fft(stars, crescent);
  // The built-in operation chooses between transforms and the plain sum by their costs.
  const Var built_in = convolve(sky, sx::constant(crescent), sx::Overlap::same);
  const Var picture = sx::concatenate({sqrt(sky), sx::ones({side, 1}), blurred}, 1);
  const sx::Outputs result =
      sx::eval({blurred, max(abs(blurred - built_in)) / maximum(max(built_in), 1), picture});

  std::cout << "device: " << sx::current_device() << '\n'
            << "pixels: " << side << " by " << side << ", with a kernel of " << width << " by " << width
            << '\n';
  examples::check_error("difference from the plain sum", largest_error(stars, crescent, result[0]),
                        kTolerance);
  examples::check_error("difference from convolve", result[1].item<double>(), kTolerance);
  examples::write_image(path, result[2]);
  std::cout << "picture: " << path << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "fft_convolution", .usage = kUsage, .most_arguments = 3, .run = run});
}
