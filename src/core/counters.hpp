// The live totals behind `counters()`.
#pragma once

#include <atomic>
#include <cstdint>

namespace symx {

struct Totals {
  std::atomic<std::int64_t> compilations;
  std::atomic<std::int64_t> launches;
  std::atomic<std::int64_t> bytes_to_device;
  std::atomic<std::int64_t> bytes_to_host;
  std::atomic<std::int64_t> bytes_in_use;
  std::atomic<std::int64_t> peak_bytes;
};
inline constinit Totals totals{};

/// Counts memory taken, or given back if negative.
void count_memory(std::int64_t bytes);

}  // namespace symx
