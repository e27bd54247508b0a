// The ensemble of Lorenz systems that `workloads` times and `loops` differentiates.
#pragma once

#include "harness.hpp"

namespace bench {

/// Takes x, y, z and rho, and returns x, y and z after 1000 steps of Runge and Kutta's method.
symx::Vars lorenz(const symx::Vars& v);

/// `big` selects the GPU's size.
Arrays lorenz_inputs(bool big);

}  // namespace bench
