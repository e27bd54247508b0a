// Solvers, inverses and determinants, by residuals and against Eigen.
#include <algorithm>
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/matrices.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

/// Checks a solution of `a @ x = b`.
MatrixCases::Check solves(const Array& a, const Array& b) {
  return [=](const Arrays& got) {
    const Array wanted = eigen::solve(a, b);
    ASSERT_TRUE(matches(got[0], wanted, rounding_of(a, kCondition)));
    // A product takes a stack of vectors for a matrix.
    if (b.rank() == 1 && a.rank() > 2) return;
    const Array broadcast = eigen::product(identity_matrix(a.dtype(), a.shape()), b);
    EXPECT_TRUE(matches(eigen::product(a, got[0]), broadcast, rounding_of(a, 2)));
  };
}

void add_solve(MatrixCases& cases, const Array& a, const Array& b) {
  cases.add(
      "solve", {a, b}, [](const Vars& v) { return Vars{solve(v[0], v[1])}; }, solves(a, b));
}

void add_inv(MatrixCases& cases, const Array& a) {
  cases.add(
      "inv", {a}, [](const Vars& v) { return Vars{inv(v[0])}; },
      solves(a, identity_matrix(a.dtype(), a.shape())));
}

void add_determinants(MatrixCases& cases, const Array& a) {
  const auto body = [](const Vars& v) {
    const auto [sign, logabs] = slogdet(v[0]);
    return Vars{det(v[0]), sign, logabs};
  };
  cases.add("det and slogdet", {a}, body, [=](const Arrays& got) {
    const Tolerance tolerance = rounding_of(a, kCondition);
    const Arrays wanted = eigen::slogdet(a);
    EXPECT_TRUE(matches(got[0], eigen::det(a), {.relative = tolerance.absolute}));
    EXPECT_TRUE(matches(got[1], wanted[0], is_complex(a.dtype()) ? tolerance : Tolerance{}));
    EXPECT_TRUE(matches(got[2], wanted[1], tolerance));
  });
}

/// A triangle far from singular, and `rest` in the other one.
Array triangular_matrix(DType dtype, const Shape& shape, bool lower, double rest) {
  const long double scale = 0.5L / std::sqrt(static_cast<long double>(shape[shape.size() - 1]));
  return edited(random_entries(dtype, shape, 3), [&](const Cell& cell) {
    if (cell.row == cell.column) return 0.4L * cell.value + Number(cell.row % 3 == 1 ? -1.6 : 1.6);
    return (cell.row > cell.column) == lower ? scale * cell.value : Number(rest);
  });
}

void add_triangular(MatrixCases& cases, const Shape& shape, const Array& b, bool lower,
                    const Shape& strides = {}) {
  const Array a = triangular_matrix(b.dtype(), shape, lower, kNan);
  cases.add(
      lower ? "lower triangle" : "upper triangle", {strides.empty() ? a : cases.laid_out(a, strides), b},
      [&](const Vars& v) { return Vars{solve_triangular(v[0], v[1], lower)}; },
      solves(triangular_matrix(b.dtype(), shape, lower, 0), b));
}

/// Near a matrix that swaps pairs of rows, so it is far from singular, but every other step must pivot.
Array tridiagonal_matrix(DType dtype, const Shape& shape) {
  const std::int64_t last = shape[shape.size() - 1] - 1;
  return edited(random_entries(dtype, shape, 4), [&](const Cell& cell) {
    if (cell.column == std::min(cell.row ^ 1, last)) return 0.2L * cell.value + 1.6L;
    return std::abs(cell.row - cell.column) > 1 || cell.row + cell.column == 0 ? 0 : 0.2L * cell.value;
  });
}

Array diagonal_of(const Array& a, int offset) {
  Numbers values;
  edited(a, [&](const Cell& cell) {
    if (cell.column - cell.row == offset) values.push_back(cell.value);
    return 0;
  });
  return make_array(a.dtype(), batched_like(a, {std::max<std::int64_t>(rows_of(a) - std::abs(offset), 0)}),
                    values);
}

Vars tridiagonal_solution(const Vars& v) { return {solve_tridiagonal(v[0], v[1], v[2], v[3])}; }

void add_tridiagonal(MatrixCases& cases, const Shape& shape, const Array& b) {
  const Array a = tridiagonal_matrix(b.dtype(), shape);
  cases.add("solve_tridiagonal", {diagonal_of(a, -1), diagonal_of(a, 0), diagonal_of(a, 1), b},
            tridiagonal_solution, solves(a, b));
}

/// Without a cutoff of the caller's, `a` has no singular value near the default one.
void add_least_squares(MatrixCases& cases, const Array& a, const Array& b,
                       std::optional<double> cutoff = {}) {
  const auto body = [&](const Vars& v) { return Vars{pinv(v[0], cutoff), lstsq(v[0], v[1], cutoff)}; };
  cases.add("pinv and lstsq", {a, b}, body, [=](const Arrays& got) {
    // With a residual, the error grows as the square of the condition number.
    const Tolerance tolerance = rounding_of(a, kCondition * kCondition);
    const Array wanted = eigen::pinv(a, cutoff.value_or(1e-3));
    ASSERT_TRUE(matches(got[0], wanted, rounding_of(a, kCondition)));
    ASSERT_TRUE(matches(got[1], eigen::product(wanted, b), tolerance));
    if (cutoff || (b.rank() == 1 && a.rank() > 2)) return;
    EXPECT_TRUE(matches(eigen::product(eigen::product(a, got[0]), a), a, tolerance));
    const Array adjoint = eigen::adjoint(a);
    EXPECT_TRUE(
        matches(eigen::product(adjoint, eigen::product(a, got[1])), eigen::product(adjoint, b), tolerance));
  });
}

/// Everything that takes a square matrix of this shape.
void add_square(MatrixCases& cases, DType dtype, const Shape& shape, const Shape& b_shape) {
  const Array a = general_matrix(dtype, shape), b = random_entries(dtype, b_shape);
  add_solve(cases, a, b);
  add_inv(cases, a);
  add_determinants(cases, a);
  for (const bool lower : {true, false}) add_triangular(cases, shape, b, lower);
}

SUITE_ON_EVERY_BACKEND(Solve);

TEST_P(Solve, TinyMatrices) {
  MatrixCases cases;
  for (int n = 1; n <= 4; ++n) {
    add_square(cases, kInexactDTypes[n - 1], {n, n}, {n});
    add_square(cases, kInexactDTypes[4 - n], {37, n, n}, {37, n, 2});
  }
  cases.check();
}

TEST_P(Solve, OneMatrix) {
  MatrixCases cases;
  for (const DType dtype : kInexactDTypes) {
    for (const int n : {5, 17, 33, 70}) add_square(cases, dtype, {n, n}, n == 33 ? Shape{n} : Shape{n, 19});
  }
  add_square(cases, DType::float32, {263, 263}, {263, 19});
  add_square(cases, DType::complex128, {201, 201}, {201});
  cases.check();
}

TEST_P(Solve, Batches) {
  MatrixCases cases;
  for (const DType dtype : kInexactDTypes) {
    for (const auto& [count, n] : {std::pair(3, 17), {18, 5}, {16, 32}, {17, 33}})
      add_square(cases, dtype, {count, n, n}, {count, n, 19});
  }
  cases.check();
}

TEST_P(Solve, BatchesTooLargeForSharedMemory) {
  MatrixCases cases;
  add_square(cases, DType::complex128, {3, 57, 57}, {57});
  add_square(cases, DType::float32, {5, 131, 131}, {131});
  cases.check();
}

TEST_P(Solve, ManyRightSidesOfLargeMatrices) {
  for (const char* threads : {"threads=1", "threads=3"}) {
    const sx::Flags flags(threads);
    MatrixCases cases;
    for (const auto& [dtype, n] :
         {std::pair(DType::float64, 192), {DType::float32, 203}, {DType::complex64, 257}}) {
      add_solve(cases, general_matrix(dtype, {n, n}), random_entries(dtype, {n, 37}));
      add_determinants(cases, with_zero_column(general_matrix(dtype, {n, n})));
    }
    cases.check();
  }
}

TEST_P(Solve, LargeInverses) {
  MatrixCases cases;
  for (const auto& [dtype, shape] :
       {std::pair<DType, Shape>{DType::float64, {2, 777, 777}}, {DType::complex64, {513, 513}}}) {
    // Near a permutation that is not its own inverse.
    const std::int64_t n = shape[1];
    const Array a = edited(random_entries(dtype, shape), [&](const Cell& cell) {
      return cell.value * (0.3L / std::sqrt(static_cast<long double>(n))) +
             Number(cell.column == (5 * cell.row + cell.entry) % n);
    });
    const Array probes = random_entries(dtype, batched_like(a, {n, 3}), 2);
    cases.add(
        "inv", {a}, [](const Vars& v) { return Vars{inv(v[0])}; },
        [=](const Arrays& got) {
          EXPECT_TRUE(
              matches(eigen::product(a, eigen::product(got[0], probes)), probes, rounding_of(a, kCondition)));
        });
  }
  cases.check();
}

TEST_P(Solve, BatchesBroadcast) {
  MatrixCases cases;
  for (const int n : {3, 17}) {
    for (const auto& [a_shape, b_shape] : {std::pair<Shape, Shape>{{n, n}, {18, n, 2}},
                                           {{18, n, n}, {n, 2}},
                                           {{n, n, n}, {n}},
                                           {{2, 1, n, n}, {9, n, 1}},
                                           {{1, n, n}, {2, 3, n, 2}}}) {
      const Array b = random_entries(DType::float64, b_shape);
      add_solve(cases, general_matrix(DType::float64, a_shape), b);
      add_triangular(cases, a_shape, b, a_shape.size() == 3);
      if (n == 17) add_tridiagonal(cases, a_shape, b);
    }
  }
  cases.check();
}

TEST_P(Solve, EmptyExtents) {
  MatrixCases cases;
  for (const auto& [a_shape, b_shape] : {std::pair<Shape, Shape>{{0, 0}, {0}},
                                         {{3, 0, 0}, {0, 2}},
                                         {{0, 3, 3}, {3, 2}},
                                         {{0, 17, 17}, {0, 17, 2}},
                                         {{17, 17}, {17, 0}},
                                         {{17, 17}, {0, 17, 2}}}) {
    add_square(cases, DType::float64, a_shape, b_shape);
    add_tridiagonal(cases, a_shape, random_entries(DType::float64, b_shape));
  }
  cases.check();
}

TEST_P(Solve, StridedArguments) {
  MatrixCases cases;
  const auto add = [&](DType dtype, const Shape& shape, const Shape& strides) {
    const Array a = cases.laid_out(general_matrix(dtype, shape), strides);
    const Array b = cases.laid_out(random_entries(dtype, shape), strides);
    add_solve(cases, a, b);
    add_determinants(cases, a);
    add_triangular(cases, shape, b, strides[1] > 0 && strides[0] != 1, strides[0] == 0 ? Shape{} : strides);
  };
  for (const Shape& strides : {Shape{1, 17}, Shape{20, 1}, Shape{-17, 1}, Shape{40, -2}})
    add(DType::float64, {17, 17}, strides);
  add(DType::complex64, {17, 17}, {1, 20});
  add(DType::float64, {3, 3}, {1, -4});
  for (const Shape& strides : {Shape{0, 17, 1}, Shape{-289, 1, 17}, Shape{1, 306, 18}})
    add(DType::float64, {18, 17, 17}, strides);

  const Array a = general_matrix(DType::float64, {17, 17}),
              band = tridiagonal_matrix(DType::float64, {17, 17});
  add_solve(cases, a, cases.laid_out(random_entries(DType::float64, {17, 19}), {1, 0}));
  const Array b = cases.laid_out(random_entries(DType::float64, {17}), {-3});
  add_solve(cases, a, b);
  cases.add("solve_tridiagonal",
            {cases.laid_out(diagonal_of(band, -1), {-1}), cases.laid_out(diagonal_of(band, 0), {18}),
             cases.laid_out(diagonal_of(band, 1), {2}), b},
            tridiagonal_solution, solves(band, b));
  cases.check();
}

TEST_P(Solve, TransposesAndAdjointsInTheGraph) {
  MatrixCases cases;
  for (const int n : {2, 17}) {
    const Array a = general_matrix(DType::complex128, {n, n}), b = random_entries(DType::complex128, {n, n});
    const Array adjoint = eigen::adjoint(a), upper = triangular_matrix(DType::complex128, {n, n}, false, 0);
    const Array transpose = edited(adjoint, [](const Cell& cell) { return std::conj(cell.value); });
    cases.add(
        "transpose", {a, b}, [](const Vars& v) { return Vars{solve(v[0].T(), v[1])}; }, solves(transpose, b));
    cases.add(
        "adjoint", {a, b}, [](const Vars& v) { return Vars{solve(conj(v[0]).T(), v[1])}; },
        solves(adjoint, b));
    cases.add(
        "itself", {a}, [](const Vars& v) { return Vars{solve(v[0], v[0])}; }, solves(a, a));
    cases.add(
        "adjoint triangle", {upper, b},
        [](const Vars& v) { return Vars{solve_triangular(conj(v[0].T()), v[1], true)}; },
        solves(eigen::adjoint(upper), b));
  }
  cases.check();
}

TEST_P(Solve, EveryOrderOfRowsIsPivoted) {
  MatrixCases cases;
  for (const int n : {2, 3, 4, 5}) {
    std::vector<Longs> orders;
    Longs order = list_of(n, [](int i) { return std::int64_t{i}; });
    do orders.push_back(order);
    while (std::ranges::next_permutation(order).found);
    // A pivot chosen for being nonzero, and not for being the largest, loses every digit here.
    const Array a = edited(random_entries(DType::float64, {orders.size(), n, n}), [&](const Cell& cell) {
      return cell.column == orders[cell.entry][cell.row] ? Number(1.5) : 1e-18L * cell.value;
    });
    add_solve(cases, a, random_entries(DType::float64, {n}));
    add_determinants(cases, a);
  }
  cases.check();
}

TEST_P(Solve, HugeAndMinuteEntriesDoNotOverflow) {
  Batch batch;
  for (const int n : {2, 17}) {
    const Array unit = general_matrix(DType::complex64, {2, n, n}), b = random_entries(unit.dtype(), {n});
    const Floats scales{0x1p90F, 0x1p-90F};
    const Var a = batch.input(edited(unit, [&](const Cell& c) { return c.value * Number(scales[c.entry]); }));
    const Var scale = batch.input(scales);
    const Arrays wanted = eigen::slogdet(unit);
    batch.expect(solve(a, batch.input(b)) * scale(sx::all, sx::newaxis), eigen::solve(unit, b),
                 rounding_of(unit, kCondition));
    batch.expect(slogdet(a).sign, wanted[0], rounding_of(unit, kCondition));
    batch.expect(slogdet(a).logabs - n * log(scale), wanted[1], rounding_of(unit, 90 * n));
  }
  batch.check();
}

TEST_P(Solve, SingularMatricesHaveADeterminant) {
  MatrixCases cases;
  for (const Shape& shape : {Shape{2, 1, 1}, Shape{3, 4, 4}, Shape{1, 17, 17}, Shape{18, 17, 17}}) {
    for (const DType dtype : {DType::float64, DType::complex64})
      add_determinants(cases, with_zero_column(general_matrix(dtype, shape)));
  }
  cases.check();
}

TEST_P(Solve, Tridiagonal) {
  MatrixCases cases;
  for (const int n : {1, 2, 3, 4, 5, 70, 263})
    add_tridiagonal(cases, {n, n}, random_entries(DType::float64, {n}));
  for (const DType dtype : kInexactDTypes)
    add_tridiagonal(cases, {18, 33, 33}, random_entries(dtype, {18, 33, 3}));
  cases.check();
}

TEST_P(Solve, TridiagonalWithConstantDiagonals) {
  // The second differences of i (n + 1 - i) / 2 are all -1.
  constexpr int kPoints = 2000;
  Batch batch;
  const Var beside = sx::full({kPoints - 1}, -1.0);
  batch.expect(solve_tridiagonal(beside, sx::full({kPoints}, 2.0), beside, batch.input(Doubles(kPoints, 1))),
               list_of(kPoints, [](int i) { return (i + 1.0) * (kPoints - i) / 2; }),
               {.relative = epsilon_of(DType::float64) * kPoints * kPoints});
  batch.check();
}

TEST_P(Solve, LeastSquares) {
  MatrixCases cases;
  for (const DType dtype : kInexactDTypes) {
    add_least_squares(cases, general_matrix(dtype, {70, 17}), random_entries(dtype, {70}));
    add_least_squares(cases, general_matrix(dtype, {3, 17, 33}, 9), random_entries(dtype, {17, 19}));
  }
  const auto add = [&](const Shape& a_shape, const Shape& b_shape, int rank = 100) {
    add_least_squares(cases, general_matrix(DType::float64, a_shape, rank),
                      random_entries(DType::float64, b_shape));
  };
  add({1, 1}, {1});
  add({4, 3}, {4}, 2);
  add({263, 17}, {263});
  add({2, 1, 33, 17}, {9, 33, 2}, 5);
  add({18, 5, 5}, {5});
  add_least_squares(cases, cases.laid_out(general_matrix(DType::float64, {33, 17}), {-1, 40}),
                    cases.laid_out(random_entries(DType::float64, {33}), {0}));
  for (const Shape& shape : {Shape{5, 3}, Shape{0, 3}, Shape{5, 0}})
    add_least_squares(cases, Array::zeros(shape, DType::float64), random_entries(DType::float64, {shape[0]}));
  add_least_squares(cases, general_matrix(DType::float64, {70, 17}), random_entries(DType::float64, {70}),
                    0.5);
  cases.check();
}

TEST_P(Solve, TheCutoffIsRelativeToTheLargestSingularValueOfEachMatrix) {
  // The default for 8 rows of float32 is 2^-20.
  const Doubles values{1, 0x1p-19, 0x1p-21, 0x1p-30, 0x1p-49, 0x1p-51};
  const auto diagonal_matrices = [&](const Shape& shape, int kept, int power) {
    return edited(Array::zeros(shape, DType::float32), [&](const Cell& c) {
      return c.row == c.column && c.row < kept ? std::pow(values[3 * c.entry + c.row], power) : 0;
    });
  };
  MatrixCases cases;
  const auto body = [](const Vars& v) { return Vars{pinv(v[0]), pinv(v[0], 0.0), pinv(v[0], 1e-3)}; };
  cases.add("pinv", {diagonal_matrices({2, 8, 3}, 3, 1)}, body, [&](const Arrays& got) {
    for (const auto& [result, kept] : {std::pair(0, 2), {1, 3}, {2, 1}})
      EXPECT_TRUE(matches(got[result], diagonal_matrices({2, 3, 8}, kept, -1), {.relative = 1e-5})) << kept;
  });
  cases.check();
}

TEST_P(Solve, IntegersBecomeFloat64AndOperandsPromote) {
  Batch batch;
  const Var a = batch.input(Array(std::vector<std::int8_t>{0, 2, 4, 1}, {2, 2}));
  const Var single = batch.input(Array(Floats{0, 2, 4, 1}, {2, 2})), b = batch.input(Longs{6, 7});
  const Var z = batch.input(std::vector<std::complex<float>>{{6, 2}, {7, 1}});
  batch.expect(solve(a, b), Doubles{1, 3}, kRounding);
  batch.expect(solve(single, b), Doubles{1, 3}, kRounding);
  batch.expect(solve(single, z), std::vector<std::complex<float>>{1, {3, 1}}, {.absolute = 1e-6});
  batch.expect(lstsq(a, b), Doubles{1, 3}, kRounding);
  batch.expect(inv(a), Array(Doubles{-0.125, 0.25, 0.5, 0}, {2, 2}), kRounding);
  batch.expect(det(a), -8.0, kRounding);
  batch.expect(det(a > 0), -1.0, kRounding);
  batch.expect(solve_triangular(a + 1, b, true), Doubles{6, -11.5}, kRounding);
  batch.expect(solve_tridiagonal(a(1, sx::slice(0, 1)), diagonal(a), a(0, sx::slice(1, 2)), b), Doubles{1, 3},
               kRounding);
  batch.check();
}

TEST_P(Solve, OuterAndTrace) {
  using Complexes = std::vector<std::complex<double>>;
  Batch batch;
  const Var x = batch.input(Longs{1, 2}), rows = batch.input(counting({2, 3}));
  const Var z = batch.input(Complexes{{0, 1}, {2, 1}}), none = batch.input(Array::zeros({0}, DType::float64));
  batch.expect(outer(x, x + 2), Array(Longs{3, 4, 6, 8}, {2, 2}));
  batch.expect(outer(rows, x), Array(Doubles{0, 0, 1, 2, 2, 4, 3, 6, 4, 8, 5, 10}, {2, 3, 2}));
  batch.expect(outer(z, z), Array(Complexes{-1, {-1, 2}, {-1, 2}, {3, 4}}, {2, 2}));
  batch.expect(outer(x, none), Array::zeros({2, 0}, DType::float64));
  batch.expect(trace(rows), 4.0);
  batch.expect(trace(rows.T()), 4.0);
  batch.expect(trace(batch.input(counting({2, 3, 3}, DType::int8))), Longs{12, 39});
  batch.expect(trace(batch.input(counting({70, 70}, DType::float32))), 71.0F * 35 * 69);
  batch.expect(trace(outer(z, z)), std::complex<double>(2, 4));
  batch.expect(trace(outer(none, none)), 0.0);
  batch.check();
}

}  // namespace
}  // namespace tests
