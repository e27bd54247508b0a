// The user's own operations on single elements, from C++ expressions.
#include <cmath>

#include "support/finite_differences.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::CustomScalar;

constexpr const char* kThisFile = "custom_scalar_test.cpp";

/// The Bessel function of the first kind, whose derivative is half the difference of its neighbours.
Var bessel(int order, const Var& x) {
  if (order < 0) return -bessel(1, x);
  const std::array expressions{"j0(x)", "j1(x)", "jn(2, x)", "jn(3, x)"};
  const auto partials = [order](const Vars& v, const Var&) {
    return Vars{(bessel(order - 1, v[0]) - bessel(order + 1, v[0])) / 2};
  };
  return CustomScalar(
      {.name = "bessel", .parameters = {"x"}, .expression = expressions.at(order), .partials = partials})(x);
}

/// a exp(b).
CustomScalar growth() {
  return CustomScalar({.name = "growth",
                       .parameters = {"a", "b"},
                       .expression = "a * exp(b)",
                       .partials = [](const Vars& v, const Var& y) {
                         return Vars{exp(v[1]), y};
                       }});
}

CustomScalar gcd() {
  return CustomScalar({.name = "gcd",
                       .parameters = {"a", "b"},
                       .expression = "euclid<T>(a, b)",
                       .preamble = "template <class N> N euclid(N a, N b) {\n"
                                   "  while (b != 0) { const N rest = a % b; a = b; b = rest; }\n"
                                   "  return a;\n"
                                   "}",
                       .takes_integers = true});
}

SUITE_ON_EVERY_BACKEND(CustomScalars);

TEST_P(CustomScalars, CallTheMathLibrary) {
  const Doubles points = list_of(37, [](int i) { return i / 4.0; });
  Batch batch;
  const Var x = batch.input(points);
  for (const int order : {0, 1}) {
    const Doubles wanted = list_of(37, [&](int i) { return double(std::cyl_bessel_jl(order, points[i])); });
    // CUDA's bounds: 7 to 9 ulp below 8, and these absolute errors above.
    batch.expect(bessel(order, x), wanted, {.absolute = 5e-12});
    batch.expect(bessel(order, cast(x, DType::float32)), Floats(wanted.begin(), wanted.end()),
                 {.absolute = 2.2e-6});
  }
  batch.check();
}

TEST_P(CustomScalars, MixTypesAsTheStandardLibraryDoes) {
  const CustomScalar mixed({.name = "mixed",
                            .parameters = {"x"},
                            .expression =
                                "max(x, 0) + min(1L, x) + pow(fabs(x), 0.5) + fmax(x, 0.0f) + sqrt(16) + "
                                "fma(x, 2.0, 1) + copysign(1, x) + lround(x / 3) + ilogb(x)"});
  Batch batch;
  batch.expect(mixed(batch.input(Doubles{4, -16})), Doubles{28, -41}, {.relative = 1e-15});
  batch.expect(mixed(batch.input(Floats{4, -16})), Floats{28, -41});
  batch.check();
}

TEST_P(CustomScalars, KeepTheirMacrosApart) {
  const auto scaled = [](const std::string& preamble) {
    return CustomScalar(
        {.name = "scaled", .parameters = {"x"}, .expression = "K * x + floor(M_PI)", .preamble = preamble});
  };
  Batch batch;
  const Var x = batch.input(Doubles{1, 2});
  batch.expect(scaled("#ifndef K\n#define K 1\n#endif\n#ifndef M_PI\n#define M_PI 3\n#endif")(x) +
                   scaled("#ifndef K\n # define K 10\n#endif\n#define idx(a) a")(x) +
                   scaled("constexpr T K = 100;")(x),
               Doubles{120, 231});
  const Var portable =
      scaled("#ifndef __CUDA_ARCH__\n#define __device__\n#endif\n/* #define 3 things */\n#define \\\nK-3")(x);
  batch.expect(portable + scaled("#ifndef K\n#define K 1000\n#endif")(x), Doubles{1003, 2000});
  batch.check();
}

TEST_P(CustomScalars, BroadcastAndPromote) {
  const CustomScalar share(
      {.name = "share", .parameters = {"part", "rest"}, .expression = "part / (part + rest)"});
  const CustomScalar width({.name = "width",
                            .parameters = {"a", "b"},
                            .expression = "sizeof(T) + 0 * (a + b)",
                            .takes_integers = true});
  Batch batch;
  const Var column = batch.input(Array(Floats{1, 3}, {2, 1})), row = batch.input(Floats{1, 0, -2});
  const Var bytes = batch.input(std::vector<std::int8_t>{1, 3});
  batch.expect(share(column, row), Array(Floats{0.5, 1, -1, 0.75, 1, 3}, {2, 3}));
  batch.expect(share(1.0, row), Floats{0.5, 1, -1});
  batch.expect(share(bytes, 1), Doubles{0.5, 0.75});
  batch.expect(share(bytes, bytes) * 2, Doubles{1, 1});
  batch.expect(share(1.0, 3.0) + batch.input(0.0), 0.25);
  batch.expect(share(batch.input(Floats{}), 1), Floats{});
  batch.expect(width(bytes, 1), std::vector<std::int8_t>{1, 1});
  batch.expect(width(bytes, column(0)), Floats{4, 4});
  batch.expect(width(row, batch.input(1.0)), Doubles{8, 8, 8});
  batch.check();
}

TEST_P(CustomScalars, KeepTheirPreamblesApart) {
  const auto scaled = [](const std::string& factor) {
    return CustomScalar({.name = "scaled",
                         .parameters = {"x"},
                         .expression = "times(x)",
                         .preamble = "constexpr double kFactor = " + factor +
                                     ";\ndouble times(double x) { return kFactor * x; }"});
  };
  constexpr std::int64_t kBeyondDouble = (std::int64_t{1} << 55) + 1;
  Batch batch;
  const Var x = batch.input(Doubles{1, 2}), n = batch.input(Longs{12, 7, 0, 3 * kBeyondDouble});
  batch.expect(scaled("10")(x) + scaled("100")(x) + scaled("10")(-x), Doubles{100, 200});
  batch.expect(gcd()(n, batch.input(Longs{18, 5, 4, 2 * kBeyondDouble})), Longs{6, 1, 4, kBeyondDouble});
  batch.expect(gcd()(cast(n(0), DType::uint8), 8), make_array(DType::uint8, {}, {4}));
  batch.check();
}

TEST_P(CustomScalars, DerivativesToTheSecondOrder) {
  DerivativeCases c;
  const Var x = c.real({5}, 0.5, 3), column = c.real({2, 1});
  c.add("bessel", bessel(0, x), {x});
  c.add("broadcast", growth()(column, x), {column, x});
  const Unary looped = [](const Var& v) {
    return iterate(2, v, [&](const Var& s) { return growth()(v, -s); });
  };
  c.add("a loop under vmap", each_row(x, looped), {x});
  c.check_two_orders();
}

TEST_P(CustomScalars, ABadExpressionIsACompileErrorWithTheLog) {
  const Var x = sx::vector<double>("x");
  const CustomScalar broken({.name = "broken", .parameters = {"x"}, .expression = "x + no_such_name"});
  const auto f = sx::function({x}, broken(x));
  EXPECT_ERROR(CompileError, f(Doubles{1, 2}), "no_such_name");
}

SUITE_ON_COMPILED_BACKENDS(CustomScalarCosts);

TEST_P(CustomScalarCosts, FuseIntoFormulasReductionsAndLaneLoops) {
  const Var m = sx::matrix<double>("m");
  const Array values(ripples(40 * 30), {40, 30});
  const auto check = [&](const auto& formula) {
    const Measured call = measure(sx::function({m}, formula(growth())), {values});
    const auto built_in = [](const Var& a, const Var& b) { return a * exp(b); };
    EXPECT_TRUE(matches(call.results, interpret({m}, {formula(built_in)})(values), kRounding));
    EXPECT_EQ(call.launches, 1);
  };
  check([&](const auto& g) { return sum(g(2 * m, g(m, -1)) + 1, 1); });
  check([&](const auto& g) {
    const Unary is_small = [](const Var& s) { return s < 9; },
                next = [&](const Var& s) { return g(s, 0.25); };
    return each_element(m, [&](const Var& v) { return iterate_while(abs(v) + 0.1, is_small, next); });
  });
}

TEST(CustomScalarErrors, NameTheOperation) {
  const Var x = sx::input(DType::float64, {2}, "x");
  EXPECT_ERROR(TypeError, growth()(x), "growth", kThisFile);
  EXPECT_ERROR(TypeError, growth()(x, x, x), "growth", kThisFile);
  EXPECT_ERROR(ShapeError, growth()(x, sx::input(DType::float64, {3})), "growth", "(2,)", "(3,)", kThisFile);
  const CustomScalar plain({.name = "plain", .parameters = {"x"}, .expression = "x"});
  EXPECT_ERROR(ValueError, sx::function({x}, grad(sum(plain(x)), x))(Doubles{1, 2}), "plain");
}

}  // namespace
}  // namespace tests
