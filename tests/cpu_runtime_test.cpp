// What the CPU's runtime promises: about memory, about threads, and about products in tiles.
#include <omp.h>

#include <atomic>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "runtime/cpu/tally.hpp"
#include "runtime/cpu/threads.hpp"
#include "support/backend.hpp"
#include "support/seeds.hpp"

namespace {
thread_local std::int64_t allocations = 0;
}

// Replaced for the whole executable. The array and nothrow forms call these.
void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(std::max<std::size_t>(bytes, 1))) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

namespace tests {
namespace {

using sx::Vars;

SUITE_ON_BACKENDS(CpuRuntime, Backend::cpu);

TEST_P(CpuRuntime, AWarmIntoCallAllocatesNothing) {
  const Var a = sx::scalar<double>("a"), m = sx::matrix<double>("m");
  const sx::Shared total = sx::shared(0.0);
  const Var smoothed = sx::repeat(5, {matmul(m, m)},
                                  [](const Vars& s, const Var&) { return Vars{s[0] + roll(s[0], 1, 0)}; })[0];
  const auto f = sx::function({a, m}, {a * smoothed, sum(m, 0)}, {.updates = {{total, total + sum(m)}}});
  for (const int side : {3, 200}) {
    const Array ones(Doubles(std::size_t{1} * side * side, 1), {side, side});
    const Array first = Array::zeros({side, side}, DType::float64);
    Doubles second(side);
    const std::int64_t cold = allocations;
    f.into({first, second}, 1.0, ones);
    const std::int64_t warm = allocations;
    f.into({first, second}, 2.0, ones);
    EXPECT_EQ(allocations, warm) << side;
    EXPECT_GT(warm, cold);
    EXPECT_TRUE(holds(first, Doubles(first.size(), 64 * side)));
    EXPECT_EQ(second, Doubles(side, side));
  }
}

TEST_P(CpuRuntime, ACallInTheUsersParallelRegionTakesNoMoreThreads) {
  const sx::Settings settings{.threads = 4};
  constexpr std::int64_t kMuch = 1 << 30;
  EXPECT_EQ(sx::cpu::thread_count(kMuch, kMuch, settings), 4);
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, sum(x * x), {.flags = flags()});
  std::atomic<int> wrong = 0;
#pragma omp parallel num_threads(2)
  wrong +=
      sx::cpu::thread_count(kMuch, kMuch, settings) != 1 || f(Doubles(1 << 18, 2)).item<double>() != 1 << 20;
  EXPECT_EQ(wrong, 0);
}

TEST_P(CpuRuntime, TwoTalliesKeepThreadsInStepWhetherTheySpinOrSleep) {
  constexpr std::int64_t kOthers = 3, kRounds = 200;
  for (const bool spins : {false, true}) {
    sx::cpu::Tally arrived, released;
    std::int64_t order = 0;
    std::array<std::int64_t, kOthers> answers{};
    std::vector<std::jthread> others;
    others.reserve(kOthers);
    for (std::int64_t& answer : answers) {
      others.emplace_back([&] {
        for (std::int64_t round = 1; round <= kRounds; ++round) {
          released.await(round, spins);
          answer = order;
          arrived.raise();
        }
      });
    }
    for (order = 1; order <= kRounds; ++order) {
      // Long enough for those that spin to give up.
      if (order % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      released.raise();
      arrived.await(order * kOthers, spins);
      EXPECT_EQ(std::ranges::count(answers, order), kOthers) << order;
    }
  }
}

TEST_P(CpuRuntime, ALoopMixesKernelsForOneThreadAndForMany) {
  // A step has a lane loop that is dealt out, a sum in chunks, that sum's end on one thread, and a map.
  const Var x = sx::vector<std::int64_t>("x");
  const auto halve_to_odd = [](const Vars& lane) {
    return sx::while_loop(
        lane, [](const Vars& s) { return s[0] % 2 == 0; }, [](const Vars& s) { return Vars{s[0] >> 1}; });
  };
  const Vars result = sx::repeat(9, {x}, [&](const Vars& s, const Var&) {
    const Var odd = sx::vectorize(halve_to_odd, s)[0];
    return Vars{3 * odd + sum(odd) % 7 + 1};
  });
  std::vector<std::int64_t> first(70'001);
  std::iota(first.begin(), first.end(), 1);
  std::vector<std::int64_t> expected = first;
  for (int step = 0; step < 9; ++step) {
    for (std::int64_t& number : expected) number /= number & -number;
    const std::int64_t total = std::reduce(expected.begin(), expected.end());
    for (std::int64_t& number : expected) number = 3 * number + total % 7 + 1;
  }
  for (const char* threads : {"threads=1", "threads=2", "threads=7"})
    EXPECT_EQ(sx::function({x}, result, {.flags = threads})(first).to_vector<std::int64_t>(), expected)
        << threads;
}

TEST_P(CpuRuntime, VectorsSideBySideGiveTheSameBitsAsOneAtATime) {
  const Var x = sx::vector<double>("x");
  // The sines of the largest take a branch of their own, in one way and not in the next.
  Doubles numbers(203);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = static_cast<double>(i) * (i % 37 == 0 ? 1e17 : 0.1);
  const auto run = [&](std::int64_t least_interleaved, DType dtype) {
    const sx::cpu::PretendedProcessor processor({.least_interleaved = least_interleaved});
    const Var y = exp(sin(cast(x, dtype)) + cos(cast(x, dtype)));
    const auto f = sx::function({x}, cast(y, DType::float64));
    EXPECT_EQ(f.explain(numbers).find(" ways") != std::string::npos, least_interleaved == 0);
    return f(numbers).to_vector<double>();
  };
  for (const DType dtype : {DType::float32, DType::float64}) EXPECT_EQ(run(0, dtype), run(1000, dtype));
}

TEST_P(CpuRuntime, AllPairsTakeLongerBlocksOnlyWhereEveryChunkHasSome) {
  const Var x = sx::vector<float>("x"), y = sx::vector<float>("y");
  Var folded = x(sx::all, sx::newaxis) - y;
  for (int k = 1; k <= 8; ++k) folded = abs(folded - k);
  const auto f = sx::function({x, y}, sum(folded, 0));
  const auto reference = sx::function({x, y}, sum(folded, 0), {.flags = "mode=reference"});
  const Array points = small_integers(DType::float32, {4099}, 1);
  for (const int length : {64, 127, 129, 191, 257}) {
    const Array centres = small_integers(DType::float32, {length}, 2);
    EXPECT_EQ(f.source(centres, points).find("blocks64") != std::string::npos, length >= 128) << length;
    EXPECT_EQ(f(centres, points).to_vector<float>(), reference(centres, points).to_vector<float>()) << length;
  }
}

TEST_P(CpuRuntime, ProductsAreRightAroundTheirTilesAtEveryWidth) {
  const sx::cpu::PretendedProcessor small({.least_work = 1});
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const DType dtype = round % 2 == 0 ? DType::float32 : DType::float64;
    const int m = random.one_of<int>({9, 12, 13, 47, 100, 343}),
              n = random.one_of<int>({9, 16, 31, 33, 64, 65, 130});
    const int k = random.one_of<int>({52, 97, 384, 385, 800}) / (m > 50 ? 4 : 1);
    const bool turns_a = random.chance(0.5), turns_b = random.chance(0.5);
    const Var a = sx::tensor(dtype, 2), b = sx::tensor(dtype, 2), c = sx::tensor(dtype, 2);
    const Var product = matmul(turns_a ? a.T() : a, turns_b ? b.T() : b);
    const Var result = round % 4 < 2 ? product : 3 * c - 2 * product;
    const std::array arguments{small_integers(dtype, turns_a ? Shape{k, m} : Shape{m, k}, 1),
                               small_integers(dtype, turns_b ? Shape{n, k} : Shape{k, n}, 2),
                               small_integers(dtype, {m, n}, 3)};
    const std::string machine =
        random.one_of(cpu_levels()) + ",threads=" + random.one_of<std::string>({"1", "2", "7"});
    EXPECT_TRUE(matches(sx::function({a, b, c}, result, {.flags = machine}).call(arguments),
                        sx::function({a, b, c}, result, {.flags = "mode=reference"}).call(arguments)))
        << m << " by " << n << " by " << k << " with " << machine;
  }
}

TEST_P(CpuRuntime, ResultsLargerThanTheCachesAreWholeAtAnyAlignment) {
  constexpr std::int64_t kCount = (9 << 20) + 3;
  const Var x = sx::vector<float>("x");
  const auto f = sx::function({x}, x + 1);
  Floats in(kCount), out(kCount + 16);
  for (std::int64_t i = 0; i < kCount; ++i) in[i] = static_cast<float>(i);
  for (const int offset : {0, 1, 4, 8, 12}) {
    std::ranges::fill(out, 0);
    f.into({Array::view(out.data() + offset, {kCount})}, in);
    std::int64_t wrong = 0;
    for (std::int64_t i = -offset; i < kCount + 16 - offset; ++i)
      wrong += out[i + offset] != (i >= 0 && i < kCount ? in[i] + 1 : 0);
    EXPECT_EQ(wrong, 0) << offset;
  }
}

}  // namespace
}  // namespace tests
