// One value of any dtype, and the conversions between dtypes.
#include "core/scalar.hpp"

#include <fmt/core.h>

namespace symx {

Scalar Scalar::load(const void* address, DType dtype) {
  return with_type(dtype, [&]<class T>(T) { return Scalar(load_element<T>(address)); });
}

Scalar Scalar::from_number(const void* address, DType dtype) {
  const Scalar number = load(address, dtype);
  return is_integer(dtype) && number.fits(DType::int64) ? number.cast(DType::int64) : number;
}

Scalar Scalar::lowest(DType dtype) {
  return dtype == DType::boolean ? Scalar(false) : Scalar(Complex(-HUGE_VAL, -HUGE_VAL), dtype);
}

Scalar Scalar::highest(DType dtype) { return {Complex(HUGE_VAL, HUGE_VAL), dtype}; }

void Scalar::store(void* address) const { std::memcpy(address, bits_.data(), size_bytes(dtype_)); }

Scalar Scalar::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  return with_type(dtype, [&]<class T>(T) { return Scalar(as<T>()); });
}

bool Scalar::fits(DType dtype) const {
  if (!is_integer(dtype_) || !is_integer(dtype)) return true;
  const Scalar there = cast(dtype);
  return there.cast(dtype_) == *this && (there.as<double>() < 0) == (as<double>() < 0);
}

bool Scalar::is_nan() const {
  const auto value = as<Complex>();
  return std::isnan(value.real()) || std::isnan(value.imag());
}

bool Scalar::is_finite() const {
  const auto value = as<Complex>();
  return std::isfinite(value.real()) && std::isfinite(value.imag());
}

std::string to_string(const Scalar& value) {
  return with_type(value.dtype(), [&]<class T>(T) {
    const T number = value.as<T>();
    if constexpr (ComplexType<T>) {
      return fmt::format("({}{:+}j)", number.real(), number.imag());
    } else {
      return fmt::format("{}", number);
    }
  });
}

}  // namespace symx
