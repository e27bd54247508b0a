// The worst error of each real function over its whole range, against long double. See docs/accuracy.md.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "support/backend.hpp"
#include "support/operations.hpp"

namespace tests {
namespace {

using Real = long double;

// ---- Oracles ----

Real exact_erfinv(Real x) {
  if (x == 0) return x;
  if (std::abs(x) == 1) return x * kInf;
  return std::abs(x) < 1 ? boost::math::erf_inv(x) : kNan;
}

Real exact_lgamma(Real x) {
  int sign = 0;  // std::lgamma would write a global
  return lgammal_r(x, &sign);
}

Real exact_digamma(Real x) {
  if (x == 0) return -1 / x;
  if (std::isnan(x) || (x < 0 && x == std::floor(x))) return kNan;
  return std::isinf(x) ? x : boost::math::digamma(x);
}

Real exact_logaddexp(Real x, Real y) {
  return std::max(x, y) + std::log1p(std::exp(x == y ? 0 : -std::abs(x - y)));
}

Real exact_remainder(Real x, Real y) {
  const Real rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(rest, y);
  return (rest < 0) == (y < 0) ? rest : rest + y;
}

Real exact_floor_divide(Real x, Real y) {
  if (y == 0) return x / y;
  const Real rest = std::fmod(x, y);
  return std::copysign(std::rint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0)), x / y);
}

// ---- The functions ----

struct RealFunction {
  std::string name;
  Real (*oracle)(Real, Real);
  /// It is sampled densely from -reach to reach.
  Real reach = 20;
  /// Its thresholds, poles and zeros, beside those that all functions share. Both signs are tried.
  std::vector<Real> edges;
  /// If not 0, its multiples are edges too.
  Real period = 0;
  /// For a function of two arguments, a second that suits the first. Unrelated ones mostly give 0 or
  /// infinity.
  Real (*partner)(Real, Random&) = nullptr;
};

Real any_sign(Real x, Random& random) { return random.chance(0.5) ? x : -x; }

Real of_similar_size(Real x, Random& random) {
  return any_sign(x * std::exp2(64 * std::pow(random.uniform(-1, 1), 3)), random);
}

/// The power lies anywhere from underflow to overflow, or next to one of them.
template <class T>
Real exponent_for(Real base, Random& random) {
  using Limits = std::numeric_limits<T>;
  const double lowest = Limits::min_exponent - Limits::digits - 1, highest = Limits::max_exponent;
  const double binade =
      random.chance(0.8) ? random.uniform(lowest, highest) : (random.chance(0.5) ? lowest : highest);
  const Real exponent = binade / std::log2(std::abs(base));
  return base < 0 ? std::rint(exponent) : exponent;
}

template <class T>
std::vector<RealFunction> real_functions() {
  using Limits = std::numeric_limits<T>;
  constexpr bool kSingle = sizeof(T) == 4;
  const Real most = Limits::max(), normal = Limits::min(), least = Limits::denorm_min();
  const std::vector<Real> exponents{std::log(most), std::log(2 * most), std::log(normal),
                                    std::log(least / 2)};
  const std::vector<Real> binades{std::log2(most), std::log2(normal), std::log2(least / 2)};
  const Real far = 1 - std::log(least), quarter_turn = std::numbers::pi_v<Real> / 2;
  // Where symx changes its method, then large numbers that lie extremely close to a multiple of pi / 2.
  const std::vector<Real> angles{1e5,
                                 0x1p17,
                                 0x1p40,
                                 16367173 * 0x1p72,
                                 6366906923947931 * 0x1p194,
                                 2925482757170843 * 0x1p527,
                                 6381956970095103 * 0x1p797};
  // Where the result turns subnormal, and where it turns 0.
  const std::vector<Real> erfc_edges{kSingle ? 9.1945491 : 26.543258454250981,
                                     kSingle ? 10.054195 : 27.226017111108366};
  const Real tgamma_overflow = kSingle ? 35.040098 : 171.62437695630272;
  const Real lgamma_overflow = kSingle ? 4.0850031e36 : 2.5599833278516383e305;
  return {
      {"square", [](Real x, Real) { return x * x; }, 20, {std::sqrt(most), std::sqrt(least / 2)}},
      {"sqrt", [](Real x, Real) { return std::sqrt(x); }},
      {"rsqrt", [](Real x, Real) { return 1 / std::sqrt(x); }},
      {"cbrt", [](Real x, Real) { return std::cbrt(x); }},
      {"exp", [](Real x, Real) { return std::exp(x); }, far, exponents},
      {"exp2", [](Real x, Real) { return std::exp2(x); }, 2 - std::log2(least), binades},
      {"expm1", [](Real x, Real) { return std::expm1(x); }, far, exponents},
      {"log", [](Real x, Real) { return std::log(x); }, 4},
      {"log2", [](Real x, Real) { return std::log2(x); }, 4},
      {"log10", [](Real x, Real) { return std::log10(x); }, 4},
      {"log1p", [](Real x, Real) { return std::log1p(x); }, 4, {Limits::epsilon() / 2}},
      {"sin", [](Real x, Real) { return std::sin(x); }, 2e5, angles, quarter_turn},
      {"cos", [](Real x, Real) { return std::cos(x); }, 2e5, angles, quarter_turn},
      {"tan", [](Real x, Real) { return std::tan(x); }, 2e5, angles, quarter_turn},
      {"asin", [](Real x, Real) { return std::asin(x); }, 1},
      {"acos", [](Real x, Real) { return std::acos(x); }, 1},
      {"atan", [](Real x, Real) { return std::atan(x); }},
      {"sinh", [](Real x, Real) { return std::sinh(x); }, far, exponents},
      {"cosh", [](Real x, Real) { return std::cosh(x); }, far, exponents},
      {"tanh", [](Real x, Real) { return std::tanh(x); }, 25},
      {"asinh", [](Real x, Real) { return std::asinh(x); }, 20, {std::sqrt(most)}},
      {"acosh", [](Real x, Real) { return std::acosh(x); }, 20, {std::sqrt(most)}},
      {"atanh", [](Real x, Real) { return std::atanh(x); }, 1},
      {"erf", [](Real x, Real) { return std::erf(x); }, 6},
      {"erfc", [](Real x, Real) { return std::erfc(x); }, erfc_edges.back() + 1, erfc_edges},
      {"erfinv", [](Real x, Real) { return exact_erfinv(x); }, 1},
      {"lgamma", [](Real x, Real) { return exact_lgamma(x); }, 50, {lgamma_overflow, 2.4570247382208006}, 1},
      {"tgamma",
       [](Real x, Real) { return std::tgamma(x); },
       tgamma_overflow + 15,
       {tgamma_overflow, 1 / most},
       1},
      {"digamma", [](Real x, Real) { return exact_digamma(x); }, 50, {1.4616321449683623, 1 / most}, 1},
      {"sigmoid", [](Real x, Real) { return 1 / (1 + std::exp(-x)); }, far, exponents},
      {"softplus", [](Real x, Real) { return exact_logaddexp(x, 0); }, far, exponents},
      {"arg", [](Real x, Real) { return std::atan2(0.0L, x); }},
      {"pow", [](Real x, Real y) { return std::pow(x, y); }, 20, {}, 1, exponent_for<T>},
      {"atan2", [](Real y, Real x) { return std::atan2(y, x); }, 20, {}, 0, of_similar_size},
      {"hypot",
       [](Real x, Real y) { return std::hypot(x, y); },
       20,
       {std::sqrt(most), std::sqrt(normal)},
       0,
       of_similar_size},
      {"logaddexp", exact_logaddexp, 40, {std::numbers::ln2}, 0, of_similar_size},
      {"divide", [](Real x, Real y) { return x / y; }, 20, {}, 0, of_similar_size},
      {"floor_divide", exact_floor_divide, 20, {}, 1, of_similar_size},
      {"fmod", [](Real x, Real y) { return std::fmod(x, y); }, 20, {}, 1, of_similar_size},
      {"remainder", exact_remainder, 20, {}, 1, of_similar_size},
  };
}

// ---- Samples ----

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// NaN is made quiet, since C leaves open what a signalling one does to `pow(x, 0)` and the like.
template <class T>
T from_bits(Bits<T> bits) {
  const T x = std::bit_cast<T>(bits);
  return std::isnan(x) ? std::copysign(std::numeric_limits<T>::quiet_NaN(), x) : x;
}

/// Draws the values of one argument.
template <class T>
class Sampler {
 public:
  /// Multiples of `stride`, an irrational fraction of 2^64, fill the bit patterns evenly.
  Sampler(const RealFunction& function, std::uint64_t stride, Random& random)
      : function_(function), stride_(stride), random_(random) {
    std::vector<Real> sizes{0, Limits::denorm_min(), Limits::min(), 0.5, 1, 2, 3, Limits::max(), kInf, kNan};
    sizes.insert(sizes.end(), function.edges.begin(), function.edges.end());
    for (const Real size : sizes) edges_.insert(edges_.end(), {static_cast<T>(size), static_cast<T>(-size)});
  }

  const std::vector<T>& edges() const { return edges_; }

  T next() {
    switch (random_.between(0, 2)) {
      case 0: return from_bits<T>((position_ += stride_) >> (64 - 8 * sizeof(T)));
      case 1: return dense();
      default:
        return near(function_.period != 0 && random_.chance(0.5) ? multiple() : random_.one_of(edges_));
    }
  }

  /// Half are within 3 steps. The others are up to a binade away, at distances of every order.
  T near(T edge) {
    const auto steps = static_cast<Bits<T>>(whole_below(random_.chance(0.5) ? 2 : Limits::digits));
    const auto size = std::bit_cast<Bits<T>>(std::abs(edge));
    return std::copysign(from_bits<T>(random_.chance(0.5) && steps <= size ? size - steps : size + steps),
                         edge);
  }

 private:
  using Limits = std::numeric_limits<T>;

  double whole_below(int bits) { return std::floor(std::exp2(random_.uniform(-1, bits))); }

  T multiple() { return static_cast<T>(any_sign(function_.period * whole_below(Limits::digits), random_)); }

  /// Half are uniform, and half are spread over the binades below the reach.
  T dense() {
    const double scale = random_.chance(0.5) ? 1 : std::exp2(-random_.uniform(0, Limits::digits));
    return static_cast<T>(function_.reach * scale * random_.uniform(-1, 1));
  }

  const RealFunction& function_;
  std::uint64_t stride_;
  Random& random_;
  std::uint64_t position_ = 0;
  std::vector<T> edges_;
};

/// `ys` is empty for a function of one argument.
template <class T>
struct Samples {
  std::vector<T> xs;
  std::vector<T> ys;
};

/// Every edge, or pair of edges, and then seeded values up to the count.
template <class T>
Samples<T> sample(const RealFunction& function, std::size_t count) {
  Random random(1);
  Sampler<T> first(function, 0x9E3779B97F4A7C15, random), second(function, 0x6A09E667F3BCC909, random);
  const std::vector<T>& edges = first.edges();
  Samples<T> samples;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t round = i / edges.size();
    const bool is_listed = round < (function.partner != nullptr ? edges.size() : 1);
    const T x = samples.xs.emplace_back(is_listed ? edges[i % edges.size()] : first.next());
    if (function.partner == nullptr) continue;
    if (is_listed) {
      samples.ys.push_back(edges[round]);
    } else {
      samples.ys.push_back(random.chance(0.5) ? second.next() : static_cast<T>(function.partner(x, random)));
    }
  }
  return samples;
}

// ---- Errors ----

struct Worst {
  double ulps = 0;
  std::string arguments;
};

template <class T>
Worst worst_error(const RealFunction& function, const Samples<T>& samples, const std::vector<T>& results) {
  const Accuracy accuracy = accuracy_of(function.name);
  const DType dtype = sizeof(T) == 4 ? DType::float32 : DType::float64;
  std::vector<double> errors(samples.xs.size());
#pragma omp parallel for schedule(dynamic, 4096)
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const Real wanted = function.oracle(samples.xs[i], samples.ys.empty() ? 0 : samples.ys[i]);
    const bool is_wrong_zero = accuracy.keeps_sign_of_zero && results[i] == 0 && wanted == 0 &&
                               std::signbit(results[i]) != std::signbit(wanted);
    errors[i] = is_wrong_zero ? kInf : ulps_between(results[i], wanted, dtype, accuracy.smallest_scale);
  }
  const std::size_t at = std::ranges::max_element(errors) - errors.begin();
  return {errors[at], samples.ys.empty() ? fmt::format("{}", samples.xs[at])
                                         : fmt::format("{}, {}", samples.xs[at], samples.ys[at])};
}

/// In the order of `real_functions`. One graph holds them all, so that it is compiled once.
template <class T>
std::vector<Worst> worst_errors(std::size_t count) {
  const std::vector<RealFunction> functions = real_functions<T>();
  std::vector<Samples<T>> samples(functions.size());
#pragma omp parallel for schedule(dynamic)
  for (std::size_t k = 0; k < functions.size(); ++k) samples[k] = sample<T>(functions[k], count);

  sx::Vars inputs, outputs;
  std::vector<Array> arguments;
  for (std::size_t k = 0; k < functions.size(); ++k) {
    sx::Vars operands;
    for (const std::vector<T>* values : {&samples[k].xs, &samples[k].ys}) {
      if (values->empty()) continue;
      operands.push_back(inputs.emplace_back(sx::vector<T>()));
      arguments.emplace_back(*values);
    }
    outputs.push_back(build(functions[k].name, operands));
    EXPECT_EQ(outputs.back().dtype(), operands.front().dtype()) << functions[k].name;
  }
  const sx::Outputs results = sx::function(inputs, outputs).call(arguments);

  std::vector<Worst> worst(functions.size());
  for (std::size_t k = 0; k < functions.size(); ++k) {
    worst[k] = worst_error(functions[k], samples[k], results[k].to_vector<T>());
  }
  return worst;
}

double bound_of(const std::string& name) {
  // It matches NumPy exactly, whose formula rounds more than once.
  if (name == "floor_divide") return 4;
  return std::max(accuracy_of(name).ulps, 0.5);
}

SUITE_ON_EVERY_BACKEND(ElementaryFunctionsOfReals);

TEST_P(ElementaryFunctionsOfReals, KeepTheirBoundsOverTheWholeRange) {
  const char* asked = std::getenv("SYMX_ACCURACY_SAMPLES");
  // Odd, so that vector loops have a tail.
  const std::size_t count = (asked != nullptr ? std::stoull(asked) : 10'000) | 1;
  const std::vector<Worst> singles = worst_errors<float>(count), doubles = worst_errors<double>(count);

  const std::vector<RealFunction> functions = real_functions<double>();
  std::string table = "| Function | Bound | float32 | at | float64 | at |\n|---|--:|--:|---|--:|---|\n";
  for (std::size_t k = 0; k < functions.size(); ++k) {
    const std::string& name = functions[k].name;
    // The oracle's own rounding adds 2^-11.
    const double bound = bound_of(name), limit = bound + 0.001;
    EXPECT_LE(singles[k].ulps, limit) << name << " in float32 at " << singles[k].arguments;
    EXPECT_LE(doubles[k].ulps, limit) << name << " in float64 at " << doubles[k].arguments;
    table += fmt::format("| `{}` | {} | {:.2f} | {} | {:.2f} | {} |\n", name, bound, singles[k].ulps,
                         singles[k].arguments, doubles[k].ulps, doubles[k].arguments);
  }
  if (asked != nullptr && !is_dry_run()) fmt::print("{}", table);
}

}  // namespace
}  // namespace tests
