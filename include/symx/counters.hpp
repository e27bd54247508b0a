// Running totals for the process.
#pragma once

#include <cstdint>

#include "symx/export.hpp"

namespace symx {

struct Counters {
  std::int64_t compilations;  // runs of NVRTC or the C++ compiler
  std::int64_t launches;      // kernels and library calls
  std::int64_t bytes_to_device;
  std::int64_t bytes_to_host;
  std::int64_t bytes_in_use;  // held by arrays and workspaces, on all devices
  std::int64_t peak_bytes;
};

SYMX_API Counters counters();
/// Lowers `peak_bytes` to `bytes_in_use`.
SYMX_API void reset_peak_bytes();

}  // namespace symx
