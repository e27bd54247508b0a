// Reshapes a kernel into those that suit the target.
#pragma once

#include "codegen/kernel/kernel.hpp"
#include "codegen/program.hpp"

namespace symx {

/// Kernels that do not depend on each other, though they may write the same arrays. On a CPU there is one.
using Wave = std::vector<Kernel>;

/// In the order in which they run. The program gets the temporaries that they need.
std::vector<Wave> schedule(const Kernel& kernel, const Target& target, Program& program);

}  // namespace symx
