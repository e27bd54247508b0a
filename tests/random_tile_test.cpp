// Seeded random programs for each of the tiled schedules, at sizes around their tiles' edges. The
// numbers are small integers, so the results must equal the interpreter's.
//
// On a GPU they are planned for a card with one or two multiprocessors, and often no cache, which gives
// small arrays the schedules of large ones.
#include <gmock/gmock.h>

#include "runtime/cuda/backend.hpp"
#include "support/backend.hpp"
#include "support/seeds.hpp"
#include "support/stencils.hpp"

namespace tests {
namespace {

using sx::all, sx::newaxis, sx::Vars;

bool is_for_gpu() { return BackendTest::GetParam() == Backend::gpu; }

/// A program, as it is being made.
class Case {
 public:
  explicit Case(std::uint64_t seed) : random(seed) {}

  /// A multiple of the tile's extent, or nearly.
  int near(int tile, int least, int most) {
    const int whole = tile * random.between(least, most);
    return whole + random.one_of<int>({0, 0, 0, 1, -1, 2, 4, -4});
  }

  /// It may lie in memory off its alignment, backwards, or among other elements.
  Var input(DType dtype, const Shape& shape, bool may_be_strided = true) {
    const int layout = may_be_strided ? random.between(0, 11) : 0;
    const std::int64_t size = size_of(shape);
    Shape strides = shape;
    for (std::int64_t axis = std::ssize(shape), stride = layout == 1   ? -1
                                                         : layout == 2 ? 2
                                                                       : 1;
         axis-- > 0; stride *= shape[axis])
      strides[axis] = stride;
    storage_.push_back(
        small_integers(dtype, {layout > 0 && layout < 4 ? 2 * size : size}, storage_.size() + 1)
            .to(sx::current_device()));
    return given(view_of(storage_.back(), layout == 1 ? size - 1 : layout == 3 ? 1 : 0, shape, strides));
  }

  Var given(const Array& value) {
    arguments_.push_back(value);
    return inputs_.emplace_back(sx::tensor(value.dtype(), value.rank()));
  }

  /// Returns the plan.
  std::string check(const Vars& results) const {
    const auto f = sx::function(inputs_, results);
    const std::string plan =
        explain(sx::function(inputs_, results, {.flags = is_for_gpu() ? "device=gpu" : ""}));
    const sx::Outputs wanted =
        sx::function(inputs_, results, {.flags = "mode=reference,device=cpu"}).call(arguments_);
    // The third call replays a CUDA graph.
    for (int call = 0; call < 3 && !testing::Test::HasFailure(); ++call) {
      const sx::Outputs got = f.call(arguments_);
      for (std::size_t k = 0; k < results.size(); ++k)
        EXPECT_TRUE(matches(got[k], wanted[k])) << "for result " << k << " of\n" << plan;
    }
    return plan;
  }

  Random random;

 private:
  template <class... Arrays>
  std::string explain(const sx::Function& f, const Arrays&... first) const {
    if constexpr (sizeof...(first) < 6) {
      if (sizeof...(first) < arguments_.size()) return explain(f, first..., arguments_[sizeof...(first)]);
    }
    return f.explain(first...);
  }

  Vars inputs_;
  std::vector<Array> arguments_;
  std::vector<Array> storage_;
};

/// The words by which plans name a schedule.
struct Words {
  const char* on_gpu;
  const char* on_cpu = "";
};

/// Most of the programs must get the schedule; on a CPU, whose time tiles take no scalar state, a third.
void check_family(std::uint64_t count, Words words, const std::function<Vars(Case&)>& make) {
  const char* const schedule = is_for_gpu() ? words.on_gpu : words.on_cpu;
  int made = 0;
  int scheduled = 0;
  for_each_seed(count, [&](std::uint64_t seed) {
    sx::Target card = sx::cuda::target(0);
    card.multiprocessors = 1 + static_cast<int>(seed % 2);
    if (seed % 6 != 1) card.cache_bytes = 0;
    if (seed % 3 == 0)
      card = {.is_gpu = true,
              .multiprocessors = 1,
              .compute_capability = 75,
              .resident_threads = 1024,
              .shared_bytes = 64 << 10};
    const sx::cuda::PretendedCard pretended(card);
    const sx::Flags level(is_for_gpu() || std::getenv("SYMX_FLAGS") != nullptr ? "" : cpu_levels()[seed % 3]);
    Case program(seed);
    const Vars results = make(program);
    ++made;
    scheduled += program.check(results).find(schedule) != std::string::npos ? 1 : 0;
  });
  if (made >= 6) {
    EXPECT_GE(3 * scheduled, (is_for_gpu() ? 2 : 1) * made)
        << scheduled << " of " << made << " have '" << schedule << "'";
  }
}

Var flipped(const Var& x) { return x.rank() == 2 ? x.T() : transpose(x, {0, 2, 1}); }

DType any_real(Random& random) {
  return random.one_of<DType>(
      {DType::float32, DType::float32, DType::float64, DType::int32, DType::uint8, DType::int16});
}
DType any_floating(Random& random) { return random.chance(0.5) ? DType::float32 : DType::float64; }

SUITE_ON_COMPILED_BACKENDS(RandomTiles);

TEST_P(RandomTiles, Stencils) {
  check_family(12, {"a tile in registers"}, [](Case& c) -> Vars {
    const int rank = c.random.between(1, 3);
    Shape shape = rank == 1 ? Shape{c.near(1024, 2, 8)} : Shape{c.near(16, 3, 6), c.near(32, 2, 4)};
    if (rank == 3) shape = {c.near(8, 1, 3) + 6, c.near(8, 4, 4), c.near(32, 2, 2)};
    const DType dtype = any_real(c.random);
    Var x = c.input(dtype, shape);
    if (rank == 2 && c.random.chance(0.5)) {
      const Var colours = cast(c.input(DType::uint8, {shape[0], shape[1], 3}), dtype);
      x = x + colours(all, all, 0) + 2 * colours(all, all, 1) + colours(all, all, 2);
    }
    RandomStencil stencil(c.random.between(0, 1 << 30), rank);
    const Var y = stencil.with_boundary(stencil.mix({x}, c.random.between(1, 2)), x);
    return c.random.one_of<Vars>({{y}, {y}, {y > 3, sum(y)}, {max(y), argmax(y)}});
  });
}

TEST_P(RandomTiles, StencilsOverPlanes) {
  check_family(15, {"a tile in registers"}, [](Case& c) -> Vars {
    const int row = 8 * c.random.between(6, 8) + c.random.one_of<int>({0, 0, 1, -1, 2, 4});
    const Var x = c.input(any_real(c.random), {c.near(8, 4, 5), c.near(4, 3, 4), row});
    RandomStencil stencil(c.random.between(0, 1 << 30), 3);
    const Var y = c.random.one_of<Var>({stencil.star(x), stencil.dense(x), stencil.mix({x}, 1)});
    return c.random.one_of<Vars>({{y}, {y, sum(y)}});
  });
}

TEST_P(RandomTiles, StencilsWithDivisionsAndRoots) {
  check_family(6, {"a tile in registers"}, [](Case& c) -> Vars {
    const Shape shape = c.random.chance(0.5) ? Shape{c.near(16, 3, 6), c.near(32, 2, 4)}
                                             : Shape{c.near(8, 4, 5), c.near(4, 3, 4), c.near(8, 6, 8)};
    const Var x = c.input(any_floating(c.random), shape);
    const Var y = RandomStencil(c.random.between(0, 1 << 30), x.rank()).star(x);
    return c.random.one_of<Vars>({{y / 6}, {sqrt(abs(y) / 3), y}, {y / (abs(x) + 1)}, {sqrt(abs(y)) + x}});
  });
}

TEST_P(RandomTiles, PaddedStencilsOverShortRows) {
  check_family(9, {"", "joined rows"}, [](Case& c) -> Vars {
    const std::int64_t rows = c.near(16, 3, 5), columns = c.random.between(16, 40);
    const Shape shape = c.random.chance(0.5) ? Shape{rows, columns} : Shape{3, rows, columns};
    const Var x = c.input(c.random.chance(0.7) ? any_floating(c.random) : any_real(c.random), shape);
    const int radius = c.random.between(1, 3);
    const Var padded = pad(x, radius);
    const auto shift = [&] {
      const int first = c.random.between(0, 2 * radius);
      return first == 2 * radius ? sx::slice(first, sx::none) : sx::slice(first, first - 2 * radius);
    };
    Var y = x;
    for (int weight = 1; weight <= 4; ++weight) {
      const sx::Slice planes = shift(), down = shift(), across = shift();
      y = y + weight * (x.rank() == 2 ? padded(down, across) : padded(planes, down, across));
    }
    return c.random.one_of<Vars>({{y}, {y, y > 3}});
  });
}

TEST_P(RandomTiles, ADiagonalThatIsMostlyPadding) {
  Case c(1);
  const Var padded = pad(c.input(DType::float32, {2, 40, 20}, false), {{18, 0}, {0, 0}, {0, 0}});
  c.check({sx::einsum("jij->ij", {padded}) + 1});
}

TEST_P(RandomTiles, LongChainsOfOperations) {
  check_family(9, {"", " ways"}, [](Case& c) -> Vars {
    const DType dtype = c.random.chance(0.7) ? any_floating(c.random) : DType::int32;
    const int rows = c.near(32, 3, 4), columns = c.near(32, 3, 5);
    const Var x = c.input(dtype, {rows, columns}), row = c.input(dtype, {columns});
    Var y = c.random.one_of<Var>({x, x + row, x + roll(x, 1, 1), c.input(dtype, {rows, 1}) * row,
                                  sum(c.input(dtype, {rows, columns, 3}), 2)});
    for (int step = 0; step < 8; ++step) y = abs(y - c.random.between(1, 5)) - row;
    return c.random.one_of<Vars>(
        {{y}, {y, sum(y)}, {sum(y, 0)}, {argmax(y, 1)}, {y - max(y, 1, sx::keepdims)}});
  });
}

TEST_P(RandomTiles, RepeatedStencils) {
  check_family(15, {"time tile", "time tile"}, [](Case& c) {
    const int rank = c.random.chance(0.3) ? 1 : 2;
    const Shape shape = rank == 1 ? Shape{c.near(is_for_gpu() ? 256 : 2048, 2, is_for_gpu() ? 24 : 40)}
                                  : Shape{c.near(32, 1, 3) + 4, c.near(32, 1, 6) + 4};
    const DType dtype = any_real(c.random);
    const Var coefficients = c.input(dtype, shape);
    Vars state;
    for (int fields = c.random.one_of<int>({1, 1, 2, 2, 3}); fields > 0; --fields)
      state.push_back(reshape(c.input(dtype, shape),
                              sx::Vars(rank == 1 ? Vars{coefficients.shape(0)}
                                                 : Vars{coefficients.shape(0), coefficients.shape(1)})));
    const int seed = c.random.between(0, 1 << 30);
    const Var steps = c.given(c.random.one_of<int>({1, 2, 5, 7, 12, 17}));
    return sx::repeat(steps, state, [&](const Vars& now, const Var& step) {
      return RandomStencil(seed, rank).advance(now, coefficients, step);
    });
  });
}

TEST_P(RandomTiles, StepsThatOutgrowTheCache) {
  check_family(6, {"backwards by turns"}, [](Case& c) {
    const Shape shape{c.near(8, 2, 3), c.near(4, 2, 3), c.near(8, 5, 6)};
    const Var now = c.input(DType::int32, shape), before = c.input(DType::int32, shape);
    const int seed = c.random.between(0, 1 << 30);
    const bool reduces = c.random.chance(0.5);
    // The longest is replayed as a CUDA graph.
    const Var steps = c.given(c.random.one_of<int>({1, 4, 7, 67}));
    return sx::repeat(steps, {now, reshape(before, {now.shape(0), now.shape(1), now.shape(2)})},
                      [&](const Vars& s, const Var&) {
                        const Var next = (RandomStencil(seed, 3).mix({s[0]}, 1) - s[1]) % 11;
                        return Vars{reduces ? next - cast(sum(next) % 5, DType::int32) : next, s[0]};
                      });
  });
}

TEST_P(RandomTiles, Products) {
  check_family(12, {"product in tiles"}, [](Case& c) -> Vars {
    const DType dtype = any_floating(c.random);
    const int m = c.near(16, 1, 3), n = c.random.chance(0.2) ? 3 : c.near(16, 1, 3);
    const int k = c.near(16, 1, std::clamp(6000 / (m * n), 1, 20));
    const auto matrix = [&](int rows, int columns) {
      return c.random.chance(0.5) ? c.input(dtype, {rows, columns}) : c.input(dtype, {columns, rows}).T();
    };
    Var a = c.random.chance(0.2) ? c.input(dtype, {2, m, k}) : matrix(m, k);
    const Var b = matrix(k, n);
    if (c.random.chance(0.5)) a = maximum(a, 0) + 1;
    const Var product = matmul(a, b);
    const Var bias = c.input(dtype, {n});
    return c.random.one_of<Vars>({{product},
                                  {abs(product + bias), product > 0},
                                  {product * matmul(a, abs(b))},
                                  {flipped(product) * 2}});
  });
}

TEST_P(RandomTiles, AllPairs) {
  check_family(6, {"a tile in registers"}, [](Case& c) -> Vars {
    const DType dtype = any_floating(c.random);
    const int dimensions = c.random.between(1, 3);
    const Var x = c.input(dtype, {c.near(8, 9, 12), dimensions}),
              y = c.input(dtype, {c.near(256, 4, 5), dimensions});
    const Var d = y(newaxis, all, all) - x(all, newaxis, all);
    const Var distance = sum(d * d, 2);
    return c.random.one_of<Vars>({{sum(d * distance(all, all, newaxis), 1)},
                                  {argmin(distance, 1), min(distance, sx::Axes(1))},
                                  {sum(distance - max(distance, 1, sx::keepdims), 1)}});
  });
}

TEST_P(RandomTiles, Transposes) {
  check_family(8, {"transpose,", "transpose,"}, [](Case& c) -> Vars {
    const DType dtype = c.random.one_of<DType>(
        {DType::uint8, DType::float32, DType::float64, DType::complex64, DType::complex128});
    const int m = c.near(32, 1, 3), n = c.near(32, 1, 3), batch = c.random.one_of<int>({1, 2, 9});
    const Var turned = flipped(c.input(dtype, {batch, n, m}));
    const Var other = c.input(dtype, {m, n}), gains = c.input(dtype, {m, 1});
    return c.random.one_of<Vars>({{turned},
                                  {turned * other, turned + 1},
                                  {turned * gains + other},
                                  {pad(turned, {{0, 0}, {1, 2}, {2, 0}})}});
  });
}

TEST_P(RandomTiles, ASquareBesideItsTranspose) {
  check_family(8, {"transpose,", "transpose,"}, [](Case& c) -> Vars {
    const int side = c.near(32, 1, 5);
    const Var x = c.input(any_real(c.random), {side, side});
    return {x - 2 * x.T()};
  });
}

TEST_P(RandomTiles, LargeTransposes) {
  check_family(8, {"a tile of 64 by 64", "transpose,"}, [](Case& c) -> Vars {
    const DType dtype = c.random.one_of<DType>({DType::uint8, DType::int16, DType::float32, DType::float32});
    const int m = c.near(64, 5, 6), n = c.near(64, 5, 6);
    const Var square = c.input(dtype, {m, m}), wide = c.input(dtype, {m, n}),
              batch = c.input(dtype, {2, n, m});
    return {c.random.one_of<Var>({square - 2 * square.T(), square * square.T() + square(0),
                                  wide.T() * batch(0), flipped(batch) + wide})};
  });
}

TEST_P(RandomTiles, ColumnsOfEveryWidth) {
  check_family(10, {""}, [](Case& c) -> Vars {
    const int width = c.random.one_of<int>({2, 3, 4, 5, 7, 8});
    const Var x = c.input(any_real(c.random), {c.near(64, 1, 4), c.random.between(2, 3), width});
    return c.random.one_of<Vars>({{flip(x, 2) + x(all, 0)(all, newaxis, all)},
                                  {x(all, 1) * x(all, 0, 0)(all, newaxis)},
                                  {max(x, sx::Axes(2))}});
  });
}

TEST_P(RandomTiles, SumsDownLongRows) {
  check_family(6, {""}, [](Case& c) -> Vars {
    const Shape shape{c.near(32, 1, 3), c.random.chance(0.5) ? c.near(1024, 1, 2) : c.near(16, 5, 9)};
    const Var x = c.input(any_real(c.random), shape);
    const Var y = x + roll(x, c.random.between(0, 2), 1);
    return c.random.one_of<Vars>({{sum(y * x, 0)}, {y, sum(y, 0)}, {argmax(y, 0), min(x, sx::Axes(0))}});
  });
}

TEST_P(RandomTiles, BatchesOfTinyMatrices) {
  check_family(6, {"map over records"}, [](Case& c) -> Vars {
    const DType dtype = any_floating(c.random);
    const int count = c.near(128, 3, 5), m = c.random.between(3, 4), k = c.random.between(2, 5),
              n = c.random.between(3, 4);
    const Var a = c.input(dtype, {count, m, k});
    const Var product =
        matmul(a, c.random.chance(0.3) ? c.input(dtype, {k, n}) : c.input(dtype, {count, k, n}));
    return c.random.one_of<Vars>({{product}, {product + c.input(dtype, {count, m, n})}, {flipped(product)}});
  });
}

TEST_P(RandomTiles, TinyMatricesThatAreReadAtAnOffset) {
  check_family(8, {"map over records"}, [](Case& c) -> Vars {
    const int count = c.near(128, 3, 5);
    const Var x = c.input(DType::float32, {11, count, 3, 4}, false),
              b = c.input(DType::float32, {count, 4, 3}, false);
    const Var k = c.given(c.random.between(1, 7));
    return {matmul(c.random.one_of<Var>({roll(x, 1, 0)(0), sx::concatenate({x, x * 2}, 0)(k),
                                         pad(x, {{1, 1}, {0, 0}, {0, 0}, {0, 0}}, sx::Edge::nearest)(k + 1),
                                         roll(x(0), k, 1)}),
                   b)};
  });
}

TEST_P(RandomTiles, AStoredIndexIsNotReadFromAHalo) {
  const sx::Flags clamping("bounds=clamp");
  Case c(1);
  const Var table = c.input(DType::float32, {2, 20}, false);
  const Vars results =
      sx::repeat(9, {c.input(DType::float32, {200, 300}, false)}, [&](const Vars& s, const Var&) {
        const Var i = cast(rint(exp(sin(s[0])) * cos(s[0]) * tanh(s[0]) + 5.25), DType::int32);
        const Var p = table(0, i), q = table(1, i);
        return Vars{roll(p, 1, 0) + p + roll(q, -1, 0) + q};
      });
  const std::string plan = c.check(results);
  // The CPU's time tiles have no halos.
  if (is_for_gpu()) {
    EXPECT_THAT(plan, testing::Not(testing::HasSubstr("time tile")));
  }
}

TEST_P(RandomTiles, ReductionsThatTheirUsersFinish) {
  check_family(6, {"run first by every block"}, [](Case& c) {
    const DType dtype = c.random.chance(0.5) ? DType::int64 : DType::float64;
    const Var x = c.input(dtype, {c.near(1024, 4, 7)}, false);
    const Var wide = c.input(dtype, {c.near(1024, 25, 30)});
    return sx::repeat(c.random.between(1, 5), {x, sum(x)}, [&](const Vars& s, const Var&) {
      const Var total = sum(abs(wide - s[1])) % 7;
      return Vars{s[0] + total - s[1] % 3, total};
    });
  });
}

}  // namespace
}  // namespace tests
