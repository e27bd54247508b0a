// The functions of <math.h> that a user's expression may call. Each device says what FORMS makes of them.

namespace libm {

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
// clang-format on

}  // namespace libm
