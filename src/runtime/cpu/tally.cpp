// A count that threads raise and wait for.
#include "runtime/cpu/tally.hpp"

#include <strings.h>

#include <cstdlib>
#include <thread>

namespace symx::cpu {
namespace {

/// Some hundreds of microseconds, beside which being woken costs little.
constexpr int kSpins = 20'000;
/// A few microseconds. The awaited thread may need this very core, and then loses no more than that.
constexpr int kSpinsBetweenYields = 256;

void pause_briefly() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

// All the atomics are in one order, so either `raise` sees the sleeper or the sleeper sees the count.

void Tally::raise() {
  ++count_;
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  raised_.notify_all();
}

void Tally::await(std::int64_t count, bool spins) {
  for (int turn = 1; spins && turn < kSpins && count_ < count; ++turn)
    turn % kSpinsBetweenYields == 0 ? std::this_thread::yield() : pause_briefly();
  if (count_ >= count) return;
  std::unique_lock lock(mutex_);
  ++sleepers_;
  raised_.wait(lock, [&] { return count_ >= count; });
  --sleepers_;
}

bool may_spin() {
  static const bool kIsPassive = [] {
    const char* const policy = std::getenv("OMP_WAIT_POLICY");
    return policy != nullptr && strcasecmp(policy, "passive") == 0;
  }();
  return !kIsPassive;
}

}  // namespace symx::cpu
