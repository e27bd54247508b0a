// What code generation knows of the machine and the flags. It is a plain value, so any target can be tested
// anywhere.
#pragma once

#include <cstdint>
#include <limits>

namespace symx {

struct Target {
  bool is_gpu = false;
  int vector_bytes = 16;         // of a CPU's registers
  bool has_vector_math = false;  // whether glibc's libmvec has every elementary function
  int multiprocessors = 0;       // of a GPU
  int compute_capability = 0;    // 90 for sm_90
  bool clamps_indices = false;
  bool deterministic = false;  // floating sums into repeated positions keep their order
  std::int64_t max_fusions = std::numeric_limits<std::int64_t>::max();
};

}  // namespace symx
