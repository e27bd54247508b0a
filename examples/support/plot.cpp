// Draws curves and points on a pair of axes, as an SVG file.
#include "plot.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cwchar>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

#include "output_file.hpp"

namespace examples {
namespace {

// In pixels from the top left corner: the picture, and the frame of the plot inside it.
constexpr double kWidth = 720, kHeight = 460;
constexpr double kLeft = 80, kRight = 690, kTop = 70, kBottom = 400;

/// Its ticks are the multiples of `spacing` from `first` to `last`. If it is logarithmic, they are exponents.
struct Axis {
  bool logarithmic;
  double spacing;
  std::int64_t first, last;

  double tick(std::int64_t multiple) const {
    return logarithmic ? std::pow(10.0, multiple) : multiple * spacing;
  }
  double fraction(double value) const {
    return ((logarithmic ? std::log10(value) : value / spacing) - first) / (last - first);
  }
};

/// The least of 1, 2 or 5 times a power of ten that cuts `span` into at most 8 parts.
double tick_spacing(double span) {
  const double power = std::pow(10.0, std::floor(std::log10(span / 8)));
  for (const int digit : {1, 2, 5}) {
    if (8 * digit * power >= span) return digit * power;
  }
  return 10 * power;
}

Axis fit_axis(const Plot& plot, std::vector<double> Series::*coordinate, bool logarithmic) {
  std::vector<double> values;
  for (const Series& series : plot.series) {
    for (const double value : series.*coordinate) values.push_back(logarithmic ? std::log10(value) : value);
  }
  if (values.empty() || !std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    throw std::runtime_error("a plot needs points that are finite, and positive along a logarithmic axis");
  }
  const auto [least, most] = std::ranges::minmax(values);
  // Ticks that were any closer would have the same label.
  const double span = std::max(most - least, 1e-9 * std::abs(most));
  const double spacing = logarithmic || !std::isnormal(span) ? 1 : tick_spacing(span);
  const auto first = static_cast<std::int64_t>(std::floor(least / spacing));
  const auto last = static_cast<std::int64_t>(std::ceil(most / spacing));
  return {.logarithmic = logarithmic, .spacing = spacing, .first = first, .last = std::max(last, first + 1)};
}

struct Frame {
  Axis across, up;

  double x(double value) const { return std::lerp(kLeft, kRight, across.fraction(value)); }
  double y(double value) const { return std::lerp(kBottom, kTop, up.fraction(value)); }
};

bool is_utf8(std::string_view text) {
  const std::u8string bytes(text.begin(), text.end());
  std::mbstate_t state{};
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  return utf8.length(state, bytes.data(), bytes.data() + bytes.size(), bytes.size()) == std::ssize(bytes);
}

/// One stray byte makes a browser refuse the picture. Text that is not UTF-8 is taken for Latin-1, in which
/// spreadsheets on Windows write degrees and micro.
std::string to_svg(std::string_view text) {
  const bool is_latin = !is_utf8(text);
  std::string escaped;
  for (const unsigned char letter : text) {
    escaped += letter == '<'              ? "&lt;"
               : letter == '>'            ? "&gt;"
               : letter == '&'            ? "&amp;"
               : letter < ' '             ? " "
               : letter > 127 && is_latin ? "&#" + std::to_string(letter) + ';'
                                          : std::string(1, static_cast<char>(letter));
  }
  return escaped;
}

std::string to_svg(double tick) {
  std::ostringstream label;
  label.precision(12);
  label << tick;
  return label.str();
}

template <class Text>
void draw_text(std::ostream& svg, double x, double y, std::string_view attributes, const Text& text) {
  svg << "<text x='" << x << "' y='" << y << "' " << attributes << '>' << to_svg(text) << "</text>\n";
}

void draw_line(std::ostream& svg, double x1, double y1, double x2, double y2, std::string_view colour) {
  svg << "<path d='M" << x1 << ',' << y1 << " L" << x2 << ',' << y2 << "' stroke='" << colour << "'/>\n";
}

void draw_axes(std::ostream& svg, const Frame& frame, const Plot& plot) {
  for (std::int64_t multiple = frame.up.first; multiple <= frame.up.last; ++multiple) {
    const double tick = frame.up.tick(multiple), y = frame.y(tick);
    for (int digit = 2; digit < 10 && frame.up.logarithmic && multiple < frame.up.last; ++digit) {
      draw_line(svg, kLeft - 3, frame.y(digit * tick), kLeft, frame.y(digit * tick), "#444");
    }
    draw_line(svg, kLeft, y, kRight, y, "#ddd");
    draw_line(svg, kLeft - 6, y, kLeft, y, "#444");
    draw_text(svg, kLeft - 10, y + 4, "text-anchor='end'", tick);
  }
  for (std::int64_t multiple = frame.across.first; multiple <= frame.across.last; ++multiple) {
    const double tick = frame.across.tick(multiple), x = frame.x(tick);
    draw_line(svg, x, kBottom, x, kBottom + 6, "#444");
    draw_text(svg, x, kBottom + 22, "text-anchor='middle'", tick);
  }
  draw_line(svg, kLeft, kTop, kLeft, kBottom, "#444");
  draw_line(svg, kLeft, kBottom, kRight, kBottom, "#444");
  draw_text(svg, (kLeft + kRight) / 2, kHeight - 14, "text-anchor='middle'", plot.x_label);
  draw_text(svg, -(kTop + kBottom) / 2, 22, "text-anchor='middle' transform='rotate(-90)'", plot.y_label);
}

struct Pixel {
  double x, y;
};

void draw_marks(std::ostream& svg, const Series& series, const std::vector<Pixel>& pixels) {
  if (series.mark == Mark::dots) {
    for (const auto [x, y] : pixels) {
      svg << "<circle cx='" << x << "' cy='" << y << "' r='3' fill='" << series.colour << "'/>\n";
    }
    return;
  }
  svg << "<polyline fill='none' stroke='" << series.colour << "' stroke-linejoin='round' "
      << (series.mark == Mark::dashes ? "stroke-dasharray='4'" : "stroke-width='2'") << " points='";
  for (const auto [x, y] : pixels) svg << x << ',' << y << ' ';
  svg << "'/>\n";
}

/// A long one shrinks to fit.
void draw_title(std::ostream& svg, std::string_view title) {
  constexpr double kFullSize = 16, kWidthPerSize = 0.6;  // of a letter in a formula, in a wide font
  const double size = std::min(kFullSize, (kWidth - kLeft) / (kWidthPerSize * title.size()));
  draw_text(svg, kLeft, 28, "font-size='" + to_svg(std::floor(10 * size) / 10) + "'", title);
}

/// In a row between the title and the frame.
void draw_legend(std::ostream& svg, const Plot& plot) {
  constexpr double kRow = kTop - 20, kSampleWidth = 20, kLetterWidth = 7;
  double x = kLeft;
  for (const Series& series : plot.series) {
    if (series.name.empty()) continue;
    draw_marks(svg, series, {{x, kRow}, {x + kSampleWidth / 2, kRow}, {x + kSampleWidth, kRow}});
    draw_text(svg, x + kSampleWidth + kLetterWidth, kRow + 4, "", series.name);
    x += kSampleWidth + kLetterWidth * static_cast<double>(series.name.size() + 4);
  }
}

}  // namespace

void write_plot(const std::filesystem::path& path, const Plot& plot) {
  const Frame frame{.across = fit_axis(plot, &Series::x, false),
                    .up = fit_axis(plot, &Series::y, plot.logarithmic_y)};
  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << kWidth << "' height='" << kHeight
      << "' viewBox='0 0 " << kWidth << ' ' << kHeight << "' font-family='sans-serif' font-size='13'>\n"
      << "<title>" << to_svg(plot.title) << "</title>\n<rect width='100%' height='100%' fill='white'/>\n";
  draw_title(svg, plot.title);
  draw_axes(svg, frame, plot);
  for (const Series& series : plot.series) {
    std::vector<Pixel> pixels(series.x.size());
    for (std::size_t i = 0; i < pixels.size(); ++i)
      pixels[i] = {frame.x(series.x[i]), frame.y(series.y.at(i))};
    draw_marks(svg, series, pixels);
  }
  draw_legend(svg, plot);
  svg << "</svg>\n";
  write_file(path, svg.str());
}

}  // namespace examples
