// Types, packed memory access and warp shuffles for CUDA kernels. NVRTC supplies the elementary functions.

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

#define HELPER __device__ __forceinline__
// Compiled once, however often a kernel calls it.
#define LONG_HELPER __device__ __noinline__

// A value is one element here. On a CPU it is a vector.
template <class T>
using Element = T;

template <class T>
HELPER T splat(T value) {
  return value;
}

template <class To, class From>
HELPER To convert(From value) {
  return To(value);
}

template <class T>
HELPER T where(bool condition, T a, T b) {
  return condition ? a : b;
}

template <class T, class F>
HELPER T each_lane(F f, T a, T b) {
  return f(a, b);
}

HELPER f32 f32_from_bits(u32 bits) { return __uint_as_float(bits); }
HELPER f64 f64_from_bits(u64 bits) { return __longlong_as_double(bits); }

/// Horner's rule, from the highest power.
template <class... C>
HELPER f32 polynomial(f32 x, f32 y, C... rest) {
  ((y = fma(y, x, rest)), ...);
  return y;
}

/// Asking for both compiles the long reduction once.
LONG_HELPER f32 far_sine(f32 x, bool is_cosine) {
  f32 both[2];
  sincosf(x, &both[0], &both[1]);
  return is_cosine ? both[1] : both[0];
}

/// In float32, one polynomial over half a turn takes half the instructions of CUDA's two, and stays within 2
/// ulp.
template <bool IsCosine, class T>
HELPER T sine(T x) {
  if constexpr (sizeof(T) == 8) {
    return IsCosine ? cos(x) : sin(x);
  } else {
    constexpr f32 kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the last bits
    const f32 size = fabs(x);
    if (!(size <= 100000.0f)) return far_sine(x, IsCosine);
    const f32 halves =
        IsCosine ? fma(size, 0.318309873f, 0.5f) + kRounder : fma(size, 0.318309873f, kRounder);
    // Pi is in three parts.
    const f32 turns = IsCosine ? halves - kRounder - 0.5f : halves - kRounder;
    const f32 r = fma(turns, -1.07806051e-14f, fma(turns, -1.50995788e-7f, fma(turns, -3.1415925f, size)));
    const f32 tail = polynomial(r * r, 2.60514048e-6f, -1.98094407e-4f, 8.33306648e-3f, -0.166666597f);
    const f32 near = __saturatef(fma(tail, r * r * fabs(r), fabs(r)));
    const u32 signs =
        __float_as_uint(halves) << 31 ^ __float_as_uint(r) ^ (IsCosine ? 0 : __float_as_uint(x));
    return copysign(near, f32_from_bits(signs));
  }
}

/// For x below 0. Subnormal results become 0.
HELPER f32 small_exp2(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// CUDA's hypot can round the largest numbers up to infinity, even beside a negligible one.
template <class T>
HELPER T hypotenuse(T a, T b) {
  const T largest = sizeof(T) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
  const T negligible = 0x1p-28;
  const T length = fabs(b) < fabs(a) * negligible   ? fabs(a)
                   : fabs(a) < fabs(b) * negligible ? fabs(b)
                                                    : hypot(a, b);
  const bool nearly_fits =
      length > largest && hypot(a / 2, b / 2) * T(sizeof(T) == 4 ? 1 - 0x1p-23 : 1 - 0x1p-52) <= largest / 2;
  return nearly_fits ? largest : length;
}

/// Between these poles CUDA's lgamma cancels, by up to 10 ulp.
LONG_HELPER f64 log_gamma(f64 x) {
  return x > -30 && x < -2 && x != floor(x) ? log(fabs(tgamma(x))) : lgamma(x);
}

/// In a type whose overflow is defined.
template <class T>
HELPER auto wrapping(T value) {
  if constexpr (sizeof(T) == 8)
    return u64(value);
  else
    return u32(value);
}

template <class T>
HELPER T least(T a, T b) {
  return a < b ? a : b;
}

template <class T>
HELPER T quotient(T a, T b) {
  return wrapping(a) / wrapping(b);
}

/// Divides a number below 2^31 by multiplying.
struct Reciprocal {
  u32 multiplier;
  u32 shift;
};
HELPER i32 quotient(i32 a, Reciprocal b) { return (__umulhi(a, b.multiplier) + a) >> b.shift; }

/// Neighbouring elements that move in one access. Only the first n count, and the others repeat the first.
template <class T, int Width>
struct alignas(sizeof(T) * Width) Pack {
  T lanes[Width];

  HELPER T& operator[](int lane) { return lanes[lane]; }
  HELPER T operator[](int lane) const { return lanes[lane]; }

  HELPER void load(const T* first, int n) {
    if (n == Width) {
      *this = *reinterpret_cast<const Pack*>(first);
    } else {
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) lanes[lane] = first[lane < n ? lane : 0];
    }
  }

  template <class Stride>
  HELPER void store_strided(T* first, Stride stride, int n) const {
#pragma unroll
    for (int lane = 0; lane < Width; ++lane) {
      if (lane < n) first[lane * stride] = lanes[lane];
    }
  }

  HELPER void store(T* first, int n) const {
    if (n == Width) {
      *reinterpret_cast<Pack*>(first) = *this;
    } else {
      store_strided(first, 1, n);
    }
  }
};

/// The compiler would load narrow elements four at a time at best.
template <class T, int Width>
struct NarrowPack {
  Pack<u32, sizeof(T) * Width / 4> words;

  HELPER T operator[](int lane) const { return T(words[lane * sizeof(T) / 4] >> (lane * sizeof(T) % 4 * 8)); }
  /// Of an unsigned byte, which is put in the last bits of 2^23. That takes a third of the time of a
  /// conversion.
  HELPER f32 as_f32(int lane) const {
    return f32_from_bits(__byte_perm(words[lane / 4], 0x4b000000, 0x7440 + lane % 4)) - 0x1p23f;
  }
};

template <int Width, class T>
HELPER auto load_word(const T* first) {
  if constexpr (sizeof(T) < 4 && sizeof(T) * Width >= 4)
    return *reinterpret_cast<const NarrowPack<T, Width>*>(first);
  else
    return *reinterpret_cast<const Pack<T, Width>*>(first);
}

template <class T, class... V>
HELPER void store_word(T* first, V... values) {
  *reinterpret_cast<Pack<T, sizeof...(V)>*>(first) = {{T(values)...}};
}

/// Lets the next kernel start, once the one before this has ended and its stores can be seen.
HELPER void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// For memory that is written while this kernel lives. Even without `__restrict`, the compiler may take a
/// parameter for constant memory, and then reads it ahead of a barrier.
template <class T>
HELPER T* unsettled(T* pointer) {
  asm volatile("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// From the thread of this warp at this distance. Unary plus widens what is too narrow to shuffle.
template <class T>
HELPER T exchange(T value, int distance) {
  return T(__shfl_xor_sync(~0u, +value, distance));
}

/// From the thread of this warp whose number is this one's with these bits cleared.
template <class T>
HELPER T from_first(T value, int bits) {
  return T(__shfl_sync(~0u, +value, threadIdx.x & ~bits));
}

/// 0, which the compiler cannot know. Given the literal, CUDA 13.0 fuses max(min(x, 2), 0) into one
/// instruction on sm_90, and then gets a comparison of the result with 2 wrong.
template <class T>
HELPER T hidden_zero() {
  return T(gridDim.y - 1);
}

/// The nearest index in [0, extent).
template <class T>
HELPER T clamped(T index, T extent) {
  return index < 0 ? hidden_zero<T>() : least(index, extent - 1);
}

template <class T>
HELPER bool inside(T position, T extent) {
  return wrapping(position) < wrapping(extent);
}

/// An index counted from the front, and held within the extent. The first to need holding goes to `fault`.
HELPER i64 checked(i64 index, i64 extent, i64* fault) {
  const i64 counted = index < 0 ? index + extent : index;
  if (inside(counted, extent)) return counted;
  if (fault != nullptr && *fault == 0) *fault = index;
  return counted < 0 ? 0 : extent - 1;
}

/// A narrow element is exchanged as part of the word around it.
template <class T, class F>
HELPER void update_atomically(T* element, F update) {
  using Word = decltype(wrapping(T{}));
  union Both {
    Word word;
    T elements[sizeof(Word) / sizeof(T)];
  };
  const u64 place = reinterpret_cast<u64>(element) % sizeof(Word) / sizeof(T);
  Word* const word = reinterpret_cast<Word*>(element - place);
  for (Word seen = *static_cast<volatile Word*>(word);;) {
    Both next{seen};
    next.elements[place] = update(next.elements[place]);
    if (next.word == seen) return;
    const Word found = atomicCAS(word, seen, next.word);
    if (found == seen) return;
    seen = found;
  }
}

template <class T>
HELPER void add_atomically(T* element, T value) {
  using Word = decltype(wrapping(value));
  if constexpr (sizeof(T) < 4) {
    update_atomically(element, [&](T old) { return old + value; });
  } else if constexpr (T(0.5) == 0) {
    atomicAdd(reinterpret_cast<Word*>(element), Word(value));
  } else if (sizeof(T) == 4 && fabs(value) < T(0x1p-100)) {
    // The instruction flushes float32 subnormals, which cannot matter beside a larger value.
    update_atomically(element, [&](T old) { return old + value; });
  } else {
    atomicAdd(element, value);
  }
}

/// Whether the element falls to this block.
template <class T>
HELPER bool is_own(const T* element) {
  return u32(reinterpret_cast<u64>(element) / sizeof(T)) % gridDim.x == blockIdx.x;
}

/// The threads of a warp that want to act do so one after another.
template <class F>
HELPER void in_turn(bool wants, F act) {
  for (u32 waiting = __ballot_sync(~0u, wants); waiting != 0; waiting &= waiting - 1) {
    if (threadIdx.x + 1 == __ffs(waiting)) act();
    __syncwarp();
  }
}
