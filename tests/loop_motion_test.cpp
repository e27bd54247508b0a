// Work that is moved out of a loop or arranged anew within it, so that the loop is one kernel or a quicker
// one.
#include <cmath>
#include <limits>
#include <numeric>

#include "support/batch.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using Binary = std::function<Var(const Var&, const Var&)>;

constexpr int kSteps = 60;
constexpr std::int64_t kFewLaunches = 8;

SUITE_ON_COMPILED_BACKENDS(LoopMotion);

TEST_P(LoopMotion, ATotalOverTheLanesIsSummedOnce) {
  const Var x = sx::vector<double>("x");
  const Vars last = sx::repeat(kSteps, {x, 5.0}, [](const Vars& s, const Var& i) {
    return Vars{s[0] + 1, s[1] - sum(s[0]) + 2.0 * i};
  });
  const Doubles values = ripples(100);
  double total = 5;
  for (int i = 0; i < kSteps; ++i)
    total += 2.0 * i - std::accumulate(values.begin(), values.end(), 100.0 * i);
  const Measured call = measure(sx::function({x}, last[1]), {values});
  EXPECT_TRUE(matches(call.results[0], total, kRounding));
  EXPECT_LE(call.launches, kFewLaunches);
}

TEST_P(LoopMotion, TheGradientsOfWhatTheLanesShareTakeFewLaunches) {
  const Var x = sx::vector<double>("x"), forces = sx::vector<double>("forces"),
            rate = sx::scalar<double>("rate");
  const Step run = sx::scan({x, 1.0}, {forces}, [&](const Vars& s, const Vars& force) {
    return Step{{s[0] + force[0] * s[1] * x, s[1] * rate}, {}};
  });
  const Doubles pushes = ripples(kSteps, 3), values = ripples(100);
  const double sum_of_x = std::accumulate(values.begin(), values.end(), 0.0);
  double by_rate = 0;
  for (int i = 1; i < kSteps; ++i) by_rate += sum_of_x * pushes[i] * i * std::pow(0.9, i - 1);
  const Measured call = measure(sx::function({x, forces, rate}, grad(sum(run.state[0]), {forces, rate})),
                                {values, pushes, 0.9});
  EXPECT_TRUE(
      holds(call.results[0], list_of(kSteps, [&](int i) { return sum_of_x * std::pow(0.9, i); }), kRounding));
  EXPECT_TRUE(matches(call.results[1], by_rate, kRounding));
  EXPECT_LE(call.launches, kFewLaunches);
}

TEST_P(LoopMotion, TheGradientsOfASharedMatrixAndOfATableOfStepsTakeFewLaunches) {
  const Var x = sx::matrix<double>("x"), a = sx::input(DType::float64, {3, 3}, "a"),
            gains = sx::vector<double>("gains");
  const auto step = [&](const Var& s, const Var& i) { return tanh(matmul(s, a)) * gains(i); };
  const auto looped = [&](const Var& first, const Binary& next) {
    return sx::repeat(12, {first}, [&](const Vars& s, const Var& i) { return Vars{next(s[0], i)}; })[0];
  };
  const auto column_step = [&](const Var& s, const Var& i) { return tanh(matmul(a.T(), s)) * gains(i); };
  Var unrolled = x;
  for (int i = 0; i < 12; ++i) unrolled = step(unrolled, i);
  const std::vector<Array> arguments{Array(ripples(300), {100, 3}), Array(ripples(9, 5), {3, 3}),
                                     ripples(12, 1)};
  const sx::Outputs wanted =
      sx::function({x, a, gains}, grad(sum(square(unrolled)), {a, gains}), {.flags = "mode=reference"})
          .call(arguments);
  for (const Var& last :
       {looped(x, step), each_row(x, [&](const Var& row) { return looped(row, column_step); })}) {
    const Measured call =
        measure(sx::function({x, a, gains}, grad(sum(square(last)), {a, gains})), arguments);
    for (const int k : {0, 1}) EXPECT_TRUE(matches(call.results[k], wanted[k], {.relative = 1e-9}));
    EXPECT_LE(call.launches, 12);
  }
}

TEST_P(LoopMotion, TheUsersOwnProductIsNotDistributedOverASum) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  const auto body = [](const Vars& s, const Vars& item) {
    return Step{{0.5 * s[0], s[1] * item[0] + sum(s[0])}, {}};
  };
  Doubles ones(100, 1);
  ones[7] = 0;
  EXPECT_TRUE(matches(sx::function({x, y}, sx::scan({x, 0.0}, {y}, body, sx::Direction::reverse).state[1])(
                          ones, Doubles{1, HUGE_VAL, 1}),
                      HUGE_VAL));
}

TEST_P(LoopMotion, TheGradientOfATableIsOneScatter) {
  const Var table = sx::vector<double>("table"), n = sx::scalar<std::int64_t>("n");
  const Var total = sx::repeat(n, {0.0}, [&](const Vars& s, const Var& i) {
    return Vars{0.5 * s[0] + table(i % 7) + 3 * table(i % 2)};
  })[0];
  const auto f = sx::function({table, n}, grad(total, table));
  for (const int steps : {0, 1, kSteps}) {
    Doubles wanted(7);
    for (int i = 0; i < steps; ++i) {
      wanted[i % 7] += std::pow(0.5, steps - 1 - i);
      wanted[i % 2] += 3 * std::pow(0.5, steps - 1 - i);
    }
    const Measured call = measure(f, {ripples(7), steps});
    EXPECT_TRUE(holds(call.results[0], wanted, kRounding)) << steps;
    EXPECT_LE(call.launches, kFewLaunches);
  }
}

TEST_P(LoopMotion, WritesToAnArrayThatIsNeverReadKeepTheirOrder) {
  const Var bins = sx::vector<std::int64_t>("bins"), starts = sx::vector<std::int64_t>("starts");
  const Vars last = sx::repeat(kSteps, {starts, bins, bins}, [](const Vars& s, const Var& i) {
    return Vars{(5 * s[0] + 3) & 31, s[1].at(s[0]).add(1), s[2].at(s[0]).set(100 * s[0] + i)};
  });
  Longs walkers = list_of(20, [](int i) { return std::int64_t{i % 3}; }), visits(40, -1), latest(40, -1);
  const Measured call = measure(sx::function({bins, starts}, {last[1], last[2]}), {visits, walkers});
  for (int i = 0; i < kSteps; ++i) {
    for (std::int64_t& at : walkers) {
      ++visits[at];
      latest[at] = 100 * at + i;
      at = (5 * at + 3) & 31;
    }
  }
  EXPECT_TRUE(matches(call.results[0], visits));
  EXPECT_TRUE(matches(call.results[1], latest));
  EXPECT_LE(call.launches, kFewLaunches);
}

TEST_P(LoopMotion, ARunningTotalOfASmallVectorStaysInItsLane) {
  const Var x = sx::matrix<double>("x");
  const Var rows = each_row(
      x, [](const Var& row) { return iterate(2, row, [](const Var& s) { return cumsum(s) + cumprod(s); }); });
  const Measured call = measure(sx::function({x}, rows), {Array(Doubles{1, 2, 3, 0, 1, -1}, {2, 3})});
  EXPECT_TRUE(matches(call.results[0], Array(Doubles{4, 17, 139, 0, 1, 1}, {2, 3})));
  EXPECT_EQ(call.launches, 1);
}

TEST_P(LoopMotion, WhatFollowsALaneLoopElementByElementJoinsItsKernel) {
  const Var x = sx::vector<double>("x"), pairs = sx::matrix<double>("pairs");
  const Var roots = each_element(x, [](const Var& v) { return ifelse(v > 0, 1 + newton_root(v), v); });
  const Measured guarded = measure(sx::function({x}, roots), {Doubles{4, -1, 9, 0}});
  EXPECT_TRUE(holds(guarded.results[0], Doubles{3, -1, 4, 0}, kRounding));
  EXPECT_EQ(guarded.launches, 1);

  const Var turned = each_row(pairs, [](const Var& p) {
    return iterate(3, p, [](const Var& s) { return sx::stack({-s(1), s(0)}); });
  });
  const Measured reduced = measure(sx::function({pairs}, {turned, sum(turned, 1) * pairs(sx::all, 0)}),
                                   {Array(Doubles{1, 2, 3, 5}, {2, 2})});
  EXPECT_TRUE(holds(reduced.results[0], Doubles{2, -1, 5, -3}));
  EXPECT_TRUE(holds(reduced.results[1], Doubles{1, 6}));
  EXPECT_EQ(reduced.launches, 1);

  const Var cubes = power(x, 3);
  const sx::Outputs mixed = sx::function({x}, {cubes + flip(cubes, 0), cubes * x})(Doubles{1, 2, 3});
  EXPECT_TRUE(holds(mixed[0], Doubles{28, 16, 28}));
  EXPECT_TRUE(holds(mixed[1], Doubles{1, 16, 81}));
}

TEST_P(LoopMotion, ACounterStopsExactlyAtItsLimit) {
  constexpr int kMost = std::numeric_limits<int>::max();
  const std::vector<int> starts{0, 1, 2, 11, 12, 13, 20, 25, kMost - 9, -kMost - 1, -3};
  const std::vector<int> limits{20, 20, 20, 20, 20, 20, 20, 20, kMost, kMost, 5};
  const Var from = sx::vector<int>("from"), to = sx::vector<int>("to");
  const auto lane = [](const Vars& v) {
    return sx::while_loop(
        {v[0], 1.0}, [&](const Vars& s) { return s[0] < v[1] && s[1] < 500'000; },
        [](const Vars& s) {
          return Vars{s[0] + 1, 2 * s[1]};
        });
  };
  const auto steps = [&](int i) {
    return std::clamp<std::int64_t>(std::int64_t{limits[i]} - starts[i], 0, 19);
  };
  const sx::Outputs got = sx::function({from, to}, sx::vmap(lane, {from, to}))(starts, limits);
  EXPECT_TRUE(holds(got[0], list_of(11, [&](int i) { return starts[i] + steps(i); })));
  EXPECT_TRUE(holds(got[1], list_of(11, [&](int i) { return std::ldexp(1.0, static_cast<int>(steps(i))); })));
}

SUITE_ON_EVERY_BACKEND(Guards);

TEST_P(Guards, AProductInALaneThatDoesNotTakeItsBranchContributesNothing) {
  Batch batch;
  const Var x = batch.input(Array(Doubles{4, 9, -1, -4}, {2, 2})), w = batch.input(Doubles{1, 2});
  const Var cost = sum(each_row(x, [&](const Var& row) {
    return ifelse(row(0) > 0, dot(sqrt(row), w) + prod(cumprod(sqrt(row))), row(1));
  }));
  batch.expect(grad(cost, w), Doubles{2, 3}, kRounding);
  batch.expect(grad(cost, x), Array(Doubles{3.25, 1, 0, 1}, {2, 2}), kRounding);
  batch.check();
}

TEST_P(Guards, AProductInALaneThatHasStoppedContributesNothing) {
  Batch batch;
  const Var x = batch.input(Array(Doubles{-1, 2, 5, 5}, {2, 2})),
            w = batch.input(Array(Doubles{0.25, 0, 0, 0.25}, {2, 2}));
  const Var last = each_row(x, [&](const Var& row) {
    return iterate_while(
        row, [](const Var& s) { return min(s) > 1; }, [&](const Var& s) { return matmul(w, sqrt(s - 1)); });
  });
  batch.expect(grad(sum(last), w), Array(Doubles{2, 2, 2, 2}, {2, 2}), kRounding);
  batch.check();
}

TEST_P(Guards, AnEndlessLoopThatSeveralIdleLoopsCaptureDoesNotRun) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2}), zero = batch.input(0), zeros = batch.input(Longs{0, 0});
  const Var endless = collatz_length(zero);
  for (const Var& steps : {zero, zeros(0)})
    batch.expect(iterate(steps, x, [&](const Var& s) { return s + endless; }), Doubles{1, 2});
  batch.check();
}

TEST_P(Guards, ABadScalarIndexInABranchOfABodyIsHarmless) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2}), k = batch.input(1000);
  batch.expect(iterate(3, x, [&](const Var& s) { return ifelse(k > 1, s + 1, s * x(k)); }), Doubles{4, 5});
  batch.check();
}

}  // namespace
}  // namespace tests
