// Keeps symx usable in the child of a fork, whatever the parent's other threads were doing.
#pragma once

#include <mutex>

namespace symx {

/// Whether this process is the child of a fork, however remote.
bool is_forked();

/// While one lives, a fork on another thread waits. So a child finds no lock held that was taken under one,
/// and no update half made. They nest.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// For what threads reach outside any ForkDelay: a fork takes it first. Its holder must not wait for another
/// of its kind, nor start a ForkDelay.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();
};

}  // namespace symx
