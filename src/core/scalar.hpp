// One value of any dtype, and the conversions between dtypes.
#pragma once

#include <array>
#include <cmath>
#include <compare>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>

#include "core/dtype.hpp"

namespace symx {

using Complex = std::complex<double>;

template <class T>
concept ComplexType = detail::OneOf<T, std::complex<float>, Complex>;

/// What `cast` does to one element.
template <class To, class From>
To convert(From value) {
  if constexpr (std::same_as<To, bool>) {
    return value != From{};
  } else if constexpr (ComplexType<From> && ComplexType<To>) {
    return static_cast<To>(value);
  } else if constexpr (ComplexType<From>) {
    return convert<To>(value.real());
  } else if constexpr (ComplexType<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (std::floating_point<From> && std::integral<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
  }
}

template <class T>
T load_element(const void* address) {
  if constexpr (std::same_as<T, bool>) {
    return *static_cast<const unsigned char*>(address) != 0;
  } else {
    T value;
    std::memcpy(&value, address, sizeof(T));
    return value;
  }
}

/// Scalars compare by dtype and bits: 0.0 and -0.0 differ, and a NaN equals itself.
class Scalar {
 public:
  Scalar() = default;
  template <Element T>
  explicit Scalar(T value) : dtype_(dtype_of<T>) {
    std::memcpy(bits_.data(), &value, sizeof(T));
  }
  template <Element T>
  Scalar(T value, DType dtype) : Scalar(Scalar(value).cast(dtype)) {}

  static Scalar load(const void* address, DType dtype);
  /// A C++ number as it stands alone: an integer becomes int64, or uint64 where it needs that.
  static Scalar from_number(const void* address, DType dtype);
  /// The least and the greatest value of a dtype, infinities included.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  DType dtype() const { return dtype_; }
  const std::array<std::uint64_t, 2>& bits() const { return bits_; }
  void store(void* address) const;

  template <Element T>
  T as() const {
    return with_type(dtype_, [&]<class U>(U) { return convert<T>(load_element<U>(bits_.data())); });
  }
  Scalar cast(DType dtype) const;
  /// False only for an integer outside an integer dtype's range.
  bool fits(DType dtype) const;
  bool is_nan() const;
  bool is_finite() const;

  auto operator<=>(const Scalar&) const = default;

 private:
  DType dtype_ = DType::boolean;
  std::array<std::uint64_t, 2> bits_{};
};

/// The shortest text that reads back as the same value.
std::string to_string(const Scalar& value);

}  // namespace symx
