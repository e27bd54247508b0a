// Vectors, memory access and loops for CPU kernels. It includes nothing: <cmath> alone would take longer
// to compile than a kernel.

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
using idx = i64;

#define INLINE __attribute__((always_inline))
#define HELPER static inline INLINE
// Compiled once, however often a kernel calls it.
#define LONG_HELPER static __attribute__((noinline, const))

// For a kernel whose ways are to be shuffled together, instruction by instruction, as clang does unasked.
// Before GCC 12 the attribute would drop options from the command line.
#if __GNUC__ >= 12 && !defined(__clang__) && !defined(AFTER_A_CRASH)
#define INTERLEAVED __attribute__((optimize("schedule-insns", "sched-pressure")))
#else
#define INTERLEAVED
#endif

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
};
template <class T, int Lanes>
using Vector = typename VectorOf<T, Lanes>::type;

template <class T>
T plain(T);
template <class V>
auto element_of(V value) {
  if constexpr (requires { value[0]; })
    return plain(value[0]);
  else
    return value;
}
template <class V>
using Element = decltype(element_of(V{}));
template <class V>
using Mask = decltype(V{} < V{});
template <class V>
constexpr int kLanes = sizeof(V) / sizeof(Element<V>);

template <class To, class From>
HELPER To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}
HELPER f32 f32_from_bits(u32 bits) { return bits_as<f32>(bits); }
HELPER f64 f64_from_bits(u64 bits) { return bits_as<f64>(bits); }

template <class T>
HELPER T argument(u64 word) {
  T value;
  __builtin_memcpy(&value, &word, sizeof(T));
  return value;
}

HELPER idx least(idx a, idx b) { return a < b ? a : b; }
HELPER idx quotient(idx a, idx b) { return u64(a) / u64(b); }

// Subtracting zeros, unlike adding them, keeps the sign of -0.0.
template <class V>
HELPER V splat(Element<V> value) {
  return value - V{};
}

/// As many of the first bytes as both have.
template <class To, class From>
HELPER To front_of(From value) {
  To front{};
  __builtin_memcpy(&front, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return front;
}

template <class V>
using AtLeastARegister = Vector<Element<V>, (sizeof(V) < 16 ? 16 : sizeof(V)) / sizeof(Element<V>)>;

/// With zeros after it. A short one goes by way of a word, since a register cannot quickly load a shorter
/// store.
template <class V>
HELPER AtLeastARegister<V> in_a_register(V value) {
  if constexpr (sizeof(V) < 16)
    return bits_as<AtLeastARegister<V>>(Vector<u64, 2>{front_of<u64>(value), 0});
  else
    return value;
}

template <class V>
HELPER V lane_numbers() {
  V numbers{};
#pragma GCC unroll 64
  for (int lane = 0; lane < kLanes<V>; ++lane) numbers[lane] = lane;
  return numbers;
}

// GCC converts by lanes or by halves unless one instruction does it, and knows only some of those.
template <class To, class From>
HELPER To convert(From value) {
#if defined(__AVX2__) && !defined(__clang__)
  constexpr int kFrom = sizeof(Element<From>), kTo = sizeof(Element<To>);
  constexpr bool kFromWhole = Element<From>(0.5) == 0, kToWhole = Element<To>(0.5) == 0;
  constexpr bool kResizes =
      kFromWhole && kToWhole && kFrom != kTo && sizeof(To) <= VECTOR_BYTES && sizeof(From) <= VECTOR_BYTES;
  if constexpr (kFromWhole != kToWhole && (kFrom < 4 || kTo < 4)) {
    return convert<To>(convert<Vector<i32, kLanes<To>>>(value));
  } else if constexpr (kFrom == 4 && kTo == 8 && !kToWhole && Element<From>(-1) < 0 && sizeof(To) > 16 &&
                       sizeof(To) <= VECTOR_BYTES) {
    To to;
    if constexpr (kFromWhole) asm("vcvtdq2pd %1, %0" : "=v"(to) : "v"(value));
    if constexpr (!kFromWhole) asm("vcvtps2pd %1, %0" : "=v"(to) : "v"(value));
    return to;
  } else if constexpr (kResizes && kFrom > kTo && VECTOR_BYTES == 32) {
    const auto parts =
        bits_as<Vector<Element<To>, sizeof(AtLeastARegister<From>) / kTo>>(in_a_register(value));
    return front_of<To>(
        __builtin_shuffle(parts, lane_numbers<Mask<decltype(plain(parts))>>() * (kFrom / kTo)));
  } else if constexpr (kResizes) {
    constexpr bool kSigned = Element<From>(-1) < 0;
    const auto from = in_a_register(value);
    AtLeastARegister<To> to;
#define RESIZE(narrow, wide, up, down)                      \
  if constexpr (kFrom == narrow && kTo == wide && kSigned)  \
    asm("vpmovsx" up " %1, %0" : "=v"(to) : "v"(from));     \
  if constexpr (kFrom == narrow && kTo == wide && !kSigned) \
    asm("vpmovzx" up " %1, %0" : "=v"(to) : "v"(from));     \
  if constexpr (kFrom == wide && kTo == narrow) asm("vpmov" down " %1, %0" : "=v"(to) : "v"(from))
    RESIZE(1, 2, "bw", "wb");
    RESIZE(1, 4, "bd", "db");
    RESIZE(1, 8, "bq", "qb");
    RESIZE(2, 4, "wd", "dw");
    RESIZE(2, 8, "wq", "qw");
    RESIZE(4, 8, "dq", "qd");
    return front_of<To>(to);
  }
#endif
  return __builtin_convertvector(value, To);
}

/// Sums of float32 vectors, in float64. A vector of twice a register's width would compile slowly.
template <class V>
struct WideSum {
  static constexpr int kParts = sizeof(V) == VECTOR_BYTES ? 2 : 1;
  using Narrow = Vector<f32, kLanes<V> / kParts>;
  using Wide = Vector<f64, kLanes<V> / kParts>;

  INLINE void operator+=(V value) {
    Narrow halves[kParts];
    __builtin_memcpy(halves, &value, sizeof(V));
    low += convert<Wide>(halves[0]);
    if constexpr (kParts == 2) high += convert<Wide>(halves[1]);
  }
  INLINE operator V() const {
    const Narrow halves[] = {convert<Narrow>(low), convert<Narrow>(high)};
    V value;
#if defined(__AVX2__) && !defined(__clang__)
    // GCC would join them in memory, and wait there.
    if constexpr (kParts == 2) {
      if constexpr (sizeof(V) == 32)
        asm("vinsertf128 $1, %2, %t1, %0" : "=x"(value) : "x"(halves[0]), "x"(halves[1]));
      if constexpr (sizeof(V) == 64)
        asm("vinsertf64x4 $1, %2, %g1, %0" : "=v"(value) : "v"(halves[0]), "v"(halves[1]));
      return value;
    }
#endif
    __builtin_memcpy(&value, halves, sizeof(V));
    return value;
  }

  Wide low, high;
};

template <class M, class V>
HELPER V where(M mask, V a, V b) {
  return convert<Mask<V>>(mask) ? a : b;
}

// Kernels are compiled with -fwrapv.
template <class V>
HELPER V wrapping(V value) {
  return value;
}

template <class V, class F>
HELPER V from_lanes(F lane_value) {
  V result;
  for (int lane = 0; lane < kLanes<V>; ++lane) result[lane] = lane_value(lane);
  return result;
}

template <class V, class F>
HELPER V each_lane(F f, V a, V b) {
  return from_lanes<V>([&](int lane) { return f(a[lane], b[lane]); });
}

template <class V>
HELPER V ramp(i64 first, i64 step) {
  return first + lane_numbers<V>() * step;
}

/// Each lane's partner at this distance.
template <class V>
HELPER V exchange(V value, int distance) {
#ifdef __clang__
  return from_lanes<V>([&](int lane) { return value[lane ^ distance]; });
#else
  return __builtin_shuffle(value, lane_numbers<Mask<V>>() ^ splat<Mask<V>>(distance));
#endif
}

template <class T>
HELPER auto short_vector(T value) {
  return splat<Vector<T, 16 / sizeof(T)>>(value);
}

template <class V, class... Rest>
HELPER bool any_lane(V mask, Rest... rest) {
  mask = (mask | ... | rest);
#ifdef __AVX2__
  if constexpr (sizeof(V) == 32) return __builtin_ia32_pmovmskb256(bits_as<Vector<char, 32>>(mask)) != 0;
#endif
#ifdef __AVX512BW__
  if constexpr (sizeof(V) == 64) return __builtin_ia32_cvtb2mask512(bits_as<Vector<char, 64>>(mask)) != 0;
#endif
  u64 any = 0;
#pragma GCC unroll 8
  for (int word = 0; word < int(sizeof(V)) / 8; ++word)
    any |= bits_as<Vector<u64, sizeof(V) / 8>>(mask)[word];
  return any != 0;
}

template <class V, class... Rest>
HELPER i64 greatest_lane(V value, Rest... rest) {
  ((value = value > rest ? value : rest), ...);
  i64 greatest = value[0];
  for (int lane = 1; lane < kLanes<V>; ++lane) greatest = value[lane] > greatest ? value[lane] : greatest;
  return greatest;
}

// Below, only the first n lanes count. The others repeat the first, so that they take no slow path.

template <class V>
HELPER V first_lanes(V value, int n, V others) {
  if (n == kLanes<V>) return value;
  return lane_numbers<Mask<V>>() < splat<Mask<V>>(n) ? value : others;
}

template <class V, class F>
HELPER V tabulate(idx first, int n, F element) {
  V value = splat<V>(element(first, 0));
  for (int lane = 1; lane < n; ++lane) value[lane] = element(first + lane, lane);
  return value;
}

/// The same for what is not rare. Unrolled, the loads are all in flight together.
template <class V, class F>
HELPER V gather(idx first, int n, F element) {
  if (!__builtin_constant_p(n)) return tabulate<V>(first, n, element);
  V value = splat<V>(element(first, 0));
#pragma GCC unroll 8
  for (int lane = 1; lane < n; ++lane) value[lane] = element(first + lane, lane);
  return value;
}

/// The nearest index in [0, extent).
template <class T>
HELPER T clamped(T index, T extent) {
  return index < 0 ? 0 : least(index, extent - 1);
}

HELPER bool inside(idx position, idx extent) { return u64(position) < u64(extent); }

// These three are about n positions that are a step apart.
HELPER bool all_inside(idx first, idx step, int n, idx extent) {
  return inside(first, extent) && inside(first + step * (n - 1), extent);
}
HELPER bool all_outside(idx first, idx step, int n, idx extent) {
  const idx last = first + step * (n - 1);
  return (first < 0 && last < 0) || (first >= extent && last >= extent);
}
HELPER bool all_in_one_period(idx first, idx step, int n, idx period) {
  return inside(first - quotient(first, period) * period + step * (n - 1), period);
}

/// An earlier one stays, since later ones may only follow from it.
HELPER void report(i64* fault, i64 index) {
  if (__atomic_load_n(fault, __ATOMIC_RELAXED) == 0) __atomic_store_n(fault, index, __ATOMIC_RELAXED);
}

/// Indices counted from the front, and held within the extent. One that needed holding goes to `fault`.
template <class V>
HELPER V checked(V indices, int n, idx extent, i64* fault) {
  const V counted = indices < 0 ? indices + extent : indices;
  const V within = counted < 0 ? V{} : counted >= extent ? splat<V>(extent - 1) : counted;
  const V moved = within ^ counted;
  i64 any_moved = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes<V>; ++lane) any_moved |= moved[lane];
  for (int lane = 0; any_moved != 0 && fault != nullptr && lane < n; ++lane) {
    if (moved[lane] != 0) report(fault, indices[lane]);
  }
  return within;
}

HELPER i64 checked(i64 index, idx extent, i64* fault) {
  const i64 counted = index < 0 ? index + extent : index;
  if (inside(counted, extent)) return counted;
  if (fault != nullptr) report(fault, index);
  return clamped(counted, extent);
}

template <class V>
HELPER V load_strided(const Element<V>* first, idx stride, int n) {
  V value = splat<V>(*first);
  if (__builtin_constant_p(n)) {
#pragma GCC unroll 16
    for (int lane = 1; lane < n; ++lane) value[lane] = first[lane * stride];
  } else {
    for (int lane = 1; lane < n; ++lane) value[lane] = first[lane * stride];
  }
  return value;
}

template <class V>
HELPER void store_strided(Element<V>* first, idx stride, V value, int n) {
  if (__builtin_constant_p(n)) {
#pragma GCC unroll 16
    for (int lane = 0; lane < n; ++lane) first[lane * stride] = value[lane];
  } else {
    for (int lane = 0; lane < n; ++lane) first[lane * stride] = value[lane];
  }
}

template <class V>
HELPER V load(const Element<V>* first, int n) {
  V value;
  if (n == kLanes<V>) {
    __builtin_memcpy(&value, first, sizeof(V));
    return value;
  }
#ifdef __AVX512BW__
  if constexpr (sizeof(V) >= 16) {
    value = splat<V>(*first);
    asm("vmovdqu8 %1, %0%{%2%}"
        : "+v"(value)
        : "m"(*reinterpret_cast<const char(*)[sizeof(V)]>(first)), "Yk"((u64(1) << n * sizeof(*first)) - 1));
    return value;
  }
#endif
  return load_strided<V>(first, 1, n);
}

/// For a load that has several users. GCC would load it again for each.
template <class V>
HELPER V held(V value) {
#if defined(__AVX2__) && !defined(__clang__)
  if constexpr (sizeof(V) >= 16) asm("" : "+v"(value));
#endif
  return value;
}

template <class V>
HELPER void store(Element<V>* first, V value, int n) {
  if (n == kLanes<V>) {
    __builtin_memcpy(first, &value, sizeof(V));
    return;
  }
#ifdef __AVX512BW__
  if constexpr (sizeof(V) >= 16) {
    asm("vmovdqu8 %1, %0%{%2%}"
        : "+m"(*reinterpret_cast<char(*)[sizeof(V)]>(first))
        : "v"(value), "Yk"((u64(1) << n * sizeof(*first)) - 1));
    return;
  }
#endif
  store_strided(first, 1, value, n);
}

#ifdef __AVX2__
/// The same for a whole register, which if it is aligned goes straight to memory.
template <class V>
HELPER void store_uncached(Element<V>* first, V value, int n, bool pays) {
  if (!pays || n < kLanes<V> || u64(first) % sizeof(V) != 0) return store(first, value, n);
  asm("vmovntps %1, %0" : "=m"(*reinterpret_cast<char(*)[sizeof(V)]>(first)) : "v"(value));
}

/// Other threads need not see such stores until this.
HELPER void finish_uncached_stores() { asm volatile("sfence" ::: "memory"); }

/// The elements before the next cache line begins.
template <class T>
HELPER idx rest_of_line(const T* first) {
  return -u64(first) % 64 / sizeof(T);
}
#endif

/// The same as `store` for the last n lanes, with `first` as the place of lane 0.
template <class V>
HELPER void store_last(Element<V>* first, V value, int n) {
  if (n == kLanes<V>) return store(first, value, n);
#ifdef __AVX512BW__
  if constexpr (sizeof(V) >= 16) {
    asm("vmovdqu8 %1, %0%{%2%}"
        : "+m"(*reinterpret_cast<char(*)[sizeof(V)]>(first))
        : "v"(value), "Yk"(~u64(0) << (kLanes<V> - n) * sizeof(*first)));
    return;
  }
#endif
  for (int lane = kLanes<V> - n; lane < kLanes<V>; ++lane) first[lane] = value[lane];
}

/// Calls body(i, n, u) for steps of n <= Step elements, with u going round the accumulators.
template <int Step, int Accumulators, class F>
HELPER void for_steps(idx from, idx to, F body) {
  idx i = from;
  for (; i + Step * Accumulators <= to; i += Step * Accumulators) {
#pragma GCC unroll 4
    for (int u = 0; u < Accumulators; ++u) body(i + u * Step, Step, u);
  }
  if constexpr (Accumulators > 1) {
    for (; i < to; i += Step) body(i, int(least(to - i, Step)), 0);
  } else if constexpr (Step > 1) {
    if (i < to) body(i, int(to - i) & (Step - 1), 0);
  }
}

/// The same for a body that is too long to be worth a copy for whole steps.
template <int Step, class F>
HELPER void for_any_steps(idx from, idx to, F body) {
  for (idx i = from; i < to; i += Step) body(i, int(least(to - i, Step)), 0);
}

/// The same with two bodies. The first takes whole steps within [first_inside, end_inside), Ways at a time.
template <int Step, int Accumulators, int Ways, class F, class G>
HELPER void for_steps(idx from, idx to, idx first_inside, idx end_inside, F interior, G edge) {
  const idx last = least(to, end_inside) - Step * Accumulators * Ways;
  for (idx i = from; i < to; i += Step) {
    if (i >= first_inside) {
      for (; i <= last; i += Step * Accumulators * Ways) {
#pragma GCC unroll 4
        for (int u = 0; u < Accumulators; ++u) interior(i + u * Step * Ways, Step, u);
      }
      if (i == to) return;
    }
    edge(i, int(least(to - i, Step)), 0);
  }
}

/// The whole steps from `from` that lie within both ranges, in groups of Ways, a power of two.
template <int Step, int Ways>
struct Interior {
  INLINE Interior(idx from, idx to, idx first_inside, idx end_inside)
      : first(first_inside <= from ? from : from + ((first_inside - from + Step - 1) & -Step)),
        end(first + ((least(to, end_inside) - first) & -(Step * Ways))) {}

  /// Calls body(i, n) for the other steps.
  template <class F>
  INLINE void around(idx from, idx to, F body) const {
    for (idx i = from; i < to; i += Step) {
      if (i == first && end > first) i = end;
      if (i < to) body(i, int(least(to - i, Step)));
    }
  }

  idx first;
  idx end;
};
