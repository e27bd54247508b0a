// Formulas as they stand on paper, at arguments where they would overflow or cancel.
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"

namespace tests {
namespace {

SUITE_ON_COMPILED_BACKENDS(Stability);

// The expected values are mpmath's, at 700 digits.
TEST_P(Stability, FormulasKeepTheirDigitsAtExtremes) {
  struct Case {
    const char* text;
    Var formula;
    Doubles at;
    Doubles wanted;
  };
  const Var x = sx::vector<double>("x");
  const std::vector<Case> cases{
      {"log(1 + x)", log(1 + x), {1e-20, -1e-300, 3.0}, {1e-20, -1e-300, 1.3862943611198906}},
      {"log(1 - x)", log(1 - x), {1e-20, -1e-300, 0.75}, {-1e-20, 1e-300, -1.3862943611198906}},
      {"exp(x) - 1", exp(x) - 1, {1e-20, -1e-09, 30.0}, {1e-20, -9.999999995e-10, 10686474581523.463}},
      {"log(1 - exp(x))",
       log(1 - exp(x)),
       {-1e-20, -50.0, -0.7},
       {-46.051701859880914, -1.9287498479639178e-22, -0.6863410028083852}},
      {"log(1 + exp(x))",
       log(1 + exp(x)),
       {800.0, -50.0, 0.0},
       {800.0, 1.9287498479639178e-22, 0.6931471805599453}},
      {"log(1 / (1 + exp(-x)))",
       log(1 / (1 + exp(-x))),
       {-800.0, 50.0, 1.0},
       {-800.0, -1.9287498479639178e-22, -0.3132616875182228}},
      {"1 - 1 / (1 + exp(-x))",
       1 - 1 / (1 + exp(-x)),
       {50.0, -800.0, 700.0},
       {1.9287498479639178e-22, 1.0, 9.85967654375977e-305}},
      {"log(1 - exp(x) / (1 + exp(x)))",
       log(1 - exp(x) / (1 + exp(x))),
       {800.0, -50.0, 1.0},
       {-800.0, -1.9287498479639178e-22, -1.3132616875182228}},
      {"log(exp(x) + exp(2 * x))",
       log(exp(x) + exp(2 * x)),
       {800.0, -800.0, 1.0},
       {1600.0, -800.0, 2.313261687518223}},
      {"1 - erf(x)",
       1 - erf(x),
       {7.0, 26.0, -1.0},
       {4.183825607779414e-23, 5.663192408856143e-296, 1.8427007929497148}},
      {"log(1 - erf(x))",
       log(1 - erf(x)),
       {1e-20, 24.0, 1000.0},
       {-1.1283791670955125e-20, -579.7512849530445, -1000007.4801207219}},
      {"log(erfc(x))",
       log(erfc(x)),
       {-7.0, 0.6, 26.0},
       {0.6931471805599453, -0.9259777267942866, -679.8311997631943}},
      {"log(0.5 * (1 + erf(x)))",
       log(0.5 * (1 + erf(x))),
       {-40.0, 7.0, 0.25},
       {-1604.9547038338335, -2.091912803889707e-23, -0.4491612366785609}},
      {"pow(x, 12)",
       pow(x, 12),
       {1.1, -0.7, 3e+25},
       {3.138428376721003, 0.01384128720099999, 5.314410000000001e+305}},
      {"pow(x, -13)",
       pow(x, -13),
       {1.1, -0.7, 3e+23},
       {0.28966437973668774, -103.21087972715564, 6.272254743863067e-306}},
      {"pow(x, 63)",
       pow(x, 63),
       {1.1, -0.7, 1234.567},
       {405.26506222962956, -1.7425149823369012e-10, 5.8267158226140313e+194}},
  };
  sx::Vars outputs;
  for (const Case& each : cases) outputs.push_back(each.formula);
  const sx::Function f = sx::function({x}, outputs);
  for (std::size_t k = 0; k < cases.size(); ++k)
    EXPECT_TRUE(holds(f(cases[k].at)[k], cases[k].wanted, {.relative = 5 * 0x1p-52})) << cases[k].text;
}

TEST_P(Stability, WholePowersStayWithinFourUlp) {
  Random random(3);
  Floats bases(2000);
  for (float& base : bases)
    base = static_cast<float>(random.uniform(0.3, 3)) * (random.chance(0.5) ? 1.0F : -1.0F);
  const Var x = sx::vector<float>("x");
  const std::vector<int> exponents{3, 4, 5, 12, 64, -2, -3, -6, -13, -64};
  sx::Vars powers;
  for (const int exponent : exponents) powers.push_back(pow(x, exponent));
  const sx::Outputs got = sx::function({x}, powers)(bases);
  for (std::size_t k = 0; k < exponents.size(); ++k) {
    Doubles wanted;
    for (const double base : bases) wanted.push_back(std::pow(base, exponents[k]));
    EXPECT_TRUE(holds(got[k], wanted, {.relative = 4 * 0x1p-24})) << exponents[k];
  }
}

TEST_P(Stability, SoftmaxIsRecognisedAlongAnyAxisAndThroughIndexing) {
  const Var z = sx::matrix<double>("z"), labels = sx::vector<std::int64_t>("labels");
  const Var rows = exp(z) / sum(exp(z), 1, sx::keepdims), columns = exp(z) / sum(exp(z), 0);
  const Var entropy = -mean(log(rows(arange(z.shape(0)), labels)));
  const auto got = sx::function({z, labels}, {rows, log(columns), entropy, log(sum(exp(z), 1))})(
      Array(Doubles{0, 2000, -1000, -1000}, {2, 2}), Longs{0, 1});
  const double ln2 = std::log(2.0);
  EXPECT_TRUE(holds(got[0], Doubles{0, 1, 0.5, 0.5}));
  EXPECT_TRUE(holds(got[1], Doubles{0, 0, -1000, -3000}));
  EXPECT_TRUE(holds(got[2], Doubles{(2000 + ln2) / 2}, {.relative = 1e-15}));
  EXPECT_TRUE(holds(got[3], Doubles{2000, ln2 - 1000}, {.relative = 1e-15}));
}

TEST_P(Stability, LogarithmsSeeThroughViews) {
  Batch batch;
  const Var x = batch.input(Array(Doubles{800, 800, -900, -900}, {2, 2}));
  constexpr Tolerance kClose{.relative = 1e-15};
  batch.expect(log(flip(mean(exp(x), 1), 0)), Doubles{-900, 800}, kClose);
  batch.expect(log((exp(x) + exp(2 * x))(sx::all, 0)), Doubles{1600, -900}, kClose);
  batch.expect(log((exp(x) + 2)(sx::all, 1)), Doubles{800, std::log(2.0)}, kClose);
  batch.check();
}

TEST_P(Stability, StrictMathLeavesAFormulaAsWritten) {
  const Var x = sx::vector<double>("x");
  const auto got =
      sx::function({x}, {log(1 + x), log(1 + exp(x))}, {.flags = "math=strict"})(Doubles{1e-20, 800});
  EXPECT_EQ(got[0].to_vector<double>()[0], 0);
  EXPECT_EQ(got[1].to_vector<double>()[1], kInf);
}

SUITE_ON_COMPILED_BACKENDS(GradientCost);

TEST_P(GradientCost, AStepOnAFewRowsCostsThoseRows) {
  const auto table = sx::shared(Array::zeros({100'000, 16}, DType::float32), "table");
  const Var rows = sx::vector<int>("rows");
  const auto step = sx::function(
      {rows}, {},
      {.updates = {{table, table - 0.25 * grad(sum(square(table(rows) - 1)), table)}}, .flags = "math=fast"});
  step(std::vector<int>{7, 9});
  EXPECT_LT(extra_bytes_in([&] { step(std::vector<int>{7, 11}); }), 10'000);
  EXPECT_TRUE(holds(eval(table(sx::slice(7, 12), 3)), Doubles{0.75, 0, 0.5, 0, 0.5}));
}

TEST_P(Stability, AScalarThatIsDifferentiatedByMayAlsoPickAnElement) {
  const Var a = sx::scalar<double>("a"), x = sx::vector<double>("x"), p = 2 * a;
  const auto f = sx::function({a, x}, grad(x(cast(p, DType::int64)) * log(1 + exp(p)), p));
  EXPECT_TRUE(matches(f(0.0, Doubles{6, 7}), 3.0, {.relative = 1e-15}));
}

TEST_P(Stability, ManySmallTermsForOneElementAreNotLost) {
  const Var c = sx::vector<float>("c"), i = sx::vector<int>("i");
  const auto got = sx::function({c, i}, {c - 0.001 * grad(mean(c(i)), c), segment_sum(0.1F * c(i), i, 1)})(
      Floats{1, 0}, std::vector<int>(1'000'000));
  EXPECT_TRUE(holds(got[0], Doubles{0.999, 0}, {.relative = 2e-7}));
  EXPECT_TRUE(holds(got[1], Doubles{100'000}, {.relative = 2e-7}));
}

TEST_P(GradientCost, TheGradientOfAStencilIsAStencil) {
  const Var u = sx::vector<double>("u");
  const auto f = sx::function({u}, grad(sum(square(diff(u))), u));
  EXPECT_EQ(launches_in([&] { EXPECT_TRUE(holds(f(Doubles{0, 1, 4, 9}), Doubles{-2, -4, -4, 10})); }), 1);
}

}  // namespace
}  // namespace tests
