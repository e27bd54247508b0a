// Makes, reads and compares arrays whose dtype is known only at run time.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <complex>
#include <cstdint>
#include <limits>
#include <random>
#include <string_view>
#include <vector>

#include "symx/symx.hpp"

namespace sx = symx;

namespace tests {

using sx::Array;
using sx::DType;
using sx::Shape;
using sx::Var;

using Doubles = std::vector<double>;
using Floats = std::vector<float>;
using Longs = std::vector<std::int64_t>;

/// Holds every value of every dtype exactly.
using Number = std::complex<long double>;
using Numbers = std::vector<Number>;
static_assert(std::numeric_limits<long double>::digits >= 64);

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

inline constexpr std::array kDTypes{DType::boolean,   DType::int8,    DType::int16,   DType::int32,
                                    DType::int64,     DType::uint8,   DType::uint16,  DType::uint32,
                                    DType::uint64,    DType::float32, DType::float64, DType::complex64,
                                    DType::complex128};

inline bool is_signed(DType dtype) { return dtype >= DType::int8 && dtype <= DType::int64; }
inline bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }
inline bool is_integer(DType dtype) { return tests::is_signed(dtype) || tests::is_unsigned(dtype); }
inline bool is_complex(DType dtype) { return dtype >= DType::complex64; }
/// Floating or complex.
inline bool is_inexact(DType dtype) { return dtype >= DType::float32; }
inline bool is_single_precision(DType dtype) { return dtype == DType::float32 || dtype == DType::complex64; }

/// The gap above 1 in a floating or complex dtype.
double epsilon_of(DType dtype);
int bits_of(DType dtype);
/// From NumPy's name.
DType dtype_named(std::string_view name);

std::int64_t size_of(const Shape& shape);
/// NumPy's rule. Absent if the shapes do not fit.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// Gives the same sequence with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }
  bool chance(double probability) { return uniform(0, 1) < probability; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[engine_() % choices.size()];
  }

 private:
  std::mt19937_64 engine_;
};

/// Row-major. Integers wrap.
Array make_array(DType dtype, const Shape& shape, const Numbers& values);
/// Whole numbers of magnitude at most 4, whose sums and products are exact in any order.
Array small_integers(DType dtype, const Shape& shape, std::uint64_t seed = 1);
/// 0, 1, 2, ... in row-major order.
Array counting(const Shape& shape, DType dtype = DType::float64);
/// Borrows `storage`, on its device, from element `offset`.
Array view_of(const Array& storage, std::int64_t offset, const Shape& shape, const Shape& strides);
Numbers numbers_in(const Array& array);

/// An element may differ by `absolute + relative * |wanted|`. NaN matches NaN, and either zero the other.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

testing::AssertionResult holds_numbers(const Array& got, const Numbers& wanted, Tolerance tolerance);

/// Compares the elements in row-major order.
template <class T = Number>
testing::AssertionResult holds(const Array& got, const std::vector<T>& wanted, Tolerance tolerance = {}) {
  return holds_numbers(got, Numbers(wanted.begin(), wanted.end()), tolerance);
}

/// Compares the dtype, the shape and the elements.
testing::AssertionResult matches(const Array& got, const Array& wanted, Tolerance tolerance = {});

}  // namespace tests
