// Index arithmetic against plain integers, and the simplifications that fusion relies on.
#include "codegen/index/index.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/support.hpp"

namespace symx {
namespace {

std::int64_t evaluate(const IndexExpr& index, const std::vector<std::int64_t>& point) {
  std::int64_t total = index.offset().value();
  for (const auto& [atom, coefficient] : index.terms()) {
    std::int64_t value = atom.dividend ? evaluate(*atom.dividend, point) : point[atom.axis];
    if (atom.kind == IndexExpr::Atom::kQuotient) value /= atom.size.value();
    if (atom.kind == IndexExpr::Atom::kRemainder) value %= atom.size.value();
    if (atom.kind == IndexExpr::Atom::kClamp)
      value = std::clamp<std::int64_t>(value, 0, atom.size.value() - 1);
    total += value * coefficient.value();
  }
  return total;
}

std::vector<std::int64_t> unravel(std::int64_t position, const Sizes& shape) {
  std::vector<std::int64_t> point(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis].value()) {
    point[axis] = position % shape[axis].value();
  }
  return point;
}

/// The factors, shuffled, with some neighbours multiplied together.
Sizes random_shape(Sizes factors, std::mt19937& random) {
  std::shuffle(factors.begin(), factors.end(), random);
  Sizes shape;
  for (const Size& factor : factors) {
    if (shape.empty() || random() % 2 == 0) shape.emplace_back(1);
    shape.back() = shape.back() * factor;
  }
  return shape;
}

const Size kN(Size::Symbol{0, 3});
const Size kM(Size::Symbol{1, 5});

TEST(IndexArithmetic, ReshapesBetweenTransposesFindTheSameElement) {
  std::mt19937 random(1);
  const Sizes factors{2, 2, 3, kN, kM};
  for (int trial = 0; trial < 200; ++trial) {
    const Sizes first = random_shape(factors, random);
    const Sizes second = random_shape(factors, random);
    const Sizes reversed(second.rbegin(), second.rend());
    const Sizes third = random_shape(factors, random);
    Indices indices = reshape_indices(identity_indices(first), first, second);
    std::reverse(indices.begin(), indices.end());
    indices = reshape_indices(indices, reversed, third);

    for (std::int64_t position = 0; position < product(first).value(); ++position) {
      const std::vector<std::int64_t> middle = unravel(position, second);
      std::int64_t transposed = 0;
      for (std::size_t axis = second.size(); axis-- > 0;)
        transposed = transposed * second[axis].value() + middle[axis];
      const auto got =
          collect(indices, [&](const IndexExpr& index) { return evaluate(index, unravel(position, first)); });
      ASSERT_EQ(got, unravel(transposed, third)) << "trial " << trial << ", position " << position;
    }
  }
}

TEST(IndexArithmetic, ClampsAndDivisionsOfFallingIndicesKeepTheirValues) {
  std::mt19937 random(4);
  const Sizes sizes{1, 2, 3, kN, kM, kN * kM, kM - 1};
  const auto any = [&] { return sizes[random() % sizes.size()]; };
  const auto signed_any = [&] { return any() * (static_cast<std::int64_t>(random() % 3) - 1); };
  for (int trial = 0; trial < 2000; ++trial) {
    const IndexExpr index = address_of(identity_indices({kN, kM}), {signed_any(), signed_any()}) +
                            signed_any() * 3 + signed_any();
    const Size size = any();
    std::vector<std::int64_t> values;
    values.reserve(15);
    for (std::int64_t position = 0; position < 15; ++position)
      values.push_back(evaluate(index, unravel(position, {kN, kM})));
    for (std::int64_t position = 0; position < 15; ++position) {
      const std::vector<std::int64_t> point = unravel(position, {kN, kM});
      const std::int64_t value = values[position];
      const bool within = value >= 0 && value < size.value();
      ASSERT_EQ(evaluate(index.clamped(size), point), std::clamp<std::int64_t>(value, 0, size.value() - 1))
          << to_string(index);
      ASSERT_EQ(index.is_within(size).value_or(within), within) << to_string(index);
      if (*std::min_element(values.begin(), values.end()) < 0) continue;
      ASSERT_EQ(evaluate(index / size, point), value / size.value()) << to_string(index);
      ASSERT_EQ(evaluate(index % size, point), value % size.value()) << to_string(index);
    }
  }
}

TEST(IndexArithmetic, AReshapeOfContiguousMemoryNeedsNoDivision) {
  const Sizes from{kN * 4, kM};
  const Sizes to{kM, 2, kN, 2};
  const Indices indices = identity_indices(from);
  EXPECT_EQ(address_of(reshape_indices(indices, from, to), row_major_strides(to)),
            address_of(indices, row_major_strides(from)));
}

TEST(IndexArithmetic, EqualValuesDoNotMakeEqualSizes) {
  const Size also_three(Size::Symbol{2, 3});
  const IndexExpr i = IndexExpr::axis(0, kN);
  EXPECT_EQ(i % kN, i);
  EXPECT_NE(i % also_three, i);
  EXPECT_NE(i % 3, i);
  EXPECT_FALSE((IndexExpr::axis(1, kM) * also_three + i).joins(1, 0, kN));
  EXPECT_TRUE((IndexExpr::axis(1, kM) * kN + i).joins(1, 0, kN));
}

}  // namespace
}  // namespace symx
