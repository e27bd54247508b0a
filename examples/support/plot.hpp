// Draws curves and points on a pair of axes, as an SVG file.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace examples {

enum class Mark { line, dashes, dots };

struct Series {
  std::string_view name{};  // for the legend, which leaves out a series that has none
  std::vector<double> x{}, y{};
  Mark mark = Mark::line;
  std::string_view colour = "#1f6fb2";
};

inline constexpr std::string_view kSecondColour = "#d9631e";

struct Plot {
  std::string_view title, x_label, y_label;
  std::vector<Series> series{};
  bool logarithmic_y = false;
};

/// The points must be finite, and positive along a logarithmic axis.
void write_plot(const std::filesystem::path& path, const Plot& plot);

}  // namespace examples
