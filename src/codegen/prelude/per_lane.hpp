// Scalar operations that have no vector form. T is one element on both targets.

template <class T>
constexpr bool kHasFraction = T(0.5) != 0;

template <class T>
HELPER bool is_minus_one(T x) {
  return x < 0 && x == T(-1);
}

// CUDA's fmod is long only in float64.
HELPER f32 float_remainder(f32 a, f32 b) { return fmod(a, b); }
LONG_HELPER f64 float_remainder(f64 a, f64 b) { return fmod(a, b); }

/// Dividing the least integer by -1 would trap, as would dividing by 0.
template <class T>
HELPER T trunc_remainder(T a, T b) {
  if constexpr (kHasFraction<T>)
    return float_remainder(a, b);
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

#ifndef __CUDA_ARCH__
HELPER f64 log_gamma(f64 x) { return lgamma(x); }
#endif
LONG_HELPER f64 true_gamma(f64 x) { return tgamma(x); }

constexpr f64 kPi = 3.141592653589793;

/// exp(x^2) erfc(x). The square is split, since exp would magnify its rounding.
LONG_HELPER f64 scaled_erfc(f64 x) {
  if (x < -27) return f64_from_bits(0x7ff0000000000000u);
  if (!(x > 25)) {
    const f64 head = rint(x * 0x1p20) * 0x1p-20;
    return exp(head * head) * (exp((x - head) * (x + head)) * erfc(x));
  }
  f64 series = 1;
  for (int k = 9; k > 0; --k) series = 1 - series * (k - 0.5) / (x * x);
  return series * 0.5641895835477563 / x;
}

LONG_HELPER f64 log_erfc(f64 x) { return x < 0.5 ? log1p(-erf(x)) : log(scaled_erfc(x)) - x * x; }

/// Halley's iteration, from a series near 0 and from Winitzki's approximation elsewhere.
LONG_HELPER f64 inverse_erf(f64 x) {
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

/// 1 / r - pi cot(pi r), for r within 1/2 of 0, by Lambert's continued fraction.
HELPER f64 cotangent_deficit(f64 r) {
  const f64 z = kPi * r;
  f64 above = 25, below = 1;
  for (int k = 23; k > 1; k -= 2) {
    const f64 next = k * above - z * z * below;
    below = above;
    above = next;
  }
  return kPi * z * below / above;
}

/// Reflected to the positive side, stepped up past 10, then by the asymptotic series. The reflection's pole
/// cancels a logarithm of up to 36, so the leading part of each is kept exact and apart.
LONG_HELPER f64 digamma(f64 x) {
  if (x == 0) return -1 / x;
  f64 pole = 0, correction = 0;
  int binade = 0;
  if (x < 0) {
    if (x == floor(x)) return f64_from_bits(0x7ff8000000000000u);
    const f64 r = x - rint(x);
    pole = x < -1 ? rint(1 / r) : 1 / r;
    correction = (x < -1 ? (1 - pole * r) / r : 0) - cotangent_deficit(r);
    x = 1 - x;
    binade = int(log2(x));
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
  const f64 rest_of_log = log(x * f64_from_bits(u64(1023 - binade) << 52)) + binade * 0x1.a39ef35793c76p-33;
  return (binade * 0x1.62e42feep-1 - pole) + (rest_of_log - (0.5 / x + series) - passed - correction);
}

/// The sum of (q + k)^-s over k >= 0, for q > 0: the first terms, then Euler and Maclaurin's series.
LONG_HELPER f64 hurwitz_zeta(f64 s, f64 q) {
  const int steps = q < 14 + s ? int(15 + s - q) : 0;
  const f64 a = q + steps;
  const f64 bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                           5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  f64 series = 0;
  for (int k = 8; k > 0; --k) {
    series = bernoulli[k - 1] + series * (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * a * a);
  }
  f64 total = pow(a, 1 - s) * (1 / (s - 1) + (0.5 + series * s / (2 * a)) / a);
  for (int k = steps; k-- > 0;) total += pow(q + k, -s);
  return total;
}

/// The derivative of digamma of this order, which is at least 1.
LONG_HELPER f64 polygamma(f64 order, f64 x) {
  const f64 s = order + 1;
  const f64 parity = int(s) % 2 == 0 ? 1 : -1;
  f64 factor = parity;
  for (int k = 2; k < s; ++k) factor *= k;
  if (x > 0) return factor * hurwitz_zeta(s, x);
  const f64 below = x - floor(x);
  if (below == 0) return f64_from_bits(parity > 0 ? 0x7ff0000000000000u : 0x7ff8000000000000u);
  return factor * (hurwitz_zeta(s, below) + parity * (hurwitz_zeta(s, ceil(x) - x) - hurwitz_zeta(s, 1 - x)));
}
