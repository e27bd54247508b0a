// Elementwise functions, named as in <cmath> so that a template written for double also builds a graph.
#pragma once

#include "symx/var.hpp"

namespace symx {

SYMX_API Var abs(In x);
SYMX_API Var fabs(In x);
SYMX_API Var sign(In x);
SYMX_API Var square(In x);
SYMX_API Var sqrt(In x);
SYMX_API Var rsqrt(In x);
SYMX_API Var cbrt(In x);

SYMX_API Var exp(In x);
SYMX_API Var exp2(In x);
SYMX_API Var expm1(In x);
SYMX_API Var log(In x);
SYMX_API Var log2(In x);
SYMX_API Var log10(In x);
SYMX_API Var log1p(In x);

SYMX_API Var sin(In x);
SYMX_API Var cos(In x);
SYMX_API Var tan(In x);
SYMX_API Var asin(In x);
SYMX_API Var acos(In x);
SYMX_API Var atan(In x);
SYMX_API Var sinh(In x);
SYMX_API Var cosh(In x);
SYMX_API Var tanh(In x);
SYMX_API Var asinh(In x);
SYMX_API Var acosh(In x);
SYMX_API Var atanh(In x);

SYMX_API Var erf(In x);
SYMX_API Var erfc(In x);
SYMX_API Var erfinv(In x);
SYMX_API Var lgamma(In x);
SYMX_API Var tgamma(In x);
SYMX_API Var digamma(In x);

SYMX_API Var floor(In x);
SYMX_API Var ceil(In x);
SYMX_API Var trunc(In x);
/// Halves go to the even neighbour.
SYMX_API Var rint(In x);
/// Halves go away from zero, as in <cmath>.
SYMX_API Var round(In x);

SYMX_API Var isnan(In x);
SYMX_API Var isinf(In x);
SYMX_API Var isfinite(In x);

SYMX_API Var real(In x);
SYMX_API Var imag(In x);
SYMX_API Var conj(In x);
SYMX_API Var arg(In x);
SYMX_API Var complex(In re, In im);

SYMX_API Var pow(In base, In exponent);
SYMX_API Var atan2(In y, In x);
SYMX_API Var hypot(In a, In b);
SYMX_API Var fmod(In a, In b);
SYMX_API Var copysign(In a, In b);
SYMX_API Var floor_divide(In a, In b);
SYMX_API Var logaddexp(In a, In b);

// These propagate NaN.
SYMX_API Var minimum(In a, In b);
SYMX_API Var maximum(In a, In b);
// These skip NaN, as in <cmath>.
SYMX_API Var fmin(In a, In b);
SYMX_API Var fmax(In a, In b);

SYMX_API Var sigmoid(In x);
SYMX_API Var softplus(In x);
SYMX_API Var relu(In x);
SYMX_API Var clip(In x, In low, In high);
SYMX_API Var where(In condition, In if_true, In if_false);
/// From floating to integer it saturates, and NaN becomes 0. From complex to real it keeps the real part.
SYMX_API Var cast(In x, DType dtype);

}  // namespace symx
