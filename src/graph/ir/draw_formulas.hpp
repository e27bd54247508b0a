// The arithmetic of random draws. The interpreter includes this file and kernels embed it, and it uses only
// operations that IEEE 754 rounds exactly, so the bits are the same everywhere. T is an element or a vector.
// Whoever includes it first defines what it calls.

/// Philox4x32-10. Each argument is two of its words, the low one first. Above bit 31, the words hold rubbish.
template <bool High, class T>
HELPER T philox(T a, T b, T key) {
  T c0 = a, c1 = a >> 32, c2 = b, c3 = b >> 32, k0 = key, k1 = key >> 32;
  UNROLLED
  for (int round = 0; round < 10; ++round) {
    const T p0 = word_product(c0, splat<T>(0xD2511F53u));
    const T p1 = word_product(c2, splat<T>(0xCD9E8D57u));
    c0 = (p1 >> 32) ^ c1 ^ k0;
    c1 = p1;
    c2 = (p0 >> 32) ^ c3 ^ k1;
    c3 = p0;
    k0 += 0x9E3779B9u;
    k1 += 0xBB67AE85u;
  }
  return High ? (c2 & 0xFFFFFFFFu) | c3 << 32 : (c0 & 0xFFFFFFFFu) | c1 << 32;
}

/// The leading bits of an unsigned integer, as a number in [0, 1) of the same width.
template <class U>
HELPER auto fraction(U bits) {
  if constexpr (sizeof(Element<U>) == 8)
    return as_floating(bits >> 12 | 0x3FF0000000000000u) - 1.0;
  else
    return as_floating(bits >> 9 | 0x3F800000u) - 1.0f;
}

/// Horner's rule, from the highest power.
template <class T, class... C>
HELPER T exact_polynomial(T x, Element<T> leading, C... rest) {
  T y = splat<T>(leading);
  ((y = exact_fma(y, x, splat<T>(rest))), ...);
  return y;
}

/// The logarithm of a positive normal number, 2^e (1 + f), by the series of atanh(f / (2 + f)).
template <class T>
HELPER T draw_log(T x) {
  using U = decltype(as_unsigned(x));
  constexpr bool kWide = sizeof(Element<T>) == 8;
  constexpr int kDigits = kWide ? 52 : 23;
  constexpr Element<T> kBias = kWide ? 1023 : 127;
  constexpr Element<T> kWhole = 1ull << kDigits;  // whole numbers added to this stand in the low bits
  const U one = as_unsigned(splat<T>(1));
  const U exponent = (as_unsigned(x) + (one - as_unsigned(splat<T>(0.70710678118654752)))) >> kDigits;
  const T e = as_floating(exponent | as_unsigned(splat<T>(kWhole))) - (kWhole + kBias);
  const T f = as_floating(as_unsigned(x) - (exponent << kDigits) + one) - splat<T>(1);
  const T s = f / (f + splat<T>(2));
  const T z = s * s;
  T tail;
  if constexpr (kWide) {
    tail =
        exact_polynomial(z, 0.14616585424888623, 0.15331710618210773, 0.18182889455674947,
                         0.22222211130259878, 0.2857142862600327, 0.39999999999899444, 0.66666666666666696);
  } else {
    tail = exact_polynomial(z, 0.29580053f, 0.399887783f, 0.66666685f);
  }
  return exact_fma(e, splat<T>(0.69314718055994531), exact_fma(-s, exact_fma(-z, tail, f), f));
}

/// cos(2 pi v) for a `fraction` v, as the sine of an angle within a quarter turn of 0.
template <class T>
HELPER T draw_cos(T v) {
  const T x = fabs(v - splat<T>(0.5)) - splat<T>(0.25);
  if constexpr (sizeof(Element<T>) == 8) {
    return x * exact_polynomial(x * x, 0.10089695501646812, -0.71773379214134536, 3.8199280942271643,
                                -15.094641676117901, 42.058693925428685, -76.705859752824921,
                                81.605249276073621, -41.341702240399755, 6.2831853071795862);
  } else {
    return x * exact_polynomial(x * x, 39.7598271f, -76.5811726f, 81.6024764f, -41.3416806f, 6.28318528f);
  }
}
