// What code generation knows of the machine and the flags. As a plain value, it can be tested anywhere.
#pragma once

#include <cstdint>
#include <limits>

namespace symx {

struct Target {
  bool is_gpu = false;
  int vector_bytes = 16;         // of a CPU's registers
  bool has_vector_math = false;  // whether glibc's libmvec has every elementary function
  /// A CPU's kernel that passes over this much memory leaves nothing of use in the caches.
  std::int64_t uncached_bytes = std::numeric_limits<std::int64_t>::max();
  /// Whether it then pays to store past them. The source is the same either way.
  bool gains_by_bypass = false;
  /// A CPU's kernel of fewer points does not repay the compiler's time for taking vectors side by side.
  std::int64_t least_interleaved = std::numeric_limits<std::int64_t>::max();

  int multiprocessors = 0;         // of a GPU
  int compute_capability = 0;      // 90 for sm_90
  int resident_threads = 0;        // on one multiprocessor
  int shared_bytes = 0;            // the most that a block may have
  std::int64_t cache_bytes = 0;    // that all the multiprocessors share
  bool overlaps_launches = false;  // a kernel may start while the one before it ends
  bool contracts = false;          // a sum may take in a product without rounding it
  bool clamps_indices = false;
  bool deterministic = false;  // floating sums into repeated positions keep their order
  std::int64_t max_fusions = std::numeric_limits<std::int64_t>::max();

  /// Kernels are left as they are while max_fusions is bisecting.
  bool may_merge() const { return max_fusions == std::numeric_limits<std::int64_t>::max(); }
  /// As many as a GPU runs at once.
  std::int64_t threads() const { return std::int64_t{multiprocessors} * resident_threads; }
};

}  // namespace symx
