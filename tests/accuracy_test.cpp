// Seeded sweeps of the complex elementary functions against long double.
#include <cmath>
#include <numbers>

#include "support/backend.hpp"
#include "support/operations.hpp"

namespace tests {
namespace {

using Real = long double;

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
