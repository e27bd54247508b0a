// Programs that the fuzzer found to go wrong.
#include <map>
#include <numeric>

#include "support/backend.hpp"

namespace tests {
namespace {

using sx::Vars;

SUITE_ON_EVERY_BACKEND(Findings);

// An update in place moves the wait for the checks ahead of the loops, and their memory is then reused.
TEST_P(Findings, AnInnerWhileLoopStartsAfterTheChecksHaveBeenReported) {
  const Var x = sx::vector<std::int64_t>("x");
  const sx::Shared last = sx::shared(Longs(20));
  const auto step = [](const Vars& s, const Var&) {
    const Var doubled = sx::while_loop(
        {s[0], 0}, [](const Vars& t) { return t[1] < 1; },
        [](const Vars& t) {
          return Vars{2 * t[0], t[1] + 1};
        })[0];
    return Vars{s[0] + sum(doubled)};
  };
  const auto f = sx::function({x}, sx::repeat(max(x), {x}, step), {.updates = {{last, x}}});
  EXPECT_TRUE(holds(f(Longs(20, 1)), Longs(20, 41)));
}

TEST_P(Findings, AnAssertInABranchNotTakenMayLendItsShape) {
  const Var x = sx::vector<double>("x");
  const Var y = ifelse(x.size() > 5, assert_that(x, x.size() > 5), -x);
  EXPECT_TRUE(holds(sx::function({x}, y.at(2).add(1))(Doubles{1, 2, 3}), {-1, -2, -2}));
}

// On a GPU the scalar is stored by a first section of the kernel that then reads it.
TEST_P(Findings, AKernelReadsAScalarOnlyAfterItHasStoredIt) {
  const Var x = sx::vector<double>("x"), y = rint(8 * cbrt(x));
  const auto f = sx::function({x}, {y, broadcast_to(y, {5, y.shape(0)})}, {.flags = "poison=true"});
  EXPECT_TRUE(holds(f(Doubles{8})[1], Doubles(5, 16)));
}

// A GPU's block has room for more rows than there are, and the idle ones find the reduction's identity.
TEST_P(Findings, OnlyRowsThatExistCheckTheirIndices) {
  const Var i = sx::matrix<std::int64_t>("i"), table = sx::vector<double>("table");
  const auto f = sx::function({i, table}, i + table(max(i, {1}, sx::keepdims)));
  EXPECT_TRUE(holds(f(Array(Longs(60, 1), {3, 20}), Doubles{10, 20}), Doubles(60, 21)));
}

// With each call inlined, NVRTC takes minutes.
TEST(CudaFindings, LongFunctionsAreCompiledOnceInAKernel) {
  if (!sx::cuda::can_compile()) GTEST_SKIP() << "NVRTC is not installed";
  const Var x = sx::vector<double>("x");
  const auto binary_bytes = [&](const std::function<Var(Var)>& f, int calls) {
    Var total = x;
    for (int k = 1; k <= calls; ++k) total = total + f(x + k);
    const auto g = sx::function({x}, total, {.flags = "device=gpu,gpu_arch=sm_90,mode=fast_run"});
    return sx::cuda::compile(g.source(Doubles(100)), 90, *sx::current_settings()).size();
  };
  const std::map<std::string, std::function<Var(Var)>> functions{
      {"fmod", [](const Var& y) { return fmod(y, 3); }},
      {"erfinv", [](const Var& y) { return erfinv(y); }},
      {"log_erfc", [](const Var& y) { return log(erfc(y)); }},
      {"lgamma", [](const Var& y) { return lgamma(y); }},
      {"tgamma", [](const Var& y) { return tgamma(y); }},
      {"digamma", [](const Var& y) { return digamma(y); }},
      {"trigamma", [](const Var& y) { return grad(sum(digamma(y)), y); }}};
  for (const auto& [name, f] : functions) EXPECT_LT(binary_bytes(f, 16), 2 * binary_bytes(f, 1)) << name;
}

// GCC 12 crashes on this kernel at -O1.
TEST(CpuFindings, TwoSearchesCompileForTheNarrowestVectors) {
  const Var x = sx::vector<double>("x"), flags = sx::vector<bool>("flags");
  const Var places = searchsorted(sort(x), x);
  const auto f = sx::function({x, flags}, {minimum(flags, places), flip(places, -1)},
                              {.flags = "device=cpu,mode=fast_compile,cpu_level=baseline"});
  Doubles falling(73);
  Longs rising(73);
  std::iota(falling.rbegin(), falling.rend(), 0);
  std::iota(rising.begin(), rising.end(), 0);
  EXPECT_TRUE(holds(f(falling, sx::eval(sx::constant(falling) > 9))[1], rising));
}

}  // namespace
}  // namespace tests
