// Reads PGM and PPM pictures: plain or raw, of 8 or 16 bits, one or several to a file.
#pragma once

#include <symx/array.hpp>

#include <filesystem>
#include <functional>

namespace examples {

struct Picture {
  symx::Array samples;  // uint16: rows by columns by channels, of which there are 1 or 3
  int white;            // the sample that stands for full brightness
};

/// Passes on each picture as soon as it is read, so the file may be a pipe. There is at least one. An error,
/// from here or from `use`, names the file, and the picture if that is not the first.
void read_netpbm(const std::filesystem::path& path, const std::function<void(const Picture&)>& use);

}  // namespace examples
