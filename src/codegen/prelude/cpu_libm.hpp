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
#define UNARY(name) FORMS(name, (f32), (f64))
#define BINARY(name) FORMS(name, (f32, f32), (f64, f64))

// clang-format off
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil) UNARY(cos)
UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp10) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor)
UNARY(j0) UNARY(j1) UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(logb) UNARY(nearbyint)
UNARY(rint) UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(tgamma) UNARY(trunc)
UNARY(y0) UNARY(y1)
BINARY(atan2) BINARY(copysign) BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot) BINARY(nextafter)
BINARY(pow) BINARY(remainder)
FORMS(fma, (f32, f32, f32), (f64, f64, f64))
FORMS(jn, (int, f32), (int, f64))
FORMS(yn, (int, f32), (int, f64))
FORMS(ldexp, (f32, int), (f64, int))
FORMS(scalbn, (f32, int), (f64, int))
FORMS(frexp, (f32, int*), (f64, int*))
FORMS(modf, (f32, f32*), (f64, f64*))

template <class T> bool isnan(T x) { return x != x; }
template <class T> bool isinf(T x) { return __builtin_isinf(f64(x)); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(f64(x)); }
template <class T> bool signbit(T x) { return __builtin_signbit(f64(x)); }
template <class T> T abs(T x) { return x <= 0 ? 0 - x : x; }
template <class A, class B> auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) { return a < b || a != a ? b : a; }
// clang-format on

}  // namespace libm
