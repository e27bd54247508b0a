// Every rewrite fires where it should, at the level that allows it, and keeps what that level promises.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/rewrite/rule.hpp"
#include "support/backend.hpp"
#include "support/rewrite_examples.hpp"

namespace tests {
namespace {

using Examples = std::vector<RewriteExamples::Example>;
using testing::HasSubstr;
using testing::Not;

std::string rules_fired(const RewriteExamples& e, const Var& formula, const std::string& flags) {
  const std::vector<Array> arguments = e.arguments_for({1, 2, 3});
  const std::string text =
      e.compile({{"", formula}}, flags).explain(arguments[0], arguments[1], arguments[2]);
  const std::size_t start = text.find("Rewrites:");
  return text.substr(start, text.find('\n', start) - start);
}

TEST(RewriteRules, EachHasAnExampleOnWhichItFires) {
  const RewriteExamples e(DType::float64);
  std::set<std::string> covered;
  const auto check = [&](const Examples& examples, const std::string& level, const std::string& level_below) {
    for (const auto& [rule, formula] : examples) {
      EXPECT_THAT(rules_fired(e, formula, level), HasSubstr(" " + rule + " x"));
      EXPECT_THAT(rules_fired(e, formula, level_below), Not(HasSubstr(" " + rule + " x")));
      covered.insert(rule);
    }
  };
  check(e.strict, "math=strict", "max_rewrites=0");
  check(e.stable, "math=stable", "math=strict");
  check(e.fast, "math=fast", "math=stable");
  for (const auto* rules :
       {&sx::algebraic_rules(), &sx::layout_rules(), &sx::stabilizing_rules(), &sx::specializing_rules()}) {
    for (const sx::Rule& rule : *rules) EXPECT_TRUE(covered.contains(std::string(rule.name))) << rule.name;
  }
}

TEST(RewriteRules, FlagsHoldThemBack) {
  const RewriteExamples e(DType::float64);
  EXPECT_EQ(rules_fired(e, -(-(e.y * 1)), "max_rewrites=1"), "Rewrites: times_one x1");
  EXPECT_EQ(rules_fired(e, -(-(e.y * 1)), "mode=fast_compile"), "Rewrites: none");
  EXPECT_EQ(rules_fired(e, e.y + 0.0, ""), "Rewrites: none");
}

TEST(RewriteRules, ASumThatDoesNotLineUpIsNoSoftmax) {
  const RewriteExamples e(DType::float64);
  const Var weights = exp(e.x + e.y);
  EXPECT_THAT(rules_fired(e, weights / sum(weights, 1), ""), Not(HasSubstr("softmax")));
  EXPECT_THAT(rules_fired(e, weights / reshape(sum(weights, 1), {-1, 1}), ""), HasSubstr(" softmax x1"));
}

TEST(RewriteRules, SumsAndProductsInAnyOrderMerge) {
  const Var a = sx::vector<double>("a"), b = sx::vector<double>("b"), c = sx::vector<double>("c");
  const Doubles some{1, 2};
  const std::string text =
      sx::function({a, b, c}, sin(a + b * c * a + c) - sin(c + (a * b * c + a)), {.flags = "math=fast"})
          .explain(some, some, some);
  EXPECT_THAT(text, Not(HasSubstr("= sin")));
}

/// `is_right(got, wanted)` judges each element, against the interpreter on the formula as it was written.
template <class F>
void compare(const RewriteExamples& e, const Examples& examples, const std::string& level,
             const std::vector<Doubles>& inputs, F is_right) {
  const sx::Function optimised = e.compile(examples, level);
  const sx::Function written = e.compile(examples, "mode=reference");
  for (const Doubles& values : inputs) {
    const sx::Outputs got = optimised.call(e.arguments_for(values));
    const sx::Outputs wanted = written.call(e.arguments_for(values));
    const bool has_infinity =
        std::any_of(values.begin(), values.end(), [](double v) { return std::isinf(v); });
    for (std::size_t k = 0; k < examples.size(); ++k) {
      SCOPED_TRACE(examples[k].rule + " on " + to_string(e.y.dtype()) + " " + testing::PrintToString(values));
      ASSERT_EQ(got[k].shape(), wanted[k].shape());
      ASSERT_EQ(got[k].dtype(), wanted[k].dtype());
      const Doubles a = got[k].to_vector<double>(), b = wanted[k].to_vector<double>();
      // As written, a formula may divide one infinity by another, where its stable form need not.
      const bool undefined = has_infinity && level == "math=stable" &&
                             std::any_of(b.begin(), b.end(), [](double v) { return std::isnan(v); });
      for (std::size_t n = 0; n < a.size() && !undefined; ++n)
        EXPECT_TRUE(is_right(a[n], b[n])) << "element " << n << " is " << a[n] << ", not " << b[n];
    }
  }
}

/// The formulas as written lose a few digits to cancellation.
bool is_close(double got, double wanted) {
  if (!std::isfinite(wanted)) return std::isnan(wanted) ? std::isnan(got) : got == wanted;
  return std::abs(got - wanted) <= 1e-13 * std::max(1.0, std::abs(wanted));
}

SUITE_ON_COMPILED_BACKENDS(Rewrites);

TEST_P(Rewrites, StrictOnesKeepEveryBit) {
  const std::vector<Doubles> inputs{{}, {-0.0}, {kNan}, {0.0, -0.0, kInf, -kInf, kNan, 5e-324, -3, 0x1p1023}};
  for (const DType dtype : {DType::float64, DType::int32}) {
    const RewriteExamples e(dtype);
    compare(e, e.strict, "math=strict", inputs, [](double a, double b) {
      return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
    });
  }
}

TEST_P(Rewrites, StableOnesKeepValuesAndLetNanThrough) {
  std::vector<Doubles> finite{{}, {0.0}, {-0.0}, {0.0, 0.5, -1}, {-0.0, 1, 1.5}};
  const RewriteExamples integers(DType::int32), reals(DType::float64);
  compare(integers, integers.stable, "math=stable", finite, is_close);
  for (const double special : {kInf, -kInf, kNan})
    finite.insert(finite.end(), {{special}, {special, 0.5, -1}});
  compare(reals, reals.stable, "math=stable", finite, is_close);
}

TEST_P(Rewrites, FastOnesKeepFiniteValues) {
  for (const DType dtype : {DType::float64, DType::int32}) {
    const RewriteExamples e(dtype);
    compare(e, e.fast, "math=fast", {{}, {2}, {0.0}, {1, 2.5, 7}, {0.0, kInf, kNan}},
            [](double a, double b) { return !std::isfinite(b) || is_close(a, b); });
  }
}

}  // namespace
}  // namespace tests
