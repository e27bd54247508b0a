// Elementary functions of CPU vectors: those that are instructions, and those of glibc's libmvec.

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

// Each takes the text of its instruction for float32, and for float64.
#define INSTRUCTION(name, single, twice)                                          \
  SCALAR(name)                                                                    \
  template <class V>                                                              \
  HELPER V name(V x) {                                                            \
    auto y = front_of<AtLeastARegister<V>>(x);                                    \
    if constexpr (sizeof(x[0]) == 4) asm(single : "=" REGISTER(y) : REGISTER(y)); \
    if constexpr (sizeof(x[0]) == 8) asm(twice : "=" REGISTER(y) : REGISTER(y));  \
    return front_of<V>(y);                                                        \
  }

#if defined(__aarch64__)
#define REGISTER "w"
#define NEON(name, mnemonic) INSTRUCTION(name, mnemonic " %0.4s, %1.4s", mnemonic " %0.2d, %1.2d")
NEON(sqrt, "fsqrt")
NEON(rint, "frintn")
NEON(floor, "frintm")
NEON(ceil, "frintp")
NEON(trunc, "frintz")
#elif defined(__AVX2__)
#define REGISTER "v"
#ifdef __AVX512VL__
#define ROUNDING(name, mode) \
  INSTRUCTION(name, "vrndscaleps $" #mode ", %1, %0", "vrndscalepd $" #mode ", %1, %0")
#else
#define ROUNDING(name, mode) INSTRUCTION(name, "vroundps $" #mode ", %1, %0", "vroundpd $" #mode ", %1, %0")
#endif
INSTRUCTION(sqrt, "vsqrtps %1, %0", "vsqrtpd %1, %0")
ROUNDING(rint, 8)
ROUNDING(floor, 9)
ROUNDING(ceil, 10)
ROUNDING(trunc, 11)
#else
#ifdef __SSE2__
#define REGISTER "x"
INSTRUCTION(sqrt, "sqrtps %1, %0", "sqrtpd %1, %0")
#else
SCALAR(sqrt)
template <class V>
HELPER V sqrt(V x) {
  return from_lanes<V>([&](int lane) { return sqrt(x[lane]); });
}
#endif

// clang-format off
SCALAR(rint) SCALAR(floor) SCALAR(ceil) SCALAR(trunc)

template <class V>
HELPER V rint(V x) {
  // clang-format on
  const V whole_from = splat<V>(sizeof(x[0]) == 4 ? 0x1p23 : 0x1p52);
  return fabs(x) < whole_from ? copysign(fabs(x) + whole_from - whole_from, x) : x;
}
template <class V>
HELPER V floor(V x) {
  return rint(x) > x ? rint(x) - 1 : rint(x);
}
template <class V>
HELPER V ceil(V x) {
  return -floor(-x);
}
template <class V>
HELPER V trunc(V x) {
  return copysign(floor(fabs(x)), x);
}
#endif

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
  if constexpr (sizeof(a[0]) == 8) asm("fmla %0.2d, %1.2d, %2.2d" : "+w"(c) : "w"(a), "w"(b));
  if constexpr (sizeof(a[0]) == 4) asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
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

template <class V>
HELPER V rsqrt(V x) {
#ifdef __AVX512VL__
  if constexpr (sizeof(x[0]) == 4) {
    // One of Newton's steps doubles the 14 bits. It gives NaN at 0 and at infinity, where those were exact.
    V rough;
    asm("vrsqrt14ps %1, %0" : "=v"(rough) : "v"(x));
    const V error = fma(-x * rough, rough, splat<V>(1));
    return error == error ? fma(rough * 0.5f, error, rough) : rough;
  }
#endif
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
UNARY(cbrt) UNARY(erf) UNARY(erfc)
UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinh) UNARY(acosh) UNARY(atanh)
LIBM(pow, library_pow, 2) LIBM(atan2, atan2, 2) LIBM(hypot, hypotenuse, 2)
LIBM(sin, library_sin) LIBM(cos, library_cos) LIBM(sinh, library_sinh) LIBM(cosh, library_cosh)
LIBM(log10, library_log10)
SCALAR(exp) SCALAR(exp2) SCALAR(expm1) SCALAR(log) SCALAR(log2) SCALAR(log1p) SCALAR(tanh)
    // clang-format on
