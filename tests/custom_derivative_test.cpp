// Derivatives that the user supplies, and verify_grad, which checks them.
#include "support/backend.hpp"
#include "support/batch.hpp"

namespace tests {
namespace {

using Complexes = std::vector<std::complex<double>>;
using sx::Vars;

/// An elementwise `value` of x whose slope, a function of the result, is given as a jvp rule or a vjp rule.
Var with_rule(bool as_jvp, const Var& value, const Var& x, const std::function<Var(const Var&)>& slope) {
  if (as_jvp) return custom_jvp(value, {x}, [&](const Var& y, const Vars& t) { return slope(y) * t[0]; });
  return custom_vjp(value, {x}, [&](const Var& y, const Var& g) { return Vars{conj(slope(y)) * g}; });
}

Var with_slope(bool as_jvp, const Var& value, const Var& x, const Var& slope) {
  return with_rule(as_jvp, value, x, [&](const Var&) { return slope; });
}

Var forward(const Var& y, const Var& x) { return sx::jvp({y}, {x}, {1})[0]; }
Var reverse(const Var& y, const Var& x) { return grad(sum(y), x); }

// The rules are wrong on purpose, so that the true derivative cannot pass for them.
SUITE_ON_EVERY_BACKEND(CustomDerivatives);

TEST_P(CustomDerivatives, ServeBothModesToAnyOrder) {
  for (const bool as_jvp : {true, false}) {
    SCOPED_TRACE(as_jvp ? "custom_jvp" : "custom_vjp");
    Batch batch;
    const Var x = batch.input(Doubles{2, 3});
    const Var y = with_slope(as_jvp, x * x, x, x * x * x);
    const Var own = with_rule(as_jvp, x * x, x, [](const Var& result) { return 3 * result; });
    batch.expect(y, Doubles{4, 9});
    batch.expect(reverse(y * y + x, x), Doubles{65, 487});
    for (const auto inner : {forward, reverse}) {
      batch.expect(inner(y, x), Doubles{8, 27});
      batch.expect(inner(own, x), Doubles{12, 27});
      for (const auto outer : {forward, reverse}) {
        batch.expect(outer(inner(y, x), x), Doubles{12, 27});
        batch.expect(outer(inner(own, x), x), Doubles{36, 81});
        batch.expect(outer(outer(inner(own, x), x), x), Doubles{108, 243});
      }
    }
    batch.expect(reverse(y * y, y), Doubles{8, 18});
    batch.expect(jacobian(y * x(0), x), Array(Doubles{20, 0, 9, 54}, {2, 2}));
    batch.expect(hessian(sum(own), x), Array(Doubles{36, 0, 0, 81}, {2, 2}));
    batch.expect(reverse(with_slope(as_jvp, y + 1, y, 10), x), Doubles{80, 270});
    batch.expect(reverse(with_slope(as_jvp, rint(x / 4), x, 1), x), Doubles{1, 1});
    batch.check();
  }
}

TEST_P(CustomDerivatives, MayMixElementsOfSeveralInputs) {
  Batch batch;
  const Var a = batch.input(Array(Doubles{1, 2, 3, 4, 5, 6}, {2, 3})), v = batch.input(Doubles{1, 0, -1});
  const Var value = matmul(a, v);
  const Var by_jvp = custom_jvp(
      value, {a, v}, [&](const Var&, const Vars& t) { return 2 * matmul(t[0], v) + 10 * matmul(a, t[1]); });
  const Var by_vjp = custom_vjp(value, {a, v}, [&](const Var&, const Var& g) {
    return Vars{2 * g(sx::all, sx::newaxis) * v, 10 * matmul(g, a)};
  });
  for (const Var& y : {by_jvp, by_vjp}) {
    const Vars g = grad(y(0) + 3 * y(1), {a, v});
    batch.expect(g[0], Array(Doubles{2, 0, -2, 6, 0, -6}, {2, 3}));
    batch.expect(g[1], Doubles{130, 170, 210});
    batch.expect(sx::jvp({y}, {a, v}, {a, 1})[0], Doubles{56, 146});
    batch.expect(sx::jvp({y}, {a}, {a})[0], Doubles{-4, -4});
    batch.expect(jacobian(y, v), Array(Doubles{10, 20, 30, 40, 50, 60}, {2, 3}));
  }
  batch.check();
}

TEST_P(CustomDerivatives, TakeComplexValuesAndIndices) {
  Batch batch;
  const Var z = batch.input(Complexes{{1, 2}}), x = batch.input(Doubles{1, 2, 3}),
            i = batch.input(Longs{2, 2});
  for (const bool as_jvp : {true, false}) {
    const Var y = with_slope(as_jvp, z * z, z, 3 * z);
    batch.expect(forward(y, z), Complexes{{3, 6}});
    batch.expect(reverse(real(y), z), Complexes{{3, -6}});
  }
  const Var picked = custom_jvp(x(i), {x}, [&](const Var&, const Vars& t) { return 5 * t[0](i); });
  batch.expect(reverse(picked, x), Doubles{0, 0, 10});
  batch.check();
}

TEST_P(CustomDerivatives, AreNotStabilisedAway) {
  Batch batch;
  const Var x = batch.input(Doubles{0, 0});
  for (const bool as_jvp : {true, false}) {
    const Var y = log(1 + with_slope(as_jvp, exp(x), x, 6));
    for (const auto mode : {forward, reverse}) batch.expect(mode(y, x), Doubles{3, 3});
  }
  batch.check();
}

TEST_P(CustomDerivatives, ElementwiseJvpRulesRespectAnUnselectedBranch) {
  Batch batch;
  const Var x = batch.input(Doubles{-1, 4});
  const Var root =
      custom_jvp(sqrt(x), {x}, [](const Var& result, const Vars& t) { return t[0] * (1 / result); });
  for (const auto mode : {forward, reverse}) batch.expect(mode(where(x > 0, root, 0), x), Doubles{0, 0.5});
  batch.check();
}

TEST_P(CustomDerivatives, FollowGivens) {
  const Var x = sx::vector<double>("x"), scale = sx::scalar<double>("scale"), z = sx::vector<double>("z");
  for (const bool as_jvp : {true, false}) {
    const Var y = with_rule(as_jvp, x * x, x, [&](const Var& result) { return scale * result + x; });
    const auto f =
        sx::function({z}, {y, reverse(y, x), forward(y, x)}, {.givens = {{x, z + 1}, {scale, 10}}});
    const sx::Outputs out = f(Doubles{1, 2});
    EXPECT_TRUE(matches(out[0], Doubles{4, 9}));
    EXPECT_TRUE(matches(out[1], Doubles{42, 93}));
    EXPECT_TRUE(matches(out[2], Doubles{42, 93}));
  }
}

TEST_P(CustomDerivatives, ThatAreNotLinearServeOnlyTheirOwnMode) {
  Batch batch;
  const Var x = batch.input(Doubles{-3, 0.25, 2});
  const Var clipped = custom_vjp(x, {x}, [](const Var&, const Var& g) { return Vars{clip(g, -1, 1)}; });
  const Var squared = custom_jvp(x, {x}, [](const Var&, const Vars& t) { return t[0] * t[0]; });
  batch.expect(reverse(clipped * clipped, x), Doubles{-1, 0.5, 1});
  batch.expect(reverse(clipped * clipped + 5 * x, x), Doubles{4, 5.5, 6});
  batch.expect(sx::jvp({squared}, {x}, {x})[0], Doubles{9, 0.0625, 4});
  batch.check();
  EXPECT_ERROR(ValueError, forward(clipped, x), "linear");
  EXPECT_ERROR(ValueError, reverse(squared, x), "linear");
}

TEST_P(CustomDerivatives, LeaveOtherVariablesAlone) {
  for (const bool as_jvp : {true, false}) {
    Batch batch;
    const Var x = batch.input(2.0), w = batch.input(3.0);
    const Var y = with_slope(as_jvp, x * w, x, 10 * w);
    batch.expect(reverse(y, x), 30.0);
    batch.expect(reverse(with_slope(as_jvp, x * stop_gradient(w), x, w) * w, w), 6.0);
    batch.check();
    EXPECT_ERROR(ValueError, reverse(y, w), "inputs");
    EXPECT_ERROR(ValueError, forward(y, w), "inputs");
    const Var h = 2 * x;
    EXPECT_ERROR(ValueError, reverse(with_slope(as_jvp, h * x, h, x), x), "inputs");
  }
}

TEST(CustomDerivativeRules, RunOnceWhereTheyAreGiven) {
  const Var x = sx::vector<double>("x");
  for (const bool as_jvp : {true, false}) {
    int runs = 0;
    const Var y = with_rule(as_jvp, exp(x), x, [&](const Var& result) {
      ++runs;
      return result;
    });
    EXPECT_EQ(runs, 1);
    static_cast<void>(forward(hessian(sum(y), x), x));
    EXPECT_EQ(runs, 1);
  }
}

TEST(CustomDerivativeRules, MustFitTheirInputs) {
  const Var x = sx::vector<double>("x");
  const auto too_many = [](const Var&, const Var& g) { return Vars{g, g}; };
  const auto too_deep = [](const Var&, const Vars& t) { return expand_dims(t[0], 0); };
  EXPECT_ERROR(ValueError, custom_vjp(2 * x, {x}, too_many), "custom_vjp", "2 cotangents");
  EXPECT_ERROR(TypeError, custom_jvp(2 * x, {x}, too_deep), "custom_jvp", "rank 2");
}

SUITE_ON_EVERY_BACKEND(VerifyGrad);

TEST_P(VerifyGrad, AcceptsRightDerivatives) {
  const Var m = sx::matrix<double>("m"), v = sx::vector<double>("v"), i = sx::vector<std::int64_t>("i");
  const auto bias = sx::shared(0.5);
  const Var y = with_slope(true, exp(v), v, exp(v));
  EXPECT_LT(verify_grad(tanh(matmul(m, y) / 9 + bias)(i), {m, i, v},
                        {counting({2, 3}), Longs{1, 1, 0}, Doubles{0.3, -1.2, 0.1}}),
            1e-8);
  const Var z = sx::vector<std::complex<double>>("z"), narrow = sx::vector<float>("narrow");
  EXPECT_LT(verify_grad(z * z * conj(z), {z}, {Complexes{{1, 2}, {-0.5, 0.25}}}), 1e-8);
  EXPECT_LT(verify_grad(sum(sin(narrow)), {narrow}, {Floats{0.3F, -1.2F, 2}}), 1e-3);
}

TEST_P(VerifyGrad, RejectsWrongDerivativesAndNamesTheInput) {
  const Var good = sx::vector<double>("good"), bad = sx::vector<double>("bad");
  const Doubles point{0.5, -1, 2};
  for (const bool as_jvp : {true, false}) {
    const Var y = good * with_slope(as_jvp, sin(bad), bad, 1.001 * cos(bad));
    EXPECT_ERROR(NumericError, verify_grad(y, {good, bad}, {point, point}), "verify_grad",
                 "custom_derivative_test.cpp:", "bad", "forward mode", "reverse mode");
    const double found = verify_grad(y, {good, bad}, {point, point}, {.tolerance = 0.01});
    EXPECT_GT(found, 0.9e-3);
    EXPECT_LT(found, 2e-3);
  }
}

/// The remaining cases are about the arithmetic on the host, which no back end changes.
class VerifyGradOnHost : public testing::Test {
  sx::Flags flags_{"mode=reference,device=cpu"};
};

TEST_F(VerifyGradOnHost, AcceptsFlatPointsAndEveryScale) {
  const Var x = sx::vector<double>("x"), unused = sx::scalar<double>("unused");
  const Doubles point{0.5, -1, 2};
  const sx::Flags strict("on_unused_input=raise");
  EXPECT_LT(verify_grad(x * x * x, {x}, {Doubles{0, 0}}), 6e-6);
  EXPECT_LT(verify_grad(sum(softmax(x)), {x}, {point}), 6e-6);
  EXPECT_LT(verify_grad(1e9 + x, {x}, {point}), 6e-6);
  EXPECT_LT(verify_grad(1e-200 * sin(x), {x, unused}, {point, 1.0}), 1e-8);
  EXPECT_LT(verify_grad(sum(log(x)), {x}, {Doubles{1e12, 3}}), 1e-8);
  EXPECT_EQ(verify_grad(exp(x), {x}, {Doubles{}}), 0);
}

TEST_F(VerifyGradOnHost, RejectsSubtleFaults) {
  const Var x = sx::vector<double>("x"), narrow = sx::vector<float>(),
            z = sx::vector<std::complex<double>>("z");
  EXPECT_ERROR(NumericError, verify_grad(1e-200 * with_slope(true, x, x, 2), {x}, {Doubles{1}}));
  const Var one_wrong = with_slope(true, x, x, where(sx::arange(x.size()) == 700, 1.01, 1));
  EXPECT_ERROR(NumericError, verify_grad(sum(one_wrong), {x}, {Doubles(1000, 0.5)}));
  const Var swapped = custom_jvp(x, {x}, [](const Var&, const Vars& t) { return flip(t[0], 0); });
  EXPECT_ERROR(NumericError, verify_grad(swapped, {x}, {Doubles{1, 1}}));
  const Var unconjugated = custom_vjp(z * z, {z}, [&](const Var&, const Var& g) { return Vars{2 * z * g}; });
  EXPECT_ERROR(NumericError, verify_grad(unconjugated, {z}, {Complexes{{1, 2}}}));
  EXPECT_ERROR(NumericError, verify_grad(with_slope(true, narrow, narrow, 1.05), {narrow}, {Floats{1, 2}}),
               "input 0");
  EXPECT_ERROR(NumericError, verify_grad(x * stop_gradient(x), {x}, {Doubles{1}}));
}

TEST_F(VerifyGradOnHost, RejectsNan) {
  const Var x = sx::vector<double>("x");
  const sx::GradientCheck lax{.tolerance = kInf};
  EXPECT_ERROR(NumericError, verify_grad(with_slope(true, x, x, sqrt(x)), {x}, {Doubles{-1, 1}}, lax));
  EXPECT_ERROR(NumericError, verify_grad(log(x), {x}, {Doubles{-1, 1}}, lax), "NaN");
  EXPECT_ERROR(NumericError, verify_grad(log(x), {x}, {Doubles{1e-7}}, lax), "step");
  EXPECT_LT(verify_grad(log(x), {x}, {Doubles{1e-7}}, {.step = 1e-11}), 1e-8);
}

TEST_F(VerifyGradOnHost, FollowsItsSeed) {
  const Var x = sx::vector<double>("x");
  const Var y = sum(with_slope(true, x, x, x));
  const auto with_seed = [&](std::uint64_t seed) {
    return verify_grad(y, {x}, {Doubles{1.01, 0.98, 1.03}}, {.tolerance = 1, .directions = 1, .seed = seed});
  };
  EXPECT_EQ(with_seed(5), with_seed(5));
  EXPECT_NE(with_seed(5), with_seed(6));
}

TEST_F(VerifyGradOnHost, RejectsBadArguments) {
  const Var x = sx::scalar<double>("x"), n = sx::scalar<std::int64_t>("n");
  EXPECT_ERROR(TypeError, verify_grad(x, {x}, {1.0, 2.0}), "verify_grad", "custom_derivative_test.cpp:");
  EXPECT_ERROR(TypeError, verify_grad(x > 0, {x}, {1.0}), "bool");
  EXPECT_ERROR(TypeError, verify_grad(0.5 * n, {n}, {Array(1)}), "floating");
  EXPECT_ERROR(TypeError, verify_grad(x, {x}, {Doubles{1, 2}}), "x");
  EXPECT_ERROR(ValueError, verify_grad(x * n, {x}, {1.0}), "n");
  EXPECT_ERROR(ValueError, verify_grad(x, {x}, {1.0}, {.step = -1}), "step");
  EXPECT_ERROR(ValueError, verify_grad(x, {x}, {1.0}, {.tolerance = kNan}), "tolerance");
  EXPECT_ERROR(ValueError, verify_grad(x, {x}, {1.0}, {.directions = 0}), "directions");
}

}  // namespace
}  // namespace tests
