// Asserts, prints, and the modes that check a call.
#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/files.hpp"

namespace tests {
namespace {

using sx::Vars;

std::string printed_by(const std::function<void()>& action) {
  testing::internal::CaptureStdout();
  EXPECT_NO_THROW(action());
  return testing::internal::GetCapturedStdout();
}

std::string line(int number) { return "debug_test.cpp:" + std::to_string(number) + ":"; }

SUITE_ON_EVERY_BACKEND(Asserts);

TEST_P(Asserts, NameTheirLineAndChangeNoVariable) {
  const Var x = sx::vector<double>("x");
  const sx::Shared total = sx::shared(0.0);
  const std::string where = line(__LINE__ + 1);
  const Var checked = assert_that(x, x > 0, "x must be positive");
  const auto f = sx::function({x}, 0 * cast(checked, DType::int64), {.updates = {{total, total + sum(x)}}});
  EXPECT_ERROR(ValueError, f(Doubles{1, -2, 3}), "x must be positive", where);
  EXPECT_TRUE(holds(f(Doubles{1, 2}), {0, 0}));
  EXPECT_TRUE(holds(total.get_value(), {3}));
  EXPECT_ERROR(ValueError, through_a_file(f)(Doubles{0}), "x must be positive");
  EXPECT_ERROR(ValueError, sx::function({x}, grad(sum(square(checked)), x))(Doubles{-1}), "positive");
  EXPECT_ERROR(ValueError, sx::function({x}, assert_that(x, x.size() == 2))(Doubles{}), "does not hold");
}

TEST_P(Asserts, FireOnlyInTheStepsBranchesAndLanesThatRun) {
  const Var x = sx::vector<double>("x"), steps = sx::scalar<std::int64_t>("steps");
  const auto step = [](const Vars& s, const Var&) {
    return Vars{assert_that(s[0], s[0] < 10, "too large") * 2};
  };
  const auto loop = sx::function({x, steps}, sx::repeat(steps, {x}, step));
  EXPECT_TRUE(holds(loop(Doubles{1, 2}, 3), {8, 16}));
  EXPECT_TRUE(holds(loop(Doubles{99}, 0), {99}));
  EXPECT_ERROR(ValueError, loop(Doubles{1, 2}, 4), "too large");
  const auto root = [](const Vars& s) {
    return Vars{ifelse(s[0] > -5, sqrt(assert_that(s[0], s[0] >= 0)), 7.0)};
  };
  const auto lanes = sx::function({x}, sx::vmap(root, {x}));
  EXPECT_TRUE(holds(lanes(Doubles{4, -9}), {2, 7}));
  EXPECT_ERROR(ValueError, lanes(Doubles{4, -1}), "assert_that");
  const auto unreachable =
      sx::function({steps}, ifelse(steps > 0, steps, assert_that(steps, false, "never")));
  EXPECT_TRUE(holds(unreachable(1), {1}));
  EXPECT_ERROR(ValueError, unreachable(0), "never");
}

TEST_P(Asserts, DoNotReadWhatASkippedKernelWouldHaveWritten) {
  const Var x = sx::vector<double>("x"), least = sort(x)(0);
  const auto f = sx::function({x}, ifelse(sum(x) > 0, assert_that(x, least > 0), -x));
  // The first call leaves a verdict of false in memory that the second reuses.
  EXPECT_ERROR(ValueError, f(Doubles{-1, 5}), "assert_that");
  EXPECT_TRUE(holds(f(Doubles{1, -5}), {-1, 5}));
}

SUITE_ON_EVERY_BACKEND(Prints);

TEST_P(Prints, AreNeitherMergedNorDropped) {
  const Var x = sx::vector<std::int64_t>("x");
  const Var y = debug_print(x);
  const auto f =
      sx::function({x}, 0 * debug_print(debug_print(y, "twice") + debug_print(y, "twice"), "sum") + x);
  const std::string wanted = "x: [1 2]\ntwice: [1 2]\ntwice: [1 2]\nsum: [2 4]\n";
  for (const sx::Function& g : {f, f, through_a_file(f)})
    EXPECT_EQ(printed_by([&] { EXPECT_TRUE(holds(g(Longs{1, 2}), {1, 2})); }), wanted);
  EXPECT_EQ(printed_by([&] { sx::function({x}, debug_print(x), {.flags = "mode=debug"})(Longs{}); }),
            "x: []\n");
}

TEST_P(Prints, ComeOnceAStepEvenWhereAGradientRunsItAgain) {
  const Var x = sx::scalar<double>("x");
  const auto step = [](const Vars& s, const Var&) { return Vars{s[0] * debug_print(s[0], "s")}; };
  const Var slope = grad(sx::repeat(20, {x}, step)[0], x);
  std::string wanted;
  for (int i = 0; i < 20; ++i) wanted += "s[" + std::to_string(i) + "]: 1.0\n";
  for (const char* flags : {"", "tape_bytes=32"})
    EXPECT_EQ(
        printed_by([&] { EXPECT_TRUE(holds(sx::function({x}, slope, {.flags = flags})(1.0), {1 << 20})); }),
        wanted);
}

TEST_P(Prints, ComeOnlyFromTheBranchesAndLanesThatRun) {
  const Var x = sx::vector<std::int64_t>("x");
  const auto branch = [](const Vars& s) { return Vars{ifelse(s[0] > 0, debug_print(s[0], "up"), -s[0])}; };
  EXPECT_EQ(printed_by([&] {
              sx::function({x}, sx::vmap(branch, {x}))(Longs{5, -6, 7});
            }),
            "up[0]: 5\nup[2]: 7\n");
  EXPECT_EQ(printed_by([&] { sx::function({x}, branch({sum(x)}))(Longs{5, -6}); }), "");
  const auto count_down = [](const Vars& s) {
    return sx::while_loop(
        s, [](const Vars& t) { return t[0] > 0; },
        [](const Vars& t) { return Vars{debug_print(t[0], "t") - 1}; });
  };
  EXPECT_EQ(printed_by([&] {
              sx::function({x}, sx::vmap(count_down, {x}))(Longs{1, 2});
            }),
            "t[0, 0]: 1\nt[1, 0]: 2\nt[1, 1]: 1\n");
}

SUITE_ON_COMPILED_BACKENDS(DebugMode);

/// math=fast takes it for x, but it is NaN at 0.
Var cancelled(const Var& x) { return x * x / x; }
constexpr int kCancelledLine = __LINE__ - 1;

TEST_P(DebugMode, NamesTheFirstNodeThatDiffers) {
  const Var x = sx::vector<double>("x");
  const sx::Shared w = sx::shared(2.0);
  const auto deep = [&](Var y) {
    for (int i = 0; i < 5; ++i) y = sin(y) * w;
    return y;
  };
  const Var looped =
      sx::repeat(2, {deep(x)}, [](const Vars& s, const Var&) { return Vars{cos(cancelled(s[0]))}; })[0];
  for (const Var& y : {sum(deep(cancelled(deep(x)))), ifelse(sum(x) > 0, looped + 1, x)}) {
    const auto f = sx::function({x}, y, {.updates = {{w, w + 1}}, .flags = "mode=debug,math=fast"});
    EXPECT_ERROR(NumericError, f(Doubles{1, 0}), line(kCancelledLine), "element 1", "nan when interpreted");
  }
  EXPECT_TRUE(holds(w.get_value(), {2}));
}

TEST_P(DebugMode, FindsAnElementThatWasNeverWritten) {
  const auto forgetful = [calls = 0](const std::vector<Array>& /*in*/,
                                     const std::vector<Array>& out) mutable {
    if (calls++ > 0) *out[0].data<double>() = 1;
  };
  const Var y =
      sx::custom_op({.name = "forgetful", .results = {{DType::float64, {}}}, .host = forgetful}, {})[0];
  EXPECT_ERROR(NumericError, sx::function({}, y, {.flags = "mode=debug,device=cpu"})(), "forgetful",
               "nan when compiled");
}

TEST_P(DebugMode, AndTheNanGuardAcceptWhatStabilisingMends) {
  const Var x = sx::vector<double>("x"), y = log(1 + exp(x));
  for (const char* flags : {"mode=debug", "mode=nan_guard"}) {
    const sx::Outputs got = sx::function({x}, {y, grad(sum(y), x)}, {.flags = flags})(Doubles{1000});
    EXPECT_TRUE(holds(got[0], {1000}));
    EXPECT_TRUE(holds(got[1], {1}));
  }
}

TEST(NanGuard, LooksAtEachElementAndInsideLoops) {
  const sx::Flags guarded("mode=nan_guard");
  const Var x = sx::vector<double>("x");
  EXPECT_ERROR(NumericError, sx::function({x}, sqrt(x))(Doubles{kNan, 4, -1}), "sqrt",
               "NaN at element 2, from -1");
  EXPECT_ERROR(NumericError, sx::function({x}, sum(x))(Doubles{kInf, -kInf}), "sum", "NaN");
  EXPECT_TRUE(holds(sx::function({x}, softmax(x))(Doubles{-kInf, 0}), {0, 1}));
  const auto step = [](const Vars& s, const Var&) { return Vars{s[0] * s[0] + 1}; };
  const std::string where = line(__LINE__ - 1);
  EXPECT_ERROR(NumericError, sx::function({x}, sx::repeat(20, {x}, step))(Doubles{2}), where, "infinity");
}

}  // namespace
}  // namespace tests
