// Where the time went, in calls that were made under profile=true.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "symx/export.hpp"

namespace symx {

/// The totals for one activity of one function.
struct ProfileEntry {
  enum class Kind : std::uint8_t {
    call,     // the whole of it, so with the others inside
    plan,     // optimising, and generating code
    compile,  // or loading from the cache
    kernel,
    library,
    transfer,
  };

  Kind kind = Kind::call;
  std::string function;            // "function at fit.cpp:40", or empty for a transfer outside any call
  std::string name;                // a kernel's is as `explain` gives it
  std::vector<std::string> lines;  // "fit.cpp:31", for each line that it computes something of
  std::int64_t count = 0;
  double seconds = 0;
  std::int64_t bytes = 0;  // read and written, each element counting once
};

/// The slowest first.
SYMX_API std::vector<ProfileEntry> profile_entries();
/// Those as a table. Whatever has not been reset is printed on standard error at exit.
SYMX_API std::string profile_report();
/// The first million events, in the JSON that Perfetto and chrome://tracing open.
SYMX_API void save_trace(const std::filesystem::path& path);
SYMX_API void reset_profile();

}  // namespace symx
