// Puts the fixed helpers of codegen/prelude/ in front of generated kernels.
#pragma once

#include <string>

#include "codegen/target.hpp"

namespace symx {

/// The helpers that work one lane at a time are long, so they are left out unless they are used.
std::string with_prelude(const std::string& kernels, const Target& target, bool uses_per_lane_helpers);

}  // namespace symx
