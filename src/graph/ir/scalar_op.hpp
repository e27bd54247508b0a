// The operations on single elements that a map can apply.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/scalar.hpp"

namespace symx {

// clang-format off
enum class Op : std::uint8_t {
  add, subtract, multiply, divide, negate, fma, scale, floor_divide, remainder, fmod, pow,
  abs, sign, copysign, minimum, maximum, fmin, fmax, floor, ceil, trunc, rint, round,
  sqrt, rsqrt, cbrt, hypot, exp, exp2, expm1, log, log2, log10, log1p, logaddexp, sigmoid, softplus,
  sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, acosh, atanh,
  erf, erfc, erfcx, log_erfc, erfinv, lgamma, tgamma, digamma, polygamma,
  equal, not_equal, less, less_equal, isnan, isinf, isfinite,
  logical_not, bit_not, bit_and, bit_or, bit_xor, shift_left, shift_right,
  philox_low, philox_high, fraction, draw_log, draw_cos, formula,
  real, imag, complex, where, cast,
};
// clang-format on

/// The result's dtype, given that of the operands.
enum class Typing : std::uint8_t { same, boolean, real, complex, floating, chosen };

/// What an operation computes: in 64-bit integers or double precision, rounded to the result's dtype after.
struct Reference {
  Scalar (*compute)(std::span<const Scalar> operands);
  int arity;
  bool integers;
  bool reals;
  bool complexes;
};

struct ScalarOp {
  Op op;
  std::string_view name;
  Typing typing = Typing::same;
  int cost = 1;  // roughly, in additions
  bool commutes = false;
  bool per_lane = false;  // has no vector form
  /// C++ over the preludes' functions, with `{0}` for the first operand. Empty means `name(operands)`.
  std::string_view code = {};
  Reference reference;

  bool is_for_draws() const { return op >= Op::philox_low && op <= Op::draw_cos; }
  int arity() const { return reference.arity; }
  bool accepts(DType dtype) const;
  DType result_for(DType operand) const;
};

const ScalarOp& info(Op op);

}  // namespace symx
