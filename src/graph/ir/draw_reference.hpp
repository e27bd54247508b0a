// The formulas of random draws, on the host's own numbers.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace symx::draws {

using std::fabs;

template <class T>
using Element = T;

template <class T>
T splat(Element<T> value) {
  return value;
}
template <class T>
T exact_fma(T a, T b, T c) {
  return std::fma(a, b, c);
}
inline std::uint64_t word_product(std::uint64_t a, std::uint64_t b) { return (a & 0xFFFFFFFFU) * b; }
inline auto as_unsigned(double x) { return std::bit_cast<std::uint64_t>(x); }
inline auto as_unsigned(float x) { return std::bit_cast<std::uint32_t>(x); }
inline auto as_floating(std::uint64_t bits) { return std::bit_cast<double>(bits); }
inline auto as_floating(std::uint32_t bits) { return std::bit_cast<float>(bits); }

#define HELPER
#define UNROLLED
#include "graph/ir/draw_formulas.hpp"
#undef HELPER
#undef UNROLLED

}  // namespace symx::draws
