// Two families of random graphs, each with a sharp criterion for agreement.
#pragma once

#include <cstdint>

#include "support/graph_builder.hpp"

namespace tests {

/// Integers, and floats that hold short dyadic fractions, so that no order of evaluation rounds.
RandomGraph exact_graph(std::uint64_t seed);
/// Lipschitz functions of floats, with a running bound on the rounding error.
RandomGraph smooth_graph(std::uint64_t seed);

}  // namespace tests
