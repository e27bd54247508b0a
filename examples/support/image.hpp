// Draws a matrix as a PNG file.
#pragma once

#include <symx/array.hpp>

#include <filesystem>

namespace examples {

/// One pixel for each element, with row 0 at the top. Shades run from 0, black, through purple and orange
/// to 1, pale yellow. Those outside that range take its nearer end, and NaN is black.
void write_image(const std::filesystem::path& path, const symx::Array& shades);

}  // namespace examples
