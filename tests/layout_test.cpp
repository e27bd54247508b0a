// Creating arrays in a graph, and viewing them under other shapes.
#include "support/backend.hpp"

namespace tests {
namespace {

constexpr const char* kThisFile = "layout_test.cpp";

SUITE_ON_EVERY_BACKEND(Create);

TEST_P(Create, FillsFixedShapes) {
  const auto out =
      sx::eval({sx::zeros({2, 3}), sx::ones({2}, DType::int8), sx::full({1, 2}, 2.5),
                sx::full(Shape{3}, sx::constant(1.5F)), sx::zeros({}), sx::ones({0, 4}),
                sx::ones(std::vector<int>{2, 1}, DType::complex64), sx::full({2}, 7), sx::full({2}, true)});
  EXPECT_TRUE(matches(out[0], Array(Doubles(6, 0), {2, 3})));
  EXPECT_TRUE(matches(out[1], std::vector<std::int8_t>{1, 1}));
  EXPECT_TRUE(matches(out[2], Array(Doubles{2.5, 2.5}, {1, 2})));
  EXPECT_TRUE(matches(out[3], Floats(3, 1.5F)));
  EXPECT_TRUE(matches(out[4], 0.0));
  EXPECT_TRUE(matches(out[5], counting({0, 4})));
  EXPECT_TRUE(matches(out[6], make_array(DType::complex64, {2, 1}, {1, 1})));
  EXPECT_TRUE(matches(out[7], Longs{7, 7}));
  EXPECT_TRUE(matches(out[8], std::vector<bool>{true, true}));
}

TEST_P(Create, ExtentsComeFromShapesAndScalarInputs) {
  const Var m = sx::matrix<float>("m"), n = sx::scalar<int>("n"), value = sx::scalar<double>("value");
  const auto f =
      sx::function({m, n, value}, {sx::zeros({m.shape(-1), n + 1}), sx::full({n * m.shape(0)}, value),
                                   ones_like(m), zeros_like(m > 0), sx::arange(m.size()), m.shape(0),
                                   sx::ones({floor_divide(n, 2), minimum(n, 2)})});
  for (const int count : {3, 0, 10}) {
    const auto out = f(counting({2, 3}, DType::float32), count, 1.5);
    EXPECT_TRUE(matches(out[0], Array::zeros({3, count + 1}, DType::float64)));
    EXPECT_TRUE(matches(out[1], Doubles(std::size_t{2} * count, 1.5)));
    EXPECT_TRUE(matches(out[2], Array(Floats(6, 1), {2, 3})));
    EXPECT_TRUE(matches(out[3], Array::zeros({2, 3}, DType::boolean)));
    EXPECT_TRUE(matches(out[4], counting({6}, DType::int64)));
    EXPECT_TRUE(matches(out[5], 2));
    EXPECT_EQ(out[6].shape(), Shape({count / 2, std::min(count, 2)}));
  }
  EXPECT_THROW(f(counting({2, 3}, DType::float32), -2, 1.5), sx::Error);
}

TEST_P(Create, Ranges) {
  const auto out =
      sx::eval({sx::arange(4), sx::arange(2, 9, 3), sx::arange(5, 0, -2), sx::arange(3, 1),
                sx::arange(0.0, 1.0, 0.25), sx::linspace(0, 1, 5), sx::linspace(2, 3, 1),
                sx::linspace(2, 3, 0), sx::linspace(1, -1, 3, DType::float32), sx::linspace(0.1, 0.7, 50)});
  EXPECT_TRUE(matches(out[0], Longs{0, 1, 2, 3}));
  EXPECT_TRUE(matches(out[1], Longs{2, 5, 8}));
  EXPECT_TRUE(matches(out[2], Longs{5, 3, 1}));
  EXPECT_TRUE(matches(out[3], Longs{}));
  EXPECT_TRUE(matches(out[4], Doubles{0, 0.25, 0.5, 0.75}));
  EXPECT_TRUE(matches(out[5], Doubles{0, 0.25, 0.5, 0.75, 1}));
  EXPECT_TRUE(matches(out[6], Doubles{2}));
  EXPECT_TRUE(matches(out[7], Doubles{}));
  EXPECT_TRUE(matches(out[8], Floats{1, 0, -1}));
  EXPECT_EQ(out[9].to_vector<double>().front(), 0.1);
  EXPECT_EQ(out[9].to_vector<double>().back(), 0.7);
}

TEST_P(Create, RangesRoundAsNumPysDo) {
  const auto out = sx::eval({sx::arange(0.0F, 1.0F, 0.01F), sx::arange(0.0F, 0.3F, 0.1F),
                             sx::arange(1.0F, 3e7F).size(), sx::linspace(-1, 1, 7)(3),
                             sx::linspace(100, 0, 31, DType::int64)(sx::slice(0, sx::none, 3))});
  EXPECT_EQ(out[0].size(), 100);
  EXPECT_TRUE(matches(out[1], Floats{0, 0.1F, 0.2F}));
  EXPECT_TRUE(holds(out[2], {29'999'999}));
  EXPECT_TRUE(holds(out[3], {0}));
  EXPECT_TRUE(matches(out[4], Longs{100, 90, 80, 70, 60, 50, 40, 30, 20, 10, 0}));
  EXPECT_THROW(sx::eval(sx::arange(0.0, kNan)), sx::Error);
}

TEST_P(Create, RangesOfRunTimeLength) {
  const Var start = sx::scalar<std::int64_t>(), stop = sx::scalar<std::int64_t>(),
            step = sx::scalar<std::int64_t>();
  const auto range = sx::function({start, stop, step}, arange(start, stop, step));
  EXPECT_TRUE(matches(range(1, 8, 3), Longs{1, 4, 7}));
  EXPECT_TRUE(matches(range(1, -4, -2), Longs{1, -1, -3}));
  EXPECT_TRUE(matches(range(1, 8, -1), Longs{}));
  EXPECT_THROW(range(1, 8, 0), sx::Error);

  const Var last = sx::scalar<double>(), count = sx::scalar<int>();
  const auto points = sx::function({last, count}, linspace(0, last, count));
  EXPECT_TRUE(matches(points(3.0, 4), Doubles{0, 1, 2, 3}));
  EXPECT_TRUE(matches(points(3.0, 1), Doubles{0}));
}

TEST_P(Create, EyeAndOneHot) {
  const Var n = sx::scalar<int>("n"), labels = sx::vector<int>("labels");
  const auto out =
      sx::function({n, labels}, {eye(n), sx::eye(2, DType::boolean), one_hot(labels, n),
                                 one_hot(labels, 2, DType::uint8)})(3, std::vector<int>{2, -1, 0, 3});
  EXPECT_TRUE(matches(out[0], Array(Doubles{1, 0, 0, 0, 1, 0, 0, 0, 1}, {3, 3})));
  EXPECT_TRUE(matches(out[1], make_array(DType::boolean, {2, 2}, {1, 0, 0, 1})));
  EXPECT_TRUE(matches(out[2], Array(Doubles{0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0}, {4, 3})));
  EXPECT_TRUE(matches(out[3], make_array(DType::uint8, {4, 2}, {0, 0, 0, 0, 1, 0, 0, 0})));
}

TEST_P(Create, ConstantsAreCopied) {
  Doubles small{1, 2, 3}, large(5000, 2);
  const Var a = sx::constant(Array::view(small.data(), {3})),
            b = sx::constant(Array::view(large.data(), {5000}));
  small[0] = large[0] = -1;
  const auto out = sx::eval({a + 1, sum(b), b});
  EXPECT_TRUE(holds(out[0], {2, 3, 4}));
  EXPECT_TRUE(holds(out[1], {10000}));
  EXPECT_TRUE(holds(out[2], Doubles(5000, 2)));
}

TEST(CreateTypes, AnOmittedDTypeIsFloatX) {
  const sx::Flags single("floatX=float32");
  for (const Var& made : {sx::zeros({2}), sx::ones({2}), sx::eye(2), sx::linspace(0, 1, 3), sx::scalar(),
                          sx::vector(), sx::matrix(), one_hot(sx::vector<int>(), 3)}) {
    EXPECT_EQ(made.dtype(), DType::float32);
  }
}

TEST(CreateErrors, ExtentsAreIntegerScalarsThatDependOnNoData) {
  const Var counts = sx::vector<std::int64_t>("counts");
  EXPECT_ERROR(ValueError, sx::zeros({sum(counts)}), kThisFile);
  EXPECT_ERROR(ValueError, arange(max(counts)), kThisFile);
  EXPECT_ERROR(ValueError, reshape(counts, {sum(counts), -1}), kThisFile);
  EXPECT_ERROR(TypeError, sx::zeros({sx::scalar<double>("width")}), kThisFile);
  EXPECT_ERROR(TypeError, sx::ones({counts}), kThisFile);
  EXPECT_THROW(static_cast<void>(sx::zeros({-2})), sx::Error);
}

SUITE_ON_EVERY_BACKEND(Layout);

TEST_P(Layout, ReshapeKeepsRowMajorOrder) {
  const Var m = sx::matrix<double>("m");
  const auto out = sx::function(
      {m}, {reshape(m, {3, 2}), reshape(m, {-1, 1, 2}), reshape(m, {m.shape(1), m.shape(0)}),
            reshape(m, Shape{6}), flatten(m), flatten(m.T()), reshape(m.T(), {2, 3}).T(),
            reshape(sum(m), {1, 1}), reshape(sum(m, {0, 1}, sx::keepdims), {})})(counting({2, 3}));
  EXPECT_TRUE(matches(out[0], counting({3, 2})));
  EXPECT_TRUE(matches(out[1], counting({3, 1, 2})));
  EXPECT_TRUE(matches(out[2], counting({3, 2})));
  EXPECT_TRUE(matches(out[3], counting({6})));
  EXPECT_TRUE(matches(out[4], counting({6})));
  EXPECT_TRUE(matches(out[5], Doubles{0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(matches(out[6], Array(Doubles{0, 4, 3, 2, 1, 5}, {3, 2})));
  EXPECT_TRUE(matches(out[7], Array(Doubles{15}, {1, 1})));
  EXPECT_TRUE(matches(out[8], 15.0));
}

TEST_P(Layout, TransposePermutesAxes) {
  const Var t = sx::tensor<double>(3, "t");
  const auto f = sx::function({t}, {transpose(t), transpose(t, {1, 2, 0}), transpose(t, {0, -1, 1}) + 0.0});
  for (const Shape& shape : {Shape{2, 3, 4}, Shape{3, 67, 45}, Shape{5, 0, 2}}) {
    const Array values = counting(shape);
    const std::int64_t a = shape[0], b = shape[1], c = shape[2];
    const auto out = f(values);
    EXPECT_TRUE(matches(out[0], view_of(values, 0, {c, b, a}, {1, c, b * c})));
    EXPECT_TRUE(matches(out[1], view_of(values, 0, {b, c, a}, {c, 1, b * c})));
    EXPECT_TRUE(matches(out[2], view_of(values, 0, {a, c, b}, {b * c, 1, c})));
  }
}

TEST_P(Layout, AxesOfOneComeAndGo) {
  const Var m = sx::matrix<double>("m");
  const auto out =
      sx::function({m}, {expand_dims(m, 0), expand_dims(m, -1), squeeze(m, 1), squeeze(m.T(), -2),
                         broadcast_to(m, {2, 3, 2}), broadcast_to(m, {m.shape(0), 0})})(counting({3, 1}));
  EXPECT_TRUE(matches(out[0], counting({1, 3, 1})));
  EXPECT_TRUE(matches(out[1], counting({3, 1, 1})));
  EXPECT_TRUE(matches(out[2], counting({3})));
  EXPECT_TRUE(matches(out[3], counting({3})));
  EXPECT_TRUE(matches(out[4], Array(Doubles{0, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 2}, {2, 3, 2})));
  EXPECT_TRUE(matches(out[5], counting({3, 0})));
}

TEST_P(Layout, HighRanksAreOrdinary) {
  const Shape shape{2, 1, 3, 2, 1, 2, 3, 2};
  const Var t = sx::tensor<double>(8, "t");
  const Array values = counting(shape);
  const Array reversed = view_of(values, 0, {2, 3, 2, 1, 2, 3, 1, 2}, {1, 2, 6, 12, 12, 24, 72, 72});
  EXPECT_TRUE(matches(sx::function({t}, t.T())(values), reversed));
}

TEST_P(Layout, ExtentsAreCheckedAtTheCall) {
  const Var m = sx::matrix<double>("grid");
  const Array values = counting({2, 3});
  EXPECT_ERROR(ShapeError, sx::function({m}, reshape(m, {4, 2}))(values), "reshape", "grid", "(2, 3)",
               kThisFile);
  EXPECT_ERROR(ShapeError, sx::function({m}, reshape(m, {4, -1}))(values), "(2, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, sx::function({m}, squeeze(m, 0))(values), "(2, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, sx::function({m}, broadcast_to(m, {2, 4}))(values), "(2, 3)", "(2, 4)", kThisFile);
  EXPECT_ERROR(ShapeError, sx::function({m}, broadcast_to(m, {1, 3}))(values), "(2, 3)", kThisFile);
}

TEST_P(Layout, ShapeChecksOutliveTheirNodes) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  const Doubles two(2), three(3);
  EXPECT_ERROR(ShapeError, sx::function({x, y}, (x + y).shape(0))(two, three), "(2,)", "(3,)");
  EXPECT_ERROR(ShapeError, sx::function({x, y}, zeros_like(x * y))(two, three), "(2,)", "(3,)");
  EXPECT_ERROR(ShapeError, sx::function({x}, flatten(reshape(x, {2, -1})))(three), "(3,)");
}

TEST(LayoutErrors, FixedExtentsAreCheckedOnTheBuildingLine) {
  const Var m = sx::input(DType::float64, {2, 3}, "grid");
  EXPECT_ERROR(ShapeError, reshape(m, {4, 2}), "grid", "(2, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, squeeze(m, 0), "(2, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, broadcast_to(m, {2, 4}), "(2, 3)", kThisFile);
  EXPECT_THROW(static_cast<void>(reshape(m, {-1, -1})), sx::Error);
}

TEST(LayoutErrors, AxesAreChecked) {
  const Var m = sx::matrix<double>("grid");
  EXPECT_ERROR(ValueError, transpose(m, {0, 0}), kThisFile);
  EXPECT_ERROR(ValueError, transpose(m, {0, 2}), kThisFile);
  EXPECT_ERROR(ValueError, expand_dims(m, 3), kThisFile);
  EXPECT_ERROR(ValueError, expand_dims(m, -4), kThisFile);
  EXPECT_ERROR(ValueError, squeeze(m, 2), kThisFile);
  EXPECT_ERROR(ValueError, m.shape(2), kThisFile);
  EXPECT_ERROR(TypeError, broadcast_to(m, {3}), kThisFile);
}

}  // namespace
}  // namespace tests
