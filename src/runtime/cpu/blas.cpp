// Matrix products on the CPU, by OpenBLAS.
#include "runtime/cpu/blas.hpp"

#include <cstring>

#include "graph/routines/lapack.hpp"
#include "runtime/blas_call.hpp"
#include "runtime/cpu/backend.hpp"
#include "runtime/cpu/product.hpp"
#include "runtime/cpu/threads.hpp"

namespace symx::cpu {
namespace {

CBLAS_TRANSPOSE flag_of(const BlasCall::Matrix& matrix) {
  return matrix.transposed ? CblasTrans : CblasNoTrans;
}

template <class T>
void multiply_as(const BlasCall& call, const GemmOperands& operands) {
  const auto gemm = BLAS(gemm);
  const auto gemv = BLAS(gemv);
  const auto alpha = operands.alpha.as<T>();
  const auto beta = operands.beta.as<T>();
  const auto typed = [](const void* data) { return static_cast<const T*>(data); };
  auto* result = static_cast<T*>(call.result);
  if (call.rows > 1 && call.columns > 1) {
    gemm(CblasColMajor, flag_of(call.left), flag_of(call.right), call.rows, call.columns, call.depth,
         blas_scalar(alpha), typed(call.left.data), call.left.leading, typed(call.right.data),
         call.right.leading, blas_scalar(beta), result, call.rows);
    return;
  }
  // Some releases scale the old contents by a beta of 0 rather than ignore them, and those may be NaN.
  if (beta == T(0)) std::fill_n(result, std::max(call.rows, call.columns), T(0));
  const BlasCall::Gemv v = call.as_gemv();
  gemv(CblasColMajor, flag_of(v.matrix), v.stored_rows, v.stored_columns, blas_scalar(alpha),
       typed(v.matrix.data), v.matrix.leading, typed(v.x), v.x_stride, blas_scalar(beta), result, 1);
}

void multiply(const BlasCall& call, const GemmOperands& operands) {
  switch (call.dtype) {
    case DType::float32: return multiply_as<float>(call, operands);
    case DType::float64: return multiply_as<double>(call, operands);
    case DType::complex64: return multiply_as<std::complex<float>>(call, operands);
    default: return multiply_as<Complex>(call, operands);
  }
}

}  // namespace

void run_gemm(const Gemm& gemm, const GemmOperands& operands, const Settings& settings) {
  const std::int64_t entries = element_count(gemm.batch);
  // Storing a result costs as much as a few of its terms.
  const std::int64_t work = gemm.m * gemm.n * (gemm.k + 4) / 8;
  const int threads = thread_count(Settings::kUnlimited, entries * work, settings);
  const bool in_tiles = suits_tiles(gemm);
  const int vector_bytes = target(settings.cpu_level).vector_bytes;
  const auto multiply_entry = [&](std::int64_t entry, int own_threads) {
    const std::int64_t in_line = entries / BlasCall::outer_count(gemm);
    const BlasCall call = BlasCall(gemm, operands, entry / in_line).entry(entry % in_line);
    in_tiles ? multiply_in_tiles(call, operands, vector_bytes, own_threads) : multiply(call, operands);
  };
  // OpenBLAS's OpenMP build takes its threads from OpenMP, and uses one inside a parallel region. Its other
  // builds keep threads of their own, and are best called from one.
  const bool shares_entries = threads > 1 && entries >= 4 * std::int64_t{threads} &&
                              (in_tiles || openblas_get_parallel() == OPENBLAS_OPENMP);
  if (!in_tiles) require_blas_buffers(shares_entries ? threads : 1);
  if (shares_entries) {
    const auto multiply_some = [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t entry = first; entry < end; ++entry) multiply_entry(entry, 1);
    };
    return in_parallel(entries, threads, std::cref(multiply_some));
  }
  const ThreadLimit limit(threads);
  for (std::int64_t entry = 0; entry < entries; ++entry)
    multiply_entry(entry, thread_count(threads, work, settings));
}

}  // namespace symx::cpu
