// The values of derivatives where finite differences cannot tell: at ties, zeros, NaN, extreme arguments and
// high orders. The long constants are mpmath's.
#include <algorithm>
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"

namespace tests {
namespace {

using Complexes = std::vector<std::complex<double>>;
using sx::all;
using sx::keepdims;
using sx::newaxis;
using sx::detail::Location;

constexpr Tolerance kRounding{.relative = 1e-14};

// These two agree for an elementwise y.
Var reverse(const Var& y, const Var& x, int order = 1) {
  return order == 0 ? y : reverse(sx::vjp({y}, {x}, {1})[0], x, order - 1);
}

Var forward(const Var& y, const Var& x, int order = 1) {
  return order == 0 ? y : forward(sx::jvp({y}, {x}, {1})[0], x, order - 1);
}

/// An elementwise y's derivatives from the first order up, in each mode and in a mix of the two.
void expect_slopes(Batch& batch, const Var& y, const Var& x, const std::vector<Array>& orders,
                   Tolerance tolerance = kRounding, Location location = Location::here()) {
  for (int order = 1; order <= std::ssize(orders); ++order) {
    const auto expect = [&](const char* mode, const Var& slope) {
      batch.label("order " + std::to_string(order) + ", " + mode);
      batch.expect(slope, orders[order - 1], tolerance, location);
    };
    expect("reverse", reverse(y, x, order));
    expect("forward", forward(y, x, order));
    if (order == 1) continue;
    expect("forward over reverse", forward(reverse(y, x, order - 1), x));
    expect("reverse over forward", reverse(forward(y, x, order - 1), x));
  }
  batch.label("");
}

SUITE_ON_EVERY_BACKEND(DerivativeValues);

TEST_P(DerivativeValues, TiesShareEqually) {
  Batch batch;
  const Var m = batch.input(Array(Doubles{4, 4, 1, 4, 2, 2, 2, 2}, {2, 4})),
            t = batch.input(counting({2, 4}));
  const auto matrix = [](const Doubles& values) { return Array(values, {2, 4}); };
  const double third = 1.0 / 3;
  batch.expect(grad(max(m), m), matrix({third, third, 0, third, 0, 0, 0, 0}), kRounding);
  batch.expect(grad(sum(min(m, {1})), m), matrix({0, 0, 1, 0, 0.25, 0.25, 0.25, 0.25}));
  batch.expect(sx::jvp({max(m, {1})}, {m}, {t})[0], Doubles{4 * third, 5.5}, kRounding);

  const Var x = batch.input(Doubles{-1, 0, 1, 2}), one = batch.input(1.0);
  expect_slopes(batch, maximum(x, one), x, {Doubles{0, 0, 0.5, 1}});
  expect_slopes(batch, fmin(one, x), x, {Doubles{1, 1, 0.5, 0}});
  expect_slopes(batch, minimum(x, x), x, {Doubles{1, 1, 1, 1}});
  expect_slopes(batch, relu(x), x, {Doubles{0, 0.5, 1, 1}});
  expect_slopes(batch, clip(x, -1, 1), x, {Doubles{0.5, 1, 0.5, 0}});
  batch.expect(grad(sum(maximum(x, one)), one), 2.5);

  const Var values = batch.input(Doubles{1, 1, 5, 5, -4}), i = batch.input(Longs{2, 2, 0, 0, 3});
  const Var raised = x.at(i).max(values);
  batch.expect(grad(sum(raised), x), Doubles{0, 1, third, 1}, kRounding);
  batch.expect(grad(sum(raised), values), Doubles{third, third, 0.5, 0.5, 0}, kRounding);
  batch.expect(sx::jvp({x.at(i).min(values)}, {values}, {3})[0], Doubles{0, 0, 2, 3}, kRounding);
  batch.check();
}

TEST_P(DerivativeValues, GoToTheOperandThatSurvives) {
  Batch batch;
  const Var x = batch.input(Doubles{1, kNan}), y = batch.input(Doubles{kNan, 2});
  expect_slopes(batch, fmax(x, y), x, {Doubles{1, 0}});
  expect_slopes(batch, fmin(x, y), y, {Doubles{0, 1}});
  const Var v = batch.input(Doubles{0, 0, 0}), values = batch.input(Doubles{7, 7, 7, 7}),
            i = batch.input(Longs{1, 0, -2, 1});
  batch.expect(grad(sum(v.at(i).set(values)), values), Doubles{0, 1, 0, 1});
  batch.expect(grad(sum(v.at(i).set(values)), v), Doubles{0, 0, 1});
  batch.check();
}

/// The derivative of the product of a row's first `count` elements by each of the positions in `by`.
double product_derivative(const Doubles& row, int count, const std::vector<int>& by) {
  if (std::ranges::max(by) >= count) return 0;
  double product = 1;
  for (int i = 0; i < count; ++i) {
    const auto times = std::ranges::count(by, i);
    product *= times == 0 ? row[i] : times == 1 ? 1 : 0;
  }
  return product;
}

TEST_P(DerivativeValues, ProductsAreExactAtZeros) {
  constexpr int kLength = 5;
  const Var x = sx::vector<double>("x"), t = sx::vector<double>("t");
  const Doubles tangent{1, -2, 3, 5, -7};
  for (const bool running : {false, true}) {
    const Var cost = running ? sum(cumprod(x)) : prod(x);
    const Var g = grad(cost, x), slope = sx::jvp({cost}, {x}, {t})[0];
    const auto f = sx::function({x, t}, {g, slope, hessian(cost, x), grad(dot(g, t), x), grad(slope, x),
                                         sx::jvp({slope}, {x}, {t})[0]});
    for (int zeros = 0; zeros < 1 << kLength; ++zeros) {
      SCOPED_TRACE(testing::Message()
                   << (running ? "cumprod" : "prod") << " with zeros at the bits of " << zeros);
      Doubles row{2, -3, 0.5, 4, -1.5};
      for (int i = 0; i < kLength; ++i) row[i] = (zeros >> i & 1) != 0 ? 0 : row[i];
      const auto derivative = [&](const std::vector<int>& by) {
        double total = 0;
        for (int count = running ? 1 : kLength; count <= kLength; ++count)
          total += product_derivative(row, count, by);
        return total;
      };
      Doubles first, second, second_along(kLength);
      double along = 0, along_twice = 0;
      for (int i = 0; i < kLength; ++i) {
        along += first.emplace_back(derivative({i})) * tangent[i];
        for (int j = 0; j < kLength; ++j)
          second_along[i] += second.emplace_back(derivative({i, j})) * tangent[j];
        along_twice += second_along[i] * tangent[i];
      }
      const std::vector<Doubles> wanted{first, {along}, second, second_along, second_along, {along_twice}};
      const sx::Outputs out = f(row, tangent);
      for (std::size_t k = 0; k < wanted.size(); ++k)
        EXPECT_TRUE(holds(out[k], wanted[k], {.absolute = 1e-12})) << "output " << k;
    }
  }
}

TEST_P(DerivativeValues, ProductsAtZerosKeepToTheirAxes) {
  Batch batch;
  const Var m = batch.input(Array(Doubles{2, 0, 3, 0, 0, 5}, {2, 3})),
            tiny = batch.input(Doubles{1e-200, 1e-200, 2});
  const auto matrix = [](const Doubles& values) { return Array(values, {2, 3}); };
  batch.expect(grad(sum(prod(m, 1)), m), matrix({0, 6, 0, 0, 0, 0}));
  batch.expect(grad(sum(prod(m, 0)), m), matrix({0, 0, 5, 2, 0, 3}));
  batch.expect(grad(prod(m + 0.5 * (m == 0) * sx::arange(3)), m), matrix({0, 0, 0, 7.5, 0, 0}));
  batch.expect(grad(sum(cumprod(m, 0)), m), matrix({1, 1, 6, 2, 0, 3}));
  // The product itself underflows.
  batch.expect(grad(prod(tiny), tiny), Doubles{2e-200, 2e-200, 0}, kRounding);
  batch.check();
}

TEST_P(DerivativeValues, PowersAreFiniteAtZero) {
  Batch batch;
  const Var x = batch.input(Doubles{0, 0, 0, 0}), p = batch.input(Doubles{0, 1, 2, 3}),
            n = batch.input(Longs{0, 1, 2, 3});
  const std::vector<Array> orders{Doubles{0, 1, 0, 0}, Doubles{0, 0, 2, 0}, Doubles{0, 0, 0, 6}};
  expect_slopes(batch, pow(x, p), x, orders);
  expect_slopes(batch, pow(x, n), x, orders);
  expect_slopes(batch, pow(x, p + 0.5), p, {Doubles{0, 0, 0, 0}, Doubles{0, 0, 0, 0}});
  const Var s = batch.input(0.0), negative = batch.input(-2.0);
  expect_slopes(batch, pow(s, 0), s, {0.0, 0.0});
  expect_slopes(batch, pow(s, 1), s, {1.0, 0.0});
  expect_slopes(batch, pow(s, 2), s, {0.0, 2.0, 0.0});
  expect_slopes(batch, pow(s, 2.5), s, {0.0, 0.0});
  expect_slopes(batch, pow(negative, 3), negative, {12.0, -12.0});
  const Var z = batch.input(Complexes(4));
  batch.expect(forward(pow(z, p), z), Complexes{0, 1, 0, 0}, kRounding);
  batch.check();
}

TEST_P(DerivativeValues, MagnitudesAreLevelAtZero) {
  Batch batch;
  const Var x = batch.input(Doubles{0, 0, -3}), y = batch.input(Doubles{0, 2, 4}),
            origin = batch.input(Doubles{0, 0});
  const Var z = batch.input(Complexes{0, {3, -4}});
  expect_slopes(batch, abs(x), x, {Doubles{0, 0, -1}, Doubles{0, 0, 0}});
  expect_slopes(batch, hypot(x, y), x, {Doubles{0, 0, -0.6}});
  expect_slopes(batch, hypot(x, y), y, {Doubles{0, 1, 0.8}});
  expect_slopes(batch, x / (y + 1), y, {Doubles{0, 0, 0.12}});
  batch.expect(grad(sum(abs(z)), z), Complexes{0, {0.6, -0.8}}, kRounding);
  batch.expect(forward(abs(z), z), Doubles{0, 0.6}, kRounding);
  batch.expect(grad(vector_norm(origin), origin), Doubles{0, 0});
  batch.check();
}

TEST_P(DerivativeValues, AnUnselectedBranchContributesNothing) {
  Batch batch;
  const Var x = batch.input(Doubles{-1, 0, 4}), a = batch.input(3.0),
            column = batch.input(Array(Doubles{1, 2}, {2, 1}));
  const std::vector<Array> of_root{Doubles{0, 0, 0.25}, Doubles{0, 0, -1.0 / 32}};
  expect_slopes(batch, where(x > 0, sqrt(x), 0), x, of_root);
  expect_slopes(batch, where(x <= 0, 7, sqrt(x)), x, of_root);
  expect_slopes(batch, where(x > 0, exp(0.5 * log(x)), 0), x, of_root);
  expect_slopes(batch, where(x >= 0, where(x == 0, 1, sqrt(x)), 2), x, of_root);
  expect_slopes(batch, flip(where(flip(x, 0) > 0, flip(sqrt(x), 0), 0), 0), x, of_root);
  expect_slopes(batch, flatten(where(x(all, newaxis) > 0, reshape(sqrt(x), {1, 3}).T(), 0)), x, of_root);
  expect_slopes(batch, where(x > 0, x * log(x), 0), x,
                {Doubles{0, 0, std::log(4.0) + 1}, Doubles{0, 0, 0.25}});
  expect_slopes(batch, where(x == 0, x, 1 / x), x, {Doubles{-1, 1, -1.0 / 16}, Doubles{-2, 0, 1.0 / 32}});
  expect_slopes(batch, where(x > 0, sqrt(x), sqrt(1 - 3 * x)), x,
                {Doubles{-0.75, -1.5, 0.25}, Doubles{-9.0 / 32, -2.25, -1.0 / 32}});
  expect_slopes(
      batch, where(x > 0, x * x * log(x), 0), x,
      {Doubles{0, 0, 8 * std::log(4.0) + 4}, Doubles{0, 0, 2 * std::log(4.0) + 3}, Doubles{0, 0, 0.5}});
  expect_slopes(batch, where(x > 0, pow(x, x / 8), 0), x, {Doubles{0, 0, (std::log(4.0) + 1) / 4}});
  expect_slopes(batch, sqrt(x).at(x <= 0).set(0), x, of_root);
  expect_slopes(batch, where(x == 0, 0, real(1 / complex(x, x))), x,
                {Doubles{-0.5, 0, -1.0 / 32}, Doubles{-1, 0, 1.0 / 64}});
  const Var root = sqrt(x);
  expect_slopes(batch, where(x > 0, root, 0) + where(x > 1, root * root, 0), x,
                {Doubles{0, 0, 1.25}, Doubles{0, 0, -1.0 / 32}});
  expect_slopes(batch, sum(where(x > 0, a * a * sqrt(x), 0)), a, {12.0, 4.0});
  batch.expect(grad(sum(where(x > 0, column * sqrt(x), 0)), x), Doubles{0, 0, 0.75}, kRounding);
  batch.expect(grad(sum(where(x > 0, column * sqrt(x), 0)), column), Array(Doubles{2, 2}, {2, 1}));
  batch.expect(hessian(sum(where(x > 0, sqrt(x), 0)), x),
               Array(Doubles{0, 0, 0, 0, 0, 0, 0, 0, -1.0 / 32}, {3, 3}), kRounding);
  batch.check();
}

TEST_P(DerivativeValues, ASelectedBranchKeepsItsNan) {
  Batch batch;
  const Var x = batch.input(Doubles{-1, 0, 4});
  expect_slopes(batch, where(x < 1, sqrt(x), 0), x, {Doubles{kNan, kInf, 0}});
  batch.check();
}

TEST_P(DerivativeValues, HoldToTheFourthOrder) {
  Batch batch;
  const Var x = batch.input(0.5);
  const double s = std::sin(0.5), c = std::cos(0.5), g = std::exp(-0.25), t = std::tanh(0.5), u = 1 - t * t;
  const Tolerance close{.relative = 1e-13};
  expect_slopes(batch, pow(x, 4), x, {0.5, 3.0, 12.0, 24.0, 0.0});
  expect_slopes(batch, sin(x), x, {c, -s, -c, s});
  expect_slopes(batch, log(x), x, {2.0, -4.0, 16.0, -96.0});
  expect_slopes(batch, exp(-x * x), x, {-g, -g, 5 * g, g}, close);
  expect_slopes(batch, tanh(x), x, {u, -2 * t * u, u * (6 * t * t - 2), 8 * t * u * (2 - 3 * t * t)}, close);
  expect_slopes(batch, prod(x + sx::arange(4) - 0.5), x, {6.0, 22.0, 36.0, 24.0}, close);
  batch.check();
}

TEST_P(DerivativeValues, OfTheGammaFunctionsHoldToTheFourthOrder) {
  Batch batch;
  const Var x = batch.input(Doubles{0.03125, 0.75, 3.5, 40, -0.25, -2.625, -30.375});
  const std::vector<Doubles> polygamma{
      {-32.526953288606118, -1.0858608797864722, 1.1031566406452432, 3.6763273740348431, 2.9141391202135278,
       -0.15766205280814324, 4.7312807808950658},
      {1025.5728544782377, 2.5418796476716065, 0.33035775610023486, 0.025315103841291028, 18.541879647671606,
       11.245600574166867, 11.530574972173613},
      {-65538.212736402745, -5.3026332163376396, -0.1082040516417274, -0.00064082027183529859,
       122.69736678366236, -30.193457161527258, 30.092488364266355},
      {6291461.7723523499, 19.7633125348506, 0.070305848817252051, 3.24414001515635e-5, 1555.7633125348506,
       345.66253623451899, 345.72491222733971}};
  expect_slopes(batch, lgamma(x), x, {polygamma.begin(), polygamma.end()}, {.relative = 1e-13});
  const Var narrow = cast(x, DType::float32), y = batch.input(Doubles{0.75, -2.625});
  batch.expect(cast(reverse(digamma(narrow), narrow, 2), DType::float64), polygamma[2], {.relative = 1e-5});
  batch.expect(forward(tgamma(y), y, 3), Doubles{-18.213795032858862, 31.578710318138553},
               {.relative = 1e-13});
  batch.expect(reverse(tgamma(y), y, 4), Doubles{99.93445638713315, -663.08910515309854},
               {.relative = 1e-13});
  batch.check();
}

TEST_P(DerivativeValues, OfTheLogarithmOfErfcHoldInBothTails) {
  // Far out it is -x^2 - log(x) and a constant, but for a term of -1 / (2 x^2).
  Batch batch;
  const Var x = batch.input(Doubles{-1000, -30, 1e3, 1e8}), single = batch.input(Floats{-11, 1e3, 1e4});
  expect_slopes(batch, log(erfc(x)), x,
                {Doubles{0, 0, -2e3 - 1e-3 + 1e-9, -2e8 - 1e-8}, Doubles{0, 0, -2 + 1e-6 - 3e-12, -2}},
                {.relative = 1e-14});
  expect_slopes(batch, log(erfc(single)), single, {Floats{0, -2e3 - 1e-3, -2e4}, Floats{0, -2 + 1e-6, -2}},
                {.relative = 2e-6});
  batch.check();
}

TEST_P(DerivativeValues, OfComplexInverseFunctionsKeepToTheirSideOfACutAndToTheirRange) {
  const double slope = 1 / std::sqrt(3.0);
  Batch batch;
  const auto along_real = [&](const Var& y, const Var& z) { return sx::jvp({y}, {z}, {1})[0]; };
  const Var z = batch.input(Complexes{{2, 0.0}, {2, -0.0}, {-2, 0.0}, {-2, -0.0}});
  batch.expect(along_real(asin(z), z), Complexes{{0, slope}, {0, -slope}, {0, -slope}, {0, slope}},
               kRounding);
  batch.expect(along_real(acos(z), z), Complexes{{0, -slope}, {0, slope}, {0, slope}, {0, -slope}},
               kRounding);
  const Var w = batch.input(Complexes{{0.0, -2}, {-0.0, -2}});
  batch.expect(along_real(asinh(w), w), Complexes{{0, slope}, {0, -slope}}, kRounding);
  const Var far = batch.input(Complexes{{1e200, 1e200}});
  batch.expect(along_real(asinh(far), far) * 1e200, Complexes{{0.5, -0.5}}, kRounding);
  batch.expect(along_real(atan(far) + atanh(far), far), Complexes{0});
  batch.expect(real(atan(batch.input(Complexes{1e308}))), Doubles{std::acos(0.0)}, kRounding);
  batch.check();
}

TEST_P(DerivativeValues, OfScalarFormulasAreStable) {
  Batch batch;
  const Var x = batch.input(Doubles{-800, -40, 0, 40, 800});
  const double tail = std::exp(-40.0);
  const Doubles rising{0, tail, 0.5, 1, 1}, falling{1, 1, 0.5, tail, 0}, bump{0, tail, 0.25, tail, 0};
  const Doubles dip{0, -tail, -0.25, -tail, 0};
  // A sigmoid's slope s * (1 - s) is accurate only on the scale of 1.
  const Tolerance close{.relative = 1e-14, .absolute = 1e-16};
  expect_slopes(batch, log(1 + exp(x)), x, {rising, bump}, close);
  expect_slopes(batch, log1p(exp(x)), x, {rising, bump}, close);
  expect_slopes(batch, softplus(x), x, {rising, bump}, close);
  expect_slopes(batch, logaddexp(x, 0), x, {rising, bump}, close);
  expect_slopes(batch, 1 / (1 + exp(-x)), x, {bump}, close);
  expect_slopes(batch, log(1 / (1 + exp(-x))), x, {falling, dip}, close);
  expect_slopes(batch, log(sigmoid(x)), x, {falling, dip}, close);
  expect_slopes(batch, -log(1 - sigmoid(x)), x, {rising, bump}, close);
  const Var p = 1 / (1 + exp(-x)), label = batch.input(Doubles{1, 1, 0, 0, 0});
  expect_slopes(batch, -label * log(p) - (1 - label) * log(1 - p), x, {Doubles{-1, -1, 0.5, 1, 1}, bump},
                close);

  const Var y = batch.input(Doubles{-30, 0.5, 5, 30, 1000});
  const Doubles slopes{0, -1.8327056412986984, -10.192700054863682, -60.033296398756228, -2000.000999999};
  expect_slopes(batch, log(erfc(y)), y, {slopes}, {.relative = 1e-12});
  expect_slopes(batch, log(1 - erf(y)), y, {slopes}, {.relative = 1e-12});
  // This is a difference of terms of size y^2.
  batch.expect(reverse(log(erfc(y)), y, 2),
               Doubles{0, -1.526104326349375, -1.9641338597812809, -1.9988925755438381, -1.999999000003},
               {.relative = 1e-8});
  const Var narrow = batch.input(Floats{-200, 0, 200});
  expect_slopes(batch, log(1 + exp(narrow)), narrow, {Floats{0, 0.5, 1}});
  batch.check();
}

TEST_P(DerivativeValues, OfSoftmaxFormulasAreStable) {
  Batch batch;
  const Var x = batch.input(Doubles{1000, 1000, -1000}), masked = batch.input(Doubles{0, -kInf, 0});
  const Tolerance close{.absolute = 1e-13};
  const Var total = log(sum(exp(x))), p = exp(x) / sum(exp(x));
  batch.expect(grad(total, x), Doubles{0.5, 0.5, 0}, close);
  batch.expect(sx::jvp({total}, {x}, {sx::arange(3.0)})[0], 0.5, close);
  batch.expect(hessian(total, x), Array(Doubles{0.25, -0.25, 0, -0.25, 0.25, 0, 0, 0, 0}, {3, 3}), close);
  batch.expect(grad(p(0), x), Doubles{0.25, -0.25, 0}, close);
  batch.expect(grad(-log(p(2)), x), Doubles{0.5, 0.5, -1}, close);
  batch.expect(grad(-log(softmax(x))(2), x), Doubles{0.5, 0.5, -1}, close);
  batch.expect(grad(logsumexp(masked), masked), Doubles{0.5, 0, 0.5}, close);
  batch.expect(grad(log_softmax(masked)(0), masked), Doubles{0.5, 0, -0.5}, close);

  const Var scores = batch.input(Array(Doubles{0, 2000, 0, -900, -900, -3000}, {2, 3})),
            labels = batch.input(Longs{0, 2});
  const Array wanted(Doubles{-0.5, 0.5, 0, 0.25, 0.25, -0.5}, {2, 3});
  const Var rows = sx::arange(labels.size());
  for (const Var& q : {exp(scores) / sum(exp(scores), 1, keepdims), softmax(scores)}) {
    batch.expect(grad(-mean(log(q(rows, labels))), scores), wanted, close);
    batch.expect(grad(-mean(log(q)(rows, labels)), scores), wanted, close);
    batch.expect(grad(-mean(log(q.T()(labels, rows))), scores), wanted, close);
    batch.expect(grad(-mean(log(take_along_axis(q, labels(all, newaxis), 1))), scores), wanted, close);
    batch.expect(grad(-mean(sum(one_hot(labels, 3) * log(q), 1)), scores), wanted, close);
  }
  batch.check();
}

}  // namespace
}  // namespace tests
