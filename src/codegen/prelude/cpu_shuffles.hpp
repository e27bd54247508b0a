// Accesses whose elements do not lie side by side, made of whole loads and stores, and shuffles.

/// Lane k takes element picks[k] of the two vectors, laid end to end.
template <class V>
HELPER V shuffle(V a, V b, Mask<V> picks) {
#ifdef __clang__
  V picked;
#pragma unroll
  for (int lane = 0; lane < kLanes<V>; ++lane)
    picked[lane] = picks[lane] < kLanes<V> ? a[picks[lane] % kLanes<V>] : b[picks[lane] % kLanes<V>];
  return picked;
#else
#ifdef __AVX2__
  // GCC takes less than a register apart, so both go into one.
  if constexpr (sizeof(V) == 8) {
    const auto joined = [](auto low, auto high) INLINE {
      return bits_as<AtLeastARegister<decltype(low)>>(Vector<u64, 2>{bits_as<u64>(low), bits_as<u64>(high)});
    };
    const auto picked = __builtin_shuffle(joined(a, b), joined(picks, picks));
    return bits_as<V>(bits_as<Vector<u64, 2>>(picked)[0]);
  }
#endif
  return __builtin_shuffle(a, b, picks);
#endif
}

template <class V, class F>
HELPER V shuffle_by(V a, V b, F pick) {
  Mask<V> picks{};
#pragma GCC unroll 64
  for (int lane = 0; lane < kLanes<V>; ++lane) picks[lane] = pick(lane);
  return shuffle(a, b, picks);
}

// ---- Edges ----
// The lanes stand at `first` and after it, in a line of `extent`.

template <class M>
HELPER M lanes_inside(idx first, idx extent) {
  const auto lanes_before = [&](idx end) { return splat<M>(clamped<idx>(end - first, kLanes<M> + 1)); };
  return (lane_numbers<M>() >= lanes_before(0)) & (lane_numbers<M>() < lanes_before(extent));
}

// In these two the line is at least a vector long, and `load_at(j + k)` loads the one from `first + k`.

template <class V, class F>
HELPER V load_clamped(idx j, idx first, idx extent, F load_at) {
  constexpr idx kLast = kLanes<V> - 1;
  const idx start = clamped(first, extent - kLast);
  const V whole = load_at(j + start - first, kLanes<V>);
  const Mask<V> picks =
      lane_numbers<Mask<V>>() + splat<Mask<V>>(clamped(first - start + kLast, 2 * kLast + 1) - kLast);
  const auto last = splat<Mask<V>>(kLast);
  return shuffle(whole, whole, picks < 0 ? Mask<V>{} : picks > last ? last : picks);
}

template <class V, class F>
HELPER V load_wrapped(idx j, idx first, idx extent, F load_at) {
  first -= quotient(first, extent) * extent;
  const idx start = least(first, extent - kLanes<V>);
  return shuffle(load_at(j + start - first, kLanes<V>), load_at(j + extent - first, kLanes<V>),
                 lane_numbers<Mask<V>>() + splat<Mask<V>>(first - start));
}

/// The column of each lane, as vectors run on through rows that are at least a vector long.
template <class M>
struct Columns {
  INLINE explicit Columns(idx row) : now(lane_numbers<M>()), length(splat<M>(row)) {}

  INLINE M from(idx first) const { return now > splat<M>(first - 1); }
  INLINE M before(idx end) const { return now < splat<M>(end); }
  INLINE void advance() {
    const M wrapped = now - (length - splat<M>(kLanes<M>));
    now = wrapped + (length & (wrapped < 0));
  }

  M now;
  M length;
};

// ---- Short strides ----

// A last, short vector goes lane by lane. That is out of line, to spare the compiler.

template <class V>
static __attribute__((noinline)) void load_few(V* columns, int count, const Element<V>* first, idx stride,
                                               int n) {
  for (int k = 0; k < count; ++k) {
    for (int lane = 0; lane < kLanes<V>; ++lane) columns[k][lane] = first[k + (lane < n ? lane : 0) * stride];
  }
}

template <class V>
static __attribute__((noinline)) void store_few(const V* columns, int count, Element<V>* first, idx stride,
                                                int n) {
  for (int k = 0; k < count; ++k) store_strided(first + k, stride, columns[k], n);
}

template <class V, int Stride>
HELPER V load_every(const Element<V>* first, int n) {
  constexpr int kL = kLanes<V>;
  if (n != kL) {
    V few;
    load_few(&few, 1, first, Stride, n);
    return few;
  }
  V value = load<V>(first, kL);
#pragma GCC unroll 4
  for (int k = 1; k < Stride; ++k) {
    // The last load ends with the last element.
    const int start = least(k * kL, (kL - 1) * (Stride - 1));
    value = shuffle_by(value, load<V>(first + start, kL), [&](int lane) INLINE {
      const int place = lane * Stride;
      return place / kL == k ? kL + place - start : k == 1 && place < kL ? place : lane;
    });
  }
  return value;
}

template <class V, int K>
HELPER void store_interleaved(Element<V>* first, const V (&columns)[K]) {
  constexpr int kL = kLanes<V>;
#pragma GCC unroll 4
  for (int part = 0; part < K; ++part) {
    V value = columns[0];
#pragma GCC unroll 4
    for (int k = 1; k < K; ++k) {
      value = shuffle_by(value, columns[k], [&](int lane) INLINE {
        const int place = part * kL + lane;
        return place % K == k ? kL + place / K : k == 1 ? place / K : lane;
      });
    }
    store(first + part * kL, value, kL);
  }
}

// ---- Transposes ----
// Each lane has a row of K elements, which are wanted as K columns. K is a power of two, and no more than the
// lanes. Parting even elements from odd ones turns their index's bits by one, so log2(K) rounds do it.

/// The lanes among which a shuffle is quick. AVX2's stay within each half of a register, so there each half
/// turns its own rows, that many columns at a time.
template <class V>
constexpr int kReach = VECTOR_BYTES == 32 && sizeof(V) == 32 ? kLanes<V> / 2 : kLanes<V>;

template <int N, int... Lanes>
struct Joiner : Joiner<N - 1, N - 1, Lanes...> {};
template <int... Lanes>
struct Joiner<0, Lanes...> {
  template <class Half>
  HELPER auto join(Half low, Half high) {
#if __has_builtin(__builtin_shufflevector)
    return __builtin_shufflevector(low, high, Lanes...);
#else
    const Half both[] = {low, high};
    using Whole = Vector<Element<Half>, sizeof...(Lanes)>;
    return __builtin_bit_cast(Whole, both);
#endif
  }
};

template <int Rows, int K, class T>
HELPER Vector<T, Rows * K> load_rows(const T* first, idx stride) {
  if constexpr (Rows > 1) {
    if (!__builtin_constant_p(stride) || stride != K) {
      return Joiner<Rows * K>::join(load_rows<Rows / 2, K>(first, stride),
                                    load_rows<Rows / 2, K>(first + Rows / 2 * stride, stride));
    }
  }
  return load<Vector<T, Rows * K>>(first, Rows * K);
}

/// They begin at lane `from`.
template <int Rows, int K, class V>
HELPER void store_rows(Element<V>* first, idx stride, const V rows, int from) {
  const auto* const elements = reinterpret_cast<const Element<V>*>(&rows) + from;
  if (__builtin_constant_p(stride) && stride == K) {
    __builtin_memcpy(first, elements, Rows * K * sizeof(*first));
    return;
  }
#pragma GCC unroll 32
  for (int row = 0; row < Rows; ++row)
    __builtin_memcpy(first + row * stride, elements + row * K, K * sizeof(*first));
}

template <class V, int K>
HELPER void load_columns(V (&columns)[K], const Element<V>* first, idx stride, int n) {
  constexpr int kR = kReach<V>, kWidth = K < kR ? K : kR, kRows = kR / kWidth;
  if (n != kLanes<V>) {
    V few[K];
    load_few(few, K, first, stride, n);
#pragma GCC unroll 16
    for (int k = 0; k < K; ++k) columns[k] = few[k];
    return;
  }
#pragma GCC unroll 16
  for (int k = 0; k < K; ++k) {
    const Element<V>* const corner = first + (k & -kWidth) + k % kWidth * kRows * stride;
    const auto rows = load_rows<kRows, kWidth>(corner, stride);
    if constexpr (kR == kLanes<V>)
      columns[k] = rows;
    else
      columns[k] = Joiner<2 * kR>::join(rows, load_rows<kRows, kWidth>(corner + kR * stride, stride));
  }
  const Mask<V> lanes = lane_numbers<Mask<V>>();
  const Mask<V> evens = (lanes & -kR) + (lanes * 2 & (kR - 1)) + (lanes * 2 & kR) * (kLanes<V> / kR);
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(kWidth); ++round) {
    V parted[K];
#pragma GCC unroll 16
    for (int k = 0; k < K; ++k) {
      const int pair = (k & -kWidth) + 2 * k % kWidth;
      parted[k] = shuffle(columns[pair], columns[pair + 1], 2 * (k % kWidth) < kWidth ? evens : evens + 1);
    }
#pragma GCC unroll 16
    for (int k = 0; k < K; ++k) columns[k] = parted[k];
  }
}

/// K may also be 3, if the stride is too.
template <class V, class... Rest>
HELPER void store_columns(Element<V>* first, idx stride, int n, V leading, Rest... rest) {
  constexpr int kCount = 1 + sizeof...(Rest);
  V parts[] = {leading, rest...};
  if (n != kLanes<V>) {
    const V columns[] = {leading, rest...};
    store_few(columns, kCount, first, stride, n);
  } else if constexpr (kCount == 3) {
    store_interleaved(first, parts);
  } else {
    constexpr int kR = kReach<V>, kWidth = kCount < kR ? kCount : kR, kRows = kR / kWidth;
    const Mask<V> lanes = lane_numbers<Mask<V>>();
    const Mask<V> low = (lanes & -kR) + ((lanes & (kR - 1)) >> 1) + (lanes & 1) * kLanes<V>;
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(kWidth); ++round) {
      V zipped[kCount];
#pragma GCC unroll 16
      for (int k = 0; k < kCount; ++k) {
        const int from = (k & -kWidth) + k % kWidth / 2;
        zipped[k] = shuffle(parts[from], parts[from + kWidth / 2], k % 2 == 0 ? low : low + kR / 2);
      }
#pragma GCC unroll 16
      for (int k = 0; k < kCount; ++k) parts[k] = zipped[k];
    }
#pragma GCC unroll 16
    for (int k = 0; k < kCount; ++k) {
      Element<V>* const corner = first + (k & -kWidth) + k % kWidth * kRows * stride;
      store_rows<kRows, kWidth>(corner, stride, parts[k], 0);
      if constexpr (kR < kLanes<V>) store_rows<kRows, kWidth>(corner + kR * stride, stride, parts[k], kR);
    }
  }
}

/// tile[y][x] = first[y * down + x * across], where `down` is the short step.
template <int Width, class T>
static void turn_tile(T* tile, const T* first, idx down, idx across, int height, int width) {
  constexpr int kSide = VECTOR_BYTES / sizeof(T) < 16 ? VECTOR_BYTES / sizeof(T) : 16;
  using V = Vector<T, kSide>;
  for (int x = 0; x < width; x += kSide) {
    int y = 0;
    for (; down == 1 && x + kSide <= width && y + kSide <= height; y += kSide) {
      V rows[kSide];
      load_columns(rows, first + y + x * across, across, kSide);
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) store(tile + (y + k) * Width + x, rows[k], kSide);
    }
    for (; y < height; ++y) {
      for (int k = x; k < least(x + kSide, width); ++k) tile[y * Width + k] = first[y * down + k * across];
    }
  }
}
