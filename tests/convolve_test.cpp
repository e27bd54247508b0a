// Convolution of small integers against plain loops that follow scipy.signal.convolve.
#include <gmock/gmock.h>

#include <algorithm>

#include "support/finite_differences.hpp"
#include "support/measure.hpp"
#include "support/positions.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::Overlap;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kThisFile = "convolve_test.cpp";
constexpr std::array kOverlaps{Overlap::full, Overlap::same, Overlap::valid};

std::string name_of(Overlap overlap) {
  return std::array{"full", "same", "valid"}.at(static_cast<std::size_t>(overlap));
}

Array convolution_of(const Array& signal, const Array& kernel, Overlap overlap, DType dtype) {
  const Shape n = signal.shape(), k = kernel.shape();
  Shape shape = n, skipped = n;
  for (std::size_t axis = 0; axis < n.size(); ++axis) {
    if (overlap == Overlap::full) shape[axis] = n[axis] + k[axis] - 1;
    if (overlap == Overlap::valid) shape[axis] = std::abs(n[axis] - k[axis]) + 1;
    skipped[axis] = (n[axis] + k[axis] - 1 - shape[axis]) / 2;
  }
  const Numbers signals = numbers_in(signal), weights = numbers_in(kernel);
  Numbers values(size_of(shape));
  const auto add_product = [&](std::int64_t i, std::int64_t j) {
    const Number product = signals[i] * weights[j];
    std::int64_t flat = 0, stride = 1;
    for (std::size_t axis = n.size(); axis-- > 0; i /= n[axis], j /= k[axis], stride *= shape[axis]) {
      const std::int64_t position = i % n[axis] + j % k[axis] - skipped[axis];
      if (position < 0 || position >= shape[axis]) return;
      flat += position * stride;
    }
    values[flat] += product;
  };
  for (std::int64_t i = 0; i < std::ssize(signals); ++i) {
    if (signals[i] == Number(0)) continue;
    for (std::int64_t j = 0; j < std::ssize(weights); ++j) add_product(i, j);
  }
  return make_array(dtype, shape, values);
}

Array convolution_of(const Array& signal, const Array& kernel, Overlap overlap) {
  return convolution_of(signal, kernel, overlap, signal.dtype());
}

/// Mostly zeros, which the plain loops skip, but not at either end.
Array sparse(DType dtype, const Shape& shape) {
  const Numbers values = numbers_in(small_integers(dtype, shape));
  const std::int64_t last = size_of(shape) - 1;
  return tabulated(dtype, shape, [&](std::int64_t i) {
    return i % last == 0 ? 3 : (i % (last / 23) == 1 ? values[i] : 0);
  });
}

/// Through an FFT, every element's error scales with the norms of the whole operands.
Tolerance rounding_of(const Array& signal, const Array& kernel) {
  const Numbers a = numbers_in(signal), b = numbers_in(kernel);
  return {.absolute = 8 * epsilon_of(signal.dtype()) * std::sqrt(inner_product(a, a) * inner_product(b, b))};
}

void expect_overlaps(Batch& batch, const Array& signal, const Array& kernel, Tolerance tolerance = {},
                     std::span<const Overlap> overlaps = kOverlaps) {
  const Var x = batch.input(signal), k = batch.input(kernel);
  for (const Overlap overlap : overlaps) {
    batch.label(to_string(signal.dtype()) + " " + to_string(signal.shape()) + " with " +
                to_string(kernel.dtype()) + " " + to_string(kernel.shape()) + ", " + name_of(overlap));
    batch.expect(convolve(x, k, overlap), convolution_of(signal, kernel, overlap, (x * k).dtype()),
                 tolerance);
  }
}

void expect_small(Batch& batch, const Shape& signal, const Shape& kernel,
                  std::span<const Overlap> overlaps = kOverlaps) {
  expect_overlaps(batch, small_integers(DType::float64, signal, 1), small_integers(DType::float64, kernel, 2),
                  {}, overlaps);
}

std::string plan_of(DType dtype, const Shape& signal, const Shape& kernel, const std::string& flags = {}) {
  const Var x = sx::tensor(dtype, static_cast<int>(signal.size())), k = sx::tensor(dtype, x.rank());
  return sx::function({x, k}, convolve(x, k, Overlap::same), {.flags = flags})
      .explain(Array::zeros(signal, dtype), Array::zeros(kernel, dtype));
}

SUITE_ON_EVERY_BACKEND(Convolve);

TEST_P(Convolve, ValuesFromScipy) {
  Batch batch;
  const Var five = batch.input(Doubles{1, 2, 3, 4, 5}), two = batch.fixed_input(Doubles{1, 2});
  const Var even = sx::constant(Doubles{1, 10, 100, 1000}), odd = sx::constant(Doubles{1, 10, 100, 1e3, 1e4});
  batch.expect(convolve(five, even), Doubles{1, 12, 123, 1234, 2345, 3450, 4500, 5000});
  batch.expect(convolve(five, even, Overlap::same), Doubles{12, 123, 1234, 2345, 3450});
  batch.expect(convolve(five, even, Overlap::valid), Doubles{1234, 2345});
  batch.expect(convolve(two, odd, Overlap::same), Doubles{120, 1200});
  batch.expect(convolve(two, odd, Overlap::valid), Doubles{12, 120, 1200, 12000});
  const Var tall = batch.input(Array(Doubles{1, 10, 100, 1000, 7, 3}, {3, 2}));
  batch.expect(convolve(batch.input(counting({2, 3})), tall, Overlap::same),
               Array(Doubles{3, 134, 1245, 300, 3407, 4517}, {2, 3}));
  batch.expect(convolve(batch.input(2.0), batch.input(3.0)), 6.0);
  batch.check();
}

TEST_P(Convolve, SmallKernelsInOneDimension) {
  Batch batch;
  for (const auto& [n, k] :
       {std::pair(1, 1), {9, 1}, {1, 4}, {37, 2}, {37, 5}, {4, 4}, {3, 6}, {2, 7}, {4099, 3}})
    expect_small(batch, {n}, {k});
  batch.check();
}

TEST_P(Convolve, SmallKernelsInManyDimensions) {
  Batch batch;
  expect_small(batch, {37, 41}, {3, 3});
  expect_small(batch, {9, 11}, {4, 1});
  expect_small(batch, {2, 3}, {3, 4});
  expect_small(batch, {5, 6, 11}, {2, 3, 2});
  expect_small(batch, {3, 4, 3, 5}, {2, 1, 2, 2}, std::array{Overlap::same});
  expect_small(batch, {2, 9}, {4, 2}, std::array{Overlap::full, Overlap::same});
  batch.check();
}

TEST_P(Convolve, EveryDTypeAndMixedOnes) {
  Batch batch;
  const std::array full{Overlap::full};
  for (const DType dtype : kDTypes)
    expect_overlaps(batch, small_integers(dtype, {19}, 1), small_integers(dtype, {4}, 2), {}, full);
  for (const auto& [left, right] : {std::pair(DType::uint8, DType::int8),
                                    {DType::uint8, DType::float32},
                                    {DType::float64, DType::complex64}}) {
    expect_overlaps(batch, small_integers(left, {19}, 1), small_integers(right, {4}, 2), {}, full);
  }
  expect_overlaps(batch, std::vector<std::int8_t>{100, 100}, std::vector<std::int8_t>{2, 1}, {}, full);
  batch.check();
}

TEST_P(Convolve, LargeKernels) {
  Batch batch;
  const auto expect = [&](DType dtype, const Shape& signal, const Shape& kernel) {
    const Array xs = sparse(dtype, signal), ks = small_integers(dtype, kernel, 2);
    expect_overlaps(batch, xs, ks, rounding_of(xs, ks));
  };
  expect(DType::float64, {5003}, {2000});
  expect(DType::complex64, {1500}, {2501});
  expect(DType::float32, {97, 80}, {40, 33});
  expect(DType::complex128, {20, 21, 22}, {13, 12, 11});
  batch.check();
}

TEST_P(Convolve, LargeKernelsOfIntegersAndUnderStrictMathAreExact) {
  Batch whole, strict;
  const Numbers small = numbers_in(sparse(DType::int64, {1500}));
  const Array beyond_double =
      tabulated(DType::int64, {1500}, [&](std::int64_t i) { return small[i] * (0x1p53L + 1); });
  expect_overlaps(whole, beyond_double, small_integers(DType::int64, {700}));
  whole.check();
  expect_overlaps(strict, sparse(DType::float32, {40, 41}), small_integers(DType::float32, {30, 21}));
  strict.check("math=strict");
}

TEST_P(Convolve, StridedOperandsAndOneThatIsBoth) {
  const Array storage = small_integers(DType::float64, {900}).to(sx::current_device());
  Batch batch;
  const std::array same{Overlap::same};
  expect_overlaps(batch, view_of(storage, 1, {12, 13}, {1, 15}), view_of(storage, 50, {2, 3}, {-9, -2}), {},
                  same);
  expect_overlaps(batch, view_of(storage, 800, {12, 13}, {-40, 2}), view_of(storage, 3, {3, 2}, {0, 1}), {},
                  same);
  const Var x = batch.input(Doubles{1, 2, 1});
  batch.label("with itself");
  batch.expect(convolve(x, x), Doubles{1, 4, 6, 4, 1});
  batch.check();
}

TEST_P(Convolve, AStencilKeepsNanAndInfinityLocal) {
  Batch batch;
  const Var x = batch.input(Doubles{kNan, 1, 2, 3, kInf, 4, 5, 6});
  batch.expect(convolve(x, batch.input(Doubles{1, 10})), Doubles{kNan, kNan, 12, 23, kInf, kInf, 45, 56, 60});
  batch.expect(convolve(x, sx::constant(Doubles{1, 0, 1}), Overlap::same),
               Doubles{kNan, kNan, 4, kInf, kNan, kInf, 10, 5});
  batch.check();
}

TEST_P(Convolve, UnderVmap) {
  Batch batch;
  for (const auto& [n, k] : {std::pair(11, 4), {3000, 2000}}) {
    const Array signals = sparse(DType::float64, {3, n}), kernels = small_integers(DType::float64, {3, k}, 2);
    const Var x = batch.input(signals), w = batch.input(kernels);
    const auto expect = [&, n = n, k = k](const Var& result, int signal_stride, int kernel_stride) {
      for (int row = 0; row < 3; row += 2) {
        const Array xs = view_of(signals, row * signal_stride, {n}, {1});
        const Array ks = view_of(kernels, row * kernel_stride, {k}, {1});
        batch.expect(result(row), convolution_of(xs, ks, Overlap::same), rounding_of(signals, kernels));
      }
    };
    batch.label("kernels of length " + std::to_string(k));
    expect(each_row(x, [&](const Var& row) { return convolve(row, w(0), Overlap::same); }), n, 0);
    expect(each_row(w, [&](const Var& row) { return convolve(x(0), row, Overlap::same); }), 0, k);
    expect(sx::vmap([](const Vars& v) { return Vars{convolve(v[0], v[1], Overlap::same)}; }, {x, w})[0], n,
           k);
  }
  batch.check();
}

TEST_P(Convolve, InLoopsAndBranches) {
  const Var x = sx::vector<double>("x"), k = sx::vector<double>("k"), n = sx::scalar<int>("n");
  const Unary smooth = [&](const Var& s) { return convolve(s, k, Overlap::same); };
  const auto f = sx::function({x, k, n}, ifelse(x(0) > 0, iterate(n, x, smooth), smooth(-x)));
  const Array kernel = Doubles{0.25, 0.5, 0.25};
  for (const int steps : {3, 0, 12, 12, 1}) {
    Array wanted = ripples(40, 2);
    for (int step = 0; step < steps; ++step) wanted = convolution_of(wanted, kernel, Overlap::same);
    EXPECT_TRUE(matches(f(ripples(40, 2), kernel, steps), wanted)) << steps;
  }
  EXPECT_TRUE(holds(f(Doubles(40, -4), Doubles{0, 1, 0}, 5), Doubles(40, 4)));
}

TEST_P(Convolve, DerivativesToTheSecondOrder) {
  DerivativeCases c;
  const Var x = c.real({6}), k = c.real({4}), z = c.complex({3}), m = c.real({3, 4}), w = c.real({2, 3});
  c.add("same, with an even kernel", convolve(x, k, Overlap::same), {x, k});
  c.add("valid, with the longer kernel", convolve(k, x, Overlap::valid), {x, k});
  c.add("same, of a complex signal with a longer kernel", convolve(z, x, Overlap::same), {z, x});
  c.add("full, in two dimensions", convolve(m, w), {m, w});
  c.add("vmap", each_row(m, [&](const Var& row) { return convolve(row, z, Overlap::valid); }), {m, z});
  c.check_two_orders();
}

TEST_P(Convolve, DerivativesWithLargeKernelsAndJacobians) {
  const Var x = sx::vector<double>("x"), k = sx::vector<double>("k");
  Random random(1);
  const Array xs = random_array(random, DType::float64, {2500}),
              ks = random_array(random, DType::float64, {2000});
  EXPECT_NO_THROW(verify_grad(convolve(x, k, Overlap::same), {x, k}, {xs, ks}, {.directions = 1}));

  DerivativeCases c;
  const Var signal = c.real({5}), kernel = c.real({2});
  c.add("full", convolve(signal, kernel), {signal, kernel});
  c.check_jacobians();
}

TEST_P(Convolve, BadExtentsAreErrors) {
  const Var x = sx::matrix<double>("image"), k = sx::matrix<double>("weights");
  const auto valid = sx::function({x, k}, convolve(x, k, Overlap::valid));
  EXPECT_ERROR(ShapeError, valid(counting({1, 5}), counting({3, 2})), "convolve", "image", "(1, 5)",
               "weights", "(3, 2)", kThisFile);
  for (const Overlap overlap : kOverlaps) {
    const auto f = sx::function({x, k}, convolve(x, k, overlap));
    EXPECT_ERROR(ValueError, f(counting({0, 0}), counting({2, 2})), "convolve", kThisFile);
    EXPECT_ERROR(ValueError, f(counting({3, 3}), counting({2, 0})), "convolve", kThisFile);
  }
}

SUITE_ON_COMPILED_BACKENDS(ConvolveCosts);

TEST_P(ConvolveCosts, OnlyLargeFloatingKernelsGoThroughAnFft) {
  EXPECT_THAT(plan_of(DType::float32, {1024, 1024}, {5, 5}), Not(HasSubstr("library:")));
  EXPECT_THAT(plan_of(DType::float64, {1000000}, {9}), Not(HasSubstr("library:")));
  EXPECT_THAT(plan_of(DType::float64, {5}, {1000000}), Not(HasSubstr("library:")));
  EXPECT_THAT(plan_of(DType::float32, {1024, 1024}, {101, 101}), HasSubstr("library: rfft"));
  EXPECT_THAT(plan_of(DType::complex128, {100000}, {10000}), HasSubstr("library: fft"));
  EXPECT_THAT(plan_of(DType::int32, {1024, 1024}, {101, 101}), Not(HasSubstr("library:")));
  EXPECT_THAT(plan_of(DType::float32, {1024, 1024}, {101, 101}, "math=strict"), Not(HasSubstr("library:")));
}

TEST_P(ConvolveCosts, AStencilIsOneKernelWithWhatFollowsIt) {
  const Array image = small_integers(DType::float32, {300, 400}),
              weights = small_integers(DType::float32, {3, 3});
  const Var x = sx::matrix<float>("x"), k = sx::matrix<float>("k");
  const Measured call = measure(sx::function({x, k}, convolve(x, k, Overlap::same) > 2), {image, weights});
  const Numbers blurred = numbers_in(convolution_of(image, weights, Overlap::same));
  const auto is_above = [&](std::int64_t i) { return Number(blurred[i].real() > 2 ? 1 : 0); };
  EXPECT_TRUE(matches(call.results, tabulated(DType::boolean, {300, 400}, is_above)));
  EXPECT_EQ(call.launches, 1);
  EXPECT_LT(call.extra_bytes, 2 * image.size());
}

TEST_P(ConvolveCosts, NewSizesNeedNoCompiler) {
  const Var x = sx::matrix<float>("x"), k = sx::matrix<float>("k");
  const auto f = sx::function({x, k}, convolve(x, k, Overlap::same));
  for (const int side : {3, 49}) {
    // Kernels may differ by an extent's alignment, so later extents keep their remainders by 16.
    const auto call_with = [&](int rows, int columns) {
      const Array xs = sparse(DType::float32, {rows, columns});
      const Array ks = small_integers(DType::float32, {side, side});
      EXPECT_TRUE(matches(f(xs, ks), convolution_of(xs, ks, Overlap::same), rounding_of(xs, ks)));
    };
    call_with(273, 288);
    EXPECT_EQ(change_in(&sx::Counters::compilations, [&] { call_with(289, 320); }), 0) << side;
  }
}

TEST(ConvolveErrors, AreRaisedOnTheBuildingLine) {
  const Var x = sx::input(DType::float64, {1, 5}, "image"), k = sx::input(DType::float64, {3, 2}, "weights");
  EXPECT_ERROR(TypeError, convolve(x, sx::vector<double>("taps")), "convolve", "image", "taps", kThisFile);
  EXPECT_ERROR(ShapeError, convolve(x, k, Overlap::valid), "convolve", "(1, 5)", "(3, 2)", kThisFile);
}

}  // namespace
}  // namespace tests
