// What graph/ir/draw_formulas.hpp needs of a GPU.

#define UNROLLED _Pragma("unroll")

HELPER u32 as_unsigned(f32 x) { return __float_as_uint(x); }
HELPER u64 as_unsigned(f64 x) { return __double_as_longlong(x); }
HELPER f32 as_floating(u32 bits) { return f32_from_bits(bits); }
HELPER f64 as_floating(u64 bits) { return f64_from_bits(bits); }

/// Of the low 32 bits of each.
HELPER u64 word_product(u64 a, u64 b) { return u64(u32(a)) * u32(b); }

template <class T>
HELPER T exact_fma(T a, T b, T c) {
  return fma(a, b, c);
}
