// Seeded statistical tests of random draws: their distributions, their independence, and an option's price.
#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>

#include "support/backend.hpp"

namespace tests {
namespace {

using sx::RandomStream;
using sx::Vars;

constexpr std::int64_t kCount = 40'000;
// A sound generator fails each of these about once in 10,000 seeds.
constexpr double kStandardErrors = 3.9, kKolmogorov = 2.23, kSignificance = 1e-4;

struct Law {
  std::function<double(double)> cdf;
  std::function<double(int)> moment;
  /// Higher sample moments are too skewed to test at this size.
  int tested_moments = 4;
};

double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::numbers::sqrt2); }

Law uniform_law() {
  return {[](double x) { return x; }, [](int k) { return 1.0 / (k + 1); }};
}

Law normal_law() {
  const auto moment = [](int k) {
    return k % 2 == 1 ? 0 : std::exp2(k / 2.0) * std::tgamma((k + 1) / 2.0) * std::numbers::inv_sqrtpi;
  };
  return {normal_cdf, moment};
}

Law gamma_law(double alpha) {
  const auto moment = [=](int k) {
    double product = 1;
    for (int factor = 0; factor < k; ++factor) product *= alpha + factor;
    return product;
  };
  return {[=](double x) { return boost::math::gamma_p(alpha, x); }, moment, alpha < 1 ? 2 : 4};
}

Doubles row_of(const Array& array, std::int64_t row) {
  const Doubles all = array.to_vector<double>();
  return {all.begin() + row * kCount, all.begin() + (row + 1) * kCount};
}

testing::AssertionResult follows(Doubles sample, const Law& law) {
  const double count = sample.size();
  for (int k = 1; k <= law.tested_moments; ++k) {
    double total = 0;
    for (const double x : sample) total += std::pow(x, k);
    const double error = std::sqrt((law.moment(2 * k) - std::pow(law.moment(k), 2)) / count);
    if (!(std::abs(total / count - law.moment(k)) < kStandardErrors * error))
      return testing::AssertionFailure()
             << "moment " << k << " is " << total / count << ", not " << law.moment(k);
  }
  std::ranges::sort(sample);
  double distance = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    const double below = count * law.cdf(sample[i]) - i;
    distance = std::max({distance, below, 1 - below});
  }
  if (distance / std::sqrt(count) < kKolmogorov) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the Kolmogorov-Smirnov statistic is " << distance / std::sqrt(count);
}

/// Pearson's test that cell k comes up with the probability `shares[k]`.
testing::AssertionResult fills(const Longs& cells, const Doubles& shares) {
  Doubles counts(shares.size());
  for (const std::int64_t cell : cells) {
    if (cell < 0 || cell >= std::ssize(counts))
      return testing::AssertionFailure() << cell << " is out of range";
    ++counts[cell];
  }
  double statistic = 0;
  for (std::size_t k = 0; k < counts.size(); ++k) {
    const double expected = shares[k] * cells.size();
    statistic += std::pow(counts[k] - expected, 2) / expected;
  }
  const double freedom = counts.size() - 1;
  if (boost::math::gamma_q(freedom / 2, statistic / 2) > kSignificance) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "chi-square is " << statistic << " on " << freedom
                                     << " degrees of freedom";
}

Doubles equal_shares(int cells) {
  Doubles shares(cells, 1.0 / cells);
  return shares;
}

/// Unlike a correlation, a grid also sees two normals that share their radius.
testing::AssertionResult independent(const Doubles& a, const Doubles& b, const Law& law) {
  constexpr int kSide = 8;
  const auto band = [&](double x) { return std::min(static_cast<int>(kSide * law.cdf(x)), kSide - 1); };
  Longs cells(a.size());
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = kSide * band(a[i]) + band(b[i]);
  return fills(cells, equal_shares(kSide * kSide));
}

SUITE_ON_EVERY_BACKEND(Distributions);

TEST_P(Distributions, UniformsNormalsAndExponentialsFollowTheirLaws) {
  const RandomStream rng(1);
  Vars draws;
  for (const DType dtype : {DType::float64, DType::float32}) {
    draws.push_back(rng.uniform({kCount}, dtype));
    draws.push_back(rng.normal({kCount}, dtype));
    draws.push_back(rng.exponential({kCount}, dtype));
  }
  const sx::Outputs got = sx::function({}, draws)();
  const std::array laws{uniform_law(), normal_law(), gamma_law(1)};
  for (std::size_t k = 0; k < got.count(); ++k)
    EXPECT_TRUE(follows(got[k].to_vector<double>(), laws[k % 3])) << "for draw " << k;
}

TEST_P(Distributions, GammasFollowTheirLaws) {
  const Doubles alphas{0.1, 0.5, 0.999, 1, 2.5, 1000};
  const RandomStream rng(2);
  const Var alpha = sx::vector<double>("alpha"), n = sx::scalar<std::int64_t>("n");
  const Var column = alpha(sx::all, sx::newaxis);
  const sx::Function f =
      sx::function({alpha, n}, {rng.gamma(column, {alpha.size(), n}, DType::float64),
                                rng.gamma(column, {alpha.size(), n}, DType::float32), rng.gamma(3, {n})});
  const sx::Outputs got = f(alphas, kCount), edges = f(Doubles{0, -1e-9, -3, kNan, -kInf}, 1);
  for (const std::size_t k : {0, 1}) {
    for (std::int64_t row = 0; row < std::ssize(alphas); ++row) {
      EXPECT_TRUE(follows(row_of(got[k], row), gamma_law(alphas[row])))
          << "for " << got[k].dtype() << " and alpha " << alphas[row];
    }
    EXPECT_TRUE(holds(edges[k], Doubles{0, kNan, kNan, kNan, kNan}));
  }
  EXPECT_TRUE(follows(row_of(got[2], 0), gamma_law(3)));
}

TEST_P(Distributions, IntegersAndBooleansFillTheirCells) {
  constexpr std::int64_t kThird = std::int64_t{1} << 62;
  const RandomStream rng(3);
  const Var p = sx::matrix<float>("p");
  const Var small = rng.integers(-3, 4, {kCount}), huge = rng.integers(-2 * kThird, kThird, {kCount});
  // A remainder of 64 bits would favour the first third of this range, and a product one residue of 3.
  const sx::Outputs got = sx::function(
      {p}, {small + 3, floor_divide(huge, kThird) + 2, huge % 3, huge & 63, rng.bernoulli(0.01, {kCount}),
            rng.bernoulli(p, {4, kCount})})(Array(Floats{0, 0.25, 0.5, 1}, {4, 1}));
  const std::vector<Doubles> shares{
      equal_shares(7), equal_shares(3), equal_shares(3), equal_shares(64), {0.99, 0.01}};
  for (std::size_t k = 0; k < shares.size(); ++k)
    EXPECT_TRUE(fills(got[k].to_vector<std::int64_t>(), shares[k])) << "for output " << k;

  const auto coins = [&](std::int64_t row) { return Array(row_of(got[5], row)).to_vector<std::int64_t>(); };
  EXPECT_EQ(std::ranges::max(coins(0)), 0);
  EXPECT_TRUE(fills(coins(1), {0.75, 0.25}));
  EXPECT_TRUE(fills(coins(2), {0.5, 0.5}));
  EXPECT_EQ(std::ranges::min(coins(3)), 1);
}

void expect_independence(const std::function<Var(const RandomStream&, const Vars& shape)>& draw,
                         const Law& law) {
  const RandomStream rng(4);
  const auto steps = [](int count, const std::function<Var()>& body) {
    return sx::scan_n(count, {}, [&](const Vars&, const Var&) { return sx::Step{{}, {body()}}; }).outputs[0];
  };
  const Var first = draw(rng, {2, kCount}), second = draw(rng, {kCount});
  const Var nested = steps(2, [&] { return steps(3, [&] { return draw(rng, {kCount}); }); });
  const Var lanes = sx::vmap([&](const Vars&) { return Vars{draw(rng, {})}; }, {sx::arange(2 * kCount)})[0];
  const auto split = [](const Var& x) { return reshape(x, {kCount, 2}).T(); };
  const sx::Function f = sx::function({}, {first, second, nested, split(first), split(lanes)});
  const sx::Outputs now = f(), next_call = f();
  rng.seed(5);
  const sx::Outputs next_seed = f();

  EXPECT_TRUE(independent(row_of(now[0], 0), row_of(now[1], 0), law)) << "draws";
  EXPECT_TRUE(independent(row_of(now[0], 0), row_of(now[0], 1), law)) << "rows";
  EXPECT_TRUE(independent(row_of(now[3], 0), row_of(now[3], 1), law)) << "neighbouring elements";
  EXPECT_TRUE(independent(row_of(now[4], 0), row_of(now[4], 1), law)) << "neighbouring lanes";
  for (const auto& [a, b] : {std::pair(0, 1), {1, 2}, {0, 3}, {1, 3}})
    EXPECT_TRUE(independent(row_of(now[2], a), row_of(now[2], b), law)) << "steps " << a << " and " << b;
  for (const std::size_t k : {0, 1}) {
    EXPECT_TRUE(independent(row_of(now[k], 0), row_of(next_call[0], 0), law)) << "calls, from draw " << k;
    EXPECT_TRUE(independent(row_of(now[k], 0), row_of(next_seed[0], 0), law)) << "seeds, from draw " << k;
  }
}

TEST_P(Distributions, UniformsAreIndependent) {
  expect_independence([](const RandomStream& rng, const Vars& shape) { return rng.uniform(shape); },
                      uniform_law());
}

TEST_P(Distributions, NormalsAreIndependent) {
  expect_independence(
      [](const RandomStream& rng, const Vars& shape) { return rng.normal(shape, DType::float32); },
      normal_law());
}

TEST_P(Distributions, AEuropeanCallAndItsGreeksAgreeWithBlackScholes) {
  constexpr double kSpot = 100, kStrike = 105, kRate = 0.03, kVolatility = 0.25, kYears = 2;
  constexpr int kSteps = 9;
  const RandomStream rng(6);
  const Var spot = sx::scalar<double>("spot"), volatility = sx::scalar<double>("volatility");
  const Var paths = sx::scalar<std::int64_t>("paths");
  // Derivatives with respect to these are those of each path, whose spread gives the standard errors.
  const Var spots = broadcast_to(spot, {paths}), sigma = broadcast_to(volatility, {paths});
  const double dt = kYears / kSteps;
  const Var last = sx::repeat(kSteps, {spots}, [&](const Vars& now, const Var&) {
    return Vars{now[0] * exp((kRate - sigma * sigma / 2) * dt + sigma * std::sqrt(dt) * rng.normal({paths}))};
  })[0];
  const Var payoffs = std::exp(-kRate * kYears) * relu(last - kStrike), price = mean(payoffs);
  const Vars greeks = grad(price, {spot, volatility, spots, sigma});
  const sx::Function f = sx::function(
      {spot, volatility, paths},
      {price, greeks[0], greeks[1], stddev(payoffs), paths * stddev(greeks[2]), paths * stddev(greeks[3])});

  const double spread = kVolatility * std::sqrt(kYears);
  const double d1 = (std::log(kSpot / kStrike) + kRate * kYears) / spread + spread / 2;
  const Doubles wanted{kSpot * normal_cdf(d1) - kStrike * std::exp(-kRate * kYears) * normal_cdf(d1 - spread),
                       normal_cdf(d1),
                       kSpot * std::sqrt(kYears / (2 * std::numbers::pi)) * std::exp(-d1 * d1 / 2)};
  constexpr std::int64_t kPaths = 100'000;
  const sx::Outputs got = f(kSpot, kVolatility, kPaths);
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    const double standard_error = got[k + 3].item<double>() / std::sqrt(kPaths);
    EXPECT_LT(standard_error, 0.01 * wanted[k]);
    EXPECT_NEAR(got[k].item<double>(), wanted[k], 3 * standard_error)
        << std::array{"price", "delta", "vega"}[k];
  }
}

// The interpreter takes ten seconds over this many rejection loops.
SUITE_ON_COMPILED_BACKENDS(CompiledDistributions);

TEST_P(CompiledDistributions, GammasAreIndependent) {
  expect_independence([](const RandomStream& rng, const Vars& shape) { return rng.gamma(0.7, shape); },
                      gamma_law(0.7));
}

}  // namespace
}  // namespace tests
