// The handlers that run around a fork.
#include "core/fork.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "core/support.hpp"

namespace symx {
namespace {

/// Threads are spread over several counts, so that calls on different cores share no cache line.
struct alignas(64) Count {
  std::atomic<int> delays = 0;
};
constinit std::array<Count, 32> counts;
constinit std::atomic<unsigned> threads_seen = 0;
constinit std::atomic<bool> forking = false;
constinit std::atomic<bool> forked = false;
/// Held throughout a fork.
constinit std::mutex gate;

struct ThreadState {
  Count* count = nullptr;
  int depth = 0;
};
constinit thread_local ThreadState own;

struct Registry {
  std::mutex mutex;
  std::vector<ForkSafeMutex*> members;
};

void open_gate() {
  forking = false;
  gate.unlock();
}

/// A call may be waiting for one that the gate holds up, as a custom operation with threads of its own does.
/// So the gate is by turns shut and open, for longer each time.
void close_gate() {
  using Clock = std::chrono::steady_clock;
  for (std::chrono::milliseconds patience(20);; patience *= 2) {
    gate.lock();
    forking = true;
    for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
      if (std::ranges::all_of(counts, [](const Count& count) { return count.delays == 0; })) return;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    open_gate();
    std::this_thread::sleep_for(std::min(patience, std::chrono::milliseconds(200)));
  }
}

void before_fork() {
  // A custom operation that forks is within a call, whose locks other threads may be waiting for.
  if (own.depth == 0) close_gate();
  auto& registry = immortal<Registry>();
  registry.mutex.lock();
  for (ForkSafeMutex* member : registry.members) member->lock();
}

void after_fork() {
  auto& registry = immortal<Registry>();
  for (ForkSafeMutex* member : registry.members) member->unlock();
  registry.mutex.unlock();
  if (own.depth == 0) open_gate();
}

void in_child() {
  forked = true;
  for (Count& count : counts) count.delays = own.depth > 0 && &count == own.count ? 1 : 0;
  after_fork();
}

[[maybe_unused]] const int handlers = pthread_atfork(before_fork, after_fork, in_child);

}  // namespace

bool is_forked() { return forked; }

ForkDelay::ForkDelay() {
  ThreadState& state = own;
  if (state.depth++ > 0) return;
  if (state.count == nullptr) state.count = &counts[threads_seen++ % counts.size()];
  for (++state.count->delays; forking; ++state.count->delays) {
    --state.count->delays;
    const std::lock_guard until_it_is_over(gate);
  }
}

ForkDelay::~ForkDelay() {
  ThreadState& state = own;
  if (--state.depth == 0) --state.count->delays;
}

ForkSafeMutex::ForkSafeMutex() {
  auto& [guard, members] = immortal<Registry>();
  const std::lock_guard lock(guard);
  members.push_back(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  auto& [guard, members] = immortal<Registry>();
  const std::lock_guard lock(guard);
  std::erase(members, this);
}

}  // namespace symx
