// ifelse: its values, its derivatives, and that the branch not taken does nothing.
#include <cmath>

#include "support/batch.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::none;
using sx::slice;
using Bools = std::vector<bool>;

constexpr const char* kThisFile = "ifelse_test.cpp";

TEST(IfElseBuilding, DtypesPromoteAsInWhere) {
  const Var c = sx::scalar<bool>("c");
  Vars operands{1, 2.5, true};
  for (const DType dtype : kDTypes) operands.push_back(sx::tensor(dtype, 0));
  for (const Var& a : operands) {
    for (const Var& b : operands) EXPECT_EQ(ifelse(c, a, b).dtype(), where(c, a, b).dtype());
  }
}

TEST(IfElseBuilding, RefusesWhatCannotBeChosen) {
  const Var x = sx::vector<double>("x"), c = sum(x) > 0;
  EXPECT_ERROR(TypeError, ifelse(x > 0, x, -x), "ifelse", "where", kThisFile);
  EXPECT_ERROR(TypeError, ifelse(c, {x, x}, {x}), "ifelse", kThisFile);
  EXPECT_ERROR(ShapeError, sx::function({x}, ifelse(c, sx::zeros({2}), sx::zeros({3})))(Doubles{1}), "(2,)",
               "(3,)");
}

SUITE_ON_EVERY_BACKEND(IfElse);

TEST_P(IfElse, ChoosesByAnyKindOfCondition) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3}), a = batch.input(2.0), n = batch.input(4);
  for (const Var& yes : {Var(true), batch.input(true), n > 3, x.shape(0) == 3, a > 1, sum(x) > 5}) {
    batch.expect(ifelse(yes, cumsum(x), x * a), Doubles{1, 3, 6});
    batch.expect(ifelse(!yes, cumsum(x), x * a), Doubles{2, 4, 6});
  }
  batch.check();
}

TEST_P(IfElse, PromotesBroadcastsAndChoosesLists) {
  Batch batch;
  const Var x = batch.input(Floats{1, 2, 3}), m = batch.input(counting({2, 3})),
            empty = batch.input(Doubles{});
  const Var yes = sum(x) > 0, no = !yes;
  batch.expect(ifelse(yes, 1, 2), 1);
  batch.expect(ifelse(no, 1, 2.5), 2.5);
  batch.expect(ifelse(no, x, 0.5), Floats{0.5, 0.5, 0.5});
  batch.expect(ifelse(yes, x, m), Array(Doubles{1, 2, 3, 1, 2, 3}, {2, 3}));
  batch.expect(ifelse(no, x > 1, x < 2), Bools{true, false, false});
  batch.expect(ifelse(no, sx::complex(x(0), x(1)), x(2)), std::complex<float>(3, 0));
  batch.expect(ifelse(yes, empty, 2 * empty), Doubles{});
  const Var shared_work = cumsum(x);
  const Vars chosen = ifelse(no, {x, shared_work, m, x}, {shared_work, flip(shared_work, 0), m, shared_work});
  batch.expect(chosen[0], Floats{1, 3, 6});
  batch.expect(chosen[1], Floats{6, 3, 1});
  batch.expect(chosen[2], counting({2, 3}));
  batch.expect(chosen[3] + shared_work, Floats{2, 6, 12});
  batch.check();
}

TEST_P(IfElse, ShapesMayDifferOnlyIfTheConditionIsKnownBeforeTheData) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<int>("n");
  const Var tail = x(slice(1, none));
  const auto f = sx::function({x, n}, 2 * ifelse(n > 0, tail, x));
  EXPECT_TRUE(matches(f(Doubles{1, 2, 3}, 1), Doubles{4, 6}));
  EXPECT_TRUE(matches(f(Doubles{1, 2, 3}, 0), Doubles{2, 4, 6}));
  EXPECT_ERROR(ShapeError, sx::function({x}, ifelse(x(0) > 0, tail, x))(Doubles{1, 2, 3}), "(2,)", "(3,)",
               kThisFile);
}

TEST_P(IfElse, OnlyTheBranchTakenChecksIndices) {
  const Var x = sx::vector<double>("x"), at = sx::vector<std::int64_t>("at"), k = sx::scalar<int>("k");
  const Var a = sx::scalar<double>("a");
  const Doubles values{1, 2, 3};
  for (const Var& condition : {a > 0, sum(a * x) > 0}) {
    const auto f = sx::function({a, x, at, k}, ifelse(condition, sum(x(at)) + sum(x.at(at).add(1)), x(k)));
    EXPECT_TRUE(matches(f(1, values, Longs{0, 2}, 99), 12.0));
    EXPECT_TRUE(matches(f(-1, values, Longs{0, 99}, 1), 2.0));
    EXPECT_ERROR(IndexError, f(1, values, Longs{0, 99}, 1), "index 99", kThisFile);
    EXPECT_ERROR(IndexError, f(-1, values, Longs{0, 2}, 99), "index 99", kThisFile);
  }
}

TEST_P(IfElse, OnlyTheBranchTakenChecksShapes) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  const auto guarded =
      sx::function({x, y}, ifelse(x.shape(0) == y.shape(0), dot(x, y), ifelse(y.size() > 0, max(y), -1)));
  EXPECT_TRUE(matches(guarded(Doubles{1, 2}, Doubles{3, 4}), 11.0));
  EXPECT_TRUE(matches(guarded(Doubles{1, 2}, Doubles{3, 5, 4}), 5.0));
  EXPECT_TRUE(matches(guarded(Doubles{1, 2}, Doubles{}), -1.0));
  const auto by_data = sx::function({x, y}, ifelse(x(0) > 0, dot(x, y), x(1)));
  EXPECT_TRUE(matches(by_data(Doubles{-1, 2}, Doubles{3, 5, 4}), 2.0));
  EXPECT_ERROR(ShapeError, by_data(Doubles{1, 2}, Doubles{3, 5, 4}), "(2,)", "(3,)", kThisFile);
}

TEST_P(IfElse, AValueThatIsAlsoUsedOutsideIsAlwaysChecked) {
  const Var x = sx::vector<double>("x"), at = sx::vector<std::int64_t>("at");
  const Var read = sum(x(at));
  const auto f = sx::function({x, at}, ifelse(x(0) > 0, read, 0) + read);
  EXPECT_ERROR(IndexError, f(Doubles{-1, 2}, Longs{0, 2}), "index 2", kThisFile);
  // One that two branches share is checked if either is taken.
  const auto g = sx::function({x, at}, ifelse(x(0) > 0, read, 1) + ifelse(x(1) > 0, 2 * read, 2));
  EXPECT_TRUE(matches(g(Doubles{-1, -2}, Longs{0, 2}), 3.0));
  EXPECT_TRUE(matches(g(Doubles{-1, 2}, Longs{1, 1}), 9.0));
  EXPECT_ERROR(IndexError, g(Doubles{-1, 2}, Longs{0, 2}), "index 2", kThisFile);
  EXPECT_ERROR(IndexError, g(Doubles{1, -2}, Longs{0, 2}), "index 2", kThisFile);
}

TEST_P(IfElse, ALoopInTheBranchNotTakenDoesNotRun) {
  Batch batch;
  const Var starts = batch.input(Longs{6, 0, 27, -1, 1}), zero = batch.input(0),
            x = batch.input(Doubles{1, 2});
  const Unary guarded = [](const Var& v) { return ifelse(v > 0, collatz_length(v), -1); };
  batch.expect(guarded(zero), -1);
  batch.expect(guarded(starts(1)), -1);
  batch.expect(guarded(starts(2)), 111);
  batch.expect(each_row(starts, guarded), Longs{8, -1, 111, -1, 0});
  const Step scanned = sx::scan({}, {starts}, [&](const Vars&, const Vars& v) {
    return Step{{}, {guarded(v[0])}};
  });
  batch.expect(scanned.outputs[0], Longs{8, -1, 111, -1, 0});
  const auto endless = [&] {
    return iterate_while(
        x, [](const Var& s) { return sum(s) > 0; }, diffuse);
  };
  batch.expect(ifelse(x(0) > 5, endless(), -x), Doubles{-1, -2});
  batch.expect(ifelse(starts(3) >= 0, power(x, starts(3)), x), Doubles{1, 2});
  // It is the same at every step, and for every element, but may not be moved out of its branch.
  batch.expect(iterate(3, x, [&](const Var& s) { return ifelse(s(0) > 5, endless(), s + 1); }),
               Doubles{4, 5});
  batch.expect(each_row(starts, [&](const Var& v) { return ifelse(v > 99, collatz_length(zero), v); }),
               Longs{6, 0, 27, -1, 1});
  batch.check();
}

TEST_P(IfElse, NestsAndStepsWithLoops) {
  const Var x = sx::vector<double>("x");
  const Var quadrant = ifelse(x(0) > 0, ifelse(x(1) > 0, 1, 4), ifelse(x(1) > 0, 2, 3));
  const Var stepped = sx::repeat(5, {x}, [](const Vars& s, const Var& i) {
    return Vars{ifelse(i % 2 == 0, flip(s[0], 0), ifelse(sum(s[0]) > 0, s[0] - 10, 2 * s[0]))};
  })[0];
  const Var padded = sx::scan_n(x.shape(0) + 1, {}, [&](const Vars&, const Var& i) {
                       return Step{{}, {ifelse(i < x.shape(0), x(i), 0)}};
                     }).outputs[0];
  const auto f = sx::function({x}, sx::concatenate({sx::stack({quadrant}), stepped, padded}));
  EXPECT_TRUE(holds(f(Doubles{30, 2}), Doubles{1, -18, 10, 30, 2, 0}));
  EXPECT_TRUE(holds(f(Doubles{-1, 2}), Doubles{2, -16, -22, -1, 2, 0}));
  EXPECT_TRUE(holds(f(Doubles{-1, -2}), Doubles{3, -8, -4, -1, -2, 0}));
  EXPECT_TRUE(holds(f(Doubles{1, -2}), Doubles{4, -8, 4, 1, -2, 0}));
}

TEST_P(IfElse, EachElementTakesItsOwnBranch) {
  const Var x = sx::vector<double>("x"), at = sx::vector<std::int64_t>("at");
  const auto f =
      sx::function({x, at}, each_row(at, [&](const Var& i) { return ifelse(i < x.shape(0), x(i), -i); }));
  EXPECT_TRUE(matches(f(Doubles{5, 6}, Longs{1, 2, 0, 1000}), Doubles{6, -2, 5, -1000}));
  EXPECT_ERROR(IndexError, f(Doubles{5, 6}, Longs{1, 2, -3, 1000}), "index -3", kThisFile);
}

TEST_P(IfElse, UpdatesASharedVariableOrLeavesIt) {
  const sx::Shared best = sx::shared(Doubles{0, 0, 0}, "best");
  const Var x = sx::vector<double>("x");
  const auto offer = sx::function({x}, best, {.updates = {{best, ifelse(sum(x) > sum(best), x, best)}}});
  EXPECT_TRUE(matches(offer(Doubles{1, 2, 3}), Doubles{0, 0, 0}));
  EXPECT_TRUE(matches(offer(Doubles{4, 0, 0}), Doubles{1, 2, 3}));
  EXPECT_TRUE(matches(offer(Doubles{4, 4, 0}), Doubles{1, 2, 3}));
  EXPECT_TRUE(matches(best.get_value(), Doubles{4, 4, 0}));
}

TEST_P(IfElse, DerivativesComeFromTheBranchTakenAlone) {
  Batch batch;
  const Var x = batch.input(Doubles{-1, 2}), m = batch.input(counting({2, 2})), a = batch.input(800.0);
  const Var at = batch.input(Longs{0, 99});
  // `where` would let this NaN through the product.
  const Var poisoned = sum(matmul(sqrt(m * x), m)) + sum(x(at));
  const Var cost = ifelse(x(0) > 0, poisoned, sum(x * x * x));
  batch.expect(grad(cost, x), Doubles{3, 12});
  batch.expect(grad(cost, m), Array(Doubles{0, 0, 0, 0}, {2, 2}));
  batch.expect(sx::jvp({cost}, {x, m}, {1, 1})[0], 15.0);
  batch.expect(hessian(cost, x), Array(Doubles{-6, 0, 0, 12}, {2, 2}));
  batch.expect(grad(grad(ifelse(a < 0, exp(a), a * a), a), a), 2.0);
  batch.expect(grad(sum(ifelse(sum(x) > 0, a, x)), a), 2.0);
  batch.expect(grad(ifelse(a > 0, 1.0, 2.0) * a, a), 1.0);
  const Var inner = x * x;
  batch.expect(grad(sum(ifelse(x(1) > 0, inner * inner, x)), inner), Doubles{2, 8});
  batch.expect(grad(sum(ifelse(x(1) > 0, power(x, 3), power(x, at(0) - 1))), x), Doubles{3, 12});
  const Var roots = each_row(x, [](const Var& v) { return ifelse(v > 0, sqrt(2 * v), v * v); });
  batch.expect(grad(sum(roots), x), Doubles{-2, 0.5}, kRounding);
  batch.check();
}

SUITE_ON_COMPILED_BACKENDS(IfElseCosts);

TEST_P(IfElseCosts, TheBranchNotTakenLaunchesNothing) {
  const Var x = sx::vector<double>("x");
  Var dear = x;
  for (int i = 0; i < 6; ++i) dear = flip(cumsum(dear), 0);
  const auto f = sx::function({x}, ifelse(x(0) > 0, dear, x + 1));
  const Measured taken = measure(f, {Doubles(500, 1)}), skipped = measure(f, {Doubles(500, -3)});
  EXPECT_TRUE(holds(skipped.results, Doubles(500, -2)));
  EXPECT_GE(taken.launches, 6);
  EXPECT_LE(skipped.launches, 3);
}

TEST_P(IfElseCosts, AScalarFunctionWithABranchIsOneLaunch) {
  const Var x = sx::vector<double>("x");
  const Var sinc = each_element(x, [](const Var& v) { return ifelse(v == 0, 1, sin(v) / v); });
  const Doubles values = ripples(1001);
  const Measured call = measure(sx::function({x}, sinc), {values});
  const auto wanted = [&](int i) { return values[i] == 0 ? 1 : std::sin(values[i]) / values[i]; };
  EXPECT_TRUE(holds(call.results, list_of(1001, wanted), kRounding));
  EXPECT_EQ(call.launches, 1);
}

}  // namespace
}  // namespace tests
