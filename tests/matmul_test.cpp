// Matrix products of small integers, which are exact in any order, against a triple loop.
#include <algorithm>

#include "runtime/cpu/threads.hpp"
#include "support/backend.hpp"

namespace tests {
namespace {

constexpr const char* kThisFile = "matmul_test.cpp";

/// The flat position in `operand` of the element that broadcasts to position `flat` of `whole`.
std::int64_t broadcast_position(std::int64_t flat, const Shape& whole, const Shape& operand) {
  std::int64_t position = 0, stride = 1;
  for (std::size_t back = 1; back <= operand.size(); ++back) {
    const std::int64_t extent = whole[whole.size() - back], own = operand[operand.size() - back];
    position += flat % extent % own * stride;
    flat /= extent;
    stride *= own;
  }
  return position;
}

Shape batch_of(const Shape& shape) {
  return Longs(shape.begin(), shape.end() - std::min<std::size_t>(2, shape.size()));
}

Array product_of(const Array& a, const Array& b, DType dtype) {
  const Shape left = a.shape(), right = b.shape();
  const std::int64_t rows = a.rank() > 1 ? left[left.size() - 2] : 1, inner = left[left.size() - 1];
  const std::int64_t columns = b.rank() > 1 ? right[right.size() - 1] : 1;
  const Shape batch = broadcast_shapes(batch_of(left), batch_of(right)).value_or(Shape{});
  const Numbers as = numbers_in(a), bs = numbers_in(b);
  Numbers values;
  for (std::int64_t item = 0; item < size_of(batch); ++item) {
    const std::int64_t a_start = broadcast_position(item, batch, batch_of(left)) * rows * inner;
    const std::int64_t b_start = broadcast_position(item, batch, batch_of(right)) * inner * columns;
    for (std::int64_t cell = 0; cell < rows * columns; ++cell) {
      Number& total = values.emplace_back(0);
      for (std::int64_t k = 0; k < inner; ++k) {
        total += as[a_start + cell / columns * inner + k] * bs[b_start + k * columns + cell % columns];
      }
    }
  }
  Shape shape = batch;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(columns);
  return make_array(dtype, shape, values);
}

Array product_of(const Array& a, const Array& b) { return product_of(a, b, a.dtype()); }

Array transposed(const Array& matrix) {
  return view_of(matrix, 0, {matrix.shape()[1], matrix.shape()[0]},
                 {matrix.strides()[1], matrix.strides()[0]});
}

/// alpha x + beta y, where y repeats to fill x.
Array combination(double alpha, const Array& x, double beta, const Array& y) {
  Doubles values = x.to_vector<double>();
  const Doubles addend = y.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = alpha * values[i] + beta * addend[i % addend.size()];
  return {values, x.shape()};
}

/// Multiplies consecutive pairs of operands, all in one function.
void check_products(const std::vector<Array>& operands) {
  sx::Vars inputs, outputs;
  for (const Array& operand : operands) inputs.push_back(sx::tensor(operand.dtype(), operand.rank()));
  for (std::size_t i = 0; i < inputs.size(); i += 2) outputs.push_back(matmul(inputs[i], inputs[i + 1]));
  const sx::Outputs results = sx::function(inputs, outputs).call(operands);
  for (std::size_t i = 0; i < operands.size(); i += 2) {
    const Array &a = operands[i], &b = operands[i + 1];
    EXPECT_TRUE(matches(results[i / 2], product_of(a, b, (inputs[i] * inputs[i + 1]).dtype())))
        << a.dtype() << " " << a.shape() << " with strides " << a.strides() << " by " << b.dtype() << " "
        << b.shape() << " with strides " << b.strides();
  }
}

void check_shapes(DType dtype, const std::vector<std::pair<Shape, Shape>>& shapes) {
  std::vector<Array> operands;
  for (const auto& [left, right] : shapes) {
    operands.insert(operands.end(), {small_integers(dtype, left, 1), small_integers(dtype, right, 2)});
  }
  check_products(operands);
}

SUITE_ON_EVERY_BACKEND(Matmul);

TEST_P(Matmul, EveryRankWhenSmall) {
  check_shapes(DType::float64, {{{3}, {3}},
                                {{2, 3}, {3}},
                                {{3}, {3, 4}},
                                {{2, 3}, {3, 4}},
                                {{5, 2, 3}, {3}},
                                {{3}, {5, 3, 4}},
                                {{5, 2, 3}, {3, 4}},
                                {{2, 3}, {5, 3, 4}},
                                {{2, 1, 2, 3}, {5, 3, 4}},
                                {{1, 1}, {1, 1}}});
}

TEST_P(Matmul, EveryRankWhenLarge) {
  for (const DType dtype : {DType::float32, DType::complex128}) {
    check_shapes(dtype, {{{5003}, {5003}},
                         {{131, 67}, {67}},
                         {{67}, {67, 131}},
                         {{41, 43}, {43, 47}},
                         {{3, 41, 43}, {43}},
                         {{43}, {3, 43, 47}},
                         {{3, 41, 43}, {43, 47}},
                         {{41, 43}, {3, 43, 47}},
                         {{3, 41, 43}, {3, 43, 47}},
                         {{2, 1, 41, 43}, {3, 43, 47}},
                         {{1, 41, 43}, {2, 43, 47}},
                         {{67, 1}, {1, 131}},
                         {{1, 67}, {67, 131}},
                         {{131, 67}, {67, 1}},
                         {{2, 3001}, {3001, 3}}});
  }
}

TEST_P(Matmul, FactorsThatOutgrowTheCache) {
  const sx::cpu::PretendedProcessor small({.cache_bytes = 256 << 10});
  for (const char* threads : {"threads=1", "threads=3"}) {
    const sx::Flags flags(threads);
    check_shapes(DType::float64, {{{311, 203}, {203, 171}}, {{271, 389}, {389, 99}}});
  }
}

TEST_P(Matmul, EveryDType) {
  for (const DType dtype : kDTypes)
    check_shapes(dtype, {{{2, 3}, {3, 4}}, {{41, 43}, {43, 47}}, {{67, 43}, {43}}});
}

TEST_P(Matmul, MixedDTypesArePromoted) {
  check_products({small_integers(DType::float32, {41, 43}), small_integers(DType::float64, {43, 47}),
                  small_integers(DType::boolean, {41, 43}), small_integers(DType::float32, {43, 47}),
                  small_integers(DType::complex64, {41, 43}), small_integers(DType::float32, {43}),
                  small_integers(DType::uint8, {5, 43}), small_integers(DType::int8, {43, 3})});
}

TEST_P(Matmul, EmptyExtents) {
  check_shapes(DType::float64, {{{0}, {0}},
                                {{50, 0}, {0, 60}},
                                {{50, 0}, {0}},
                                {{0, 50}, {50, 60}},
                                {{50, 60}, {60, 0}},
                                {{0, 50, 60}, {60, 50}}});
}

TEST_P(Matmul, StridedOperands) {
  const Array storage = small_integers(DType::float64, {20000}).to(sx::current_device());
  const Array plain = view_of(storage, 7, {45, 45}, {45, 1});
  std::vector<Array> operands;
  for (const Shape& strides : {Shape{1, 45}, Shape{50, 1}, Shape{1, 51}, Shape{100, 2}, Shape{-45, 1},
                               Shape{45, -1}, Shape{0, 1}, Shape{1, 0}, Shape{1, 1}}) {
    const Array strided = view_of(storage, 10001, {45, 45}, strides);
    operands.insert(operands.end(), {strided, plain, plain, strided});
  }
  for (const int stride : {3, -2, 0}) {
    const Array strided = view_of(storage, 10001, {45}, {stride});
    operands.insert(operands.end(), {plain, strided, strided, plain});
  }
  operands.insert(operands.end(), {view_of(storage, 9000, {3, 45, 45}, {-2025, 45, 1}), plain});
  operands.insert(operands.end(), {plain, view_of(storage, 0, {3, 45, 45}, {45, 135, 1})});
  check_products(operands);
}

TEST_P(Matmul, DotIsMatmulOrAPlainProduct) {
  const Var m = sx::matrix<double>("m"), v = sx::vector<double>("v"), s = sx::scalar<double>("s");
  const auto out = sx::function({m, v, s}, {dot(m, v), dot(v, v), dot(m, m.T()), dot(s, v), dot(m, 2)})(
      counting({2, 3}), Doubles{1, 0, -2}, 3);
  EXPECT_TRUE(matches(out[0], Doubles{-4, -7}));
  EXPECT_TRUE(matches(out[1], 5.0));
  EXPECT_TRUE(matches(out[2], Array(Doubles{5, 14, 14, 50}, {2, 2})));
  EXPECT_TRUE(matches(out[3], Doubles{3, 0, -6}));
  EXPECT_TRUE(matches(out[4], Array(Doubles{0, 2, 4, 6, 8, 10}, {2, 3})));
}

TEST_P(Matmul, ScalesTransposesAndAddends) {
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b"), c = sx::matrix<double>("c");
  const Var s = sx::scalar<double>("s"), v = sx::vector<double>("v");
  const Array as = small_integers(DType::float64, {64, 64}, 1),
              bs = small_integers(DType::float64, {64, 64}, 2);
  const Array cs = small_integers(DType::float64, {64, 64}, 3), vs = small_integers(DType::float64, {64}, 4);
  const auto out =
      sx::function({a, b, c, s, v},
                   {0.5 * matmul(a.T(), b) + c, c - s * matmul(a, b.T()), matmul(2 * a, b) + v,
                    matmul(b, a).T() - 3 * c, s * matmul(a, v) + v, matmul(c, c) + c})(as, bs, cs, 0.25, vs);
  EXPECT_TRUE(matches(out[0], combination(0.5, product_of(transposed(as), bs), 1, cs)));
  EXPECT_TRUE(matches(out[1], combination(-0.25, product_of(as, transposed(bs)), 1, cs)));
  EXPECT_TRUE(matches(out[2], combination(2, product_of(as, bs), 1, vs)));
  EXPECT_TRUE(matches(out[3], combination(1, product_of(transposed(as), transposed(bs)), -3, cs)));
  EXPECT_TRUE(matches(out[4], combination(0.25, product_of(as, vs), 1, vs)));
  EXPECT_TRUE(matches(out[5], combination(1, product_of(cs, cs), 1, cs)));
}

TEST_P(Matmul, NanComesThroughAZeroScale) {
  constexpr std::size_t kCells = std::size_t{64} * 64;
  const Var a = sx::matrix<double>("a"), c = sx::matrix<double>("c"), s = sx::scalar<double>("s");
  const Array ones(Doubles(kCells, 1), {64, 64}), nans(Doubles(kCells, kNan), {64, 64});
  for (const Var& scale : {s, Var(0.0)}) {
    EXPECT_TRUE(matches(sx::function({a, c, s}, scale * matmul(a, a) + c)(nans, ones, 0), nans));
    EXPECT_TRUE(matches(sx::function({a, c, s}, matmul(a, a) + scale * c)(ones, nans, 0), nans));
  }
}

TEST_P(Matmul, AScaledOperandDoesNotOverflow) {
  constexpr std::size_t kCells = std::size_t{64} * 64;
  const Var a = sx::matrix<float>("a");
  const Array huge(Floats(kCells, 0x1p70F), {64, 64});
  EXPECT_TRUE(holds(sx::function({a}, matmul(0x1p-80 * a, a))(huge), Floats(kCells, 0x1p66F)));
}

TEST_P(Matmul, AnInfiniteComplexAddendKeepsItsOtherPart) {
  constexpr std::size_t kCells = std::size_t{64} * 64;
  using Complexes = std::vector<std::complex<double>>;
  const Var a = sx::matrix<std::complex<double>>("a"), c = sx::matrix<std::complex<double>>("c");
  const Array ones(Complexes(kCells, 1), {64, 64}), addend(Complexes(kCells, {kInf, 2}), {64, 64});
  for (const std::complex<double> z :
       sx::function({a, c}, matmul(a, a) - c)(ones, addend).to_vector<std::complex<double>>()) {
    ASSERT_EQ(z, std::complex<double>(-kInf, -2));
  }
}

TEST_P(Matmul, AnUpdateMayReadItsOwnVariable) {
  const Array start = small_integers(DType::float64, {64, 64});
  const auto w = sx::shared(start, "w");
  sx::function({}, {}, {.updates = {{w, w - 0.5 * matmul(w, w.T())}}})();
  EXPECT_TRUE(matches(w.get_value(), combination(-0.5, product_of(start, transposed(start)), 1, start)));
}

TEST_P(Matmul, InnerExtentsDoNotBroadcast) {
  const Var x = sx::matrix<double>("features"), w = sx::matrix<double>("weights"), t = sx::tensor<double>(3);
  const auto f = sx::function({x, w}, matmul(x, w));
  EXPECT_ERROR(ShapeError, f(counting({150, 4}), counting({3, 100})), "matmul", "features", "weights",
               "(150, 4)", "(3, 100)", kThisFile);
  EXPECT_ERROR(ShapeError, f(counting({2, 1}), counting({3, 2})), "(2, 1)", "(3, 2)");
  EXPECT_ERROR(ShapeError, sx::function({t}, matmul(t, t.T()))(counting({2, 3, 3})), kThisFile);
}

SUITE_ON_COMPILED_BACKENDS(MatmulFolding);

TEST_P(MatmulFolding, ScalesAndTransposesCostNoLaunch) {
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b"), v = sx::vector<double>("v");
  const Array square = small_integers(DType::float64, {128, 128}).to(sx::current_device());
  const Array line = small_integers(DType::float64, {128}).to(sx::current_device());
  const auto launches_of = [&](const Var& output) {
    const auto f = sx::function({a, b, v}, output);
    return launches_in([&] { f(square, square, line); });
  };
  EXPECT_EQ(launches_of(matmul(a.T(), b.T())), 1);
  EXPECT_EQ(launches_of(0.5 * matmul(a, b)), 1);
  EXPECT_EQ(launches_of(-matmul(a, b)), 1);
  EXPECT_EQ(launches_of(2 * matmul(a.T(), v)), 1);
  // One launch fills the result with the addend, and the product accumulates into it.
  EXPECT_LE(launches_of(0.5 * matmul(a.T(), b) + b), 2);
  EXPECT_LE(launches_of(matmul(a, b) + matmul(b, a)), 2);
}

TEST_P(MatmulFolding, AGradientStepIsOneCallInPlace) {
  const Array start = small_integers(DType::float64, {300, 400}, 1);
  const Array left = small_integers(DType::float64, {300, 48}, 2).to(sx::current_device());
  const Array right = small_integers(DType::float64, {48, 400}, 3).to(sx::current_device());
  const auto w = sx::shared(start, "w");
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b"), rate = sx::scalar<double>("rate");
  const auto step = sx::function({a, b, rate}, {}, {.updates = {{w, w - rate * matmul(a, b)}}});
  step(left, right, 0.5);
  EXPECT_EQ(launches_in([&] { step(left, right, 0.25); }), 1);
  EXPECT_LT(extra_bytes_in([&] { step(left, right, 0.25); }), start.size() * 8 / 2);
  EXPECT_TRUE(matches(w.get_value(), combination(-1, product_of(left, right), 1, start)));
}

TEST(MatmulErrors, AreRaisedOnTheBuildingLine) {
  const Var x = sx::input(DType::float64, {150, 4}, "features"),
            w = sx::input(DType::float64, {3, 100}, "weights");
  EXPECT_ERROR(ShapeError, matmul(x, w), "matmul", "features", "(150, 4)", "weights", "(3, 100)", kThisFile);
  EXPECT_ERROR(TypeError, matmul(x, sx::scalar<double>("rate")), "matmul", "rate", kThisFile);
}

}  // namespace
}  // namespace tests
