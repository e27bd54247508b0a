// What a user's expression may call on a CPU: the functions of <math.h> that CUDA has too. The header itself
// would clash with the prelude, and take longer to compile than a kernel.

namespace libm {

// As in <cmath>, arguments of mixed types go to the double form.
#define FORMS(name, Single, Double)         \
  f32 name##f Single asm(#name "f");        \
  f32 name Single asm(#name "f");           \
  f64 name Double asm(#name);               \
  f64 name##_of_doubles Double asm(#name);  \
  template <class... A>                     \
  auto name(A... arguments) {               \
    return name##_of_doubles(arguments...); \
  }

// clang-format off
template <class T> bool isnan(T x) { return x != x; }
template <class T> bool isinf(T x) { return __builtin_isinf(f64(x)); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(f64(x)); }
template <class T> bool signbit(T x) { return __builtin_signbit(f64(x)); }
template <class T> int ilogb(T x) { return __builtin_ilogb(f64(x)); }
template <class T> long lrint(T x) { return __builtin_lrint(f64(x)); }
template <class T> long lround(T x) { return __builtin_lround(f64(x)); }
template <class T> long long llrint(T x) { return __builtin_llrint(f64(x)); }
template <class T> long long llround(T x) { return __builtin_llround(f64(x)); }
template <class T> T abs(T x) { return x <= 0 ? 0 - x : x; }
template <class A, class B> auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) { return a < b || a != a ? b : a; }
// clang-format on

}  // namespace libm
