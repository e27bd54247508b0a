// A host program that has set a rounding mode, traps or the flushing of subnormal numbers.
#include <cfenv>
#include <cmath>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "faults/fixture.hpp"

namespace tests {
namespace {

constexpr std::size_t kEnoughForThreads = 1 << 20;

SUITE_ON_DEVICES(FloatModes);

// Threads that start in the first call do not have a mode that is set later.
TEST_P(FloatModes, OfRoundingChangeNoResult) {
  const Var x = sx::vector<float>("x");
  const auto f = sx::function({x}, sin(x) + exp(x) / 3, {.flags = "threads=2"});
  std::vector<float> points(kEnoughForThreads);
  for (std::size_t i = 0; i < points.size(); ++i) points[i] = static_cast<float>(i % 4000) / 1000;
  const std::vector<float> usual = f(points).to_vector<float>();
  EXPECT_NEAR(usual[1], std::sin(0.001) + std::exp(0.001) / 3, 1e-7);
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
    const std::vector<float> got = f(points).to_vector<float>();
    EXPECT_EQ(std::fegetround(), mode);
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(got == usual) << mode;
  }
}

TEST_P(FloatModes, ThatTrapAreKeptForTheProgramAlone) {
  in_fresh_process({}, [] {
    constexpr int kTraps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    if (feenableexcept(kTraps) < 0) return;  // this processor has none
    const Var x = sx::vector<double>("x");
    const auto f = sx::function({x}, {max(hypot(x, x)), max(where(x > 0, 1 / x, 0))}, {.flags = "threads=2"});
    const sx::Outputs got = f(Doubles(kEnoughForThreads, 0));
    EXPECT_EQ(got[0].item<double>(), 0);
    EXPECT_EQ(got[1].item<double>(), 0);
    EXPECT_EQ(fegetexcept(), kTraps);
  });
}

#ifdef __x86_64__
TEST(Flushing, IsTheSameOnEveryThread) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, sum(x / 4 > 0), {.flags = "device=cpu,threads=2"});
  const Doubles smallest(kEnoughForThreads, std::numeric_limits<double>::min());
  EXPECT_EQ(f(smallest).item<std::int64_t>(), kEnoughForThreads);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  const auto flushed = f(smallest).item<std::int64_t>();
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
  EXPECT_EQ(flushed, 0);
  EXPECT_EQ(f(smallest).item<std::int64_t>(), kEnoughForThreads);
}
#endif

}  // namespace
}  // namespace tests
