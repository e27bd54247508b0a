// Scalar operations that have no vector form. T is one element on both targets.

template <class T>
constexpr bool kHasFraction = T(0.5) != 0;

template <class T>
HELPER bool is_minus_one(T x) {
  return x < 0 && x == T(-1);
}

/// Dividing the least integer by -1 would trap, as would dividing by 0.
template <class T>
HELPER T trunc_remainder(T a, T b) {
  if constexpr (kHasFraction<T>)
    return fmod(a, b);
  else
    return b == 0 || is_minus_one(b) ? 0 : a % b;
}

/// Whether truncating rounded the quotient up.
template <class T>
HELPER bool rounded_up(T rest, T b) {
  return rest != 0 && (rest < 0) != (b < 0);
}

template <class T>
HELPER T floor_remainder(T a, T b) {
  const T rest = trunc_remainder(a, b);
  if constexpr (kHasFraction<T>) {
    if (rest == 0) return copysign(T(0), b);
  }
  return rounded_up(rest, b) ? rest + b : rest;
}

template <class T>
HELPER T floor_divide(T a, T b) {
  const T rest = trunc_remainder(a, b);
  if constexpr (kHasFraction<T>) {
    if (b == 0) return a / b;
    const T near = (a - rest) / b - T(rounded_up(rest, b));
    if (near == 0) return copysign(T(0), a / b);
    return floor(near) + T(near - floor(near) > T(0.5));
  } else {
    if (is_minus_one(b)) return T(-u64(a));
    return b == 0 ? 0 : a / b - rounded_up(rest, b);
  }
}

// The rest work in double precision, whatever the dtype.

HELPER f64 log_gamma(f64 x) { return lgamma(x); }
HELPER f64 true_gamma(f64 x) { return tgamma(x); }

constexpr f64 kPi = 3.141592653589793;

/// Halley's iteration, from a series near 0 and from Winitzki's approximation elsewhere.
HELPER f64 inverse_erf(f64 x) {
  const f64 size = x < 0 ? -x : x;
  if (size == 1) return x * f64_from_bits(0x7ff0000000000000u);
  const f64 half_root_pi = 0.886226925452758;
  f64 y = half_root_pi * size * (1 + kPi / 12 * size * size);
  if (size < 1e-8) return copysign(y, x);
  if (!(size < 0.5)) {
    const f64 w = log((1 - size) * (1 + size));
    const f64 t = 2 / (kPi * 0.147) + w / 2;
    y = sqrt(sqrt(t * t - w / 0.147) - t);
  }
  for (int i = 0; i < 3; ++i) {
    const f64 step = (size < 0.7 ? erf(y) - size : (1 - size) - erfc(y)) * half_root_pi * exp(y * y);
    y -= step / (1 + y * step);
  }
  return copysign(y, x);
}

/// Reflected to the positive side, stepped up past 10, then by the asymptotic series.
HELPER f64 digamma(f64 x) {
  if (x == 0) return -1 / x;
  f64 correction = 0;
  if (x < 0) {
    if (x == floor(x)) return f64_from_bits(0x7ff8000000000000u);
    correction = kPi / tan(kPi * (x - rint(x)));
    x = 1 - x;
  }
  // The small terms come first, so that they are not rounded against the large ones.
  const int steps = x < 10 ? int(11 - x) : 0;
  f64 passed = 0;
  for (int i = steps; i-- > 0;) passed += 1 / (x + i);
  x += steps;
  const f64 s = 1 / (x * x);
  const f64 series =
      s *
      (1.0 / 12 -
       s * (1.0 / 120 - s * (1.0 / 252 - s * (1.0 / 240 - s * (1.0 / 132 - s * (691.0 / 32760 - s / 12))))));
  return log(x) - (0.5 / x + series) - passed - correction;
}
