// What the compiler saves, counted in launches, bytes and compiler runs.
#include <cmath>

#include "support/measure.hpp"

namespace tests {
namespace {

/// The first value, the second, the first, and so on.
Floats alternating(std::int64_t count, double first, double second) {
  Floats values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(i % 2 == 0 ? first : second);
  return values;
}

// A few elementary functions and a pairwise sum.
constexpr Tolerance kFloat32Pipeline{.relative = 1e-5};

SUITE_ON_COMPILED_BACKENDS(Fusion);

TEST_P(Fusion, AxpyIsOneLaunch) {
  const Var a = sx::scalar<float>("a"), x = sx::vector<float>("x"), y = sx::vector<float>("y");
  const auto axpy = sx::function({a, x, y}, a * x + y);
  for (const int length : {4, 300'001}) {
    const Measured call = measure(axpy, {2.0F, Floats(length, 3), Floats(length, 1)});
    EXPECT_TRUE(holds(call.results, Floats(length, 7)));
    EXPECT_EQ(call.launches, 1);
    EXPECT_LT(call.extra_bytes, 6 * length + (1 << 16));
  }
}

TEST_P(Fusion, OutputsThatShareWorkShareALaunch) {
  const Var x = sx::vector<double>("x");
  const Var root = sqrt(x);
  const Measured call = measure(sx::function({x}, {root + 1, root * x}), {Doubles(10000, 9)});
  EXPECT_TRUE(holds(call.results[0], Doubles(10000, 4)));
  EXPECT_TRUE(holds(call.results[1], Doubles(10000, 27)));
  EXPECT_EQ(call.launches, 1);
}

TEST_P(Fusion, ViewsCastsAndRangesCostNothing) {
  const Var m = sx::matrix<float>("m");
  const Var same = flatten(squeeze(expand_dims(m.T(), 0), 0).T());
  const Measured call = measure(sx::function({m}, cast(same, DType::int64) - arange(m.size())),
                                {counting({90, 110}, DType::float32)});
  EXPECT_TRUE(holds(call.results, Longs(9900, 0)));
  EXPECT_EQ(call.launches, 1);
}

TEST_P(Fusion, RowsAreReducedAndReusedInOneLaunch) {
  const Var m = sx::matrix<float>("m"), gain = sx::vector<float>("gain");
  const Var layer_norm = (m - mean(m, 1, sx::keepdims)) * rsqrt(variance(m, 1, sx::keepdims) + 3) * gain;
  for (const Shape& shape : {Shape{512, 256}, Shape{1001, 10}, Shape{130, 1002}}) {
    SCOPED_TRACE(to_string(shape));
    const std::int64_t size = size_of(shape);
    const std::vector<Array> arguments{Array(alternating(size, 98, 100), shape), Floats(shape[1], 4)};
    const double total = static_cast<double>(shape[1]) / 2 * (std::exp(-2.0) + 1);
    const std::vector<std::pair<Var, Floats>> cases{
        {softmax(m), alternating(size, std::exp(-2.0) / total, 1 / total)},
        {log_softmax(m), alternating(size, -2 - std::log(total), -std::log(total))},
        {layer_norm, alternating(size, -2, 2)}};
    for (const auto& [output, wanted] : cases) {
      const Measured call = measure(sx::function({m, gain}, output), arguments);
      EXPECT_TRUE(holds(call.results, wanted, kFloat32Pipeline));
      EXPECT_EQ(call.launches, 1);
    }
  }
}

TEST_P(Fusion, AReductionAbsorbsItsProducer) {
  constexpr int kLength = 1 << 21;
  const Var x = sx::vector<float>("x");
  const Measured call = measure(sx::function({x}, sqrt(sum(exp(x)))), {Floats(kLength, 1)});
  EXPECT_TRUE(holds(call.results, {std::sqrt(std::exp(1.0) * kLength)}, kFloat32Pipeline));
  EXPECT_LE(call.launches, 2);
  EXPECT_LT(call.extra_bytes, kLength);
}

// NVIDIA's assembler has got this wrong when it saw the whole of it.
TEST_P(Fusion, AClampedIntegerComparesWithItsBound) {
  const Var i = sx::vector<int>("i"), low = where(i < 2, i, 2);
  const std::vector<int> values{-3, -1, 0, 1, 2, 3, 9};
  for (const Var& clamped : {maximum(minimum(i, 2), 0), clip(i, 0, 2), where(low > 0, low, 0)})
    EXPECT_TRUE(
        holds(sx::function({i}, cast(clamped == 2, DType::float64))(values), Doubles{0, 0, 0, 0, 1, 1, 1}));
}

TEST_P(Fusion, AnArrayThatGrowsFromItsOwnEndGivesLittleCode) {
  const Var x = sx::vector<double>("x");
  Var grown = x;
  for (int step = 0; step < 50; ++step) grown = sx::concatenate({grown, grown(sx::slice(-1, sx::none)) + 1});
  const auto f = sx::function({x}, grown);
  EXPECT_LT(f.source(counting({1000})).size(), 100'000U);
  EXPECT_TRUE(matches(f(counting({1000})), counting({1050})));
}

TEST_P(Fusion, ARunningTotalMayReadAlongOneAxisAndWriteAlongAnother) {
  const Var x = sx::matrix<double>("x");
  const auto f = sx::function({x}, {cumsum(cast(x.T(), DType::int32), 0), cumsum(x.T(), 1)});
  for (const auto& [rows, columns] : {std::pair(3, 130), {130, 3}, {3, 20'001}, {20'001, 3}}) {
    const sx::Outputs got = f(Array(Doubles(static_cast<std::size_t>(rows) * columns, 1), {rows, columns}));
    Doubles down, along;
    for (int k = 0; k < rows * columns; ++k) {
      down.push_back(1 + std::floor(1.0 * k / rows));
      along.push_back(1 + k % rows);
    }
    EXPECT_TRUE(holds(got[0], down)) << rows;
    EXPECT_TRUE(holds(got[1], along)) << rows;
  }
}

TEST_P(Fusion, AllPairsNeedNoSquareTemporary) {
  constexpr std::int64_t kCount = 3000;
  const Var x = sx::vector<double>("x");
  const Var distance = abs(expand_dims(x, 0) - expand_dims(x, 1));
  const Measured call = measure(sx::function({x}, {sum(distance), max(distance, {0}), argmin(distance, 1)}),
                                {counting({kCount})});
  Longs farthest(kCount);
  for (std::int64_t i = 0; i < kCount; ++i) farthest[i] = std::max(i, kCount - 1 - i);
  EXPECT_TRUE(holds(call.results[0], Longs{kCount * (kCount * kCount - 1) / 3}));
  EXPECT_TRUE(holds(call.results[1], farthest));
  EXPECT_TRUE(matches(call.results[2], counting({kCount}, DType::int64)));
  EXPECT_LT(call.extra_bytes, kCount * kCount);
}

TEST_P(Fusion, PositionsPassThirtyOneBits) {
  constexpr std::int64_t kSide = 46400;
  static_assert(kSide * kSide > std::int64_t{1} << 31);
  const Var x = sx::vector<float>("x");
  const auto f = sx::function({x}, argmax(expand_dims(x, 0) + expand_dims(x, 1)));
  EXPECT_TRUE(matches(f(counting({kSide}, DType::float32)), kSide * kSide - 1));
}

TEST_P(Fusion, EqualSubexpressionsAreComputedOnce) {
  const Var m = sx::matrix<double>("m");
  const Measured call =
      measure(sx::function({m}, matmul(m, m) * matmul(m, m)), {Array(Doubles(10000, 1), {100, 100})});
  EXPECT_TRUE(holds(call.results, Doubles(10000, 10000)));
  EXPECT_LE(call.launches, 2);
}

TEST_P(Fusion, IntermediatesReuseMemory) {
  constexpr std::int64_t kSide = 128, kMatrixBytes = kSide * kSide * 8;
  const Var m = sx::matrix<double>("m");
  Var power = m;
  for (int i = 0; i < 30; ++i) power = abs(matmul(power, m));
  const Array average(Doubles(kSide * kSide, 1.0 / kSide), {kSide, kSide});
  // A BLAS library may set up a workspace of its own at its first call.
  measure(sx::function({m}, matmul(m, m)), {average});
  const Measured call = measure(sx::function({m}, power), {average});
  EXPECT_TRUE(matches(call.results, average));
  EXPECT_LE(call.extra_bytes, 8 * kMatrixBytes);
}

TEST_P(Fusion, NewLengthsNeedNoCompiler) {
  const Var m = sx::matrix<float>("m");
  const auto f = sx::function({m}, m - min(m, 1, sx::keepdims));
  const auto call_with = [&](std::int64_t rows, std::int64_t columns) {
    EXPECT_TRUE(holds(f(Array(Floats(rows * columns, 5), {rows, columns})), Floats(rows * columns, 0)));
  };
  // Kernels may differ by an extent's alignment, so later extents keep these remainders by 16.
  call_with(65, 273);
  call_with(80, 272);
  const auto new_shapes = [&] {
    for (int step = 1; step <= 3; ++step) {
      call_with(65 + 16 * (step % 2), 273 + 16 * step);
      call_with(80 + 16 * (step % 2), 272 + 16 * step);
    }
  };
  EXPECT_EQ(change_in(&sx::Counters::compilations, new_shapes), 0);
}

TEST_P(Fusion, AnEqualGraphNeedsNoCompiler) {
  const auto build_and_call = [] {
    const Var x = sx::vector<double>();
    EXPECT_TRUE(holds(sx::function({x}, x * x + 17)(Doubles(100, 2)), Doubles(100, 21)));
  };
  build_and_call();
  EXPECT_EQ(change_in(&sx::Counters::compilations, build_and_call), 0);
}

SUITE_ON_EVERY_BACKEND(LargeGraphs);

TEST_P(LargeGraphs, AChainOfFiveThousandOperations) {
  const Var x = sx::vector<std::uint32_t>("x");
  Var chain = x;
  std::vector<std::uint32_t> wanted{1, 2, 3};
  for (std::uint32_t i = 0; i < 2500; ++i) {
    chain = (chain ^ i) * 69069;
    for (std::uint32_t& value : wanted) value = (value ^ i) * 69069;
  }
  EXPECT_TRUE(matches(sx::function({x}, chain)(std::vector<std::uint32_t>{1, 2, 3}), wanted));
}

TEST_P(LargeGraphs, ASumOfFiveHundredInputs) {
  sx::Vars inputs;
  std::vector<Array> arguments;
  Var total;
  for (int i = 1; i <= 500; ++i) {
    total += inputs.emplace_back(sx::vector<double>());
    arguments.emplace_back(Doubles(19, i));
  }
  EXPECT_TRUE(matches(sx::function(inputs, total).call(arguments), Doubles(19, 250.0 * 501)));
}

TEST_P(LargeGraphs, ReuseDoesNotGrowExponentially) {
  const Var m = sx::matrix<double>("m");
  Var doubled = m;
  for (int i = 0; i < 50; ++i) doubled = doubled + doubled.T();
  const Array result = sx::function({m}, doubled * 0x1p-49)(counting({2, 2}));
  EXPECT_TRUE(holds(result, {0, 3, 3, 6}));
}

}  // namespace
}  // namespace tests
