// Every rewrite fires where it should, and keeps each bit of the result.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <set>

#include "graph/rewrite/rule.hpp"
#include "support/backend.hpp"

namespace tests {
namespace {

using sx::Var;
using testing::HasSubstr;
using testing::Not;

SUITE_ON_COMPILED_BACKENDS(Rewrites);

struct Examples {
  Var x = sx::matrix<double>("x");
  Var y = sx::vector<double>("y");
  Var i = sx::vector<int>("i");
  Var fixed = sx::input(sx::DType::float64, {2});
  std::vector<std::pair<std::string, Var>> by_rule{
      {"fixed_extent", fixed.shape(0)},
      {"permute_in_order", transpose(x, {0, 1})},
      {"permute_twice", squeeze(expand_dims(x.T(), 0), 0)},
      {"reshape_twice", reshape(flatten(x), {1, -1})},
      {"widen_and_back", cast(cast(i, sx::DType::float64), sx::DType::int32)},
      {"constant_condition", where(true, y, 2.0)},
      {"times_one", 1 * y},
      {"over_one", y / 1},
      {"plus_zero", y + -0.0},
      {"minus_zero", y - 0},
      {"times_minus_one", y * -1},
      {"negate_twice", -(-y)},
      {"plus_negated", -y + x},
      {"minus_negated", x - -y},
      {"times_both_negated", -x * -y},
      {"abs_twice", abs(abs(i))},
      {"abs_of_negated", abs(-y)},
      {"not_twice", !!(y > 0)},
      {"where_not", where(!(y > 0), x, y)},
      {"minimum_with_itself", minimum(y, y)},
      {"maximum_with_itself", maximum(y, y)},
      {"divide_by_power_of_two", y / -8},
      {"power_one", pow(y, 1)},
      {"power_two", pow(y, 2)},
      {"power_minus_one", pow(y, -1)},
      {"integer_times_zero", 0 * i},
      {"integer_minus_itself", i - i},  // NOLINT(misc-redundant-expression)
  };

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> awkward{0.0, -0.0, kInfinity, -kInfinity, NAN, 5e-324, -3, 0x1p1023};
  sx::Array column{awkward, {awkward.size(), 1}};
  std::vector<int> integers{0, -1, 7, std::numeric_limits<int>::min()};
  std::vector<double> pair{1, 2};

  sx::Function compile(const sx::Vars& outputs, const std::string& flags = "") const {
    return sx::function({x, y, i, fixed}, outputs, {.flags = flags});
  }
  std::string explain(const Var& output, const std::string& flags = "") const {
    return compile({output}, flags).explain(column, awkward, integers, pair);
  }
};

TEST(RewriteRules, EachHasAnExampleOnWhichItFires) {
  const Examples examples;
  std::set<std::string> covered;
  for (const auto& [name, output] : examples.by_rule) {
    EXPECT_THAT(examples.explain(output), HasSubstr(" " + name + " x"));
    covered.insert(name);
  }
  for (const sx::Rule& rule : sx::canonical_rules())
    EXPECT_TRUE(covered.contains(std::string(rule.name))) << rule.name;
}

TEST(RewriteRules, FlagsHoldThemBack) {
  const Examples e;
  EXPECT_THAT(e.explain(e.x * e.y + 1), HasSubstr("fma x1"));
  EXPECT_THAT(e.explain(e.x * e.y + 1, "math=strict"), Not(HasSubstr("fma")));
  EXPECT_THAT(e.explain(-(-(e.y * 1)), "max_rewrites=1"), HasSubstr("Rewrites: times_one x1\n"));
  EXPECT_THAT(e.explain(e.y + 0.0), HasSubstr("Rewrites: none"));
  EXPECT_THAT(e.explain(e.y * exp(sx::constant(2.0))), HasSubstr("fold_constants x1"));
}

TEST_P(Rewrites, KeepEveryBitOnAwkwardValues) {
  const Examples e;
  sx::Vars outputs;
  for (const auto& [name, output] : e.by_rule) outputs.push_back(output);
  const sx::Outputs got = e.compile(outputs)(e.column, e.awkward, e.integers, e.pair);
  const sx::Outputs wanted = e.compile(outputs, "mode=reference")(e.column, e.awkward, e.integers, e.pair);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    SCOPED_TRACE(e.by_rule[k].first);
    ASSERT_EQ(got[k].shape(), wanted[k].shape());
    const auto a = got[k].to_vector<double>();
    const auto b = wanted[k].to_vector<double>();
    for (std::size_t n = 0; n < a.size(); ++n) {
      const bool same =
          std::isnan(b[n]) ? std::isnan(a[n]) : a[n] == b[n] && std::signbit(a[n]) == std::signbit(b[n]);
      EXPECT_TRUE(same) << "element " << n << " is " << a[n] << ", not " << b[n];
    }
  }
}

}  // namespace
}  // namespace tests
