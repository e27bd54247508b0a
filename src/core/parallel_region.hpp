// An OpenMP region whose threads all compute alike.
#pragma once

#include "core/float_scope.hpp"

namespace symx {

/// The threads are the host program's too, and may have any floating-point modes. They take the caller's.
template <class F>
void parallel_region(int threads, const F& work) {
  const unsigned flush = FloatScope::flush_bits();
#pragma omp parallel num_threads(threads)
  {
    const FloatScope scope(flush);
    work();
  }
}

}  // namespace symx
