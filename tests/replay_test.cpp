// Plans of several kernels, called many times. A GPU records them once and replays the recording, which must
// follow each call's arrays, scalars and offsets, and leave earlier results alone.
#include <algorithm>
#include <numeric>
#include <thread>

#include "support/backend.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::slice;

constexpr int kCalls = 24, kSize = 1000;

/// Several kernels, since each stage needs all of the one before.
Var staged(const Var& x, const Var& a) {
  const Var totals = cumsum(a * x);
  return flip(totals, 0) - max(totals) + a;
}

Doubles plain_staged(Doubles x, double a) {
  std::partial_sum(x.begin(), x.end(), x.begin());
  for (double& total : x) total *= a;
  const double most = std::ranges::max(x);
  return list_of(static_cast<int>(x.size()), [&](int i) { return x[x.size() - 1 - i] - most + a; });
}

/// Makes all the calls before it reads any result.
void expect_calls(const std::function<Array(int call)>& run, const std::function<Doubles(int call)>& wanted) {
  const std::vector<Array> kept = list_of(kCalls, run);
  for (int call = 0; call < kCalls; ++call)
    EXPECT_TRUE(holds(kept[call], wanted(call), kRounding)) << "call " << call;
}

SUITE_ON_COMPILED_BACKENDS(Replay);

TEST_P(Replay, FollowsArraysAndScalars) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a");
  const auto f = sx::function({x, a}, staged(x, a));
  const auto on_device =
      list_of(kCalls, [](int call) { return Array(ripples(kSize, call)).to(sx::current_device()); });
  EXPECT_GT(launches_in([&] { f(on_device[0], 1.0); }), 1);
  const auto of_array = [](int call) { return plain_staged(ripples(kSize, call), 2); };
  expect_calls([&](int call) { return f(on_device[call], 2.0); }, of_array);
  expect_calls([&](int call) { return f(ripples(kSize, call), 2.0); }, of_array);
  expect_calls([&](int call) { return f(on_device[0], call); },
               [](int call) { return plain_staged(ripples(kSize), call); });
  // A result that is dropped at once gives the next call the same addresses.
  for (int call = 0; call < kCalls; ++call) {
    const int scale = call / 4;
    EXPECT_TRUE(holds(f(on_device[0], scale), plain_staged(ripples(kSize), scale))) << "call " << call;
  }
  const auto size_at = [](int call) { return kSize - 4 * (call % 3); };
  expect_calls([&](int call) { return f(ripples(size_at(call)), 3.0); },
               [&](int call) { return plain_staged(ripples(size_at(call)), 3); });
}

// A GPU starts each of these kernels while the last call's is still writing the end that it reads first.
TEST_P(Replay, ALargeCallSeesAllThatTheOneBeforeWrote) {
  constexpr int kLength = 1 << 22;
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, flip(x, 0) + 1);
  Array state = Array(list_of(kLength, [](int i) { return 1.0 * i; })).to(sx::current_device());
  for (int call = 0; call < kCalls; ++call) state = f(state);
  EXPECT_TRUE(holds(state, list_of(kLength, [](int i) { return 1.0 * i + kCalls; })));
}

TEST_P(Replay, CountsTheSameLaunchesAndKeepsNoMemory) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a");
  const auto f = sx::function({x, a}, staged(x, a));
  const Array values = Array(ripples(kSize)).to(sx::current_device());
  const std::int64_t first = launches_in([&] { f(values, 1.0); });
  const auto calls = [&] {
    for (int call = 0; call < kCalls; ++call) f(values, call);
  };
  EXPECT_EQ(launches_in(calls), kCalls * first);
  EXPECT_EQ(change_in(&sx::Counters::bytes_in_use, calls), 0);
}

TEST_P(Replay, FollowsDestinationsAndItsOwnResults) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a");
  const auto f = sx::function({x, a}, staged(x, a));
  const auto into_new_array = [&](int call) {
    Array destination = Array::zeros({kSize}, DType::float64, sx::current_device());
    f.into({destination}, ripples(kSize), call);
    return destination;
  };
  expect_calls(into_new_array, [](int call) { return plain_staged(ripples(kSize), call); });
  Array fed_back = ripples(kSize);
  Doubles wanted = ripples(kSize);
  expect_calls([&](int) { return fed_back = f(fed_back, 0x1p-10); },
               [&](int) { return wanted = plain_staged(wanted, 0x1p-10); });
}

TEST_P(Replay, FollowsSliceOffsetsIntoKernelsProductsAndLoops) {
  constexpr int kWidth = 64;
  const sx::Shared data = sx::shared(counting({kWidth + 3 * kCalls, kWidth}), "data");
  const Var start = sx::scalar<int>("start"), rows = data(slice(start, start + kWidth));
  const Var product = matmul(rows, 2 * sx::eye(kWidth));
  const Var looped = iterate(2, product, [&](const Var& s) { return flip(s, 0) + rows; });
  const auto f = sx::function({start}, looped - min(rows));
  const auto start_at = [](int call) { return 3 * (call * 7 % kCalls); };
  expect_calls([&](int call) { return f(start_at(call)); },
               [&](int call) {
                 return list_of(kWidth * kWidth, [&](int i) {
                   const int flipped = (kWidth - 1 - i / kWidth) * kWidth + i % kWidth;
                   return 3.0 * (i + start_at(call) * kWidth) + flipped;
                 });
               });
}

TEST_P(Replay, FollowsSharedVariablesThatAreUpdatedOrSet) {
  const sx::Shared u = sx::shared(ripples(kSize), "u"), a = sx::shared(0x1p-10, "a");
  const auto f = sx::function({}, u, {.updates = {{u, staged(u, a)}, {a, -a}}});
  Doubles state;
  expect_calls(
      [&](int call) {
        if (call % 10 == 0) u.set_value(ripples(kSize, call));
        return f();
      },
      [&](int call) {
        if (call % 10 == 0) state = ripples(kSize, call);
        return std::exchange(state, plain_staged(state, call % 2 == 0 ? 0x1p-10 : -0x1p-10));
      });
}

TEST_P(Replay, FollowsTheCountAndTheScalarsOfALoop) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a"), n = sx::scalar<int>("n");
  const Var counted =
      sx::repeat(n, {x}, [&](const Vars& s, const Var& i) { return Vars{diffuse(s[0]) + a * i}; })[0];
  const Var stopped = sx::while_loop(
      {x, 0.0}, [&](const Vars& s) { return s[1] < n; },
      [&](const Vars& s) {
        return Vars{diffuse(s[0]) + a * s[1], s[1] + 1};
      })[0];
  const Var stacked = sx::scan_n(n + 2, {x}, [&](const Vars& s, const Var& i) {
                        return Step{{diffuse(s[0]) + a * i}, {s[0]}};
                      }).outputs[0];
  const auto steps_at = [](int call) { return call * 29 % 71; };
  for (const Var& result : {counted, stopped, stacked(n)}) {
    const auto f = sx::function({x, a, n}, result);
    expect_calls([&](int call) { return f(ripples(kSize, call), call, steps_at(call)); },
                 [&](int call) {
                   const int steps = steps_at(call);
                   Doubles wanted = plain_diffuse(ripples(kSize, call), steps);
                   for (double& value : wanted) value += 0.5 * call * steps * (steps - 1);
                   return wanted;
                 });
  }
}

TEST_P(Replay, FollowsTheBranchAndSurvivesABadIndex) {
  const Var x = sx::vector<double>("x"), at = sx::vector<std::int64_t>("at");
  const auto f = sx::function({x, at}, ifelse(at(0) % 2 == 0, staged(x, x(at(1))), diffuse(x)));
  const Doubles values = ripples(kSize);
  expect_calls(
      [&](int call) {
        if (call % 5 == 4) {
          EXPECT_ERROR(IndexError, f(values, Longs{0, kSize}), "index 1000");
        }
        return f(values, Longs{call / 3, call});
      },
      [&](int call) {
        return call / 3 % 2 == 0 ? plain_staged(values, values[call]) : plain_diffuse(values, 1);
      });
}

TEST_P(Replay, ServesManyThreadsAtOnce) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a");
  const auto f = sx::function({x, a}, iterate(9, staged(x, a), diffuse), {.flags = flags()});
  f(ripples(kSize), 1.0);
  const auto work = [&](int thread) {
    expect_calls([&](int call) { return f(ripples(kSize, thread), call); },
                 [&](int call) { return plain_diffuse(plain_staged(ripples(kSize, thread), call), 9); });
  };
  for (std::thread& thread : list_of(4, [&](int i) { return std::thread(work, i); })) thread.join();
}

}  // namespace
}  // namespace tests
