// What derivatives are taken with respect to, and the dtypes, shapes and errors that come back.
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/operations.hpp"

namespace tests {
namespace {

using Complexes = std::vector<std::complex<double>>;
using sx::slice;

constexpr Tolerance kRounding{.relative = 1e-14};

SUITE_ON_EVERY_BACKEND(Derivatives);

TEST_P(Derivatives, TakeIntermediatesAsVariables) {
  Batch batch;
  const Var x = batch.input(Doubles{2, -3});
  const Var h = x * x, twin = x * x, first = x(0), wide = broadcast_to(x, {3, 2});
  const Var cost = sum(h * h + 5 * h * x);
  batch.expect(grad(cost, h), Doubles{18, 3});
  batch.expect(sx::jvp({cost}, {h}, {x})[0], 18.0 * 2 - 3 * 3);
  batch.expect(grad(sum(3 * h + 7 * twin), h), Doubles{3, 3});
  batch.expect(grad(sum(3 * h + 7 * twin), twin), Doubles{7, 7});
  batch.expect(grad(first * x(0) * x(1), first), -6.0);
  batch.expect(grad(sum(wide * x), wide), Array(Doubles{2, -3, 2, -3, 2, -3}, {3, 2}));
  batch.expect(grad(cost, cost), 1.0);
  batch.expect(grad(sum(grad(cost, h)), h), Doubles{2, 2});
  const Var table = sx::constant(Doubles{1, 4});
  batch.expect(grad(sum(table * table * x), table), Doubles{4, -24});
  batch.check();
}

TEST_P(Derivatives, TakeIntermediatesThatTheOptimiserWouldRemove) {
  Batch batch;
  const Var x = batch.input(Doubles{0, std::log(3.0)});
  const Var same_value = x * 1, negated = -x, power = exp(x), total = sum(power), p = power / total;
  batch.expect(grad(sum(3 * same_value + x), same_value), Doubles{3, 3});
  batch.expect(grad(sum(-negated), negated), Doubles{-1, -1});
  batch.expect(grad(sum(log(1 + power)), power), Doubles{0.5, 0.25}, kRounding);
  batch.expect(grad(log(total), total), 0.25, kRounding);
  batch.expect(grad(-log(p(0)), p), Doubles{-4, 0}, kRounding);
  const sx::Vars both = grad(sum(log(1 + power)), {x, power});
  batch.expect(both[0], Doubles{0.5, 0.75}, kRounding);
  batch.expect(both[1], Doubles{0.5, 0.25}, kRounding);
  const Var slope = grad(sum(log(1 + power)), power);
  batch.expect(grad(sum(slope), x), Doubles{-0.25, -0.1875}, kRounding);
  batch.check();
}

TEST_P(Derivatives, FlowThroughOneVariableToAnother) {
  Batch batch;
  const Var x = batch.input(2.0);
  const Var h = x * x;
  const Var cost = h * h + 5 * x;
  for (const bool upstream_first : {true, false}) {
    const sx::Vars g = upstream_first ? grad(cost, {x, h}) : grad(cost, {h, x});
    batch.expect(g[upstream_first ? 0 : 1], 37.0);
    batch.expect(g[upstream_first ? 1 : 0], 8.0);
  }
  batch.expect(sx::jvp({cost}, {x, h}, {1.0, 10.0})[0], 37.0 + 80);
  const sx::Vars twice = grad(cost, {x, x});
  ASSERT_EQ(twice.size(), 2U);
  batch.expect(twice[0], 37.0);
  batch.expect(twice[1], 37.0);
  batch.expect(sx::jvp({cost}, {x, x}, {1.0, 10.0})[0], 37.0 * 11);
  batch.expect(sx::vjp({cost, h, cost}, {x}, {1.0, 100.0, 2.0})[0], 37.0 * 3 + 400);
  batch.check();
}

TEST_P(Derivatives, TrainAListOfSharedVariables) {
  const std::vector<sx::Shared> parameters{sx::shared(Floats{1, 2}), sx::shared(0.5F)};
  const Var x = sx::vector<float>("x");
  const sx::Vars g = grad(square(dot(parameters[0], x) + parameters[1]), parameters);
  ASSERT_EQ(g.size(), 2U);
  sx::Options options;
  for (std::size_t i = 0; i < g.size(); ++i)
    options.updates.emplace_back(parameters[i], parameters[i] - g[i] / 8);
  const auto step = sx::function({x}, {}, options);
  step(Floats{1, 1});
  EXPECT_TRUE(matches(parameters[0].get_value(), Floats{0.125F, 1.125F}));
  EXPECT_TRUE(matches(parameters[1].get_value(), -0.375F));
  step(Floats{1, 1});
  EXPECT_TRUE(matches(parameters[1].get_value(), -0.59375F));
}

TEST_P(Derivatives, AreZeroWhereNothingFlows) {
  Batch batch;
  const Var x = batch.input(Doubles{1.5, -2.5}), other = batch.input(Floats{1, 2, 3});
  for (const Var& y : {stop_gradient(x), floor(x), sign(x), cast(x > 0, DType::float64), 1.0 * argmax(x),
                       1.0 * cast(x, DType::int32), 1.0 * x.size(), ones_like(x)}) {
    batch.expect(grad(sum(y), x), Doubles{0, 0});
    batch.expect(sx::jvp({sum(y)}, {x}, {x})[0], 0.0);
  }
  batch.expect(stop_gradient(x), Doubles{1.5, -2.5});
  batch.expect(grad(sum(x * x * stop_gradient(x)), x), Doubles{4.5, 12.5});
  batch.expect(grad(sum(grad(sum(x * x * stop_gradient(x)), x)), x), Doubles{3, -5});
  batch.expect(sx::jvp({x}, {other}, {other})[0], Doubles{0, 0});
  batch.expect(sx::vjp({x}, {other}, {x})[0], Floats{0, 0, 0});
  const sx::Flags lenient("on_disconnected=zero");
  const sx::Vars g = grad(sum(x), {other, x, x(0)});
  batch.expect(g[0], Floats{0, 0, 0});
  batch.expect(g[1], Doubles{1, 1});
  batch.expect(g[2], 0.0);
  batch.check();
}

TEST_P(Derivatives, HaveTheirVariablesDType) {
  Batch batch;
  const Var narrow = batch.input(Floats{1, 2}), wide = batch.input(Doubles{3, 4}),
            whole = batch.input(Longs{5, 6});
  const Var z = batch.input(std::vector<std::complex<float>>{{1, 2}, {3, -4}});
  const sx::Vars g = grad(sum(narrow * wide * whole), {narrow, wide});
  batch.expect(g[0], Floats{15, 24});
  batch.expect(g[1], Doubles{5, 12});
  batch.expect(grad(sum(cast(wide, DType::float32) * narrow), wide), Doubles{1, 2});
  batch.expect(grad(sum(imag(z * narrow)), narrow), Floats{2, -4});
  batch.expect(grad(sum(real(z) * wide + 7 * imag(z)), z), std::vector<std::complex<float>>{{3, 7}, {4, 7}});
  batch.expect(sx::jvp({narrow * wide}, {narrow}, {1})[0], Doubles{3, 4});
  batch.expect(sx::jvp({narrow * narrow}, {narrow}, {0.5})[0], Floats{1, 2});
  batch.expect(sx::vjp({narrow * narrow}, {narrow}, {0.5})[0], Floats{1, 2});
  batch.check();
}

TEST_P(Derivatives, OfComplexVariablesPointUphill) {
  Batch batch;
  const Var z = batch.input(Complexes{{3, 4}, {-1, 2}});
  const std::complex<double> i(0, 1);
  batch.expect(grad(sum(real(z * conj(z))), z), Complexes{{6, 8}, {-2, 4}});
  batch.expect(grad(sum(real(z * z)), z), Complexes{{6, -8}, {-2, -4}});
  batch.expect(grad(sum(imag(z * z)), z), Complexes{{8, 6}, {4, -2}});
  batch.expect(sx::jvp({z * z}, {z}, {i})[0], Complexes{{-8, 6}, {-4, -2}});
  batch.expect(sx::vjp({z * z}, {z}, {i})[0], Complexes{{8, 6}, {4, -2}});
  batch.check();
}

TEST_P(Derivatives, HaveTheShapeThatTheirVariableHasAtTheCall) {
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b");
  const sx::Vars g = grad(sum(a * b), {a, b});
  const auto f = sx::function({a, b}, {g[0], g[1], sx::jvp({a + b}, {a}, {a})[0]});
  const auto filled = [](const Shape& shape, double value) {
    return Array(Doubles(size_of(shape), value), shape);
  };
  for (const auto& [left, right] : std::vector<std::pair<Shape, Shape>>{
           {{2, 3}, {2, 3}}, {{1, 3}, {2, 1}}, {{2, 3}, {1, 1}}, {{1, 3}, {0, 3}}, {{2, 0}, {1, 1}}}) {
    SCOPED_TRACE(to_string(left) + " with " + to_string(right));
    const Shape both = *broadcast_shapes(left, right);
    const auto uses = [&](const Shape& shape) { return 1.0 * size_of(both) / size_of(shape); };
    const sx::Outputs out = f(filled(left, 2), filled(right, 5));
    EXPECT_TRUE(matches(out[0], filled(left, 5 * uses(left))));
    EXPECT_TRUE(matches(out[1], filled(right, 2 * uses(right))));
    EXPECT_TRUE(matches(out[2], filled(both, 2)));
  }
}

TEST_P(Derivatives, BroadcastTangentsAndCotangents) {
  Batch batch;
  const Var m = batch.input(counting({2, 3})), row = batch.input(Doubles{1, 10, 100}),
            one = batch.input(Doubles{2});
  batch.expect(sx::jvp({sum(m, 0)}, {m}, {row})[0], Doubles{2, 20, 200});
  batch.expect(sx::jvp({m.T()}, {m}, {one})[0], Array(Doubles(6, 2), {3, 2}));
  batch.expect(sx::vjp({m * row}, {row}, {one})[0], Doubles{6, 10, 14});
  batch.expect(sx::vjp({m + row}, {row}, {row})[0], Doubles{2, 20, 200});
  batch.check();
  for (const Var& too_wide : {sx::jvp({one * 2}, {one}, {row})[0], sx::vjp({one * 2}, {one}, {row})[0]})
    EXPECT_ERROR(ShapeError, sx::function({one, row}, too_wide)(Doubles{1}, Doubles{1, 2}));
}

TEST_P(Derivatives, PassThroughEmptyArrays) {
  Batch batch;
  const Array no_rows = Array::zeros({0, 3}, DType::float64);
  const Var x = batch.input(Doubles{}), m = batch.input(no_rows), v = batch.input(Doubles{1, 2, 3}),
            i = batch.input(Longs{});
  for (const Var& y : {exp(x), prod(x), cumsum(x), cumprod(x), softmax(x), flip(x, 0), pad(x, 1), x(i),
                       sx::concatenate({x, v}), v.at(i).set(x)}) {
    batch.expect(grad(sum(y), x), Doubles{});
    batch.expect(sx::jvp({sum(y)}, {x}, {x})[0], 0.0);
  }
  for (const Var& y : {m * v, matmul(m, v), v(i), v(slice(2, 1))})
    batch.expect(grad(sum(y), v), Doubles{0, 0, 0});
  batch.expect(grad(sum(matmul(m.T(), m)), m), no_rows);
  batch.expect(grad(sum(max(m, {1})), m), no_rows);
  batch.expect(grad(sum(v.at(i).set(x)), v), Doubles{1, 1, 1});
  batch.check();
}

TEST_P(Derivatives, HoldAtSizesThatNeedBlasAndManyBlocks) {
  constexpr int kRows = 130, kInner = 70, kColumns = 50, kLength = 100'000;
  Batch batch;
  const Var a = batch.input(counting({2, kRows, kInner})), b = batch.input(counting({kInner, kColumns}));
  Doubles row_sums, column_sums;
  for (int k = 0; k < 2 * kRows * kInner; ++k)
    row_sums.push_back(kColumns * (k % kInner * kColumns + (kColumns - 1) / 2.0));
  for (int k = 0; k < kInner * kColumns; ++k) {
    const int column = k / kColumns;
    column_sums.push_back(2 * kRows * (column + kInner * (2 * kRows - 1) / 2.0));
  }
  const sx::Vars g = grad(sum(matmul(a, b)), {a, b});
  batch.expect(g[0], Array(row_sums, {2, kRows, kInner}));
  batch.expect(g[1], Array(column_sums, {kInner, kColumns}));

  const Var ones = batch.input(Doubles(kLength, 1)), few = batch.input(Doubles(4));
  Doubles countdown;
  for (int k = kLength; k > 0; --k) countdown.push_back(k);
  batch.expect(grad(sum(cumsum(ones)), ones), countdown);
  batch.expect(grad(sum(cumprod(ones)), ones), countdown);
  batch.expect(grad(prod(ones), ones), Doubles(kLength, 1));
  batch.expect(grad(sum(few(sx::arange(ones.size()) % 4)), few), Doubles(4, kLength / 4.0));
  batch.check();
}

TEST_P(Derivatives, KeepTheChecksOfTheirValue) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y"), i = sx::vector<std::int64_t>("i");
  EXPECT_ERROR(ShapeError, sx::function({x, y}, grad(sum(x + y), x))(Doubles{1, 2}, Doubles{1, 2, 3}));
  const auto scatter = sx::function({x, i}, grad(sum(x(i)), x));
  EXPECT_ERROR(IndexError, scatter(Doubles{1, 2}, Longs{0, 2}));
  EXPECT_TRUE(matches(scatter(Doubles{1, 2}, Longs{-2, 0}), Doubles{2, 0}));
}

TEST_P(Derivatives, FollowClampedIndices) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3}), i = batch.input(Longs{7, -9, 2, -2});
  batch.expect(grad(sum(x(i)), x), Doubles{1, 1, 2});
  batch.expect(sx::jvp({x(i)}, {x}, {x})[0], Doubles{3, 1, 3, 2});
  batch.check("bounds=clamp");
}

TEST_P(Derivatives, TakeGivensForInputsAndIntermediates) {
  const Var x = sx::vector<double>("x"), z = sx::vector<double>("z");
  const Var h = x * x + x;
  const Var g = grad(sum(h * h), x);
  EXPECT_TRUE(
      matches(sx::function({z}, g, {.givens = {{x, z(slice(1, 3))}}})(Doubles{9, 1, 2}), Doubles{12, 60}));
  EXPECT_TRUE(
      matches(sx::function({x, z}, g, {.givens = {{h, z}}})(Doubles{1, 2}, Doubles{5, 7}), Doubles{30, 70}));
}

TEST_P(Derivatives, TakeGivensAroundAStabilisedFormulaButNotInsideIt) {
  const Var x = sx::vector<double>("x"), z = sx::vector<double>("z");
  const Var h = x + x * x;
  const Var power = exp(h).named("power");
  const Var y = log(1 + power);
  const Var g = grad(sum(y), x);
  EXPECT_TRUE(matches(sx::function({x, z}, g, {.givens = {{h, z}}})(Doubles{1, 2}, Doubles{800, 0}),
                      Doubles{3, 2.5}));
  EXPECT_ERROR(ValueError, sx::function({x, z}, g, {.givens = {{power, z}}}), "power");
  EXPECT_TRUE(
      holds(sx::function({z}, y, {.givens = {{power, z}}})(Doubles{1}), Doubles{std::log(2.0)}, kRounding));
}

TEST(DerivativeTypes, SinglePrecisionStaysSingle) {
  const Var x = sx::vector<float>("x");
  for (const char* name :
       {"sqrt", "cbrt", "exp2", "log10", "asin", "erf", "erfinv", "tgamma", "digamma", "relu"}) {
    const Var y = build(name, {x});
    EXPECT_EQ(grad(sum(grad(sum(y), x)), x).dtype(), DType::float32) << name;
    EXPECT_EQ(sx::jvp({y}, {x}, {x})[0].dtype(), DType::float32) << name;
  }
  for (const Var& y : {max(x), mean(x), prod(x), variance(x), cumprod(x), pow(x, 3), pow(2, x)})
    EXPECT_EQ(sx::jvp({y}, {x}, {x})[0].dtype(), DType::float32);
}

TEST(DerivativeErrors, TheCostMustBeARealScalar) {
  const Var x = sx::vector<double>("x");
  EXPECT_ERROR(TypeError, grad(x, x), "grad", "derivative_test.cpp:");
  EXPECT_ERROR(TypeError, grad(sum(x, 0, sx::keepdims), x));
  EXPECT_ERROR(TypeError, grad(sum(complex(x, x)), x));
  EXPECT_ERROR(TypeError, hessian(x, x));
}

TEST(DerivativeErrors, AVariableMustBeFloatingOrComplex) {
  const Var n = sx::vector<int>("counts"), mask = sx::vector<bool>("mask");
  const Var y = 0.5 * n * mask;
  EXPECT_ERROR(TypeError, grad(sum(y), n), "counts", "int32", "derivative_test.cpp:");
  EXPECT_ERROR(TypeError, grad(sum(y), mask), "mask");
  EXPECT_ERROR(TypeError, sx::jvp({y}, {n}, {n}), "counts");
  EXPECT_ERROR(TypeError, sx::vjp({y}, {n}, {y}), "counts");
  EXPECT_ERROR(TypeError, jacobian(y, n), "counts");
}

TEST(DerivativeErrors, AVariableMustBeInTheCostsGraph) {
  const Var x = sx::vector<double>("x"), stranger = sx::vector<double>("stranger");
  EXPECT_ERROR(ValueError, grad(sum(x), stranger), "stranger", "on_disconnected", "derivative_test.cpp:");
  EXPECT_ERROR(ValueError, grad(sum(x), {x, stranger}), "stranger");
  EXPECT_ERROR(ValueError, grad(x(0), x(0)));
  EXPECT_ERROR(ValueError, grad(sum(exp(x)), exp(x)));
  EXPECT_ERROR(ValueError, grad(sum(x), sx::shared(1.0, "weight")), "weight");
}

TEST(DerivativeErrors, TangentsAndCotangentsMustFit) {
  const Var x = sx::input(DType::float64, {3}, "x"), longer = sx::input(DType::float64, {4});
  EXPECT_ERROR(TypeError, sx::jvp({x}, {x}, {}), "tangent");
  EXPECT_ERROR(TypeError, sx::vjp({x}, {x}, {x, x}), "cotangent");
  EXPECT_ERROR(ShapeError, sx::jvp({x * x}, {x}, {longer}), "derivative_test.cpp:");
  EXPECT_ERROR(ShapeError, sx::vjp({x * x}, {x}, {longer}), "derivative_test.cpp:");
  EXPECT_ERROR(TypeError, sx::jvp({x * x}, {x}, {complex(x, x)}));
}

}  // namespace
}  // namespace tests
