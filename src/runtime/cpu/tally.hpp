// A count that threads raise and wait for.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace symx::cpu {

/// Two make a barrier that one thread can work inside. libgomp's has no such place, and takes three times as
/// long, since it calls the system even when nobody sleeps.
class Tally {
 public:
  /// What a thread did before this is seen by those whose wait it ends.
  void raise();
  /// If `spins`, it does so for a while before it sleeps.
  void await(std::int64_t count, bool spins);

 private:
  alignas(64) std::atomic<std::int64_t> count_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable raised_;
};

/// Not if they outnumber the cores, nor under OMP_WAIT_POLICY=passive.
bool may_spin(std::int64_t threads);

}  // namespace symx::cpu
