// Compiles a program and compares its results with the oracle's, and shrinks one that fails.
#pragma once

#include "fuzz/oracle.hpp"

namespace fuzz {

/// Says what went wrong with a program, or nothing if all is well. It may throw Unsuitable.
using Trial = std::function<std::string(const Program&)>;

/// Calls it three times with poisoned buffers, so that a GPU replays it.
std::string try_program(const Program& program);
/// The same in a child process, so that a crash or a hang is a failure like any other.
std::string try_in_child(const Program& program);

/// A program that still fails, and from which no one step can take more away.
Program shrink(Program failing, const Trial& trial);

}  // namespace fuzz
