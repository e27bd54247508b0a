// Seeded sweeps of the elementary functions against long double.
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <iomanip>
#include <numbers>

#include "support/backend.hpp"
#include "support/operations.hpp"

namespace tests {
namespace {

using Real = long double;

// Odd, so that vector loops have a tail.
constexpr int kSamples = 2003;

struct Interval {
  double low;
  double high;
};

/// Half are uniform, and half are spread over the binades of the interval.
Array sample(Interval interval, DType dtype, Random& random) {
  Numbers values(kSamples);
  for (Number& value : values) {
    const double uniform = random.uniform(interval.low, interval.high);
    const double scaled = std::ldexp(uniform, -random.between(0, 100));
    value = random.chance(0.5) && scaled > interval.low && scaled < interval.high ? scaled : uniform;
  }
  return make_array(dtype, {kSamples}, values);
}

struct RealFunction {
  std::string name;
  std::vector<Interval> domain;
  Real (*oracle)(Real, Real);
};

std::vector<RealFunction> real_functions(DType dtype) {
  const bool single = is_single_precision(dtype);
  // From underflow through the subnormal results to overflow.
  const Interval exponents = single ? Interval{-105, 90} : Interval{-746, 711};
  const Interval binades = single ? Interval{-151, 129} : Interval{-1076, 1025};
  const Interval wide{-1e15, 1e15}, positive{0, 1e15}, moderate{-20, 20}, unit{-1, 1}, near_one{0.5, 2};
  return {
      {"sqrt", {positive}, [](Real x, Real) { return std::sqrt(x); }},
      {"rsqrt", {positive}, [](Real x, Real) { return 1 / std::sqrt(x); }},
      {"cbrt", {wide}, [](Real x, Real) { return std::cbrt(x); }},
      {"exp", {exponents}, [](Real x, Real) { return std::exp(x); }},
      {"exp2", {binades}, [](Real x, Real) { return std::exp2(x); }},
      {"expm1", {moderate}, [](Real x, Real) { return std::expm1(x); }},
      {"log", {positive}, [](Real x, Real) { return std::log(x); }},
      {"log", {near_one}, [](Real x, Real) { return std::log(x); }},
      {"log", {{0, single ? 1e-37 : 1e-307}}, [](Real x, Real) { return std::log(x); }},
      {"log2", {{0, 4}}, [](Real x, Real) { return std::log2(x); }},
      {"log10", {{0, 4}}, [](Real x, Real) { return std::log10(x); }},
      {"log1p", {{-1, 10}}, [](Real x, Real) { return std::log1p(x); }},
      {"sin", {moderate}, [](Real x, Real) { return std::sin(x); }},
      {"sin", {wide}, [](Real x, Real) { return std::sin(x); }},
      {"cos", {moderate}, [](Real x, Real) { return std::cos(x); }},
      {"cos", {wide}, [](Real x, Real) { return std::cos(x); }},
      {"tan", {moderate}, [](Real x, Real) { return std::tan(x); }},
      {"asin", {unit}, [](Real x, Real) { return std::asin(x); }},
      {"acos", {unit}, [](Real x, Real) { return std::acos(x); }},
      {"atan", {moderate}, [](Real x, Real) { return std::atan(x); }},
      {"sinh", {exponents}, [](Real x, Real) { return std::sinh(x); }},
      {"cosh", {exponents}, [](Real x, Real) { return std::cosh(x); }},
      {"tanh", {moderate}, [](Real x, Real) { return std::tanh(x); }},
      {"asinh", {wide}, [](Real x, Real) { return std::asinh(x); }},
      {"acosh", {{1, 20}}, [](Real x, Real) { return std::acosh(x); }},
      {"atanh", {unit}, [](Real x, Real) { return std::atanh(x); }},
      {"erf", {{-6, 6}}, [](Real x, Real) { return std::erf(x); }},
      {"erfc", {{-6, single ? 11.0 : 28.0}}, [](Real x, Real) { return std::erfc(x); }},
      {"erfinv", {{-0.999999, 0.999999}}, [](Real x, Real) { return boost::math::erf_inv(x); }},
      {"lgamma", {{-10, 50}}, [](Real x, Real) { return std::lgamma(x); }},
      {"tgamma", {{-20, 34}}, [](Real x, Real) { return std::tgamma(x); }},
      {"digamma", {{-10, 50}}, [](Real x, Real) { return boost::math::digamma(x); }},
      {"sigmoid", {exponents}, [](Real x, Real) { return 1 / (1 + std::exp(-x)); }},
      {"sigmoid", {moderate}, [](Real x, Real) { return 1 / (1 + std::exp(-x)); }},
      {"softplus", {exponents}, [](Real x, Real) { return std::log1p(std::exp(x)); }},
      {"softplus", {moderate}, [](Real x, Real) { return std::log1p(std::exp(x)); }},
      {"pow", {{0, 20}, moderate}, [](Real x, Real y) { return std::pow(x, y); }},
      {"atan2", {wide, wide}, [](Real y, Real x) { return std::atan2(y, x); }},
      {"hypot", {wide, wide}, [](Real x, Real y) { return std::hypot(x, y); }},
      {"fmod", {wide, {0.5, 100}}, [](Real x, Real y) { return std::fmod(x, y); }},
      {"divide", {wide, {0.5, 100}}, [](Real x, Real y) { return x / y; }},
      {"logaddexp", {moderate, moderate}, [](Real x, Real y) { return std::log(std::exp(x) + std::exp(y)); }},
  };
}

void check_worst_error(const RealFunction& function, const Array& result, const Numbers& xs,
                       const Numbers& ys) {
  const Accuracy accuracy = accuracy_of(function.name);
  const Numbers got = numbers_in(result);
  ASSERT_EQ(got.size(), xs.size());
  double worst = 0;
  std::size_t position = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const Real wanted = function.oracle(xs[i].real(), ys[i].real());
    const double ulps = ulps_between(got[i].real(), wanted, result.dtype(), accuracy.smallest_scale);
    if (ulps > worst) position = i;
    worst = std::max(worst, ulps);
  }
  // Correct rounding is half a unit, and the oracle's own rounding adds 2^-11.
  EXPECT_LE(worst, std::max(accuracy.ulps, 0.501)) << function.name << " at " << std::setprecision(17)
                                                   << xs[position].real() << ", " << ys[position].real();
}

void sweep_real_functions(DType dtype) {
  const std::vector<RealFunction> functions = real_functions(dtype);
  Random random(1);
  sx::Vars inputs, outputs;
  std::vector<Array> arguments;
  for (const RealFunction& function : functions) {
    sx::Vars operands;
    for (const Interval interval : function.domain) {
      operands.push_back(inputs.emplace_back(sx::tensor(dtype, 1)));
      arguments.push_back(sample(interval, dtype, random));
    }
    outputs.push_back(build(function.name, operands));
  }
  const sx::Outputs results = sx::function(inputs, outputs).call(arguments);
  std::size_t first = 0;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const std::size_t last = first + functions[i].domain.size() - 1;
    ASSERT_EQ(results[i].dtype(), dtype);
    check_worst_error(functions[i], results[i], numbers_in(arguments[first]), numbers_in(arguments[last]));
    first = last + 1;
  }
}

// Adding 1, or subtracting it, would lose a small argument even in long double.
Number complex_expm1(Number z) { return 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L); }
Number complex_log1p(Number z) {
  return std::abs(z) < 0.5L ? 2.0L * std::atanh(z / (2.0L + z)) : std::log(Number(1 + z.real(), z.imag()));
}

struct ComplexFunction {
  std::string name;
  Number (*oracle)(Number, Number);
  /// Of the result's modulus. A complex function combines several real ones of up to 4 ulp each.
  double epsilons = 16;
};

const std::vector<ComplexFunction> kComplexFunctions{
    {"abs", [](Number z, Number) { return Number(std::abs(z)); }},
    {"arg", [](Number z, Number) { return Number(std::arg(z)); }},
    {"sign", [](Number z, Number) { return z / std::abs(z); }},
    {"sqrt", [](Number z, Number) { return std::sqrt(z); }},
    {"rsqrt", [](Number z, Number) { return 1.0L / std::sqrt(z); }},
    {"exp", [](Number z, Number) { return std::exp(z); }},
    {"exp2", [](Number z, Number) { return std::exp(z * std::numbers::ln2_v<Real>); }},
    {"expm1", [](Number z, Number) { return complex_expm1(z); }},
    {"log", [](Number z, Number) { return std::log(z); }},
    {"log2", [](Number z, Number) { return std::log(z) / std::numbers::ln2_v<Real>; }},
    {"log10", [](Number z, Number) { return std::log(z) / std::numbers::ln10_v<Real>; }},
    {"log1p", [](Number z, Number) { return complex_log1p(z); }},
    {"sin", [](Number z, Number) { return std::sin(z); }},
    {"cos", [](Number z, Number) { return std::cos(z); }},
    {"tan", [](Number z, Number) { return std::tan(z); }},
    {"asin", [](Number z, Number) { return std::asin(z); }},
    {"acos", [](Number z, Number) { return std::acos(z); }},
    {"atan", [](Number z, Number) { return std::atan(z); }},
    {"sinh", [](Number z, Number) { return std::sinh(z); }},
    {"cosh", [](Number z, Number) { return std::cosh(z); }},
    {"tanh", [](Number z, Number) { return std::tanh(z); }},
    {"asinh", [](Number z, Number) { return std::asinh(z); }},
    {"acosh", [](Number z, Number) { return std::acosh(z); }},
    {"atanh", [](Number z, Number) { return std::atanh(z); }},
    {"multiply", [](Number z, Number w) { return z * w; }},
    {"divide", [](Number z, Number w) { return z / w; }},
    // The rounding of w log z, whose modulus reaches 25, is the result's relative error.
    {"pow", [](Number z, Number w) { return std::pow(z, w); }, 100},
};

/// Points on both sides of every branch cut, then random ones, some of them tiny.
Numbers complex_points(Random& random) {
  Numbers points;
  for (const Real along : {-2.0L, -0.5L, 0.5L, 2.0L}) {
    for (const Real side : {0.0L, -0.0L}) points.insert(points.end(), {{along, side}, {side, along}});
  }
  while (points.size() < 501) {
    const Real scale = random.chance(0.25) ? std::ldexp(1.0L, -random.between(1, 20)) : 1;
    points.push_back(scale * Number{random.uniform(-4, 4), random.uniform(-4, 4)});
  }
  return points;
}

void sweep_complex_functions(DType dtype) {
  Random random(2);
  const Numbers points = complex_points(random);
  Numbers exponents(points.size());
  for (Number& value : exponents) value = Number{random.uniform(-1, 1), random.uniform(-1, 1)};
  const Array first = make_array(dtype, {points.size()}, points);
  const Array second = make_array(dtype, {points.size()}, exponents);

  const Var z = sx::tensor(dtype, 1), w = sx::tensor(dtype, 1);
  sx::Vars outputs;
  for (const ComplexFunction& function : kComplexFunctions) outputs.push_back(build(function.name, {z, w}));
  const sx::Outputs results = sx::function({z, w}, outputs)(first, second);

  const Numbers zs = numbers_in(first), ws = numbers_in(second);
  for (std::size_t k = 0; k < kComplexFunctions.size(); ++k) {
    const ComplexFunction& function = kComplexFunctions[k];
    Numbers wanted(zs.size());
    for (std::size_t i = 0; i < zs.size(); ++i) wanted[i] = function.oracle(zs[i], ws[i]);
    EXPECT_TRUE(holds(results[k], wanted, {.relative = function.epsilons * epsilon_of(dtype)}))
        << function.name;
  }
}

SUITE_ON_EVERY_BACKEND(ElementaryFunctions);

TEST_P(ElementaryFunctions, Float32) { sweep_real_functions(DType::float32); }
TEST_P(ElementaryFunctions, Float64) { sweep_real_functions(DType::float64); }
TEST_P(ElementaryFunctions, Complex64) { sweep_complex_functions(DType::complex64); }
TEST_P(ElementaryFunctions, Complex128) { sweep_complex_functions(DType::complex128); }

TEST_P(ElementaryFunctions, ComplexModuliDoNotOverflowOnTheWay) {
  using Complex = std::complex<double>;
  const Var z = sx::vector<Complex>("z"), w = sx::vector<Complex>("w");
  const auto out = sx::function({z, w}, {abs(z), z / w})(
      std::vector<Complex>{{3e300, 4e300}, {3e-300, 4e-300}}, std::vector<Complex>{{0, 1e300}, {1e-300, 0}});
  const Tolerance few_roundings{.relative = 4 * epsilon_of(DType::float64)};
  EXPECT_TRUE(holds(out[0], {5e300, 5e-300}, few_roundings));
  EXPECT_TRUE(holds(out[1], {Number(4, -3), Number(3, 4)}, few_roundings));
}

TEST_P(ElementaryFunctions, AValueHasTheSameBitsAtEveryPosition) {
  const Var x = sx::vector<float>("x");
  const auto out =
      sx::function({x}, {exp(x), log(x), sin(x), tanh(x), pow(x, x), x * x + x})(Floats(77, 0.7321F));
  for (std::size_t i = 0; i < out.count(); ++i) {
    EXPECT_TRUE(holds(out[i], Floats(77, out[i].to_vector<float>()[0]))) << "output " << i;
  }
}

}  // namespace
}  // namespace tests
