// The value behind a shared variable.
#pragma once

#include <mutex>

#include "symx/array.hpp"

namespace symx {

/// The value is row-major and never handed to users. A reader copies the handle under the lock and reads
/// after releasing it. A writer holds the lock throughout, and writes in place only while no reader
/// holds a handle.
struct SharedCell {
  std::mutex mutex;
  Array value;
};

}  // namespace symx
