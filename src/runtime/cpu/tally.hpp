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
  /// Returns once the tally has reached `count`. Without `spins`, a thread that must wait sleeps at once.
  void await(std::int64_t count, bool spins);

 private:
  alignas(64) std::atomic<std::int64_t> count_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable raised_;
};

/// False under OMP_WAIT_POLICY=passive.
bool may_spin();

}  // namespace symx::cpu
