// The partial derivatives of the scalar operations.
#include "graph/transforms/partials.hpp"

#include <numbers>

#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

using std::numbers::ln10, std::numbers::ln2;
constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

Var nonzero(const Var& x) { return where(x == 0, 1, x); }

/// `f(1 - x^2)`, for an f that is a power. Complex factors stay apart, lest they overflow, and keep the signs
/// of their zeros, which choose the side of a branch cut.
template <class F>
Var of_one_less_square(const Var& x, F f) {
  if (!is_complex(x.dtype())) return f((1 - x) * (1 + x));
  return f(complex(1 - real(x), -imag(x))) * f(complex(1 + real(x), imag(x)));
}

Var arcsine_slope(const Var& x) {
  return of_one_less_square(x, [](const Var& v) { return rsqrt(v); });
}

Var area_tangent_slope(const Var& x) {
  return of_one_less_square(x, [](const Var& v) { return 1 / v; });
}

Var times_i(const Var& z) { return complex(-imag(z), real(z)); }

/// Far out the difference cancels, and its asymptotic series takes over.
Var erfcx_slope(const Var& x, const Var& y) {
  const Var is_far = x > (x.dtype() == DType::float32 ? 8 : 50);
  const Var u = 0.5 / square(where(is_far, x, 1));
  const Var series = -kErfSlope * u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u))));
  return where(is_far, series, 2 * x * y - kErfSlope);
}

/// It is all but 0 where the derivative of erfcx is about to overflow.
Var log_erfc_slope(const Var& x) {
  return where(x < (x.dtype() == DType::float32 ? -9.1 : -26.5), 0, -kErfSlope / make_map(Op::erfcx, {x}));
}

/// The factor of a function of one operand, x, whose value is y.
std::optional<Var> unary_slope(Op op, const Var& x, const Var& y) {
  switch (op) {
    case Op::abs: return sign(x);
    case Op::sqrt: return 0.5 / y;
    case Op::rsqrt: return -0.5 * y * y * y;
    case Op::cbrt: return 1 / (3 * y * y);
    case Op::exp: return y;
    case Op::exp2: return y * ln2;
    case Op::expm1: return exp(x);
    case Op::log: return 1 / x;
    case Op::log2: return (1 / ln2) / x;
    case Op::log10: return (1 / ln10) / x;
    case Op::log1p: return 1 / (1 + x);
    case Op::sigmoid: return y * sigmoid(-x);
    case Op::softplus: return sigmoid(x);
    case Op::sin: return cos(x);
    case Op::cos: return -sin(x);
    case Op::tan: return 1 + y * y;
    case Op::asin: return arcsine_slope(x);
    case Op::acos: return -arcsine_slope(x);
    case Op::atan: return is_complex(x.dtype()) ? area_tangent_slope(times_i(x)) : 1 / (1 + x * x);
    case Op::sinh: return cosh(x);
    case Op::cosh: return sinh(x);
    case Op::tanh: return (1 - y) * (1 + y);
    case Op::asinh: return is_complex(x.dtype()) ? arcsine_slope(times_i(x)) : 1 / hypot(x, 1);
    case Op::acosh: return rsqrt(x - 1) * rsqrt(x + 1);
    case Op::atanh: return area_tangent_slope(x);
    case Op::erf: return kErfSlope * exp(-(x * x));
    case Op::erfc: return -kErfSlope * exp(-(x * x));
    case Op::erfcx: return erfcx_slope(x, y);
    case Op::log_erfc: return log_erfc_slope(x);
    case Op::erfinv: return exp(y * y) / kErfSlope;
    case Op::lgamma: return digamma(x);
    case Op::tgamma: return y * digamma(x);
    case Op::digamma: return apply(Op::polygamma, {1, x});
    case Op::sign:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::rint:
    case Op::round: return std::nullopt;
    default: internal_error("a function of one operand has no derivative rule");
  }
}

/// The factor for the first operand of f(a, b), or for the second.
std::optional<Var> binary_slope(Op op, const Var& a, const Var& b, const Var& y, bool first) {
  const auto& [own, other] = first ? std::tie(a, b) : std::tie(b, a);
  switch (op) {
    case Op::multiply: return other;
    case Op::divide: return first ? 1 / b : -(y / b);
    case Op::remainder: return first ? cast(1, y.dtype()) : -floor_divide(a, b);
    case Op::fmod: return first ? cast(1, y.dtype()) : rint((y - a) / b);
    case Op::pow: return first ? scale(b, pow(a, b - 1)) : y * log(nonzero(a));
    case Op::copysign: return first ? std::optional(sign(a) * copysign(1, b)) : std::nullopt;
    case Op::hypot: return own / nonzero(y);
    // Equal infinities have no difference.
    case Op::logaddexp: return sigmoid(where((a == b) & isinf(a), 0, own - other));
    case Op::atan2: return (first ? b : -a) / nonzero(hypot(a, b)) / nonzero(hypot(a, b));
    case Op::polygamma: return first ? std::nullopt : std::optional(apply(Op::polygamma, {a + 1, b}));
    case Op::floor_divide: return std::nullopt;
    default: internal_error("a function of two operands has no derivative rule");
  }
}

/// 1 for the operand that a minimum or maximum chose, and a half for each of a tie.
Var share_of(const Var& own, const Var& other, const Var& y, bool skips_nan) {
  const Var chosen = skips_nan ? own == y : (own == y) | isnan(own);
  return where(own == other, 0.5, cast(chosen, y.dtype()));
}

}  // namespace

std::optional<Var> tangent_term(const Var& y, std::size_t k, const Var& tangent) {
  const Node& node = node_of(y);
  const Op op = node.as<Map>()->op;
  const std::span<const Var> x = node.operands;
  const auto zero = [&] { return cast(0, tangent.dtype()); };
  switch (op) {
    case Op::add: return tangent;
    case Op::subtract: return k == 0 ? tangent : -tangent;
    case Op::negate:
    case Op::real:
    case Op::imag:
    case Op::cast: return make_node(node.primitive, {tangent});
    case Op::complex: return k == 0 ? complex(tangent, zero()) : complex(zero(), tangent);
    case Op::where: return k == 1 ? where(x[0], tangent, zero()) : where(x[0], zero(), tangent);
    case Op::scale: return k == 0 ? scale(tangent, x[1]) : scale(x[0], tangent);
    case Op::fma: return k == 2 ? tangent : scale(tangent, x[1 - k]);
    case Op::minimum:
    case Op::maximum: return scale(share_of(x[k], x[1 - k], y, false), tangent);
    case Op::fmin:
    case Op::fmax: return scale(share_of(x[k], x[1 - k], y, true), tangent);
    default: break;
  }
  // The two complex functions that are not analytic.
  if (op == Op::abs && is_complex(tangent.dtype())) return real(scale(tangent, conj(sign(x[0]))));
  if (op == Op::sign && is_complex(tangent.dtype()))
    return scale(imag(scale(tangent, conj(y))), y * Complex(0, 1) / nonzero(abs(x[0])));

  const std::optional<Var> slope =
      x.size() == 1 ? unary_slope(op, x[0], y) : binary_slope(op, x[0], x[1], y, k == 0);
  return slope ? std::optional(scale(tangent, *slope)) : std::nullopt;
}

}  // namespace symx
