// Shared variables and their updates.
#include <future>

#include "support/backend.hpp"

namespace tests {
namespace {

SUITE_ON_EVERY_BACKEND(Updates);

TEST_P(Updates, ReadOldValuesAndCommitTogether) {
  const auto a = sx::shared(Doubles{1}), b = sx::shared(Doubles{2});
  const auto step = sx::function({}, a, {.updates = {{a, b}, {b, a + b}}});
  const Array first = step();
  const Array second = step();
  step();
  EXPECT_TRUE(holds(first, {1}));
  EXPECT_TRUE(holds(second, {2}));
  EXPECT_TRUE(holds(a.get_value(), {5}));
  EXPECT_TRUE(holds(b.get_value(), {8}));
}

TEST_P(Updates, SwapVariablesOfDifferentExtents) {
  const auto a = sx::shared(Doubles{1}), b = sx::shared(Doubles{2, 3});
  const auto swap = sx::function({}, {}, {.updates = {{a, b}, {b, a}}});
  for (int i = 0; i < 3; ++i) swap();
  EXPECT_TRUE(matches(a.get_value(), Doubles{2, 3}));
  EXPECT_TRUE(matches(b.get_value(), Doubles{1}));
}

TEST_P(Updates, MayChangeExtents) {
  const auto v = sx::shared(Doubles{1, 2});
  const auto grow =
      sx::function({}, v.size(), {.updates = {{v, flatten(broadcast_to(v, {2, v.size()})) + 1}}});
  EXPECT_EQ(grow().item<int>(), 2);
  EXPECT_EQ(grow().item<int>(), 4);
  EXPECT_TRUE(matches(v.get_value(), Doubles{3, 4, 3, 4, 3, 4, 3, 4}));
  v.set_value(Doubles{});
  EXPECT_EQ(grow().item<int>(), 0);
}

TEST_P(Updates, MayReadOtherElementsOfTheirVariable) {
  constexpr int kSide = 70;
  const auto mirrored = sx::shared(counting({kSide, kSide})), centred = sx::shared(counting({kSide, kSide}));
  sx::function({}, {},
               {.updates = {{mirrored, mirrored + mirrored.T()}, {centred, centred - max(centred, {0})}}})();
  Doubles symmetric, below_last_row;
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) {
      symmetric.push_back((kSide + 1) * (row + column));
      below_last_row.push_back(kSide * (row - kSide + 1));
    }
  }
  EXPECT_TRUE(holds(mirrored.get_value(), symmetric));
  EXPECT_TRUE(holds(centred.get_value(), below_last_row));
}

TEST_P(Updates, LaterKernelsStillSeeTheOldValue) {
  const auto w = sx::shared(Array(Doubles(2500, 1), {50, 50}));
  const Var next = w + 1;
  const auto step = sx::function({}, matmul(next, next) + w, {.updates = {{w, next}}});
  EXPECT_TRUE(holds(step(), Doubles(2500, 50 * 4 + 1)));
  EXPECT_TRUE(holds(step(), Doubles(2500, 50 * 9 + 2)));
}

TEST_P(Updates, OneValueGivenToManyIsNotShared) {
  const auto a = sx::shared(Doubles{0, 0}), b = sx::shared(Doubles{0, 0}), c = sx::shared(Doubles{0, 0});
  const Var x = sx::vector<double>("x");
  const Var doubled = 2 * x;
  const Array argument = Array(Doubles{1, 2}).to(sx::current_device());
  const Array result =
      sx::function({x}, doubled, {.updates = {{a, doubled}, {b, doubled}, {c, x}}})(argument);
  sx::function({}, {}, {.updates = {{a, a + 10}, {c, c + 10}}})();
  EXPECT_TRUE(holds(a.get_value(), {12, 14}));
  EXPECT_TRUE(holds(b.get_value(), {2, 4}));
  EXPECT_TRUE(holds(c.get_value(), {11, 12}));
  EXPECT_TRUE(holds(result, {2, 4}));
  EXPECT_TRUE(holds(argument, {1, 2}));
}

TEST_P(Updates, ACallThatThrowsChangesNothing) {
  const auto calls = sx::shared(0), total = sx::shared(Doubles{1, 2});
  const Var x = sx::vector<double>("x");
  const auto step = sx::function({x}, 2 * x, {.updates = {{calls, calls + 1}, {total, total + x}}});
  Doubles too_short(1);
  step(Doubles{1, 1});
  EXPECT_ERROR(ShapeError, step(Doubles{1, 2, 3}));
  EXPECT_ERROR(TypeError, step(1.0));
  EXPECT_ERROR(ShapeError, step.into({too_short}, Doubles{1, 1}));
  {
    const sx::Flags guarded("mode=nan_guard");
    EXPECT_ERROR(NumericError, step(Doubles{1, 1e308}));
  }
  EXPECT_TRUE(holds(total.get_value(), {2, 3}));
  step(Doubles{1, 1});
  EXPECT_TRUE(matches(calls.get_value(), 2));
  EXPECT_TRUE(holds(total.get_value(), {3, 4}));
}

TEST_P(Updates, ANumberTakesTheVariablesDTypeAndGivensApply) {
  const auto level = sx::shared(1.0F), total = sx::shared(1.0);
  const Var x = sx::scalar<double>("x");
  sx::function({}, {}, {.updates = {{level, 0.1}, {total, total + x}}, .givens = {{x, 2 * total}}})();
  EXPECT_TRUE(matches(level.get_value(), 0.1F));
  EXPECT_TRUE(matches(total.get_value(), 3.0));
}

TEST_P(Updates, FromManyThreadsHappenOneAtATime) {
  const auto a = sx::shared(Longs(300, 0)), b = sx::shared(Longs(300, 0));
  // The two name their variables in opposite orders, which would deadlock locks taken as listed.
  const std::array steps{sx::function({}, all_of(a == b), {.updates = {{a, a + 1}, {b, b + 1}}}),
                         sx::function({}, all_of(b == a), {.updates = {{b, b + 1}, {a, a + 1}}})};
  std::vector<std::future<void>> workers(4);
  for (int worker = 0; worker < 4; ++worker) {
    workers[worker] = std::async(std::launch::async, [&, worker] {
      const sx::Flags same_backend(flags());
      for (int call = 0; call < 100; ++call) EXPECT_TRUE(steps[worker % 2]().item<bool>());
    });
  }
  for (auto& worker : workers) worker.get();
  EXPECT_TRUE(matches(a.get_value(), Longs(300, 400)));
}

TEST_P(Updates, FollowTheDeviceAndSetValue) {
  const auto state = sx::shared(Doubles{1, 2});
  const auto step = sx::function({}, {}, {.updates = {{state, 2 * state}}});
  step();
  {
    const sx::Flags on_host("device=cpu");
    step();
  }
  step();
  EXPECT_TRUE(holds(state.get_value(), {8, 16}));
  EXPECT_EQ(state.get_value().device(), sx::Device::cpu());
  state.set_value(counting({3}).to(sx::current_device()));
  step();
  EXPECT_TRUE(holds(state.get_value(), {0, 2, 4}));
}

SUITE_ON_COMPILED_BACKENDS(Residency);

TEST_P(Residency, StateStaysOnTheDeviceAndIsUpdatedInPlace) {
  constexpr int kLength = 1 << 18;
  const auto position = sx::shared(Floats(kLength, 0)), velocity = sx::shared(Floats(kLength, 1));
  const Var dt = sx::scalar<float>("dt");
  const auto step =
      sx::function({dt}, {}, {.updates = {{position, position + dt * velocity}, {velocity, velocity + 1}}});
  step(1);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, [&] { step(1); }), 0);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, [&] { step(1); }), 0);
  EXPECT_EQ(launches_in([&] { step(1); }), 1);
  EXPECT_LT(extra_bytes_in([&] { step(1); }), kLength);
  EXPECT_TRUE(holds(position.get_value(), Floats(kLength, 1 + 2 + 3 + 4 + 5)));
}

TEST(Shared, CopiesItsValueInAndOut) {
  const Array initial = counting({2});
  const auto state = sx::shared(initial, "state");
  initial.data<double>()[0] = 7;
  const Array copy = state.get_value();
  copy.data<double>()[1] = 8;
  EXPECT_TRUE(holds(state.get_value(), {0, 1}));

  state.set_value(view_of(initial, 1, {2}, {-1}));
  initial.data<double>()[0] = 9;
  EXPECT_TRUE(holds(state.get_value(), {1, 7}));
  EXPECT_EQ(state.name(), "state");
}

TEST(Shared, KeepsItsDTypeAndRank) {
  const auto rate = sx::shared(0.5F, "rate");
  const auto weights = sx::shared(Floats{1, 2}, "weights");
  rate.set_value(0.1);
  EXPECT_TRUE(matches(rate.get_value(), 0.1F));
  EXPECT_ERROR(TypeError, sx::shared(1, "count").set_value(0.5), "count");
  EXPECT_ERROR(TypeError, weights.set_value(Doubles{1, 2}), "weights", "float64");
  EXPECT_ERROR(TypeError, weights.set_value(counting({1, 2}, DType::float32)), "weights");
  EXPECT_TRUE(matches(weights.get_value(), Floats{1, 2}));
  EXPECT_THROW(sx::Shared().get_value(), sx::Error);
}

TEST(Shared, UpdatesAreChecked) {
  const auto weights = sx::shared(Floats{1, 2}, "weights");
  const auto update_by = [](std::vector<std::pair<sx::Shared, Var>> updates) {
    return sx::function({}, {}, {.updates = std::move(updates)});
  };
  EXPECT_ERROR(TypeError, update_by({{weights, cast(weights, DType::float64)}}), "weights", "float64");
  EXPECT_ERROR(TypeError, update_by({{weights, sum(weights)}}), "weights");
  EXPECT_ERROR(ValueError, update_by({{weights, weights + 1}, {weights, weights + 2}}), "weights");
  EXPECT_ERROR(ValueError, update_by({{weights, sx::vector<float>("forgotten")}}), "forgotten");
}

TEST(Shared, AFunctionListsThoseItReadsOrUpdates) {
  const auto read = sx::shared(1.0), written = sx::shared(2.0);
  const auto listed = sx::function({}, read * read, {.updates = {{written, read}}}).shared_variables();
  ASSERT_EQ(listed.size(), 2U);
  EXPECT_TRUE(same(listed[0], read) || same(listed[1], read));
  EXPECT_TRUE(same(listed[0], written) || same(listed[1], written));
}

}  // namespace
}  // namespace tests
