// LAPACKE and CBLAS, chosen by element type.
#pragma once

#include <complex>
#include <tuple>

// NOLINTBEGIN(readability-identifier-naming)
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
// NOLINTEND(readability-identifier-naming)
#include <cblas.h>
#include <lapacke.h>
#include <omp.h>

#include "core/scalar.hpp"

namespace symx {

/// Of four routines, the one for this type.
template <class T, class... F>
auto choose(F... routines) {
  return std::get<2 * ComplexType<T> + (sizeof(std::real(T())) == 8)>(std::tuple(routines...));
}
// The `_work` forms are called, since the others refuse NaN, and allocate each time.
#define LAPACK(real, complex)                                                          \
  choose<T>(LAPACKE_s##real##_work, LAPACKE_d##real##_work, LAPACKE_c##complex##_work, \
            LAPACKE_z##complex##_work)
#define BLAS(name) choose<T>(cblas_s##name, cblas_d##name, cblas_c##name, cblas_z##name)

/// CBLAS takes a real scalar by value and a complex one by address.
template <class T>
auto blas_scalar(const T& scalar) {
  if constexpr (ComplexType<T>)
    return &scalar;
  else
    return scalar;
}

/// Before so many threads call OpenBLAS at once. It takes a buffer for each, and tries forever to get it.
void require_blas_buffers(int callers);

/// OpenBLAS's OpenMP build takes its threads from OpenMP.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) { omp_set_num_threads(threads); }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

}  // namespace symx
