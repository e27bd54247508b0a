// Derivatives through loops, and the checkpoints that bound their memory.
#include <cmath>

#include "support/finite_differences.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::Direction;

// For a y whose elements each depend on the same element of x alone.
Var forward(const Var& y, const Var& x) { return sx::jvp({y}, {x}, {1})[0]; }
Var reverse(const Var& y, const Var& x) { return grad(sum(y), x); }

/// Both modes, and all four ways to the second derivative.
void expect_slopes(Batch& batch, const Var& y, const Var& x, const Array& first, const Array& second,
                   sx::detail::Location location = sx::detail::Location::here()) {
  constexpr Tolerance kConverged{.relative = 1e-9, .absolute = 1e-12};
  const std::array modes{std::pair(&forward, "forward"), std::pair(&reverse, "reverse")};
  for (const auto& [inner, inner_name] : modes) {
    const Var slope = inner(y, x);
    batch.label(inner_name);
    batch.expect(slope, first, kConverged, location);
    for (const auto& [outer, outer_name] : modes) {
      batch.label(std::string(outer_name) + " over " + inner_name);
      batch.expect(outer(slope, x), second, kConverged, location);
    }
  }
}

SUITE_ON_EVERY_BACKEND(LoopDerivatives);

TEST_P(LoopDerivatives, OfARepeatToSecondOrder) {
  Batch batch;
  const Var x = batch.input(Doubles{2, -1, 0});
  expect_slopes(batch, power(x, batch.input(5)), x, Doubles{80, 5, 0}, Doubles{160, -20, 0});
  batch.check();
}

TEST_P(LoopDerivatives, OfAWhileLoopToSecondOrder) {
  Batch batch;
  const Var a = batch.input(4.0);
  expect_slopes(batch, newton_root(a), a, 0.25, -1.0 / 32);
  batch.check();
}

TEST_P(LoopDerivatives, OfLanesThatStopAtTheirOwnTimesToSecondOrder) {
  Batch batch;
  const Var x = batch.input(Doubles{2, 200, 5, 11});
  // The first power that reaches 100: the 7th, 1st, 3rd and 2nd.
  const Var y = each_element(x, [](const Var& v) {
    return iterate_while(
        v, [](const Var& s) { return s < 100; }, [&](const Var& s) { return s * v; });
  });
  expect_slopes(batch, y, x, Doubles{448, 1, 75, 22}, Doubles{1344, 0, 30, 2});
  batch.check();
}

TEST_P(LoopDerivatives, OfNestedLoopsToSecondOrder) {
  Batch batch;
  const Var a = batch.input(2.0);
  // 1 + a + ... + a^4, with an inner count that follows the outer step.
  const Var series = sx::repeat(batch.input(5), {0.0},
                                [&](const Vars& s, const Var& i) { return Vars{s[0] + power(a, i)}; })[0];
  expect_slopes(batch, series, a, 49.0, 62.0);
  batch.check();
}

TEST_P(LoopDerivatives, OfZeroStepsAreThoseOfTheIdentity) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a"), n = sx::scalar<std::int64_t>("n");
  const Var y = iterate(n, x, [&](const Var& s) { return flip(s, 0) * sqrt(a); });
  const Vars slopes = grad(sum(y * y), {x, a});
  const auto f = sx::function({x, a, n}, sx::concatenate({slopes[0], sx::stack({slopes[1]}), forward(y, a)}));
  EXPECT_TRUE(holds(f(Doubles{1, 2}, 4, 1), Doubles{8, 16, 5, 0.5, 0.25}, kRounding));
  EXPECT_TRUE(holds(f(Doubles{1, 2}, 4, 0), Doubles{2, 4, 0, 0, 0}));
  EXPECT_TRUE(holds(f(Doubles{}, 4, 3), Doubles{0}));
}

TEST_P(LoopDerivatives, ReachSequencesCapturesAndOutputs) {
  Batch batch;
  const Var c = batch.input(Doubles{1, 2, 3}), a = batch.input(10.0), none = batch.input(Doubles{});
  const Step up = horner(c, a), down = horner(c, a, Direction::reverse);
  batch.expect(grad(up.state[0], c), Doubles{100, 10, 1});
  batch.expect(grad(down.state[0], c), Doubles{1, 10, 100});
  batch.expect(grad(down.state[0], a), 62.0);
  batch.expect(grad(sum(up.outputs[0]) + up.state[0], c), Doubles{211, 21, 2});
  batch.expect(grad(down.outputs[0](1), c), Doubles{0, 1, 10});
  batch.expect(grad(up.outputs[0](-1), a), 22.0);
  batch.expect(forward(down.outputs[0], a), Doubles{62, 3, 0});
  batch.expect(forward(up.outputs[0], c), Doubles{1, 11, 111});
  batch.expect(grad(horner(none, a).state[0], none), Doubles{});
  batch.expect(grad(horner(none, a).state[0], a), 0.0);
  batch.check();
}

TEST_P(LoopDerivatives, FollowOnlyWhatDependsOnTheVariable) {
  Batch batch;
  const Var a = batch.input(3.0), n = batch.input(4), single = batch.input(2.0F);
  // The variable reaches the first entry after three steps. The integer and the boolean carry nothing.
  const Vars chain = sx::repeat(n, {0.0, 0.0, 0.0, 1, true}, [&](const Vars& s, const Var&) {
    return Vars{s[0] + s[1], s[2], where(s[4], a * a * s[3], 0), s[3] + 1, !s[4]};
  });
  batch.expect(grad(chain[0], a), 6.0);
  batch.expect(forward(chain[0], a), 6.0);
  batch.expect(grad(iterate(n, a, [](const Var& s) { return s * stop_gradient(s) / 3; }), a), 1.0, kRounding);
  const Var twice = 2 * a, y = power(twice, 2) + a;
  batch.expect(grad(y, twice), 12.0);
  batch.expect(grad(y * y, y), 78.0);
  batch.expect(grad(power(single, n), single), 32.0F);
  const Var z = batch.input(std::complex<double>(1, 2));
  batch.expect(grad(real(power(z, 3)), z), std::complex<double>(-9, -12));
  batch.check();
}

TEST_P(LoopDerivatives, AStepThatALaneDidNotTakeContributesNothing) {
  Batch batch;
  const Var x = batch.input(Doubles{-1, 16, 0, 256});
  const Var y = each_element(x, [](const Var& v) {
    return iterate_while(
        v, [](const Var& s) { return s > 3; }, [](const Var& s) { return sqrt(s); });
  });
  batch.expect(forward(y, x), Doubles{1, 1.0 / 32, 1, 1.0 / 1024}, kRounding);
  batch.expect(reverse(y, x), Doubles{1, 1.0 / 32, 1, 1.0 / 1024}, kRounding);
  batch.check();
}

TEST_P(LoopDerivatives, BodiesAreStabilisedFirst) {
  Batch batch;
  const Var x = batch.input(Doubles{800, -800});
  const Var y = iterate(batch.input(2), x, [](const Var& s) { return log(1 + exp(s)); });
  // The interpreter runs a formula as it is written.
  if (GetParam() != Backend::reference) batch.expect(y, Doubles{800, std::log(2.0)}, kRounding);
  batch.expect(reverse(y, x), Doubles{1, 0}, kRounding);
  batch.check();
}

TEST_P(LoopDerivatives, OfARecurrentNetworkMatchFiniteDifferences) {
  DerivativeCases cases;
  const Var h = cases.real({3}), w = cases.real({3, 3}), inputs = cases.real({4, 3});
  const auto cell = [&](const Vars& s, const Vars& item) {
    const Var next = tanh(matmul(w, s[0]) + item[0]);
    return Step{{next}, {sum(next * s[0])}};
  };
  const Step run = sx::scan({h}, {inputs}, cell, Direction::reverse);
  cases.add("network", sx::concatenate({run.state[0], run.outputs[0]}), {h, w, inputs});
  cases.check_two_orders();
}

TEST_P(LoopDerivatives, OfIndexingAndBranchesMatchFiniteDifferences) {
  DerivativeCases cases;
  const Var x = cases.real({5}), table = cases.real({4});
  const Vars last = sx::while_loop(
      {x, 0}, [&](const Vars& s) { return s[1] < table.shape(0); },
      [&](const Vars& s) {
        const Var u = s[0], i = s[1];
        return Vars{ifelse(i % 2 == 0, u.at(i + 1).set(u(i) * table(i)), sin(diffuse(u))), i + 1};
      });
  cases.add("sweep", last[0], {x, table});
  cases.check_two_orders();
}

TEST_P(LoopDerivatives, OfLanesWithSmallVectorsAndTablesMatchFiniteDifferences) {
  DerivativeCases cases;
  Random random(3);
  const Var starts = cases.fixed_input(random_array(random, DType::float64, {11, 2})),
            rates = cases.real({3});
  const Var counts = cases.input(Longs{3, 0, 1, 4, 2, 2, 5, 0, 1, 3, 2});
  const auto lane = [&](const Vars& v) {
    return sx::repeat(v[1], {v[0]}, [&](const Vars& s, const Var& i) {
      const Var p = s[0];
      return Vars{sx::stack({p(1) * rates(0), sin(p(0)) * rates((i + v[1]) % 3) + max(p)})};
    });
  };
  cases.add("ensemble", sx::vmap(lane, {starts, counts})[0], {starts, rates});
  cases.check_two_orders();
}

TEST_P(LoopDerivatives, OfATrajectoryWhoseStateIsTakenApart) {
  Batch batch;
  const Var rates = batch.fixed_input(Doubles{2, 3});
  const Step path = sx::scan_n(3, {sx::constant(Doubles{1, 10})}, [&](const Vars& s, const Var&) {
    return Step{{sx::stack({s[0](1) * rates(0), s[0](0) * rates(1)})}, {s[0]}};
  });
  // With rates (p, q), the rows are (1, 10), (10 p, q) and (p q, 10 p q).
  batch.expect(grad(sum(path.outputs[0]), rates), Doubles{43, 23});
  batch.check();
}

TEST_P(LoopDerivatives, JacobiansAndHessians) {
  Batch batch;
  const Var c = batch.input(Doubles{1, 2, 3}), x = batch.input(Doubles{2, 3}), n = batch.input(3);
  const Step partial = horner(c, x(0));
  batch.expect(jacobian(partial.outputs[0], c), Array(Doubles{1, 0, 0, 2, 1, 0, 4, 2, 1}, {3, 3}));
  batch.expect(jacobian(horner(c, x).state[0], c), Array(Doubles{4, 2, 1, 9, 3, 1}, {2, 3}));
  // (p, q) becomes (p q, p), so three steps give (p^3 q^2, p^2 q).
  const Var last = iterate(n, x, [](const Var& s) { return sx::stack({s(0) * s(1), s(0)}); });
  batch.expect(jacobian(last, x), Array(Doubles{108, 48, 12, 4}, {2, 2}));
  batch.expect(hessian(last(0), x), Array(Doubles{108, 72, 72, 16}, {2, 2}));
  batch.expect(jacobian(each_element(x * x, newton_root), x), Array(Doubles{1, 0, 0, 1}, {2, 2}), kRounding);
  batch.check();
}

// The rules are wrong on purpose, so that the true derivative cannot pass for them.
TEST_P(LoopDerivatives, CustomRulesHoldInsideBodiesAndAroundLoops) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2}), n = batch.input(3);
  const Unary by_jvp = [&](const Var& s) {
    return custom_jvp(s + 1, {s}, [](const Var& result, const Vars& t) { return result * t[0]; });
  };
  const Unary by_vjp = [&](const Var& s) {
    return custom_vjp(s + 1, {s}, [](const Var& result, const Var& g) { return Vars{result * g}; });
  };
  for (const Unary& step : {by_jvp, by_vjp}) {
    for (const auto mode : {forward, reverse}) batch.expect(mode(iterate(n, x, step), x), Doubles{24, 60});
  }
  const Unary clipping = [](const Var& s) {
    return 3 * custom_vjp(s, {s}, [](const Var&, const Var& g) { return Vars{clip(g, -5, 5)}; });
  };
  batch.expect(reverse(iterate(n, x, clipping), x), Doubles{5, 5});
  const Var ruled = custom_jvp(power(x, n), {x}, [&](const Var&, const Vars& t) {
    return iterate(n, t[0], [&](const Var& s) { return s * x; });
  });
  batch.expect(reverse(ruled, x), Doubles{1, 8});
  batch.check();
}

TEST_P(LoopDerivatives, MayBeTakenInsideABody) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2}), rate = batch.input(0.25), n = batch.input(3);
  // Each step of this descent multiplies by 1 - 2 rate.
  const Var descended = iterate(n, x, [&](const Var& s) { return s - rate * grad(sum(s * s), s); });
  batch.expect(descended, Doubles{0.125, 0.25});
  batch.expect(grad(sum(descended), rate), -4.5);
  batch.expect(iterate(2, x, [&](const Var& s) { return reverse(power(s, n), s); }), Doubles{27, 432});
  batch.expect(iterate(n, x, [&](const Var& s) { return grad(sum(s * x * x), x); }), Doubles{8, 128});
  batch.check();
}

SUITE_ON_EVERY_BACKEND(Checkpoints);

/// The gradient of `cost(x, n)` with respect to x, under the flags in force.
sx::Function gradient_of(const std::function<Var(const Var& x, const Var& n)>& cost) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<std::int64_t>("n");
  return sx::function({x, n}, grad(cost(x, n), x));
}

/// The derivative of `steps` steps of `s + 0.01 sin(s)`, summed over them if `every_step`.
double plain_slope(double s, int steps, bool every_step = false) {
  double slope = 1, total = 0;
  for (int step = 0; step < steps; ++step) {
    total += slope *= 1 + 0.01 * std::cos(s);
    s += 0.01 * std::sin(s);
  }
  return every_step ? total : slope;
}

Var drift(const Var& s) { return s + 0.01 * sin(s); }
/// The sum of the state does not notice the flip, but the compiler must.
Var mixing_drift(const Var& s) { return drift(flip(s, 0)); }

TEST_P(Checkpoints, ChangeNoValueForAnyCountOrBudget) {
  const Doubles values = ripples(20);
  const auto cost = [](const Var& x, const Var& n) {
    const Vars stopped = sx::while_loop(
        {x, 0}, [&](const Vars& s) { return s[1] < n; },
        [](const Vars& s) {
          return Vars{mixing_drift(s[0]), s[1] + 1};
        });
    return sum(iterate(n, x, drift)) + 2 * sum(stopped[0]);
  };
  for (const std::string budget : {"1", "2000", "512MiB"}) {
    const sx::Flags tape("tape_bytes=" + budget);
    const sx::Function f = gradient_of(cost);
    for (const int steps : {0, 1, 2, 3, 5, 12, 13, 15, 16, 17, 81, 82, 200}) {
      const Doubles wanted = list_of(20, [&](int i) { return 3 * plain_slope(values[i], steps); });
      EXPECT_TRUE(holds(f(values, steps), wanted, kRounding)) << steps << " steps in " << budget;
    }
  }
}

TEST_P(Checkpoints, ServeOutputsSequencesAndLanesOfTheirOwnLength) {
  constexpr int kSteps = 50;
  const sx::Flags tape("tape_bytes=1");
  Batch batch;
  const Doubles values = ripples(20);
  const Var x = batch.input(values), c = batch.input(ripples(kSteps)), n = batch.input(kSteps);
  batch.expect(reverse(trajectory(n, x, mixing_drift), x),
               list_of(20, [&](int i) { return plain_slope(values[i], kSteps, true); }), kRounding);
  batch.expect(grad(horner(c, 0.875, Direction::reverse).state[0], c),
               list_of(kSteps, [](int i) { return std::pow(0.875, i); }), kRounding);
  const Vars lanes =
      sx::vmap([](const Vars& v) { return Vars{iterate(v[1], v[0], drift)}; }, {x, 5 * arange(x.size())});
  batch.expect(reverse(lanes[0], x), list_of(20, [&](int i) { return plain_slope(values[i], 5 * i); }),
               kRounding);
  batch.check();
}

TEST_P(Checkpoints, ServeNestedLoopsAndBatchesOfGradients) {
  const sx::Flags tape("tape_bytes=1");
  Batch batch;
  const Doubles values = ripples(20);
  const Var x = batch.input(values), n = batch.input(7);
  const Doubles wanted = list_of(20, [&](int i) { return plain_slope(values[i], 49); });
  for (const auto step : {drift, mixing_drift})
    batch.expect(reverse(iterate(n, x, [&](const Var& s) { return iterate(n, s, step); }), x), wanted,
                 kRounding);
  batch.expect(each_row(x, [&](const Var& v) { return grad(iterate(n * n, v, drift), v); }), wanted,
               kRounding);
  batch.check();
}

TEST_P(Checkpoints, ServeSecondDerivatives) {
  const sx::Flags tape("tape_bytes=1");
  Batch batch;
  const Var x = batch.input(Doubles{1, -1, 2});
  expect_slopes(batch, power(x, batch.input(21)), x, Doubles{21, 21, 21 << 20},
                Doubles{420, -420, 420 << 19});
  batch.check();
}

TEST_P(Checkpoints, ReplayTheSameDraws) {
  const sx::RandomStream rng(5);
  const Var x = sx::vector<double>("x"), n = sx::scalar<std::int64_t>("n");
  // A product of random factors is linear in x, so at x = 1 it equals its gradient, with or without an even
  // number of flips.
  const Unary grow = [&](const Var& s) { return s * (1 + 0.1 * rng.normal({x.shape(0)})); };
  const Var lanes = iterate(n, x, grow),
            mixed = iterate(n, x, [&](const Var& s) { return grow(flip(s, 0)); });
  for (const std::string budget : {"1", "512MiB"}) {
    const sx::Flags tape("tape_bytes=" + budget);
    const Var y = lanes + mixed;
    const sx::Outputs got = sx::function({x, n}, {y, reverse(y, x)})(Doubles(33, 1), 70);
    EXPECT_TRUE(matches(got[1], got[0], kRounding)) << budget;
    EXPECT_NE(got[0].to_vector<double>()[0], got[0].to_vector<double>()[1]);
  }
}

SUITE_ON_COMPILED_BACKENDS(CheckpointMemory);

TEST_P(CheckpointMemory, StaysNearTheBudget) {
  constexpr int kSize = 4096, kSteps = 1000, kStateBytes = 8 * kSize, kBudgetBytes = 64 * kStateBytes;
  const sx::Flags tape("tape_bytes=" + std::to_string(kBudgetBytes));
  const Doubles values = ripples(kSize);
  const Doubles wanted = list_of(kSize, [&](int i) { return plain_slope(values[i], kSteps); });
  const auto expect_bounded = [&](const char* name, const auto& last_state) {
    const auto cost = [&](const Var& x, const Var& n) { return sum(last_state(x, n)); };
    const Measured call = measure(gradient_of(cost), {values, kSteps});
    EXPECT_TRUE(holds(call.results, wanted, {.relative = 1e-10})) << name;
    // The loop's own state, its cotangent and the result come on top.
    EXPECT_LT(call.extra_bytes, kBudgetBytes + 24 * kStateBytes) << name;
  };
  expect_bounded("lanes", [](const Var& x, const Var& n) { return iterate(n, x, drift); });
  expect_bounded("mixing", [](const Var& x, const Var& n) { return iterate(n, x, mixing_drift); });
  expect_bounded("while", [](const Var& x, const Var& n) {
    return sx::while_loop(
        {x, 0}, [&](const Vars& s) { return s[1] < n; },
        [](const Vars& s) {
          return Vars{mixing_drift(s[0]), s[1] + 1};
        })[0];
  });
}

}  // namespace
}  // namespace tests
