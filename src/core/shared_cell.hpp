// The value behind a shared variable.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "symx/array.hpp"

namespace symx {

/// The value is row-major and never handed to users. A reader copies the handle under the lock and reads
/// after releasing it. A writer holds the lock throughout, and writes in place only while no reader
/// holds a handle. The lock is taken under a ForkDelay.
struct SharedCell {
  std::mutex mutex;
  Array value;
  /// The value is instead the user's own array, in any layout, and is never replaced. So if it can be
  /// written, a reader too holds the lock throughout.
  bool is_borrowed = false;

  /// A random stream's value is the key of its next call. It stays on the host, and each call moves it on.
  struct Stream {
    std::uint64_t seed;
    std::uint64_t calls;
  };
  std::optional<Stream> stream;
};

}  // namespace symx
