// Reads PGM and PPM pictures: plain or raw, of 8 or 16 bits, one or several to a file.
#include "netpbm.hpp"

#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace examples {
namespace {

constexpr std::size_t kMostPixels = std::size_t{1} << 28, kLargestSample = 65535, kLongestWord = 20;

[[noreturn]] void fail(const std::string& cause) { throw std::runtime_error(cause); }

/// A comment reads as the line end that closes it.
int next_character(std::streambuf& file) {
  int character = file.sbumpc();
  if (character != '#') return character;
  while (character != '\n' && character != '\r' && character != EOF) character = file.sbumpc();
  return character;
}

/// Also takes the one space or line end after the word. At the end of the file the word is empty.
std::string next_word(std::streambuf& file) {
  int character = next_character(file);
  while (std::isspace(character)) character = next_character(file);
  std::string word;
  for (; character != EOF && !std::isspace(character) && word.size() < kLongestWord;
       character = next_character(file)) {
    word += std::isprint(character) ? static_cast<char>(character) : '?';
  }
  if (character == '\r' && file.sgetc() == '\n') file.sbumpc();
  return word;
}

std::size_t to_number(const std::string& word, const char* what, std::size_t least, std::size_t most) {
  if (word.empty()) fail(std::string("it ends before ") + what);
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || *end != '\0' || word.size() == kLongestWord || number < least ||
      number > most) {
    fail(std::string(what) + " must be from " + std::to_string(least) + " to " + std::to_string(most) +
         ", not '" + word + "'");
  }
  return number;
}

// These two stop early at the end of the file. Their memory grows with what they find there, whatever the
// header claims.
std::vector<std::uint16_t> plain_samples(std::streambuf& file, std::size_t count, std::size_t white) {
  std::vector<std::uint16_t> samples;
  for (std::string word; samples.size() < count && !(word = next_word(file)).empty();) {
    samples.push_back(to_number(word, "a sample", 0, white));
  }
  return samples;
}

std::vector<std::uint16_t> raw_samples(std::streambuf& file, std::size_t count, std::size_t white) {
  std::vector<std::uint16_t> samples;
  while (samples.size() < count) {
    const int high = white > 255 ? file.sbumpc() : 0, low = file.sbumpc();
    if (low == EOF) break;
    const std::size_t sample = 256 * high + low;
    if (sample > white) {
      fail("a sample must be from 0 to " + std::to_string(white) + ", not " + std::to_string(sample));
    }
    samples.push_back(sample);
  }
  return samples;
}

/// Editors on Windows put one before a plain picture.
void skip_byte_order_mark(std::streambuf& file) {
  for (const int byte : {0xef, 0xbb, 0xbf}) {
    if (file.sgetc() != byte) return;
    file.sbumpc();
  }
}

bool is_format(const std::string& word) {
  return word == "P2" || word == "P3" || word == "P5" || word == "P6";
}

Picture read_picture(std::streambuf& file, const std::string& format) {
  const std::size_t width = to_number(next_word(file), "the width", 1, kMostPixels);
  const std::size_t height = to_number(next_word(file), "the height", 1, kMostPixels);
  const std::size_t white = to_number(next_word(file), "the maximum value", 1, kLargestSample);
  const std::string size = std::to_string(width) + " by " + std::to_string(height) + " pixels";
  if (width * height > kMostPixels) fail(size + " are too many: the most is " + std::to_string(kMostPixels));

  const std::size_t channels = format == "P3" || format == "P6" ? 3 : 1, count = height * width * channels;
  const std::vector<std::uint16_t> samples =
      format == "P2" || format == "P3" ? plain_samples(file, count, white) : raw_samples(file, count, white);
  if (samples.size() < count) {
    fail("it is cut short, after " + std::to_string(samples.size() / channels) + " of its " + size);
  }
  return {.samples = symx::Array(samples, {height, width, channels}), .white = static_cast<int>(white)};
}

}  // namespace

void read_netpbm(const std::filesystem::path& path, const std::function<void(const Picture&)>& use) {
  std::string place = path.string();
  try {
    std::filebuf file;
    if (!file.open(path, std::ios::in | std::ios::binary)) {
      fail("cannot be read: " + std::generic_category().message(errno));
    }
    if (std::filesystem::is_directory(path)) fail("it is a folder: name the frames in it");
    skip_byte_order_mark(file);
    std::string format = next_word(file);
    if (format.empty()) fail("it is empty");
    if (!is_format(format)) {
      fail("it starts with '" + format + "', but a PGM or PPM file starts with P2, P3, P5 or P6");
    }
    for (int number = 1; !format.empty(); ++number) {
      if (number > 1) place = path.string() + ", picture " + std::to_string(number);
      const Picture picture = read_picture(file, format);
      format = next_word(file);
      if (!format.empty() && !is_format(format)) fail("it has more samples than its header says");
      use(picture);
    }
  } catch (const std::runtime_error& error) {
    fail(place + ": " + error.what());
  }
}

}  // namespace examples
