// What this machine offers, and the kernel cache. Each follows the flags in force.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "symx/export.hpp"

namespace symx {

/// For people to read: the devices, the libraries, the compiler, the flags, and what to install.
SYMX_API std::string system_report();

struct CacheUsage {
  std::filesystem::path folder;  // empty if none can be used
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
};
SYMX_API CacheUsage cache_usage();
/// Removes this user's entries, and returns what they were. Running programs are not disturbed.
SYMX_API CacheUsage clear_cache();

}  // namespace symx
