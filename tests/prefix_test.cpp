// Running sums and products, differences, integrals, table look-ups and segment sums.
#include <algorithm>
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/positions.hpp"

namespace tests {
namespace {

using sx::all;
using sx::none;
using sx::slice;

constexpr const char* kThisFile = "prefix_test.cpp";

template <class Combine>
Array running(const Array& x, int axis, Combine combine) {
  Numbers values = numbers_in(x);
  const AxisSplit split(x.shape(), axis);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (i / split.inner % split.extent > 0) values[i] = combine(values[i - split.inner], values[i]);
  }
  const DType whole = is_unsigned(x.dtype()) ? DType::uint64 : DType::int64;
  return make_array(is_inexact(x.dtype()) ? x.dtype() : whole, x.shape(), values);
}

Array running_sum(const Array& x, int axis = -1) { return running(x, axis, std::plus<>()); }
Array running_product(const Array& x, int axis = -1) { return running(x, axis, std::multiplies<>()); }

/// Factors whose products stay exact and in range at any length.
Array signs(DType dtype, const Shape& shape) {
  Random random(1);
  return tabulated(dtype, shape, [&](std::int64_t) { return random.chance(0.5) ? 1 : -1; });
}

SUITE_ON_EVERY_BACKEND(Prefix);

TEST_P(Prefix, VectorsOfAnyLength) {
  const Var x = sx::vector<float>("x"), factors = sx::vector<int>("factors");
  const auto f = sx::function({x, factors}, {cumsum(x), cumprod(factors)});
  for (const int length : {0, 1, 2, 31, 32, 33, 255, 1024, 1025, 4097, 70'001, 1'000'000}) {
    SCOPED_TRACE(length);
    const Array values = small_integers(DType::float32, {length}), units = signs(DType::int32, {length});
    const auto out = f(values, units);
    EXPECT_TRUE(matches(out[0], running_sum(values)));
    EXPECT_TRUE(matches(out[1], running_product(units)));
  }
}

TEST_P(Prefix, RowsAndColumns) {
  const Var m = sx::matrix<double>("m");
  const auto f = sx::function({m}, {cumsum(m, 0), cumsum(m, 1)});
  for (const Shape& shape :
       {Shape{33, 31}, Shape{300, 517}, Shape{3, 40'001}, Shape{40'001, 3}, Shape{1, 9}, Shape{0, 9}}) {
    SCOPED_TRACE(to_string(shape));
    const Array values = small_integers(DType::float64, shape);
    const auto out = f(values);
    EXPECT_TRUE(matches(out[0], running_sum(values, 0)));
    EXPECT_TRUE(matches(out[1], running_sum(values, 1)));
  }
}

TEST_P(Prefix, EveryAxisOfAStridedArgument) {
  Batch batch;
  const Array storage = signs(DType::float32, {9000}).to(sx::current_device());
  const Array values = view_of(storage, 4000, {5, 37, 11}, {2, -100, 400});
  const Var b = batch.input(values);
  for (const int axis : {0, -2, 2}) {
    batch.label("axis " + std::to_string(axis));
    batch.expect(cumsum(b, axis), running_sum(values, axis));
    batch.expect(cumprod(b, axis), running_product(values, axis));
  }
  batch.check();
}

TEST_P(Prefix, EveryDType) {
  Batch batch;
  for (const DType dtype : kDTypes) {
    batch.label(to_string(dtype));
    // Long enough for the sums of the 8-bit unsigned type to outgrow it.
    const Array terms = small_integers(dtype, {300});
    const Array factors = tabulated(dtype, {40}, [&](std::int64_t i) {
      return i % 4 != 1 ? Number(1) : is_complex(dtype) ? Number(1, 1) : Number(3);
    });
    batch.expect(cumsum(batch.input(terms)), running_sum(terms));
    batch.expect(cumprod(batch.input(factors)), running_product(factors));
  }
  batch.check();
}

TEST_P(Prefix, SpecialValuesReachOnlyLaterElements) {
  constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();
  Batch batch;
  batch.expect(cumsum(batch.input(Doubles{1, kInf, 1, -kInf, 1})), Doubles{1, kInf, kInf, kNan, kNan});
  batch.expect(cumprod(batch.input(Doubles{2, 0, 3, kNan, 1})), Doubles{2, 0, 0, kNan, kNan});
  batch.expect(cumsum(batch.input(Doubles{1, 1e300, 1})), Doubles{1, 1e300, 1e300});
  batch.expect(cumsum(batch.input(Floats(2, 0x1p-149F))), Floats{0x1p-149F, 0x1p-148F});
  batch.expect(cumsum(batch.input(Longs{kHighest, 1, -1})), Longs{kHighest, -kHighest - 1, kHighest});
  batch.check();
}

TEST_P(Prefix, LongFloat32SumsStayAccurate) {
  // Added one by one in float32, a million tenths are 1% off.
  Batch batch;
  const Array tenths = Floats(1'000'000, 0.1F), columns(Floats(400'000, 0.1F), {200'000, 2});
  const Tolerance tolerance{.relative = 16 * epsilon_of(DType::float32)};
  batch.expect(cumsum(batch.input(tenths)), running_sum(tenths), tolerance);
  batch.expect(cumsum(batch.input(columns), 0), running_sum(columns, 0), tolerance);
  batch.check();
}

TEST_P(Prefix, MeetsOtherOperations) {
  Batch batch;
  const Var v = batch.input(Doubles{1, 2, 3, 4});
  batch.expect(flip(cumsum(flip(v, 0)), 0), Doubles{10, 9, 7, 4});
  batch.expect(cumsum(cumsum(v)), Doubles{1, 4, 10, 20});
  batch.expect(cumsum(v * v) - v, Doubles{0, 3, 11, 26});
  batch.expect(cumsum(v)(slice(1, 3)), Doubles{3, 6});
  batch.expect(cumprod(v)(-1), 24.0);
  batch.expect(cumsum(pad(v, 1)), Doubles{0, 1, 3, 6, 10, 10});
  batch.expect(cumsum(ones_like(v)), Doubles{1, 2, 3, 4});
  batch.expect(sum(cumsum(v > 1)), 6);
  batch.check();

  const auto total = sx::shared(Doubles(5000, 1));
  sx::function({}, {}, {.updates = {{total, cumsum(total) - 1}}})();
  EXPECT_TRUE(matches(total.get_value(), counting({5000})));
}

TEST_P(Prefix, Differences) {
  Batch batch;
  const Var cubes = batch.input(Longs{0, 1, 8, 27, 64}),
            m = batch.input(Array(Floats{1, 4, 9, 2, 3, 5}, {2, 3}));
  batch.expect(diff(cubes), Longs{1, 7, 19, 37});
  batch.expect(diff(cubes, 0), Longs{0, 1, 8, 27, 64});
  batch.expect(diff(cubes, 3), Longs{6, 6});
  batch.expect(diff(cubes, 7), Longs{});
  batch.expect(diff(m), Array(Floats{3, 5, 1, 2}, {2, 2}));
  batch.expect(diff(m, 1, 0), Array(Floats{1, -1, -4}, {1, 3}));
  batch.expect(diff(batch.input(std::vector<std::uint8_t>{1, 0})), std::vector<std::uint8_t>{255});
  batch.expect(diff(batch.input(std::vector<bool>{true, false, false, true})),
               std::vector<bool>{true, false, true});
  batch.check();
}

TEST_P(Prefix, Trapezoids) {
  Batch batch;
  const Var y = batch.input(Doubles{1, 3, 7}), t = batch.input(Doubles{0, 1, 4});
  const Var m = batch.input(Array(Floats{1, 3, 7, 2, 2, 4}, {2, 3}));
  batch.expect(trapz(y), 7.0);
  batch.expect(trapz(y, batch.input(0.5)), 3.5);
  batch.expect(trapz(y, t), 17.0);
  batch.expect(trapz(y, -t), -17.0);
  batch.expect(trapz(m, 2.0), Floats{14, 10});
  batch.expect(trapz(m, t), Doubles{17, 11});
  batch.expect(trapz(m, batch.input(Floats{1, 5}), 0), Floats{6, 10, 22});
  batch.expect(trapz(m, m), Floats{24, 6});
  batch.expect(trapz(batch.input(Longs{1, 2})), 1.5);
  batch.expect(trapz(batch.input(Doubles{5})), 0.0);
  batch.expect(trapz(batch.input(Doubles{})), 0.0);
  batch.check();
}

SUITE_ON_EVERY_BACKEND(Search);

TEST_P(Search, AgreesWithBinarySearchAtEveryLength) {
  const Var table = sx::vector<float>("table"), values = sx::vector<float>("values");
  const auto f = sx::function({table, values},
                              {searchsorted(table, values), searchsorted(table, values, sx::Side::right)});
  for (const int length : {0, 1, 2, 3, 7, 8, 9, 1000, 4096}) {
    SCOPED_TRACE(length);
    Floats sorted, probes;
    for (int i = 0; i < length; ++i) sorted.push_back(std::floor(0.7F * static_cast<float>(i)));
    Longs left, right;
    for (int i = -2; i < 2 * length + 2; ++i) {
      const float probe = probes.emplace_back(0.5F * static_cast<float>(i));
      left.push_back(std::lower_bound(sorted.begin(), sorted.end(), probe) - sorted.begin());
      right.push_back(std::upper_bound(sorted.begin(), sorted.end(), probe) - sorted.begin());
    }
    const auto out = f(sorted, probes);
    EXPECT_TRUE(matches(out[0], left));
    EXPECT_TRUE(matches(out[1], right));
  }
}

TEST_P(Search, NanSortsLastAndDTypesPromote) {
  constexpr std::int64_t kLarge = std::int64_t{1} << 60;
  Batch batch;
  const Var table = batch.input(Doubles{-kInf, 0, kInf, kNan, kNan}),
            probes = batch.input(Array(Doubles{-kInf, -0.0, kInf, kNan}, {2, 2}));
  const Var whole = batch.input(Longs{1, 2, kLarge, kLarge + 1});
  batch.expect(searchsorted(table, probes), Array(Longs{0, 1, 2, 3}, {2, 2}));
  batch.expect(searchsorted(table, probes, sx::Side::right), Array(Longs{1, 2, 3, 5}, {2, 2}));
  batch.expect(searchsorted(whole, 1.5), 1);
  batch.expect(searchsorted(whole, whole), Longs{0, 1, 2, 3});
  batch.expect(searchsorted(flip(-whole, 0), -2), 2);
  batch.expect(searchsorted(table, batch.input(Doubles{})), Longs{});
  batch.check();
}

TEST_P(Search, Interpolates) {
  Batch batch;
  const Var points = batch.input(Doubles{0, 1, 5}), samples = batch.input(Doubles{10, 20, 0});
  const Var x = batch.input(Doubles{-kInf, -1, 0, 0.25, 1, 4, 5, 6, kInf, kNan});
  batch.expect(interp(x, points, samples), Doubles{10, 10, 10, 12.5, 20, 5, 0, 0, 0, kNan});
  batch.expect(interp(3, points, samples), 10.0);
  batch.expect(interp(batch.input(counting({2, 2})), batch.input(Longs{0, 4}), batch.input(Longs{0, 1})),
               Array(Doubles{0, 0.25, 0.5, 0.75}, {2, 2}));
  batch.expect(interp(points, batch.input(Doubles{1}), batch.input(Doubles{7})), Doubles{7, 7, 7});
  // A repeated point is a jump.
  batch.expect(interp(batch.input(Doubles{0.5, 1, 1.5}), batch.input(Doubles{0, 1, 1, 2}),
                      batch.input(Doubles{0, 2, 10, 12})),
               Doubles{1, 10, 11});
  batch.expect(interp(points, points, batch.input(Doubles{1, kInf, 3})), Doubles{1, kInf, 3});
  batch.expect(interp(batch.input(Doubles{0.5, 2, kNan}), points, batch.input(Doubles{-kInf, -kInf, 0})),
               Doubles{-kInf, -kInf, kNan});
  batch.expect(interp(-5, batch.input(Doubles{-kInf, 0, 1}), batch.input(Doubles{3, 3, 4})), 3.0);

  // Between neighbouring whole numbers, the chord of x^2 lies 1/4 above it at the midpoint.
  const Var grid = batch.input(counting({1000}));
  batch.expect(interp(grid(slice(none, -1)) + 0.5, grid, grid * grid),
               tabulated(DType::float64, {999}, [](std::int64_t i) { return i * (i + 1) + 0.5L; }));
  batch.check();
}

SUITE_ON_EVERY_BACKEND(Segments);

TEST_P(Segments, SumRowsInAnyOrder) {
  Batch batch;
  const Var v = batch.input(Doubles{1, 2, 4, 8}), segments = batch.input(std::vector<int>{2, 0, 2, -1});
  batch.expect(segment_sum(v, segments, batch.input(5)), Doubles{2, 0, 5, 0, 8});
  batch.expect(segment_sum(v, segments, v.size() - 1), Doubles{2, 0, 13});
  batch.expect(segment_sum(batch.input(Doubles{}), batch.input(Longs{}), 2), Doubles{0, 0});

  const Longs labels = random_indices(5000, 70);
  const Array rows = small_integers(DType::float32, {5000, 3, 4}),
              none_yet = Array::zeros({70, 3, 4}, DType::float32);
  batch.expect(segment_sum(batch.input(rows), batch.input(labels), 70),
               written(none_yet, positions_along(none_yet.shape(), 0, labels), Write::add, rows));
  batch.check();
}

TEST_P(Segments, MultiplyACompressedSparseRowMatrix) {
  constexpr int kRows = 3000, kColumns = 500;
  Random random(1);
  const Doubles dense = small_integers(DType::float64, {kColumns}).to_vector<double>();
  Doubles entries, product(kRows);
  std::vector<int> columns, row_starts{0};
  for (int row = 0; row < kRows; ++row) {
    for (int left = row == 7 ? 2000 : random.between(0, 5); left > 0; --left) {
      product[row] += entries.emplace_back(random.between(-4, 4)) *
                      dense[columns.emplace_back(random.between(0, kColumns - 1))];
    }
    row_starts.push_back(static_cast<int>(entries.size()));
  }
  Batch batch;
  const Var data = batch.input(entries), starts = batch.input(row_starts);
  const Var rows = searchsorted(starts, arange(data.size()), sx::Side::right) - 1;
  batch.expect(segment_sum(data * batch.input(dense)(batch.input(columns)), rows, starts.size() - 1),
               product);
  batch.check();
}

TEST_P(Segments, ErrorsAtTheCall) {
  const Var v = sx::vector<double>("v"), segments = sx::vector<std::int64_t>("segments");
  const auto f = sx::function({v, segments}, segment_sum(v, segments, 3));
  EXPECT_ERROR(IndexError, f(Doubles{1, 2}, Longs{0, 3}), kThisFile);
  EXPECT_ERROR(ShapeError, f(Doubles{1, 2}, Longs{0, 1, 2}), kThisFile);
}

TEST_P(Search, TablesMustFit) {
  const Var points = sx::vector<double>("points"), samples = sx::vector<double>("samples");
  const auto f = sx::function({points, samples}, interp(0.5, points, samples));
  EXPECT_ERROR(ShapeError, f(Doubles{0, 1}, Doubles{1, 2, 3}), kThisFile);
  EXPECT_THROW(f(Doubles{}, Doubles{}), sx::Error);
}

TEST(PrefixErrors, OnTheBuildingLine) {
  const Var m = sx::matrix<double>("m"), i = sx::vector<int>("i");
  EXPECT_ERROR(ValueError, cumsum(m, 2), kThisFile);
  EXPECT_ERROR(ValueError, cumprod(m, -3), kThisFile);
  EXPECT_ERROR(ValueError, diff(m, -1), kThisFile);
  EXPECT_ERROR(TypeError, searchsorted(m, 1), kThisFile);
  EXPECT_ERROR(TypeError, interp(0.5, m, m), kThisFile);
  EXPECT_ERROR(TypeError, segment_sum(m, m(all, 0), 3), kThisFile);
  EXPECT_ERROR(ValueError, segment_sum(m, i, max(i) + 1), kThisFile);
}

}  // namespace
}  // namespace tests
