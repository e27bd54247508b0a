// More elements than 31 bits count, and more rows or batches than one axis of a CUDA grid holds.
#include <cmath>
#include <fstream>

#include "faults/fixture.hpp"

namespace tests {
namespace {

constexpr std::int64_t kBoundary = std::int64_t{1} << 31;
constexpr std::int64_t kCount = kBoundary + 4096, kPeak = kBoundary + 1280;

/// Whether the device has room for two arrays of kCount bytes. A host would promise it, and then be killed.
bool has_room() {
  constexpr std::int64_t kNeededBytes = 2 * kCount + 512 * kMiB;
  if (!sx::current_device().is_gpu()) {
    std::int64_t container_bytes = 0;
    if (std::ifstream("/sys/fs/cgroup/memory.max") >> container_bytes && container_bytes < 2 * kNeededBytes)
      return false;
    return bytes_listed("/proc/meminfo", "MemAvailable:") > kNeededBytes;
  }
  try {
    return Array::zeros({kNeededBytes}, DType::uint8, sx::current_device()).size() > 0;
  } catch (const sx::DeviceError&) {
    return false;
  }
}

/// Element i is i mod 128, but for a 200 in place of the 0 at kPeak.
Array sawtooth() {
  const Var n = sx::scalar<std::int64_t>("n"), i = sx::arange(n);
  return sx::function({n}, cast(where(i == kPeak, 200, i & 127), DType::uint8))(kCount);
}

void check_reductions(const Array& values) {
  const Var x = sx::vector<std::uint8_t>("x");
  const sx::Outputs whole = sx::function({x}, {sum(x), argmax(x)})(values);
  EXPECT_TRUE(holds(whole[0], Longs{kCount / 128 * (127 * 128 / 2) + 200}));
  EXPECT_TRUE(holds(whole[1], Longs{kPeak}));

  // Each extent fits 31 bits, and their product does not.
  const Var rows = reshape(x, {-1, 4096});
  const sx::Outputs maxima = sx::function({x}, {max(rows, {0}), max(rows, {1})})(values);
  Longs of_columns(4096), of_rows(kCount / 4096, 127);
  for (int column = 0; column < 4096; ++column) of_columns[column] = column % 128;
  of_columns[kPeak % 4096] = of_rows.back() = 200;
  EXPECT_TRUE(holds(maxima[0], of_columns));
  EXPECT_TRUE(holds(maxima[1], of_rows));
}

void check_reads(const Array& values) {
  const Var x = sx::vector<std::uint8_t>("x"), i = sx::vector<std::int64_t>("i");
  const sx::Function slices = sx::function(
      {x},
      {x(sx::slice(kPeak - 1, kPeak + 2)), x(sx::slice(0, sx::none, kPeak)), flip(x, 0)(sx::slice(0, 2))});
  const sx::Outputs sliced = slices(values);
  EXPECT_TRUE(holds(sliced[0], Longs{127, 200, 1}));
  EXPECT_TRUE(holds(sliced[1], Longs{0, 200}));
  EXPECT_TRUE(holds(sliced[2], Longs{127, 126}));

  const sx::Function gather = sx::function({x, i}, x(i));
  EXPECT_TRUE(holds(gather(values, Longs{5, kBoundary - 1, kBoundary + 3, kPeak, -1, 6 - kCount}),
                    Longs{5, 127, 3, 200, 127, 6}));
  EXPECT_ERROR(IndexError, gather(values, Longs{kCount}), std::to_string(kCount));
  EXPECT_ERROR(IndexError, gather(values, Longs{2 * kBoundary + 5}), "4294967301");

  // Few elements, whose offsets alone are large.
  const sx::Function next = sx::function({x}, x + 1);
  EXPECT_TRUE(holds(next(view_of(values, 0, {3}, {kPeak / 2})), Longs{1, 1, 201}));
  EXPECT_TRUE(holds(next(view_of(values, kPeak, {2}, {7 - kPeak})), Longs{201, 8}));
}

void check_writes(const Array& values) {
  const Var x = sx::vector<std::uint8_t>("x"), i = sx::vector<std::int64_t>("i");
  const Array mapped = sx::function({x}, x + 1)(values);
  EXPECT_EQ(mapped.shape(), Shape{kCount});
  EXPECT_TRUE(holds(sx::function({x}, sum(x))(mapped), Longs{kCount / 128 * (128 * 129 / 2) + 200}));
  EXPECT_TRUE(holds(view_of(mapped, kBoundary - 2, {4}, {1}), Longs{127, 128, 1, 2}));

  const sx::Shared state = sx::shared_view(mapped);
  sx::function({i}, sx::Vars{}, {.updates = {{state, state.at(i).set(9)}}})(Longs{kPeak + 1, -1});
  EXPECT_TRUE(holds(view_of(mapped, kPeak, {3}, {1}), Longs{201, 9, 3}));
  EXPECT_TRUE(holds(view_of(mapped, kCount - 2, {2}, {1}), Longs{127, 9}));
}

SUITE_ON_DEVICES(PastThirtyOneBits);

TEST_P(PastThirtyOneBits, AnArrayIsReducedReadAndWritten) {
  if (!has_room()) GTEST_SKIP() << "This needs 4.5 GiB of free memory";
  const Array values = sawtooth();
  check_reductions(values);
  check_reads(values);
  check_writes(values);
}

TEST_P(PastThirtyOneBits, ABroadcastViewIsCounted) {
  const Array one = Array{std::uint8_t{1}}.to(sx::current_device());
  const Var x = sx::vector<std::uint8_t>("x");
  constexpr std::int64_t kPastUnsigned = 2 * kBoundary + 5;
  const sx::Outputs out = sx::function({x}, {sum(x), x.size()})(view_of(one, 0, {kPastUnsigned}, {0}));
  EXPECT_TRUE(holds(out[0], Longs{kPastUnsigned}));
  EXPECT_TRUE(holds(out[1], Longs{kPastUnsigned}));
}

constexpr int kRows = 66001;

/// Of shape (kRows, core...), from the row and the row-major position within it.
Array table(const Shape& core, const std::function<double(int row, int position)>& element) {
  const auto width = static_cast<int>(size_of(core));
  Shape shape{kRows};
  for (const std::int64_t extent : core) shape.push_back(extent);
  Doubles values(size_of(shape));
  for (int k = 0; k < std::ssize(values); ++k) values[k] = element(k / width, k % width);
  return {values, shape};
}

/// To within rounding. `matches` would spend seconds on so many elements.
testing::AssertionResult agrees(const Array& result, const Array& table) {
  if (result.shape() != table.shape())
    return testing::AssertionFailure() << "the shape is " << result.shape();
  const Doubles got = result.to_vector<double>();
  const double* const wanted = table.data<double>();
  for (std::int64_t k = 0, size = table.size(); k < size; ++k) {
    if (std::abs(got[k] - wanted[k]) <= 1e-9 + 1e-12 * std::abs(wanted[k])) continue;
    return testing::AssertionFailure()
           << "row " << k / (size / kRows) << " has " << got[k] << " for " << wanted[k];
  }
  return testing::AssertionSuccess();
}

/// The formula, applied to the arguments.
Array computed(const std::function<Var(const sx::Vars&)>& formula, const std::vector<Array>& arguments) {
  sx::Vars inputs;
  for (const Array& argument : arguments) inputs.push_back(sx::tensor(argument.dtype(), argument.rank()));
  return sx::function(inputs, formula(inputs)).call(arguments);
}

SUITE_ON_DEVICES(ManyRows);

TEST_P(ManyRows, AreNormalisedAndSummed) {
  // Short and long rows have schedules of their own.
  for (const int n : {3, 40}) {
    const Array logs = table({n}, [](int row, int j) { return std::log(row + j + 1); });
    const auto total = [](int row, int count) { return count * (row + (count + 1) / 2.0); };
    EXPECT_TRUE(agrees(computed([](auto& v) { return softmax(v[0]); }, {logs}),
                       table({n}, [&](int row, int j) { return (row + j + 1) / total(row, n); })));
    EXPECT_TRUE(agrees(computed([](auto& v) { return cumsum(exp(v[0])); }, {logs}),
                       table({n}, [&](int row, int j) { return total(row, j + 1); })));
  }
}

TEST_P(ManyRows, AreSorted) {
  for (const int n : {3, 40}) {
    const Array rotated = table({n}, [&](int row, int j) { return row + (row + j) % n; });
    EXPECT_TRUE(agrees(computed([](auto& v) { return sort(v[0]); }, {rotated}),
                       table({n}, [](int row, int j) { return row + j; })));
  }
}

TEST_P(ManyRows, AreTransformed) {
  constexpr int kLength = 16;
  const Array impulses = table({kLength}, [](int row, int j) { return j == row % kLength ? row : 0; });
  const auto wave = [](int row, int k) { return row * std::cos(2 * M_PI * (row * k % kLength) / kLength); };
  EXPECT_TRUE(agrees(computed([](auto& v) { return real(fft(v[0])); }, {impulses}), table({kLength}, wave)));
}

TEST_P(ManyRows, AreTransposed) {
  const Array batch = table({9, 10}, [](int row, int k) { return row * 90 + k; });
  const auto swap = [](auto& v) { return transpose(v[0], {0, 2, 1}); };
  EXPECT_TRUE(agrees(computed(swap, {batch}),
                     table({10, 9}, [](int row, int k) { return row * 90 + k % 9 * 10 + k / 9; })));
}

TEST_P(ManyRows, OfTilesAreTransposed) {
  // More than 65,535 tiles of 32 along one side, and then along the other.
  const Var n = sx::scalar<std::int64_t>("n"), x = sx::matrix<std::int32_t>("x");
  const auto position = [](const Var& rows, const Var& columns, const Var& down, const Var& across) {
    return cast(expand_dims(sx::arange(rows), 1) * down + sx::arange(columns) * across, DType::int32);
  };
  const sx::Function turn = sx::function({x}, x.T());
  const Array tall = sx::function({n}, position(n, 16, 16, 1))(32 * kRows), wide = turn(tall);
  EXPECT_TRUE(sx::function({x}, all_of(x == position(16, x.shape(1), 1, 16)))(wide).item<bool>());
  EXPECT_TRUE(sx::function({x}, all_of(x == position(x.shape(0), 16, 16, 1)))(turn(wide)).item<bool>());
  EXPECT_TRUE(holds(view_of(wide, wide.size() - 2, {2}, {1}), Longs{wide.size() - 17, wide.size() - 1}));
}

/// Row r holds (r + 1) I + J, where J is all ones. It takes a vector of ones to r + 1 + n times that.
Array matrices(int n) {
  return table({n, n}, [n](int row, int k) { return k / n == k % n ? row + 2 : 1; });
}

TEST_P(ManyRows, OfMatricesAreMultipliedAndSolved) {
  // Tiny matrices are unrolled in kernels, and others go to a library.
  for (const int n : {2, 10}) {
    const Array a = matrices(n);
    const auto square = [n](int row, int k) {
      return (k / n == k % n ? (row + 1.0) * (row + 1) : 0) + 2 * (row + 1) + n;
    };
    EXPECT_TRUE(agrees(computed([](auto& v) { return matmul(v[0], v[0]); }, {a}), table({n, n}, square)));
    const Array b = table({n, 1}, [n](int row, int) { return (row + 1.0 + n) * row; });
    EXPECT_TRUE(agrees(computed([](auto& v) { return solve(v[0], v[1]); }, {a, b}),
                       table({n, 1}, [](int row, int) { return row; })));
  }
}

TEST_P(ManyRows, AreMappedOver) {
  const auto body = [](const sx::Vars& row) {
    const auto add_row = [&](const sx::Vars& total, const Var&) { return sx::Vars{total[0] + row[0]}; };
    return sx::Vars{dot(sx::repeat(3, {row[0]}, add_row)[0], row[0])};
  };
  const Array rows = table({12}, [](int row, int) { return row; });
  EXPECT_TRUE(agrees(computed([&](auto& v) { return sx::vmap(body, v)[0]; }, {rows}),
                     table({}, [](int row, int) { return 48.0 * row * row; })));
}

}  // namespace
}  // namespace tests
