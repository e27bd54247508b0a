// Element types, and the C++ types that stand for them.
#pragma once

#include <complex>
#include <concepts>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "symx/export.hpp"

namespace symx {

enum class DType {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  complex64,
  complex128
};

/// NumPy's name: "bool", "int8", "float32".
SYMX_API std::string to_string(DType dtype);
SYMX_API std::ostream& operator<<(std::ostream& stream, DType dtype);

namespace detail {
template <class T, class... U>
concept OneOf = (std::same_as<T, U> || ...);

template <class T>
concept Integer =
    (std::integral<T> && !std::same_as<T, bool>) || (std::is_enum_v<T> && std::convertible_to<T, long>);
}  // namespace detail

template <class T>
concept Element = detail::OneOf<T, bool, signed char, short, int, long, long long, unsigned char,
                                unsigned short, unsigned, unsigned long, unsigned long long, float, double,
                                std::complex<float>, std::complex<double>>;

/// The dtype that holds a C++ type: `dtype_of<float>` is `DType::float32`.
template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::integral<T>) {
    const DType narrowest = std::is_signed_v<T> ? DType::int8 : DType::uint8;
    return static_cast<DType>(static_cast<int>(narrowest) + __builtin_ctz(sizeof(T)));
  } else if constexpr (std::floating_point<T>) {
    return std::same_as<T, float> ? DType::float32 : DType::float64;
  } else {
    return std::same_as<T, std::complex<float>> ? DType::complex64 : DType::complex128;
  }
}();

}  // namespace symx
