// Jacobians and Hessians: their layout, and extents that change from call to call.
#include "support/backend.hpp"
#include "support/batch.hpp"

namespace tests {
namespace {

using Complexes = std::vector<std::complex<double>>;

/// An array with the axes of both shapes, from a formula in the flat positions within each.
Array table(const Shape& rows, const Shape& columns, const std::function<double(double, double)>& entry) {
  Doubles values;
  for (std::int64_t row = 0; row < size_of(rows); ++row) {
    for (std::int64_t column = 0; column < size_of(columns); ++column) values.push_back(entry(row, column));
  }
  Shape shape = rows;
  for (const std::int64_t extent : columns) shape.push_back(extent);
  return {values, shape};
}

const std::vector<std::vector<Shape>> kShapesByRank{
    {Shape{}}, {{11}, {30}, {1}, {0}}, {{2, 3}, {9, 3}, {1, 1}, {0, 3}}};

SUITE_ON_EVERY_BACKEND(Jacobians);

TEST_P(Jacobians, HaveTheAxesOfTheValueAndThenOfTheVariable) {
  for (int y_rank = 0; y_rank <= 2; ++y_rank) {
    for (int x_rank = 0; x_rank <= 2; ++x_rank) {
      const Var x = sx::tensor<double>(x_rank, "x"), w = sx::tensor<double>(y_rank, "w");
      const auto f = sx::function({x, w}, jacobian((w + 1) * sum(x * x) + 3 * sum(x), x));
      // Tall, wide, single and empty.
      for (const auto& [i, j] : {std::pair(1, 0), {0, 1}, {2, 2}, {3, 0}, {0, 3}}) {
        const Shape y_shape = kShapesByRank[y_rank][y_rank == 0 ? 0 : i];
        const Shape x_shape = kShapesByRank[x_rank][x_rank == 0 ? 0 : j];
        EXPECT_TRUE(matches(f(counting(x_shape), counting(y_shape)),
                            table(y_shape, x_shape, [](double k, double n) { return 2 * (k + 1) * n + 3; })))
            << y_shape << " by " << x_shape;
      }
    }
  }
}

TEST_P(Jacobians, HessiansFollowTheExtentsOfTheCall) {
  for (int rank = 0; rank <= 2; ++rank) {
    const Var x = sx::tensor<double>(rank, "x");
    const auto f = sx::function({x}, hessian(sum(x * x * x) + sum(x) * sum(x * x), x));
    for (const Shape& shape : kShapesByRank[rank]) {
      const double total = 0.5 * size_of(shape) * (size_of(shape) - 1);
      const auto entry = [&](double i, double j) { return 2 * (i + j) + (i == j ? 6 * i + 2 * total : 0); };
      EXPECT_TRUE(matches(f(counting(shape)), table(shape, shape, entry))) << shape;
    }
  }
}

TEST_P(Jacobians, OfFixedExtentsMayBeTallOrWide) {
  Batch batch;
  const Var few = batch.fixed_input(counting({2})), many = batch.fixed_input(counting({40})),
            a = batch.fixed_input(counting({40, 2}));
  batch.expect(jacobian(matmul(a, square(few + 1)), few),
               table({40}, {2}, [](double i, double j) { return (2 * i + j) * 2 * (j + 1); }));
  batch.expect(jacobian(matmul(square(many + 1), a), many),
               table({2}, {40}, [](double j, double i) { return (2 * i + j) * 2 * (i + 1); }));
  batch.check();
}

TEST_P(Jacobians, SeeBroadcastsDecidedAtTheCall) {
  const Var a = sx::vector<double>("a"), b = sx::vector<double>("b");
  const auto f = sx::function({a, b}, jacobian(a * b, {a, b}));
  const sx::Outputs paired = f(Doubles{2, 3}, Doubles{5, 7}), spread = f(Doubles{2}, Doubles{5, 7});
  EXPECT_TRUE(matches(paired[0], Array(Doubles{5, 0, 0, 7}, {2, 2})));
  EXPECT_TRUE(matches(paired[1], Array(Doubles{2, 0, 0, 3}, {2, 2})));
  EXPECT_TRUE(matches(spread[0], Array(Doubles{5, 7}, {2, 1})));
  EXPECT_TRUE(matches(spread[1], Array(Doubles{2, 0, 0, 2}, {2, 2})));
}

TEST_P(Jacobians, TakeListsIntermediatesAndStrangers) {
  Batch batch;
  const Var x = batch.input(Doubles{2, 3}), s = batch.input(5.0), stranger = batch.input(Doubles{1, 1, 1});
  const Var h = x * x;
  const sx::Vars j = jacobian(h * s, {x, h, s, stranger});
  ASSERT_EQ(j.size(), 4U);
  batch.expect(j[0], Array(Doubles{20, 0, 0, 30}, {2, 2}));
  batch.expect(j[1], Array(Doubles{5, 0, 0, 5}, {2, 2}));
  batch.expect(j[2], Doubles{4, 9});
  batch.expect(j[3], Array::zeros({2, 3}, DType::float64));
  batch.expect(jacobian(x, x), Array(Doubles{1, 0, 0, 1}, {2, 2}));
  const sx::Vars blocks = hessian(prod(x) * s * s, {x, s, stranger});
  ASSERT_EQ(blocks.size(), 3U);
  batch.expect(blocks[0], Array(Doubles{0, 25, 25, 0}, {2, 2}));
  batch.expect(blocks[1], 12.0);
  batch.expect(blocks[2], Array::zeros({3, 3}, DType::float64));
  batch.expect(hessian(sum(3 * x), x), Array::zeros({2, 2}, DType::float64));
  batch.check();
}

TEST_P(Jacobians, CanBeDifferentiatedAgain) {
  Batch batch;
  const Var x = batch.input(Doubles{2, 3});
  const Var cost = x(0) * x(0) * x(1) + pow(x(1), 4);
  batch.expect(jacobian(hessian(cost, x), x), Array(Doubles{0, 2, 2, 0, 2, 0, 0, 72}, {2, 2, 2}));
  batch.expect(jacobian(jacobian(x * x(0), x), x), Array(Doubles{2, 0, 0, 0, 0, 1, 1, 0}, {2, 2, 2}));
  batch.expect(grad(sum(diagonal(hessian(cost, x))), x), Doubles{0, 74});
  batch.expect(sx::jvp({hessian(cost, x)}, {x}, {x})[0], Array(Doubles{6, 4, 4, 216}, {2, 2}));
  batch.check();
}

TEST_P(Jacobians, KeepDTypesAndTheComplexConvention) {
  Batch batch;
  const Var z = batch.input(Complexes{{3, 4}, {-1, 2}}), x = batch.input(Doubles{2, 3}),
            narrow = batch.input(Floats{2, 3});
  const auto diagonal_of = [](std::complex<double> a, std::complex<double> b) {
    return Array(Complexes{a, 0, 0, b}, {2, 2});
  };
  batch.expect(jacobian(narrow * narrow, narrow), Array(Floats{4, 0, 0, 6}, {2, 2}));
  batch.expect(jacobian(z * z, z), diagonal_of({6, 8}, {-2, 4}));
  batch.expect(jacobian(z * conj(z), z), diagonal_of(6, -2));
  batch.expect(jacobian(real(z * z), z), diagonal_of({6, -8}, {-2, -4}));
  batch.expect(jacobian(z * x * x, x), diagonal_of({12, 16}, {-6, 12}));
  batch.check();
}

SUITE_ON_COMPILED_BACKENDS(JacobianCost);

TEST_P(JacobianCost, LaunchesDoNotGrowWithTheRows) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, jacobian(x * sum(x * x), x));
  const auto entry = [](double i, double j) { return 2 + (i == j ? 200 : 0); };
  EXPECT_LE(launches_in([&] { EXPECT_TRUE(matches(f(Doubles(200, 1)), table({200}, {200}, entry))); }), 10);
}

}  // namespace
}  // namespace tests
