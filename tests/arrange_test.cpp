// Padding, rolling, joining, tiling, taking, diagonals and triangles.
#include <algorithm>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/positions.hpp"

namespace tests {
namespace {

using sx::Edge;
using sx::none;
using sx::slice;
using Widths = std::vector<std::array<std::int64_t, 2>>;

constexpr const char* kThisFile = "arrange_test.cpp";
constexpr std::array kEdges{Edge::zero, Edge::nearest, Edge::reflect, Edge::wrap};

/// 1, 2, 3, ..., so that no element looks like padding.
Array from_one(const Shape& shape, DType dtype = DType::float64) {
  return tabulated(dtype, shape, [](std::int64_t i) { return i + 1; });
}

std::int64_t source_of(std::int64_t position, std::int64_t extent, Edge edge) {
  while (position < 0 || position >= extent) {
    if (edge == Edge::zero) return kNowhere;
    if (edge == Edge::nearest || extent == 1) return position < 0 ? 0 : extent - 1;
    if (edge == Edge::reflect) position = position < 0 ? -position : 2 * (extent - 1) - position;
    if (edge == Edge::wrap) position += position < 0 ? extent : -extent;
  }
  return position;
}

Array padded(Array x, const Widths& widths, Edge edge) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    Longs sources;
    for (std::int64_t i = -widths[axis][0]; i < extent + widths[axis][1]; ++i) {
      sources.push_back(source_of(i, extent, edge));
    }
    x = picked_along(x, axis, sources);
  }
  return x;
}

Array rolled(const Array& x, std::int64_t shift, int axis) {
  const std::int64_t extent = AxisSplit(x.shape(), axis).extent;
  Longs sources;
  for (std::int64_t i = 0; i < extent; ++i) sources.push_back((i - shift % extent) % extent);
  return picked_along(x, axis, sources);
}

Array joined(const std::vector<Array>& parts, int axis) {
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  for (const Array& part : parts) shape[axis] += part.shape()[axis];
  Array whole = Array::zeros(shape, parts[0].dtype());
  std::int64_t start = 0;
  for (const Array& part : parts) {
    const std::int64_t stop = start + part.shape()[axis];
    whole =
        written(whole, positions_along(shape, axis, slice_positions(stop, start, stop)), Write::set, part);
    start = stop;
  }
  return whole;
}

SUITE_ON_EVERY_BACKEND(Arrange);

TEST_P(Arrange, PadsAVectorBeyondItsLength) {
  const Var x = sx::vector<double>("x");
  sx::Vars results;
  for (const Edge edge : kEdges) results.push_back(pad(x, Widths{{7, 5}}, edge));
  const auto f = sx::function({x}, results);
  const auto out = f(Doubles{1, 2, 3});
  EXPECT_TRUE(holds(out[0], {0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(out[1], {1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3}));
  EXPECT_TRUE(holds(out[2], {2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_TRUE(holds(out[3], {3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2}));
  for (const int extent : {1, 2, 7, 8, 1000, 70'001}) {
    const Array values = from_one({extent});
    const auto got = f(values);
    for (std::size_t edge = 0; edge < kEdges.size(); ++edge) {
      EXPECT_TRUE(matches(got[edge], padded(values, {{7, 5}}, kEdges[edge]))) << extent << ", mode " << edge;
    }
  }
}

TEST_P(Arrange, PadsEveryAxis) {
  Batch batch;
  const Array image = from_one({37, 50}, DType::float32), block = from_one({2, 3, 4}, DType::int16);
  const Var m = batch.input(image), b = batch.fixed_input(block);
  const Widths uneven{{0, 3}, {0, 0}, {9, 1}};
  for (const Edge edge : kEdges) {
    batch.label("mode " + std::to_string(static_cast<int>(edge)));
    batch.expect(pad(m, 2, edge), padded(image, {{2, 2}, {2, 2}}, edge));
    batch.expect(pad(b, uneven, edge), padded(block, uneven, edge));
  }
  batch.label("");
  batch.expect(pad(m, Widths{{1, 0}}), padded(image, {{1, 0}, {1, 0}}, Edge::zero));
  batch.expect(pad(m, 0, Edge::wrap), image);
  batch.expect(pad(batch.input(counting({0, 2})), 1), Array::zeros({2, 4}, DType::float64));
  batch.expect(pad(batch.input(counting({0, 2})), Widths{{0, 0}, {1, 1}}, Edge::wrap), counting({0, 4}));
  batch.check();
}

TEST_P(Arrange, PaddingIsZeroWhateverComesBeforeOrAfter) {
  Batch batch;
  const Var x = batch.input(Doubles{kInf, 2, 4});
  batch.expect(pad(1 / x + 1, 1), Doubles{0, 1, 1.5, 1.25, 0});
  batch.expect(pad(x, 1) + 1, Doubles{1, kInf, 3, 5, 1});
  batch.expect(pad(x > 0, 1), std::vector<bool>{false, true, true, true, false});
  batch.expect(min(pad(x, 1)), 0.0);
  batch.expect(pad(x(slice(1, 2)), 2), Doubles{0, 0, 2, 0, 0});
  batch.expect(pad(x, 2)(slice(none, none, -3)), Doubles{0, 2, 0});
  batch.expect(pad(pad(x, 1), 2, Edge::reflect), Doubles{2, kInf, 0, kInf, 2, 4, 0, 4, 2});
  batch.expect(pad(x(batch.input(Longs{2, 1})), 1), Doubles{0, 4, 2, 0});
  batch.check();
}

TEST_P(Arrange, RollsByAnyShift) {
  const Var m = sx::matrix<float>("m"), shift = sx::scalar<std::int64_t>("shift");
  const auto f = sx::function({m, shift}, {roll(m, shift, 0), roll(m, shift, -1), roll(roll(m, -1, 1), 40, 1),
                                           roll(m, argmax(m(0)), 1)});
  for (const Shape& shape : {Shape{11, 37}, Shape{1, 3}}) {
    const Array values = from_one(shape, DType::float32);
    for (const std::int64_t by : Longs{0, 1, -1, 11, 40, -75, std::numeric_limits<std::int64_t>::min()}) {
      SCOPED_TRACE(to_string(shape) + " by " + std::to_string(by));
      const auto out = f(values, by);
      EXPECT_TRUE(matches(out[0], rolled(values, by, 0)));
      EXPECT_TRUE(matches(out[1], rolled(values, by, 1)));
      EXPECT_TRUE(matches(out[2], rolled(values, 39, 1)));
      EXPECT_TRUE(matches(out[3], rolled(values, -1, 1)));
    }
  }
  const Array empty = counting({0, 3}, DType::float32);
  EXPECT_TRUE(matches(sx::function({m, shift}, roll(m, shift, 0))(empty, 2), empty));
}

TEST_P(Arrange, FlipsAndTiles) {
  Batch batch;
  const Array wide = from_one({5, 101});
  const Var m = batch.input(counting({2, 3})), v = batch.input(Doubles{1, 2});
  batch.expect(flip(m, 0), Array(Doubles{3, 4, 5, 0, 1, 2}, {2, 3}));
  batch.expect(flip(flip(m, -1), 1), counting({2, 3}));
  batch.expect(flip(batch.input(wide), 1), picked_along(wide, 1, slice_positions(101, none, none, -1)));
  batch.expect(flip(batch.input(Doubles{}), 0), Doubles{});
  batch.expect(tile(v, {3}), Doubles{1, 2, 1, 2, 1, 2});
  batch.expect(tile(v, {2, 1, 2}), Array(Doubles{1, 2, 1, 2, 1, 2, 1, 2}, {2, 1, 4}));
  batch.expect(tile(m, {2}), Array(Doubles{0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5}, {2, 6}));
  batch.expect(tile(m, {0, 2}), counting({0, 6}));
  batch.expect(tile(sum(v), {2}), Doubles{3, 3});
  batch.expect(tile(batch.input(wide), {3, 2}), padded(wide, {{0, 10}, {0, 101}}, Edge::wrap));
  batch.check();
}

TEST_P(Arrange, ConcatenatesFewAndManyParts) {
  Batch batch;
  for (const auto& [count, length] : {std::pair(2, 3), {5, 700}, {40, 1}, {40, 60}}) {
    for (const int axis : {0, 1}) {
      batch.label(std::to_string(count) + " parts along " + std::to_string(axis));
      std::vector<Array> values;
      sx::Vars parts;
      for (int part = 0; part < count; ++part) {
        Shape shape{13, 13};
        shape[axis] = part % 7 == 3 ? 0 : length + part % 3;
        parts.push_back(batch.input(values.emplace_back(small_integers(DType::float32, shape, part))));
      }
      batch.expect(concatenate(parts, axis), joined(values, axis));
    }
  }
  batch.check();
}

TEST_P(Arrange, StacksFewAndManyParts) {
  Batch batch;
  for (const auto& [count, length] : {std::pair(2, 50'001), {3, 5}, {40, 300}}) {
    batch.label(std::to_string(count) + " parts");
    const Var v = batch.input(counting({length}));
    sx::Vars rows, columns;
    for (int part = 0; part < count; ++part) {
      rows.push_back(v + part * length);
      columns.push_back(v * count + part);
    }
    batch.expect(stack(rows), counting({count, length}));
    batch.expect(stack(columns, -1), counting({length, count}));
  }
  batch.check();
}

TEST_P(Arrange, JoinedPartsPromoteAndMeetOtherOperations) {
  Batch batch;
  const Var v = batch.input(Floats{1, 2}), n = batch.input(std::vector<std::int8_t>{-3}),
            m = batch.input(counting({2, 2}));
  const Var both = sx::concatenate({v, n, v});
  batch.expect(both, Floats{1, 2, -3, 1, 2});
  batch.expect(sx::concatenate({v, sx::arange(2)}), Doubles{1, 2, 0, 1});
  batch.expect(sx::concatenate({v}), Floats{1, 2});
  batch.expect(sx::concatenate({v(slice(2, none)), v(slice(0, 0))}), Floats{});
  batch.expect(sx::stack({sum(v), v(0), max(v)}), Floats{3, 1, 2});
  batch.expect(sx::stack({m, -m}, 1), Array(Doubles{0, 1, 0, -1, 2, 3, -2, -3}, {2, 2, 2}));
  batch.expect(sx::concatenate({matmul(m, m), m.T()}, -1), Array(Doubles{2, 3, 0, 2, 6, 11, 1, 3}, {2, 4}));
  batch.expect(both(slice(3, 0, -1)), Floats{1, -3, 2});
  batch.expect(both(batch.input(Longs{2, -1, 0})), Floats{-3, 2, 1});
  batch.expect(sum(sx::concatenate({both, 2 * both})), 9.0F);
  batch.check();
}

TEST_P(Arrange, Takes) {
  Batch batch;
  const Array block = counting({3, 4, 5});
  const Longs indices{2, -1, 0, 0, 1, -3};
  const Var b = batch.input(block), i = batch.input(Array(indices, {2, 3}));
  batch.expect(take(b, i), picked(block, positions_along({3, 4, 5}, 0, indices), {2, 3, 4, 5}));
  batch.expect(take(b, i, 1), picked(block, positions_along({3, 4, 5}, 1, indices), {3, 2, 3, 5}));
  batch.expect(take(b, -2, -1), picked(block, positions_along({3, 4, 5}, 2, {-2}), {3, 4}));

  const Var m = batch.input(Array(Doubles{1, 9, 3, 8, 5, 7}, {2, 3}));
  batch.expect(take_along_axis(m, i, 1), Array(Doubles{3, 3, 1, 8, 5, 8}, {2, 3}));
  batch.expect(take_along_axis(m, argmax(m, 0, sx::keepdims), 0), Array(Doubles{8, 9, 7}, {1, 3}));
  batch.expect(take_along_axis(m, batch.input(Array(Longs{2, 0}, {1, 2})), -1),
               Array(Doubles{3, 1, 7, 8}, {2, 2}));
  batch.expect(take_along_axis(batch.input(Array(Doubles{4, 5, 6}, {1, 3})), i, 1),
               Array(Doubles{6, 6, 4, 4, 5, 4}, {2, 3}));
  batch.check();
}

TEST_P(Arrange, Diagonals) {
  Batch batch;
  const Var m = batch.input(counting({3, 4})), b = batch.input(counting({2, 3, 4})),
            v = batch.input(Doubles{kNan, 2});
  batch.expect(diagonal(m), Doubles{0, 5, 10});
  batch.expect(diagonal(m, 2), Doubles{2, 7});
  batch.expect(diag(m, -1), Doubles{4, 9});
  batch.expect(diagonal(m, 1, 1, 0), Doubles{4, 9});
  batch.expect(diagonal(m, 4), Doubles{});
  batch.expect(diagonal(m, -9), Doubles{});
  batch.expect(diagonal(b), Array(Doubles{0, 16, 1, 17, 2, 18, 3, 19}, {4, 2}));
  batch.expect(diagonal(b, -1, -1, 0), Array(Doubles{1, 14, 5, 18, 9, 22}, {3, 2}));
  batch.expect(diag(v), Array(Doubles{kNan, 0, 0, 2}, {2, 2}));
  batch.expect(diag(v, 1), Array(Doubles{0, kNan, 0, 0, 0, 2, 0, 0, 0}, {3, 3}));
  batch.expect(diag(v, -1), Array(Doubles{0, 0, 0, kNan, 0, 0, 0, 2, 0}, {3, 3}));
  batch.expect(diag(batch.input(Doubles{7}), 1), Array(Doubles{0, 7, 0, 0}, {2, 2}));
  batch.expect(diag(batch.input(Doubles{}), -2), Array::zeros({2, 2}, DType::float64));
  batch.expect(diag(diag(batch.input(counting({300})), 2), 2), counting({300}));
  batch.check();
}

TEST_P(Arrange, Triangles) {
  Batch batch;
  const Shape shape{2, 17, 35};
  const Var b = batch.input(from_one(shape, DType::int32));
  for (const int k : {0, 2, -5, 40}) {
    batch.label("k = " + std::to_string(k));
    const auto above = [&](std::int64_t i) { return i % 35 - i / 35 % 17 - k; };
    batch.expect(tril(b, k),
                 tabulated(DType::int32, shape, [&](std::int64_t i) { return above(i) <= 0 ? i + 1 : 0; }));
    batch.expect(triu(b, k),
                 tabulated(DType::int32, shape, [&](std::int64_t i) { return above(i) >= 0 ? i + 1 : 0; }));
  }
  batch.label("");
  const Var m = batch.input(Array(Doubles{1, kNan, kInf, 4}, {2, 2}));
  batch.expect(tril(m), Array(Doubles{1, 0, kInf, 4}, {2, 2}));
  batch.expect(triu(m > 0), Array(std::vector<bool>{true, false, false, true}, {2, 2}));
  batch.check();
}

TEST_P(Arrange, ErrorsAtTheCall) {
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b"), i = sx::matrix<std::int64_t>("i");
  const auto join = sx::function({a, b}, sx::concatenate({a, b})),
             pile = sx::function({a, b}, sx::stack({a, b}));
  EXPECT_ERROR(ShapeError, join(counting({2, 3}), counting({2, 4})), "(2, 3)", "(2, 4)", kThisFile);
  // Parts do not broadcast.
  EXPECT_ERROR(ShapeError, join(counting({2, 3}), counting({2, 1})), kThisFile);
  EXPECT_ERROR(ShapeError, pile(counting({2, 3}), counting({1, 3})), kThisFile);
  for (const Edge edge : {Edge::nearest, Edge::reflect, Edge::wrap}) {
    EXPECT_ERROR(ValueError, sx::function({a}, pad(a, 1, edge))(counting({0, 3})), kThisFile);
  }
  const auto along = sx::function({a, i}, take_along_axis(a, i, 1));
  EXPECT_ERROR(IndexError, along(counting({2, 3}), Array(Longs{3, 0}, {2, 1})), kThisFile);
  EXPECT_ERROR(ShapeError, along(counting({2, 3}), Array(Longs{0, 0, 0}, {3, 1})), kThisFile);
}

TEST(ArrangeErrors, OnTheBuildingLine) {
  const Var m = sx::input(DType::float64, {2, 3}, "m"), v = sx::vector<double>("v"), i = sx::vector<int>("i");
  EXPECT_ERROR(ValueError, pad(m, -1), kThisFile);
  EXPECT_ERROR(ValueError, flip(m, 2), kThisFile);
  EXPECT_ERROR(ValueError, roll(m, 1, -3), kThisFile);
  EXPECT_ERROR(TypeError, roll(m, 0.5, 0), kThisFile);
  EXPECT_ERROR(TypeError, take(m, v), kThisFile);
  EXPECT_ERROR(ShapeError, sx::concatenate({m, m.T()}), kThisFile);
  EXPECT_ERROR(ShapeError, sx::stack({m, m.T()}), kThisFile);
  EXPECT_ERROR(ValueError, sx::concatenate({m, m}, 2), kThisFile);
  EXPECT_ERROR(ValueError, sx::concatenate({}), kThisFile);
  const std::vector<std::function<Var()>> malformed{[&] { return pad(m, Widths(3)); },
                                                    [&] {
                                                      return sx::concatenate({m, v});
                                                    },
                                                    [&] { return take_along_axis(m, i, 0); },
                                                    [&] { return tile(m, {-1}); },
                                                    [&] { return diagonal(v); },
                                                    [&] { return diagonal(m, 0, 1, -1); },
                                                    [&] { return diag(sum(m)); },
                                                    [&] { return tril(sum(m)); }};
  for (std::size_t k = 0; k < malformed.size(); ++k)
    EXPECT_THROW(static_cast<void>(malformed[k]()), sx::Error) << k;
}

SUITE_ON_COMPILED_BACKENDS(ArrangeCosts);

TEST_P(ArrangeCosts, AStencilIsOneKernel) {
  constexpr int kRows = 130, kColumns = 259;
  const Var u = sx::matrix<float>("u");
  const Array values = small_integers(DType::float32, {kRows, kColumns}).to(sx::current_device());
  const auto expect_one_kernel = [&](const Var& neighbours, Edge edge) {
    const Floats p = padded(values, {{1, 1}, {1, 1}}, edge).to_vector<float>();
    const Array wanted = tabulated(DType::float32, values.shape(), [&](std::int64_t i) {
      const std::int64_t pitch = kColumns + 2, at = (i / kColumns + 1) * pitch + i % kColumns + 1;
      return p[at - pitch] + p[at + pitch] + p[at - 1] + p[at + 1] - 4 * p[at];
    });
    const auto f = sx::function({u}, neighbours - 4 * u);
    EXPECT_TRUE(matches(f(values), wanted));
    EXPECT_EQ(launches_in([&] { f(values); }), 1);
    EXPECT_LT(extra_bytes_in([&] { f(values); }), 6 * values.size());
  };
  const sx::Slice low = slice(none, -2), middle = slice(1, -1), high = slice(2, none);
  for (const Edge edge : kEdges) {
    SCOPED_TRACE(static_cast<int>(edge));
    const Var p = pad(u, 1, edge);
    expect_one_kernel(p(low, middle) + p(high, middle) + p(middle, low) + p(middle, high), edge);
  }
  expect_one_kernel(roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1), Edge::wrap);
}

TEST_P(ArrangeCosts, RearrangementsAreNotStored) {
  constexpr int kLength = 1000;
  const Var v = sx::vector<double>("v");
  const Var square = tril(tile(flip(v, 0), {kLength, 1})) + diag(v);
  const auto f = sx::function({v}, sum(sx::concatenate({square, -2 * square.T()}, 1)));
  const Array values = Array(Doubles(kLength, 1)).to(sx::current_device());
  EXPECT_TRUE(holds(f(values), {-kLength * (kLength + 3) / 2.0}));
  EXPECT_LT(extra_bytes_in([&] { f(values); }), kLength * kLength);
}

}  // namespace
}  // namespace tests
