// Programs that the fuzzer found to go wrong.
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

}  // namespace
}  // namespace tests
