// The elementwise functions and operators: NumPy's typing, over the table of scalar operations.
#include "symx/ops/elementwise.hpp"

#include "graph/ops/build.hpp"
#include "symx/ops/create.hpp"

namespace symx {
namespace {

// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are whole literals
const char* name_of(Op op) { return info(op).name.data(); }

template <class... Rest>
Var call(Op op, In first, const Rest&... rest) {
  const OriginScope scope(name_of(op), first);
  return apply(op, {first.var(), rest.var()...});
}

bool is_boolean(In x) { return x.var().dtype() == DType::boolean; }

/// NumPy computes these on booleans in int8.
Var arithmetic(Op op, In a, In b) {
  const OriginScope scope(name_of(op), a);
  if (!is_boolean(a) || !is_boolean(b)) return call(op, a, b);
  return apply(op, {convert_to(a.var(), DType::int8), convert_to(b.var(), DType::int8)});
}

/// On booleans these are logic.
Var call_or(Op op, Op on_booleans, In a, In b) {
  const OriginScope scope(name_of(op), a);
  return call(is_boolean(a) && is_boolean(b) ? on_booleans : op, a, b);
}

template <class... Rest>
Var signed_arithmetic(Op op, In first, const Rest&... rest) {
  const OriginScope scope(name_of(op), first);
  if (is_boolean(first) && (is_boolean(rest) && ...)) {
    reject<TypeError>("not defined for booleans such as {}. Use ^ or !, or cast to an integer dtype.",
                      describe(first.var()));
  }
  return call(op, first, rest...);
}

Var rounded(Op op, In x) { return is_inexact(x.var().dtype()) ? call(op, x) : x.var(); }

Var truth_of(const Var& x) { return x.dtype() == DType::boolean ? x : x != 0; }

/// A number that the other side's integer dtype cannot hold keeps its own.
Var comparable(const Var& x, const Var& other) {
  return is_weak(x) && !literal_value(x)->fits(other.dtype()) ? literal(*literal_value(x)) : x;
}

/// Integers compare by value, even where no dtype holds both.
Var compare(Op op, const char* name, In left, In right) {
  const OriginScope scope(name, left);
  const Var a = comparable(left.var(), right.var());
  const Var b = comparable(right.var(), left.var());
  const DType common = common_dtype({a, b});
  if (common == DType::boolean) return arithmetic(op, a, b);
  if (!is_integer(a.dtype()) || !is_integer(b.dtype()) || is_integer(common)) return apply(op, {a, b});
  const Var bitwise = apply(op, {cast(a, DType::uint64), cast(b, DType::uint64)});
  const Var negative = (is_signed(a.dtype()) ? a : b) < 0;
  const bool holds_if_negative = op == Op::not_equal || (op != Op::equal && is_signed(a.dtype()));
  return holds_if_negative ? negative | bitwise : (!negative) & bitwise;
}

}  // namespace

Var operator+(In a, In b) { return call_or(Op::add, Op::bit_or, a, b); }
Var operator-(In a, In b) { return signed_arithmetic(Op::subtract, a, b); }
Var operator*(In a, In b) { return call_or(Op::multiply, Op::bit_and, a, b); }
Var operator/(In a, In b) { return call(Op::divide, a, b); }
Var operator%(In a, In b) { return arithmetic(Op::remainder, a, b); }
Var operator-(In x) { return signed_arithmetic(Op::negate, x); }
Var operator~(In x) { return call(is_boolean(x) ? Op::logical_not : Op::bit_not, x); }
Var operator&(In a, In b) { return call(Op::bit_and, a, b); }
Var operator|(In a, In b) { return call(Op::bit_or, a, b); }
Var operator^(In a, In b) { return call(Op::bit_xor, a, b); }
Var operator<<(In a, In b) { return arithmetic(Op::shift_left, a, b); }
Var operator>>(In a, In b) { return arithmetic(Op::shift_right, a, b); }
Var operator==(In a, In b) { return compare(Op::equal, "equal", a, b); }
Var operator!=(In a, In b) { return compare(Op::not_equal, "not_equal", a, b); }
Var operator<(In a, In b) { return compare(Op::less, "less", a, b); }
Var operator<=(In a, In b) { return compare(Op::less_equal, "less_equal", a, b); }
Var operator>(In a, In b) { return compare(Op::less, "greater", b, a); }
Var operator>=(In a, In b) { return compare(Op::less_equal, "greater_equal", b, a); }

Var operator!(In x) {
  const OriginScope scope("logical_not", x);
  return ~truth_of(x.var());
}

Var operator&&(In a, In b) {
  const OriginScope scope("logical_and", a);
  return truth_of(a.var()) & truth_of(b.var());
}

Var operator||(In a, In b) {
  const OriginScope scope("logical_or", a);
  return truth_of(a.var()) | truth_of(b.var());
}

Var& Var::operator+=(In other) & {
  return *this = detail::Operand(*this, other.location().file, other.location().line) + other;
}
Var& Var::operator-=(In other) & {
  return *this = detail::Operand(*this, other.location().file, other.location().line) - other;
}
Var& Var::operator*=(In other) & {
  return *this = detail::Operand(*this, other.location().file, other.location().line) * other;
}
Var& Var::operator/=(In other) & {
  return *this = detail::Operand(*this, other.location().file, other.location().line) / other;
}

Var sqrt(In x) { return call(Op::sqrt, x); }
Var rsqrt(In x) { return call(Op::rsqrt, x); }
Var cbrt(In x) { return call(Op::cbrt, x); }
Var exp(In x) { return call(Op::exp, x); }
Var exp2(In x) { return call(Op::exp2, x); }
Var expm1(In x) { return call(Op::expm1, x); }
Var log(In x) { return call(Op::log, x); }
Var log2(In x) { return call(Op::log2, x); }
Var log10(In x) { return call(Op::log10, x); }
Var log1p(In x) { return call(Op::log1p, x); }
Var sin(In x) { return call(Op::sin, x); }
Var cos(In x) { return call(Op::cos, x); }
Var tan(In x) { return call(Op::tan, x); }
Var asin(In x) { return call(Op::asin, x); }
Var acos(In x) { return call(Op::acos, x); }
Var atan(In x) { return call(Op::atan, x); }
Var sinh(In x) { return call(Op::sinh, x); }
Var cosh(In x) { return call(Op::cosh, x); }
Var tanh(In x) { return call(Op::tanh, x); }
Var asinh(In x) { return call(Op::asinh, x); }
Var acosh(In x) { return call(Op::acosh, x); }
Var atanh(In x) { return call(Op::atanh, x); }
Var erf(In x) { return call(Op::erf, x); }
Var erfc(In x) { return call(Op::erfc, x); }
Var erfinv(In x) { return call(Op::erfinv, x); }
Var lgamma(In x) { return call(Op::lgamma, x); }
Var tgamma(In x) { return call(Op::tgamma, x); }
Var digamma(In x) { return call(Op::digamma, x); }
Var rint(In x) { return call(Op::rint, x); }
Var sigmoid(In x) { return call(Op::sigmoid, x); }
Var softplus(In x) { return call(Op::softplus, x); }

Var floor(In x) { return rounded(Op::floor, x); }
Var ceil(In x) { return rounded(Op::ceil, x); }
Var trunc(In x) { return rounded(Op::trunc, x); }
Var round(In x) { return rounded(Op::round, x); }
Var isnan(In x) { return call(Op::isnan, x); }
Var isinf(In x) { return call(Op::isinf, x); }
Var isfinite(In x) { return call(Op::isfinite, x); }
Var abs(In x) { return is_boolean(x) ? x.var() : call(Op::abs, x); }
Var sign(In x) { return signed_arithmetic(Op::sign, x); }

Var atan2(In y, In x) { return call(Op::atan2, y, x); }
Var hypot(In a, In b) { return call(Op::hypot, a, b); }
Var copysign(In a, In b) { return call(Op::copysign, a, b); }
Var logaddexp(In a, In b) { return call(Op::logaddexp, a, b); }
Var fmod(In a, In b) { return arithmetic(Op::fmod, a, b); }
Var floor_divide(In a, In b) { return arithmetic(Op::floor_divide, a, b); }
Var minimum(In a, In b) { return call_or(Op::minimum, Op::bit_and, a, b); }
Var maximum(In a, In b) { return call_or(Op::maximum, Op::bit_or, a, b); }
Var fmin(In a, In b) { return call_or(Op::fmin, Op::bit_and, a, b); }
Var fmax(In a, In b) { return call_or(Op::fmax, Op::bit_or, a, b); }

Var pow(In base, In exponent) {
  const OriginScope scope("pow", base);
  const Var& power = exponent.var();
  if (is_weak(power) && literal_value(power)->as<double>() < 0 &&
      is_integer(common_dtype({base.var(), power}))) {
    // Generic code writes pow(T(2), -3), and numbers alone may behave as in Python.
    if (is_weak(base.var())) return apply(Op::pow, {base.var(), power * 1.0});
    reject<ValueError>(
        "the integers of {} cannot be raised to a negative power. Cast them to a floating dtype.",
        describe(base.var()));
  }
  return arithmetic(Op::pow, base, exponent);
}

Var fabs(In x) {
  const OriginScope scope("fabs", x);
  if (is_complex(x.var().dtype())) reject<TypeError>("{} is complex. Use abs.", describe(x.var()));
  return abs(is_inexact(x.var().dtype()) ? x.var() : x.var() * 1.0);
}

Var square(In x) {
  const OriginScope scope("square", x);
  return arithmetic(Op::multiply, x, x);
}

Var relu(In x) {
  const OriginScope scope("relu", x);
  return maximum(x, 0);
}

Var clip(In x, In low, In high) {
  const OriginScope scope("clip", x);
  if (is_weak(x.var()) && is_weak(low.var()) && is_weak(high.var())) return minimum(maximum(x, low), high);
  return minimum(maximum(convert_to(x.var(), common_dtype({x.var(), low.var(), high.var()})), low), high);
}

Var real(In x) { return is_complex(x.var().dtype()) ? call(Op::real, x) : x.var(); }

Var imag(In x) {
  const OriginScope scope("imag", x);
  return is_complex(x.var().dtype()) ? call(Op::imag, x) : zeros_like(x);
}

Var conj(In x) {
  const OriginScope scope("conj", x);
  return is_complex(x.var().dtype()) ? complex(real(x), -imag(x)) : x.var();
}

Var arg(In x) {
  const OriginScope scope("arg", x);
  return is_complex(x.var().dtype()) ? atan2(imag(x), real(x)) : atan2(0, x);
}

Var complex(In re, In im) { return call(Op::complex, re, im); }

Var where(In condition, In if_true, In if_false) {
  const OriginScope scope("where", condition);
  const DType dtype = common_dtype({if_true.var(), if_false.var()});
  return make_map(Op::where, {convert_to(condition.var(), DType::boolean), convert_to(if_true.var(), dtype),
                              convert_to(if_false.var(), dtype)});
}

Var cast(In x, DType dtype) {
  const OriginScope scope("cast", x);
  static_cast<void>(kind_of(dtype));  // rejects what is no DType
  return is_weak(x.var()) ? literal(literal_value(x.var())->cast(dtype)) : convert_to(x.var(), dtype);
}

}  // namespace symx
