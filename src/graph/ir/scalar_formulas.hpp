// The reference formulas of the scalar operations that take more than a line.
#pragma once

#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <cmath>
#include <numbers>

#include "core/scalar.hpp"

namespace symx::ref {

using Unsigned = std::uint64_t;

/// Integer arithmetic is done without a sign, where overflow is defined.
template <class T>
auto wrapping(T x) {
  if constexpr (std::integral<T>)
    return static_cast<Unsigned>(x);
  else
    return x;
}

template <class T>
bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// Complex numbers order by real part, then imaginary part.
template <class T>
bool less(T a, T b) {
  if constexpr (ComplexType<T>) {
    return !is_nan(a) && !is_nan(b) && std::pair(a.real(), a.imag()) < std::pair(b.real(), b.imag());
  } else {
    return a < b;
  }
}

template <class T>
T fmod(T a, T b) {
  if constexpr (std::floating_point<T>)
    return std::fmod(a, b);
  else
    return b == 0 || (std::signed_integral<T> && b == T(-1)) ? 0 : a % b;
}

template <class T>
bool signs_differ(T rest, T b) {
  return rest != 0 && less<T>(rest, 0) != less<T>(b, 0);
}

template <class T>
T remainder(T a, T b) {
  const T rest = fmod(a, b);
  if (std::floating_point<T> && rest == 0) return static_cast<T>(std::copysign(0.0, b));
  return signs_differ(rest, b) ? rest + b : rest;
}

template <class T>
T floor_divide(T a, T b) {
  const bool down = signs_differ(fmod(a, b), b);
  if constexpr (std::floating_point<T>) {
    if (b == 0) return a / b;
    const T quotient = (a - fmod(a, b)) / b - down;
    if (quotient == 0) return std::copysign(0.0, a / b);
    return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5);
  } else {
    if (std::signed_integral<T> && b == T(-1)) return -wrapping(a);
    return b == 0 ? 0 : a / b - down;
  }
}

inline Unsigned wrapped_power(Unsigned base, Unsigned count) {
  Unsigned power = 1;
  for (; count != 0; count /= 2, base *= base) {
    if (count % 2 == 1) power *= base;
  }
  return power;
}

template <class T>
T pow(T base, T exponent) {
  if constexpr (std::integral<T>) {
    if (less<T>(exponent, 0) && base != 1 && base != T(-1)) return 0;
    return wrapped_power(base, exponent);
  } else if constexpr (ComplexType<T>) {
    if (exponent == 0.0) return 1;
    if (base == 0.0) return exponent.real() > 0 ? T(0) : T(NAN, NAN);
    return T(std::pow(std::complex<long double>(base), std::complex<long double>(exponent)));
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
auto abs(T x) {
  if constexpr (std::integral<T>)
    return less<T>(x, 0) ? -wrapping(x) : wrapping(x);
  else
    return std::abs(x);
}

template <class T>
T sign(T x) {
  if constexpr (ComplexType<T>)
    return x == 0.0 ? T(0) : x / std::abs(x);
  else
    return is_nan(x) ? x : less<T>(0, x) - less<T>(x, 0);
}

template <class T>
T expm1(T x) {
  if constexpr (ComplexType<T>) {
    const std::complex<long double> half = std::complex<long double>(x) / 2.0L;
    return std::abs(x) < 1 ? T(2.0L * std::sinh(half) * std::exp(half)) : T(std::exp(half + half) - 1.0L);
  } else {
    return std::expm1(x);
  }
}

template <class T>
T log1p(T x) {
  if constexpr (ComplexType<T>)
    return std::abs(x) < 0.5 ? 2.0 * std::atanh(x / (2.0 + x)) : std::log(1.0 + x);
  else
    return std::log1p(x);
}

template <class T>
T exp2(T x) {
  if constexpr (ComplexType<T>)
    return T(std::exp(std::complex<long double>(x) * std::numbers::ln2_v<long double>));
  else
    return std::exp2(x);
}

template <class T>
T log2(T x) {
  if constexpr (ComplexType<T>)
    return std::log(x) / std::numbers::ln2;
  else
    return std::log2(x);
}

/// glibc reduces a large double to within 2^-93, which is not enough right next to a multiple of pi / 2.
template <class T>
auto as_angle(T x) {
  if constexpr (ComplexType<T>)
    return x;
  else
    return static_cast<long double>(x);
}

template <class T>
T sin(T x) {
  return static_cast<T>(std::sin(as_angle(x)));
}

template <class T>
T cos(T x) {
  return static_cast<T>(std::cos(as_angle(x)));
}

template <class T>
T tan(T x) {
  return static_cast<T>(std::tan(as_angle(x)));
}

template <class T>
T rint(T x) {
  if constexpr (ComplexType<T>)
    return {std::rint(x.real()), std::rint(x.imag())};
  else
    return std::rint(x);
}

inline double logaddexp(long double a, long double b) {
  if (a == b) return static_cast<double>(a + std::numbers::ln2_v<long double>);
  return static_cast<double>(std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))));
}

inline double erfinv(double x) {
  if (std::abs(x) == 1) return x * HUGE_VAL;
  if (x == 0) return x;
  return std::abs(x) < 1 ? boost::math::erf_inv(x) : NAN;
}

inline double digamma(double x) {
  if (std::abs(x) < 1e-30) return -1 / x;
  if (std::isnan(x) || (x < 0 && x == std::floor(x))) return NAN;
  return std::isinf(x) ? x : boost::math::digamma(x);
}

inline double lgamma(double x) {
  int sign = 0;  // std::lgamma would write a global
  return lgamma_r(x, &sign);
}

/// exp(x^2) erfc(x): by the asymptotic series where the factors leave the range.
inline double erfcx(double x) {
  if (x < -30) return HUGE_VAL;
  if (!(x > 25)) return static_cast<double>(std::exp(1.0L * x * x) * std::erfc(1.0L * x));
  long double series = 1;
  for (int k = 12; k > 0; --k) series = 1 - series * (k - 0.5L) / x / x;
  return static_cast<double>(series * std::numbers::inv_sqrtpi_v<long double> / x);
}

inline double log_erfc(double x) {
  return x < 1 ? static_cast<double>(std::log1p(-std::erf(1.0L * x))) : std::log(erfcx(x)) - x * x;
}

inline double polygamma(double order, double x) {
  using namespace boost::math::policies;
  const auto n = static_cast<int>(order);
  if (std::isnan(x) || x == -HUGE_VAL) return NAN;
  if (x <= 0 && x == std::floor(x)) return n % 2 == 1 ? HUGE_VAL : NAN;
  return std::isinf(x)
             ? 0
             : boost::math::polygamma(
                   n, x, make_policy(overflow_error<ignore_error>(), evaluation_error<ignore_error>()));
}

template <class T>
T shift_right(T a, T b) {
  if (wrapping(b) < 64) return a >> b;
  return less<T>(a, 0) ? -1 : 0;
}

}  // namespace symx::ref
