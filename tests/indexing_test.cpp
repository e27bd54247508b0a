// Reading with integers, slices and index arrays, and what that costs.
#include <algorithm>

#include "support/backend.hpp"
#include "support/index_forms.hpp"
#include "support/positions.hpp"

namespace tests {
namespace {

using sx::all;
using sx::newaxis;
using sx::none;
using sx::slice;

constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();

Array sliced(const Array& x, int axis, std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
             std::int64_t step = 1) {
  return picked_along(x, axis, slice_positions(x.shape()[axis], start, stop, step));
}

Array product_of(const Array& a, const Array& b) {
  const Doubles left = a.to_vector<double>(), right = b.to_vector<double>();
  const std::int64_t inner = a.shape()[1], columns = b.shape()[1];
  return tabulated(a.dtype(), {a.shape()[0], columns}, [&](std::int64_t i) {
    double total = 0;
    for (std::int64_t k = 0; k < inner; ++k) {
      total += left[i / columns * inner + k] * right[k * columns + i % columns];
    }
    return total;
  });
}

SUITE_ON_EVERY_BACKEND(Indexing);

TEST_P(Indexing, EveryFormFollowsNumPy) {
  Batch batch;
  const Array values = counting(indexed_shape(), DType::float32);
  for (const IndexForm& form : index_forms(batch.input(values), batch)) {
    batch.label(form.text);
    batch.expect(form.read, picked(values, form.positions, form.shape));
  }
  batch.check();
}

TEST_P(Indexing, EveryFormReadsAStridedArgumentOfFixedShape) {
  Batch batch;
  const Array storage = counting({900}, DType::int32).to(sx::current_device());
  const Array values = view_of(storage, 800, indexed_shape(), {2, -200, 7, -33});
  for (const IndexForm& form : index_forms(-batch.fixed_input(values), batch)) {
    batch.label(form.text);
    batch.expect(-form.read, picked(values, form.positions, form.shape));
  }
  batch.check();
}

TEST_P(Indexing, SliceBoundsAreClipped) {
  Batch batch;
  const Array values = counting({10});
  for (const Var& x : {batch.input(values), batch.fixed_input(values)}) {
    batch.expect(x(slice(-99, 3)), Doubles{0, 1, 2});
    batch.expect(x(slice(99, 6, -1)), Doubles{9, 8, 7});
    batch.expect(x(slice(2, -11, -1)), Doubles{2, 1, 0});
    batch.expect(x(slice(2, -10, -1)), Doubles{2, 1});
    batch.expect(x(slice(2, -1, -1)), Doubles{});
    batch.expect(x(slice(-11, none, -1)), Doubles{});
    batch.expect(x(slice(10, none)), Doubles{});
    batch.expect(x(slice(kLowest, kHighest, 4)), Doubles{0, 4, 8});
    batch.expect(x(slice(kHighest, kLowest, -4)), Doubles{9, 5, 1});
    batch.expect(x(slice(7, std::numeric_limits<std::uint64_t>::max())), Doubles{7, 8, 9});
    batch.expect(x(slice(3, none, kHighest)), Doubles{3});
    batch.expect(x(slice(3, none, -kHighest)), Doubles{3});
  }
  batch.check();
}

TEST_P(Indexing, SliceBoundsComeFromScalarInputs) {
  const Var x = sx::vector<double>("x"), start = sx::scalar<int>("start"),
            stop = sx::scalar<std::int64_t>("stop");
  for (const int step : {1, 3, -2}) {
    const auto f = sx::function({x, start, stop}, x(slice(start, stop, step)));
    for (const int extent : {0, 1, 7}) {
      const Array values = sliced(counting({extent + 1}), 0, 1, none);
      for (int first = -9; first <= 9; ++first) {
        for (int last = -9; last <= 9; ++last) {
          ASSERT_TRUE(matches(f(values, first, last), sliced(values, 0, first, last, step)))
              << first << ":" << last << ":" << step << " of " << extent;
        }
      }
    }
  }
}

TEST_P(Indexing, SliceBoundsComeFromShapes) {
  const Var m = sx::matrix<double>("m"), v = sx::vector<double>("v"), n = sx::scalar<std::uint8_t>("n");
  const Var half = floor_divide(m.shape(0), 2);
  const auto f = sx::function({m, v, n}, {m(slice(half, none)), m(all, slice(none, -v.size())),
                                          m(slice(n, none, -1)), m(slice(1, half + n, 2)).shape(0)});
  for (const int rows : {9, 12, 1}) {
    const Array values = counting({rows, 11});
    const auto out = f(values, Doubles(2), 200);
    EXPECT_TRUE(matches(out[0], sliced(values, 0, rows / 2, none)));
    EXPECT_TRUE(matches(out[1], sliced(values, 1, 0, 9)));
    EXPECT_TRUE(matches(out[2], sliced(values, 0, none, none, -1)));
    EXPECT_TRUE(matches(out[3], rows / 2));
  }
}

TEST_P(Indexing, SlicesOfSlicesCompose) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, {x(slice(2, -1))(slice(1, none, 2)), x(slice(none, 5))(slice(3, 9)),
                                    x(slice(none, none, -2))(slice(-2, 0, -1)),
                                    x(slice(-4, none))(slice(none, none, -1))(slice(1, 3))});
  for (const int extent : {13, 4, 1, 0}) {
    SCOPED_TRACE(extent);
    const Array v = counting({extent});
    const auto out = f(v);
    EXPECT_TRUE(matches(out[0], sliced(sliced(v, 0, 2, -1), 0, 1, none, 2)));
    EXPECT_TRUE(matches(out[1], sliced(v, 0, 3, 5)));
    EXPECT_TRUE(matches(out[2], sliced(sliced(v, 0, none, none, -2), 0, -2, 0, -1)));
    EXPECT_TRUE(matches(out[3], sliced(v, 0, -2, -4, -1)));
  }
}

TEST_P(Indexing, SlicesMeetReshapesBroadcastsAndReductions) {
  Batch batch;
  const Var m = batch.input(counting({3, 4})), one = batch.input(Doubles{10});
  batch.expect(flatten(m.T())(slice(2, 9, 3)), Doubles{8, 9, 10});
  batch.expect(flatten(m(slice(1, none), slice(none, none, -2))), Doubles{7, 5, 11, 9});
  batch.expect(reshape(flatten(m)(slice(1, -1)), {2, -1})(all, -1), Doubles{5, 10});
  batch.expect((m + one)(2, slice(1, 3)), Doubles{19, 20});
  batch.expect(m(slice(1, 2), slice(none, 2)) + m(all, 0, newaxis),
               Array(Doubles{4, 5, 8, 9, 12, 13}, {3, 2}));
  batch.expect(sum(m, 1)(slice(none, none, -2)), Doubles{38, 6});
  batch.expect((m - max(m, 1, sx::keepdims))(all, 1), Doubles{-2, -2, -2});
  batch.expect(sum(m(all, slice(9, none)), 1), Doubles{0, 0, 0});
  batch.expect(m(0, 1)(), 1.0);
  batch.expect(m(0, 1)(sx::ellipsis, newaxis), Doubles{1});
  batch.check();
}

TEST_P(Indexing, AnIntegerComesFromAnInputAShapeOrData) {
  const auto cursor = sx::shared(-2);
  const Var m = sx::matrix<double>("m"), scores = sx::vector<float>("scores"), i = sx::scalar<int>("i");
  const auto f = sx::function({m, scores, i}, {m(i, -1), m(m.shape(0) - 1, i), m(argmax(scores)),
                                               m(cursor, i), m(i + sx::arange(2), 0)});
  for (const int index : {0, 1, -3}) {
    const int row = (index + 3) % 3, column = (index + 4) % 4;
    const auto out = f(counting({3, 4}), Floats{1, 5, 2}, index);
    EXPECT_TRUE(matches(out[0], 4.0 * row + 3));
    EXPECT_TRUE(matches(out[1], 8.0 + column));
    EXPECT_TRUE(matches(out[2], Doubles{4, 5, 6, 7}));
    EXPECT_TRUE(matches(out[3], 4.0 + column));
    EXPECT_TRUE(matches(out[4], Doubles{4.0 * row, 4.0 * row + 4}));
  }
}

TEST_P(Indexing, IndicesHaveAnyIntegerDType) {
  // The axis is longer than the narrow dtypes can count, so wrapping a negative index must widen it first.
  constexpr int kExtent = 70'000;
  Batch batch;
  const Var x = batch.input(counting({kExtent}));
  for (const DType dtype : kDTypes) {
    if (!is_integer(dtype)) continue;
    batch.label(to_string(dtype));
    const double top = std::min(std::exp2(bits_of(dtype) - int{is_signed(dtype)}), 1.0 * kExtent);
    const Numbers indices = is_signed(dtype) ? Numbers{top - 1, -1, -top} : Numbers{top - 1, 1, 0};
    batch.expect(x(batch.input(make_array(dtype, {3}, indices))),
                 is_signed(dtype) ? Doubles{top - 1, kExtent - 1, kExtent - top} : Doubles{top - 1, 1, 0});
  }
  batch.check();
}

TEST_P(Indexing, ArraysOfEveryDTypeAreGathered) {
  Batch batch;
  const Longs indices = random_indices(37, 50);
  const Var i = batch.input(indices);
  for (const DType dtype : kDTypes) {
    batch.label(to_string(dtype));
    const Array values = small_integers(dtype, {50});
    batch.expect(batch.input(values)(i), picked_along(values, 0, indices));
  }
  batch.check();
}

TEST_P(Indexing, IndexArraysMayBeStridedOrTurnOutToBroadcast) {
  const Var m = sx::matrix<double>("m"), i = sx::vector<std::int64_t>("i"), j = sx::vector<std::int64_t>("j");
  const auto f = sx::function({m, i, j}, m(i, j));
  // The elements that the views skip are out of range.
  const Array storage = Array(Longs{0, 99, 2, 99, 1}).to(sx::current_device()), values = counting({3, 4});
  EXPECT_TRUE(
      matches(f(values, view_of(storage, 4, {3}, {-2}), view_of(storage, 2, {3}, {0})), Doubles{6, 10, 2}));
  EXPECT_TRUE(matches(f(values, Longs{1}, Longs{3, 0}), Doubles{7, 4}));
  EXPECT_TRUE(matches(f(counting({1, 1}), Longs{0, -1}, Longs{-1}), Doubles{0, 0}));
  EXPECT_TRUE(matches(f(counting({0, 0}), Longs{}, Longs{}), Doubles{}));
}

TEST_P(Indexing, LargeGathersMeetOtherOperations) {
  constexpr int kRows = 301, kColumns = 67;
  const Longs rows = random_indices(1003, kRows), columns = random_indices(45, kColumns),
              many = random_indices(100'003, kRows * kColumns), few = random_indices(99, 1003);
  const Array values = counting({kRows, kColumns}, DType::float32), of_rows = picked_along(values, 0, rows);
  const Array ones(Floats(kColumns, 1), {kColumns, 1});
  Batch batch;
  const Var m = batch.input(values), r = batch.input(rows), c = batch.input(columns);
  batch.expect(m(r), of_rows);
  batch.expect(m(all, c), picked_along(values, 1, columns));
  batch.expect(m(r(all, newaxis), c), picked_along(of_rows, 1, columns));
  batch.expect(flatten(m)(batch.input(many)), picked(values, many, {many.size()}));
  batch.expect(m(r(batch.input(few))), picked_along(of_rows, 0, few));
  batch.expect(m(r)(slice(none, none, -3)), sliced(of_rows, 0, none, none, -3));
  batch.expect(sum(m(r), 1, sx::keepdims), product_of(of_rows, ones));
  batch.expect(sum(m, 1, sx::keepdims)(r), product_of(of_rows, ones));
  batch.expect(m(sx::arange(kRows), argmax(m, 1), newaxis), sliced(values, 1, -1, none));
  batch.check();
}

TEST_P(Indexing, SlicesAreOperandsOfProducts) {
  const Var a = sx::matrix<float>("a"), b = sx::matrix<float>("b"), i = sx::scalar<int>("i");
  const sx::Slice window = slice(i, i + 40);
  const auto f = sx::function(
      {a, b, i}, {matmul(a(window), b), matmul(a(all, window), b(window)), matmul(a, b(all, window)),
                  matmul(a(slice(i + 40, i, -1)), b(all, slice(i, none, 2))), matmul(a(i), b)(newaxis),
                  matmul(a, b)(window)});
  const Array left = small_integers(DType::float32, {90, 70}),
              right = small_integers(DType::float32, {70, 80}, 2);
  const Array whole = product_of(left, right);
  for (const int offset : {0, 8, 13}) {
    SCOPED_TRACE(offset);
    const int end = offset + 40;
    const auto out = f(left, right, offset);
    EXPECT_TRUE(matches(out[0], sliced(whole, 0, offset, end)));
    EXPECT_TRUE(matches(out[1], product_of(sliced(left, 1, offset, end), sliced(right, 0, offset, end))));
    EXPECT_TRUE(matches(out[2], sliced(whole, 1, offset, end)));
    EXPECT_TRUE(matches(out[3], sliced(sliced(whole, 0, end, offset, -1), 1, offset, none, 2)));
    EXPECT_TRUE(matches(out[4], sliced(whole, 0, offset, offset + 1)));
    EXPECT_TRUE(matches(out[5], sliced(whole, 0, offset, end)));
  }
}

TEST_P(Indexing, AResultDoesNotAliasItsArgument) {
  const Var x = sx::vector<double>("x");
  Doubles values{1, 2, 3};
  const Array tail = sx::function({x}, x(slice(1, none)))(values);
  values[1] = 9;
  EXPECT_TRUE(matches(tail, Doubles{2, 3}));
}

SUITE_ON_COMPILED_BACKENDS(IndexingCosts);

TEST_P(IndexingCosts, ViewsFuseIntoTheirConsumer) {
  // Each thread of a CPU turns one tile at a time, which must be small beside a stored view.
  const sx::Flags two_threads("threads=2");
  constexpr int kSide = 1024, kRows = 400;
  const Var m = sx::matrix<float>("m"), i = sx::scalar<int>("i");
  const Var view = m(slice(none, none, -1))(slice(1, none, 2), newaxis, slice(i, i + kRows)).T()(all, 0);
  const auto f = sx::function({m, i}, view - m(i, slice(none, kSide / 2)));
  const Array values = counting({kSide, kSide}, DType::float32).to(sx::current_device());
  const Array wanted = tabulated(DType::float32, {kRows, kSide / 2}, [](std::int64_t flat) {
    const std::int64_t row = flat / (kSide / 2), column = flat % (kSide / 2);
    return (kSide - 2 - 2 * column) * kSide + 3 + row - (3 * kSide + column);
  });
  EXPECT_TRUE(matches(f(values, 3), wanted));
  EXPECT_EQ(launches_in([&] { f(values, 3); }), 1);
  EXPECT_LT(extra_bytes_in([&] { f(values, 3); }), 6 * wanted.size());
}

TEST_P(IndexingCosts, AGatherThatIsReducedIsNotStored) {
  constexpr int kCount = 20'000, kWidth = 64;
  const Var table = sx::matrix<float>("table"), i = sx::vector<std::int64_t>("i");
  const auto f = sx::function({table, i}, sum(table(i), 1));
  const Array values = Array(Floats(std::size_t{100} * kWidth, 2), {100, kWidth}).to(sx::current_device());
  const Array indices = Array(random_indices(kCount, 100)).to(sx::current_device());
  EXPECT_TRUE(matches(f(values, indices), Floats(kCount, 2 * kWidth)));
  EXPECT_LT(extra_bytes_in([&] { f(values, indices); }), kCount * kWidth);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, [&] { f(values, indices); }), 0);
}

TEST_P(IndexingCosts, AMinibatchAtANewOffsetIsNeitherCompiledNorCopied) {
  constexpr int kBatch = 256, kWidth = 129;
  const Array values = small_integers(DType::float32, {1000, kWidth}),
              weights = small_integers(DType::float32, {kWidth, 16}, 2);
  const auto data = sx::shared(values), w = sx::shared(weights);
  const Var i = sx::scalar<std::int64_t>("i");
  const Var rows = data(slice(i, i + kBatch));
  const auto f = sx::function({i}, {matmul(rows, w), -rows(all, 1), data(i)});
  const Array whole = product_of(values, weights);
  f(4);
  const auto at_new_offsets = [&] {
    for (const int offset : {0, 1, 7, 256, 1000 - kBatch}) {
      const auto out = f(offset);
      EXPECT_TRUE(matches(out[0], sliced(whole, 0, offset, offset + kBatch)));
      EXPECT_TRUE(holds(out[2], numbers_in(sliced(values, 0, offset, offset + 1))));
    }
  };
  EXPECT_EQ(change_in(&sx::Counters::compilations, at_new_offsets), 0);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, [&] { f(300); }), 0);
  EXPECT_LT(extra_bytes_in([&] { f(301); }), 2 * kBatch * kWidth);
}

}  // namespace
}  // namespace tests
