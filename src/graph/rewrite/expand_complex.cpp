// Complex functions as formulas in real ones, so that the back ends need no complex arithmetic.
// The branch cuts are those of C: the sign of a zero chooses the side. The inverse functions follow Kahan,
// "Branch cuts for complex elementary functions" (1987).
#include <cmath>
#include <numbers>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/passes.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

struct Parts {
  Var re;
  Var im;
};

Parts parts_of(const Var& z) { return {real(z), imag(z)}; }
Var whole(const Parts& z) { return complex(z.re, z.im); }
Parts times_i(const Parts& z) { return {-z.im, z.re}; }
Parts over_i(const Parts& z) { return {z.im, -z.re}; }
Parts choose(const Var& condition, const Parts& a, const Parts& b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

/// A product in which an exact zero stays zero, even against an overflow.
Var unless_zero(const Var& factor, const Var& large) {
  return where(factor == 0, factor * sign(large), factor * large);
}

Var is_nan(const Parts& z) { return isnan(z.re) | isnan(z.im); }
Var is_equal(const Parts& a, const Parts& b) { return (a.re == b.re) & (a.im == b.im); }
Var is_less(const Parts& a, const Parts& b) {
  return ((a.re < b.re) & !(isnan(a.im) | isnan(b.im))) | ((a.re == b.re) & (a.im < b.im));
}

/// Smith's method, which does not square the divisor.
Parts quotient(const Parts& a, const Parts& b) {
  const Var wide = abs(b.re) >= abs(b.im);
  const Parts top = choose(wide, a, over_i(a));
  const Parts bottom = choose(wide, b, over_i(b));
  const Var ratio = where(bottom.im == 0, bottom.im, bottom.im / bottom.re);
  const Var scale = bottom.re + bottom.im * ratio;
  return {(top.re + top.im * ratio) / scale, (top.im - top.re * ratio) / scale};
}

Parts reciprocal(const Parts& z) { return quotient({cast(1, z.re.dtype()), cast(0, z.re.dtype())}, z); }

Parts square_root(const Parts& z) {
  const Var larger = sqrt(0.5 * abs(z.re) + hypot(0.5 * z.re, 0.5 * z.im));
  const Var smaller = where(larger == 0, 0, 0.5 * abs(z.im) / larger);
  return {where(z.re >= 0, larger, smaller), copysign(where(z.re >= 0, smaller, larger), z.im)};
}

Parts polar(const Var& radius, const Var& angle) {
  return {radius * cos(angle), unless_zero(sin(angle), radius)};
}

Parts logarithm(const Parts& z) {
  // Near the unit circle the modulus rounds to 1, and the answer is in what it lost.
  const Var larger = maximum(abs(z.re), abs(z.im));
  const Var smaller = minimum(abs(z.re), abs(z.im));
  const Var near_one = 0.5 * log1p((larger - 1) * (larger + 1) + smaller * smaller);
  return {where((larger > 0.5) & (larger < 2), near_one, log(hypot(z.re, z.im))), atan2(z.im, z.re)};
}

Parts scaled(const Parts& z, double factor) { return {z.re * factor, z.im * factor}; }

Parts log_one_plus(const Parts& z) {
  const Parts far = logarithm({1 + z.re, z.im});
  const Var small = maximum(abs(z.re), abs(z.im)) < 0.5;
  return {where(small, 0.5 * log1p(z.re * (2 + z.re) + z.im * z.im), far.re), far.im};
}

Parts exp_minus_one(const Parts& z) {
  return {expm1(z.re) * cos(z.im) - 2 * square(sin(0.5 * z.im)), unless_zero(sin(z.im), exp(z.re))};
}

Parts hyperbolic_sine(const Parts& z) { return {sinh(z.re) * cos(z.im), unless_zero(sin(z.im), cosh(z.re))}; }
Parts hyperbolic_cosine(const Parts& z) {
  return {cosh(z.re) * cos(z.im), unless_zero(sin(z.im), sinh(z.re))};
}

Parts hyperbolic_tangent(const Parts& z) {
  const Var x = clip(z.re, -22, 22);  // beyond which the real part is 1 in double precision
  const Var denominator = square(sinh(x)) + square(cos(z.im));
  return {sinh(x) * cosh(x) / denominator, sin(z.im) * cos(z.im) / denominator};
}

Parts arc_sine(const Parts& z) {
  const Parts a = square_root({1 - z.re, -z.im});
  const Parts b = square_root({1 + z.re, z.im});
  return {atan2(z.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re)};
}

Parts arc_cosine(const Parts& z) {
  const Parts a = square_root({1 - z.re, -z.im});
  const Parts b = square_root({1 + z.re, z.im});
  return {2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re)};
}

Parts area_cosine(const Parts& z) {
  const Parts a = square_root({z.re - 1, z.im});
  const Parts b = square_root({z.re + 1, z.im});
  return {asinh(a.re * b.re + a.im * b.im), 2 * atan2(a.im, b.re)};
}

Parts area_tangent(const Parts& z) {
  const Var x = abs(z.re);
  const Var distance = hypot(1 - x, z.im);
  return {copysign(0.25 * log1p(4 * (x / distance) / distance), z.re),
          0.5 * atan2(z.im, 0.5 * ((1 - x) * (1 + x) - z.im * z.im))};
}

/// Small whole exponents multiply, as in NumPy, so that i^2 is exactly -1.
std::optional<Var> whole_power(const Var& base, const Var& exponent) {
  const Complex value = literal_value(exponent) != nullptr ? literal_value(exponent)->as<Complex>() : 0;
  if (value == 0.0 || value != std::round(value.real()) || std::abs(value) >= 100) return std::nullopt;
  const Var power = repeated_product(base, static_cast<std::int64_t>(std::abs(value)));
  return value.real() > 0 ? power : whole(reciprocal(parts_of(power)));
}

Var power(const Var& base, const Var& exponent) {
  if (std::optional<Var> product = whole_power(base, exponent)) return *product;
  // The exponential magnifies the error of its argument, so that is formed in double precision.
  const Parts z{cast(real(base), DType::float64), cast(imag(base), DType::float64)};
  const Parts w = parts_of(exponent);
  const Parts logged = logarithm(z);
  const Parts general = polar(exp(w.re * logged.re - w.im * logged.im), w.re * logged.im + w.im * logged.re);
  const Var at_zero = where(w.re > 0, 0.0, NAN);
  const Parts result =
      choose(is_equal(w, {0, 0}), {1, 0}, choose(is_equal(z, {0, 0}), {at_zero, at_zero}, general));
  const DType part = real_dtype(base.dtype());
  return complex(cast(result.re, part), cast(result.im, part));
}

Var expand_cast(const Var& x, DType dtype) {
  if (dtype == DType::boolean) return (real(x) != 0) | (imag(x) != 0);
  if (!is_complex(dtype)) return cast(real(x), dtype);
  const DType part = real_dtype(dtype);
  return complex(cast(real(x), part), is_complex(x.dtype()) ? cast(imag(x), part) : cast(0, part));
}

std::optional<Var> expand_unary(Op op, const Parts& z) {
  switch (op) {
    case Op::negate: return whole({-z.re, -z.im});
    case Op::abs: return hypot(z.re, z.im);
    case Op::sign:
      return whole(choose(is_equal(z, {0, 0}), {0, 0}, {z.re / hypot(z.re, z.im), z.im / hypot(z.re, z.im)}));
    case Op::rint: return whole({rint(z.re), rint(z.im)});
    case Op::isnan: return is_nan(z);
    case Op::isinf: return isinf(z.re) | isinf(z.im);
    case Op::isfinite: return isfinite(z.re) & isfinite(z.im);
    case Op::sqrt: return whole(square_root(z));
    case Op::rsqrt: return whole(reciprocal(square_root(z)));
    case Op::exp: return whole(polar(exp(z.re), z.im));
    case Op::exp2: return whole(polar(exp2(z.re), z.im * std::numbers::ln2));
    case Op::expm1: return whole(exp_minus_one(z));
    case Op::log: return whole(logarithm(z));
    case Op::log2: return whole(scaled(logarithm(z), std::numbers::log2e));
    case Op::log10: return whole(scaled(logarithm(z), std::numbers::log10e));
    case Op::log1p: return whole(log_one_plus(z));
    case Op::sinh: return whole(hyperbolic_sine(z));
    case Op::cosh: return whole(hyperbolic_cosine(z));
    case Op::tanh: return whole(hyperbolic_tangent(z));
    case Op::sin: return whole(over_i(hyperbolic_sine(times_i(z))));
    case Op::cos: return whole(hyperbolic_cosine(times_i(z)));
    case Op::tan: return whole(over_i(hyperbolic_tangent(times_i(z))));
    case Op::asin: return whole(arc_sine(z));
    case Op::acos: return whole(arc_cosine(z));
    case Op::atan: return whole(over_i(area_tangent(times_i(z))));
    case Op::asinh: return whole(times_i(arc_sine(over_i(z))));
    case Op::acosh: return whole(area_cosine(z));
    case Op::atanh: return whole(area_tangent(z));
    default: return std::nullopt;
  }
}

std::optional<Var> expand_binary(Op op, const Var& left, const Var& right) {
  const Parts a = parts_of(left);
  const Parts b = parts_of(right);
  switch (op) {
    case Op::subtract: return whole({a.re - b.re, a.im - b.im});
    case Op::divide: return whole(quotient(a, b));
    case Op::scale: return where(is_equal(a, {0, 0}), left, left * right);
    case Op::pow: return power(left, right);
    case Op::equal: return is_equal(a, b);
    case Op::not_equal: return !is_equal(a, b);
    case Op::less: return is_less(a, b);
    case Op::less_equal: return is_less(a, b) | is_equal(a, b);
    case Op::minimum: return where(is_less(a, b) | is_nan(a), left, right);
    case Op::maximum: return where(is_less(b, a) | is_nan(a), left, right);
    case Op::fmin: return where(is_less(a, b) | is_nan(b), left, right);
    case Op::fmax: return where(is_less(b, a) | is_nan(b), left, right);
    default: return std::nullopt;
  }
}

}  // namespace

Vars expand_complex(const Vars& roots) {
  return Walk(roots).transform([](const Var& old, Vars operands) {
    const Node& node = node_of(old);
    const auto* map = node.as<Map>();
    std::optional<Var> expanded;
    if (map != nullptr && map->op == Op::cast &&
        (is_complex(node.dtype) || is_complex(operands[0].dtype()))) {
      expanded = expand_cast(operands[0], node.dtype);
    } else if (map != nullptr && is_complex(operands[0].dtype())) {
      expanded = operands.size() == 1 ? expand_unary(map->op, parts_of(operands[0]))
                                      : expand_binary(map->op, operands[0], operands[1]);
    }
    return expanded ? *expanded : with_operands(old, std::move(operands));
  });
}

}  // namespace symx
