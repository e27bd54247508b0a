// Graphs as formulas and for Graphviz.
#include <gmock/gmock.h>

#include <sstream>

#include "support/arrays.hpp"

namespace tests {
namespace {

using sx::all, sx::newaxis, sx::none, sx::slice;
using testing::HasSubstr;

/// The formula must print as it stands in this file.
#define EXPECT_AS_WRITTEN(...) EXPECT_EQ(to_string(__VA_ARGS__), #__VA_ARGS__)

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

class Formula : public testing::Test {
 public:
  const Var a = sx::scalar<double>("a"), x = sx::vector<double>("x"), y = sx::vector<float>("y");
  const Var m = sx::matrix<double>("m"), i = sx::vector<int>("i");
};

TEST_F(Formula, ParenthesesAppearWhereTheyMatter) {
  EXPECT_AS_WRITTEN(a * x + y);
  EXPECT_AS_WRITTEN(a * (x + y) / (x * a));
  EXPECT_AS_WRITTEN(x - (y - a) - a);
  EXPECT_AS_WRITTEN(-(x + 0.1) * -y);
  EXPECT_AS_WRITTEN(-(-x));
  EXPECT_AS_WRITTEN(where((x > 0) & (y + 1 <= a), pow(x, -2), 0.5));
}

TEST_F(Formula, ReductionsViewsAndIndices) {
  EXPECT_AS_WRITTEN(sum(square(matmul(m.T(), x) - y)));
  EXPECT_AS_WRITTEN(argmax(m, 1) + cumsum(m, 0) * softmax(x));
  EXPECT_AS_WRITTEN(x(slice(1, none)) - x(slice(none, none, -2)) + x(-1));
  EXPECT_AS_WRITTEN((x + y)(all, newaxis) * m(all, 0));
  EXPECT_AS_WRITTEN(m(i, slice(2, 5)));
  EXPECT_AS_WRITTEN(x.at(i).add(y));
  EXPECT_AS_WRITTEN(any_of(m > 0, 1));
  EXPECT_EQ(to_string(x(i, newaxis)), "x(i(all, newaxis))");
  EXPECT_THAT(to_string(diagonal(m)), HasSubstr("arange(m.shape(1))("));
  EXPECT_AS_WRITTEN(reshape(m, {x.shape(0), -1}));
}

TEST_F(Formula, NamesStandForTheirNodes) {
  const Var hidden = tanh(a * x).named("hidden");
  EXPECT_AS_WRITTEN(hidden + 1);
  EXPECT_EQ(to_string(hidden), "tanh(a * x)");
  std::ostringstream stream;
  stream << x << "; " << grad(sum(sin(x)), x);
  EXPECT_THAT(stream.str(), testing::AllOf(testing::StartsWith("x; "), HasSubstr("cos(x)")));
}

TEST_F(Formula, TheTextGrowsInProportionToTheGraph) {
  Var doubling = x, deep = x;
  for (int k = 0; k < 200; ++k) doubling = doubling * doubling + 1;
  for (int k = 0; k < 100'000; ++k) deep = sin(deep);
  EXPECT_THAT(to_string(doubling), testing::StartsWith("t1 = "));
  EXPECT_LT(to_string(doubling).size(), 200U * 40);
  EXPECT_EQ(occurrences(to_string(deep), "sin("), 100'000);
}

TEST(Dot, HasEachNodeOnceAndQuotesNames) {
  const Var x = sx::vector<double>("a \"quoted\" \\name"), e = exp(x);
  const std::string text = sx::to_dot({e / sum(e), e});
  EXPECT_THAT(text, testing::StartsWith("digraph"));
  EXPECT_THAT(text, HasSubstr(R"(a \"quoted\" \\name)"));
  EXPECT_EQ(occurrences(text, "label="), 4);
  EXPECT_EQ(occurrences(text, " -> "), 4);
}

TEST(Dot, TheFusedGraphHasAClusterForEachKernel) {
  const Var m = sx::matrix<double>("weights");
  const Array big = Array::zeros({600, 600}, sx::DType::float64);
  for (const char* device : {"device=cpu", "device=gpu"}) {
    EXPECT_EQ(occurrences(sx::function({m}, softmax(m), {.flags = device}).to_dot(big), "subgraph cluster"),
              1);
    const std::string text = sx::function({m}, tanh(matmul(exp(m), m)), {.flags = device}).to_dot(big);
    EXPECT_EQ(occurrences(text, "subgraph cluster"), 3);
    EXPECT_EQ(occurrences(text, "BLAS"), 1);
    EXPECT_EQ(occurrences(text, "weights"), 1);
  }
}

}  // namespace
}  // namespace tests
