// Sorting against std::stable_sort, and random permutations.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "support/finite_differences.hpp"
#include "support/measure.hpp"
#include "support/positions.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

constexpr const char* kThisFile = "sort_test.cpp";

/// NumPy's order: numbers, then those with a NaN imaginary part, a NaN real part, and both.
auto key_of(const Number& value) {
  const bool bad_real = std::isnan(value.real()), bad_imag = std::isnan(value.imag());
  return std::tuple(bad_real, bad_imag, bad_real ? 0 : value.real(), bad_imag ? 0 : value.imag());
}

struct Sorted {
  Array values;
  Array positions;
};

Sorted stably_sorted(const Array& x, int axis = -1) {
  const Numbers values = numbers_in(x);
  const AxisSplit split(x.shape(), axis);
  Longs positions(values.size()), sources(values.size()), line(split.extent);
  for (std::int64_t i = 0; i < split.outer * split.inner; ++i) {
    const auto flat = [&](std::int64_t along) { return split.flat(i / split.inner, along, i % split.inner); };
    std::iota(line.begin(), line.end(), 0);
    std::stable_sort(line.begin(), line.end(), [&](std::int64_t a, std::int64_t b) {
      return key_of(values[flat(a)]) < key_of(values[flat(b)]);
    });
    for (std::int64_t along = 0; along < split.extent; ++along) {
      positions[flat(along)] = line[along];
      sources[flat(along)] = flat(line[along]);
    }
  }
  return {picked(x, sources, x.shape()), Array(positions, x.shape())};
}

/// Values from the whole range of the dtype, of which half are repeats of its extremes and special values.
Array awkward(DType dtype, const Shape& shape, std::uint64_t seed = 1) {
  Random random(seed);
  const bool is_single = is_single_precision(dtype);
  const long double tiny = is_single ? 0x1p-149L : 0x1p-1074L, huge = is_single ? 0x1p127L : 0x1p1023L;
  const long double count = std::pow(2.0L, dtype == DType::boolean ? 1 : bits_of(dtype));
  const long double low = is_signed(dtype) ? -count / 2 : 0, high = low + count - 1;
  const std::vector<long double> special =
      is_inexact(dtype) ? std::vector<long double>{kNan, -kNan, kInf, -kInf, 0.0, -0.0,
                                                   tiny, -tiny, huge, -huge, 1,   1 + epsilon_of(dtype)}
                        : std::vector<long double>{low, low + 1, 0, 1, high - 1, high};
  const auto part = [&]() -> long double {
    if (random.chance(0.5)) return random.one_of(special);
    return is_inexact(dtype) ? random.uniform(-9, 9) : low + std::floor(count * random.uniform(0, 1));
  };
  return tabulated(dtype, shape, [&](std::int64_t) {
    return Number{part(), is_complex(dtype) ? part() : 0};
  });
}

void expect_sorted(Batch& batch, const Array& value, int axis = -1) {
  batch.label(to_string(value.dtype()) + " " + to_string(value.shape()) + " with strides " +
              to_string(value.strides()) + " along " + std::to_string(axis));
  const Var x = batch.input(value);
  const Sorted wanted = stably_sorted(value, axis);
  batch.expect(sort(x, axis), wanted.values);
  batch.expect(argsort(x, axis), wanted.positions);
}

/// Sorts the rows of each matrix with one function.
void check_rows(const std::vector<Array>& matrices) {
  const Var x = sx::tensor(matrices.at(0).dtype(), 2);
  const auto f = sx::function({x}, {sort(x), argsort(x)});
  for (const Array& matrix : matrices) {
    const sx::Outputs out = f(matrix);
    const Sorted wanted = stably_sorted(matrix);
    EXPECT_TRUE(matches(out[0], wanted.values));
    EXPECT_TRUE(matches(out[1], wanted.positions));
  }
}

SUITE_ON_EVERY_BACKEND(Sort);

TEST_P(Sort, EveryDTypeWithTiesAndExtremes) {
  Batch batch;
  for (const DType dtype : kDTypes) {
    expect_sorted(batch, awkward(dtype, {77}));
    expect_sorted(batch, awkward(dtype, {4501}));
  }
  batch.check();
}

TEST_P(Sort, LengthsAroundPowersOfTwo) {
  std::vector<Array> matrices;
  for (const int n : {15,   16,   17,   31,   32,   33,   255,  256,  257,  1023,
                      1024, 1025, 2047, 2048, 2049, 4095, 4096, 4097, 6145, 8193}) {
    matrices.push_back(awkward(DType::float32, {3, n}, n));
  }
  check_rows(matrices);
}

TEST_P(Sort, LongRowsInAnyOrder) {
  constexpr std::int64_t kLength = 100003;
  const auto row = [](const std::function<std::int64_t(std::int64_t)>& element) {
    return tabulated(DType::float64, {1, kLength}, [&](std::int64_t i) { return Number(element(i)); });
  };
  check_rows({awkward(DType::float64, {1, kLength}), row([](std::int64_t i) { return i; }),
              row([](std::int64_t i) { return -i / 3; }), row([](std::int64_t) { return 7; })});
}

TEST_P(Sort, ManyShortRows) {
  // More rows than a grid has blocks along its second axis.
  check_rows({awkward(DType::int32, {70001, 2}), awkward(DType::int32, {5003, 3}),
              awkward(DType::int32, {1001, 9}), awkward(DType::int32, {301, 100})});
}

TEST_P(Sort, AnyAxisAndAnyStrides) {
  Batch batch;
  for (const int axis : {0, -2, 2}) expect_sorted(batch, awkward(DType::float64, {5, 13, 9}), axis);
  expect_sorted(batch, awkward(DType::float64, {2, 2500, 3}), 1);
  const Array storage = awkward(DType::float64, {900}).to(sx::current_device());
  for (const Shape& strides : {Shape{11, 1}, Shape{1, 12}, Shape{-30, -2}, Shape{0, 1}, Shape{1, 0}})
    expect_sorted(batch, view_of(storage, 451, {10, 11}, strides));
  batch.check();
  EXPECT_TRUE(matches(storage, awkward(DType::float64, {900})));
}

TEST_P(Sort, EmptyArraysAndSingleElements) {
  Batch batch;
  for (const Shape& shape : {Shape{0}, Shape{1}, Shape{0, 5}, Shape{5, 0}, Shape{5, 1}})
    expect_sorted(batch, awkward(DType::float64, shape));
  batch.check();
}

TEST_P(Sort, ZerosOfBothSignsKeepTheirOrder) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, sort(x));
  const auto signs_of_zeros = [](const Array& array) {
    std::vector<bool> signs;
    for (const double value : array.to_vector<double>()) {
      if (value == 0) signs.push_back(std::signbit(value));
    }
    return signs;
  };
  for (const int n : {200, 9000}) {
    const Array values = awkward(DType::float64, {n});
    EXPECT_EQ(signs_of_zeros(f(values)), signs_of_zeros(values));
  }
}

TEST_P(Sort, MayReplaceItsInput) {
  const Array values = awkward(DType::int64, {5000});
  const sx::Shared keys = sx::shared(values, "keys"), order = sx::shared(values, "order");
  sx::function({}, {}, {.updates = {{keys, sort(keys)}, {order, argsort(order)}}})();
  EXPECT_TRUE(matches(keys.get_value(), stably_sorted(values).values));
  EXPECT_TRUE(matches(order.get_value(), stably_sorted(values).positions));
}

TEST_P(Sort, UnderVmapAndInBranches) {
  const Array values = awkward(DType::float64, {4, 9, 3});
  Batch batch;
  const Var x = batch.input(values), no = batch.input(false);
  batch.expect(each_row(x, [](const Var& m) { return argsort(m, 0); }), stably_sorted(values, 1).positions);
  const auto each_line = [](const Var& m) { return each_row(m, [](const Var& v) { return sort(v); }); };
  batch.expect(each_row(x, each_line), stably_sorted(values).values);
  batch.expect(ifelse(no, sort(-x), sort(x, 0)), stably_sorted(values, 0).values);
  batch.check();
}

TEST_P(Sort, InLoopsThatAreCalledManyTimes) {
  // Sorting a permutation inverts it.
  const Var p = sx::vector<std::int64_t>("p"), n = sx::scalar<int>("n");
  const Var stopped = sx::while_loop(
      {p, 0}, [&](const Vars& s) { return s[1] < n; },
      [](const Vars& s) {
        return Vars{argsort(s[0]), s[1] + 1};
      })[0];
  const auto f = sx::function({p, n}, {iterate(n, p, [](const Var& s) { return argsort(s); }), stopped});
  for (const int steps : {1, 0, 4, 7, 7, 38, 21}) {
    const Array start = stably_sorted(awkward(DType::int32, {2500}, steps)).positions;
    const Array wanted = steps % 2 == 0 ? start : stably_sorted(start).positions;
    const sx::Outputs out = f(start, steps);
    EXPECT_TRUE(matches(out[0], wanted)) << steps;
    EXPECT_TRUE(matches(out[1], wanted)) << steps;
  }
}

TEST_P(Sort, Derivatives) {
  DerivativeCases c;
  const Var m = c.real({4, 3}), z = c.complex({5});
  c.add("along the first axis", square(sort(m, 0)), {m});
  c.add("complex", square(sort(z)), {z});
  c.add("vmap", each_row(m, [](const Var& row) { return sort(row) * row; }), {m});
  c.add("loop", iterate(2, m, [&](const Var& s) { return sort(s) * m; }), {m});
  c.check_two_orders();

  Batch batch;
  const Var x = batch.input(Array(Doubles{3, 1, 2, 0, 9, 4}, {2, 3})), tied = batch.input(Doubles{2, 5, 2});
  const Var weights = sx::constant(Doubles{1, 10, 100});
  batch.expect(each_row(x, [&](const Var& row) { return grad(dot(weights, sort(row)), row); }),
               Array(Doubles{100, 1, 10, 1, 100, 10}, {2, 3}));
  batch.expect(jacobian(sort(x(0)), x)(sx::all, 0), Array(Doubles{0, 1, 0, 0, 0, 1, 1, 0, 0}, {3, 3}));
  batch.expect(grad(sum(sort(tied)(sx::slice(0, 2))), tied), Doubles{1, 0, 1});
  batch.check();
}

SUITE_ON_COMPILED_BACKENDS(SortCosts);

TEST_P(SortCosts, ValuesPositionsAndGradientShareOneSortOnTheDevice) {
  const Var x = sx::vector<double>("x"), sorted = sort(x);
  const auto f = sx::function({x}, {sorted, argsort(x), grad(sorted(0), x)});
  const Array values = Array(ripples(5000)).to(sx::current_device());
  const std::string plan = f.explain(values);
  EXPECT_THAT(plan, testing::HasSubstr("library: argsort"));
  EXPECT_EQ(plan.find("library: argsort"), plan.rfind("library: argsort")) << plan;
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, [&] { f(values); }), 0);
}

TEST(SortErrors, AreRaisedOnTheBuildingLine) {
  const Var x = sx::matrix<double>("x");
  EXPECT_ERROR(ValueError, sort(x, 2), "sort", "axis", kThisFile);
  EXPECT_ERROR(ValueError, argsort(x, -3), "argsort", "axis", kThisFile);
  EXPECT_ERROR(ValueError, sort(sx::scalar<double>()), "sort", "rank 0", kThisFile);
  EXPECT_ERROR(TypeError, sx::RandomStream(1).permutation(2.5), "permutation", kThisFile);
  EXPECT_ERROR(TypeError, sx::RandomStream(1).permutation(sx::vector<int>()), "permutation", kThisFile);
}

/// Each row must be one of the 24 orders of four things, and all must be equally likely.
void expect_uniform(const Longs& rows) {
  std::map<Longs, double> counts;
  for (auto row = rows.begin(); row != rows.end(); row += 4) ++counts[Longs(row, row + 4)];
  ASSERT_EQ(counts.size(), 24U);
  const double expected = static_cast<double>(rows.size()) / 4 / 24;
  double chi_square = 0;
  for (const auto& [order, count] : counts) {
    EXPECT_THAT(order, testing::UnorderedElementsAre(0, 1, 2, 3));
    chi_square += (count - expected) * (count - expected) / expected;
  }
  // With 23 degrees of freedom, chance passes this once in a million.
  EXPECT_LT(chi_square, 70.6);
}

SUITE_ON_EVERY_BACKEND(Permutation);

TEST_P(Permutation, HoldsEachNumberOnceInTheInterpretersOrder) {
  const sx::RandomStream rng(7);
  const Var n = sx::scalar<int>("n"), order = rng.permutation(n);
  const auto f = sx::function({n}, order), interpreted = interpret({n}, {order});
  for (const int count : {0, 1, 2, 100, 2049, 100003}) {
    rng.seed(count);
    const Array got = f(count);
    rng.seed(count);
    EXPECT_TRUE(matches(got, interpreted(count)));
    Longs values = got.to_vector<std::int64_t>();
    if (count > 2) {
      // A random order's ascents have the mean (n - 1) / 2 and the variance (n + 1) / 12.
      const int ascents = std::transform_reduce(values.begin(), values.end() - 1, values.begin() + 1, 0,
                                                std::plus(), std::less());
      EXPECT_NEAR(ascents, (count - 1) / 2.0, 5 * std::sqrt((count + 1) / 12.0));
    }
    std::sort(values.begin(), values.end());
    EXPECT_TRUE(matches(values, counting({count}, got.dtype())));
  }
  EXPECT_ERROR(ShapeError, f(-1), "negative", kThisFile);
}

TEST_P(Permutation, IsUniformOverElementsStepsAndCalls) {
  const sx::RandomStream rng(11);
  const Unary draw = [&](const Var&) { return rng.permutation(4); };
  expect_uniform(eval(each_row(sx::arange(48000), draw)).to_vector<std::int64_t>());
  expect_uniform(eval(trajectory(600, sx::arange(4), draw)).to_vector<std::int64_t>());
  const auto f = sx::function({}, rng.permutation(4));
  Longs rows;
  for (int call = 0; call < 600; ++call)
    std::ranges::copy(f().to_vector<std::int64_t>(), back_inserter(rows));
  expect_uniform(rows);
}

TEST_P(Permutation, OneDrawShufflesManyArraysAlikeAndAnotherDiffers) {
  const sx::RandomStream rng(3);
  const Var x = sx::vector<double>("x"), order = rng.permutation(x.shape(0)), shuffled = x(order);
  const sx::Outputs out = sx::function(
      {x}, {order, shuffled, grad(dot(shuffled, order), x), rng.permutation(x.shape(0))})(counting({50}));
  EXPECT_TRUE(holds(out[1], out[0].to_vector<double>()));
  EXPECT_TRUE(matches(out[2], counting({50})));
  EXPECT_FALSE(matches(out[3], out[0]));
}

}  // namespace
}  // namespace tests
