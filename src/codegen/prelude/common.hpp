// Scalar operations written once for both targets: T is a vector on a CPU and one element on a GPU.

template <class T>
constexpr bool kIsFloating = Element<T>(0.5) != 0;
template <class T>
constexpr int kBits = 8 * sizeof(Element<T>);

HELPER bool all_zero(const i64* words, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    if (words[i] != 0) return false;
  }
  return true;
}

template <class T>
HELPER T magnitude(T x) {
  if constexpr (kIsFloating<T>)
    return fabs(x);
  else
    return x < T{} ? T(-wrapping(x)) : x;
}

template <class T>
HELPER T sign(T x) {
  return x > T{} ? splat<T>(1) : x < T{} ? splat<T>(-1) : x == T{} ? T{} : x;
}

template <class T>
HELPER T scale(T a, T b) {
  return a == T{} ? a : a * b;
}

template <class T>
HELPER auto is_infinite(T x) {
  return fabs(x) == splat<T>(f32_from_bits(0x7f800000u));
}
template <class T>
HELPER auto is_finite(T x) {
  return fabs(x) < splat<T>(f32_from_bits(0x7f800000u));
}

// The first two propagate NaN, and the other two skip it.
template <class T>
HELPER T minimum(T a, T b) {
  return a != a ? a : a < b ? a : b;
}
template <class T>
HELPER T maximum(T a, T b) {
  return a != a ? a : a > b ? a : b;
}
template <class T>
HELPER T least_number(T a, T b) {
  return b != b ? a : a < b ? a : b;
}
template <class T>
HELPER T greatest_number(T a, T b) {
  return b != b ? a : a > b ? a : b;
}

template <class T>
HELPER T shift_left(T x, T by) {
  const T within = by & splat<T>(kBits<T> - 1);
  return within == by ? T(wrapping(x) << within) : T{};
}

template <class T>
HELPER T shift_right(T x, T by) {
  const T within = by & splat<T>(kBits<T> - 1);
  return within == by ? T(x >> within) : x < T{} ? splat<T>(-1) : T{};
}

/// In float32, two minimax fits take fewer instructions than either target's library.
template <class T>
HELPER T error_function(T x) {
  if constexpr (kBits<T> == 64) {
    return erf(x);
  } else {
    const T size = fabs(x);
    const T near = polynomial(x * x, -0.000563142239f, 0.0049175513f, -0.0267113112f, 0.112801798f,
                              -0.37612325f, 0.128379121f);
    // Outside the choice, or NVRTC would branch around it.
    const T far = small_exp2(polynomial(size - 1.0f, -0.00165970414f, 0.013021769f, -0.0591878779f,
                                        -1.21651936f, -3.80721235f, -2.66841674f));
    return copysign(size >= 1.0f ? 1.0f - far : fma(near, size, size), x);
  }
}

template <class T>
HELPER T sigmoid(T x) {
  const T small = exp(-fabs(x));
  return (x < T{} ? small : splat<T>(1)) / (small + splat<T>(1));
}

template <class T>
HELPER T softplus(T x) {
  return maximum(x, T{}) + log1p(exp(-fabs(x)));
}

template <class T>
HELPER T logaddexp(T a, T b) {
  // Equal infinities have no difference.
  return maximum(a, b) + log1p(exp(a == b ? T{} : -fabs(a - b)));
}

template <class T>
HELPER T power(T base, T exponent) {
  if constexpr (kIsFloating<T>) {
    return pow(base, exponent);
  } else {
    using E = Element<T>;
    const auto by_squaring = [](E x, E n) {
      if (n < 0 && x != 1 && x != E(-1)) return E(0);
      u64 result = 1;
      u64 square = x;
      for (u64 left = n < 0 ? n & 1 : n; left != 0; left /= 2, square *= square) {
        if (left % 2 == 1) result *= square;
      }
      return E(result);
    };
    return each_lane(by_squaring, base, exponent);
  }
}
