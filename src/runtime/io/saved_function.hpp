// Functions in files. docs/files.md describes the format.
#pragma once

#include <filesystem>

#include "symx/function.hpp"

namespace symx {

void save_function(const detail::Callable& callable, const std::filesystem::path& path);

}  // namespace symx
