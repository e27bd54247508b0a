// Building graphs: handles, the small types around them, and mistakes caught before any call.
#include <gmock/gmock.h>

#include <sstream>
#include <unordered_map>

#include "support/backend.hpp"

namespace tests {
namespace {

template <class T>
concept MaxWithNumber = requires(const T& x) { max(x, 0); };
template <class T>
concept MinWithNumber = requires(const T& x) { min(x, 0.5); };
template <class T>
concept MaxOverAxis = requires(const T& x) {
  max(x, {0});
  max(x, 0, sx::keepdims);
};
template <class T>
concept Accumulates = requires(T&& total, const Var& x) { std::forward<T>(total) += x; };

static_assert(!std::constructible_from<bool, Var>, "a symbolic value cannot steer an if");
static_assert(std::is_assignable_v<Var&, Var> && !std::is_assignable_v<Var, Var>);
static_assert(Accumulates<Var&> && !Accumulates<Var> && !Accumulates<sx::Shared&>);
static_assert(MaxOverAxis<Var> && !MaxWithNumber<Var> && !MinWithNumber<Var>);
static_assert(!std::convertible_to<const char*, Var> && !std::convertible_to<Array, Var>);
static_assert(!std::convertible_to<Var, sx::Shared>, "only shared variables can be updated");
static_assert(!std::invocable<sx::Function, Var> && !std::invocable<sx::Function, std::string>);
static_assert(!std::copy_constructible<sx::Flags>);
static_assert(!std::constructible_from<Shape, Doubles> && !std::constructible_from<sx::Axes, double>);
static_assert(sx::dtype_of<long long> == DType::int64 && sx::dtype_of<unsigned short> == DType::uint16);
static_assert(std::derived_from<sx::ShapeError, sx::Error> &&
              std::derived_from<sx::Error, std::runtime_error>);

TEST(Shape, PrintsAsNumPyDoes) {
  EXPECT_EQ(to_string(Shape{}), "()");
  EXPECT_EQ(to_string(Shape{2}), "(2,)");
  std::ostringstream text;
  text << Shape{2, 3} << " " << DType::boolean << " " << DType::complex64 << " " << sx::Device::cpu() << " "
       << sx::Device::gpu(1);
  EXPECT_EQ(text.str(), "(2, 3) bool complex64 cpu gpu1");
}

TEST(Shape, ComesFromAnyListOfIntegers) {
  const std::array<std::uint8_t, 2> bytes{2, 3};
  EXPECT_EQ(Shape(bytes), Shape({bytes.size(), 3}));
  EXPECT_EQ(Shape(std::span(bytes)), Shape(std::vector<std::size_t>{2, 3}));
  EXPECT_NE(Shape({2, 3}), Shape({2, 3, 1}));
}

TEST(Shape, GrowsToAnyRank) {
  Shape shape;
  for (int extent = 0; extent < 7; ++extent) shape.push_back(extent);
  shape[1] = 9;
  EXPECT_THAT(shape, testing::ElementsAre(0, 9, 2, 3, 4, 5, 6));
}

TEST(Var, KnowsItsTypeAndName) {
  const Var x = sx::input(DType::int16, {sx::dynamic, 3}, "x");
  EXPECT_EQ(x.dtype(), DType::int16);
  EXPECT_EQ(x.rank(), 2);
  EXPECT_EQ(x.name(), "x");
  EXPECT_EQ(x.shape(0).dtype(), DType::int64);
  EXPECT_EQ(x.size().rank(), 0);
  EXPECT_EQ((x + sx::tensor<float>(4)).rank(), 4);
}

TEST(Var, NamingLabelsTheNodeItself) {
  const Var doubled = 2 * sx::vector<double>();
  EXPECT_TRUE(same(doubled.named("doubled"), doubled));
  EXPECT_EQ(doubled.name(), "doubled");
}

TEST(Var, KeysContainersByIdentity) {
  const Var x = sx::vector<double>("x");
  const Var first = x + 1, second = x + 1;
  EXPECT_FALSE(same(first, second));

  const std::map<Var, int> ordered{{first, 1}, {second, 2}, {first, 3}};
  const std::unordered_map<Var, int> hashed{{first, 1}, {second, 2}, {first, 3}};
  EXPECT_EQ(ordered.size(), 2U);
  EXPECT_EQ(hashed.size(), 2U);
  EXPECT_EQ(ordered.at(second), 2);
  EXPECT_EQ(hashed.at(second), 2);
  EXPECT_FALSE(ordered.contains(x) || hashed.contains(x));

  const auto a = sx::shared(1.0), b = sx::shared(1.0);
  EXPECT_EQ((std::map<sx::Shared, int>{{a, 1}, {b, 2}}.at(b)), 2);
  EXPECT_EQ((std::unordered_map<sx::Shared, int>{{a, 1}, {b, 2}}.at(b)), 2);
}

template <class T>
T polynomial(const T& x) {
  using std::sqrt;
  T total{};
  total += x * x;
  total -= 1;
  total *= sqrt(x);
  total /= 4;
  return total;
}

TEST(Var, StandsInForDoubleInATemplate) {
  const sx::Flags interpreted("mode=reference,device=cpu");
  const Var x = sx::scalar<double>("x");
  EXPECT_EQ(sx::function({x}, polynomial(x))(9.0).item<double>(), polynomial(9.0));
}

TEST(Var, AVeryDeepGraphIsBuiltAndDropped) {
  Var chain = sx::vector<double>("x");
  for (int i = 0; i < 300'000; ++i) chain = sin(chain);
  EXPECT_EQ(chain.rank(), 1);
}

TEST(BuildErrors, NameTheOperandsAndTheLine) {
  const Var speed = sx::vector<float>("speed"), mask = sx::vector<bool>("mask");
  const auto here = [](int line = __builtin_LINE()) { return "var_test.cpp:" + std::to_string(line); };
  EXPECT_ERROR(TypeError, speed & mask, "speed", "float32", here());
  EXPECT_ERROR(TypeError, -mask, "mask", "bool", here());
  EXPECT_ERROR(TypeError, erf(complex(speed, speed)), "erf", "complex64", here());
  EXPECT_ERROR(TypeError, sx::vector<std::int64_t>() | sx::vector<std::uint64_t>(), "uint64", here());
  EXPECT_ERROR(ValueError, pow(sx::vector<int>("count"), -1), "pow", here());
}

TEST(BuildErrors, FixedExtentsThatCannotBroadcast) {
  const Var grid = sx::input(DType::float64, {2, 3}, "grid"), pair = sx::input(DType::float64, {2}, "pair");
  EXPECT_ERROR(ShapeError, grid * pair, "grid", "(2, 3)", "pair", "(2,)", "var_test.cpp");
  EXPECT_ERROR(ShapeError, where(grid > 0, 1, pair), "(2, 3)", "(2,)", "var_test.cpp");
  EXPECT_ERROR(ShapeError, sum(exp(grid), 0) + pair, "(3,)", "(2,)");
  EXPECT_EQ((grid * expand_dims(pair, 1)).rank(), 2);
}

TEST(BuildErrors, ImpossibleInputs) {
  EXPECT_THROW(static_cast<void>(sx::tensor<float>(-1)), sx::Error);
  EXPECT_THROW(static_cast<void>(sx::input(DType::float32, {-2})), sx::Error);
}

}  // namespace
}  // namespace tests
