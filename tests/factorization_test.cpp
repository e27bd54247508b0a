// cholesky, qr, eigh and svd, by residuals and against Eigen.
#include <algorithm>
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/matrices.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using eigen::adjoint;
using eigen::product;

/// With `repeated` singular values or eigenvalues, zeros among them, the factors are not unique.
enum class Values { distinct, repeated };

Array identity_for_columns(const Array& q) {
  return identity_matrix(q.dtype(), batched_like(q, {columns_of(q), columns_of(q)}));
}

testing::AssertionResult has_orthonormal_columns(const Array& q, Tolerance tolerance) {
  return matches(product(adjoint(q), q), identity_for_columns(q), tolerance);
}

/// Whether each column is a unit multiple of the wanted one. The error of a vector grows as the gap between
/// the values shrinks.
testing::AssertionResult has_directions(const Array& got, const Array& wanted) {
  const Array cosines =
      edited(product(adjoint(wanted), got), [](const Cell& c) { return std::abs(c.value); });
  return matches(cosines, identity_for_columns(wanted), rounding_of(wanted, columns_of(wanted)));
}

/// In each column, the first entry with 0.9 of the largest magnitude must be real and positive. One that is
/// within rounding of that share may count or not.
testing::AssertionResult has_standard_phases(const Array& vectors) {
  const Numbers columns = numbers_in(adjoint(vectors));
  const std::int64_t length = rows_of(vectors);
  const double slack = 16 * epsilon_of(vectors.dtype());
  for (auto first = columns.begin(); first != columns.end(); first += length) {
    const auto magnitude = [](const Number& value) { return std::abs(value); };
    const long double share =
        0.9L * std::abs(*std::ranges::max_element(first, first + length, {}, magnitude));
    const auto is_standard = [&](const Number& z) {
      return z.real() >= share - slack && std::abs(z.imag()) <= slack;
    };
    const auto leader = std::find_if(first, first + length, [&](const Number& z) {
      return is_standard(z) || std::abs(z) > share + slack;
    });
    if (leader == first + length || !is_standard(*leader))
      return testing::AssertionFailure()
             << "column " << (first - columns.begin()) / length << " has another phase";
  }
  return testing::AssertionSuccess();
}

/// `argument` has the lower triangle of `a`.
void add_cholesky(MatrixCases& cases, const Array& a, const Array& argument) {
  const auto body = [](const Vars& v) { return Vars{cholesky(v[0])}; };
  cases.add("cholesky", {argument}, body, [=](const Arrays& got) {
    ASSERT_TRUE(matches(got[0], eigen::cholesky(a), rounding_of(a, kCondition)));
    EXPECT_TRUE(matches(product(got[0], adjoint(got[0])), a, rounding_of(a)));
    EXPECT_TRUE(matches(got[0], edited(got[0], [](const Cell& c) {
                          return c.row > c.column ? c.value : c.row == c.column ? c.value.real() : 0;
                        })));
  });
}

void add_eigh(MatrixCases& cases, const Array& a, const Array& argument, Values kind = Values::distinct) {
  const auto body = [](const Vars& v) {
    const auto [values, vectors] = eigh(v[0]);
    return Vars{values, vectors};
  };
  cases.add("eigh", {argument}, body, [=](const Arrays& got) {
    const Arrays wanted = eigen::eigh(a);
    ASSERT_TRUE(matches(got[0], wanted[0], rounding_of(a, 2)));
    ASSERT_EQ(got[1].shape(), a.shape());
    EXPECT_TRUE(matches(eigen::scale_columns(got[1], got[0]), product(a, got[1]), rounding_of(a, 2)));
    EXPECT_TRUE(has_orthonormal_columns(got[1], rounding_of(a)));
    EXPECT_TRUE(has_standard_phases(got[1]));
    EXPECT_TRUE(kind == Values::repeated ? testing::AssertionSuccess() : has_directions(got[1], wanted[1]));
  });
}

void add_qr(MatrixCases& cases, const Array& a, Values kind = Values::distinct) {
  const auto body = [](const Vars& v) {
    const auto [q, r] = qr(v[0]);
    return Vars{q, r};
  };
  cases.add("qr", {a}, body, [=](const Arrays& got) {
    const Arrays wanted = eigen::qr(a);
    for (const int k : {0, 1}) ASSERT_EQ(got[k].shape(), wanted[k].shape());
    EXPECT_TRUE(matches(product(got[0], got[1]), a, rounding_of(a, 2)));
    EXPECT_TRUE(has_orthonormal_columns(got[0], rounding_of(a)));
    EXPECT_TRUE(
        matches(got[1], edited(got[1], [](const Cell& c) { return c.row > c.column ? 0 : c.value; })));
    if (kind == Values::repeated) return;
    // Eigen's reflections are LAPACK's. The factors are as sensitive as the leading columns alone are.
    const Array leading = edited(a, [&](const Cell& c) { return c.column < rows_of(a) ? c.value : 0; });
    long double least = kLeastSingularValue;
    if (columns_of(a) > rows_of(a)) {
      for (const Number& value : numbers_in(eigen::svd(leading)[1])) least = std::min(least, value.real());
    }
    for (const int k : {0, 1})
      EXPECT_TRUE(matches(got[k], wanted[k], rounding_of(a, kLargestSingularValue / least)))
          << "factor " << k;
  });
}

void add_svd(MatrixCases& cases, const Array& a, Values kind = Values::distinct) {
  const auto body = [](const Vars& v) {
    const auto [u, s, vh] = svd(v[0]);
    return Vars{u, s, vh};
  };
  cases.add("svd", {a}, body, [=](const Arrays& got) {
    const Arrays wanted = eigen::svd(a);
    for (const int k : {0, 2}) ASSERT_EQ(got[k].shape(), wanted[k].shape());
    ASSERT_TRUE(matches(got[1], wanted[1], rounding_of(a, 2)));
    EXPECT_TRUE(matches(product(eigen::scale_columns(got[0], got[1]), got[2]), a, rounding_of(a, 2)));
    EXPECT_TRUE(has_orthonormal_columns(got[0], rounding_of(a)));
    EXPECT_TRUE(has_orthonormal_columns(adjoint(got[2]), rounding_of(a)));
    EXPECT_TRUE(has_standard_phases(got[0]));
    EXPECT_TRUE(kind == Values::repeated ? testing::AssertionSuccess() : has_directions(got[0], wanted[0]));
  });
}

void add_hermitian(MatrixCases& cases, DType dtype, const Shape& shape) {
  const Array definite = hermitian_matrix(dtype, shape), indefinite = hermitian_matrix(dtype, shape, -1.5);
  add_cholesky(cases, definite, with_only_lower_triangle(definite));
  add_eigh(cases, indefinite, with_only_lower_triangle(indefinite));
}

void add_general(MatrixCases& cases, const Array& a, Values kind = Values::distinct) {
  add_qr(cases, a, kind);
  add_svd(cases, a, kind);
}

void add_all(MatrixCases& cases, DType dtype, const Shape& shape) {
  add_hermitian(cases, dtype, shape);
  add_general(cases, general_matrix(dtype, shape));
}

SUITE_ON_EVERY_BACKEND(Factorization);

TEST_P(Factorization, TinyMatrices) {
  MatrixCases cases;
  for (int n = 1; n <= 4; ++n) {
    add_all(cases, kInexactDTypes[n - 1], {n, n});
    add_all(cases, kInexactDTypes[4 - n], {37, n, n});
  }
  for (const Shape& shape : {Shape{4, 2}, Shape{2, 3}, Shape{3, 1}, Shape{1, 4}})
    add_general(cases, general_matrix(shape[0] % 2 == 0 ? DType::complex128 : DType::float32, shape));
  cases.check();
}

TEST_P(Factorization, OneMatrix) {
  MatrixCases cases;
  for (const DType dtype : kInexactDTypes) {
    for (const int n : {5, 17, 33, 70}) add_all(cases, dtype, {n, n});
  }
  add_hermitian(cases, DType::complex64, {201, 201});
  add_general(cases, general_matrix(DType::float64, {201, 140}));
  cases.check();
}

TEST_P(Factorization, TallAndWide) {
  MatrixCases cases;
  for (const DType dtype : kInexactDTypes) {
    for (const Shape& shape : {Shape{70, 17}, Shape{17, 70}})
      add_general(cases, general_matrix(dtype, shape));
  }
  for (const Shape& shape : {Shape{33, 1}, Shape{1, 33}, Shape{5, 4}, Shape{3, 33, 17}, Shape{3, 17, 33},
                             Shape{18, 32, 5}, Shape{18, 5, 32}, Shape{16, 33, 17}, Shape{16, 17, 33}})
    add_general(cases, general_matrix(DType::complex128, shape));
  cases.check();
}

TEST_P(Factorization, Batches) {
  MatrixCases cases;
  for (const DType dtype : kInexactDTypes) {
    for (const Shape& shape : {Shape{3, 17, 17}, Shape{18, 17, 17}}) add_all(cases, dtype, shape);
  }
  add_all(cases, DType::float64, {2, 9, 5, 5});
  add_all(cases, DType::float32, {16, 32, 32});
  add_all(cases, DType::complex128, {17, 33, 33});
  cases.check();
}

TEST_P(Factorization, EmptyExtents) {
  MatrixCases cases;
  for (const Shape& shape : {Shape{0, 0}, Shape{3, 0, 0}, Shape{0, 3, 3}, Shape{0, 17, 17}})
    add_all(cases, DType::float64, shape);
  for (const Shape& shape : {Shape{0, 3}, Shape{17, 0}, Shape{2, 0, 17}})
    add_general(cases, general_matrix(DType::complex64, shape));
  cases.check();
}

TEST_P(Factorization, StridedArguments) {
  MatrixCases cases;
  const auto add = [&](DType dtype, const Shape& shape, const Shape& strides) {
    const Array a = hermitian_matrix(dtype, shape);
    const Array argument = cases.laid_out(with_only_lower_triangle(a), strides);
    add_cholesky(cases, cases.laid_out(a, strides), argument);
    add_eigh(cases, cases.laid_out(a, strides), argument);
    add_general(cases, cases.laid_out(general_matrix(dtype, shape), strides));
  };
  add(DType::complex128, {17, 17}, {1, 17});
  for (const Shape& strides : {Shape{20, 1}, Shape{-40, -2}}) add(DType::float64, {17, 17}, strides);
  for (const Shape& strides : {Shape{0, 17, 1}, Shape{-1, 18, 306}})
    add(DType::float64, {18, 17, 17}, strides);
  add_general(cases, cases.laid_out(general_matrix(DType::complex128, {70, 17}), {1, 70}));
  cases.check();
}

TEST_P(Factorization, RankDeficient) {
  MatrixCases cases;
  for (const Shape& shape : {Shape{3, 3}, Shape{70, 17}, Shape{17, 70}, Shape{18, 17, 17}}) {
    add_general(cases, general_matrix(DType::float64, shape, 2), Values::repeated);
    add_general(cases, with_zero_column(general_matrix(DType::float64, shape)), Values::repeated);
    add_general(cases, Array::zeros(shape, DType::float64), Values::repeated);
  }
  const Array row =
      edited(random_entries(DType::complex64, {17, 17}), [](const Cell& c) { return c.value / 8.0L; });
  add_general(cases, cases.laid_out(row, {0, 1}), Values::repeated);
  cases.check();
}

TEST_P(Factorization, RepeatedValues) {
  MatrixCases cases;
  for (const Shape& shape : {Shape{3, 3}, Shape{17, 17}, Shape{18, 17, 17}}) {
    const Array identity = identity_matrix(DType::float64, shape),
                low = general_matrix(DType::float64, shape, 1);
    for (const Array& a : {identity, Array::zeros(shape, DType::float64), product(low, adjoint(low))})
      add_eigh(cases, a, a, Values::repeated);
    add_svd(cases, identity, Values::repeated);
    // No reflection is needed, so LAPACK keeps the signs.
    add_qr(cases, identity);
  }
  cases.check();
}

TEST_P(Factorization, TheFirstOfEquallyLargeEntriesIsPositive) {
  const double half = std::sqrt(0.5);
  Batch batch;
  const Var a = batch.input(Array(Longs{2, 1, 1, 2}, {2, 2}));
  batch.expect(eigh(a).values, Doubles{1, 3}, kRounding);
  batch.expect(eigh(a).vectors, Array(Doubles{half, half, -half, half}, {2, 2}), kRounding);
  batch.expect(svd(-a).u, Array(Doubles{half, half, half, -half}, {2, 2}), kRounding);
  batch.expect(svd(-a).vh, Array(Doubles{-half, -half, -half, half}, {2, 2}), kRounding);
  batch.check();
}

TEST_P(Factorization, IntegersBecomeFloat64) {
  Batch batch;
  const Var a = batch.input(Array(std::vector<std::uint8_t>{9, 12, 12, 41}, {2, 2}));
  batch.expect(cholesky(a), Array(Doubles{3, 0, 4, 5}, {2, 2}), kRounding);
  batch.expect(qr(a).r, Array(Doubles{-15, -40, 0, 15}, {2, 2}), kRounding);
  batch.expect(svd(a).s, Doubles{45, 5}, kRounding);
  batch.check();
}

TEST_P(Factorization, OnePartAlone) {
  Batch batch;
  for (const Shape& shape : {Shape{33, 33}, Shape{18, 17, 17}}) {
    const Array a = hermitian_matrix(DType::complex64, shape, -1.5);
    const Array b = general_matrix(DType::float64, batched_like(a, {rows_of(a), 5}));
    batch.expect(eigh(batch.input(a)).values, eigen::eigh(a)[0], rounding_of(a, 2));
    batch.expect(svd(batch.input(b)).s, eigen::svd(b)[1], rounding_of(b, 2));
    batch.expect(svd(batch.input(adjoint(b))).s, eigen::svd(b)[1], rounding_of(b, 2));
    batch.expect(qr(batch.input(b)).q, eigen::qr(b)[0], rounding_of(b, kCondition));
    batch.expect(qr(batch.input(b)).r, eigen::qr(b)[1], rounding_of(b, kCondition));
  }
  batch.check();
}

TEST_P(Factorization, HugeAndMinuteEntriesDoNotOverflow) {
  Batch batch;
  for (const Shape& shape : {Shape{2, 3, 3}, Shape{2, 17, 17}, Shape{18, 17, 17}}) {
    const Array unit = hermitian_matrix(DType::float32, shape);
    const Floats scales = list_of(shape[0], [](int i) { return i % 2 == 0 ? 0x1p80F : 0x1p-80F; });
    const Var a = batch.input(edited(unit, [&](const Cell& c) { return c.value * Number(scales[c.entry]); }));
    const Var scale = batch.input(scales)(sx::all, sx::newaxis), by_matrix = expand_dims(scale, 2);
    const Tolerance tolerance = rounding_of(unit, kCondition);
    batch.label(to_string(shape));
    batch.expect(cholesky(a) / sqrt(by_matrix), eigen::cholesky(unit), tolerance);
    batch.expect(qr(a).r / by_matrix, eigen::qr(unit)[1], tolerance);
    batch.expect(eigh(a).values / scale, eigen::eigh(unit)[0], tolerance);
    batch.expect(svd(a).s / scale, eigen::svd(unit)[1], tolerance);
  }
  batch.check();
}

}  // namespace
}  // namespace tests
