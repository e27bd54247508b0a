// Draws a matrix as a PNG file. It is not compressed, so that the examples need no zlib.
#include "image.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "output_file.hpp"

namespace examples {
namespace {

constexpr int kShades = 256;

std::string palette() {
  // Red, green and blue at even steps of the shade.
  constexpr std::array<std::array<double, 3>, 5> kStops{
      {{0, 0, 0}, {85, 15, 110}, {190, 55, 85}, {250, 140, 10}, {255, 255, 170}}};
  std::string bytes;
  for (int shade = 0; shade < kShades; ++shade) {
    const double position = static_cast<double>(shade) * (kStops.size() - 1) / kShades;
    const auto stop = static_cast<std::size_t>(position);
    for (int channel = 0; channel < 3; ++channel) {
      const double level = std::lerp(kStops[stop][channel], kStops[stop + 1][channel], position - stop);
      bytes += static_cast<char>(std::lround(level));
    }
  }
  return bytes;
}

/// Each row is a zero, which means no filter, and then its pixels' places in the palette.
std::string scanlines(const std::vector<double>& shades, std::size_t width) {
  std::string bytes;
  for (std::size_t i = 0; i < shades.size(); ++i) {
    if (i % width == 0) bytes += '\0';
    bytes += static_cast<char>(shades[i] > 0 ? std::lround(std::min(shades[i], 1.0) * (kShades - 1)) : 0);
  }
  return bytes;
}

std::string big_endian(std::uint32_t word) {
  return {static_cast<char>(word >> 24), static_cast<char>(word >> 16), static_cast<char>(word >> 8),
          static_cast<char>(word)};
}

std::uint32_t adler32(std::string_view bytes) {
  constexpr std::uint32_t kModulus = 65521;
  std::uint32_t low = 1, high = 0;
  for (const unsigned char byte : bytes) {
    low = (low + byte) % kModulus;
    high = (high + low) % kModulus;
  }
  return high << 16 | low;
}

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320 : 0);
  }
  return ~crc;
}

/// A zlib stream (RFC 1950) of stored blocks (RFC 1951).
std::string stored_stream(std::string_view bytes) {
  constexpr std::size_t kLargestBlock = 0xFFFF;
  std::string stream = "\x78\x01";
  for (std::size_t start = 0; start < bytes.size(); start += kLargestBlock) {
    const std::string_view block = bytes.substr(start, kLargestBlock);
    const bool is_last = start + block.size() == bytes.size();
    stream += static_cast<char>(is_last);
    for (const std::size_t length : {block.size(), ~block.size()}) {
      stream += {static_cast<char>(length), static_cast<char>(length >> 8)};
    }
    stream += block;
  }
  return stream + big_endian(adler32(bytes));
}

std::string chunk(const char* type, const std::string& content) {
  const std::string checked = type + content;
  return big_endian(content.size()) + checked + big_endian(crc32(checked));
}

}  // namespace

void write_image(const std::filesystem::path& path, const symx::Array& shades) {
  const std::int64_t height = shades.shape()[0], width = shades.shape()[1];
  const std::string format{8, 3, 0, 0, 0};  // 8 bits a pixel, a palette, and the default methods
  write_file(path, "\x89PNG\r\n\x1A\n" + chunk("IHDR", big_endian(width) + big_endian(height) + format) +
                       chunk("PLTE", palette()) +
                       chunk("IDAT", stored_stream(scanlines(shades.to_vector<double>(), width))) +
                       chunk("IEND", ""));
}

}  // namespace examples
