// Elementary functions of CPU vectors: instructions, then glibc's libmvec, then the float32 functions that
// are worth inlining.

#define SCALAR(name, ...)                                                \
  f32 name(f32 __VA_OPT__(, f32)) asm(#name "f") __attribute__((const)); \
  f64 name(f64 __VA_OPT__(, f64)) asm(#name) __attribute__((const));

SCALAR(fmod, 2)
f64 tgamma(f64) asm("tgamma");
f64 lgamma_r(f64, int*) asm("lgamma_r");
HELPER f64 lgamma(f64 x) {
  int sign;
  return lgamma_r(x, &sign);
}

// ---- Instructions ----

#ifdef __AVX512VL__
#define ROUNDING(mode) "vrndscalep", "$" #mode ", "
#else
#define ROUNDING(mode) "vroundp", "$" #mode ", "
#endif

#ifdef __AVX2__
#define INSTRUCTION(name, mnemonic, immediate)                                                 \
  SCALAR(name)                                                                                 \
  template <class V>                                                                           \
  HELPER V name(V x) {                                                                         \
    V y;                                                                                       \
    if constexpr (sizeof(x[0]) == 4) asm(mnemonic "s " immediate "%1, %0" : "=v"(y) : "v"(x)); \
    if constexpr (sizeof(x[0]) == 8) asm(mnemonic "d " immediate "%1, %0" : "=v"(y) : "v"(x)); \
    return y;                                                                                  \
  }
#else
#define INSTRUCTION(name, mnemonic, immediate)                                             \
  SCALAR(name)                                                                             \
  template <class V>                                                                       \
  HELPER V name(V x) {                                                                     \
    return from_lanes<V>([&](int lane) -> Element<V> {                                     \
      return sizeof(x[0]) == 4 ? __builtin_##name##f(x[lane]) : __builtin_##name(x[lane]); \
    });                                                                                    \
  }
#endif
#define ROUNDS(name, ...) INSTRUCTION(name, __VA_ARGS__)

INSTRUCTION(sqrt, "vsqrtp", "")
ROUNDS(rint, ROUNDING(8))
ROUNDS(floor, ROUNDING(9))
ROUNDS(ceil, ROUNDING(10))
ROUNDS(trunc, ROUNDING(11))

constexpr int kAsUsual = 4;  // AVX-512's number for the current way of rounding

/// Rounds twice on a processor without the instruction.
template <class V>
HELPER V fma(V a, V b, V c) {
#if (defined(__AVX2__) || defined(__aarch64__)) && __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(a, b, c);
#elif defined(__AVX2__)
  constexpr bool kSingle = sizeof(a[0]) == 4;
  if constexpr (sizeof(V) == 16 && kSingle) return __builtin_ia32_vfmaddps(a, b, c);
  if constexpr (sizeof(V) == 16 && !kSingle) return __builtin_ia32_vfmaddpd(a, b, c);
  if constexpr (sizeof(V) == 32 && kSingle) return __builtin_ia32_vfmaddps256(a, b, c);
  if constexpr (sizeof(V) == 32 && !kSingle) return __builtin_ia32_vfmaddpd256(a, b, c);
#ifdef __AVX512VL__
  if constexpr (sizeof(V) == 64 && kSingle) return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, kAsUsual);
  if constexpr (sizeof(V) == 64 && !kSingle) return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, kAsUsual);
#endif
#elif defined(__aarch64__)
  return from_lanes<V>([&](int i) -> Element<V> {
    return sizeof(a[0]) == 4 ? __builtin_fmaf(a[i], b[i], c[i]) : __builtin_fma(a[i], b[i], c[i]);
  });
#else
  return a * b + c;
#endif
}

#if defined(__AVX2__) || defined(__aarch64__)
HELPER f32 fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
HELPER f64 fma(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
#else
HELPER f32 fma(f32 a, f32 b, f32 c) { return a * b + c; }
HELPER f64 fma(f64 a, f64 b, f64 c) { return a * b + c; }
#endif

SCALAR(copysign, 2)
template <class V>
HELPER V copysign(V size, V sign) {
  const auto sign_bit = bits_as<Mask<V>>(splat<V>(-0.0));
  return bits_as<V>((bits_as<Mask<V>>(size) & ~sign_bit) | (bits_as<Mask<V>>(sign) & sign_bit));
}

template <class V>
HELPER V fabs(V x) {
  return bits_as<V>(bits_as<Mask<V>>(x) & ~bits_as<Mask<V>>(splat<V>(-0.0)));
}

template <class V>
HELPER V rsqrt(V x) {
  return 1 / sqrt(x);
}

template <class V>
HELPER V round(V x) {
  const V below_half = splat<V>(sizeof(x[0]) == 4 ? 0x1.fffffep-2 : 0x1.fffffffffffffp-2);
  return trunc(x + copysign(below_half, x));
}

// ---- libmvec ----

#if VECTOR_BYTES == 64
#define PREFIX32 "_ZGVeN16"
#define PREFIX64 "_ZGVeN8"
#elif VECTOR_BYTES == 32
#define PREFIX32 "_ZGVdN8"
#define PREFIX64 "_ZGVdN4"
#else
#define PREFIX32 "_ZGVbN4"
#define PREFIX64 "_ZGVbN2"
#endif

template <class T>
using Register = Vector<T, VECTOR_BYTES / sizeof(T)>;

// A half vector also goes through the full-width function, because the narrower one may round otherwise.
template <class V>
HELPER Register<Element<V>> fill_register(V x) {
  auto full = splat<Register<Element<V>>>(x[0]);
  __builtin_memcpy(&full, &x, sizeof(V));
  return full;
}

template <class V, class R>
HELPER V front_of(R full) {
  V x;
  __builtin_memcpy(&x, &full, sizeof(V));
  return x;
}

#if HAS_LIBMVEC
#define LIBM(name, wrapper, ...)                                                         \
  SCALAR(name, __VA_ARGS__)                                                              \
  Register<f32> libmvec_##name(Register<f32> __VA_OPT__(, Register<f32>)) asm(           \
      PREFIX32 "v" __VA_OPT__("v") "_" #name "f") __attribute__((const));                \
  Register<f64> libmvec_##name(Register<f64> __VA_OPT__(, Register<f64>)) asm(           \
      PREFIX64 "v" __VA_OPT__("v") "_" #name) __attribute__((const));                    \
  template <class V>                                                                     \
  HELPER V wrapper(V x __VA_OPT__(, V y)) {                                              \
    return front_of<V>(libmvec_##name(fill_register(x) __VA_OPT__(, fill_register(y)))); \
  }
#else
#define LIBM(name, wrapper, ...)                                                         \
  SCALAR(name, __VA_ARGS__)                                                              \
  template <class V>                                                                     \
  HELPER V wrapper(V x __VA_OPT__(, V y)) {                                              \
    return from_lanes<V>([&](int lane) { return name(x[lane] __VA_OPT__(, y[lane])); }); \
  }
#endif
#define UNARY(name) LIBM(name, name)

// clang-format off
UNARY(cbrt) UNARY(exp2) UNARY(expm1) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(erf) UNARY(erfc)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
LIBM(pow, pow, 2) LIBM(atan2, atan2, 2) LIBM(hypot, hypotenuse, 2)
LIBM(exp, library_exp) LIBM(log, library_log)

// ---- Inline float32 ----
// A call spills every vector register, and libmvec's exp is ten times slower on -inf. The polynomials are
// minimax fits whose own error is under 1 ulp.

/// Horner's rule, from the highest power.
template <class V, class... C>
HELPER V polynomial(V x, f32 leading, C... rest) {
  // clang-format on
  V y = splat<V>(leading);
  ((y = fma(y, x, splat<V>(rest))), ...);
  return y;
}

// Adding this rounds to a whole number, which then stands in the low bits.
constexpr f32 kRounder = 0x1.8p23f;

template <class V>
HELPER V exp(V x) {
  if constexpr (sizeof(x[0]) == 8) {
    return library_exp(x);
  } else {
    x = x < -104.0f ? splat<V>(-104.0f) : x;
    x = x > 89.0f ? splat<V>(89.0f) : x;
    const V shifted = fma(x, splat<V>(1.44269502f), splat<V>(kRounder));
    const V n = shifted - kRounder;
    const V r = fma(n, splat<V>(2.12194442e-4f), fma(n, splat<V>(-0.693359375f), x));
    V y = polynomial(r, 0.00138144672f, 0.00836878084f, 0.0416683927f, 0.166665196f, 0.49999994f, 1.0f, 1.0f);
#ifdef __AVX512VL__
    asm("vscalefps %1, %0, %0" : "+v"(y) : "v"(n));
    return y;
#else
    // In two factors, because 2^n alone may overflow or be subnormal.
    const Mask<V> whole = bits_as<Mask<V>>(shifted) - bits_as<i32>(kRounder);
    const Mask<V> half = whole >> 1;
    return y * bits_as<V>((half + 127) << 23) * bits_as<V>((whole - half + 127) << 23);
#endif
  }
}

template <class V>
HELPER V log(V x) {
  if constexpr (sizeof(x[0]) == 8) {
    return library_log(x);
  } else {
    // x = 2^e (1 + f), with 1 + f within a factor of sqrt(2) of 1.
    const Mask<V> subnormal = x < 0x1p-126f;
    const auto bits = bits_as<Mask<V>>(subnormal ? x * 0x1p23f : x);
    const Mask<V> exponent = (bits - 0x3f3504f3) >> 23;
    const V f = bits_as<V>(bits - (exponent << 23)) - 1.0f;
    const V e = convert<V>(subnormal ? exponent - 23 : exponent);
    const V tail = polynomial(f, -0.0762185603f, 0.129044935f, -0.132429853f, 0.141818136f, -0.166090816f,
                              0.200019747f, -0.250015825f, 0.333333254f, -0.499999881f);
    V y = fma(e, splat<V>(0.693147182f), fma(tail, f * f, f));
    y = x < __builtin_inff() ? y : x;
    y = x < 0.0f ? splat<V>(__builtin_nanf("")) : y;
    return x == 0.0f ? splat<V>(-__builtin_inff()) : y;
  }
}

/// For x below 0. Results under 2^-30 may be as large as that.
template <class V>
HELPER V small_exp2(V x) {
  x = x < -30.0f ? splat<V>(-30.0f) : x;
  const V shifted = x + kRounder;
  const V fraction = polynomial(x - (shifted - kRounder), 0.00132647273f, 0.00967151299f, 0.0555073358f,
                                0.240222424f, 0.693147004f, 1.0f);
  return bits_as<V>(bits_as<Mask<V>>(fraction) + (bits_as<Mask<V>>(shifted) << 23));
}
