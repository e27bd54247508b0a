// Real matrix products whose factors fit the caches, in register tiles.
#pragma once

#include "runtime/blas_call.hpp"

namespace symx::cpu {

/// BLAS would pack both factors, clear the result, and have its threads wait for each other.
bool suits_tiles(const Gemm& gemm);
/// The operands give only alpha and beta. The result does not depend on the number of threads.
void multiply_in_tiles(const BlasCall& entry, const GemmOperands& operands, int vector_bytes, int threads);

}  // namespace symx::cpu
