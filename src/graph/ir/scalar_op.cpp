// The table of scalar operations.
#include "graph/ir/scalar_op.hpp"

#include <cmath>

#include "core/error.hpp"
#include "graph/ir/draw_reference.hpp"
#include "graph/ir/scalar_formulas.hpp"

namespace symx {
namespace {

using Signed = std::int64_t;
using ref::Unsigned;
enum Domain { kIntegers = 1, kReals = 2, kComplexes = 4 };
constexpr int kOrdered = kIntegers | kReals;
constexpr int kInexact = kReals | kComplexes;
constexpr int kAll = kOrdered | kComplexes;

template <class F, class T>
constexpr int kArity = std::invocable<F, T>      ? 1
                       : std::invocable<F, T, T> ? 2
                                                 : 3;

template <class F, class T>
Scalar compute_as(std::span<const Scalar> x) {
  if constexpr (kArity<F, T> == 1) return Scalar(F{}(x[0].as<T>()));
  if constexpr (kArity<F, T> == 2) return Scalar(F{}(x[0].as<T>(), x[1].as<T>()));
  if constexpr (kArity<F, T> == 3) return Scalar(F{}(x[0].as<T>(), x[1].as<T>(), x[2].as<T>()));
}

/// Instantiates a formula for the widest type of each domain.
template <int Domains, class F>
constexpr Reference over(F /*formula*/) {
  const auto compute = [](std::span<const Scalar> x) {
    const DType dtype = x.back().dtype();
    if constexpr ((Domains & kComplexes) != 0) {
      if (is_complex(dtype)) return compute_as<F, Complex>(x);
    }
    if constexpr ((Domains & kReals) != 0) {
      if (is_floating(dtype)) return compute_as<F, double>(x);
    }
    if constexpr ((Domains & kIntegers) != 0) {
      return is_signed(dtype) ? compute_as<F, Signed>(x) : compute_as<F, Unsigned>(x);
    }
    internal_error("a scalar operation met a dtype that it does not take");
  };
  using Sample = std::conditional_t<Domains == kComplexes, Complex,
                                    std::conditional_t<Domains == kIntegers, Signed, double>>;
  return {compute, kArity<F, Sample>, (Domains & kIntegers) != 0, (Domains & kReals) != 0,
          (Domains & kComplexes) != 0};
}

/// Instantiates a formula of one operand for two types, in which it must run as they are.
template <class Narrow, class Wide, class F>
constexpr Reference exactly(F /*formula*/) {
  const auto compute = [](std::span<const Scalar> x) {
    return x[0].dtype() == dtype_of<Narrow> ? compute_as<F, Narrow>(x) : compute_as<F, Wide>(x);
  };
  return {compute, 1, std::integral<Wide>, std::floating_point<Wide>, false};
}

using ref::wrapping;
constexpr Typing kBool = Typing::boolean;

// clang-format off
constexpr ScalarOp kOps[] = {
  {.op = Op::add, .name = "add", .commutes = true, .code = "{0} + {1}",
   .reference = over<kAll>([](auto a, auto b) { return wrapping(a) + wrapping(b); })},
  {.op = Op::subtract, .name = "subtract", .code = "{0} - {1}",
   .reference = over<kAll>([](auto a, auto b) { return wrapping(a) - wrapping(b); })},
  {.op = Op::multiply, .name = "multiply", .commutes = true, .code = "{0} * {1}",
   .reference = over<kAll>([](auto a, auto b) { return wrapping(a) * wrapping(b); })},
  {.op = Op::divide, .name = "divide", .cost = 8, .code = "{0} / {1}",
   .reference = over<kInexact>([](auto a, auto b) { return a / b; })},
  {.op = Op::negate, .name = "negate", .code = "-{0}", .reference = over<kAll>([](auto x) { return -wrapping(x); })},
  {.op = Op::fma, .name = "fma", .reference = over<kReals>([](auto a, auto b, auto c) { return std::fma(a, b, c); })},
  // A product that is 0 wherever its first factor is, even against NaN. Derivatives are made of these.
  {.op = Op::scale, .name = "scale", .cost = 3,
   .reference = over<kInexact>([](auto a, auto b) { return a == 0.0 ? a : a * b; })},
  {.op = Op::floor_divide, .name = "floor_divide", .cost = 60, .per_lane = true,
   .reference = over<kOrdered>([](auto a, auto b) { return ref::floor_divide(a, b); })},
  {.op = Op::remainder, .name = "remainder", .cost = 60, .per_lane = true, .code = "floor_remainder({0}, {1})",
   .reference = over<kOrdered>([](auto a, auto b) { return ref::remainder(a, b); })},
  {.op = Op::fmod, .name = "fmod", .cost = 60, .per_lane = true, .code = "trunc_remainder({0}, {1})",
   .reference = over<kOrdered>([](auto a, auto b) { return ref::fmod(a, b); })},
  {.op = Op::pow, .name = "pow", .cost = 70, .code = "power({0}, {1})",
   .reference = over<kAll>([](auto a, auto b) { return ref::pow(a, b); })},

  {.op = Op::abs, .name = "abs", .typing = Typing::real, .code = "magnitude({0})",
   .reference = over<kAll>([](auto x) { return ref::abs(x); })},
  {.op = Op::sign, .name = "sign", .cost = 4, .reference = over<kAll>([](auto x) { return ref::sign(x); })},
  {.op = Op::copysign, .name = "copysign", .reference = over<kReals>([](auto a, auto b) { return std::copysign(a, b); })},
  {.op = Op::minimum, .name = "minimum", .cost = 2,
   .reference = over<kAll>([](auto a, auto b) { return ref::less(a, b) || ref::is_nan(a) ? a : b; })},
  {.op = Op::maximum, .name = "maximum", .cost = 2,
   .reference = over<kAll>([](auto a, auto b) { return ref::less(b, a) || ref::is_nan(a) ? a : b; })},
  {.op = Op::fmin, .name = "fmin", .cost = 2, .code = "least_number({0}, {1})",
   .reference = over<kAll>([](auto a, auto b) { return ref::less(a, b) || ref::is_nan(b) ? a : b; })},
  {.op = Op::fmax, .name = "fmax", .cost = 2, .code = "greatest_number({0}, {1})",
   .reference = over<kAll>([](auto a, auto b) { return ref::less(b, a) || ref::is_nan(b) ? a : b; })},
  {.op = Op::floor, .name = "floor", .reference = over<kReals>([](auto x) { return std::floor(x); })},
  {.op = Op::ceil, .name = "ceil", .reference = over<kReals>([](auto x) { return std::ceil(x); })},
  {.op = Op::trunc, .name = "trunc", .reference = over<kReals>([](auto x) { return std::trunc(x); })},
  {.op = Op::rint, .name = "rint", .reference = over<kInexact>([](auto x) { return ref::rint(x); })},
  {.op = Op::round, .name = "round", .cost = 5, .reference = over<kReals>([](auto x) { return std::round(x); })},

  {.op = Op::sqrt, .name = "sqrt", .cost = 10, .reference = over<kInexact>([](auto x) { return std::sqrt(x); })},
  {.op = Op::rsqrt, .name = "rsqrt", .cost = 14, .reference = over<kInexact>([](auto x) { return 1.0 / std::sqrt(x); })},
  {.op = Op::cbrt, .name = "cbrt", .cost = 30, .reference = over<kReals>([](auto x) { return std::cbrt(x); })},
  {.op = Op::hypot, .name = "hypot", .cost = 25, .code = "hypotenuse({0}, {1})",
   .reference = over<kReals>([](auto a, auto b) { return std::hypot(a, b); })},
  {.op = Op::exp, .name = "exp", .cost = 15, .reference = over<kInexact>([](auto x) { return std::exp(x); })},
  {.op = Op::exp2, .name = "exp2", .cost = 15, .reference = over<kInexact>([](auto x) { return ref::exp2(x); })},
  {.op = Op::expm1, .name = "expm1", .cost = 25, .reference = over<kInexact>([](auto x) { return ref::expm1(x); })},
  {.op = Op::log, .name = "log", .cost = 22, .reference = over<kInexact>([](auto x) { return std::log(x); })},
  {.op = Op::log2, .name = "log2", .cost = 22, .reference = over<kInexact>([](auto x) { return ref::log2(x); })},
  {.op = Op::log10, .name = "log10", .cost = 22, .reference = over<kInexact>([](auto x) { return std::log10(x); })},
  {.op = Op::log1p, .name = "log1p", .cost = 30, .reference = over<kInexact>([](auto x) { return ref::log1p(x); })},
  {.op = Op::logaddexp, .name = "logaddexp", .cost = 55,
   .reference = over<kReals>([](auto a, auto b) { return ref::logaddexp(a, b); })},
  {.op = Op::sigmoid, .name = "sigmoid", .cost = 28,
   .reference = over<kReals>([](long double x) { return static_cast<double>(1 / (1 + std::exp(-x))); })},
  {.op = Op::softplus, .name = "softplus", .cost = 50, .reference = over<kReals>([](auto x) { return ref::logaddexp(x, 0); })},

  {.op = Op::sin, .name = "sin", .cost = 25, .reference = over<kInexact>([](auto x) { return ref::sin(x); })},
  {.op = Op::cos, .name = "cos", .cost = 25, .reference = over<kInexact>([](auto x) { return ref::cos(x); })},
  {.op = Op::tan, .name = "tan", .cost = 35, .reference = over<kInexact>([](auto x) { return ref::tan(x); })},
  {.op = Op::asin, .name = "asin", .cost = 30, .reference = over<kInexact>([](auto x) { return std::asin(x); })},
  {.op = Op::acos, .name = "acos", .cost = 30, .reference = over<kInexact>([](auto x) { return std::acos(x); })},
  {.op = Op::atan, .name = "atan", .cost = 30, .reference = over<kInexact>([](auto x) { return std::atan(x); })},
  {.op = Op::atan2, .name = "atan2", .cost = 45, .reference = over<kReals>([](auto y, auto x) { return std::atan2(y, x); })},
  {.op = Op::sinh, .name = "sinh", .cost = 30, .reference = over<kInexact>([](auto x) { return std::sinh(x); })},
  {.op = Op::cosh, .name = "cosh", .cost = 30, .reference = over<kInexact>([](auto x) { return std::cosh(x); })},
  {.op = Op::tanh, .name = "tanh", .cost = 30, .reference = over<kInexact>([](auto x) { return std::tanh(x); })},
  {.op = Op::asinh, .name = "asinh", .cost = 50, .reference = over<kInexact>([](auto x) { return std::asinh(x); })},
  {.op = Op::acosh, .name = "acosh", .cost = 50, .reference = over<kInexact>([](auto x) { return std::acosh(x); })},
  {.op = Op::atanh, .name = "atanh", .cost = 45, .reference = over<kInexact>([](auto x) { return std::atanh(x); })},

  {.op = Op::erf, .name = "erf", .cost = 30, .code = "error_function({0})",
   .reference = over<kReals>([](auto x) { return std::erf(x); })},
  {.op = Op::erfc, .name = "erfc", .cost = 45, .reference = over<kReals>([](auto x) { return std::erfc(x); })},
  {.op = Op::erfcx, .name = "erfcx", .cost = 300, .per_lane = true, .code = "scaled_erfc({0})",
   .reference = over<kReals>([](auto x) { return ref::erfcx(x); })},
  {.op = Op::log_erfc, .name = "log_erfc", .cost = 300, .per_lane = true,
   .reference = over<kReals>([](auto x) { return ref::log_erfc(x); })},
  {.op = Op::erfinv, .name = "erfinv", .cost = 300, .per_lane = true, .code = "inverse_erf({0})",
   .reference = over<kReals>([](auto x) { return ref::erfinv(x); })},
  {.op = Op::lgamma, .name = "lgamma", .cost = 300, .per_lane = true, .code = "log_gamma({0})",
   .reference = over<kReals>([](auto x) { return ref::lgamma(x); })},
  {.op = Op::tgamma, .name = "tgamma", .cost = 300, .per_lane = true, .code = "true_gamma({0})",
   .reference = over<kReals>([](auto x) { return std::tgamma(x); })},
  {.op = Op::digamma, .name = "digamma", .cost = 300, .per_lane = true,
   .reference = over<kReals>([](auto x) { return ref::digamma(x); })},
  {.op = Op::polygamma, .name = "polygamma", .cost = 1000, .per_lane = true,
   .reference = over<kReals>([](auto order, auto x) { return ref::polygamma(order, x); })},

  {.op = Op::equal, .name = "equal", .typing = kBool, .commutes = true, .code = "{0} == {1}",
   .reference = over<kAll>([](auto a, auto b) { return a == b; })},
  {.op = Op::not_equal, .name = "not_equal", .typing = kBool, .commutes = true, .code = "{0} != {1}",
   .reference = over<kAll>([](auto a, auto b) { return a != b; })},
  {.op = Op::less, .name = "less", .typing = kBool, .code = "{0} < {1}",
   .reference = over<kAll>([](auto a, auto b) { return ref::less(a, b); })},
  {.op = Op::less_equal, .name = "less_equal", .typing = kBool, .code = "{0} <= {1}",
   .reference = over<kAll>([](auto a, auto b) { return ref::less(a, b) || a == b; })},
  {.op = Op::isnan, .name = "isnan", .typing = kBool, .code = "{0} != {0}",
   .reference = over<kInexact>([](auto x) { return ref::is_nan(x); })},
  {.op = Op::isinf, .name = "isinf", .typing = kBool, .code = "is_infinite({0})",
   .reference = over<kInexact>([](Complex z) { return std::isinf(z.real()) || std::isinf(z.imag()); })},
  {.op = Op::isfinite, .name = "isfinite", .typing = kBool, .code = "is_finite({0})",
   .reference = over<kInexact>([](auto x) { return Scalar(x).is_finite(); })},

  {.op = Op::logical_not, .name = "logical_not", .code = "!{0}", .reference = over<kIntegers>([](auto x) { return x == 0; })},
  {.op = Op::bit_not, .name = "bit_not", .code = "~{0}", .reference = over<kIntegers>([](auto x) { return ~x; })},
  {.op = Op::bit_and, .name = "bit_and", .commutes = true, .code = "{0} & {1}",
   .reference = over<kIntegers>([](auto a, auto b) { return a & b; })},
  {.op = Op::bit_or, .name = "bit_or", .commutes = true, .code = "{0} | {1}",
   .reference = over<kIntegers>([](auto a, auto b) { return a | b; })},
  {.op = Op::bit_xor, .name = "bit_xor", .commutes = true, .code = "{0} ^ {1}",
   .reference = over<kIntegers>([](auto a, auto b) { return a ^ b; })},
  {.op = Op::shift_left, .name = "shift_left", .cost = 3,
   .reference = over<kIntegers>([](Unsigned a, Unsigned b) { return b < 64 ? a << b : 0; })},
  {.op = Op::shift_right, .name = "shift_right", .cost = 3,
   .reference = over<kIntegers>([](auto a, auto b) { return ref::shift_right(a, b); })},

  {.op = Op::philox_low, .name = "philox_low", .cost = 40, .code = "philox<false>({0}, {1}, {2})",
   .reference = over<kIntegers>([](Unsigned a, Unsigned b, Unsigned key) { return draws::philox<false>(a, b, key); })},
  {.op = Op::philox_high, .name = "philox_high", .cost = 10, .code = "philox<true>({0}, {1}, {2})",
   .reference = over<kIntegers>([](Unsigned a, Unsigned b, Unsigned key) { return draws::philox<true>(a, b, key); })},
  {.op = Op::fraction, .name = "fraction", .typing = Typing::floating, .cost = 3,
   .reference = exactly<std::uint32_t, Unsigned>([](auto bits) { return draws::fraction(bits); })},
  {.op = Op::draw_log, .name = "draw_log", .cost = 25,
   .reference = exactly<float, double>([](auto x) { return draws::draw_log(x); })},
  {.op = Op::draw_cos, .name = "draw_cos", .cost = 12,
   .reference = exactly<float, double>([](auto x) { return draws::draw_cos(x); })},
  // In a kernel, one of the user's.
  {.op = Op::formula, .name = "formula", .cost = 50, .per_lane = true, .reference = {}},

  // Kernels hold a complex number as two real ones, so the next three never reach generated code.
  {.op = Op::real, .name = "real", .typing = Typing::real, .cost = 0, .reference = over<kComplexes>([](auto z) { return z.real(); })},
  {.op = Op::imag, .name = "imag", .typing = Typing::real, .cost = 0, .reference = over<kComplexes>([](auto z) { return z.imag(); })},
  {.op = Op::complex, .name = "complex", .typing = Typing::complex, .cost = 0,
   .reference = over<kReals>([](auto re, auto im) { return Complex(re, im); })},
  {.op = Op::where, .name = "where",
   .reference = over<kAll>([](auto condition, auto a, auto b) { return convert<bool>(condition) ? a : b; })},
  {.op = Op::cast, .name = "cast", .typing = Typing::chosen, .reference = over<kAll>([](auto x) { return x; })},
};
// clang-format on

constexpr bool rows_follow_the_enum() {
  for (std::size_t i = 0; i < std::size(kOps); ++i) {
    if (kOps[i].op != static_cast<Op>(i)) return false;
  }
  return kOps[std::size(kOps) - 1].op == Op::cast;
}
static_assert(rows_follow_the_enum());

}  // namespace

bool ScalarOp::accepts(DType dtype) const {
  if (is_complex(dtype)) return reference.complexes;
  return is_floating(dtype) ? reference.reals : reference.integers;
}

DType ScalarOp::result_for(DType operand) const {
  switch (typing) {
    case Typing::boolean: return DType::boolean;
    case Typing::real: return real_dtype(operand);
    case Typing::complex: return complex_dtype(operand);
    case Typing::floating: return size_bytes(operand) == 8 ? DType::float64 : DType::float32;
    default: return operand;
  }
}

const ScalarOp& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }

}  // namespace symx
