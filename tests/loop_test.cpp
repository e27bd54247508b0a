// What repeat, while_loop and scan compute.
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::all;
using sx::Direction;
using sx::none;
using sx::slice;

Var sum_of_steps(const Var& count) {
  return sx::repeat(count, {0}, [](const Vars& s, const Var& step) { return Vars{s[0] + step}; })[0];
}

/// Appends each item to the state as a decimal digit, and outputs the state from before.
Step digits(const Vars& s, const Vars& item) { return {{10 * s[0] + item[0]}, {s[0]}}; }

SUITE_ON_EVERY_BACKEND(Loops);

TEST_P(Loops, TheCountIsAnyIntegerScalar) {
  Batch batch;
  const Var counts = batch.input(Longs{4, 0, 3}), n = batch.input(6);
  batch.expect(sum_of_steps(5), 10);
  batch.expect(sum_of_steps(1), 0);
  batch.expect(sum_of_steps(n), 15);
  batch.expect(sum_of_steps(2 * n - counts.shape(0)), 36);
  batch.expect(sum_of_steps(sum(counts)), 21);
  batch.expect(sum_of_steps(counts(1)), 0);
  batch.expect(sum_of_steps(sum_of_steps(n)), 105);
  batch.expect(sum_of_steps(batch.input(make_array(DType::uint8, {}, {255}))), 255 * 127);
  batch.check();
}

TEST_P(Loops, ZeroStepsLeaveTheStateAndStackNothing) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3}), zero = batch.input(0), no_rows = batch.input(counting({0, 3}));
  const Unary mix = [](const Var& s) { return s + sum(s); };
  for (const Var& count : {Var(0), zero, argmin(x)}) {
    batch.expect(power(x, count), Doubles{1, 1, 1});
    batch.expect(iterate(count, x, mix), Doubles{1, 2, 3});
    batch.expect(iterate(count, x, [&](const Var&) { return 2 * x; }), Doubles{1, 2, 3});
  }
  const Unary never = [](const Var& s) { return sum(s) < 0; };
  batch.expect(iterate_while(x, never, mix), Doubles{1, 2, 3});
  batch.expect(trajectory(0, x, mix), counting({0, 3}));
  batch.expect(trajectory(zero, x, mix), counting({0, 3}));
  for (const Direction direction : {Direction::forward, Direction::reverse}) {
    const Step scanned = sx::scan({x}, {no_rows}, digits, direction);
    batch.expect(scanned.state[0], Doubles{1, 2, 3});
    batch.expect(scanned.outputs[0], counting({0, 3}));
    batch.expect(sum(scanned.outputs[0], 0), Doubles{0, 0, 0});
  }
  batch.check();
}

TEST_P(Loops, ANewCountCompilesNothing) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<int>("n");
  const auto f = sx::function({x, n}, {power(x, n), iterate(n, x, diffuse)});
  const Doubles values = ripples(20);
  f(values, 30);
  const auto calls = [&] {
    for (const int steps : {0, 1, 2, 3, 31, 500}) {
      SCOPED_TRACE(steps);
      const sx::Outputs got = f(values, steps);
      EXPECT_TRUE(holds(got[0], list_of(20, [&](int i) { return std::pow(values[i], steps); }), kRounding));
      EXPECT_TRUE(holds(got[1], plain_diffuse(values, steps), kRounding));
    }
  };
  EXPECT_EQ(change_in(&sx::Counters::compilations, calls), 0);
}

TEST_P(Loops, ANewLengthOfSequenceCompilesNothing) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, horner(x, 1.0).outputs[0]);
  f(Doubles(100, 1));
  const auto calls = [&] {
    for (const int length : {104, 120, 1000})
      EXPECT_TRUE(holds(f(Doubles(length, 1)), list_of(length, [](int i) { return i + 1.0; })));
  };
  EXPECT_EQ(change_in(&sx::Counters::compilations, calls), 0);
}

TEST_P(Loops, AnInitialNumberTakesTheDtypeThatTheBodyGivesIt) {
  Batch batch;
  const Var single = batch.input(0.5F), byte = batch.input(make_array(DType::uint8, {}, {100}));
  const Var n = batch.input(3);
  const auto adding = [&](const Var& start, const Var& term) {
    return iterate(n, start, [&](const Var& s) { return s + term; });
  };
  batch.expect(adding(0, single), 1.5F);
  batch.expect(adding(1.0, single), 2.5F);
  batch.expect(adding(0, byte), make_array(DType::uint8, {}, {44}));
  batch.expect(adding(0, 0.5), 1.5);
  batch.expect(adding(0, 2), 6);
  batch.expect(adding(0.0, 2), 6.0);
  batch.expect(adding(0.0F, 2), 6.0F);
  batch.expect(adding(1, batch.input(std::complex<float>(0, 1))), std::complex<float>(1, 3));
  batch.expect(iterate(n, 1, [](const Var& s) { return s / 2; }), 0.125);
  batch.expect(iterate(n, 7, [](const Var& s) { return s; }), 7);
  batch.expect(iterate(0, 7, [&](const Var& s) { return s * single; }), 7.0F);
  // The dtype reaches the first entry only by way of the other two.
  const Vars chain = sx::repeat(n, {0, 0, 0}, [&](const Vars& s, const Var&) {
    return Vars{s[0] + s[1], s[1] + s[2], s[2] + single};
  });
  batch.expect(sx::stack(chain), Floats{0.5, 1.5, 1.5});
  const Unary small = [](const Var& s) { return s < 2; };
  batch.expect(iterate_while(0, small, [&](const Var& s) { return s + single; }), 2.0F);
  batch.expect(sx::scan({0.0}, {batch.input(Floats{1, 2, 3})}, digits).outputs[0], Floats{0, 1, 12});
  batch.check();
}

TEST_P(Loops, EveryEntryReadsTheOldState) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<int>("n");
  Vars results;
  for (const Unary& move :
       {Unary([](const Var& s) { return s; }), Unary([](const Var& s) { return flip(s, 0); })}) {
    const Vars rotated = sx::repeat(n, {x, 10 * x, 100 * x, x}, [&](const Vars& s, const Var&) {
      return Vars{s[1], s[2], move(s[0]), s[1]};
    });
    results.push_back(sx::stack(rotated));
  }
  results.push_back(sx::repeat(10 * n, {0, 1}, [](const Vars& s, const Var&) {
    return Vars{s[1], s[0] + s[1]};
  })[0]);
  const auto f = sx::function({x, n}, results);
  const Longs fibonacci{0, 55, 6765, 832040, 102334155, 12586269025, 1548008755920, 190392490709135};
  const Doubles values = ripples(40);
  for (int steps = 0; steps < 8; ++steps) {
    SCOPED_TRACE(steps);
    const auto wanted = [&](bool flips) {
      return list_of(4 * 40, [&](int i) {
        const int place = i / 40 % 3 + steps;
        return values[flips && place / 3 % 2 == 1 ? 39 - i % 40 : i % 40] * std::pow(10, place % 3);
      });
    };
    const sx::Outputs got = f(values, steps);
    EXPECT_TRUE(holds(got[0], wanted(false)));
    EXPECT_TRUE(holds(got[1], wanted(true)));
    EXPECT_TRUE(matches(got[2], fibonacci[steps]));
  }
}

TEST_P(Loops, StateMayBeKeptReplacedOrRearranged) {
  Batch batch;
  const Var m = batch.input(counting({3, 3})), x = batch.input(Doubles{1, 2, 3}), n = batch.input(3);
  const Vars last =
      sx::repeat(n, {x, x, x, m, -1, x(slice(none, none, -1))}, [&](const Vars& s, const Var& i) {
        return Vars{s[0], m(1), sx::full({x.shape(0)}, sum(s[2])), s[3].T() + 1, i, s[5] + s[0]};
      });
  batch.expect(last[0], Doubles{1, 2, 3});
  batch.expect(last[1], Doubles{3, 4, 5});
  batch.expect(last[2], Doubles{54, 54, 54});
  batch.expect(last[3], Array(Doubles{3, 6, 9, 4, 7, 10, 5, 8, 11}, {3, 3}));
  batch.expect(last[4], 2);
  batch.expect(last[5], Doubles{6, 8, 10});
  // The loop must not have worked in the memory of a value that is read afterwards.
  const Var start = cumsum(x);
  batch.expect(iterate(n, start, [](const Var& s) { return s.at(0).add(sum(s)); }) - start,
               Doubles{70, 0, 0});
  batch.check();
}

TEST_P(Loops, TheStepIndexesReadsAndWrites) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3, 4, 5}), m = batch.input(counting({3, 2}));
  const auto stepping = [](const Var& count, const Var& start, const auto& next) {
    return sx::repeat(count, {start}, [&](const Vars& s, const Var& i) { return Vars{next(s[0], i)}; })[0];
  };
  const Var n = x.shape(0);
  batch.expect(stepping(n, 0, [&](const Var& s, const Var& i) { return 10 * s + x(-1 - i); }), 54321.0);
  batch.expect(stepping(n - 1, x, [](const Var& s, const Var& i) { return s.at(i + 1).add(s(i)); }),
               Doubles{1, 3, 6, 10, 15});
  const auto swap = [](const Var& s, const Var& i) { return s.at(i).set(s(i + 1)).at(i + 1).set(s(i)); };
  batch.expect(stepping(n - 1, x, swap), Doubles{2, 3, 4, 5, 1});
  batch.expect(stepping(2, m, swap), Array(Doubles{2, 3, 4, 5, 0, 1}, {3, 2}));
  batch.expect(
      stepping(3, sx::zeros({3}), [&](const Var& s, const Var& i) { return s + x(i + sx::arange(3)); }),
      Doubles{6, 9, 12});
  batch.expect(stepping(4, x, [](const Var& s, const Var& i) { return roll(s, i, 0); }),
               Doubles{5, 1, 2, 3, 4});
  batch.expect(stepping(2, m(all, 0), [&](const Var& s, const Var& i) { return s + m(all, i); }),
               Doubles{1, 7, 13});
  batch.check();
}

TEST_P(Loops, CarryAndStackEveryDtype) {
  for (const bool mixes : {false, true}) {
    Batch batch;
    Vars starts, sequences;
    for (const DType dtype : kDTypes) {
      starts.push_back(batch.input(small_integers(dtype, {19}, 1)));
      sequences.push_back(batch.input(small_integers(dtype, {5, 19}, 2)));
    }
    const Step got = sx::scan(starts, sequences, [&](const Vars& s, const Vars& items) {
      Vars next;
      for (std::size_t k = 0; k < s.size(); ++k) {
        const Var old = mixes ? flip(s[k], 0) : s[k];
        next.push_back(old.dtype() == DType::boolean ? old ^ items[k] : 3 * old + items[k]);
      }
      return Step{next, next};
    });
    for (std::size_t k = 0; k < kDTypes.size(); ++k) {
      const DType dtype = kDTypes[k];
      Numbers state = numbers_in(small_integers(dtype, {19}, 1));
      Numbers rows = numbers_in(small_integers(dtype, {5, 19}, 2));
      for (int step = 0; step < 5; ++step) {
        state = list_of(19, [&](int i) {
          const Number old = state[mixes ? 18 - i : i];
          Number& item = rows[19 * step + i];
          return item = dtype == DType::boolean ? Number(old != item) : 3.0L * old + item;
        });
      }
      batch.label(to_string(dtype) + (mixes ? ", flipped" : ""));
      batch.expect(got.state[k], make_array(dtype, {19}, state));
      batch.expect(got.outputs[k], make_array(dtype, {5, 19}, rows));
    }
    batch.check();
  }
}

TEST_P(Loops, EmptyArraysAreOrdinaryState) {
  Batch batch;
  const Var empty = batch.input(Doubles{}), rows = batch.input(counting({4, 0})), n = batch.input(3);
  batch.expect(power(empty, n), Doubles{});
  batch.expect(trajectory(n, rows, [](const Var& s) { return s + sum(s); }), counting({3, 4, 0}));
  const Step counted = sx::scan({empty, 0.0}, {rows}, [](const Vars& s, const Vars& item) {
    return Step{{s[0] + item[0], s[1] + 1 + sum(s[0])}, {s[0], prod(item[0])}};
  });
  batch.expect(counted.state[0], Doubles{});
  batch.expect(counted.state[1], 4.0);
  batch.expect(counted.outputs[0], counting({4, 0}));
  batch.expect(counted.outputs[1], Doubles{1, 1, 1, 1});
  const Unary any_small = [](const Var& s) { return any_of(s < 1); };
  batch.expect(iterate_while(empty, any_small, [](const Var& s) { return s - 1; }), Doubles{});
  batch.check();
}

TEST_P(Loops, AWhileLoopStopsAtTheFirstFalseCondition) {
  const Var start = sx::scalar<std::int64_t>("start"), x = sx::vector<double>("x");
  const Vars counted = sx::while_loop(
      {x, 0, true}, [](const Vars& s) { return s[2]; },
      [&](const Vars& s) {
        return Vars{roll(s[0], 1, 0) + 1, s[1] + 1, min(s[0]) + 1 < start};
      });
  // It would start again if it ran one step too many.
  const Var hit = iterate_while(
      x, [&](const Var& s) { return max(s) != start; }, [](const Var& s) { return flip(s, 0) + 1; });
  const auto f = sx::function({start, x}, {collatz_length(start), counted[0], counted[1], hit});
  // A GPU runs steps in batches, so these end at many places within one.
  for (const int n : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 27, 31, 32, 33, 64, 65, 255, 1000}) {
    SCOPED_TRACE(n);
    const sx::Outputs got = f(n, Doubles(30, 0));
    EXPECT_TRUE(matches(got[0], plain_collatz_length(n)));
    EXPECT_TRUE(matches(got[1], Doubles(30, n)));
    EXPECT_TRUE(matches(got[2], n));
    EXPECT_TRUE(matches(got[3], Doubles(30, n)));
  }
}

TEST_P(Loops, RowsOfAScanBelongToPositionsInEitherDirection) {
  Batch batch;
  const Var x = batch.input(Longs{1, 2, 3, 4}), m = batch.input(counting({3, 2})), n = batch.input(4);
  const auto by_step = [](const Vars& s, const Var& step) { return Step{{10 * s[0] + step}, {s[0], step}}; };
  const auto mixing = [](const Vars& s, const Vars& item) { return digits({flip(s[0], 0)}, item); };
  for (const Direction direction : {Direction::forward, Direction::reverse}) {
    const bool forward = direction == Direction::forward;
    batch.label(forward ? "forward" : "reverse");
    const Step read = sx::scan({9}, {x}, digits, direction), counted = sx::scan_n(n, {9}, by_step, direction);
    batch.expect(read.state[0], forward ? 91234 : 94321);
    batch.expect(read.outputs[0], forward ? Longs{9, 91, 912, 9123} : Longs{9432, 943, 94, 9});
    batch.expect(sx::scan({9}, {x}, digits, direction).outputs[0](-1), forward ? 9123 : 9);
    batch.expect(sx::scan({8}, {x}, digits, direction).outputs[0](0), forward ? 8 : 8432);
    batch.expect(counted.state[0], forward ? 90123 : 93210);
    batch.expect(counted.outputs[0], forward ? Longs{9, 90, 901, 9012} : Longs{9321, 932, 93, 9});
    batch.expect(counted.outputs[1], Longs{0, 1, 2, 3});
    const Step mixed = sx::scan({sx::zeros({2})}, {m}, mixing, direction);
    batch.expect(mixed.state[0], forward ? Doubles{34, 125} : Doubles{430, 521});
    batch.expect(mixed.outputs[0],
                 Array(forward ? Doubles{0, 0, 1, 0, 3, 12} : Doubles{43, 52, 5, 4, 0, 0}, {3, 2}));
  }
  batch.check();
}

TEST_P(Loops, AScanTakesAnySequencesAndStacksAnyValues) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3}), m = batch.input(counting({2, 3})), a = batch.input(0.5F);
  const Step got =
      sx::scan({}, {flip(x, 0), m.T(), sx::arange(3), x * x}, [&](const Vars&, const Vars& items) {
        const Var scaled = items[0] * items[1];
        return Step{{}, {scaled, scaled, items[2], sum(items[1]) > items[3] + 1, a, x, 7}};
      });
  EXPECT_TRUE(got.state.empty());
  batch.expect(got.outputs[0], Array(Doubles{0, 9, 2, 8, 2, 5}, {3, 2}));
  batch.expect(got.outputs[1], Array(Doubles{0, 9, 2, 8, 2, 5}, {3, 2}));
  batch.expect(got.outputs[2], Longs{0, 1, 2});
  batch.expect(got.outputs[3], std::vector<bool>{true, false, false});
  batch.expect(got.outputs[4], Floats{0.5, 0.5, 0.5});
  batch.expect(got.outputs[5], Array(Doubles{1, 2, 3, 1, 2, 3, 1, 2, 3}, {3, 3}));
  batch.expect(got.outputs[6], Longs{7, 7, 7});
  batch.expect(horner(horner(x, 1.0).outputs[0], 10.0).state[0], 136.0);
  batch.expect(horner(x(slice(none, 1)), 10.0).outputs[0], Doubles{1});
  batch.expect(horner(x, 10.0).outputs[0](slice(1, none)), Doubles{12, 123});
  // An extent of a result is known without running the loop.
  batch.expect(sx::arange(got.outputs[0].shape(1)), Longs{0, 1});
  batch.check();
}

TEST_P(Loops, NestInAnyOrder) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3}), m = batch.input(counting({2, 3})), n = batch.input(5);
  const auto total = [](const Var& count, const Unary& term) {
    return sx::repeat(count, {0}, [&](const Vars& s, const Var& i) { return Vars{s[0] + term(i)}; })[0];
  };
  batch.expect(total(n, sum_of_steps), 10);
  const Var triples = total(n, [&](const Var& i) {
    return total(i, [&](const Var& j) { return total(j, [&](const Var& k) { return i * j + k + n; }); });
  });
  batch.expect(triples, 128);  // over k < j < i < 5
  batch.expect(total(n, [](const Var& i) { return collatz_length(i + 1); }), 0 + 1 + 7 + 2 + 5);
  batch.expect(iterate(2, x, [&](const Var& s) { return power(s, 3); }), Doubles{1, 512, 19683});
  batch.expect(iterate(n, x, [&](const Var& s) { return s + power(x, n); }), Doubles{6, 162, 1218});
  batch.expect(iterate(3, x, [&](const Var& s) { return iterate(n, s, diffuse); }),
               plain_diffuse({1, 2, 3}, 15), kRounding);
  const Unary small = [](const Var& s) { return sum(s) < 100; };
  batch.expect(iterate_while(x, small, [](const Var& s) { return horner(s, 1.0).outputs[0]; }),
               Doubles{1, 13, 91});
  const Unary short_orbit = [](const Var& s) { return collatz_length(s) < 100; };
  batch.expect(iterate_while(n, short_orbit, [](const Var& s) { return s + 1; }), 27);
  const Step table = sx::scan({0.0}, {m}, [](const Vars& s, const Vars& row) {
    return sx::scan(s, row, digits, Direction::reverse);
  });
  batch.expect(table.state[0], 210543.0);
  batch.expect(table.outputs[0], Array(Doubles{21, 2, 0, 21054, 2105, 210}, {2, 3}));
  const Unary to_the_sum = [&](const Var& s) {
    return iterate_while(
        s, [&](const Var& t) { return sum(t) < 2 * sum(s); }, [](const Var& t) { return t + 1; });
  };
  batch.expect(trajectory(3, x, to_the_sum), Array(Doubles{3, 4, 5, 7, 8, 9, 15, 16, 17}, {3, 3}));
  batch.check();
}

TEST_P(Loops, ReadAndUpdateSharedVariables) {
  const sx::Shared u = sx::shared(ripples(50), "u"), gain = sx::shared(2.0, "gain");
  const sx::Shared steps = sx::shared(1, "steps");
  const Var next = iterate(steps, u, [&](const Var& s) { return gain * diffuse(s) + u; });
  const auto advance =
      sx::function({}, u + 0, {.updates = {{u, next}, {gain, 1 / gain}, {steps, steps + 1}}});
  Doubles wanted = ripples(50);
  for (int call = 1; call <= 5; ++call) {
    const Doubles old = wanted;
    for (int step = 0; step < call; ++step) {
      const Doubles spread = plain_diffuse(wanted, 1);
      wanted = list_of(50, [&](int i) { return (call % 2 == 1 ? 2 : 0.5) * spread[i] + old[i]; });
    }
    EXPECT_TRUE(holds(advance(), old, kRounding));
    EXPECT_TRUE(holds(u.get_value(), wanted, kRounding));
  }
}

TEST_P(Loops, GivensReachIntoBodies) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a"), n = sx::scalar<std::int64_t>("n");
  const Var twice = 2 * a;
  const Var y =
      iterate(n, x, [&](const Var& s) { return iterate(2, s, [&](const Var& t) { return t * twice + a; }); });
  const auto f = sx::function({x}, y, {.givens = {{twice, x(1)}, {a, x(0)}, {n, x.shape(0)}}});
  EXPECT_TRUE(matches(f(Doubles{1, 10}), Doubles{11111, 101111}));
}

TEST_P(Loops, WriteIntoTheirOwnArguments) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, iterate(3, x, [&](const Var& s) { return flip(s, 0) + x; }));
  Doubles values{1, 2, 4};
  f.into({values}, values);
  EXPECT_EQ(values, (Doubles{10, 8, 10}));
}

}  // namespace
}  // namespace tests
