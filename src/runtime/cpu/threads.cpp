// How many threads a piece of CPU work gets.
#include "runtime/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>

namespace symx::cpu {
namespace {

/// A fork and join takes about 2 us, in which a core does about 10,000 vector operations.
constexpr std::int64_t kLeastWorkForThread = 10000;

// libgomp hangs in a child whose parent had started its threads.
std::atomic<bool> forked = false;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

int thread_count(std::int64_t tasks, std::int64_t work, const Settings& settings) {
  const std::int64_t useful = std::min(tasks, work / kLeastWorkForThread);
  if (useful < 2 || forked || omp_in_parallel() != 0) return 1;
  return static_cast<int>(
      std::min<std::int64_t>(useful, settings.threads > 0 ? settings.threads : omp_get_max_threads()));
}

}  // namespace symx::cpu
