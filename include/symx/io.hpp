// NumPy's files, and saved functions. docs/files.md has the formats.
//
// A save is atomic: the old file stays whole until the new one is. A file that cannot be read or written, or
// is damaged, is an IoError that names it.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "symx/custom.hpp"
#include "symx/function.hpp"

namespace symx {

/// Row-major, on the host.
SYMX_API Array load_npy(const std::filesystem::path& path);
SYMX_API void save_npy(const std::filesystem::path& path, const Array& array);
SYMX_API std::map<std::string, Array> load_npz(const std::filesystem::path& path);
SYMX_API void save_npz(const std::filesystem::path& path, const std::map<std::string, Array>& arrays);

struct LoadOptions {
  /// They win over those that the function was saved with.
  std::string flags{};
  /// Lets the file carry source code, of a CustomScalar or a CustomOp, which calls then compile and run.
  bool trust_code = false;
  /// For the CustomOps that had a host function, by their names.
  std::map<std::string, decltype(CustomOp::host)> host_functions{};
  /// Each takes the place of the saved variable of its name, and keeps its own value.
  std::vector<Shared> shared{};
};

/// What Function::save wrote.
SYMX_API Function load_function(const std::filesystem::path& path, const LoadOptions& options = {});
/// As to_string has it, with the source code that it carries. It needs no options, and runs nothing.
SYMX_API std::string describe_saved_function(const std::filesystem::path& path);

}  // namespace symx
