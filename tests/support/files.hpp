// Whole files as strings, and functions that have been through one.
#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "support/child_process.hpp"
#include "symx/io.hpp"

namespace tests {

inline std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// The text with its first `from` replaced. It throws if there is none.
inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

inline symx::Function through_a_file(const symx::Function& f, const symx::LoadOptions& options = {}) {
  const ScratchFolder folder;
  f.save(folder.path() / "f.symx");
  return symx::load_function(folder.path() / "f.symx", options);
}

}  // namespace tests
