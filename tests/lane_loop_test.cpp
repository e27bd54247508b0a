// What loops cost, in launches and bytes: one kernel when elements do not interact, and few buffers when
// they do.
#include <algorithm>
#include <cmath>

#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::all;
using sx::none;
using sx::slice;

// Less than a vector, around whole vectors and blocks, and enough for several threads.
constexpr std::array kSizes{3, 17, 63, 65, 257, 20'011};

/// The results of a call, which must take one launch.
sx::Outputs in_one_launch(const sx::Function& f, const std::vector<Array>& arguments) {
  const Measured call = measure(f, arguments);
  EXPECT_EQ(call.launches, 1);
  return call.results;
}

/// Calls a function of `ripples(size)` and a count, whose lanes each give `plain(element, count)`.
void expect_lanes(const std::function<Var(const Var& x, const Var& steps)>& lanes,
                  const std::function<double(double element, int steps)>& plain) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<std::int64_t>("n");
  const auto f = sx::function({x, n}, lanes(x, n));
  for (const int size : kSizes) {
    const Doubles values = ripples(size);
    for (const int steps : {2, 13}) {
      EXPECT_TRUE(holds(in_one_launch(f, {values, steps}),
                        list_of(size, [&](int i) { return plain(values[i], steps); }), kRounding))
          << size << " lanes, " << steps << " steps";
    }
  }
}

SUITE_ON_COMPILED_BACKENDS(LaneLoops);

TEST_P(LaneLoops, TakeInTheWorkThatFeedsThem) {
  expect_lanes(
      [](const Var& x, const Var& n) {
        const Var rate = exp(-x * x);
        return sx::repeat(n, {2 * x},
                          [&](const Vars& s, const Var& i) { return Vars{rate * sin(s[0]) + i}; })[0];
      },
      [](double x, int n) {
        double s = 2 * x;
        for (int i = 0; i < n; ++i) s = std::exp(-x * x) * std::sin(s) + i;
        return s;
      });
}

TEST_P(LaneLoops, AScalarLoopIsOneLaunch) {
  const Var n = sx::scalar<std::int64_t>("n");
  const Vars squares = sx::repeat(n, {0}, [](const Vars& s, const Var& i) { return Vars{s[0] + i * i}; });
  EXPECT_TRUE(holds(in_one_launch(sx::function({n}, squares), {1'000'000}), {333'332'833'333'500'000}));
  EXPECT_TRUE(holds(in_one_launch(sx::function({n}, collatz_length(n)), {837'799}), {524}));
}

TEST_P(LaneLoops, CarryAScalarBesideTheLanes) {
  expect_lanes(
      [](const Var& x, const Var& n) {
        const auto body = [](const Vars& s, const Var&) {
          return Vars{s[0] * cos(s[1]) + s[1], s[1] + 0.25};
        };
        return sx::repeat(n, {x, 0.0}, body)[0];
      },
      [](double x, int n) {
        for (int i = 0; i < n; ++i) x = x * std::cos(0.25 * i) + 0.25 * i;
        return x;
      });
}

TEST_P(LaneLoops, SpanAxesThatBroadcast) {
  const Var x = sx::vector<float>("x"), y = sx::vector<float>("y"), n = sx::scalar<std::int64_t>("n");
  const Var column = y(all, sx::newaxis);
  const auto f =
      sx::function({x, y, n}, iterate(n, x * column, [&](const Var& s) { return s + x - column; }));
  for (const auto& shape : {Shape{37, 101}, Shape{301, 3}, Shape{1, 1}}) {
    const int rows = static_cast<int>(shape[0]), columns = static_cast<int>(shape[1]);
    const Floats wanted = list_of(rows * columns, [&](int i) {
      const int row = i / columns, across = i % columns;
      return static_cast<float>(row * across + 5 * (across - row));
    });
    const Array got =
        in_one_launch(f, {counting({columns}, DType::float32), counting({rows}, DType::float32), 5});
    EXPECT_TRUE(matches(got, Array(wanted, shape)));
  }
}

TEST_P(LaneLoops, StopEachAtItsOwnTime) {
  const Var starts = sx::vector<std::int64_t>("starts");
  const auto f = sx::function({starts}, each_element(starts, collatz_length));
  for (const int size : kSizes) {
    const Longs values = list_of(size, [](int i) { return std::int64_t{i + 1}; });
    EXPECT_TRUE(
        holds(in_one_launch(f, {values}), list_of(size, [](int i) { return plain_collatz_length(i + 1); })));
  }
}

TEST_P(LaneLoops, CarryEntriesOfEveryWidthFromStridedArguments) {
  const Var counts = sx::vector<std::int16_t>("counts");
  const auto lane = [](const Vars& v) {
    return sx::repeat(v[0], {cast(v[0], DType::uint8), 0.0F, 0, false}, [](const Vars& s, const Var& i) {
      return Vars{s[0] + 100, s[1] + 0.5, s[2] + i, !s[3]};
    });
  };
  const auto f = sx::function({counts}, sx::vmap(lane, {counts}));
  for (const int size : kSizes) {
    const Array storage = list_of(2 * size, [](int i) { return static_cast<std::int16_t>(i % 23); });
    const auto n = [&](int i) { return 2 * (size - 1 - i) % 23; };
    const Array on_device = storage.to(sx::current_device());
    const sx::Outputs got = in_one_launch(f, {view_of(on_device, 2 * size - 2, {size}, {-2})});
    EXPECT_TRUE(holds(got[0], list_of(size, [&](int i) { return 101 * n(i) % 256; })));
    EXPECT_TRUE(holds(got[1], list_of(size, [&](int i) { return 0.5 * n(i); })));
    EXPECT_TRUE(holds(got[2], list_of(size, [&](int i) { return n(i) * (n(i) - 1) / 2; })));
    EXPECT_TRUE(holds(got[3], list_of(size, [&](int i) { return n(i) % 2; })));
  }
}

TEST_P(LaneLoops, DrawTheMandelbrotSet) {
  const Var c = sx::matrix<std::complex<double>>("c");
  const Var counts = each_element(c, [](const Var& point) {
    return sx::while_loop(
        {zeros_like(point), 0}, [](const Vars& s) { return real(s[0] * conj(s[0])) <= 4 && s[1] < 20; },
        [&](const Vars& s) {
          return Vars{s[0] * s[0] + point, s[1] + 1};
        })[1];
  });
  const auto points = list_of(45 * 67, [](int i) {
    const int row = i / 67, column = i % 67;
    return std::complex(column * 0.043 - 2.1, row * 0.051 - 1.1);
  });
  const auto wanted = list_of(45 * 67, [&](int i) {
    int count = 0;
    for (std::complex<double> z; std::norm(z) <= 4 && count < 20; ++count) z = z * z + points[i];
    return count;
  });
  EXPECT_TRUE(holds(in_one_launch(sx::function({c}, counts), {Array(points, {45, 67})}), wanted));
}

TEST_P(LaneLoops, NestAndBranchWithCountsOfTheirOwn) {
  expect_lanes(
      [](const Var& x, const Var& n) {
        return each_element(x, [&](const Var& v) {
          return iterate(n + cast(2 * v, DType::int64), v, [&](const Var& s) {
            return ifelse(v > 0, newton_root(s + 2), iterate(3, s, [](const Var& t) { return cos(t); }));
          });
        });
      },
      [](double v, int n) {
        double s = v;
        for (int i = 0; i < n + static_cast<int>(2 * v); ++i)
          s = v > 0 ? std::sqrt(s + 2) : std::cos(std::cos(std::cos(s)));
        return s;
      });
}

TEST_P(LaneLoops, ReadTablesByStepAndByValue) {
  const Doubles table = ripples(23, 5);
  expect_lanes(
      [&](const Var& x, const Var& n) {
        const Var t = sx::constant(table);
        return sx::repeat(n, {x}, [&](const Vars& s, const Var& i) {
          return Vars{s[0] + t(i) + t(cast(abs(64 * s[0]), DType::int64) % 23)};
        })[0];
      },
      [&](double s, int n) {
        for (int i = 0; i < n; ++i) s += table[i] + table[static_cast<int>(std::abs(64 * s)) % 23];
        return s;
      });
}

TEST_P(LaneLoops, CarryASmallVector) {
  const Var starts = sx::input(DType::float64, {sx::dynamic, 3}, "starts"), n = sx::scalar<std::int64_t>("n");
  const Unary step = [](const Var& p) {
    const Var moved =
        p + 0.01 * sx::stack({10 * (p(1) - p(0)), p(0) * (28 - p(2)) - p(1), p(0) * p(1) - p(2)});
    return moved / (1 + 0.01 * sum(moved * moved));
  };
  const auto f =
      sx::function({starts, n}, each_row(starts, [&](const Var& p) { return iterate(n, p, step); }));
  for (const int size : kSizes) {
    Doubles wanted = ripples(3 * size);
    const Array got = in_one_launch(f, {Array(wanted, {size, 3}), 9});
    for (int i = 0; i < 9 * size; ++i) {
      double* p = &wanted[3 * (i % size)];
      const std::array moved{p[0] + 0.1 * (p[1] - p[0]), p[1] + 0.01 * (p[0] * (28 - p[2]) - p[1]),
                             p[2] + 0.01 * (p[0] * p[1] - p[2])};
      const double scale = 1 + 0.01 * (moved[0] * moved[0] + moved[1] * moved[1] + moved[2] * moved[2]);
      for (int k = 0; k < 3; ++k) p[k] = moved[k] / scale;
    }
    EXPECT_TRUE(holds(got, wanted, kRounding)) << size;
  }
}

TEST_P(LaneLoops, CarryASmallMatrix) {
  const Var m = sx::input(DType::float64, {sx::dynamic, 2, 2}, "m"), n = sx::scalar<std::int64_t>("n");
  const auto f = sx::function({m, n}, iterate(n, m, [&](const Var& s) { return matmul(s, m); }));
  for (const int size : kSizes) {
    const auto turns = [&](int times) {
      const Doubles entries = list_of(4 * size, [&](int i) {
        const int lane = i / 4;
        const double angle = times * 1e-3 * lane;
        return std::array{std::cos(angle), -std::sin(angle), std::sin(angle), std::cos(angle)}[i % 4];
      });
      return Array(entries, {size, 2, 2});
    };
    EXPECT_TRUE(matches(in_one_launch(f, {turns(1), 6}), turns(7), kRounding)) << size;
  }
}

TEST_P(LaneLoops, ReadSequencesAndStackOutputs) {
  const Var rows = sx::matrix<double>("rows"), x = sx::vector<double>("x");
  const Step backward = horner(rows, x, sx::Direction::reverse);
  const auto together = sx::function({rows, x}, {backward.state[0], backward.outputs[0]});
  const auto by_lane = sx::function(
      {rows, x}, sx::vmap([](const Vars& v) { return horner(v[0], v[1], sx::Direction::reverse).outputs; },
                          {rows.T(), x}));
  for (const int size : kSizes) {
    const Doubles points = ripples(size, 7);
    Doubles wanted = ripples(11 * size);
    const std::vector<Array> arguments{Array(wanted, {11, size}), points};
    for (int i = 10 * size - 1; i >= 0; --i) wanted[i] += wanted[i + size] * points[i % size];
    const sx::Outputs got = in_one_launch(together, arguments);
    EXPECT_TRUE(holds(got[0], Doubles(wanted.begin(), wanted.begin() + size), kRounding)) << size;
    EXPECT_TRUE(holds(got[1], wanted, kRounding)) << size;
    const Doubles transposed = list_of(11 * size, [&](int i) { return wanted[i % 11 * size + i / 11]; });
    EXPECT_TRUE(holds(in_one_launch(by_lane, arguments), transposed, kRounding)) << size;
  }
}

TEST_P(LaneLoops, DrawWithoutMemory) {
  constexpr int kPaths = 100'003, kSteps = 25;
  const sx::RandomStream rng(3);
  const Var n = sx::scalar<std::int64_t>("n");
  const Var walk = iterate(kSteps, sx::zeros({n}), [&](const Var& s) { return s + rng.normal({n}); });
  const Measured call = measure(sx::function({n}, walk), {kPaths});
  EXPECT_EQ(call.launches, 1);
  EXPECT_LT(call.extra_bytes, 12 * kPaths);
  double squares = 0;
  for (const double end : call.results.to_vector<double>()) squares += end * end;
  EXPECT_NEAR(squares / kPaths, kSteps, 4 * kSteps * std::sqrt(2.0 / kPaths));
}

TEST_P(LaneLoops, AGradientsLaunchesDoNotGrowWithTheSteps) {
  const Var x = sx::vector<double>("x"), a = sx::scalar<double>("a"), n = sx::scalar<std::int64_t>("n");
  const Var repeated = iterate(n, x, [&](const Var& s) { return s * a; });
  const Var stopped = each_element(x, [&](const Var& v) {
    return iterate_while(
        v, [&](const Var& s) { return s < n; }, [&](const Var& s) { return s + a * a; });
  });
  const auto f = sx::function({x, a, n}, grad(sum(repeated + stopped), {x, a}));
  const Measured few = measure(f, {Doubles(100, 2), 1.0, 10}),
                 many = measure(f, {Doubles(100, 2), 1.0, 1000});
  EXPECT_LE(many.launches, few.launches);
  EXPECT_TRUE(holds(many.results[0], Doubles(100, 2)));
  EXPECT_TRUE(holds(many.results[1], {100 * (2 * 1000 + 2 * 998)}));
}

SUITE_ON_COMPILED_BACKENDS(LoopMemory);

TEST_P(LoopMemory, OutputsAreStoredOnlyIfTheyAreRead) {
  constexpr int kSize = 20'000, kSteps = 200;
  const Var x = sx::vector<double>("x"), n = sx::scalar<std::int64_t>("n");
  const Doubles values = ripples(kSize);
  for (const bool mixes : {false, true}) {
    SCOPED_TRACE(mixes ? "mixing" : "lanes");
    const Step run = sx::scan_n(n, {x}, [&](const Vars& s, const Var&) {
      const Var next = (mixes ? flip(s[0], 0) : s[0]) + 1;
      return Step{{next}, {2 * next, exp(next)}};
    });
    const Measured call = measure(sx::function({x, n}, run.outputs[0](-1) - run.state[0]), {values, kSteps});
    EXPECT_TRUE(holds(call.results, list_of(kSize, [&](int i) { return values[i] + kSteps; })));
    EXPECT_LT(call.extra_bytes, 7 * 8 * kSize);
  }
}

TEST_P(LoopMemory, StateThatNothingReadsIsDropped) {
  constexpr int kSize = 100'000;
  const Var x = sx::vector<double>("x"), n = sx::scalar<std::int64_t>("n");
  const Vars last = sx::repeat(n, {x, 1.0, 0.0}, [](const Vars& s, const Var&) {
    return Vars{diffuse(s[0]) * s[1], s[1] + 2, s[2] + s[1]};
  });
  const Measured call = measure(sx::function({x, n}, last[2]), {ripples(kSize), 30});
  EXPECT_TRUE(holds(call.results, {900}));
  EXPECT_EQ(call.launches, 1);
  EXPECT_LT(call.extra_bytes, kSize);
}

TEST_P(LoopMemory, AStencilTakesOneLaunchAStepAndSwapsTwoBuffers) {
  constexpr int kSize = 50'001;
  const Var x = sx::vector<double>("x"), n = sx::scalar<std::int64_t>("n");
  const auto f = sx::function({x, n}, iterate(n, x, diffuse));
  for (const int steps : {40, 41}) {
    const Measured call = measure(f, {ripples(kSize), steps});
    EXPECT_TRUE(holds(call.results, plain_diffuse(ripples(kSize), steps), kRounding));
    EXPECT_LE(call.launches, steps + 2);
    EXPECT_LT(call.extra_bytes, 4 * 8 * kSize);
  }
}

TEST_P(LoopMemory, WhatDoesNotChangeIsComputedOnce) {
  const Var x = sx::vector<double>("x"), m = sx::matrix<double>("m"), n = sx::scalar<std::int64_t>("n");
  const auto f = sx::function({x, m, n}, iterate(n, x, [&](const Var& s) { return s + max(matmul(m, m)); }));
  const Array ones(Doubles(100 * 100, 1), {100, 100});
  const Measured few = measure(f, {Doubles(50, 1), ones, 2}), many = measure(f, {Doubles(50, 1), ones, 200});
  EXPECT_TRUE(holds(many.results, Doubles(50, 20'001)));
  EXPECT_EQ(many.launches, few.launches);
}

SUITE_ON_EVERY_BACKEND(MixingLoops);

TEST_P(MixingLoops, RelaxAPlateWhoseEdgesAreHeld) {
  constexpr int kRows = 19, kColumns = 35, kSteps = 25;
  const Var plate = sx::matrix<double>("plate");
  const sx::Slice inner = slice(1, -1), before = slice(none, -2), after = slice(2, none);
  const Var relaxed = iterate(kSteps, plate, [&](const Var& u) {
    return u.at(inner, inner)
        .set((u(before, inner) + u(after, inner) + u(inner, before) + u(inner, after)) / 4);
  });
  Doubles u = ripples(kRows * kColumns);
  const Array got = sx::function({plate}, relaxed)(Array(u, {kRows, kColumns}));
  for (int step = 0; step < kSteps; ++step) {
    u = list_of(kRows * kColumns, [&](int i) {
      const bool is_edge = i / kColumns % (kRows - 1) == 0 || i % kColumns % (kColumns - 1) == 0;
      return is_edge ? u[i] : (u[i - kColumns] + u[i + kColumns] + u[i - 1] + u[i + 1]) / 4;
    });
  }
  EXPECT_TRUE(holds(got, u, kRounding));
}

TEST_P(MixingLoops, SolveByConjugateGradients) {
  constexpr int kSize = 120;
  const Var a = sx::matrix<double>("a"), b = sx::vector<double>("b");
  const Vars solved = sx::while_loop(
      {zeros_like(b), b, b, dot(b, b), 0}, [](const Vars& s) { return s[3] > 1e-16; },
      [&](const Vars& s) {
        const Var direction = s[2], image = matmul(a, direction), length = s[3] / dot(direction, image);
        const Var residual = s[1] - length * image, error = dot(residual, residual);
        return Vars{s[0] + length * direction, residual, residual + error / s[3] * direction, error,
                    s[4] + 1};
      });
  const Doubles second_differences = list_of(kSize * kSize, [](int i) {
    const int distance = std::abs(i / kSize - i % kSize);
    return distance > 1 ? 0.0 : 2.0 - 3 * distance;
  });
  const sx::Outputs got = sx::function({a, b}, {solved[0], solved[4]})(
      Array(second_differences, {kSize, kSize}), Doubles(kSize, 2));
  EXPECT_TRUE(holds(got[0], list_of(kSize, [](int i) { return (i + 1) * (kSize - i); }), {.relative = 1e-9}));
  // By symmetry, the right-hand side holds only half of the eigenvectors.
  EXPECT_TRUE(matches(got[1], kSize / 2));
}

TEST_P(MixingLoops, MultiplyLargeMatrices) {
  constexpr int kSize = 70, kSteps = 5;
  const auto shift = [](int places) {
    return list_of(kSize * kSize,
                   [=](int i) { return (i / kSize + places) % kSize == i % kSize ? 1.0 : 0.0; });
  };
  Doubles shifts, powers;
  for (int step = 1; step <= kSteps; ++step) {
    std::ranges::copy(shift(step), std::back_inserter(shifts));
    std::ranges::copy(shift(1 + step * (step + 1) / 2), std::back_inserter(powers));
  }
  const Var m = sx::matrix<double>("m"), factors = sx::tensor<double>(3, "factors");
  const Step products = sx::scan({m}, {factors}, [](const Vars& s, const Vars& item) {
    const Var product = matmul(s[0], item[0]);
    return Step{{product}, {product}};
  });
  const Var squared = iterate(kSteps, m, [](const Var& s) { return matmul(s, s); });
  const sx::Outputs got = sx::function({m, factors}, {products.outputs[0], squared})(
      Array(shift(1), {kSize, kSize}), Array(shifts, {kSteps, kSize, kSize}));
  EXPECT_TRUE(holds(got[0], powers));
  EXPECT_TRUE(holds(got[1], shift(1 << kSteps)));
}

}  // namespace
}  // namespace tests
