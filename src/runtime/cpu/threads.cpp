// How many threads a piece of CPU work gets.
#include "runtime/cpu/threads.hpp"

#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "core/fork.hpp"

namespace symx::cpu {
namespace {

std::atomic<const Processor*> pretended = nullptr;

}  // namespace

const Processor& processor() {
  static const Processor kReal = [] {
    const std::int64_t cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return cache_bytes > 0 ? Processor{.cache_bytes = cache_bytes} : Processor();
  }();
  const Processor* const other = pretended;
  return other != nullptr ? *other : kReal;
}

PretendedProcessor::PretendedProcessor(const Processor& processor) : processor_(processor) {
  pretended = &processor_;
}
PretendedProcessor::~PretendedProcessor() { pretended = nullptr; }

int thread_count(std::int64_t tasks, std::int64_t work, const Settings& settings) {
  const std::int64_t useful = std::min(tasks, work / processor().least_work);
  // libgomp hangs in a child whose parent had started its threads.
  if (useful < 2 || is_forked() || omp_in_parallel() != 0) return 1;
  return static_cast<int>(
      std::min<std::int64_t>(useful, settings.threads > 0 ? settings.threads : omp_get_max_threads()));
}

}  // namespace symx::cpu
