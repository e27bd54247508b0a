// Indices that are out of range or malformed, in reads and in writes, and bounds=clamp.
#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/positions.hpp"

namespace tests {
namespace {

using sx::all;
using sx::ellipsis;
using sx::none;
using sx::slice;

constexpr const char* kThisFile = "bounds_test.cpp";
constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();
using Unsigneds = std::vector<std::uint64_t>;

SUITE_ON_EVERY_BACKEND(Bounds);

TEST_P(Bounds, ABadIndexInAPartThatIsSlicedAwayIsStillRefused) {
  const Var x = sx::vector<double>("x"), i = sx::vector<int>("i");
  const auto f = sx::function({x, i}, sx::stack({x(i), x}, 1)(sx::all, 1));
  EXPECT_TRUE(holds(f(Doubles{1, 2}, std::vector<int>{0, 0}), Doubles{1, 2}));
  EXPECT_ERROR(IndexError, f(Doubles{1, 2}, std::vector<int>{0, 7}), "index 7");
}

TEST_P(Bounds, ABadIndexThrowsAndLeavesTheFunctionUsable) {
  const Var x = sx::vector<double>("x"), i = sx::vector<std::int64_t>("i");
  const std::string line = std::string(kThisFile) + ":" + std::to_string(__LINE__ + 1);
  const auto read = sx::function({x, i}, x(i)), write = sx::function({x, i}, x.at(i).set(7));
  const Doubles values{1, 2, 3};
  // The large ones are valid once cut to 32 bits, or once multiplied by the element's size.
  for (const std::int64_t bad :
       Longs{3, -4, std::int64_t{1} << 32, std::int64_t{1} << 61, kHighest, kLowest}) {
    SCOPED_TRACE(bad);
    EXPECT_ERROR(IndexError, read(values, Longs{0, bad}), line);
    EXPECT_ERROR(IndexError, write(values, Longs{bad, 0}), line);
    EXPECT_TRUE(matches(read(values, Longs{2, -3}), Doubles{3, 1}));
    EXPECT_TRUE(matches(write(values, Longs{2, -3}), Doubles{7, 2, 7}));
  }
  EXPECT_ERROR(IndexError, read(Doubles{}, Longs{0, 0}), line);
  EXPECT_ERROR(IndexError, write(Doubles{}, Longs{-1, -1}), line);
  EXPECT_ERROR(IndexError, read(Doubles{1}, Longs{0, 1}), line);
  EXPECT_ERROR(IndexError, write(Doubles{1}, Longs{0, 1}), line);
}

TEST_P(Bounds, OneBadIndexAmongManyIsFound) {
  constexpr int kCount = 200'003;
  const Var x = sx::vector<float>("x"), i = sx::vector<std::int64_t>("i");
  const auto read = sx::function({x, i}, sum(x(i))), write = sx::function({x, i}, sum(x.at(i).add(1)));
  const Floats values(1000, 1);
  Longs indices = random_indices(kCount, 1000);
  for (const int position : {0, 77'777, kCount - 1}) {
    indices[position] = 1000;
    EXPECT_ERROR(IndexError, read(values, indices), kThisFile);
    EXPECT_ERROR(IndexError, write(values, indices), kThisFile);
    indices[position] = 999;
  }
  EXPECT_TRUE(holds(read(values, indices), {kCount}));
  EXPECT_TRUE(holds(write(values, indices), {kCount + 1000}));
}

TEST_P(Bounds, AHugeUnsignedIndexIsNotNegative) {
  const Var x = sx::vector<double>("x"), i = sx::vector<std::uint64_t>("i"),
            k = sx::scalar<std::uint64_t>("k");
  const auto f = sx::function({x, i, k}, x(i) + x(k));
  const Doubles values{1, 2, 3};
  EXPECT_ERROR(IndexError, f(values, Unsigneds{0, ~std::uint64_t{0}}, 0), kThisFile);
  EXPECT_ERROR(IndexError, f(values, Unsigneds{0, 1}, ~std::uint64_t{0}), kThisFile);
  EXPECT_ERROR(IndexError, sx::function({x}, x(~std::uint64_t{0}))(values), kThisFile);
  EXPECT_TRUE(matches(f(values, Unsigneds{0, 1}, 2), Doubles{4, 5}));
}

TEST_P(Bounds, EachAxisIsCheckedOnItsOwn) {
  const Var m = sx::matrix<double>("m"), i = sx::vector<std::int64_t>("i"), j = sx::vector<std::int64_t>("j");
  const auto f = sx::function({m, i, j}, m(slice(none, 2))(i, j));
  // Both lie within the argument's memory.
  EXPECT_ERROR(IndexError, f(counting({3, 4}), Longs{0, 0}, Longs{1, 4}), kThisFile);
  EXPECT_ERROR(IndexError, f(counting({3, 4}), Longs{0, 2}, Longs{1, 1}), kThisFile);
  EXPECT_ERROR(ShapeError, f(counting({3, 4}), Longs{0, 1}, Longs{1, 1, 1}), "(2,)", "(3,)", kThisFile);
}

TEST_P(Bounds, IntegersAreCheckedAtTheCall) {
  const Var x = sx::vector<double>("x"), k = sx::scalar<int>("k");
  const Doubles values{1, 2, 3};
  EXPECT_ERROR(IndexError, sx::function({x}, x(3))(values), kThisFile);
  EXPECT_ERROR(IndexError, sx::function({x}, x(-1))(Doubles{}), kThisFile);
  EXPECT_ERROR(IndexError, sx::function({x}, x(slice(none, 2))(2))(values), kThisFile);
  EXPECT_ERROR(IndexError, sx::function({x, k}, x(k))(values, -4), kThisFile);
  EXPECT_ERROR(IndexError, sx::function({x, k}, x.at(k).max(0))(values, 3), kThisFile);
  EXPECT_ERROR(IndexError, sx::function({x}, x(argmax(x) + 1))(values), kThisFile);
}

TEST_P(Bounds, ABadIndexIsFoundEvenIfItsElementIsNotUsed) {
  const Var x = sx::vector<double>("x"), i = sx::vector<std::int64_t>("i");
  const Var gathered = x(i);
  const sx::Vars uses{gathered(0),
                      gathered(slice(none, none, 2)),
                      gathered(sx::constant(Longs{0, 2})),
                      where(i < 3, gathered, 0),
                      ones_like(x)(i),
                      x.at(i).set(0)(0),
                      x.at(all).set(gathered).at(1).set(0)};
  for (std::size_t use = 0; use < uses.size(); ++use) {
    SCOPED_TRACE(use);
    EXPECT_ERROR(IndexError, sx::function({x, i}, uses[use])(Doubles{1, 2, 3}, Longs{0, 5, 1}), kThisFile);
  }
}

TEST_P(Bounds, TheErrorNamesTheLineWhoseIndexIsBad) {
  const Var x = sx::vector<double>("x"), i = sx::vector<std::int64_t>("i"), j = sx::vector<std::int64_t>("j");
  const int line = __LINE__;
  const Var first = x(i);
  const Var second = take(x, j);
  const auto f = sx::function({x, i, j}, first + second);
  const std::string file = std::string(kThisFile) + ":";
  EXPECT_ERROR(IndexError, f(Doubles{1, 2}, Longs{0, 2}, Longs{0, 1}), file + std::to_string(line + 1));
  EXPECT_ERROR(IndexError, f(Doubles{1, 2}, Longs{0, 1}, Longs{2, 1}), file + std::to_string(line + 2));
}

TEST_P(Bounds, ClampWrapsOnceAndThenClamps) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3}), m = batch.input(counting({3, 4}));
  const Var i = batch.input(Longs{-1, -3, -4, 3, kLowest, kHighest});
  batch.expect(x(i), Doubles{3, 1, 1, 3, 1, 3});
  batch.expect(m(i, i), Doubles{11, 1, 0, 11, 0, 11});
  batch.expect(x(batch.input(Unsigneds{~std::uint64_t{0}, 1})), Doubles{3, 2});
  batch.expect(m(batch.input(7), batch.input(-7)), 8.0);
  batch.expect(x(5), 3.0);
  batch.expect(x(argmax(x) + 1), 3.0);
  batch.expect(x.at(i).add(10), Doubles{31, 2, 33});
  batch.expect(x.at(i).set(sx::arange(6)), Doubles{4, 2, 5});
  batch.expect(x.at(batch.input(9)).set(0), Doubles{1, 2, 0});
  batch.check("bounds=clamp");
}

TEST_P(Bounds, TheFlagIsReadAtEachCall) {
  const Var x = sx::vector<double>("x"), i = sx::vector<std::int64_t>("i");
  const auto f = sx::function({x, i}, x(i));
  EXPECT_ERROR(IndexError, f(Doubles{1, 2, 3}, Longs{0, 3}));
  {
    const sx::Flags clamped("bounds=clamp");
    EXPECT_TRUE(matches(f(Doubles{1, 2, 3}, Longs{0, 3}), Doubles{1, 3}));
    EXPECT_ERROR(IndexError, f(Doubles{}, Longs{0, 3}), kThisFile);
  }
  EXPECT_ERROR(IndexError, f(Doubles{1, 2, 3}, Longs{0, 3}));
}

TEST_P(Bounds, ValuesMustBroadcastToTheSelectionAtTheCall) {
  const Var x = sx::vector<double>("x"), v = sx::vector<double>("v"), i = sx::vector<std::int64_t>("i");
  const Var mask = sx::vector<bool>("mask");
  const Doubles values{1, 2, 3};
  EXPECT_ERROR(ShapeError, sx::function({x, v}, x.at(slice(1, none)).set(v))(values, values), kThisFile);
  EXPECT_ERROR(ShapeError, sx::function({x, v}, x.at(slice(2, none)).add(v))(values, values), kThisFile);
  EXPECT_ERROR(ShapeError, sx::function({x, v, i}, x.at(i).add(v))(values, values, Longs{0}), kThisFile);
  EXPECT_THROW(sx::function({x, mask}, x.at(mask).set(0))(values, std::array{true, false}), sx::Error);
  EXPECT_THROW(sx::function({x, mask}, x.at(mask).set(0))(Doubles{1}, std::array{true, false}), sx::Error);
}

TEST(IndexErrors, FixedExtentsAreCheckedOnTheBuildingLine) {
  const Var m = sx::input(DType::float64, {3, 4}, "m");
  const Var two = sx::input(DType::int64, {2}), three = sx::input(DType::int64, {3});
  EXPECT_ERROR(IndexError, m(3), kThisFile);
  EXPECT_ERROR(IndexError, m(all, -5), kThisFile);
  EXPECT_ERROR(IndexError, m.at(0, 4).set(1), kThisFile);
  EXPECT_ERROR(ShapeError, m(two, three), kThisFile);
  EXPECT_ERROR(ShapeError, m.at(0).set(three), kThisFile);
  EXPECT_ERROR(ShapeError, m.at(two, two).add(three), kThisFile);
}

TEST(IndexErrors, MalformedIndices) {
  const Var m = sx::matrix<double>("m"), counts = sx::vector<int>("counts");
  EXPECT_ERROR(IndexError, m(0, 0, 0), kThisFile);
  EXPECT_ERROR(IndexError, m(all, ellipsis, all, counts), kThisFile);
  EXPECT_ERROR(IndexError, m(ellipsis, 0, ellipsis), kThisFile);
  EXPECT_ERROR(IndexError, sum(m)(0), kThisFile);
  EXPECT_ERROR(TypeError, m(m), kThisFile);
  EXPECT_ERROR(TypeError, m(Var(1.0)), kThisFile);
  EXPECT_ERROR(TypeError, m(slice(0.5, none)), kThisFile);
  EXPECT_ERROR(TypeError, m(slice(counts, none)), kThisFile);
  EXPECT_ERROR(ValueError, m(slice(0, 2, 0)), kThisFile);
  EXPECT_ERROR(ValueError, m(slice(0, sum(counts))), kThisFile, "arange");
  EXPECT_ERROR(ValueError, m(slice(sx::shared(1), none)), kThisFile);
  EXPECT_ERROR(ValueError, m(m > 0), kThisFile, "where");
}

TEST(IndexErrors, MalformedWrites) {
  const Var m = sx::matrix<double>("m"), counts = sx::vector<int>("counts");
  EXPECT_ERROR(TypeError, counts.at(0).set(0.5), kThisFile);
  EXPECT_ERROR(TypeError, counts.at(all).add(m(0)), kThisFile);
  EXPECT_ERROR(TypeError, m.at(0).set(complex(m(0), m(1))), kThisFile);
  EXPECT_ERROR(TypeError, (counts > 0).at(0).set(counts(0)), kThisFile);
  EXPECT_ERROR(TypeError, cast(counts, DType::uint8).at(0).set(256), kThisFile);
  EXPECT_THROW(static_cast<void>(m.at(m > 0).set(m(0))), sx::Error);
  EXPECT_THROW(static_cast<void>(m.at(counts > 0, counts).set(1)), sx::Error);
}

}  // namespace
}  // namespace tests
