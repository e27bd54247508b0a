// The stated limits, eviction, and graphs of great size.
#include <gmock/gmock.h>

#include "runtime/kernel_cache.hpp"
#include "support/backend.hpp"
#include "support/files.hpp"

namespace tests {
namespace {

namespace fs = std::filesystem;
using sx::Vars;

TEST(DiskCacheLimit, EvictsWhatWasUsedLongestAgo) {
  const ScratchFolder home;
  const sx::Flags flags("cache_bytes=20000,cache_dir=" + home.path().string());
  const sx::DiskCache cache(*sx::current_settings());
  const std::string contents(1000, 'x');
  const fs::path draft = cache.path_of("entry.aBcDeF");
  sx::write_file(draft, contents);
  for (int k = 0; k < 100; ++k) {
    // A file's clock is too coarse to tell these steps apart.
    for (const auto& file : cache.files())
      fs::last_write_time(file.path, fs::last_write_time(file.path) - std::chrono::hours(1));
    ASSERT_TRUE(cache.write(std::to_string(k), contents));
    ASSERT_EQ(cache.read("0"), contents);
  }
  EXPECT_THAT(sx::cache_usage().bytes, testing::AllOf(testing::Gt(18000), testing::Le(21100)));
  EXPECT_TRUE(cache.read("90"));
  EXPECT_FALSE(cache.read("1"));
  EXPECT_FALSE(fs::exists(draft));
}

TEST(PlanCacheLimit, EvictsWhatWasUsedLongestAgo) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, x + 1, {.flags = "device=cpu,profile=true"});
  const auto is_planned_anew = [&](int size) {
    f(Doubles(size));
    const bool planned = sx::profile_report().find("generate code") != std::string::npos;
    sx::reset_profile();
    return planned;
  };
  for (int size = 10; size < 10 + 256; ++size) EXPECT_TRUE(is_planned_anew(size));
  EXPECT_FALSE(is_planned_anew(10));
  EXPECT_TRUE(is_planned_anew(500));
  EXPECT_FALSE(is_planned_anew(10));
  EXPECT_TRUE(is_planned_anew(11));
}

/// Adds 1 to each element.
Var nested(const Var& x, int depth) {
  if (depth == 0) return x + 1;
  return sx::repeat(1, {x}, [&](const Vars& s, const Var&) { return Vars{nested(s[0], depth - 1)}; })[0];
}

SUITE_ON_EVERY_BACKEND(Limits);

TEST_P(Limits, LoopsNestUpToTheLimit) {
  const Var x = sx::vector<double>("x");
  EXPECT_TRUE(holds(through_a_file(sx::function({x}, nested(x, 64)))(Doubles(9)), Doubles(9, 1)));
  EXPECT_ERROR(ValueError, nested(x, 65), "at most 64", "limits_test.cpp");
}

TEST_P(Limits, AFunctionMayHaveThousandsOfInputsAndOutputs) {
  constexpr int kCount = 3000;
  Vars inputs, outputs;
  std::vector<Array> arguments;
  Var total = 0;
  for (int k = 0; k < kCount; ++k) {
    total += inputs.emplace_back(sx::input(DType::float64, {20}));
    outputs.push_back(2 * inputs.back());
    arguments.emplace_back(Doubles(20, k));
  }
  outputs.push_back(total);
  const sx::Outputs got = sx::function(inputs, outputs).call(arguments);
  for (int k = 0; k < kCount; ++k) ASSERT_TRUE(holds(got[k], Doubles(20, 2 * k)));
  EXPECT_TRUE(holds(got[kCount], Doubles(20, kCount * (kCount - 1) / 2.0)));
}

TEST_P(Limits, AGraphMayHaveAHundredThousandNodes) {
  const Var x = sx::vector<double>("x");
  Var y = x;
  // Each step changes the sign.
  for (int step = 0; step < 25001; ++step) y = maximum(y, y - 1) - (y + y);
  EXPECT_TRUE(holds(sx::function({x}, y)(Doubles{1, -2, 3}), {-1, 2, -3}));
}

}  // namespace
}  // namespace tests
