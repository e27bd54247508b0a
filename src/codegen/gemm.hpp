// A matrix product in the terms of BLAS.
#pragma once

#include <cstdint>
#include <string>

#include "core/scalar.hpp"
#include "graph/ir/size.hpp"
#include "symx/shape.hpp"

namespace symx {

/// `c = alpha * a @ b + beta * c` for each entry of a batch, with a of m by k and c packed in row-major
/// order.
struct Gemm {
  struct Matrix {
    bool transposed = false;   // stored column by column
    std::int64_t leading = 1;  // the stride between rows, or between columns if transposed
    Shape batch_strides;
    Size offset;  // of the first element in its buffer
  };
  /// A constant, times a scalar argument if `variable` names one.
  struct Factor {
    Complex constant;
    int variable = -1;
  };

  DType dtype = DType::float64;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  Shape batch;
  Matrix a;
  Matrix b;
  Factor alpha{1};
  Factor beta{0};

  bool is_gemv() const { return batch.empty() && (m == 1 || n == 1); }
};

std::string to_string(const Gemm& gemm);

}  // namespace symx
