// Loops that are refused, and the checks that a loop makes as it runs.
#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::none;
using sx::slice;

constexpr const char* kThisFile = "loop_error_test.cpp";

using Body = std::function<Vars(const Vars&)>;

/// Each kind of loop, taking two steps of a body. The first entry of the state must count them.
std::vector<std::function<Vars()>> every_loop(const Vars& state, const Body& body) {
  return {
      [=] { return sx::repeat(2, state, [&](const Vars& s, const Var&) { return body(s); }); },
      [=] {
        return sx::while_loop(
            state, [](const Vars& s) { return s[0] < 2; }, body);
      },
      [=] {
        return sx::scan_n(2, state, [&](const Vars& s, const Var&) { return Step{body(s), {}}; }).state;
      },
      [=] {
        return sx::scan(state, {sx::arange(2)},
                        [&](const Vars& s, const Vars&) {
                          return Step{body(s), {}};
                        })
            .state;
      },
  };
}

Body changing_entry_1(const Unary& change) {
  return [=](const Vars& s) { return Vars{s[0] + 1, change(s[1])}; };
}

Step add_items(const Vars& s, const Vars& items) { return {{s[0] + items[0] * items[1]}, {}}; }

TEST(LoopBuilding, StateKeepsItsDtypeAndRank) {
  const Var x = sx::vector<float>("x");
  for (const auto& build :
       every_loop({0, x}, changing_entry_1([](const Var& s) { return cast(s, DType::float64); })))
    EXPECT_ERROR(TypeError, build(), "entry 1", "float32", "float64", kThisFile);
  for (const auto& build : every_loop({0, x}, changing_entry_1([](const Var& s) { return sum(s); })))
    EXPECT_ERROR(TypeError, build(), "entry 1", kThisFile);
  for (const auto& build : every_loop({0, 0.0}, changing_entry_1([&](const Var& s) { return s + x; })))
    EXPECT_ERROR(TypeError, build(), "entry 1", kThisFile);
}

TEST(LoopBuilding, StateKeepsItsFixedExtents) {
  const Body shrink = changing_entry_1([](const Var& s) { return s(slice(1, none)); });
  for (const auto& build : every_loop({0, sx::input(DType::float64, {3})}, shrink))
    EXPECT_ERROR(ShapeError, build(), "entry 1", "(3,)", "(2,)", kThisFile);
}

TEST(LoopBuilding, TheBodyReturnsEveryEntry) {
  for (const auto& build : every_loop({0, 0}, [](const Vars& s) { return Vars{s[0] + 1}; }))
    EXPECT_ERROR(TypeError, build(), kThisFile);
  for (const auto& build : every_loop({0}, [](const Vars& s) { return Vars{s[0] + 1, s[0]}; }))
    EXPECT_ERROR(TypeError, build(), kThisFile);
}

TEST(LoopBuilding, AnInitialIntegerMustFitItsDtype) {
  const Var byte = sx::scalar<std::uint8_t>("byte");
  EXPECT_ERROR(TypeError, iterate(2, 300, [&](const Var& s) { return s + byte; }), "300", "uint8");
}

TEST(LoopBuilding, CountsAndConditionsAreScalars) {
  const Var x = sx::vector<double>("x");
  for (const Var& count : {Var(2.5), sx::scalar<double>(), sx::vector<int>()}) {
    EXPECT_ERROR(TypeError, power(x, count), "repeat");
    EXPECT_ERROR(TypeError, trajectory(count, x, diffuse), "scan_n");
  }
  EXPECT_ERROR(ValueError, power(x, -1), "repeat", "-1");
  EXPECT_ERROR(ValueError, trajectory(-1, x, diffuse), "scan_n", "-1");
  EXPECT_ERROR(TypeError,
               iterate_while(
                   x, [](const Var& s) { return s > 0; }, diffuse),
               "while_loop");
}

TEST(LoopBuilding, SequencesHaveAnAxisOfOneLength) {
  EXPECT_ERROR(TypeError, sx::scan({0.0}, {sx::scalar(), sx::vector()}, add_items), "scan", kThisFile);
  EXPECT_ERROR(ShapeError, sx::scan({0.0}, {sx::ones({3}), sx::ones({1})}, add_items), "scan", kThisFile);
  EXPECT_THROW(sx::scan({0.0}, {}, [](const Vars& s, const Vars&) { return Step{s, {}}; }), sx::Error);
}

TEST(LoopBuilding, AnExtentMayNotDependOnDataOrTheStep) {
  const Var x = sx::vector<double>("x");
  const auto window = [&](const Vars& s, const Var& i) { return Vars{s[0] + sum(x(slice(i, i + 3)))}; };
  EXPECT_ERROR(ValueError, sx::function({x}, sx::repeat(2, {0.0}, window)), "arange", kThisFile);
  const Unary grow = [](const Var& s) { return s + sum(sx::arange(s)); };
  EXPECT_ERROR(ValueError, sx::function({}, iterate(2, 3, grow)), kThisFile);
  EXPECT_ERROR(ValueError, sx::function({x}, trajectory(argmax(x), x, diffuse)));
}

TEST(LoopBuilding, ABodysVariablesMeanNothingOutsideIt) {
  const Var x = sx::vector<double>("x");
  Vars escaped;
  const Var y = sx::repeat(2, {x}, [&](const Vars& s, const Var& step) {
    escaped = {s[0], step, sin(s[0]) + x};
    return s;
  })[0];
  const Var mapped = each_row(x, [&](const Var& element) { return escaped.emplace_back(element); });
  for (const Var& stray : escaped) {
    EXPECT_ERROR(ValueError, sx::function({x}, y + mapped + stray), "body");
    EXPECT_ERROR(ValueError, sx::function({x}, iterate(2, x, [&](const Var& s) { return s + stray; })),
                 "body");
  }
  EXPECT_ERROR(ValueError, sx::eval(escaped[1]), "body");
}

TEST(LoopBuilding, AnInputThatOnlyABodyReadsMustBeListed) {
  const Var x = sx::vector<double>("x"), rate = sx::scalar<double>("rate");
  EXPECT_ERROR(ValueError, sx::function({x}, iterate(2, x, [&](const Var& s) { return s * rate; })), "rate");
}

SUITE_ON_EVERY_BACKEND(LoopChecks);

TEST_P(LoopChecks, ABodyThatThrowsLeavesNoLoopOpen) {
  const auto draw = [] { return sx::eval(sx::RandomStream(1).uniform({3})); };
  const Array before = draw();
  EXPECT_ERROR(TypeError, iterate(2, 1.0, [](const Var& s) { return s << 1; }));
  EXPECT_TRUE(matches(draw(), before));
}

TEST_P(LoopChecks, ANegativeCountIsRefusedAtTheCall) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<int>("n"), counts = sx::vector<int>("counts");
  const auto f =
      sx::function({x, n, counts}, power(x, n) + iterate(counts(0), x, diffuse) + power(x, counts(1)));
  using Ints = std::vector<int>;
  EXPECT_ERROR(ValueError, f(Doubles{2, 2}, -1, Ints{1, 1}), "repeat");
  EXPECT_ERROR(ValueError, f(Doubles{2, 2}, 1, Ints{-1, 1}), "repeat");
  EXPECT_ERROR(ValueError, f(Doubles{2, 2}, 1, Ints{1, -1}), "repeat");
  EXPECT_TRUE(matches(f(Doubles{2, 2}, 3, Ints{1, 2}), Doubles{14, 14}));
  EXPECT_ERROR(ValueError, sx::function({x, n}, trajectory(n, x, diffuse))(Doubles{1, 2}, -1), "-1");
}

TEST_P(LoopChecks, ExtentsAreCheckedAtTheCall) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  for (const auto& build : every_loop({0, x}, changing_entry_1([&](const Var& s) { return s + y; })))
    EXPECT_ERROR(ShapeError, sx::function({x, y}, build())(Doubles{1}, Doubles{1, 2}), "entry 1", "(1,)",
                 "(2,)");
  const auto dot = sx::function({x, y}, sx::scan({0.0}, {x, y}, add_items).state);
  EXPECT_ERROR(ShapeError, dot(Doubles{1, 2, 3}, Doubles{1, 2}), "scan", kThisFile);
  EXPECT_ERROR(ShapeError, dot(Doubles{1, 2, 3}, Doubles{1}), "scan", kThisFile);
  EXPECT_ERROR(ShapeError, dot(Doubles{}, Doubles{1}), "scan", kThisFile);
  EXPECT_TRUE(matches(dot(Doubles{1, 2}, Doubles{3, 4}), 11.0));
}

TEST_P(LoopChecks, FireOnlyInStepsThatRun) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y"), at = sx::vector<std::int64_t>("at");
  const Var n = sx::scalar<int>("n"), k = sx::scalar<int>("k");
  const Var total = sx::repeat(n, {0.0}, [&](const Vars& s, const Var& i) {
    return Vars{s[0] + x(i) + x(k) + sum(x(at)) + sum(x * y)};
  })[0];
  const auto f = sx::function({x, y, at, k, n}, total);
  const Doubles three{1, 2, 3}, two{1, 2};
  EXPECT_TRUE(matches(f(three, three, Longs{0, 1}, 2, 3), 66.0));
  EXPECT_ERROR(IndexError, f(three, three, Longs{0, 1}, 2, 4), "index 3", kThisFile);
  EXPECT_ERROR(IndexError, f(three, three, Longs{0, 1}, 9, 1), "index 9", kThisFile);
  EXPECT_ERROR(IndexError, f(three, three, Longs{0, 8}, 2, 1), "index 8", kThisFile);
  EXPECT_ERROR(ShapeError, f(three, two, Longs{0, 1}, 2, 1), "(3,)", "(2,)", kThisFile);
  EXPECT_TRUE(matches(f(three, three, Longs{0, 8}, 9, 0), 0.0));
  EXPECT_TRUE(matches(f(three, two, Longs{0, 1}, 2, 0), 0.0));
}

TEST_P(LoopChecks, AWhileLoopThatRunsOffAnArrayThrows) {
  const Var x = sx::vector<double>("x"), starts = sx::vector<std::int64_t>("starts");
  const Unary search = [&](const Var& start) {
    return iterate_while(
        start, [&](const Var& i) { return x(i) > 0; }, [](const Var& i) { return i + 1; });
  };
  const Var mixing = sx::while_loop(
      {starts(0), x}, [](const Vars& s) { return s[1](s[0]) > 0; },
      [](const Vars& s) {
        return Vars{s[0] + 1, s[1] * max(s[1])};
      })[0];
  Doubles values(100, 1);
  const auto run = [&](const Var& found) {
    return sx::function({x, starts}, max(found))(values, Longs{0, 99, 50});
  };
  for (const Var& found : {search(starts(0)), each_row(starts, search), mixing}) {
    values.back() = 1;
    EXPECT_ERROR(IndexError, run(found), "index 100", kThisFile);
    // The step after the last would be out of range, but does not run.
    values.back() = 0;
    EXPECT_TRUE(matches(run(found), 99));
  }
}

TEST_P(LoopChecks, AWhileLoopAfterABadIndexThrows) {
  const Var table = sx::vector<double>("table"), at = sx::vector<std::int64_t>("at");
  const auto climb = [](const Var& start, const Var& step) {
    return iterate_while(
        start, [](const Var& s) { return min(s) < 1; }, [&](const Var& s) { return s + step; });
  };
  const Var steps = table(at);
  for (const Var& y :
       {climb(0.0, steps(0)), climb(0.0, min(steps)), climb(zeros_like(steps), steps),
        each_element(at, [&](const Var& i) { return climb(0.0, table(i)); }),
        iterate(3, 0.0, [&](const Var& s) { return climb(0.0, table(at(0) * cast(s, DType::int64))); })}) {
    // The nearest entry would never get there.
    EXPECT_ERROR(IndexError, sx::function({table, at}, y)(Doubles{0.5, 0}, Longs(40, 7)), "index 7");
  }
}

TEST_P(LoopChecks, ALaneThatHasStoppedChecksNothing) {
  const Var x = sx::vector<double>("x"), starts = sx::vector<std::int64_t>("starts");
  const Var counts = sx::vector<std::int64_t>("counts");
  const Vars sums = sx::vmap(
      [&](const Vars& v) {
        return sx::repeat(v[1], {0.0}, [&](const Vars& s, const Var& i) { return Vars{s[0] + x(v[0] + i)}; });
      },
      {starts, counts});
  const auto f = sx::function({x, starts, counts}, sums);
  const Doubles values{1, 2, 4, 8};
  EXPECT_TRUE(matches(f(values, Longs{0, 3, 1000, 2}, Longs{4, 1, 0, 2}), Doubles{15, 8, 0, 12}));
  EXPECT_ERROR(IndexError, f(values, Longs{0, 3, 1000, 2}, Longs{4, 2, 0, 2}), "index 4", kThisFile);
  EXPECT_ERROR(ValueError, f(values, Longs{0, 3, 1000, 2}, Longs{4, 1, -1, 2}), "repeat");
}

TEST_P(LoopChecks, AnEndlessLoopInABodyThatNeverRunsIsHarmless) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2}), zero = batch.input(0), zeros = batch.input(Longs{0, 0, 0});
  const Unary positive = [](const Var& s) { return sum(s) > 0; };
  const Unary mixing = [&](const Var& s) { return s + iterate_while(x, positive, diffuse); };
  const Unary scalar = [&](const Var& s) { return s + collatz_length(zero); };
  for (const Unary& step : {mixing, scalar}) {
    batch.expect(iterate(zero, x, step), Doubles{1, 2});
    batch.expect(iterate(zeros(0), x, step), Doubles{1, 2});
    batch.expect(iterate_while(
                     x, [](const Var& s) { return s(0) > 5; }, step),
                 Doubles{1, 2});
    batch.expect(each_row(zeros, [&](const Var& n) { return sum(iterate(n, x, step)); }), Doubles{3, 3, 3});
  }
  batch.check();
}

TEST_P(LoopChecks, TheLastRowOfNoStepsIsOutOfRange) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<int>("n");
  const auto f = sx::function({x, n}, trajectory(n, x, [](const Var& s) { return 2 * s; })(-1));
  EXPECT_TRUE(matches(f(Doubles{1, 2}, 3), Doubles{8, 16}));
  EXPECT_ERROR(IndexError, f(Doubles{1, 2}, 0), kThisFile);
}

TEST_P(LoopChecks, ClampingWaivesThem) {
  const Var x = sx::vector<double>("x");
  const Vars total =
      sx::repeat(5, {0.0}, [&](const Vars& s, const Var& i) { return Vars{10 * s[0] + x(i)}; });
  EXPECT_TRUE(matches(sx::function({x}, total, {.flags = "bounds=clamp"})(Doubles{1, 2, 3}), 12333.0));
}

TEST_P(LoopChecks, AThrowAtALateStepChangesNoSharedVariable) {
  const sx::Shared bins = sx::shared(Doubles(20, 0), "bins"), level = sx::shared(Doubles(20, 1), "level");
  const sx::Shared calls = sx::shared(0, "calls");
  const Var at = sx::vector<std::int64_t>("at");
  const Step counted = sx::scan({bins}, {at}, [](const Vars& s, const Vars& item) {
    return Step{{s[0].at(item[0]).add(1)}, {}};
  });
  const Var doubled = iterate(at.shape(0), level, [](const Var& s) { return 2 * s; });
  const auto f = sx::function({at}, Vars{},
                              {.updates = {{level, doubled}, {calls, calls + 1}, {bins, counted.state[0]}}});
  Longs indices = list_of(20, [](int i) { return std::int64_t{i}; });
  for (int done = 0; done < 4; ++done) {
    indices.back() = 20;
    EXPECT_ERROR(IndexError, f(indices), "index 20", kThisFile);
    EXPECT_TRUE(holds(bins.get_value(), Doubles(20, done)));
    EXPECT_TRUE(holds(level.get_value(), Longs(20, std::int64_t{1} << (20 * done))));
    EXPECT_TRUE(matches(calls.get_value(), done));
    indices.back() = 19;
    f(indices);
  }
}

}  // namespace
}  // namespace tests
