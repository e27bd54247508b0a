// Matrix products on the CPU, by OpenBLAS.
#pragma once

#include "runtime/backend.hpp"

namespace symx::cpu {

void run_gemm(const Gemm& gemm, const GemmOperands& operands, const Settings& settings);

}  // namespace symx::cpu
