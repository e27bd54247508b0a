// The CPU as a device.
#pragma once

#include "runtime/backend.hpp"

namespace symx::cpu {

Backend& backend();
/// A ValueError if this processor lacks the level.
Target target(CpuLevel level);

}  // namespace symx::cpu
