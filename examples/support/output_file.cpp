// Writing a file, with errors that name it.
#include "output_file.hpp"

#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>

namespace examples {
namespace {

void check_stream(const std::ofstream& file, const std::filesystem::path& path) {
  if (file) return;
  throw std::runtime_error(path.string() + ": cannot be written: " + std::generic_category().message(errno));
}

}  // namespace

void require_writable(const std::filesystem::path& path, std::string_view extension) {
  if (path.extension() != extension) {
    throw std::runtime_error("the picture's name must end in " + std::string(extension) + ", and '" +
                             path.string() + "' does not");
  }
  check_stream(std::ofstream(path, std::ios::app), path);
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  check_stream(file, path);
  file << content;
  file.close();
  check_stream(file, path);
}

}  // namespace examples
