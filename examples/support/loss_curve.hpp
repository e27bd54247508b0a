// Draws a loss against the step of training, as an SVG file.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace examples {

/// For finding a bad path before the training rather than after it. A file that exists keeps its content.
void require_writable(const std::filesystem::path& path);

/// The losses go on a logarithmic axis, so they must be positive and finite. The title is SVG text.
void write_loss_curve(const std::filesystem::path& path, std::string_view title,
                      std::span<const double> losses);

}  // namespace examples
