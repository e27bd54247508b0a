// What a call does with a random stream.
#pragma once

#include "core/shared_cell.hpp"
#include "symx/var.hpp"

namespace symx {

/// The variable of a new stream, which goes on from this state.
Var make_stream_key(SharedCell::Stream state);
/// Counts a call, and puts the next one's key in place. The caller holds the lock.
void advance_stream(SharedCell& cell) noexcept;

}  // namespace symx
