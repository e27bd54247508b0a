// Fourier transforms against their defining sums in long double.
#include <gmock/gmock.h>

#include <algorithm>
#include <numbers>
#include <thread>

#include "support/finite_differences.hpp"
#include "support/measure.hpp"
#include "support/positions.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::all;
using sx::slice;

constexpr const char* kThisFile = "fft_test.cpp";
constexpr int kForward = -1, kInverse = 1;

/// An array that is not rounded between the axes of a transform.
struct Exact {
  Exact(const Array& x) : shape(x.shape()), values(numbers_in(x)) {}
  Shape shape;
  Numbers values;
};

/// The first `count` of the sums over k of weight(k) x[k] exp(sign 2 pi i j k / period).
Exact sums(Exact x, int axis, int sign, std::int64_t period, std::int64_t count,
           const std::function<long double(std::int64_t k)>& weight) {
  const AxisSplit from(x.shape, axis);
  x.shape[axis < 0 ? x.shape.size() + axis : axis] = count;
  const AxisSplit to(x.shape, axis);
  const Numbers roots = list_of(static_cast<int>(period), [&](int j) {
    return std::polar(1.0L, sign * 2 * std::numbers::pi_v<long double> * j / period);
  });
  const Numbers terms = std::exchange(x.values, Numbers(size_of(x.shape)));
  for (std::int64_t flat = 0; flat < std::ssize(terms); ++flat) {
    const std::int64_t k = flat / from.inner % from.extent;
    const std::int64_t first = to.flat(flat / from.inner / from.extent, 0, flat % from.inner);
    const Number term = weight(k) * terms[flat];
    if (term == Number(0)) continue;
    for (std::int64_t j = 0; j < count; ++j) x.values[first + j * to.inner] += term * roots[j * k % period];
  }
  return x;
}

Exact dft(Exact x, const std::vector<int>& axes, int sign = kForward) {
  for (const int axis : axes) {
    const std::int64_t n = AxisSplit(x.shape, axis).extent;
    x = sums(x, axis, sign, n, n, [&](std::int64_t) { return sign == kForward ? 1 : 1.0L / n; });
  }
  return x;
}

Exact real_dft(const Exact& x, std::vector<int> axes) {
  const int halved = axes.back();
  axes.pop_back();
  const std::int64_t n = AxisSplit(x.shape, halved).extent;
  return dft(sums(x, halved, kForward, n, n / 2 + 1, [](std::int64_t) { return 1.0L; }), axes);
}

Exact inverse_real_dft(const Exact& x, std::int64_t n, std::vector<int> axes) {
  const int halved = axes.back();
  axes.pop_back();
  // Each frequency but the first and the middle one also stands for its mirror image.
  const auto weight = [&](std::int64_t k) {
    return 2 * k > n ? 0 : (k == 0 || 2 * k == n ? 1.0L : 2.0L) / n;
  };
  Exact result = sums(dft(x, axes, kInverse), halved, kInverse, n, n, weight);
  for (Number& value : result.values) value = value.real();
  return result;
}

/// A fast transform's error grows with the logarithm of its length.
Tolerance rounding_of(const Exact& wanted, DType dtype) {
  long double largest = 0;
  for (const Number& value : wanted.values) largest = std::max(largest, std::abs(value));
  return {.absolute = 4 * epsilon_of(dtype) * std::log2(2.0 + wanted.values.size()) * double(largest)};
}

class Transforms : public Batch {
 public:
  void expect_near(const Var& result, DType dtype, const Exact& wanted,
                   sx::detail::Location location = sx::detail::Location::here()) {
    expect(result, make_array(dtype, wanted.shape, wanted.values), rounding_of(wanted, dtype), location);
  }

  /// Every transform that the array's dtype has. A single axis goes through the one-dimensional functions.
  void expect_all(const Array& value, const std::vector<int>& axes) {
    label(to_string(value.shape()) + " with strides " + to_string(value.strides()) + " over " +
          to_string(Shape(axes)));
    const bool is_single = is_single_precision(value.dtype()), is_line = axes.size() == 1;
    const DType complex = is_single ? DType::complex64 : DType::complex128;
    const Var x = input(value);
    expect_near(is_line ? fft(x, axes[0]) : fftn(x, axes), complex, dft(value, axes));
    if (!is_complex(value.dtype())) {
      expect_near(is_line ? rfft(x, axes[0]) : rfftn(x, axes), complex, real_dft(value, axes));
      return;
    }
    expect_near(is_line ? ifft(x, axes[0]) : ifftn(x, axes), complex, dft(value, axes, kInverse));
    const std::int64_t n = 2 * AxisSplit(value.shape(), axes.back()).extent - 1;
    expect_near(is_line ? irfft(x, n, axes[0]) : irfftn(x, n, axes),
                is_single ? DType::float32 : DType::float64, inverse_real_dft(value, n, axes));
  }
};

Array noise(DType dtype, const Shape& shape, std::uint64_t seed = 1) {
  Random random(seed);
  return random_array(random, dtype, shape);
}

testing::AssertionResult is_near(const Array& got, DType dtype, const Exact& wanted) {
  return matches(got, make_array(dtype, wanted.shape, wanted.values), rounding_of(wanted, dtype));
}

SUITE_ON_EVERY_BACKEND(Fft);

TEST_P(Fft, AnyLengthInBothPrecisions) {
  for (const auto& [real, complex] :
       {std::pair(DType::float32, DType::complex64), {DType::float64, DType::complex128}}) {
    const Var x = sx::tensor(real, 1), z = sx::tensor(complex, 1);
    const auto f = sx::function({x, z}, {fft(z), ifft(z), rfft(x), irfft(z, x.shape(0)), ifft(x)});
    for (const int n : {1, 2, 3, 4, 7, 16, 30, 97, 128, 131, 262, 1009, 65536, 65537}) {
      SCOPED_TRACE(to_string(real) + " of length " + std::to_string(n));
      // The long ones are mostly zeros, which the sums skip.
      Random random(n);
      const auto element = [&](std::int64_t i) {
        return n < 300 || i % (n / 5) == 3 ? Number(random.uniform(-1, 1), random.uniform(-1, 1)) : 0;
      };
      const Array xs = tabulated(real, {n}, element), zs = tabulated(complex, {n}, element);
      const sx::Outputs out = f(xs, zs);
      EXPECT_TRUE(is_near(out[0], complex, dft(zs, {0})));
      EXPECT_TRUE(is_near(out[1], complex, dft(zs, {0}, kInverse)));
      EXPECT_TRUE(is_near(out[2], complex, real_dft(xs, {0})));
      EXPECT_TRUE(is_near(out[3], real, inverse_real_dft(zs, n, {0})));
      EXPECT_TRUE(is_near(out[4], complex, dft(xs, {0}, kInverse)));
    }
  }
}

TEST_P(Fft, AnyAxes) {
  Transforms batch;
  for (const DType dtype : {DType::float64, DType::complex128}) {
    for (const std::vector<int>& axes : {std::vector{0}, {-2}, {2}, {0, 1}, {2, 0}, {1, -1}, {2, 0, 1}})
      batch.expect_all(noise(dtype, {5, 6, 9}), axes);
  }
  batch.check();
}

TEST_P(Fft, UpToFiveDimensionsAndExtentsOfOne) {
  Transforms batch;
  for (const DType dtype : {DType::float32, DType::complex64}) {
    batch.expect_all(noise(dtype, {3, 4, 5, 2}), {0, 1, 2, 3});
    batch.expect_all(noise(dtype, {2, 3, 4, 3, 5}), {0, 1, 2, 3, 4});
    batch.expect_all(noise(dtype, {2, 3, 4, 3, 5}), {3, 1});
    batch.expect_all(noise(dtype, {7, 1}), {0, 1});
    batch.expect_all(noise(dtype, {1, 7}), {0, 1});
    batch.expect_all(noise(dtype, {7, 1}), {1});
  }
  batch.check();
}

TEST_P(Fft, DefaultAxesAndOtherDTypes) {
  Transforms batch;
  const Array zs = noise(DType::complex128, {3, 4, 5}), xs = noise(DType::float64, {3, 4, 5});
  const Var z = batch.input(zs), x = batch.fixed_input(xs);
  batch.expect_near(fft(z), DType::complex128, dft(zs, {2}));
  batch.expect_near(fft2(z), DType::complex128, dft(zs, {1, 2}));
  batch.expect_near(ifft2(z), DType::complex128, dft(zs, {1, 2}, kInverse));
  batch.expect_near(fftn(z), DType::complex128, dft(zs, {0, 1, 2}));
  batch.expect_near(ifftn(z), DType::complex128, dft(zs, {0, 1, 2}, kInverse));
  batch.expect_near(rfftn(x), DType::complex128, real_dft(xs, {0, 1, 2}));
  batch.expect_near(irfftn(rfftn(x), 5), DType::float64, xs);
  for (const DType dtype : {DType::boolean, DType::int8, DType::uint64})
    batch.expect_all(small_integers(dtype, {11}), {0});
  const Array whole = small_integers(DType::int32, {6});
  batch.expect_near(irfft(batch.input(whole), 10), DType::float64, inverse_real_dft(whole, 10, {0}));
  batch.check();
}

TEST_P(Fft, TheRealInverseCutsPadsAndIgnoresWhatIsNotHermitian) {
  const Var z = sx::matrix<std::complex<double>>("z"), n = sx::scalar<int>("n");
  const auto f = sx::function({z, n}, {irfft(z, n), irfft(z, n, 0), irfftn(z, n)});
  // cuFFT reads the imaginary parts of the first and the middle frequency at some lengths only.
  for (const auto& [columns, length] :
       {std::pair(9, 1), {9, 2}, {9, 11}, {9, 16}, {9, 17}, {9, 40}, {132, 262}, {9, 2048}, {9, 8192}}) {
    SCOPED_TRACE(std::to_string(columns) + " frequencies to length " + std::to_string(length));
    const Array zs = noise(DType::complex128, {4, columns});
    const sx::Outputs out = f(zs, length);
    EXPECT_TRUE(is_near(out[0], DType::float64, inverse_real_dft(zs, length, {1})));
    EXPECT_TRUE(is_near(out[1], DType::float64, inverse_real_dft(zs, length, {0})));
    EXPECT_TRUE(is_near(out[2], DType::float64, inverse_real_dft(zs, length, {0, 1})));
  }
}

TEST_P(Fft, StridedOffsetAndEmptyInputsAreLeftUnchanged) {
  for (const DType dtype : {DType::float32, DType::complex128}) {
    const Array storage = noise(dtype, {600}).to(sx::current_device());
    Transforms batch;
    // An odd offset leaves real rows without the alignment of complex numbers.
    for (const Shape& strides : {Shape{10, 1}, Shape{1, 6}, Shape{13, 1}, Shape{-20, -2}, Shape{0, 1}}) {
      batch.expect_all(view_of(storage, 301, {6, 10}, strides), {1});
      batch.expect_all(view_of(storage, 301, {6, 10}, strides), {0, 1});
    }
    batch.expect_all(view_of(storage, 0, {6, 10}, {10, 1}), {0, 1});
    batch.expect_all(noise(dtype, {0, 10}), {1});
    batch.expect_all(noise(dtype, {3, 0, 4}), {0, 2});
    batch.check();
    EXPECT_TRUE(matches(storage, noise(dtype, {600})));
  }
}

TEST_P(Fft, SlicesAndValuesThatAreUsedAgain) {
  const Array xs = noise(DType::float64, {6, 16}), zs = noise(DType::complex128, {6, 9});
  const sx::Shared spectrum = sx::shared(zs, "spectrum");
  Transforms batch;
  const Var x = batch.input(xs), half = rfftn(x);
  batch.expect_near(irfftn(half, 16), DType::float64, xs);
  batch.expect_near(ifft(half, 0), DType::complex128, real_dft(xs, {1}));
  batch.expect_near(half, DType::complex128, real_dft(xs, {0, 1}));
  batch.expect_near(rfft(x(1, slice(1, 12))), DType::complex128, real_dft(view_of(xs, 17, {11}, {1}), {0}));
  batch.expect_near(rfft(x(all, 3)), DType::complex128, real_dft(view_of(xs, 3, {6}, {16}), {0}));
  batch.expect_near(irfftn(spectrum, 16), DType::float64, inverse_real_dft(zs, 16, {0, 1}));
  batch.expect_near(irfftn(sx::constant(zs), 17), DType::float64, inverse_real_dft(zs, 17, {0, 1}));
  batch.check();
  EXPECT_TRUE(matches(spectrum.get_value(), zs));
}

TEST_P(Fft, ResultsMayReplaceTheirInputsOrLieAtOddOffsets) {
  const Array zs = noise(DType::complex128, {6, 9});
  const sx::Shared state = sx::shared(zs, "state");
  sx::function({}, {}, {.updates = {{state, fft2(state)}}})();
  EXPECT_TRUE(is_near(state.get_value(), DType::complex128, dft(zs, {0, 1})));

  const Var z = sx::matrix<std::complex<double>>("z");
  const Array both = noise(DType::complex128, {6, 9}).to(sx::current_device());
  sx::function({z}, fft(z)).into({both}, both);
  EXPECT_TRUE(is_near(both, DType::complex128, dft(zs, {1})));

  const Array storage = Array::zeros({97}, DType::float64, sx::current_device());
  const Array destination = view_of(storage, 1, {6, 16}, {16, 1});
  sx::function({z}, irfft(z, 16)).into({destination}, zs);
  EXPECT_TRUE(is_near(destination, DType::float64, inverse_real_dft(zs, 16, {1})));
}

TEST_P(Fft, UnderVmapAndInBranches) {
  const Array xs = noise(DType::float64, {3, 4, 6}), zs = noise(DType::complex128, {3, 4, 6});
  Transforms batch;
  const Var x = batch.input(xs), z = batch.input(zs), yes = batch.input(true);
  batch.expect_near(each_row(z, [](const Var& m) { return fftn(m); }), DType::complex128, dft(zs, {1, 2}));
  batch.expect_near(each_row(x, [](const Var& m) { return rfft(m, 0); }), DType::complex128,
                    real_dft(xs, {1}));
  const auto each_line = [](const Var& m) { return each_row(m, [](const Var& v) { return irfft(v, 8); }); };
  batch.expect_near(each_row(z, each_line), DType::float64, inverse_real_dft(zs, 8, {2}));
  batch.expect_near(ifelse(yes, ifft(z, 0), fft(x)), DType::complex128, dft(zs, {0}, kInverse));
  batch.check();
}

/// `diffuse`, as a product with the spectrum.
Var diffuse_by_fft(const Var& u) {
  const Var n = u.shape(0), k = sx::arange(floor_divide(n, 2) + 1);
  return irfft(rfft(u) * (0.5 + 0.5 * cos(2 * std::numbers::pi * k / n)), n);
}

TEST_P(Fft, InLoopsThatAreCalledManyTimes) {
  constexpr int kCalls = 8;
  const Var x = sx::vector<double>("x"), n = sx::scalar<int>("n");
  const Var stopped = sx::while_loop(
      {x, 0.0}, [&](const Vars& s) { return s[1] < n; },
      [](const Vars& s) {
        return Vars{diffuse_by_fft(s[0]), s[1] + 1};
      })[0];
  const auto steps_at = [](int call) { return 1 + call * 29 % 71; };
  for (const Var& result :
       {iterate(n, x, diffuse_by_fft), stopped, trajectory(71, x, diffuse_by_fft)(n - 1)}) {
    const auto f = sx::function({x, n}, result);
    const auto kept =
        list_of(kCalls, [&](int call) -> Array { return f(ripples(131, call), steps_at(call)); });
    for (int call = 0; call < kCalls; ++call)
      EXPECT_TRUE(holds(kept[call], plain_diffuse(ripples(131, call), steps_at(call)), kRounding)) << call;
  }
}

TEST_P(Fft, AWhileLoopKeepsTheStateOfItsLastStep) {
  // At length 4 the sums of whole numbers are exact, and four transforms multiply by 16.
  const Var z = sx::vector<std::complex<double>>("z"), limit = sx::scalar<double>("limit");
  const auto is_small = [&](const Var& s) { return sum(real(s * conj(s))) < limit; };
  const auto f = sx::function({z, limit}, iterate_while(z, is_small, [](const Var& s) { return fft(s); }));
  for (const int rounds : {1, 0, 5, 2, 9, 5}) {
    const double scale = std::pow(16.0, rounds);
    EXPECT_TRUE(holds(f(Doubles{1, 2, 0, -2}, 8 * scale * scale), Doubles{scale, 2 * scale, 0, -2 * scale},
                      {.absolute = 1e-13 * scale}));
  }
}

TEST_P(Fft, ServesManyThreadsAtOnce) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, diffuse_by_fft(x), {.flags = flags()});
  const auto work = [&](int thread) {
    for (int call = 0; call < 12; ++call) {
      const Doubles values = ripples(131 + 16 * (call % 3), thread + call);
      EXPECT_TRUE(holds(f(values), plain_diffuse(values, 1), kRounding));
    }
  };
  f(ripples(131));
  for (std::thread& thread : list_of(4, [&](int i) { return std::thread(work, i); })) thread.join();
}

TEST_P(Fft, DerivativesToTheSecondOrder) {
  DerivativeCases c;
  const Var x = c.real({3, 4}), z = c.complex({3, 4});
  // Squared, since a linear operation alone has no second derivative to get wrong.
  const auto add = [&](const char* name, const Var& y, const Var& wrt) { c.add(name, square(y), {wrt}); };
  add("fft of real", fft(x), x);
  add("ifft2", ifft2(z), z);
  add("rfft of odd length", rfft(x, 0), x);
  add("rfftn of even length", rfftn(x), x);
  add("irfft, cut to an even length", irfft(z, 4), z);
  add("irfftn, padded to an odd length", irfftn(z, 9, {1, 0}), z);
  add("vmap", each_row(x, [](const Var& row) { return irfft(square(rfft(row)), 5); }), x);
  c.check_two_orders();
}

TEST_P(Fft, DerivativesUnderVmapAndThroughLoops) {
  const Array xs = noise(DType::float64, {3, 6});
  Batch batch;
  const Var x = batch.input(xs), u = batch.input(ripples(7));
  // Parseval's identity.
  const auto slope = [](const Var& row) { return grad(sum(square(abs(fft(row)))), row); };
  batch.expect(each_row(x, slope) / 12, xs, kRounding);
  // Diffusion is linear and symmetric.
  const Var diffused = iterate(3, u, diffuse_by_fft);
  batch.expect(sx::vjp({diffused}, {u}, {u})[0], plain_diffuse(ripples(7), 3), kRounding);
  batch.expect(sx::jvp({diffused}, {u}, {u})[0], plain_diffuse(ripples(7), 3), kRounding);
  batch.expect(matmul(jacobian(diffuse_by_fft(u), u), u), plain_diffuse(ripples(7), 1), kRounding);
  batch.check();
}

TEST_P(Fft, ALengthOfZeroIsAnError) {
  const Var x = sx::matrix<double>("x"), n = sx::scalar<int>("n");
  for (const Var& y : {fft(x), ifft2(x), rfft(x)})
    EXPECT_ERROR(ValueError, sx::function({x}, y)(counting({3, 0})), "fft", kThisFile);
  for (const int length : {0, -3})
    EXPECT_ERROR(ValueError, sx::function({x, n}, irfft(x, n))(counting({3, 4}), length), kThisFile);
}

SUITE_ON_COMPILED_BACKENDS(FftCosts);

TEST_P(FftCosts, TheInversesScalingJoinsANeighbour) {
  const Var z = sx::matrix<std::complex<float>>("z"), x = sx::matrix<float>("x");
  const auto launches_of = [&](const Var& y) {
    return measure(sx::function({z, x}, y),
                   {noise(DType::complex64, {32, 33}), noise(DType::float32, {32, 64})})
        .launches;
  };
  EXPECT_EQ(launches_of(fft2(z)), 1);
  EXPECT_EQ(launches_of(rfft(x)), 1);
  EXPECT_EQ(launches_of(abs(ifft2(z)) + 1), 2);
  EXPECT_EQ(launches_of(ifft(fft(z) * z)), 3);
  EXPECT_EQ(launches_of(irfft(rfft(x) * z, 64)), 3);
  EXPECT_EQ(launches_of(irfftn(rfftn(x) * z, 64)), 7)
      << "four transforms, and a transposing kernel between each two";
}

TEST_P(FftCosts, ExplainNamesTheCallsAndWarmCallsKeepNoMemory) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, diffuse_by_fft(x));
  const Array values = Array(ripples(131)).to(sx::current_device());
  EXPECT_THAT(f.explain(values), testing::HasSubstr("library: rfft"));
  EXPECT_THAT(f.explain(values), testing::HasSubstr("library: irfft"));
  f(values);
  const auto calls = [&] {
    for (int call = 0; call < 20; ++call) f(values);
  };
  EXPECT_EQ(change_in(&sx::Counters::bytes_in_use, calls), 0);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, calls), 0);
}

TEST(FftErrors, AreRaisedOnTheBuildingLine) {
  const Var x = sx::vector<double>("x"), z = sx::matrix<std::complex<double>>("z");
  EXPECT_ERROR(TypeError, rfft(z), "rfft", "complex128", kThisFile);
  EXPECT_ERROR(ValueError, fft(sx::scalar<double>()), "fft", "rank 0", kThisFile);
  EXPECT_ERROR(ValueError, fft2(x), "fft2", "rank 1", kThisFile);
  EXPECT_ERROR(TypeError, irfft(z, 2.5), "irfft", kThisFile);
  EXPECT_ERROR(ValueError, ifft(x, 1), "ifft", "axis", kThisFile);
  EXPECT_ERROR(ValueError, fftn(z, {0, -3}), "fftn", "axis", kThisFile);
  EXPECT_ERROR(ValueError, rfftn(x, Longs{}), "rfftn", kThisFile);
}

}  // namespace
}  // namespace tests
