// The shifted views that the benchmarks' stencils are written with.
#pragma once

#include <symx/symx.hpp>

namespace bench {

// Along an axis that is padded by one: each element's neighbour before, itself, and its neighbour after.
inline const symx::Slice kBefore = symx::slice(symx::none, -2);
inline const symx::Slice kMiddle = symx::slice(1, -1);
inline const symx::Slice kAfter = symx::slice(2, symx::none);

/// Of a matrix, with zeros beyond the edges.
inline symx::Var laplacian(const symx::Var& u) {
  const symx::Var p = pad(u, 1);
  return p(kBefore, kMiddle) + p(kAfter, kMiddle) + p(kMiddle, kBefore) + p(kMiddle, kAfter) - 4 * u;
}

}  // namespace bench
