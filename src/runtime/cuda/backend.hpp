// GPUs as devices.
#pragma once

#include "runtime/backend.hpp"

namespace symx::cuda {

/// 0 without a driver.
int device_count() noexcept;
Backend& backend(int ordinal);
/// With an architecture, a typical card of that.
Target target(int ordinal, int architecture = 0);
void precompile(const Program& program, const Target& target, const Settings& settings);
/// A ValueError if that GPU is there, and cannot reach the address.
void check_address(const void* address, int ordinal);
/// Starts no GPU that is not in use.
void wait_for_all();
/// The same for one, ignoring errors.
void drain(int ordinal) noexcept;

}  // namespace symx::cuda
