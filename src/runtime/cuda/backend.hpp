// GPUs as devices.
#pragma once

#include "runtime/backend.hpp"

namespace symx::cuda {

/// 0 without a driver.
int device_count() noexcept;
Backend& backend(int ordinal);
Target target(int ordinal);
/// Starts no GPU that is not in use.
void wait_for_all();

}  // namespace symx::cuda
