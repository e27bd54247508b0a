// The bits of random draws against Random123, the call count of a stream, and errors.
#include <algorithm>
#include <cmath>
#include <thread>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/control_form.hpp"
#include "support/draw_bits.hpp"
#include "support/positions.hpp"
#include "support/seeds.hpp"

namespace tests {
namespace {

using sx::RandomStream;
using sx::Vars;
using Open = std::vector<std::uint64_t>;

constexpr std::uint64_t kSeed = 0x9e37'79b9'7f4a'7c15;
constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
// In epsilons: half of the logarithm's 2, the cosine's 2, and the roundings of the root and the product.
constexpr double kNormalError = 4;

/// One draw of each kind whose bits are documented.
Vars draw_each_kind(const RandomStream& rng, const Vars& shape) {
  Vars draws;
  for (const DType dtype : {DType::float64, DType::float32}) {
    draws.push_back(rng.uniform(shape, dtype));
    draws.push_back(rng.normal(shape, dtype));
    draws.push_back(rng.exponential(shape, dtype));
  }
  draws.push_back(rng.bernoulli(0.3, shape));
  draws.push_back(rng.integers(-5, 1'000'003, shape));
  return draws;
}
constexpr std::size_t kKinds = 8;

Number value_of_kind(std::size_t kind, const DrawSite& site, std::int64_t element) {
  if (kind == 6) return uniform_at(site, element) < 0.3 ? 1 : 0;
  if (kind == 7) return static_cast<long double>(integer_at(site, element, -5, 1'000'003));
  const std::array formulas{uniform_at, normal_at, exponential_at};
  return formulas[kind % 3](site, element, kind < 3 ? DType::float64 : DType::float32);
}

/// Checks the results of each `draw_each_kind` on a stream of `kSeed`, in the order that they were built.
class DrawChecks : public Batch {
 public:
  /// `open_at` gives the open steps and elements for a row-major position among the leading axes.
  void expect_next(const std::string& name, const Vars& draws, const Shape& leading, const Shape& shape,
                   const std::function<Open(std::uint64_t)>& open_at) {
    for (std::size_t kind = 0; kind < kKinds; ++kind, ++number_) {
      const DType dtype = kind < 3   ? DType::float64
                          : kind < 6 ? DType::float32
                                     : (kind == 6 ? DType::boolean : DType::int64);
      const Array wanted = tabulated(dtype, joined(leading, shape), [&](std::int64_t flat) {
        const DrawSite site{.seed = kSeed, .number = number_, .open = open_at(flat / size_of(shape))};
        return value_of_kind(kind, site, flat % size_of(shape));
      });
      const bool is_exact = kind % 3 == 0 || kind >= 6;
      label(name + ", kind " + std::to_string(kind));
      expect(draws[kind], wanted, {.relative = is_exact ? 0 : (kNormalError + 0.5) * epsilon_of(dtype)});
    }
  }

 private:
  std::uint64_t number_ = 0;
};

Open outside(std::uint64_t /*position*/) { return {}; }
Open one_level(std::uint64_t position) { return {position}; }

Vars stacked_steps(sx::In steps, const std::function<Vars()>& body,
                   sx::Direction direction = sx::Direction::forward) {
  const auto step = [&](const Vars&, const Var&) { return sx::Step{{}, body()}; };
  return sx::scan_n(steps, {}, step, direction).outputs;
}

Vars stacked_rows(sx::In rows, const std::function<Vars()>& body) {
  return sx::vmap([&](const Vars&) { return body(); }, {sx::arange(rows)});
}

Array uniforms(const DrawSite& site, std::int64_t count) {
  return tabulated(DType::float64, {count}, [&](std::int64_t flat) { return uniform_at(site, flat); });
}

SUITE_ON_EVERY_BACKEND(Draws);

TEST_P(Draws, HaveTheDocumentedBits) {
  const RandomStream rng(kSeed);
  DrawChecks checks;
  const Var n = checks.input(37);
  checks.expect_next("a scalar", draw_each_kind(rng, {}), {}, {}, outside);
  checks.expect_next("three axes", draw_each_kind(rng, {2, n, 3}), {}, {2, 37, 3}, outside);
  checks.expect_next("no elements", draw_each_kind(rng, {n - 37}), {}, {0}, outside);
  checks.check();
}

TEST_P(Draws, KeepTheirPositionsThroughViews) {
  const RandomStream rng(kSeed);
  Batch batch;
  const Var u = rng.uniform({3, batch.input(4)});
  const Array all = uniforms({.seed = kSeed}, 12);
  batch.expect(u.T(), picked(all, {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}, {4, 3}));
  batch.expect(u(sx::slice(sx::none, sx::none, -2), 1), picked(all, {9, 1}, {2}));
  batch.expect(flatten(u)(batch.input(Longs{7, 7, -1})), picked(all, {7, 7, 11}, {3}));
  batch.expect(broadcast_to(u(0, sx::slice(0, 2)), {2, 2}), picked(all, {0, 1, 0, 1}, {2, 2}));
  batch.check();
}

TEST_P(Draws, AreNewAtEachStep) {
  const RandomStream rng(kSeed);
  DrawChecks checks;
  const Var n = checks.input(19), steps = checks.input(5);
  const auto draw = [&] { return draw_each_kind(rng, {n}); };
  checks.expect_next("scan", stacked_steps(steps, draw), {5}, {19}, one_level);
  checks.expect_next("reverse scan", stacked_steps(steps - 1, draw, sx::Direction::reverse), {4}, {19},
                     one_level);
  const Vars before = draw();
  checks.expect_next("captured", stacked_steps(steps, [&] { return Vars(before); }), {5}, {19}, outside);
  checks.expect_next("repeat", sx::repeat(steps, before, [&](const Vars&, const Var&) { return draw(); }), {},
                     {19}, [](std::uint64_t) { return Open{4}; });

  Vars state = before;
  state.push_back(steps);
  const auto count_down = [&](const Vars& now) {
    Vars next = draw();
    next.push_back(now.back() - 1);
    return next;
  };
  const Vars last = sx::while_loop(
      state, [](const Vars& now) { return now.back() > 1; }, count_down);
  checks.expect_next("while_loop", last, {}, {19}, [](std::uint64_t) { return Open{3}; });
  checks.check();
}

TEST_P(Draws, AreNewForEachElementOfABatch) {
  const RandomStream rng(kSeed);
  DrawChecks checks;
  const Var rows = checks.input(19);
  checks.expect_next("vmap", stacked_rows(rows, [&] { return draw_each_kind(rng, {3}); }), {19}, {3},
                     one_level);
  const Vars before = draw_each_kind(rng, {});
  checks.expect_next("captured", stacked_rows(rows, [&] { return Vars(before); }), {19}, {}, outside);
  const Vars grid = sx::vectorize([&](const Vars&) { return draw_each_kind(rng, {}); },
                                  {checks.input(counting({3, 1})), checks.input(counting({7}))});
  checks.expect_next("vectorize", grid, {3, 7}, {}, one_level);
  checks.check();
}

TEST_P(Draws, FollowEveryLevelOfNesting) {
  const RandomStream rng(kSeed);
  DrawChecks checks;
  const Var two = checks.input(2), three = checks.input(3), rows = checks.input(19);
  const auto draw = [&] { return draw_each_kind(rng, {}); };
  checks.expect_next("a scan in a vmap", stacked_rows(rows, [&] { return stacked_steps(three, draw); }),
                     {19, 3}, {}, [](std::uint64_t p) {
                       return Open{p / 3, p % 3};
                     });

  const auto two_levels = [&] { return stacked_steps(two, [&] { return stacked_rows(rows, draw); }); };
  checks.expect_next("a vmap in two scans", stacked_steps(three, two_levels, sx::Direction::reverse),
                     {3, 2, 19}, {}, [](std::uint64_t p) {
                       return Open{p / 38, p / 19 % 2, p % 19};
                     });

  const auto draw_then_loop = [&] {
    const Vars drawn = draw();
    return stacked_steps(three, [&] { return Vars(drawn); });
  };
  checks.expect_next("captured from the level above", stacked_steps(two, draw_then_loop), {2, 3}, {},
                     [](std::uint64_t p) { return Open{p / 3}; });
  checks.check();
}

TEST_P(Draws, NormalsAndExponentialsAreAccurate) {
  constexpr std::int64_t kCount = 60'000;
  const RandomStream rng(kSeed);
  const sx::Outputs got = sx::function({}, stacked_steps(2, [&] { return draw_each_kind(rng, {kCount}); }))();
  for (const std::size_t kind : {1, 2, 4, 5}) {
    const long double epsilon = epsilon_of(got[kind].dtype());
    const Doubles values = got[kind].to_vector<double>();
    long double worst = 0;
    for (std::uint64_t flat = 0; flat < values.size(); ++flat) {
      const DrawSite site{.seed = kSeed, .number = kind, .open = {flat / kCount}};
      const long double wanted = value_of_kind(kind, site, flat % kCount).real();
      // An exponential is one logarithm, whose bound is in ulps.
      const long double unit = kind % 3 == 1 ? std::abs(wanted) : std::exp2(std::logb(wanted));
      if (values[flat] != wanted) worst = std::max(worst, std::abs(values[flat] - wanted) / (epsilon * unit));
      ASSERT_TRUE(std::isfinite(values[flat]));
    }
    EXPECT_LE(worst, kind % 3 == 1 ? kNormalError : 2) << "for kind " << kind;
  }
}

TEST_P(Draws, IntegersCoverHugeRanges) {
  const Longs lows{kMin, kMin, 0, -1, kMax - 1, -(1LL << 62), 7, 0};
  const Longs highs{kMax, kMin + 3, kMax, kMax, kMax, 1LL << 62, 7 + (1LL << 32), (1LL << 32) + 1};
  const RandomStream rng(kSeed);
  Batch batch;
  const Var low = batch.input(lows), high = batch.input(highs);
  const auto wanted = [&](std::uint64_t number, std::int64_t ranges) {
    return tabulated(DType::int64, {100, 8}, [&](std::int64_t flat) -> long double {
      return integer_at({.seed = kSeed, .number = number}, flat, lows[flat % ranges], highs[flat % ranges]);
    });
  };
  batch.expect(rng.integers(low, high, {100, 8}), wanted(0, 8));
  batch.expect(rng.integers(kMin, kMax, {100, 8}), wanted(1, 1));
  batch.check();
}

TEST_P(Draws, EachSuccessfulCallAdvancesTheCount) {
  const RandomStream rng(kSeed), other(1);
  const Var i = sx::vector<std::int64_t>("i"), u = rng.uniform({3});
  const sx::Function f = sx::function({i}, u(i));
  const Longs all{0, 1, 2};
  const auto at_call = [](std::uint64_t calls) { return uniforms({.seed = kSeed, .calls = calls}, 3); };
  EXPECT_TRUE(matches(f(all), at_call(0)));
  EXPECT_TRUE(matches(f(all), at_call(1)));

  EXPECT_ERROR(IndexError, f(Longs{0, 1, 3}), "3");
  EXPECT_ERROR(TypeError, f(Doubles{0, 1, 2}), "i");
  EXPECT_FALSE(f.explain(all).empty());
  const Var v = other.uniform({3});
  EXPECT_TRUE(matches(eval(v), uniforms({.seed = 1}, 3)));
  EXPECT_TRUE(matches(f(all), at_call(2))) << "none of those was a successful call that uses the stream";

  const sx::Outputs both = sx::eval({u, v, rng.uniform({3})});
  EXPECT_TRUE(matches(both[0], at_call(3)));
  EXPECT_TRUE(matches(both[1], uniforms({.seed = 1, .calls = 1}, 3)));
  EXPECT_TRUE(matches(both[2], uniforms({.seed = kSeed, .calls = 3, .number = 1}, 3)));
  EXPECT_TRUE(matches(f(all), at_call(4))) << "a call counts once, however many draws it makes";
}

TEST_P(Draws, CopiesShareAStreamThatSeedRestarts) {
  std::optional<RandomStream> rng(kSeed);
  std::optional<RandomStream> copy = rng;
  const sx::Function f = sx::function({}, rng->uniform({3})), g = sx::function({}, copy->uniform({3}));
  EXPECT_TRUE(matches(f(), uniforms({.seed = kSeed}, 3)));
  EXPECT_TRUE(matches(g(), uniforms({.seed = kSeed, .calls = 1, .number = 1}, 3)));
  for (const std::uint64_t seed : {kSeed, std::uint64_t{0}, ~std::uint64_t{0}, std::uint64_t{5}}) {
    copy->seed(seed);
    EXPECT_EQ(change_in(&sx::Counters::compilations, [&] { EXPECT_TRUE(matches(f(), uniforms({seed}, 3))); }),
              0);
  }
  rng.reset();
  copy.reset();
  EXPECT_TRUE(matches(f(), uniforms({.seed = 5, .calls = 1}, 3)))
      << "a function outlives its stream's handles";
}

TEST_P(Draws, APartFollowsFromTheSeedAndStaysThatPart) {
  const RandomStream whole(kSeed);
  sx::eval(whole.uniform({3}));
  const RandomStream part = whole.split(3), inner = part.split(0);
  const sx::Function f = sx::function({}, part.uniform({3})), g = sx::function({}, inner.uniform({3}));
  EXPECT_TRUE(matches(f(), uniforms({seed_of_part(kSeed, 3)}, 3)));
  EXPECT_TRUE(matches(g(), uniforms({seed_of_part(seed_of_part(kSeed, 3), 0)}, 3)));
  inner.seed(5);
  EXPECT_TRUE(matches(g(), uniforms({seed_of_part(seed_of_part(5, 3), 0)}, 3)));
  EXPECT_TRUE(matches(f(), uniforms({.seed = seed_of_part(kSeed, 3), .calls = 1}, 3)));
}

TEST_P(Draws, CallsFromManyThreadsEachHaveTheirOwnCount) {
  constexpr std::size_t kThreads = 4, kCalls = 200;
  const RandomStream rng(kSeed);
  const sx::Function f = sx::function({}, rng.uniform({}), {.flags = flags()});
  Doubles got(kCalls), wanted(kCalls);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::size_t first = 0; first < kThreads; ++first) {
    threads.emplace_back([&, first] {
      for (std::size_t call = first; call < kCalls; call += kThreads) got[call] = f().item<double>();
    });
  }
  threads.clear();
  for (std::size_t call = 0; call < kCalls; ++call)
    wanted[call] = uniform_at({.seed = kSeed, .calls = call}, 0);
  std::ranges::sort(got);
  std::ranges::sort(wanted);
  EXPECT_EQ(got, wanted);
}

TEST_P(Draws, TakeTheirDtypeFromFloatX) {
  const RandomStream rng(1);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const sx::Flags float_x("floatX=" + to_string(dtype));
    for (const Var& draw : {rng.uniform({2}), rng.normal({2}), rng.exponential({2}), rng.gamma(2.5, {2})})
      EXPECT_EQ(draw.dtype(), dtype);
  }
}

TEST_P(Draws, RejectBadArguments) {
  const RandomStream rng(1);
  const Var n = sx::scalar<std::int64_t>("n"), p = sx::vector<double>("p");
  EXPECT_ERROR(TypeError, rng.uniform({2}, DType::int32), "uniform", "int32");
  EXPECT_ERROR(TypeError, rng.normal({2}, DType::complex64), "normal", "complex64");
  EXPECT_ERROR(TypeError, rng.gamma(1, {2}, DType::boolean), "gamma");
  EXPECT_ERROR(TypeError, rng.exponential({2.5}), "exponential");
  EXPECT_ERROR(TypeError, rng.integers(0.5, 3, {2}), "integers");
  EXPECT_ERROR(ShapeError, rng.uniform({-2}), "uniform", "-2");
  EXPECT_ERROR(ShapeError, sx::function({n}, rng.normal({n}))(-2), "normal", "-2");
  EXPECT_ERROR(ShapeError, sx::function({p}, rng.bernoulli(p, {2}))(Doubles(3)), "bernoulli", "(3,)");
  EXPECT_ERROR(ShapeError, sx::function({p}, rng.gamma(p, {1}))(Doubles(3)), "gamma", "(3,)");
  EXPECT_ERROR(ValueError, sx::function({p}, grad(sum(rng.gamma(p, {2})), p))(Doubles{1, 2}), "gamma");

  Var escaped;
  stacked_steps(2, [&] { return Vars{escaped = rng.uniform({})}; });
  EXPECT_ERROR(ValueError, eval(escaped));
}

TEST_P(Draws, AnEmptyRangeIsAnErrorWhereItIsDrawn) {
  const RandomStream rng(1);
  const Var n = sx::scalar<std::int64_t>("n"), highs = sx::vector<std::int64_t>("highs");
  EXPECT_ERROR(ValueError, eval(rng.integers(3, 3, {2})), "integers");
  EXPECT_ERROR(ValueError, sx::function({n}, rng.integers(kMax, n, {2}))(kMin), "integers");
  const sx::Function f = sx::function({n, highs}, ifelse(n > 0, rng.integers(0, highs, {2}), highs));
  EXPECT_ERROR(ValueError, f(1, Longs{1, 0}), "integers");
  EXPECT_TRUE(holds(f(0, Longs{1, 0}), Longs{1, 0}));
  EXPECT_TRUE(holds(f(1, Longs{1, 1}), Longs{0, 0}));
}

SUITE_ON_COMPILED_BACKENDS(CompiledDraws);

TEST_P(CompiledDraws, HaveTheInterpretersBitsUnderEveryFlag) {
  const RandomStream rng(kSeed);
  const Var n = sx::scalar<std::int64_t>("n");
  // Both outputs of Box and Muller's method, and enough elements for several threads.
  const Vars draws = stacked_steps(2, [&] { return draw_each_kind(rng, {n}); });
  const auto run = [&](const std::string& settings) {
    rng.seed(kSeed);
    return sx::function({n}, draws, {.flags = settings})(70'001);
  };
  const sx::Outputs wanted = run("mode=reference,device=cpu");
  for (const char* settings : {"threads=1", "threads=3", "max_fusions=0", "mode=fast_compile", "math=fast",
                               "cpu_level=baseline", host_has_avx2() ? "cpu_level=avx2" : ""}) {
    const sx::Outputs got = run(settings);
    for (std::size_t kind = 0; kind < kKinds; ++kind)
      EXPECT_TRUE(matches(got[kind], wanted[kind])) << "for kind " << kind << " with " << settings;
  }
}

TEST_P(CompiledDraws, TakeNoMemoryAndCountElementsIn64Bits) {
  constexpr std::int64_t kSide = 1 << 22;
  const RandomStream rng(kSeed);
  const Var n = sx::scalar<std::int64_t>("n");
  const Array wanted = tabulated(DType::float64, {3}, [](std::int64_t row) {
    return uniform_at({.seed = kSeed}, (kSide - 3 + row) * kSide + 5);
  });
  EXPECT_TRUE(matches(sx::function({n}, rng.uniform({n, n})(sx::slice(-3, sx::none), 5))(kSide), wanted));
}

}  // namespace
}  // namespace tests
