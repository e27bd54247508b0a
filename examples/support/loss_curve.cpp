// Draws a loss against the step of training, as an SVG file.
#include "loss_curve.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>

namespace examples {
namespace {

// In pixels from the top left corner: the picture, and the frame of the plot inside it.
constexpr double kWidth = 720, kHeight = 440;
constexpr double kLeft = 80, kRight = 690, kTop = 50, kBottom = 380;

/// The least of 1, 2, 5, 10, 20 and so on that cuts `span` into at most 8 parts.
int tick_spacing(int span) {
  for (int power = 1;; power *= 10) {
    for (const int digit : {1, 2, 5}) {
      if (8 * digit * power >= span) return digit * power;
    }
  }
}

struct Scales {
  int steps;
  int low_power, high_power;  // of ten

  double x(int step) const { return std::lerp(kLeft, kRight, static_cast<double>(step) / steps); }
  double y(double loss) const {
    return std::lerp(kBottom, kTop, (std::log10(loss) - low_power) / (high_power - low_power));
  }
};

template <class Text>
void draw_text(std::ostream& svg, double x, double y, std::string_view attributes, const Text& text) {
  svg << "<text x='" << x << "' y='" << y << "' " << attributes << '>' << text << "</text>\n";
}

void draw_line(std::ostream& svg, double x1, double y1, double x2, double y2, std::string_view colour) {
  svg << "<path d='M" << x1 << ',' << y1 << " L" << x2 << ',' << y2 << "' stroke='" << colour << "'/>\n";
}

void draw_axes(std::ostream& svg, const Scales& scales) {
  for (int power = scales.low_power; power <= scales.high_power; ++power) {
    const double loss = std::pow(10.0, power);
    for (int digit = 2; digit < 10 && power < scales.high_power; ++digit) {
      draw_line(svg, kLeft - 3, scales.y(digit * loss), kLeft, scales.y(digit * loss), "#444");
    }
    draw_line(svg, kLeft, scales.y(loss), kRight, scales.y(loss), "#ddd");
    draw_line(svg, kLeft - 6, scales.y(loss), kLeft, scales.y(loss), "#444");
    draw_text(svg, kLeft - 10, scales.y(loss) + 4, "text-anchor='end'", loss);
  }
  for (int step = 0; step <= scales.steps; step += tick_spacing(scales.steps)) {
    draw_line(svg, scales.x(step), kBottom, scales.x(step), kBottom + 6, "#444");
    draw_text(svg, scales.x(step), kBottom + 22, "text-anchor='middle'", step);
  }
  draw_line(svg, kLeft, kTop, kLeft, kBottom, "#444");
  draw_line(svg, kLeft, kBottom, kRight, kBottom, "#444");
  draw_text(svg, (kLeft + kRight) / 2, kHeight - 14, "text-anchor='middle'", "Step");
  draw_text(svg, -(kTop + kBottom) / 2, 22, "text-anchor='middle' transform='rotate(-90)'", "Loss");
}

void check_stream(const std::ofstream& file, const std::filesystem::path& path) {
  if (file) return;
  throw std::runtime_error(path.string() + ": cannot be written: " + std::generic_category().message(errno));
}

}  // namespace

void require_writable(const std::filesystem::path& path) {
  check_stream(std::ofstream(path, std::ios::app), path);
}

void write_loss_curve(const std::filesystem::path& path, std::string_view title,
                      std::span<const double> losses) {
  const auto fits_axis = [](double loss) { return loss > 0 && std::isfinite(loss); };
  if (losses.empty() || !std::ranges::all_of(losses, fits_axis)) {
    throw std::runtime_error("a loss curve needs losses that are positive and finite");
  }
  const auto [least, most] = std::ranges::minmax(losses);
  const Scales scales{.steps = static_cast<int>(losses.size()),
                      .low_power = static_cast<int>(std::floor(std::log10(least))),
                      .high_power = static_cast<int>(std::floor(std::log10(most))) + 1};

  std::ofstream svg(path);
  check_stream(svg, path);
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << kWidth << "' height='" << kHeight
      << "' viewBox='0 0 " << kWidth << ' ' << kHeight << "' font-family='sans-serif' font-size='13'>\n"
      << "<title>" << title << "</title>\n<rect width='100%' height='100%' fill='white'/>\n";
  draw_text(svg, kLeft, kTop - 20, "font-size='16'", title);
  draw_axes(svg, scales);
  svg << "<polyline fill='none' stroke='#1f6fb2' stroke-width='2' stroke-linejoin='round' points='";
  for (int step = 0; step < scales.steps; ++step)
    svg << scales.x(step) << ',' << scales.y(losses[step]) << ' ';
  svg << "'/>\n</svg>\n";
  svg.close();
  check_stream(svg, path);
}

}  // namespace examples
