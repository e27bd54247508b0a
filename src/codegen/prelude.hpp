// Puts the fixed helpers of codegen/prelude/ in front of generated kernels.
#pragma once

#include <string>

#include "codegen/program.hpp"

namespace symx {

/// The helpers that are long, and so are left out unless they are used.
struct OptionalHelpers {
  bool per_lane = false;
  bool draws = false;
  bool tiles = false;
};

std::string with_prelude(const std::string& kernels, const Target& target, OptionalHelpers used,
                         std::span<const Formula> formulas);

}  // namespace symx
