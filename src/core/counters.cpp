// The live totals behind `counters()`.
#include "core/counters.hpp"

#include "symx/counters.hpp"

namespace symx {

void count_memory(std::int64_t bytes) {
  const std::int64_t in_use = totals.bytes_in_use += bytes;
  std::int64_t peak = totals.peak_bytes;
  while (in_use > peak && !totals.peak_bytes.compare_exchange_weak(peak, in_use)) {
  }
}

Counters counters() {
  return {.compilations = totals.compilations,
          .launches = totals.launches,
          .bytes_to_device = totals.bytes_to_device,
          .bytes_to_host = totals.bytes_to_host,
          .bytes_in_use = totals.bytes_in_use,
          .peak_bytes = totals.peak_bytes};
}

void reset_peak_bytes() { totals.peak_bytes = totals.bytes_in_use.load(); }

}  // namespace symx
