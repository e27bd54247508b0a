// Properties of dtypes, and NumPy 2's rules for combining them.
#pragma once

#include <complex>
#include <cstdint>

#include "symx/dtype.hpp"

namespace symx {

/// In rising order: a number fits any dtype of its kind or a higher one.
enum class Kind { boolean, integer, floating, complex };

Kind kind_of(DType dtype);
int size_bytes(DType dtype);

inline bool is_integer(DType dtype) { return kind_of(dtype) == Kind::integer; }
inline bool is_floating(DType dtype) { return kind_of(dtype) == Kind::floating; }
inline bool is_complex(DType dtype) { return kind_of(dtype) == Kind::complex; }
inline bool is_inexact(DType dtype) { return kind_of(dtype) >= Kind::floating; }
inline bool is_signed(DType dtype) { return dtype >= DType::int8 && dtype <= DType::int64; }
inline bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }

/// The dtype of a complex dtype's parts. Other dtypes are their own.
DType real_dtype(DType dtype);
/// The narrowest complex dtype that holds this one.
DType complex_dtype(DType dtype);
/// The dtype in which floating functions of this one are computed.
inline DType inexact_dtype(DType dtype) { return is_inexact(dtype) ? dtype : DType::float64; }
DType integer_dtype(int bytes, bool is_signed);

DType promote(DType a, DType b);
/// Promotes with a C++ number, of which only the kind counts.
DType promote_with_number(DType dtype, Kind number);
inline bool widens_safely(DType from, DType to) { return promote(from, to) == to; }

/// Calls `f(T{})` with the C++ type that the dtype holds.
template <class F>
decltype(auto) with_type(DType dtype, F&& f) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
  switch (dtype) {
    case DType::boolean: return f(bool{});
    case DType::int8: return f(std::int8_t{});
    case DType::int16: return f(std::int16_t{});
    case DType::int32: return f(std::int32_t{});
    case DType::int64: return f(std::int64_t{});
    case DType::uint8: return f(std::uint8_t{});
    case DType::uint16: return f(std::uint16_t{});
    case DType::uint32: return f(std::uint32_t{});
    case DType::uint64: return f(std::uint64_t{});
    case DType::float32: return f(float{});
    case DType::float64: return f(double{});
    case DType::complex64: return f(std::complex<float>{});
    default: return f(std::complex<double>{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

}  // namespace symx
