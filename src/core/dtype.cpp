// Properties of dtypes, and NumPy 2's rules for combining them.
#include "core/dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <ostream>

#include "core/error.hpp"

namespace symx {
namespace {

struct Row {
  const char* name;
  Kind kind;
  int bytes;
};

const Row& row_of(DType dtype) {
  static constexpr std::array<Row, 13> kRows{{
      {"bool", Kind::boolean, 1},
      {"int8", Kind::integer, 1},
      {"int16", Kind::integer, 2},
      {"int32", Kind::integer, 4},
      {"int64", Kind::integer, 8},
      {"uint8", Kind::integer, 1},
      {"uint16", Kind::integer, 2},
      {"uint32", Kind::integer, 4},
      {"uint64", Kind::integer, 8},
      {"float32", Kind::floating, 4},
      {"float64", Kind::floating, 8},
      {"complex64", Kind::complex, 8},
      {"complex128", Kind::complex, 16},
  }};
  const auto position = static_cast<std::size_t>(dtype);
  if (position >= kRows.size()) fail<TypeError>("{} is not a DType.", static_cast<int>(dtype));
  return kRows[position];
}

bool needs_double_precision(DType dtype) {
  return size_bytes(real_dtype(dtype)) > (is_inexact(dtype) ? 4 : 2);
}

DType promote_integers(DType a, DType b) {
  if (is_signed(a) == is_signed(b)) return std::max(a, b);
  if (is_unsigned(a)) std::swap(a, b);
  const int bytes = std::max(size_bytes(a), 2 * size_bytes(b));
  return bytes <= 8 ? integer_dtype(bytes, true) : DType::float64;
}

}  // namespace

std::string to_string(DType dtype) { return row_of(dtype).name; }
std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << row_of(dtype).name; }

Kind kind_of(DType dtype) { return row_of(dtype).kind; }
int size_bytes(DType dtype) { return row_of(dtype).bytes; }

DType real_dtype(DType dtype) {
  if (dtype == DType::complex64) return DType::float32;
  return dtype == DType::complex128 ? DType::float64 : dtype;
}

DType complex_dtype(DType dtype) { return promote(dtype, DType::complex64); }

DType integer_dtype(int bytes, bool is_signed) {
  const auto narrowest = static_cast<int>(is_signed ? DType::int8 : DType::uint8);
  return static_cast<DType>(narrowest + std::countr_zero(static_cast<unsigned>(bytes)));
}

DType promote(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  const Kind kind = std::max(kind_of(a), kind_of(b));
  if (kind == Kind::integer) return promote_integers(a, b);
  const bool wide = needs_double_precision(a) || needs_double_precision(b);
  if (kind == Kind::floating) return wide ? DType::float64 : DType::float32;
  return wide ? DType::complex128 : DType::complex64;
}

DType promote_with_number(DType dtype, Kind number) {
  if (number <= kind_of(dtype)) return dtype;
  if (number == Kind::integer) return DType::int64;
  return number == Kind::floating ? DType::float64 : complex_dtype(inexact_dtype(dtype));
}

}  // namespace symx
