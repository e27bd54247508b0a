// Memory stays flat over many calls, and over many functions.
#include <malloc.h>

#include "faults/fixture.hpp"

namespace tests {
namespace {

struct Usage {
  std::int64_t resident_bytes, heap_bytes, symx_bytes;
};

Usage usage() {
  sx::synchronize();
  const auto heap = mallinfo2();
  return {bytes_listed("/proc/self/status", "VmRSS:"), static_cast<std::int64_t>(heap.uordblks + heap.hblkhd),
          sx::counters().bytes_in_use};
}

/// Takes `count` turns, after `warm_up` that may fill what symx keeps. It needs a fresh process, since a leak
/// could hide in what other tests have freed.
void check_flat(int warm_up, int count, const std::function<void(int)>& turn) {
  for (int k = 0; k < warm_up; ++k) turn(k);
  const Usage before = usage();
  for (int k = warm_up; k < warm_up + count; ++k) turn(k);
  const Usage after = usage();
  EXPECT_EQ(after.symx_bytes, before.symx_bytes);
  if (kIsSanitized) return;
  // The heap shows a leak of the smallest block in each of 10,000 turns. Pages come in coarser steps.
  EXPECT_LT(after.heap_bytes - before.heap_bytes, kMiB / 4);
  EXPECT_LT(after.resident_bytes - before.resident_bytes, 8 * kMiB);
}

SUITE_ON_DEVICES(LongRun);

TEST_P(LongRun, OfAMillionCallsIsFlat) {
  in_fresh_process({}, [] {
    const Var x = sx::vector<double>("x");
    const sx::Shared total = sx::shared(Doubles{0, 0, 0}, "total");
    const sx::Function f = sx::function({x}, 2 * x, {.updates = {{total, total + x}}});
    const Array ramp = Array{1.0, 2.0, 3.0}.to(sx::current_device());
    check_flat(10000, 1000000, [&](int) { f(ramp); });
    EXPECT_TRUE(holds(total.get_value(), Doubles{1010000, 2020000, 3030000}));
  });
}

TEST_P(LongRun, OfFailingCallsIsFlat) {
  in_fresh_process({}, [] {
    const Var x = sx::vector<double>("x"), i = sx::vector<std::int64_t>("i");
    const sx::Function f = sx::function({x, i}, x(i));
    check_flat(100, 10000, [&](int) { EXPECT_THROW(f(Doubles{1, 2}, Longs{0, 2}), sx::IndexError); });
  });
}

/// Makes, calls and drops a function with a gradient and a shared variable. Each step halves the weights.
void descend_once(int length) {
  const Var x = sx::vector<double>("x");
  const sx::Shared w = sx::shared(Doubles(length, 2), "w");
  const Var loss = sum(x * w * w);
  const sx::Function f = sx::function({x}, loss, {.updates = {{w, w - 0.25 * grad(loss, w)}}});
  ASSERT_EQ(f(Doubles(length, 1)).item<double>(), 4 * length);
  ASSERT_EQ(w.get_value().to_vector<double>(), Doubles(length, 1));
}

TEST_P(LongRun, OfTenThousandFunctionsIsFlat) {
  in_fresh_process({}, [] {
    descend_once(20);
    EXPECT_EQ(compilations_in([] { check_flat(500, 10000, [](int) { descend_once(20); }); }), 0);
  });
}

TEST_P(LongRun, OfFunctionsOfDifferingShapesIsFlat) {
  // Lengths within one power of two share their kernels, and those of the warm-up span them.
  const auto length = [](int turn) { return 1025 + turn * 101 % 1000; };
  in_fresh_process({}, [&] { check_flat(100, 500, [&](int k) { descend_once(length(k)); }); });
}

}  // namespace
}  // namespace tests
