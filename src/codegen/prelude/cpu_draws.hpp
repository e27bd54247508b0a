// What graph/ir/draw_formulas.hpp needs of a CPU.

#define UNROLLED _Pragma("GCC unroll 10")

template <class V>
HELPER auto as_floating(V bits) {
  if constexpr (sizeof(bits[0]) == 8)
    return bits_as<Vector<f64, kLanes<V>>>(bits);
  else
    return bits_as<Vector<f32, kLanes<V>>>(bits);
}

/// Of the low 32 bits of each.
template <class V>
HELPER V word_product(V a, V b) {
#if defined(__AVX2__)
  V product;
  asm("vpmuludq %2, %1, %0" : "=v"(product) : "v"(a), "v"(b));
  return product;
#else
  return (a & 0xFFFFFFFFu) * (b & 0xFFFFFFFFu);
#endif
}

/// Rounds once, also on a processor without the instruction.
template <class V>
HELPER V exact_fma(V a, V b, V c) {
#if defined(__AVX2__) || defined(__aarch64__)
  return fma(a, b, c);
#else
  return from_lanes<V>([&](int i) -> Element<V> {
    return sizeof(a[0]) == 4 ? __builtin_fmaf(a[i], b[i], c[i]) : __builtin_fma(a[i], b[i], c[i]);
  });
#endif
}
