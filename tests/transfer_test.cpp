// Copies between the host and the device, by each of the ways that they take.
#include <numeric>
#include <thread>

#include "support/backend.hpp"

namespace tests {
namespace {

using sx::Vars;
using Words = std::vector<std::uint32_t>;

Words numbered(std::int64_t count, std::uint32_t first = 0) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

SUITE_ON_COMPILED_BACKENDS(HostCopies);

TEST_P(HostCopies, LargeCopiesKeepEveryElementAndLetGoOfTheHostsMemory) {
  for (const std::int64_t count : {(1 << 18) - 1, 1 << 18, (1 << 18) + 1, 3'000'017, (17 << 20) + 5}) {
    Words words = numbered(count);
    const Var x = sx::vector<std::uint32_t>("x");
    const Array next = sx::function({x}, x + 1)(words);
    std::fill(words.begin(), words.end(), 0);
    EXPECT_TRUE(next.to_vector<std::uint32_t>() == numbered(count, 1)) << count;
  }
}

TEST_P(HostCopies, SmallResultsOfEveryLengthComeBackWhole) {
  const Var x = sx::vector<std::uint8_t>("x");
  const auto f = sx::function({x}, x + 1);
  for (int count = 1100; count >= 0; count -= count > 1030 || count < 1020 ? 5 : 1) {
    std::vector<std::uint8_t> bytes(count), wanted(count);
    std::iota(bytes.begin(), bytes.end(), count);
    std::iota(wanted.begin(), wanted.end(), count + 1);
    EXPECT_EQ(f(bytes).to_vector<std::uint8_t>(), wanted);
  }
}

TEST_P(HostCopies, ThreadsCopyAtOnce) {
  const sx::Device device = sx::current_device();
  std::vector<std::jthread> threads;
  for (const std::uint32_t first : {1, 1000, 1000000}) {
    threads.emplace_back([=] {
      const Words words = numbered(700'001, first);
      for (int round = 0; round < 5; ++round)
        EXPECT_TRUE(Array(words).to(device).to_vector<std::uint32_t>() == words);
    });
  }
}

TEST_P(HostCopies, SmallArgumentsOutliveALongQueue) {
  const Var x = sx::vector<double>("x");
  const sx::Shared total = sx::shared(Doubles(3));
  const auto add = sx::function({x}, Vars(), {.updates = {{total, total + x}}});
  const auto delay = sx::function(
      {x}, sx::repeat(3'000'000, {x}, [](const Vars& s, const Var&) { return Vars{s[0] * 0.5 + 1}; }));
  add(Doubles(3));
  delay(Doubles(3));
  constexpr int kCalls = 2000;
  const auto calls = [&] {
    delay(Doubles(3));
    for (int call = 0; call < kCalls; ++call) add(std::vector<int>{1, call, -call});
  };
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, calls),
            sx::current_device().is_gpu() ? 24 * (kCalls + 1) : 0);
  EXPECT_TRUE(
      holds(total.get_value(), Doubles{kCalls, kCalls * (kCalls - 1) / 2.0, -kCalls * (kCalls - 1) / 2.0}));
}

TEST_P(HostCopies, PinnedArraysAreHostArrays) {
  constexpr int kCount = 500'000;
  const Array in = Array::pinned({kCount}, DType::uint32), out = Array::pinned({kCount}, DType::uint32);
  EXPECT_EQ(in.device(), sx::Device::cpu());
  EXPECT_TRUE(in.to_vector<std::uint32_t>() == Words(kCount));
  std::iota(in.data<std::uint32_t>(), in.data<std::uint32_t>() + kCount, 0);
  const Var x = sx::vector<std::uint32_t>("x");
  sx::function({x}, x + 7).into({out}, in);
  EXPECT_TRUE(out.to_vector<std::uint32_t>() == numbered(kCount, 7));
  EXPECT_EQ(Array::pinned({0, 3}, DType::float32).shape(), Shape({0, 3}));
  EXPECT_THROW(Array::pinned({-1}, DType::float32), sx::ShapeError);
}

}  // namespace
}  // namespace tests
