// The derivatives of solvers and factorisations, against finite differences and closed forms.
#include <algorithm>
#include <cmath>

#include "support/backend.hpp"
#include "support/finite_differences.hpp"
#include "support/matrices.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

struct Formula {
  std::string name;
  Arrays point;
  std::function<Var(const Vars&)> of;
};
using Formulas = std::vector<Formula>;

Var joined(Vars parts) {
  for (Var& part : parts) part = flatten(part);
  return concatenate(parts);
}

Var qr_parts(const Vars& v) {
  const auto [q, r] = qr(v[0]);
  return joined({q, r});
}

Var eigh_parts(const Vars& v) {
  const auto [values, vectors] = eigh(v[0]);
  return joined({values, vectors});
}

Var svd_parts(const Vars& v) {
  const auto [u, s, vh] = svd(v[0]);
  return joined({u, s, vh});
}

Var slogdet_parts(const Vars& v) {
  const auto [sign, logabs] = slogdet(v[0]);
  return sign + logabs;
}

/// The finite differences move the entries that an operation does not read, too.
Formulas square_formulas(DType dtype, const Shape& shape, const Shape& b_shape) {
  const Array a = general_matrix(dtype, shape), definite = hermitian_matrix(dtype, shape);
  const Array b = random_entries(dtype, b_shape);
  return {
      {"solve", {a, b}, [](const Vars& v) { return solve(v[0], v[1]); }},
      {"inv", {a}, [](const Vars& v) { return inv(v[0]); }},
      {"det", {a}, [](const Vars& v) { return det(v[0]); }},
      {"slogdet", {a}, slogdet_parts},
      {"lower triangle", {definite, b}, [](const Vars& v) { return solve_triangular(v[0], v[1], true); }},
      {"upper triangle", {definite, b}, [](const Vars& v) { return solve_triangular(v[0], v[1], false); }},
      {"cholesky", {definite}, [](const Vars& v) { return cholesky(v[0]); }},
      {"eigh", {hermitian_matrix(dtype, shape, -1.5)}, eigh_parts},
  };
}

Formulas rectangular_formulas(DType dtype, const Shape& shape) {
  const Array a = general_matrix(dtype, shape);
  // The leading columns of a wide matrix decide q, so they must be far from singular.
  const Array heavy = edited(a, [](const Cell& c) { return c.value + Number(c.row == c.column ? 3 : 0); });
  return {
      {"qr", {heavy}, qr_parts},
      {"svd", {a}, svd_parts},
      {"pinv", {a}, [](const Vars& v) { return pinv(v[0]); }},
      {"lstsq", {a, random_entries(dtype, {rows_of(a)})}, [](const Vars& v) { return lstsq(v[0], v[1]); }},
  };
}

Formula tridiagonal_formula(DType dtype, int n, const Shape& b_shape) {
  return {"solve_tridiagonal",
          {random_entries(dtype, {n - 1}, 1), random_entries(dtype, {n}, 2),
           random_entries(dtype, {n - 1}, 3), random_entries(dtype, b_shape, 4)},
          [](const Vars& v) { return solve_tridiagonal(v[0], v[1] + 4, v[2], v[3]); }};
}

Formulas other_formulas(DType dtype) {
  const Array left = general_matrix(dtype, {5, 2}), right = general_matrix(dtype, {2, 4});
  const Array real_b = random_entries(DType::float64, {3, 2}), a = general_matrix(dtype, {3, 3});
  return {
      tridiagonal_formula(dtype, 5, {5}),
      tridiagonal_formula(dtype, 2, {2, 2, 3}),
      {"outer", {left, random_entries(dtype, {3})}, [](const Vars& v) { return outer(v[0], v[1]); }},
      {"trace", {random_entries(dtype, {2, 2, 3})}, [](const Vars& v) { return trace(v[0] * v[0]); }},
      {"pinv of a constant rank",
       {left, right},
       [](const Vars& v) { return pinv(matmul(v[0], v[1]), 1e-8); }},
      {"lstsq of a constant rank",
       {left, right, random_entries(dtype, {5, 2})},
       [](const Vars& v) { return lstsq(matmul(v[0], v[1]), v[2], 1e-8); }},
      {"solve for a real b", {a, real_b}, [](const Vars& v) { return solve(v[0], v[1]); }},
      {"products with an inverse",
       {a, random_entries(dtype, {3, 3})},
       [](const Vars& v) { return matmul(inv(v[0]), v[1]) * matmul(v[1], inv(v[0])); }},
  };
}

void append(Formulas& formulas, const Formulas& more) {
  formulas.insert(formulas.end(), more.begin(), more.end());
}

Formulas only(Formulas formulas, const std::vector<std::string>& names) {
  std::erase_if(formulas,
                [&](const Formula& formula) { return std::ranges::count(names, formula.name) == 0; });
  return formulas;
}

Vars inputs_for(const Arrays& point) {
  Vars inputs;
  for (const Array& argument : point) inputs.push_back(sx::tensor(argument.dtype(), argument.rank()));
  return inputs;
}

/// Moves all the arguments along one random direction. That costs four calls of the interpreter at any size.
void add_both_modes(MatrixCases& cases, const Formula& formula) {
  const std::size_t count = formula.point.size();
  const Vars inputs = inputs_for(formula.point);
  const sx::Function f = interpret(inputs, {formula.of(inputs)});
  const Array value = f.call(formula.point), weights = random_entries(value.dtype(), value.shape(), 7);
  Arrays arguments = formula.point;
  std::vector<Numbers> directions;
  for (const Array& x : formula.point) {
    arguments.push_back(random_entries(x.dtype(), x.shape(), 8 + directions.size()));
    directions.push_back(numbers_in(arguments.back()));
  }
  arguments.push_back(weights);
  const Numbers slopes = finite_differences(f, formula.point, directions, kDoublePrecision.step)[0];
  const double error = kDoublePrecision.tolerance * std::max(scale_of(slopes), scale_of(numbers_in(value)));

  const auto body = [&](const Vars& v) {
    const Vars wrt(v.begin(), v.begin() + count), tangents(v.begin() + count, v.end() - 1);
    const Var y = formula.of(wrt);
    Vars results = sx::vjp({y}, wrt, {v.back()});
    results.push_back(sx::jvp({y}, wrt, tangents)[0]);
    return results;
  };
  cases.add(formula.name, arguments, body, [=](const Arrays& got) {
    EXPECT_TRUE(holds(got.back(), slopes, {.absolute = error})) << "in forward mode";
    double along = 0;
    for (std::size_t i = 0; i < count; ++i) {
      ASSERT_EQ(got[i].shape(), formula.point[i].shape());
      along += inner_product(numbers_in(got[i]), directions[i]);
    }
    EXPECT_NEAR(along, inner_product(numbers_in(weights), slopes), error * std::sqrt(slopes.size()))
        << "in reverse mode";
  });
}

void check_both_modes(const Formulas& formulas) {
  MatrixCases cases;
  for (const Formula& formula : formulas) add_both_modes(cases, formula);
  cases.check();
}

DerivativeCases cases_of(const Formulas& formulas) {
  DerivativeCases cases;
  for (const auto& [name, point, of] : formulas) {
    Vars inputs;
    for (const Array& argument : point) inputs.push_back(cases.input(argument));
    cases.add(name + " of " + to_string(point[0].dtype()) + " " + to_string(point[0].shape()), of(inputs),
              inputs);
  }
  return cases;
}

// The rules are the same on every back end, so the interpreter alone takes them through every case.
SUITE_ON_BACKENDS(LinalgRules, Backend::reference);

Formulas every_formula(DType dtype) {
  Formulas formulas = other_formulas(dtype);
  append(formulas, square_formulas(dtype, {1, 1}, {1}));
  append(formulas, square_formulas(dtype, {3, 3}, {2, 3, 2}));
  append(formulas, square_formulas(dtype, {2, 1, 2, 2}, {3, 2, 1}));
  for (const Shape& shape : {Shape{3, 3}, Shape{4, 2}, Shape{2, 4}, Shape{2, 3, 2}, Shape{1, 3}})
    append(formulas, rectangular_formulas(dtype, shape));
  return formulas;
}

TEST_P(LinalgRules, RealToSecondOrder) {
  for (const Formula& formula : every_formula(DType::float64)) cases_of({formula}).check_two_orders();
}

TEST_P(LinalgRules, ComplexToSecondOrder) {
  for (const Formula& formula : every_formula(DType::complex128)) cases_of({formula}).check_two_orders();
}

TEST_P(LinalgRules, ThirdOrder) {
  Formulas formulas =
      only(square_formulas(DType::float64, {3, 3}, {3}), {"solve", "det", "cholesky", "eigh"});
  append(formulas, only(rectangular_formulas(DType::float64, {3, 2}), {"qr", "svd"}));
  for (const Formula& formula : formulas) cases_of({formula}).transposed().check_two_orders();
}

TEST_P(LinalgRules, Jacobians) {
  for (const DType dtype : {DType::float64, DType::complex128}) {
    Formulas formulas = other_formulas(dtype);
    append(formulas, square_formulas(dtype, {3, 3}, {3}));
    for (const Shape& shape : {Shape{3, 2}, Shape{2, 3}})
      append(formulas, rectangular_formulas(dtype, shape));
    for (const Formula& formula : formulas) cases_of({formula}).check_jacobians();
  }
}

TEST_P(LinalgRules, EmptyMatrices) {
  Formulas formulas = square_formulas(DType::float64, {0, 0}, {0, 2});
  append(formulas, square_formulas(DType::float64, {0, 3, 3}, {3}));
  for (const Shape& shape : {Shape{0, 3}, Shape{3, 0}})
    append(formulas, rectangular_formulas(DType::float64, shape));
  check_both_modes(formulas);
}

SUITE_ON_EVERY_BACKEND(LinalgDerivatives);

TEST_P(LinalgDerivatives, TinyMatrices) {
  Formulas formulas = square_formulas(DType::float64, {37, 3, 3}, {3});
  append(formulas, only(square_formulas(DType::complex128, {2, 2}, {2}), {"solve", "det", "cholesky"}));
  append(formulas, only(rectangular_formulas(DType::float64, {3, 2}), {"qr"}));
  check_both_modes(formulas);
}

TEST_P(LinalgDerivatives, SquareMatrices) {
  Formulas formulas = square_formulas(DType::complex128, {17, 17}, {17, 19});
  append(formulas,
         only(square_formulas(DType::float64, {18, 17, 17}, {17}), {"solve", "slogdet", "cholesky"}));
  formulas.push_back(tridiagonal_formula(DType::float64, 33, {18, 33, 2}));
  check_both_modes(formulas);
}

TEST_P(LinalgDerivatives, TallAndWideMatrices) {
  Formulas formulas = rectangular_formulas(DType::float64, {33, 17});
  append(formulas, only(rectangular_formulas(DType::complex128, {17, 33}), {"qr", "svd"}));
  check_both_modes(formulas);
}

TEST_P(LinalgDerivatives, SecondOrderAndJacobians) {
  const DerivativeCases cases =
      cases_of(only(square_formulas(DType::float64, {5, 5}, {5}), {"solve", "cholesky"}));
  cases.check_two_orders();
  cases.check_jacobians();
}

TEST_P(LinalgDerivatives, TheDeterminantOfASingularMatrix) {
  Formulas formulas;
  const auto add = [&](const Array& a) {
    formulas.push_back({"det", {a}, [](const Vars& v) { return det(v[0]); }});
  };
  for (const int n : {3, 5}) {
    // An exactly zero pivot, a regular matrix, two zero pivots, nothing but zeros, and two equal rows.
    const Array regular = general_matrix(DType::complex128, {5, n, n});
    const Numbers values = numbers_in(regular);
    add(edited(regular, [&](const Cell& c) {
      const std::array zeroed{c.column == 1, false, c.column < 2, true, false};
      if (c.entry == 4 && c.row == 0) return values[(4 * n + 2) * n + c.column];
      return zeroed.at(c.entry) ? 0 : c.value;
    }));
  }
  add(Array::zeros({1, 1}, DType::float64));
  add(general_matrix(DType::float64, {17, 17}, 16));
  check_both_modes(formulas);
}

TEST_P(LinalgDerivatives, TheDeterminantAtAnyScale) {
  Batch batch;
  const auto expect_slopes = [&](int n, const Floats& entries, const Floats& wanted, double absolute) {
    const Var a = batch.input(Array(entries, {n, n}));
    batch.expect(grad(det(a), a), Array(wanted, {n, n}), {.relative = 1e-6, .absolute = absolute});
  };
  for (const float s : {1e-30F, 1e-8F, 1e30F}) {
    expect_slopes(2, {s, 2 * s, 2 * s, 4 * s}, {4 * s, -2 * s, -2 * s, s}, 0);
    expect_slopes(2, {s, 0, 0, s}, {s, 0, 0, s}, 0);
  }
  expect_slopes(3, {1e8, 0, 0, 0, 1, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0, 0, 1e8}, 0);
  // The first pivots alone overflow, or underflow. The logarithms are about 50, and each is off by an ulp.
  for (const float s : {0x1p70F, 0x1p-70F}) {
    const Var pivots = batch.input(Floats{s, s, -1 / s, 1 / s, 3});
    const Var a = pivots * sx::eye(5, DType::float32);
    batch.expect(det(a), -3.0F, {.relative = 3e-5});
    batch.expect(diagonal(grad(det(a), a)) * pivots, Floats(5, -3), {.relative = 3e-5});
  }
  batch.check();
}

TEST_P(LinalgDerivatives, OfSingularVectorsAndPseudoInversesAtAnyScale) {
  Batch batch;
  const Var point = batch.input(Array(Floats{2, 0, 0, 1, 0, 0}, {3, 2}));
  const Var direction = batch.input(Array(Floats{0, 3, 0, 0, 4, 0}, {3, 2}));
  for (const float scale : {0x1p-80F, 0x1p80F}) {
    const Var s = batch.input(scale), a = s * point;
    const Vars moved =
        sx::jvp({svd(a).u, s * pinv(a), s * lstsq(a, sx::ones({3}, DType::float32))}, {a}, {s * direction});
    constexpr Tolerance kSingle{.absolute = 1e-5};
    batch.expect(moved[0], Array(Floats{0, -1, 1, 0, 2, 0}, {3, 2}), kSingle);
    batch.expect(moved[1], Array(Floats{0, -1.5, 1, 0, 0, 0}, {2, 3}), kSingle);
    batch.expect(moved[2], Floats{-0.5, 0}, kSingle);
  }
  batch.check();
}

/// Its singular values are 1, 0.6 and 0.2 or so, and the cutoff drops the last.
Formulas truncating_formulas(DType dtype, const Shape& shape) {
  const Array a = edited(random_entries(dtype, shape), [](const Cell& c) {
    return 0.03L * c.value + (c.row == c.column ? 1 - 0.4L * c.row : 0);
  });
  return {{"cut pinv", {a}, [](const Vars& v) { return pinv(v[0], 0.4); }},
          {"cut lstsq", {a, random_entries(dtype, {shape[shape.size() - 2], 2})}, [](const Vars& v) {
             return lstsq(v[0], v[1], 0.4);
           }}};
}

TEST_P(LinalgRules, ACutoffMayDropValuesThatAreNotZero) {
  for (const DType dtype : {DType::float64, DType::complex128}) {
    for (const Shape& shape : {Shape{3, 3}, Shape{2, 5, 3}, Shape{3, 4}})
      cases_of(truncating_formulas(dtype, shape)).check_two_orders();
  }
  const Array identity = identity_matrix(DType::float64, {3, 3});
  cases_of({{"none cut", {identity}, [](const Vars& v) { return pinv(v[0], 0.4); }}}).check_two_orders();
}

TEST_P(LinalgDerivatives, OfTruncatedPseudoInverses) {
  check_both_modes(truncating_formulas(DType::float64, {5, 3}));
}

TEST_P(LinalgDerivatives, ValuesAloneAreSmoothWhereTheyRepeat) {
  Batch batch;
  const Array identity = identity_matrix(DType::float64, {17, 17}),
              low = general_matrix(DType::float64, {33, 17}, 2);
  const Var a = batch.input(identity), b = batch.input(low);
  const Var values = eigh(a).values;
  batch.expect(grad(sum(square(values)) / 2, a), identity, kRounding);
  batch.expect(sum(sx::jvp({values}, {a}, {a})[0]), 17.0, kRounding);
  batch.expect(grad(sum(svd(a).s), a), identity, kRounding);
  batch.expect(grad(sum(square(svd(b).s)) / 2, b), low, kRounding);
  batch.check();
}

TEST_P(LinalgDerivatives, SinglePrecisionAgainstClosedForms) {
  Batch batch;
  for (const DType dtype : {DType::float32, DType::complex64}) {
    const Array general = general_matrix(dtype, {17, 17}), definite = hermitian_matrix(dtype, {17, 17});
    const Array identity = identity_matrix(dtype, {17, 17});
    const Var a = batch.input(general), p = batch.input(definite);
    const Var factor = cholesky((p + conj(p.T())) / 2);
    const Tolerance tolerance = rounding_of(general, kCondition);
    batch.label(to_string(dtype));
    batch.expect(grad(slogdet(a).logabs, a), eigen::adjoint(eigen::solve(general, identity)), tolerance);
    batch.expect(grad(2 * sum(log(real(diagonal(factor)))), p), eigen::solve(definite, identity), tolerance);
    batch.expect(grad(sum(square(svd(a).s)) / 2, a), general, tolerance);
  }
  batch.check();
}

TEST_P(LinalgDerivatives, ThroughLoopsBranchesAndMaps) {
  const auto inverse_iteration = [](const Vars& v) {
    return iterate(3, v[1], [&](const Var& x) { return tanh(solve(v[0], x)); });
  };
  const auto by_trace = [](const Vars& v) {
    return each_row(v[0],
                    [](const Var& m) { return ifelse(m(1, 0) > 0, trace(cholesky(m)), slogdet(m).logabs); });
  };
  const auto changing_matrix = [](const Vars& v) {
    return iterate(2, v[0], [](const Var& m) { return (m + inv(m)) / 2; });
  };
  const Array definite = hermitian_matrix(DType::float64, {17, 17});
  check_both_modes({
      {"a fixed matrix in a loop", {definite, random_entries(DType::float64, {17})}, inverse_iteration},
      {"a changing matrix in a loop", {definite}, changing_matrix},
      {"a changing matrix in a lane loop", {hermitian_matrix(DType::float64, {37, 2, 2})}, changing_matrix},
      {"branches under vmap", {hermitian_matrix(DType::float64, {18, 17, 17})}, by_trace},
  });
}

/// Row `position` of an array.
Array row_of(const Array& rows, std::int64_t position) {
  const Shape shape = rows.shape(), row_shape = Longs(shape.begin() + 1, shape.end());
  const Numbers values = numbers_in(rows);
  const auto first = values.begin() + position * size_of(row_shape);
  return make_array(rows.dtype(), row_shape, Numbers(first, first + size_of(row_shape)));
}

/// Maps over argument `mapped` and a tenth more of it, captures the others, and compares with two calls.
void add_mapped(MatrixCases& cases, const Formula& formula, std::size_t mapped) {
  const Array& x = formula.point[mapped];
  Numbers values = numbers_in(x);
  for (const Number& value : numbers_in(x)) values.push_back(1.1L * value);
  Shape shape{2};
  for (const std::int64_t extent : x.shape()) shape.push_back(extent);
  Arrays arguments = formula.point;
  arguments[mapped] = make_array(x.dtype(), shape, values);

  const auto body = [&](Vars v) {
    const Var rows = v[mapped];
    return Vars{each_row(rows, [&](const Var& row) {
      v[mapped] = row;
      return formula.of(v);
    })};
  };
  cases.add(formula.name, arguments, body, [=](const Arrays& got) {
    const Vars inputs = inputs_for(formula.point);
    for (const int position : {0, 1}) {
      Arrays point = formula.point;
      point[mapped] = row_of(arguments[mapped], position);
      EXPECT_TRUE(
          matches(row_of(got[0], position), interpret(inputs, {formula.of(inputs)}).call(point), kRounding));
    }
  });
}

TEST_P(LinalgRules, VmapOverEachArgument) {
  MatrixCases cases;
  Formulas formulas = every_formula(DType::complex128);
  // Under vmap a vector must stay one, although it has become a square matrix.
  append(formulas, square_formulas(DType::float64, {2, 2}, {2}));
  for (const Formula& formula : formulas) {
    for (std::size_t mapped = 0; mapped < formula.point.size(); ++mapped) add_mapped(cases, formula, mapped);
  }
  cases.check();
}

TEST_P(LinalgDerivatives, Vmap) {
  MatrixCases cases;
  Formulas formulas =
      only(square_formulas(DType::float64, {17, 17}, {17}), {"solve", "upper triangle", "eigh"});
  append(formulas, only(rectangular_formulas(DType::float64, {33, 17}), {"qr", "lstsq"}));
  formulas.push_back(tridiagonal_formula(DType::float64, 17, {17}));
  for (const Formula& formula : formulas) add_mapped(cases, formula, formula.point.size() - 1);
  add_mapped(cases, formulas[0], 0);
  cases.check();
}

}  // namespace
}  // namespace tests
