// How many threads a piece of CPU work gets.
#pragma once

#include <cstdint>

#include "core/settings.hpp"

namespace symx::cpu {

struct Processor {
  /// That repays a thread, in vector operations. A fork and join takes 1 to 2 us, and data that changes cores
  /// more. Half of this slowed small networks down, and so did twice as much.
  std::int64_t least_work = 4000;
  /// Of the second level, which most processors give each core to itself.
  std::int64_t cache_bytes = 512 << 10;
  /// As in Target. It is not the machine's own, so that one cache of kernels serves a whole cluster.
  std::int64_t uncached_bytes = 64 << 20;
  bool gains_by_bypass = true;
  std::int64_t least_interleaved = 1 << 13;  // as in Target
};
const Processor& processor();

/// While one lives, small arrays can be shared out and tiled as large ones are. For tests.
class PretendedProcessor {
 public:
  explicit PretendedProcessor(const Processor& processor);
  PretendedProcessor(const PretendedProcessor&) = delete;
  PretendedProcessor& operator=(const PretendedProcessor&) = delete;
  ~PretendedProcessor();

 private:
  Processor processor_;
};

/// At most one for each task, and one alone for little work, inside the user's own parallel region, or in a
/// forked child. `work` counts vector operations.
int thread_count(std::int64_t tasks, std::int64_t work, const Settings& settings);

}  // namespace symx::cpu
