// Reductions, against plain loops in long double.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/backend.hpp"

namespace tests {
namespace {

using Fold = Number (*)(const Numbers&);

/// Applies `fold` to each set of elements that differ only along the axes whose bits are set in `mask`.
Numbers fold_axes(const Array& array, unsigned mask, Fold fold) {
  const Shape shape = array.shape();
  const Numbers values = numbers_in(array);
  std::map<std::int64_t, Numbers> sets;
  for (std::int64_t flat = 0; flat < array.size(); ++flat) {
    std::int64_t key = 0, stride = array.size();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      stride /= shape[axis];
      if ((mask >> axis & 1U) == 0) key = key * shape[axis] + flat / stride % shape[axis];
    }
    sets[key].push_back(values[flat]);
  }
  Numbers results;
  for (const auto& [key, set] : sets) results.push_back(fold(set));
  return results;
}

Shape axes_in(unsigned mask) {
  Shape axes;
  for (int axis = 0; mask >> axis != 0; ++axis) {
    if ((mask >> axis & 1U) != 0) axes.push_back(axis);
  }
  return axes;
}

bool precedes(const Number& a, const Number& b) {
  return std::pair(a.real(), a.imag()) < std::pair(b.real(), b.imag());
}
bool is_true(const Number& value) { return value != Number(0); }
long double count_of(const Numbers& set) { return static_cast<long double>(set.size()); }

Number sum_of(const Numbers& set) { return std::accumulate(set.begin(), set.end(), Number(0)); }
Number prod_of(const Numbers& set) {
  return std::accumulate(set.begin(), set.end(), Number(1), std::multiplies<>());
}
Number max_of(const Numbers& set) { return *std::max_element(set.begin(), set.end(), precedes); }
Number min_of(const Numbers& set) { return *std::min_element(set.begin(), set.end(), precedes); }
Number argmax_of(const Numbers& set) {
  return static_cast<long double>(std::max_element(set.begin(), set.end(), precedes) - set.begin());
}
Number argmin_of(const Numbers& set) {
  return static_cast<long double>(std::min_element(set.begin(), set.end(), precedes) - set.begin());
}
Number any_true(const Numbers& set) { return std::any_of(set.begin(), set.end(), is_true) ? 1 : 0; }
Number all_true(const Numbers& set) { return std::all_of(set.begin(), set.end(), is_true) ? 1 : 0; }
Number mean_of(const Numbers& set) { return sum_of(set) / count_of(set); }
long double squares_about(const Numbers& set, Number centre) {
  long double total = 0;
  for (const Number& value : set) total += std::norm(value - centre);
  return total;
}
Number variance_of(const Numbers& set) { return squares_about(set, mean_of(set)) / count_of(set); }
Number stddev_of(const Numbers& set) { return std::sqrt(variance_of(set)); }
Number norm_of(const Numbers& set) { return std::sqrt(squares_about(set, 0)); }
Number logsumexp_of(const Numbers& set) {
  Number total = 0;
  for (const Number& value : set) total += std::exp(value);
  return std::log(total);
}

struct Reduction {
  const char* name;
  Var (*build)(sx::In, const sx::Axes&, sx::Keep);
  Fold fold;
  /// Whether it rounds even on small integers.
  bool rounds = false;
};

const Reduction kSum{"sum", sx::sum, sum_of};
const Reduction kProd{"prod", sx::prod, prod_of};
const Reduction kMax{"max", sx::max, max_of};
const Reduction kArgmin{"argmin", sx::argmin, argmin_of};
const Reduction kLogSumExp{"logsumexp", sx::logsumexp, logsumexp_of, true};
const std::vector<Reduction> kForEveryDType{
    kSum,
    kProd,
    kMax,
    kArgmin,
    {"min", sx::min, min_of},
    {"argmax", sx::argmax, argmax_of},
    {"any_of", sx::any_of, any_true},
    {"all_of", sx::all_of, all_true},
    {"mean", sx::mean, mean_of, true},
    {"variance", [](sx::In x, const sx::Axes& axes, sx::Keep keep) { return variance(x, axes, keep); },
     variance_of, true},
    {"stddev", [](sx::In x, const sx::Axes& axes, sx::Keep keep) { return stddev(x, axes, keep); }, stddev_of,
     true},
    {"vector_norm", sx::vector_norm, norm_of, true},
};

/// Runs every reduction over every set of axes as one function.
void check_reductions(const std::vector<Reduction>& reductions, const std::vector<unsigned>& masks,
                      const Array& values) {
  SCOPED_TRACE(to_string(values.dtype()) + " " + to_string(values.shape()));
  const Var x = sx::tensor(values.dtype(), values.rank(), "x");
  sx::Vars outputs;
  for (const Reduction& reduction : reductions) {
    for (const unsigned mask : masks) outputs.push_back(reduction.build(x, axes_in(mask), sx::Keep::no));
  }
  const sx::Outputs results = sx::function({x}, outputs)(values);
  std::size_t position = 0;
  for (const Reduction& reduction : reductions) {
    for (const unsigned mask : masks) {
      const Array& result = results[position++];
      // A few dozen roundings of terms of about 1.
      const double error = reduction.rounds ? 32 * epsilon_of(result.dtype()) : 0;
      EXPECT_TRUE(holds(result, fold_axes(values, mask, reduction.fold), {error, error}))
          << reduction.name << " over " << axes_in(mask);
    }
  }
}

SUITE_ON_EVERY_BACKEND(Reduce);

TEST_P(Reduce, EveryDType) {
  for (const DType dtype : kDTypes) check_reductions(kForEveryDType, {0b10}, small_integers(dtype, {19, 9}));
}

TEST_P(Reduce, EveryChoiceOfAxes) {
  check_reductions({kSum, kMax, kArgmin, kLogSumExp}, {0, 1, 2, 3, 4, 5, 6, 7},
                   small_integers(DType::float64, {9, 3, 17}));
}

TEST_P(Reduce, ShortAndLongRowsAndColumns) {
  for (const Shape& shape :
       {Shape{1, 1}, Shape{3, 40001}, Shape{40001, 3}, Shape{257, 129}, Shape{33, 1025}}) {
    check_reductions({kSum, kMax, kArgmin}, {1, 2, 3}, small_integers(DType::float32, shape));
  }
}

TEST_P(Reduce, ManyReductionsShareAKernel) {
  const Var x = sx::matrix<double>("x");
  sx::Vars sums;
  for (int k = 0; k < 30; ++k) sums.push_back(sum(x + k, 0));
  const sx::Outputs got = sx::function({x}, sums)(counting({200, 64}));
  for (int k = 0; k < 30; ++k) {
    Doubles wanted;
    for (int column = 0; column < 64; ++column) wanted.push_back(64 * 19900 + 200 * (column + k));
    EXPECT_TRUE(holds(got[k], wanted)) << k;
  }
}

TEST_P(Reduce, NineAxesThatCannotMerge) {
  const Var x = sx::tensor<std::int8_t>(9, "x");
  const Shape shape(Longs(9, 2));
  const Array mirrored = sx::function({x}, x.T())(small_integers(DType::int8, shape));
  EXPECT_TRUE(matches(sx::function({x}, argmax(x.T()))(mirrored),
                      sx::function({x}, argmax(x))(small_integers(DType::int8, shape))));
}

TEST_P(Reduce, StridedArguments) {
  const Array storage = small_integers(DType::int32, {4000}).to(sx::current_device());
  check_reductions({kSum, kArgmin}, {1, 2, 3}, view_of(storage, 3001, {37, 41}, {2, -75}));
  check_reductions({kSum, kArgmin}, {1, 2, 3}, view_of(storage, 1, {37, 41}, {3, 0}));
}

TEST_P(Reduce, KeepdimsAndNegativeAxes) {
  const Var t = sx::tensor<double>(3, "t");
  const auto out = sx::function(
      {t}, {sum(t, -1, sx::keepdims), max(t, {-1, 0}, sx::keepdims), mean(t, sx::all, sx::keepdims),
            argmax(t, {2, 0}), sum(sum(t)), sum(t, std::vector<int>{})})(counting({2, 2, 3}));
  EXPECT_TRUE(matches(out[0], Array(Doubles{3, 12, 21, 30}, {2, 2, 1})));
  EXPECT_TRUE(matches(out[1], Array(Doubles{8, 11}, {1, 2, 1})));
  EXPECT_TRUE(matches(out[2], Array(Doubles{5.5}, {1, 1, 1})));
  EXPECT_TRUE(matches(out[3], Longs{5, 5}));
  EXPECT_TRUE(matches(out[4], 66.0));
  EXPECT_TRUE(matches(out[5], counting({2, 2, 3})));
}

TEST_P(Reduce, NanPropagatesAndTheFirstOneIsFound) {
  const Var x = sx::vector<float>("x");
  const auto f = sx::function({x}, {sum(x), max(x), min(x), logsumexp(x), argmax(x), argmin(x)});
  for (const auto& [length, first] :
       {std::pair{3, 1}, {1001, 0}, {1001, 517}, {1001, 1000}, {300001, 170003}}) {
    Floats values = small_integers(DType::float32, {length}).to_vector<float>();
    values[first] = values.back() = std::numeric_limits<float>::quiet_NaN();
    const auto out = f(values);
    for (int i = 0; i < 4; ++i) EXPECT_TRUE(holds(out[i], {kNan})) << "output " << i << ", NaN at " << first;
    EXPECT_TRUE(matches(out[4], first));
    EXPECT_TRUE(matches(out[5], first));
  }
}

TEST_P(Reduce, ExtremesAreNotMistakenForTheStartingValue) {
  constexpr auto kLowest = std::numeric_limits<std::int64_t>::min();
  constexpr auto kHighest = std::numeric_limits<std::uint64_t>::max();
  const Var x = sx::vector<double>(), i = sx::vector<std::int64_t>(), u = sx::vector<std::uint64_t>();
  const auto out = sx::function({x, i, u}, {max(x), argmax(x), logsumexp(x), logsumexp(-x), max(i), argmax(i),
                                            min(u), argmin(u), sum(i), sum(u)})(
      Doubles(67, -kInf), Longs(67, kLowest), std::vector<std::uint64_t>(67, kHighest));
  const Numbers wanted{-kInf, 0, -kInf, kInf, kLowest, 0, kHighest, 0, kLowest, kHighest - 66};
  for (std::size_t k = 0; k < wanted.size(); ++k) EXPECT_TRUE(holds(out[k], {wanted[k]})) << "output " << k;
}

TEST_P(Reduce, NarrowIntegersAreSummedWide) {
  const Var x = sx::vector<std::int8_t>("x");
  const auto out = sx::function({x}, {sum(x), sum(x > 0), mean(x)})(std::vector<std::int8_t>(1000, 127));
  EXPECT_TRUE(matches(out[0], 127000));
  EXPECT_TRUE(matches(out[1], 1000));
  EXPECT_TRUE(matches(out[2], 127.0));
}

TEST_P(Reduce, EmptyAxesGiveTheIdentityOrAnError) {
  const Var m = sx::matrix<double>("m");
  const Array empty = counting({0, 2});
  const auto out = sx::function({m}, {sum(m, 0), prod(m, 0), any_of(m, 0), all_of(m, 0), mean(m, 0),
                                      vector_norm(m, 0), sum(m, 1), max(m, {1}), argmin(m, 1)})(empty);
  const Doubles wanted{0, 1, 0, 1, kNan, 0};
  for (std::size_t k = 0; k < wanted.size(); ++k)
    EXPECT_TRUE(holds(out[k], Doubles(2, wanted[k]))) << "output " << k;
  for (std::size_t k = wanted.size(); k < out.count(); ++k) EXPECT_EQ(out[k].shape(), Shape({0}));
  for (const Var& undefined : {max(m, {0}), min(m), argmax(m, 0), argmin(m)}) {
    EXPECT_ERROR(ShapeError, sx::function({m}, undefined)(empty), "(0, 2)", "reduce_test.cpp");
  }
}

TEST_P(Reduce, StatisticsSurviveALargeOffset) {
  const Var x = sx::vector<double>("x");
  const auto out = sx::function({x}, {variance(x), variance(x, {}, {}, 1), stddev(x, 0, {}, 1), logsumexp(x),
                                      softmax(x), log_softmax(x)})(Doubles{1e9 - 2, 1e9, 1e9 + 2});
  const double log_total = std::log(std::exp(-4.0) + std::exp(-2.0) + 1);
  const Tolerance close{.relative = 16 * epsilon_of(DType::float64)};
  EXPECT_TRUE(holds(out[0], {8.0 / 3}, close));
  EXPECT_TRUE(holds(out[1], {4}, close));
  EXPECT_TRUE(holds(out[2], {2}, close));
  EXPECT_TRUE(holds(out[3], {1e9 + 2 + log_total}, close));
  EXPECT_TRUE(
      holds(out[4], {std::exp(-4 - log_total), std::exp(-2 - log_total), std::exp(-log_total)}, close));
  EXPECT_TRUE(holds(out[5], {-4 - log_total, -2 - log_total, -log_total}, close));
}

TEST_P(Reduce, SoftmaxIgnoresMaskedEntriesAlongEitherAxis) {
  const Var m = sx::matrix<double>("m");
  const auto out = sx::function({m}, {softmax(m), softmax(m, 0)})(Array(Doubles{5, -kInf, 5, 5}, {2, 2}));
  EXPECT_TRUE(holds(out[0], {1, 0, 0.5, 0.5}));
  EXPECT_TRUE(holds(out[1], {0.5, 0, 0.5, 1}));
}

TEST_P(Reduce, LongFloat32SumsStayAccurate) {
  constexpr int kLength = 1'000'003;
  const Floats tenths(std::size_t{2} * kLength, 0.1F);
  const Var rows = sx::matrix<float>("rows"), columns = sx::matrix<float>("columns");
  const auto out = sx::function({rows, columns}, {sum(rows, 1), sum(columns, 0), sum(rows)})(
      Array::view(tenths.data(), {2, kLength}), Array::view(tenths.data(), {kLength, 2}));
  // One float32 accumulator would be off by 1e-2, and sixteen by 6e-4.
  const Tolerance pairwise{.relative = 2e-5};
  const double total = kLength * static_cast<double>(0.1F);
  EXPECT_TRUE(holds(out[0], {total, total}, pairwise));
  EXPECT_TRUE(holds(out[1], {total, total}, pairwise));
  EXPECT_TRUE(holds(out[2], {2 * total}, pairwise));
}

Array noise(const Shape& shape) {
  Random random(3);
  Floats values(size_of(shape));
  for (float& value : values) value = static_cast<float>(random.uniform(-3, 3));
  return {values, shape};
}

TEST_P(Reduce, ARecomputedValueEqualsItsMaximum) {
  const Var m = sx::matrix<float>("m");
  const Var y = sin(m) * 1.7 + exp(m * 0.3) * m;
  const auto f = sx::function({m}, {any_of(y == max(y)), all_of(any_of(y == max(y, 1, sx::keepdims), 1)),
                                    all_of(any_of(y == min(y, 0, sx::keepdims), 0))});
  for (const Shape& shape : {Shape{67, 131}, Shape{5, 20011}}) {
    const auto out = f(noise(shape));
    for (std::size_t i = 0; i < out.count(); ++i)
      EXPECT_TRUE(out[i].item<bool>()) << shape << ", output " << i;
  }
}

TEST_P(Reduce, TheThreadCountChangesNoBit) {
  const Var m = sx::matrix<float>("m");
  const auto f = sx::function({m}, {sum(exp(m)), sum(m, 0), sum(m, 1), softmax(m)});
  const auto on_threads = [&](const std::string& count, const Array& values) {
    const sx::Flags threads("threads=" + count);
    return f(values);
  };
  for (const Shape& shape : {Shape{601, 499}, Shape{3, 100003}, Shape{100003, 3}}) {
    const Array values = noise(shape);
    const auto alone = on_threads("1", values);
    for (const char* count : {"2", "7"}) {
      const auto together = on_threads(count, values);
      for (std::size_t i = 0; i < alone.count(); ++i) {
        EXPECT_TRUE(matches(together[i], alone[i])) << shape << " on " << count << " threads, output " << i;
      }
    }
  }
}

TEST(ReduceTypes, FollowNumPy) {
  for (const DType dtype : kDTypes) {
    SCOPED_TRACE(to_string(dtype));
    const Var x = sx::tensor(dtype, 2);
    const DType wide = is_inexact(dtype) ? dtype : is_unsigned(dtype) ? DType::uint64 : DType::int64;
    const DType magnitude = is_single_precision(dtype) ? DType::float32 : DType::float64;
    EXPECT_EQ(sum(x).dtype(), wide);
    EXPECT_EQ(prod(x).dtype(), wide);
    EXPECT_EQ(max(x).dtype(), dtype);
    EXPECT_EQ(argmin(x).dtype(), DType::int64);
    EXPECT_EQ(all_of(x).dtype(), DType::boolean);
    EXPECT_EQ(mean(x).dtype(), is_inexact(dtype) ? dtype : DType::float64);
    EXPECT_EQ(variance(x).dtype(), magnitude);
    EXPECT_EQ(vector_norm(x).dtype(), magnitude);
  }
}

TEST(ReduceTypes, BadAxesAreRefused) {
  const Var m = sx::matrix<double>("scores");
  EXPECT_ERROR(ValueError, sum(m, 2), "sum", "scores", "reduce_test.cpp");
  EXPECT_ERROR(ValueError, argmax(m, -3), "-3", "reduce_test.cpp");
  EXPECT_ERROR(ValueError, mean(m, {1, -1}), "reduce_test.cpp");
  EXPECT_ERROR(ValueError, softmax(m, 2), "reduce_test.cpp");
}

}  // namespace
}  // namespace tests
