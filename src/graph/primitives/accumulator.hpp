// Sums and products for the interpreter, in a type wider than the data.
#pragma once

#include <complex>
#include <cstdint>

#include "core/scalar.hpp"

namespace symx {

/// Calls `f(Wide{})` with the type in which to accumulate a dtype. Integers wrap.
template <class F>
decltype(auto) with_wide_type(DType dtype, F&& f) {
  if (is_complex(dtype)) return f(std::complex<long double>{});
  return is_floating(dtype) ? f(0.0L) : f(std::uint64_t{});
}

template <class Wide>
Wide widen(const Scalar& value) {
  if constexpr (std::integral<Wide>)
    return value.as<std::uint64_t>();
  else if constexpr (std::floating_point<Wide>)
    return value.as<double>();
  else
    return Wide(value.as<Complex>());
}

template <class Wide>
Scalar narrow(Wide value) {
  if constexpr (std::integral<Wide>)
    return Scalar(value);
  else
    return Scalar(static_cast<Complex>(std::complex<long double>(value)));
}

}  // namespace symx
