// How many threads a piece of CPU work gets.
#include "runtime/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/fork.hpp"
#include "core/headroom.hpp"
#include "core/ranks.hpp"

namespace symx::cpu {
namespace {

std::atomic<const Processor*> pretended = nullptr;

/// Ranks that share a machine share its cores too, unless the user has said otherwise.
int default_threads() {
  const int ranks = place_on_node.count;
  if (ranks == 1) return omp_get_max_threads();
  static const bool kIsChosen = std::getenv("OMP_NUM_THREADS") != nullptr;
  static const auto kCores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return kIsChosen ? omp_get_max_threads() : std::clamp(kCores / ranks, 1, omp_get_max_threads());
}

/// libgomp exits if it cannot start a thread. A refusal is final, since scratch may have been sized by it.
int affordable_threads(int wanted) {
  thread_local int started = 1;
  thread_local bool is_refused = false;
  if (wanted <= started || is_refused) return std::min(wanted, started);
  pthread_attr_t defaults;
  std::size_t stack_bytes = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &stack_bytes);
  pthread_attr_destroy(&defaults);
  is_refused = !has_headroom((wanted - started) * static_cast<std::int64_t>(stack_bytes + (1 << 20)));
  return started = is_refused ? started : wanted;
}

}  // namespace

const Processor& processor() {
  static const Processor kReal = [] {
    Processor real{.gains_by_bypass = false};
    if (const std::int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) real.cache_bytes = bytes;
#ifdef __x86_64__
    // These mark Ice Lake, Zen 3 and their successors, which gain 10 to 30% on a long `a * x + y`. Some
    // earlier Xeons lose half.
    real.gains_by_bypass = __builtin_cpu_supports("avx512vbmi") != 0 ||
                           (__builtin_cpu_is("amd") != 0 && __builtin_cpu_supports("vpclmulqdq") != 0);
#endif
    return real;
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
  return affordable_threads(static_cast<int>(
      std::min<std::int64_t>(useful, settings.threads > 0 ? settings.threads : default_threads())));
}

}  // namespace symx::cpu
