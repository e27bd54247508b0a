// Restates a row-major Gemm for the column-major interface that BLAS and cuBLAS share.
#include "runtime/blas_call.hpp"

namespace symx {
namespace {

const void* advance(const void* data, std::int64_t elements, DType dtype) {
  return static_cast<const std::byte*>(data) + elements * size_bytes(dtype);
}

int last_batch_extent(const Gemm& gemm) {
  return gemm.batch.empty() ? 1 : static_cast<int>(gemm.batch[gemm.batch.size() - 1]);
}

BlasCall::Matrix matrix_at(const Gemm& gemm, const Gemm::Matrix& matrix, const std::byte* data,
                           std::int64_t outer) {
  std::int64_t offset = 0;
  for (std::size_t axis = gemm.batch.size(); axis-- > 1; outer /= gemm.batch[axis - 1]) {
    offset += outer % gemm.batch[axis - 1] * matrix.batch_strides[axis - 1];
  }
  return {advance(data, offset, gemm.dtype), matrix.transposed, static_cast<int>(matrix.leading),
          gemm.batch.empty() ? 0 : matrix.batch_strides[gemm.batch.size() - 1]};
}

}  // namespace

BlasCall::BlasCall(const Gemm& gemm, const GemmOperands& operands, std::int64_t outer)
    : dtype(gemm.dtype),
      rows(static_cast<int>(gemm.n)),
      columns(static_cast<int>(gemm.m)),
      depth(static_cast<int>(gemm.k)),
      count(last_batch_extent(gemm)),
      left(matrix_at(gemm, gemm.b, operands.b, outer)),
      right(matrix_at(gemm, gemm.a, operands.a, outer)),
      result(operands.c + outer * count * gemm.m * gemm.n * size_bytes(dtype)) {}

std::int64_t BlasCall::outer_count(const Gemm& gemm) {
  return element_count(gemm.batch) / last_batch_extent(gemm);
}

BlasCall BlasCall::entry(std::int64_t position) const {
  BlasCall one = *this;
  one.count = 1;
  one.left.data = advance(left.data, position * left.batch_stride, dtype);
  one.right.data = advance(right.data, position * right.batch_stride, dtype);
  one.result = static_cast<std::byte*>(result) + position * rows * columns * size_bytes(dtype);
  return one;
}

BlasCall::Gemv BlasCall::as_gemv() const {
  // With one row, the result is the transpose of right' @ left'.
  const bool one_column = columns == 1;
  Matrix matrix = one_column ? left : right;
  const Matrix& vector = one_column ? right : left;
  matrix.transposed = matrix.transposed == one_column;
  const int length = one_column ? rows : columns;
  return {matrix, matrix.transposed ? depth : length, matrix.transposed ? length : depth, vector.data,
          vector.transposed == one_column ? vector.leading : 1};
}

}  // namespace symx
