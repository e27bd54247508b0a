// The commonest elementary functions, inline. A call would spill every vector register, and libmvec takes
// many times as long on zeros, infinities and large arguments. Each polynomial's own error is under 1 ulp.

template <class V>
constexpr bool kIsSingle = sizeof(Element<V>) == 4;
template <class V>
constexpr int kDigits = kIsSingle<V> ? 23 : 52;
template <class V>
constexpr int kBias = kIsSingle<V> ? 127 : 1023;
/// Adding this rounds to a whole number, which then stands in the low bits.
template <class V>
constexpr Element<V> kRounder = 3 * (1ull << (kDigits<V> - 1));

template <class V>
HELPER V by_precision(f32 single, f64 twice) {
  return splat<V>(kIsSingle<V> ? single : twice);
}

/// Horner's rule, from the highest power.
template <class V, class... C>
HELPER V polynomial(V x, Element<V> leading, C... rest) {
  V y = splat<V>(leading);
  ((y = fma(y, x, splat<V>(rest))), ...);
  return y;
}

/// NaN stays.
template <class V>
HELPER V held_between(V x, V lowest, V highest) {
#ifdef __AVX2__
  if constexpr (kIsSingle<V>)
    asm("vmaxps %0, %1, %0; vminps %0, %2, %0" : "+&v"(x) : "v"(lowest), "v"(highest));
  if constexpr (!kIsSingle<V>)
    asm("vmaxpd %0, %1, %0; vminpd %0, %2, %0" : "+&v"(x) : "v"(lowest), "v"(highest));
  return x;
#else
  x = x < lowest ? lowest : x;
  return x > highest ? highest : x;
#endif
}

// ---- Exponentials ----

/// For a whole n within the normal range.
template <class V>
HELPER V power_of_two(V n) {
  return bits_as<V>(bits_as<Mask<V>>(n + (kRounder<V> + kBias<V>)) << kDigits<V>);
}

/// For a whole n, whose power alone may overflow or be subnormal.
template <class V>
HELPER V times_power_of_two(V y, V n) {
#ifdef __AVX512VL__
  if constexpr (kIsSingle<V>) asm("vscalefps %2, %1, %0" : "=v"(y) : "v"(y), "v"(n));
  if constexpr (!kIsSingle<V>) asm("vscalefpd %2, %1, %0" : "=v"(y) : "v"(y), "v"(n));
  return y;
#else
  const V half = fma(n, splat<V>(0.5), splat<V>(kRounder<V>)) - kRounder<V>;
  return y * power_of_two(half) * power_of_two(n - half);
#endif
}

/// x = n log(2) + r, for a whole n and the least r.
template <class V>
struct Binades {
  INLINE explicit Binades(V x)
      : n(fma(x, splat<V>(1.4426950408889634), splat<V>(kRounder<V>)) - kRounder<V>),
        r(fma(n, by_precision<V>(2.12194442e-4f, -0x1.a39ef35793c76p-33),
              fma(n, by_precision<V>(-0.693359375f, -0x1.62e42feep-1), x))) {}
  INLINE Binades(V whole, V rest) : n(whole), r(rest) {}

  INLINE V exponential() const {
    if constexpr (kIsSingle<V>) {
      return times_power_of_two(
          polynomial(r, 0.00138144672f, 0.00836878084f, 0.0416683927f, 0.166665196f, 0.49999994f, 1.0f, 1.0f),
          n);
    } else {
      return times_power_of_two(growth() + 1, n);
    }
  }

  /// e^r - 1
  INLINE V growth() const {
    if constexpr (kIsSingle<V>) {
      return fma(r * r, polynomial(r, 0.00139261761f, 0.00836317307f, 0.0416665547f, 0.16666577f, 0.5f), r);
    } else {
      return fma(
          r * r,
          polynomial(r, 2.5100375832561234e-08, 2.7620075879983367e-07, 2.7557268480310024e-06,
                     2.4801521322368692e-05, 0.00019841269863040545, 0.0013888888917196719,
                     0.008333333333330065, 0.041666666666624164, 0.16666666666666669, 0.5000000000000001),
          r);
    }
  }

  V n;
  V r;
};

template <class V>
HELPER V exp(V x) {
  return Binades<V>(held_between(x, by_precision<V>(-104, -746), by_precision<V>(89, 710))).exponential();
}

template <class V>
HELPER V exp2(V x) {
  x = held_between(x, by_precision<V>(-151, -1076), by_precision<V>(129, 1025));
  const V whole = x + kRounder<V> - kRounder<V>;
  return Binades<V>(whole, (x - whole) * splat<V>(0.69314718055994531)).exponential();
}

template <class V>
HELPER V expm1(V x) {
  const Binades<V> parts(held_between(x, splat<V>(-40), by_precision<V>(89, 710)));
  // By halves, because the last power overflows before the result does.
  const V half = power_of_two(parts.n - 1);
  return parts.n == 0 ? copysign(parts.growth(), x) : 2 * fma(half, parts.growth(), half - splat<V>(0.5));
}

template <class V>
HELPER V tanh(V x) {
  const V size = fabs(x);
  const Binades<V> parts(size > 20 ? splat<V>(40) : size + size);
  const V power = power_of_two(parts.n);
  const V above_one = fma(power, parts.growth(), power - 1);
  return copysign(above_one / (above_one + 2), x);
}

/// For float32 below 0. Results under 2^-30 may be as large as that.
template <class V>
HELPER V small_exp2(V x) {
  x = x < -30.0f ? splat<V>(-30.0f) : x;
  const V shifted = x + kRounder<V>;
  const V fraction = polynomial(x - (shifted - kRounder<V>), 0.00132647273f, 0.00967151299f, 0.0555073358f,
                                0.240222424f, 0.693147004f, 1.0f);
  return bits_as<V>(bits_as<Mask<V>>(fraction) + (bits_as<Mask<V>>(shifted) << 23));
}

// ---- Logarithms ----

/// log(1 + f), for 1 + f within a factor of sqrt(2) of 1. In float64 it is the series of atanh(f / (2 + f)).
template <class V>
HELPER V log_near_one(V f) {
  if constexpr (kIsSingle<V>) {
    return fma(polynomial(f, -0.0762185603f, 0.129044935f, -0.132429853f, 0.141818136f, -0.166090816f,
                          0.200019747f, -0.250015825f, 0.333333254f, -0.499999881f),
               f * f, f);
  } else {
    const V s = f / (f + 2);
    const V tail =
        polynomial(s * s, 0.14616585424888623, 0.15331710618210773, 0.18182889455674947, 0.22222211130259878,
                   0.2857142862600327, 0.39999999999899444, 0.66666666666666696);
    return fma(-s, fma(-s * s, tail, f), f);
  }
}

template <class V>
HELPER auto as_unsigned(V x) {
  if constexpr (sizeof(x[0]) == 8)
    return bits_as<Vector<u64, kLanes<V>>>(x);
  else
    return bits_as<Vector<u32, kLanes<V>>>(x);
}

/// y, unless x is outside a logarithm's domain or at its ends.
template <class V>
HELPER V within_log_domain(V x, V y) {
  y = x < __builtin_inff() ? y : x;
  y = x < 0 ? splat<V>(__builtin_nanf("")) : y;
  return x == 0 ? splat<V>(-__builtin_inff()) : y;
}

/// `finish(e, log(1 + f))` for x = 2^e (1 + f).
template <class V, class F>
HELPER V logarithm(V x, F finish) {
  const Mask<V> subnormal = x < by_precision<V>(0x1p-126f, 0x1p-1022);
  const auto bits = as_unsigned(subnormal ? x * 0x1p60f : x);
  const auto one = as_unsigned(splat<V>(1));
  const auto biased = (bits + (one - as_unsigned(splat<V>(0.70710678118654752)))) >> kDigits<V>;
  const V e = bits_as<V>(biased | as_unsigned(splat<V>(kRounder<V>))) -
              (subnormal ? splat<V>(kRounder<V> + kBias<V> + 60) : splat<V>(kRounder<V> + kBias<V>));
  return within_log_domain(x, finish(e, log_near_one(bits_as<V>(bits - (biased << kDigits<V>)+one) - 1)));
}

template <class V>
HELPER V log(V x) {
  return logarithm(x, [](V e, V rest) INLINE { return fma(e, splat<V>(0.69314718055994531), rest); });
}

template <class V>
HELPER V log2(V x) {
  return logarithm(x, [](V e, V rest) INLINE { return fma(rest, splat<V>(1.4426950408889634), e); });
}

/// What the sum lost in rounding is put back through the slope.
template <class V>
HELPER V log1p(V x) {
  const V sum = x + 1;
  const V lost = (x - (sum - 1)) / sum;
  const V y =
      logarithm(sum, [&](V e, V rest) INLINE { return fma(e, splat<V>(0.69314718055994531), rest + lost); });
  return x == 0 ? x : y;
}

// ---- Sine and cosine ----

long double long_sin(long double) asm("sinl") __attribute__((const));
long double long_cos(long double) asm("cosl") __attribute__((const));

/// glibc reduces a large double to within 2^-93, which is not enough right next to a zero.
template <bool Cosine, class V>
HELPER V library_sine(V x) {
  const V y = Cosine ? library_cos(x) : library_sin(x);
  if constexpr (!kIsSingle<V>) {
    const Mask<V> is_rough = (fabs(y) < 0x1p-36) & (fabs(x) > 0x1p20);
    if (__builtin_expect(any_lane(is_rough), 0))
      return is_rough ? from_lanes<V>(
                            [&](int lane) { return f64(Cosine ? long_cos(x[lane]) : long_sin(x[lane])); })
                      : y;
  }
  return y;
}

/// Singles go through the library's doubles, which stay quick for far larger arguments.
template <bool Cosine, class T>
static __attribute__((noinline, cold)) Register<T> sine_of_large(Register<T> x) {
  if constexpr (sizeof(T) == 8) {
    return library_sine<Cosine>(x);
  } else {
    using Half = Vector<f32, kLanes<Register<f64>>>;
    Half halves[2];
    __builtin_memcpy(halves, &x, sizeof(x));
    for (Half& half : halves) half = convert<Half>(sine_of_large<Cosine, f64>(convert<Register<f64>>(half)));
    return __builtin_bit_cast(Register<f32>, halves);
  }
}

template <class V>
HELPER bool any_above(V x, V limit) {
#ifdef __AVX512VL__
  constexpr int kGreater = 0x1E;
  if constexpr (sizeof(V) == 64 && kIsSingle<V>)
    return __builtin_ia32_cmpps512_mask(x, limit, kGreater, -1, kAsUsual) != 0;
#endif
  return any_lane(x > limit);
}

/// The sine of what is left after some half turns, which only an FMA takes off exactly enough.
template <bool Cosine, class V>
HELPER V quick_sine(V x) {
#if defined(__AVX2__) || defined(__aarch64__)
  const V size = fabs(x);
  const V over_pi = splat<V>(0.31830988618379067);
  const V shifted =
      Cosine ? fma(size, over_pi, splat<V>(0.5)) + kRounder<V> : fma(size, over_pi, splat<V>(kRounder<V>));
  const V turns = Cosine ? shifted - kRounder<V> - splat<V>(0.5) : shifted - kRounder<V>;
  V r = fma(turns, splat<V>(-3.141592653589793), size);
  r = fma(turns, by_precision<V>(0x1.777a5cp-24f, -0x1.1a62633145c07p-53), r);
  r = fma(turns, by_precision<V>(0x1.ee59dap-49f, 0x1.f1976b7ed8fbcp-109), r);
  const V square = r * r;
  V y;
  if constexpr (kIsSingle<V>) {
    y = polynomial(square, 2.62997884e-06f, -0.00019821235f, 0.00833323076f, -0.166666658f);
  } else {
    y = polynomial(square, 2.7312868913092307e-15, -7.643957622560617e-13, 1.6058976915095007e-10,
                   -2.505210761086116e-08, 2.7557319219115013e-06, -0.00019841269841254795,
                   0.008333333333333316, -0.16666666666666666);
  }
  y = held_between(fma(y * square, r, r), splat<V>(-1), splat<V>(1));
  const auto is_odd = as_unsigned(shifted) << (8 * sizeof(x[0]) - 1);
  return bits_as<V>(as_unsigned(y) ^ (Cosine ? is_odd : is_odd ^ as_unsigned(x) ^ as_unsigned(size)));
#else
  return library_sine<Cosine>(x);
#endif
}

/// y, which came from `quick_sine`, unless x is too large for that.
template <bool Cosine, class V>
HELPER V mended_sine(V x, V y) {
#if defined(__AVX2__) || defined(__aarch64__)
  const V size = fabs(x);
  const V limit = by_precision<V>(0x1p17f, 0x1p40);
  if (__builtin_expect(!any_above(size, limit), 1)) return y;
  // An infinity has given NaN already, and would only slow the library down.
  const Mask<V> is_left = (size > limit) & (size < __builtin_inff());
  return is_left ? front_of<V>(sine_of_large<Cosine, Element<V>>(fill_register(is_left ? x : V{}))) : y;
#else
  return y;
#endif
}

template <class V>
HELPER V sin(V x) {
  return mended_sine<false>(x, quick_sine<false>(x));
}
template <class V>
HELPER V cos(V x) {
  return mended_sine<true>(x, quick_sine<true>(x));
}

// ---- The library's, kept off its slow paths ----

template <class V>
HELPER V log10(V x) {
  return within_log_domain(x, library_log10((x > 0) & (x < __builtin_inff()) ? x : splat<V>(1)));
}

template <class V>
HELPER V sinh(V x) {
  const Mask<V> is_finite = fabs(x) < by_precision<V>(90, 711);
  return is_finite ? library_sinh(is_finite ? x : V{}) : x * __builtin_inff();
}

template <class V>
HELPER V cosh(V x) {
  const Mask<V> is_finite = fabs(x) < by_precision<V>(90, 711);
  return is_finite ? library_cosh(is_finite ? x : V{}) : fabs(x) * __builtin_inff();
}

template <class V>
HELPER V pow(V x, V y) {
  const Mask<V> is_zero = (as_unsigned(x) == 0) & (y > 0);
  return is_zero ? x : library_pow(is_zero ? splat<V>(1) : x, y);
}
