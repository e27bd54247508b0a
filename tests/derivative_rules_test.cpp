// Every differentiable operation against finite differences, in both modes and to the second order, and its
// Jacobian against one jvp for each column.
#include "support/backend.hpp"
#include "support/finite_differences.hpp"
#include "support/operations.hpp"

/// An expression, and the inputs to differentiate it by.
#define CASE(expression, ...) c.add(#expression, expression, {__VA_ARGS__})
/// Squared, since a linear operation alone has no second derivative to get wrong. The offset keeps an
/// element of 0 from hiding its tangent.
#define LINEAR(expression, ...) c.add(#expression, square((expression) + 2), {__VA_ARGS__})

namespace tests {
namespace {

using sx::all;
using sx::Edge;
using sx::ellipsis;
using sx::keepdims;
using sx::newaxis;
using sx::none;
using sx::slice;

void add_unary(DerivativeCases& c, const Var& x, std::initializer_list<const char*> names) {
  for (const char* name : names) c.add(name, build(name, {x}), {x});
}

void add_binary(DerivativeCases& c, const Var& a, const Var& b, std::initializer_list<const char*> names) {
  for (const char* name : names) c.add(name, build(name, {a, b}), {a, b});
}

DerivativeCases real_functions() {
  DerivativeCases c;
  const Var x = c.real({9}, -3, 3), positive = c.real({9}, 0.2, 6), unit = c.real({9}, -0.9, 0.9);
  const Var above_one = c.real({9}, 1.1, 4);
  add_unary(c, x,
            {"negative", "abs",  "fabs", "sign", "square", "cbrt",    "exp",      "exp2", "expm1", "sin",
             "cos",      "atan", "sinh", "cosh", "tanh",   "asinh",   "erf",      "erfc", "floor", "ceil",
             "trunc",    "rint", "real", "imag", "conj",   "sigmoid", "softplus", "relu", "round", "arg"});
  add_unary(c, positive, {"sqrt", "rsqrt", "log", "log2", "log10"});
  add_unary(c, unit, {"log1p", "tan", "asin", "acos", "atanh", "erfinv"});
  add_unary(c, above_one, {"acosh"});
  const Var between_poles = c.input(Doubles{-3.4, -2.7, -1.2, -0.5, 0.3, 1, 2, 3.5, 6.25});
  add_unary(c, between_poles, {"lgamma", "tgamma", "digamma"});
  return c;
}

DerivativeCases real_functions_of_two() {
  DerivativeCases c;
  const Var a = c.real({9}, -3, 3), b = c.input(Doubles{-2.5, -1.3, -0.7, -0.4, 0.3, 0.6, 1.1, 1.9, 2.8});
  const Var positive = c.real({9}, 0.2, 3), low = c.real({9}, -1.5, 0), high = c.real({9}, 0, 1.5);
  const Var whole = c.input(Longs{-3, -2, -1, 0, 1, 2, 3, 4, 5});
  add_binary(c, a, b,
             {"add", "subtract", "multiply", "divide", "remainder", "fmod", "floor_divide", "atan2", "hypot",
              "copysign", "logaddexp", "minimum", "maximum", "fmin", "fmax", "complex"});
  CASE(pow(positive, a), positive, a);
  CASE(pow(positive, positive), positive);
  CASE(pow(b, whole), b);
  CASE(pow(2.5, a), a);
  for (const double power : {-2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 12.0})
    c.add("pow " + std::to_string(power), pow(b, power), {b});
  for (const double power : {-0.5, 0.5, 1.5, 2.7})
    c.add("pow " + std::to_string(power), pow(positive, power), {positive});
  CASE(1 / b, b);
  CASE(whole * a, a);
  CASE(where(a > 0, a * b, exp(b)), a, b);
  CASE(where(a > b, 3, a * a), a, b);
  LINEAR(clip(a, low, high), a, low, high);
  return c;
}

DerivativeCases complex_functions() {
  DerivativeCases c;
  // Each quadrant, inside and outside the unit circle, since a wrong branch flips a sign in only some.
  const Var z = c.input(std::vector<std::complex<double>>{{0.4, 0.3},
                                                          {-0.2, 0.6},
                                                          {-0.55, -0.35},
                                                          {0.3, -0.7},
                                                          {1.3, 0.8},
                                                          {-1.7, 0.4},
                                                          {-0.9, -1.6},
                                                          {0.6, -1.4}});
  add_unary(c, z, {"negative", "abs",   "sign",  "square", "sqrt",  "rsqrt", "exp",  "exp2", "expm1", "log",
                   "log2",     "log10", "log1p", "sin",    "cos",   "tan",   "asin", "acos", "atan",  "sinh",
                   "cosh",     "tanh",  "asinh", "acosh",  "atanh", "rint",  "relu", "arg"});
  LINEAR(real(z), z);
  LINEAR(imag(z), z);
  LINEAR(conj(z), z);
  return c;
}

DerivativeCases complex_functions_of_two() {
  DerivativeCases c;
  const Var z = c.complex({5}), w = c.complex({5}), x = c.real({5}, 0.3, 2);
  add_binary(c, z, w, {"add", "subtract", "multiply", "divide", "pow", "minimum", "maximum", "fmin", "fmax"});
  add_binary(c, z, x, {"multiply", "divide", "pow"});
  CASE(pow(x, z), x, z);
  CASE(pow(z, 3), z);
  CASE(exp(std::complex(0.0, 1.0) * x), x);
  CASE(real(z * conj(w)), z, w);
  CASE(where(real(z) > 0, z * w, x), z, w, x);
  LINEAR(clip(z, w, w + 1), z, w);
  LINEAR(cast(x, DType::complex128), x);
  LINEAR(cast(z, DType::float64), z);
  return c;
}

DerivativeCases broadcasts() {
  DerivativeCases c;
  const Var m = c.real({3, 4}), row = c.real({1, 4}), column = c.real({3, 1}, 0.5, 2), v = c.real({4});
  const Var s = c.real({}), one = c.real({1, 1});
  const Var fixed = c.fixed_input(Array(Doubles{0.3, -0.8, 0.5}, {3, 1}));
  LINEAR(row + column, row, column);
  CASE(m * one, m, one);
  CASE(v / column, v, column);
  CASE(pow(column, s), column, s);
  CASE(fixed * m * row, fixed, row);
  LINEAR(one + m, one);
  LINEAR(where(m > 0, row, s), row, s);
  LINEAR(clip(m, -column / 3, abs(s)), m, column, s);
  LINEAR(broadcast_to(row, {2, m.shape(0), 4}), row);
  LINEAR(sx::full({2, 3}, s), s);
  LINEAR(sx::full({2, 4}, v), v);
  LINEAR(linspace(s, sum(one), 5), s, one);
  LINEAR(linspace(s, 2, v.size()), s);
  LINEAR(v * v.size() + zeros_like(v) + ones_like(v), v);
  return c;
}

DerivativeCases reductions() {
  DerivativeCases c;
  const Var m = c.real({3, 4}), t = c.real({2, 3, 2}), s = c.real({}), z = c.complex({2, 3});
  LINEAR(sum(m), m);
  LINEAR(sum(t, {0, 2}, keepdims), t);
  LINEAR(sum(s), s);
  LINEAR(mean(m, 0), m);
  CASE(prod(m, 1), m);
  CASE(prod(t, {0, 2}, keepdims), t);
  LINEAR(max(m), m);
  LINEAR(max(t, {1}), t);
  LINEAR(min(t, {0, 2}, keepdims), t);
  CASE(variance(m, 1), m);
  CASE(stddev(m, 0, keepdims, 1), m);
  CASE(vector_norm(t, {0, 1}), t);
  CASE(logsumexp(m), m);
  CASE(logsumexp(t, 1, keepdims), t);
  CASE(softmax(m), m);
  CASE(log_softmax(t, 1), t);
  LINEAR(mean(z, 1), z);
  CASE(prod(z, 1), z);
  LINEAR(max(z, {1}), z);
  CASE(variance(z), z);
  CASE(vector_norm(z, 0), z);
  return c;
}

DerivativeCases running_totals() {
  DerivativeCases c;
  const Var m = c.real({3, 4}), v = c.real({5}), z = c.complex({4}), step = c.real({}), grid = c.real({4});
  const Var segments = c.input(Longs{2, 0, 2});
  LINEAR(cumsum(m), m);
  LINEAR(cumsum(m, 0), m);
  CASE(cumprod(v), v);
  CASE(cumprod(m, 0), m);
  CASE(cumprod(z), z);
  LINEAR(diff(m, 2), m);
  LINEAR(trapz(m, step, 0), m, step);
  LINEAR(trapz(m, grid), m, grid);
  LINEAR(segment_sum(m, segments, 4), m);
  const Var x = c.input(Array(Doubles{-2, -0.7, 0.1, 0.3, 1.4, 3}, {2, 3}));
  const Var points = c.input(Doubles{-1, 0, 0.5, 2});
  CASE(interp(x, points, grid), x, points, grid);
  return c;
}

DerivativeCases views() {
  DerivativeCases c;
  const Var m = c.real({3, 4}), t = c.real({2, 3, 2}), v = c.real({3}), row = c.real({1, 3});
  const Var shift = c.input(-5);
  LINEAR(reshape(m, {2, -1, 3}), m);
  LINEAR(flatten(m.T()), m);
  LINEAR(transpose(t, {1, 2, 0}), t);
  LINEAR(expand_dims(m, 1), m);
  LINEAR(squeeze(row, 0), row);
  LINEAR(flip(m, 1), m);
  LINEAR(roll(m, 1, 0), m);
  LINEAR(roll(m, shift, 1), m);
  LINEAR(roll(v, argmax(row), 0), v, row);
  LINEAR(tile(v, {2, 2}), v);
  LINEAR(diagonal(m, 1), m);
  LINEAR(diagonal(t, 0, 2, 0), t);
  LINEAR(diag(m, -1), m);
  LINEAR(diag(v, 1), v);
  LINEAR(tril(m, 1), m);
  LINEAR(triu(t), t);
  return c;
}

DerivativeCases pads_and_joins() {
  DerivativeCases c;
  const Var m = c.real({2, 3}), v = c.real({3}), row = c.real({1, 3}), nothing = c.real({2, 0});
  const Var z = c.complex({2});
  for (const Edge edge : {Edge::zero, Edge::nearest, Edge::reflect, Edge::wrap}) {
    const std::string name = "pad in mode " + std::to_string(static_cast<int>(edge));
    c.add(name, square(pad(m, {{1, 0}, {1, 2}}, edge) + 2), {m});
    c.add(name + ", wider than the array", square(pad(v, 7, edge) + 2), {v});
  }
  LINEAR(sx::concatenate({m, row, m}), m, row);
  LINEAR(sx::concatenate({sx::ones({2, 1}), nothing, m}, -1), m, nothing);
  LINEAR(sx::concatenate({z, v}), z, v);
  LINEAR(sx::stack({v, v * v, row(0)}, 1), v, row);
  return c;
}

DerivativeCases indexing() {
  DerivativeCases c;
  const Var m = c.real({3, 4}), t = c.real({2, 3, 2}), v = c.real({7}), z = c.complex({3});
  const Var k = c.input(2), i = c.input(Longs{1, -1, 0, 1}), j = c.input(Array(Longs{1, 0, 1}, {3, 1}));
  const Var along_rows = c.input(Array(Longs{3, 3, 0, 1, -1, 2}, {3, 2}));
  LINEAR(m(1, -2), m);
  LINEAR(m(all, k), m);
  LINEAR(v(slice(1, none, 2)), v);
  LINEAR(v(slice(-2, none, -3)), v);
  LINEAR(v(slice(k, 2 * k + 9)), v);
  LINEAR(v(slice(5, 2)), v);
  LINEAR(t(newaxis, ellipsis, slice(none, none, -1), 0), t);
  LINEAR(v(argmax(v)), v);
  LINEAR(v(i), v);
  LINEAR(z(i), z);
  LINEAR(m(j, i), m);
  LINEAR(m(slice(1, none), i), m);
  LINEAR(t(all, i, j), t);
  LINEAR(t(i, all, j), t);
  LINEAR(t(1, slice(none, none, 2), i), t);
  LINEAR(take(t, j, 1), t);
  LINEAR(take_along_axis(m, along_rows, 1), m);
  LINEAR(take_along_axis(m, j, 0), m);
  return c;
}

DerivativeCases updates() {
  DerivativeCases c;
  const Var m = c.real({3, 4}), v = c.real({5}), u = c.real({4}), s = c.real({}), one = c.real({1});
  const Var z = c.complex({4}), w = c.complex({4});
  const Var i = c.input(Longs{1, -1, 0, 1}), j = c.input(Longs{2, 0, 1, 2}), k = c.input(1);
  LINEAR(m.at(k).set(u), m, u);
  LINEAR(m.at(all, slice(none, none, -2)).set(one), m, one);
  LINEAR(v.at(i).set(u), v, u);
  LINEAR(v.at(i).set(s), v, s);
  LINEAR(m.at(i, j).set(u), m, u);
  LINEAR(m.at(i, slice(none, none, -1)).set(u), m, u);
  LINEAR(m.at(m > 0).set(s), m, s);
  LINEAR(v.at(slice(1, none)).set(v(slice(none, -1))), v);
  LINEAR(z.at(i).set(w), z, w);
  LINEAR(v.at(slice(k, none)).add(u), v, u);
  LINEAR(v.at(i).add(u), v, u);
  LINEAR(m.at(all, j).add(one), m, one);
  LINEAR(m.at(all, u > 0).add(s), m, s);
  LINEAR(v.at(i).max(u), v, u);
  LINEAR(v.at(i).min(u), v, u);
  LINEAR(m.at(slice(1, none)).max(u), m, u);
  LINEAR(m.at(i, j).min(s), m, s);
  LINEAR(v.at(v < 0).max(-s * s), v, s);
  return c;
}

DerivativeCases products() {
  DerivativeCases c;
  const Var v = c.real({3}), u = c.real({3}), a = c.real({2, 3}), b = c.real({3, 2}), s = c.real({});
  const Var t = c.real({2, 3, 3}), once = c.real({1, 2, 3}), deep = c.real({2, 1, 1, 3});
  const Var z = c.complex({2, 3}), w = c.complex({3, 2});
  CASE(matmul(v, u), v, u);
  CASE(matmul(a, v), a, v);
  CASE(matmul(v, b), v, b);
  CASE(matmul(a, b), a, b);
  CASE(matmul(a.T(), a), a);
  CASE(matmul(t, v), t, v);
  CASE(matmul(v, t), v, t);
  CASE(matmul(t, b), t, b);
  CASE(matmul(once, t), once, t);
  CASE(matmul(deep, t), deep, t);
  CASE(dot(s, a), s, a);
  CASE(matmul(z, w), z, w);
  CASE(matmul(z, v), z, v);
  return c;
}

DerivativeCases single_precision() {
  DerivativeCases c;
  const Var x = c.real({5}), f = c.random_input(DType::float32, {5}, 0.5, 2);
  const Var z = c.complex({5}), h = c.random_input(DType::complex64, {5}, 0.5, 1.5);
  LINEAR(cast(x, DType::float32), x);
  LINEAR(cast(f, DType::float64), f);
  LINEAR(cast(z, DType::complex64), z);
  LINEAR(cast(h, DType::complex128), h);
  LINEAR(cast(f, DType::complex128), f);
  LINEAR(cast(h, DType::float64), h);
  CASE(x * sin(f), x, f);
  CASE(pow(f, 2.5) + erf(f) + log2(f) + lgamma(f), f);
  CASE(abs(h) * f + sqrt(h), h, f);
  CASE(matmul(f, x), f, x);
  return c;
}

// More elementwise cases would fuse into kernels of over a thousand lines, which compile more slowly than
// their parts.
constexpr std::size_t kFewCases = 3;

SUITE_ON_EVERY_BACKEND(DerivativeRules);

TEST_P(DerivativeRules, RealFunctions) { real_functions().check_two_orders(kFewCases); }
TEST_P(DerivativeRules, RealFunctionsOfTwo) { real_functions_of_two().check_two_orders(kFewCases); }
TEST_P(DerivativeRules, ComplexFunctions) { complex_functions().check_two_orders(kFewCases); }
TEST_P(DerivativeRules, ComplexFunctionsOfTwo) { complex_functions_of_two().check_two_orders(kFewCases); }
TEST_P(DerivativeRules, SinglePrecision) { single_precision().check_two_orders(kFewCases, kSinglePrecision); }
TEST_P(DerivativeRules, Broadcasts) { broadcasts().check_two_orders(); }
TEST_P(DerivativeRules, Reductions) { reductions().check_two_orders(); }
TEST_P(DerivativeRules, RunningTotals) { running_totals().check_two_orders(); }
TEST_P(DerivativeRules, Views) { views().check_two_orders(); }
TEST_P(DerivativeRules, PadsAndJoins) { pads_and_joins().check_two_orders(); }
TEST_P(DerivativeRules, Indexing) { indexing().check_two_orders(); }
TEST_P(DerivativeRules, Updates) { updates().check_two_orders(); }
TEST_P(DerivativeRules, Products) { products().check_two_orders(); }

SUITE_ON_EVERY_BACKEND(BatchingRules);

TEST_P(BatchingRules, Broadcasts) { broadcasts().check_jacobians(); }
TEST_P(BatchingRules, Reductions) { reductions().check_jacobians(); }
TEST_P(BatchingRules, RunningTotals) { running_totals().check_jacobians(); }
TEST_P(BatchingRules, Views) { views().check_jacobians(); }
TEST_P(BatchingRules, PadsAndJoins) { pads_and_joins().check_jacobians(); }
TEST_P(BatchingRules, Indexing) { indexing().check_jacobians(); }
TEST_P(BatchingRules, Updates) { updates().check_jacobians(); }
TEST_P(BatchingRules, Products) { products().check_jacobians(); }

// Whichever mode a Jacobian takes, that of a vjp batches both an operation and its transpose. Compiling all
// of these would take minutes.
TEST(BatchingRulesOnHost, EveryOperationAndItsTranspose) {
  const sx::Flags interpreted("mode=reference,device=cpu");
  for (const auto make_cases :
       {real_functions, real_functions_of_two, complex_functions, complex_functions_of_two, broadcasts,
        reductions, running_totals, views, pads_and_joins, indexing, updates, products}) {
    const DerivativeCases cases = make_cases();
    cases.check_jacobians();
    cases.transposed().check_jacobians();
  }
}

}  // namespace
}  // namespace tests
