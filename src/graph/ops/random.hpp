// What a call does with a random stream.
#pragma once

#include "core/shared_cell.hpp"

namespace symx {

/// Counts a call, and puts the next one's key in place. The caller holds the lock.
void advance_stream(SharedCell& cell) noexcept;

}  // namespace symx
