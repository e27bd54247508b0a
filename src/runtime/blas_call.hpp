// Restates a row-major Gemm for the column-major interface that BLAS and cuBLAS share.
#pragma once

#include <cstdint>

#include "runtime/backend.hpp"

namespace symx {

/// A row-major c = a @ b is the column-major c' = b' @ a', so the operands swap and keep their flags.
struct BlasCall {
  struct Matrix {
    const void* data;
    bool transposed;
    int leading;
    std::int64_t batch_stride;  // along the last batch axis
  };

  /// For the `outer`th combination of all batch axes but the last.
  BlasCall(const Gemm& gemm, const GemmOperands& operands, std::int64_t outer);
  static std::int64_t outer_count(const Gemm& gemm);
  /// One entry along the last batch axis.
  BlasCall entry(std::int64_t position) const;

  /// y = alpha * op(matrix) @ x + beta * y, when one side is a vector.
  struct Gemv {
    Matrix matrix;
    int stored_rows;
    int stored_columns;
    const void* x;
    int x_stride;
  };
  Gemv as_gemv() const;

  DType dtype;
  int rows;
  int columns;
  int depth;
  int count;  // along the last batch axis
  Matrix left;
  Matrix right;
  void* result;
};

}  // namespace symx
