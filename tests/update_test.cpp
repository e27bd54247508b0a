// at(...).set, add, min and max, on values and on shared variables.
#include <algorithm>

#include "support/backend.hpp"
#include "support/index_forms.hpp"
#include "support/positions.hpp"

namespace tests {
namespace {

using sx::all;
using sx::none;
using sx::slice;

SUITE_ON_EVERY_BACKEND(At);

TEST_P(At, EveryFormWritesWhereNumPyReads) {
  Batch batch;
  const Array values = small_integers(DType::float64, indexed_shape());
  const Var source = batch.input(small_integers(DType::float64, {1000}, 2));
  std::size_t turn = 0;
  for (const IndexForm& form : index_forms(batch.input(values), batch)) {
    const Write write = kWrites[turn++ % kWrites.size()];
    batch.label(name_of(write) + " at " + form.text);
    batch.expect(write_to(form.selection, write, reshape(source(slice(0, size_of(form.shape))), form.shape)),
                 written(values, form.positions, write, small_integers(DType::float64, {1000}, 2)));
  }
  batch.check();
}

TEST_P(At, SlicesTakeAnyStep) {
  Batch batch;
  const Array values = small_integers(DType::float32, {1001});
  const Var x = batch.input(values);
  for (const Write write : kWrites) {
    for (const int step : {1, 3, -2}) {
      batch.label(name_of(write) + " with step " + std::to_string(step));
      const int start = step > 0 ? 5 : -3, stop = step > 0 ? -7 : 2;
      const Longs positions = slice_positions(1001, start, stop, step);
      const Array fresh = small_integers(DType::float32, {positions.size()}, 2);
      batch.expect(write_to(x.at(slice(start, stop, step)), write, batch.input(fresh)),
                   written(values, positions, write, fresh));
    }
  }
  batch.expect(x, values);
  batch.check();
}

TEST_P(At, BoundsComeFromScalarInputs) {
  const Var x = sx::vector<double>("x"), start = sx::scalar<int>("start"), stop = sx::scalar<int>("stop");
  const auto f = sx::function({x, start, stop}, x.at(slice(start, stop, -2)).add(10));
  const Array values = counting({7});
  for (int first = -8; first <= 8; ++first) {
    for (int last = -8; last <= 8; ++last) {
      ASSERT_TRUE(matches(f(values, first, last),
                          written(values, slice_positions(7, first, last, -2), Write::add, 10)))
          << first << ":" << last;
    }
  }
}

TEST_P(At, ValuesBroadcastAndTakeTheArraysDType) {
  Batch batch;
  const auto matrix = [](const Floats& values) { return Array(values, {2, 3}); };
  const Var m = batch.input(counting({2, 3}, DType::float32)), i = batch.input(Longs{2, 0});
  const Var pair = batch.input(Doubles{0.1, 20}), one = batch.input(Longs{7});
  batch.expect(m.at(all, i).set(pair), matrix({20, 1, 0.1F, 20, 4, 0.1F}));
  batch.expect(m.at(all, i).set(pair(all, sx::newaxis)), matrix({0.1F, 1, 0.1F, 20, 4, 20}));
  batch.expect(m.at(1).add(one), matrix({0, 1, 2, 10, 11, 12}));
  batch.expect(m.at(0, i).max(one), matrix({7, 1, 7, 3, 4, 5}));
  batch.expect(m.at(0, 0).set(true), matrix({1, 1, 2, 3, 4, 5}));
  batch.expect(m.at().min(2.5), matrix({0, 1, 2, 2.5, 2.5, 2.5}));
  batch.expect(m.at(all, slice(5, none)).set(9), matrix({0, 1, 2, 3, 4, 5}));
  batch.expect(m.at(1, argmax(m(0))).set(-1), matrix({0, 1, 2, 3, 4, -1}));
  batch.expect(sum(m).at().add(1), 16.0F);
  batch.expect(one.at(i * 0).add(i + 1), Longs{11});
  batch.expect(batch.input(Doubles{}).at(all).set(1), Doubles{});
  batch.expect(broadcast_to(one, {3}).at(1).set(0), Longs{7, 0, 7});
  batch.expect(m.T().at(i, 1).set(0), Array(Floats{0, 0, 1, 4, 2, 0}, {3, 2}));
  batch.check();
}

TEST_P(At, RepeatedIndicesInEveryDType) {
  // Neighbouring 8-bit and 16-bit elements share the word that a GPU updates atomically.
  const Longs indices = random_indices(3000, 1001);
  for (const Write write : kWrites) {
    Batch batch;
    const Var i = batch.input(indices);
    for (const DType dtype : kDTypes) {
      if (is_complex(dtype) && (write == Write::min || write == Write::max)) continue;
      batch.label(name_of(write) + " of " + to_string(dtype));
      const Array values = small_integers(dtype, {1001}), fresh = small_integers(dtype, {3000}, 2);
      batch.expect(write_to(batch.input(values).at(i), write, batch.input(fresh)),
                   written(values, indices, write, fresh));
    }
    batch.check();
  }
}

TEST(AtTypes, MinAndMaxTakeNoComplexNumbers) {
  const Var z = sx::vector<std::complex<double>>("z");
  EXPECT_ERROR(TypeError, z.at(0).min(1), "z", "complex");
  EXPECT_ERROR(TypeError, z.at(0).max(1), "z", "complex");
}

TEST_P(At, TheLastOfRepeatedIndicesWins) {
  const Var x = sx::vector<std::int64_t>("x"), i = sx::vector<std::int64_t>("i");
  const auto f = sx::function({x, i}, x.at(i).set(arange(i.size())));
  for (const auto& [count, extent] :
       {std::pair(5, 2), {200'000, 1}, {200'000, 37}, {200'000, 150'000}, {300, 150'000}}) {
    const Longs indices = random_indices(count, extent), values(extent, -1);
    EXPECT_TRUE(matches(f(values, indices), written(values, indices, Write::set, counting({count}))))
        << count << " into " << extent;
  }
}

TEST_P(At, ManyRowsAndColumnsRepeat) {
  Batch batch;
  const Shape shape{50, 33};
  const Array values = small_integers(DType::float32, shape);
  const Longs indices = random_indices(6000, 33);
  const Var m = batch.input(values), i = batch.input(indices);
  for (const int axis : {0, 1}) {
    const Array fresh = small_integers(DType::float32, axis == 0 ? Shape{6000, 33} : Shape{50, 6000}, 2);
    const Var v = batch.input(fresh);
    for (const Write write : kWrites) {
      batch.label(name_of(write) + " along " + std::to_string(axis));
      batch.expect(write_to(axis == 0 ? m.at(i) : m.at(all, i), write, v),
                   written(values, positions_along(shape, axis, indices), write, fresh));
    }
  }
  batch.check();
}

TEST_P(At, IntegersWrapAndCompareOverTheirWholeRange) {
  using Bytes = std::vector<std::int8_t>;
  using Unsigneds = std::vector<std::uint64_t>;
  constexpr std::uint64_t kTop = ~std::uint64_t{0};
  Batch batch;
  const Var i = batch.input(Longs{1, 1, 2}), huge = batch.input(Unsigneds{kTop, 2, kTop - 1});
  batch.expect(batch.input(Bytes{1, 100, -128, 1}).at(i).add(batch.input(Bytes{100, 100, -1})),
               Bytes{1, 44, 127, 1});
  batch.expect(huge.at(i).add(huge), Unsigneds{kTop, 3, kTop - 3});
  batch.expect(huge.at(i).max(huge), Unsigneds{kTop, kTop, kTop - 1});
  batch.expect(huge.at(i).min(huge), Unsigneds{kTop, 2, kTop - 1});
  batch.check();
}

TEST_P(At, KeepsNanInfinityAndSubnormals) {
  Batch batch;
  const Var i = batch.input(Longs{0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5});
  for (const DType dtype : {DType::float32, DType::float64}) {
    batch.label(to_string(dtype));
    const double tiny = dtype == DType::float32 ? 0x1p-149 : 0x1p-1074;
    const auto of = [&](const Numbers& values) { return make_array(dtype, {values.size()}, values); };
    const Var x = batch.input(of({kNan, 0, 0, 0, tiny, -1}));
    const Var v = batch.input(of({1, -1, kNan, 1, -1, -kNan, kInf, -kInf, 2 * tiny, -4 * tiny, -3, -2}));
    batch.expect(x.at(i).set(v), of({-1, 1, kNan, -kInf, -4 * tiny, -2}));
    batch.expect(x.at(i).add(v), of({kNan, kNan, kNan, kNan, -tiny, -6}));
    batch.expect(x.at(i).min(v), of({kNan, kNan, kNan, -kInf, -4 * tiny, -3}));
    batch.expect(x.at(i).max(v), of({kNan, kNan, kNan, kInf, 2 * tiny, -1}));
    batch.expect(x.at(slice(none, 3)).max(v(slice(none, 3))), of({kNan, 0, kNan, 0, tiny, -1}));
  }
  batch.check();
}

TEST_P(At, AMaskSelectsWhereItIsTrue) {
  Batch batch;
  const auto matrix = [](const Doubles& values) { return Array(values, {2, 3}); };
  const Var m = batch.input(matrix({0, 1, kNan, 3, 4, 5})), level = batch.input(3.5);
  const Var rows = batch.input(std::vector<bool>{false, true}),
            columns = batch.input(std::vector<bool>{true, false, true});
  batch.expect(m.at(isnan(m)).set(-1), matrix({0, 1, -1, 3, 4, 5}));
  batch.expect(m.at(m > 2).add(level), matrix({0, 1, kNan, 6.5, 7.5, 8.5}));
  batch.expect(m.at(m > 9).add(kNan), matrix({0, 1, kNan, 3, 4, 5}));
  batch.expect(m.at(rows).min(level), matrix({0, 1, kNan, 3, 3.5, 3.5}));
  batch.expect(m.at(all, columns).max(level), matrix({3.5, 1, kNan, 3.5, 4, 5}));
  batch.expect(m.at(sx::ellipsis, columns).set(9), matrix({9, 1, 9, 9, 4, 9}));
  batch.expect(m.at(rows, slice(none, none, -2)).set(9), matrix({0, 1, kNan, 9, 4, 9}));
  batch.check();
}

TEST_P(At, LongChainsKeepTheirOrder) {
  Batch batch;
  Array wanted = small_integers(DType::float64, {40});
  Var x = batch.input(wanted);
  const Var i = batch.input(random_indices(5, 20));
  for (int link = 0; link < 48; ++link) {
    const Write write = kWrites[link % 4];
    const int offset = link * 7 % 20;
    // Each link reads what earlier ones wrote.
    const Array fresh = picked_along(wanted, 0, slice_positions(40, offset + 3, offset + 8));
    const Var values = x(slice(offset + 3, offset + 8));
    if (link % 3 == 0) {
      x = write_to(x.at(i), write, values);
      wanted = written(wanted, random_indices(5, 20), write, fresh);
    } else {
      x = write_to(x.at(slice(offset, offset + 10, 2)), write, values);
      wanted = written(wanted, slice_positions(40, offset, offset + 10, 2), write, fresh);
    }
    if (link % 20 == 7) batch.expect(x, wanted);
  }
  batch.expect(x, wanted);
  batch.check();
}

TEST_P(At, AnArrayIsFilledOneElementAtATime) {
  const Var first = sx::scalar<double>("first");
  Var x = sx::zeros({60}).at(0).set(first);
  Doubles wanted{2};
  for (int k = 1; k < 60; ++k) {
    x = x.at(k).set(x(k - 1) + k);
    wanted.push_back(wanted.back() + k);
  }
  EXPECT_TRUE(matches(sx::function({first}, x)(2.0), wanted));
}

TEST_P(At, DeterministicAddsInOrder) {
  constexpr int kCount = 50'000;
  const Longs indices = random_indices(kCount, 7);
  Random random(1);
  Doubles values(kCount), wanted(7);
  for (int k = 0; k < kCount; ++k) {
    values[k] = random.uniform(-1, 1);
    wanted[(indices[k] + 7) % 7] += values[k];
  }
  Batch batch;
  batch.expect(sx::zeros({7}).at(batch.input(indices)).add(batch.input(values)), wanted);
  batch.check("deterministic=true");
}

TEST_P(At, IntoMayOverwriteTheArguments) {
  const Var x = sx::vector<double>("x"), i = sx::vector<std::int64_t>("i");
  const auto shift = sx::function({x}, x.at(slice(1, none)).set(x(slice(none, -1))));
  const auto permute = sx::function({x, i}, x.at(i).set(x)), gather = sx::function({x, i}, x(i));
  const Array values = counting({5}).to(sx::current_device());
  shift.into({values}, values);
  EXPECT_TRUE(holds(values, {0, 0, 1, 2, 3}));
  permute.into({values}, values, Longs{4, 3, 2, 1, 0});
  EXPECT_TRUE(holds(values, {3, 2, 1, 0, 0}));
  gather.into({values}, values, Longs{2, 0, 1, 0, 2});
  EXPECT_TRUE(holds(values, {1, 3, 2, 3, 1}));

  const Array storage = Array::zeros({10}, DType::float64, sx::current_device());
  shift.into({view_of(storage, 9, {5}, {-2})}, values);
  EXPECT_TRUE(holds(storage, {0, 3, 0, 2, 0, 3, 0, 1, 0, 1}));
  EXPECT_TRUE(holds(values, {1, 3, 2, 3, 1}));
}

SUITE_ON_EVERY_BACKEND(AtShared);

TEST_P(AtShared, UpdatesReadTheOldValuesOfTheirVariable) {
  constexpr int kLength = 100'003;
  const Array ramp = counting({kLength});
  const Longs indices = random_indices(kLength, kLength);
  const Var i = sx::vector<std::int64_t>("i");
  const auto up = sx::shared(ramp), down = sx::shared(ramp), mirrored = sx::shared(ramp),
             scattered = sx::shared(ramp), doubled = sx::shared(ramp);
  sx::function({i}, {},
               {.updates = {{up, up.at(slice(1, none)).set(up(slice(none, -1)))},
                            {down, down.at(slice(none, -1)).add(down(slice(1, none)))},
                            {mirrored, mirrored.at(slice(none, none, -1)).max(mirrored)},
                            {scattered, scattered.at(i).set(scattered)},
                            {doubled, doubled.at(i).add(doubled(i))}}})(indices);
  EXPECT_TRUE(matches(up.get_value(), written(ramp, slice_positions(kLength, 1, none), Write::set, ramp)));
  EXPECT_TRUE(matches(down.get_value(), written(ramp, slice_positions(kLength, 0, -1), Write::add,
                                                picked_along(ramp, 0, slice_positions(kLength, 1, none)))));
  EXPECT_TRUE(matches(mirrored.get_value(),
                      written(ramp, slice_positions(kLength, none, none, -1), Write::max, ramp)));
  EXPECT_TRUE(matches(scattered.get_value(), written(ramp, indices, Write::set, ramp)));
  EXPECT_TRUE(
      matches(doubled.get_value(), written(ramp, indices, Write::add, picked_along(ramp, 0, indices))));
}

TEST_P(AtShared, OtherResultsSeeTheOldValueOrTheNewOneAsWritten) {
  const auto s = sx::shared(Doubles{1, 2, 3}), copy = sx::shared(Doubles{0, 0, 0});
  const auto links = sx::shared(Longs{1, 2, 0});
  const Var i = sx::vector<std::int64_t>("i");
  const Var next = s.at(i).add(10);
  const auto step =
      sx::function({i}, {s, next, sum(next) * s, s.at(i).set(0)},
                   {.updates = {{s, next}, {copy, s}, {links, links.at(links).set(sx::arange(3))}}});
  const auto first = step(Longs{0, 2});
  EXPECT_TRUE(holds(links.get_value(), {2, 0, 1}));
  step(Longs{1, 1});
  EXPECT_TRUE(holds(first[0], {1, 2, 3}));
  EXPECT_TRUE(holds(first[1], {11, 2, 13}));
  EXPECT_TRUE(holds(first[2], {26, 52, 78}));
  EXPECT_TRUE(holds(first[3], {0, 2, 0}));
  EXPECT_TRUE(holds(copy.get_value(), {11, 2, 13}));
  EXPECT_TRUE(holds(s.get_value(), {11, 22, 13}));
}

TEST_P(AtShared, TwoElementsAndTwoVariablesSwap) {
  const auto s = sx::shared(Doubles{1, 2, 3}), a = sx::shared(Doubles{1, 2}), b = sx::shared(Doubles{3, 4});
  const Var i = sx::scalar<int>("i"), j = sx::scalar<int>("j");
  const auto swap = sx::function(
      {i, j}, {},
      {.updates = {{s, s.at(i).set(s(j)).at(j).set(s(i))}, {a, b.at(i).add(a(i))}, {b, a.at(i).set(0)}}});
  swap(0, 2);
  swap(1, 0);
  EXPECT_TRUE(holds(s.get_value(), {2, 3, 1}));
  EXPECT_TRUE(holds(a.get_value(), {0, 6}));
  EXPECT_TRUE(holds(b.get_value(), {4, 0}));
}

TEST_P(AtShared, ABadIndexAnywhereChangesNoVariable) {
  const auto calls = sx::shared(0), dense = sx::shared(Doubles(5000, 1)), a = sx::shared(Doubles{1, 2, 3}),
             b = sx::shared(Doubles{4, 5, 6});
  const Var i = sx::vector<std::int64_t>("i"), j = sx::vector<std::int64_t>("j"),
            k = sx::vector<std::int64_t>("k");
  const Var next = a.at(i).add(10);
  // The last index is used only after an update has been computed.
  const auto step = sx::function(
      {i, j, k}, next(k),
      {.updates = {{calls, calls + 1}, {dense, 2 * dense}, {a, next}, {b, b.at(0).set(0).at(j).max(9)}}});
  const Longs good{1, 2}, bad{1, 3};
  EXPECT_ERROR(IndexError, step(bad, good, good));
  EXPECT_ERROR(IndexError, step(good, bad, good));
  EXPECT_ERROR(IndexError, step(good, good, bad));
  EXPECT_TRUE(holds(b.get_value(), {4, 5, 6}));
  EXPECT_TRUE(holds(step(good, good, good), {12, 13}));
  EXPECT_TRUE(holds(calls.get_value(), {1}));
  EXPECT_TRUE(holds(dense.get_value(), Doubles(5000, 2)));
  EXPECT_TRUE(holds(a.get_value(), {1, 12, 13}));
  EXPECT_TRUE(holds(b.get_value(), {0, 9, 9}));
}

TEST_P(AtShared, AnIndexComputedFromAnUpdateIsCheckedBeforeItCommits) {
  const auto cursors = sx::shared(Longs{0, 0}), tape = sx::shared(Doubles{0, 0, 0});
  const Var which = sx::vector<std::int64_t>("which");
  const Var moved = cursors.at(which).add(1);
  const auto step = sx::function({which}, {}, {.updates = {{cursors, moved}, {tape, tape.at(moved).add(1)}}});
  step(Longs{0, 0});
  EXPECT_ERROR(IndexError, step(Longs{0, 1}));
  EXPECT_TRUE(holds(cursors.get_value(), {2, 0}));
  EXPECT_TRUE(holds(tape.get_value(), {1, 0, 1}));
}

SUITE_ON_COMPILED_BACKENDS(AtCosts);

TEST_P(AtCosts, AFewElementsOfALargeVariableCostOnlyThemselves) {
  constexpr int kLength = 1 << 22;
  const auto s = sx::shared(Floats(kLength, 1));
  const Var i = sx::vector<std::int64_t>("i"), k = sx::scalar<int>("k");
  const Longs indices{5, -1, 5};
  const sx::Vars updates{s.at(i).add(1), s.at(i).set(s(i) + 1), s.at(k).set(s(k) + 1),
                         s.at(slice(k, k + 4, 2)).add(1), s.at(k).add(1).at(i).max(0).at(9).add(s(0))};
  for (std::size_t update = 0; update < updates.size(); ++update) {
    SCOPED_TRACE(update);
    const auto step = sx::function({i, k}, sum(s(i)), {.updates = {{s, updates[update]}}});
    step(indices, 100);
    EXPECT_LT(extra_bytes_in([&] { step(indices, 100); }), kLength / 16);
    EXPECT_EQ(change_in(&sx::Counters::compilations, [&] { step(indices, 201); }), 0);
  }
  Floats wanted(kLength, 1);
  for (const auto& [position, value] :
       {std::pair(5, 10.0F), {kLength - 1, 7}, {100, 7}, {201, 4}, {102, 3}, {203, 2}, {9, 4}}) {
    wanted[position] = value;
  }
  EXPECT_TRUE(s.get_value().to_vector<float>() == wanted);
}

TEST_P(AtCosts, AFewRowsOfALargeTableCostOnlyThemselves) {
  constexpr int kRows = 1 << 16, kWidth = 64;
  const auto table = sx::shared(Array(Floats(std::size_t{kRows} * kWidth, 8), {kRows, kWidth}));
  const Var i = sx::vector<std::int64_t>("i");
  const auto step = sx::function({i}, table(i, 0), {.updates = {{table, table.at(i).add(-0.5 * table(i))}}});
  const Longs indices{3, 40'000, -1};
  step(indices);
  EXPECT_LT(extra_bytes_in([&] { step(indices); }), kRows * kWidth / 16);
  EXPECT_TRUE(holds(step(Longs{3, 4, -1}), {2, 8, 2}));
}

}  // namespace
}  // namespace tests
