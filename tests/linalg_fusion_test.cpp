// What linear algebra costs: tiny matrices fuse, inverses become solves, and a factorisation is shared.
#include <algorithm>
#include <cmath>

#include "support/matrices.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

constexpr int kSide = 33, kLanes = 257;

/// How often an explanation lists this library call.
int calls_of(const std::string& name, const std::string& explanation) {
  const std::string start = "  library: " + name + " ";
  int count = 0;
  for (auto at = explanation.find(start); at != std::string::npos; at = explanation.find(start, at + 1))
    ++count;
  return count;
}

testing::AssertionResult calls_no_library(const std::string& explanation) {
  if (explanation.find("  library: ") == std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << explanation;
}

Array interpreted(const Vars& inputs, const Var& y, const Arrays& arguments) {
  return sx::function(inputs, y, {.flags = "mode=reference,device=cpu"}).call(arguments);
}

/// Uses every operation that is generated code for a tiny matrix, which is positive definite.
Var mix(const Var& a, const Var& x) {
  const auto [q, r] = qr(a);
  const Var forward = solve_triangular(cholesky(a), solve(a, x), true);
  return tanh(det(a) * forward + slogdet(a).logabs * matmul(q, x) + inv(a)(0) + r(0));
}

/// Positive definite if `a` is.
Var loaded(const Var& a, const Var& x) { return a + outer(x, x); }

SUITE_ON_COMPILED_BACKENDS(LinalgFusion);

TEST_P(LinalgFusion, TinyMatricesNeedNoLibrary) {
  const Var a = sx::matrix<float>("a"), x = sx::vector<float>("x");
  const auto f = sx::function({a, x}, mix(a, x));
  const auto explain = [&](int n) {
    return f.explain(Array::zeros({n, n}, DType::float32), Array::zeros({n}, DType::float32));
  };
  for (int n = 1; n <= 4; ++n) EXPECT_TRUE(calls_no_library(explain(n)));
  const std::string larger = explain(5);
  for (const char* name : {"lu", "cholesky", "qr", "solve_triangular"})
    EXPECT_EQ(calls_of(name, larger), 1) << name << " in " << larger;
}

TEST_P(LinalgFusion, ABatchOfTinySolvesJoinsItsNeighbours) {
  const Var a = sx::tensor<double>(3, "a"), b = sx::vector<double>("b");
  const Array matrices = general_matrix(DType::float64, {kLanes, 4, 4}),
              load = random_entries(DType::float64, {4});
  const Measured call = measure(sx::function({a, b}, 4 * solve(2 * a, b / 2)), {matrices, load});
  EXPECT_TRUE(matches(call.results[0], eigen::solve(matrices, load), rounding_of(matrices, kCondition)));
  EXPECT_EQ(call.launches, 1);
}

TEST_P(LinalgFusion, ARepeatOverLanesOfTinyMatricesIsOneLaunch) {
  const Var a = sx::tensor<double>(3, "a"), x = sx::matrix<double>("x"),
            steps = sx::scalar<std::int64_t>("steps");
  const auto lane = [&](const Vars& v) {
    return Vars{iterate(steps, v[1], [&](const Var& s) { return mix(loaded(v[0], s / 4), s); })};
  };
  const Var last = sx::vmap(lane, {a, x})[0];
  const auto f = sx::function({a, x, steps}, last);
  for (const int n : {2, 4}) {
    const Arrays arguments{hermitian_matrix(DType::float64, {kLanes, n, n}),
                           random_entries(DType::float64, {kLanes, n}), 3};
    const Measured call = measure(f, arguments);
    // Each step may magnify an error tenfold.
    EXPECT_TRUE(matches(call.results[0], interpreted({a, x, steps}, last, arguments),
                        rounding_of(arguments[0], 1000)));
    EXPECT_EQ(call.launches, 1) << n;
  }
}

TEST_P(LinalgFusion, NewtonsMethodInEveryLaneIsOneLaunch) {
  // Solves a x + x^3 = b, from x = 0.
  const Var a = sx::tensor<double>(3, "a"), b = sx::matrix<double>("b");
  const auto lane = [](const Vars& v) {
    const auto residual = [&](const Var& x) { return matmul(v[0], x) + x * x * x - v[1]; };
    return Vars{iterate_while(
        zeros_like(v[1]), [&](const Var& x) { return max(abs(residual(x))) > 1e-13; },
        [&](const Var& x) { return x - solve(v[0] + diag(3 * x * x), residual(x)); })};
  };
  const Array matrices = hermitian_matrix(DType::float64, {kLanes, 3, 3});
  const Array roots = random_entries(DType::float64, {kLanes, 3, 1});
  const Numbers xs = numbers_in(roots);
  const Array loads = edited(eigen::product(matrices, roots), [&](const Cell& c) {
    return c.value + std::pow(xs[3 * c.entry + c.row].real(), 3);
  });
  const Measured call = measure(sx::function({a, b}, sx::vmap(lane, {a, b})),
                                {matrices, view_of(loads, 0, {kLanes, 3}, {3, 1})});
  EXPECT_TRUE(holds(call.results[0], xs, kRounding));
  EXPECT_EQ(call.launches, 1);
}

TEST_P(LinalgFusion, AProductWithAnInverseIsASolve) {
  const Var a = sx::matrix<std::complex<double>>("a"), b = sx::matrix<std::complex<double>>("b");
  constexpr int kLarge = 128;
  const Array matrix = general_matrix(DType::complex128, {kLarge, kLarge});
  const Array inverse = eigen::solve(matrix, identity_matrix(matrix.dtype(), matrix.shape()));
  const Array column = random_entries(matrix.dtype(), {kLarge, 1}), row = eigen::adjoint(column);

  const Measured plain = measure(sx::function({a, b}, solve(a, b)), {matrix, column});
  const Measured left = measure(sx::function({a, b}, matmul(inv(a), b)), {matrix, column});
  const Measured right = measure(sx::function({a, b}, matmul(b, inv(a))), {matrix, row});
  EXPECT_TRUE(matches(left.results[0], eigen::product(inverse, column), rounding_of(matrix, kCondition)));
  EXPECT_TRUE(matches(right.results[0], eigen::product(row, inverse), rounding_of(matrix, kCondition)));
  for (const Measured& call : {left, right}) {
    EXPECT_LE(call.launches, plain.launches + 1) << "a kernel may conjugate the result";
    EXPECT_LT(call.extra_bytes, plain.extra_bytes + matrix.size() * 16 / 2) << "there is room for an inverse";
  }
}

TEST_P(LinalgFusion, ProductsWithInversesKeepTheirMeaningAtEveryRank) {
  MatrixCases cases;
  for (const auto& [a_shape, b_shape] : {std::pair<Shape, Shape>{{17, 17}, {17}},
                                         {{17, 17, 17}, {17}},
                                         {{17, 17}, {3, 17, 17}},
                                         {{2, 1, 17, 17}, {3, 17, 17}}}) {
    const Array a = general_matrix(DType::complex128, a_shape), b = random_entries(a.dtype(), b_shape);
    const auto body = [](const Vars& v) { return Vars{matmul(inv(v[0]), v[1]), matmul(v[1], inv(v[0]))}; };
    cases.add("products", {a, b}, body, [=](const Arrays& got) {
      const Array inverse = eigen::solve(a, identity_matrix(a.dtype(), a.shape()));
      const Array transpose =
          edited(eigen::adjoint(inverse), [](const Cell& c) { return std::conj(c.value); });
      EXPECT_TRUE(matches(got[0], eigen::product(inverse, b), rounding_of(a, kCondition)));
      EXPECT_TRUE(matches(got[1], b.rank() == 1 ? eigen::product(transpose, b) : eigen::product(b, inverse),
                          rounding_of(a, kCondition)));
    });
  }
  cases.check();
}

TEST_P(LinalgFusion, UsersOfOneMatrixAndTheirDerivativesShareOneLu) {
  for (const DType dtype : {DType::float64, DType::complex64}) {
    const Var a = sx::tensor(dtype, 2, "a"), b = sx::tensor(dtype, 1, "b");
    const Var cost =
        sum(abs(solve(a, b))) + sum(abs(matmul(b, inv(a)))) + abs(trace(inv(a)) + det(a)) + slogdet(a).logabs;
    const Vars slopes = grad(cost, {a, b});
    const Var curvature = sx::jvp({slopes[1]}, {a}, {a})[0];
    const std::string text = sx::function({a, b}, {cost, slopes[0], slopes[1], curvature})
                                 .explain(Array::zeros({kSide, kSide}, dtype), Array::zeros({kSide}, dtype));
    EXPECT_EQ(calls_of("lu", text), 1) << text;
  }
}

TEST_P(LinalgFusion, AFactorisationServesItsPartsAndItsGradient) {
  const Var a = sx::matrix<double>("a");
  const std::vector<std::pair<std::string, Var>> costs{
      {"cholesky", sum(cholesky(a)) * trace(cholesky(a))},
      {"qr", sum(qr(a).q) * sum(qr(a).r)},
      {"eigh", sum(eigh(a).vectors) * max(eigh(a).values)},
      {"svd", sum(svd(a).u) * max(svd(a).s) * sum(svd(a).vh) * sum(pinv(a))},
  };
  for (const auto& [name, cost] : costs) {
    const std::string text =
        sx::function({a}, {cost, grad(cost, a)}).explain(Array::zeros({kSide, kSide}, DType::float64));
    EXPECT_EQ(calls_of(name, text), 1) << text;
    EXPECT_EQ(calls_of("lu", text), 0) << text;
  }
}

TEST_P(LinalgFusion, AMatrixThatALoopDoesNotChangeIsFactorisedOnce) {
  const Var a = sx::matrix<double>("a"), x = sx::vector<double>("x"),
            steps = sx::scalar<std::int64_t>("steps");
  const Var fixed = iterate(steps, x, [&](const Var& s) { return solve(a, s); });
  const auto f = sx::function({a, x, steps}, fixed);
  // Orthogonal, so that errors only add up.
  const Array matrix = eigen::qr(general_matrix(DType::float64, {kSide, kSide}))[0];
  const Array start = random_entries(DType::float64, {kSide});
  constexpr int kSteps = 100;
  Array wanted = start;
  for (int i = 0; i < kSteps; ++i) wanted = eigen::solve(matrix, wanted);
  const Measured call = measure(f, {matrix, start, kSteps});
  EXPECT_TRUE(matches(call.results[0], wanted, rounding_of(matrix, kSteps)));

  const auto changing =
      sx::function({a, x, steps}, iterate(steps, x, [&](const Var& s) { return solve(a + 0 * s, s); }));
  const auto per_step = [&](const sx::Function& g) {
    return (measure(g, {matrix, start, 2 * kSteps}).launches - measure(g, {matrix, start, kSteps}).launches) /
           kSteps;
  };
  EXPECT_LE(per_step(f), 2) << "a solve, and a kernel for its result";
  EXPECT_GE(per_step(changing), per_step(f) + 2) << "those, the sum and its factorisation";
}

TEST_P(LinalgFusion, TheGradientOfALoopUsesTheSameLu) {
  const Var a = sx::matrix<double>("a"), x = sx::vector<double>("x");
  const Var cost = sum(iterate(50, x, [&](const Var& s) { return tanh(solve(a, s)); }));
  const std::string text = sx::function({a, x}, {cost, grad(cost, a)})
                               .explain(Array::zeros({kSide, kSide}, DType::float64), Doubles(kSide));
  EXPECT_EQ(calls_of("lu", text), 1) << text;
}

TEST_P(LinalgFusion, MappingOverRightHandSidesFactorisesOnce) {
  const Var a = sx::matrix<double>("a"), rows = sx::matrix<double>("rows");
  const auto f = sx::function({a, rows}, each_row(rows, [&](const Var& b) { return solve(a, b); }).T());
  const Array matrix = general_matrix(DType::float64, {kSide, kSide});
  const Array loads = random_entries(DType::float64, {kLanes, kSide});
  const Measured one = measure(f, {matrix, random_entries(DType::float64, {kSide, kSide})});
  const Measured many = measure(f, {matrix, loads});
  EXPECT_TRUE(
      matches(many.results[0], eigen::solve(matrix, eigen::adjoint(loads)), rounding_of(matrix, kCondition)));
  EXPECT_EQ(many.launches, one.launches);
  EXPECT_LT(many.extra_bytes - one.extra_bytes, kLanes * matrix.size() * 8 / 4) << "the matrix was repeated";
}

TEST_P(LinalgFusion, TheDataStaysOnTheDevice) {
  const Var a = sx::tensor<float>(3, "a");
  const auto f = sx::function({a}, {inv(a), det(a), cholesky(a), qr(a).q, eigh(a).vectors, svd(a).u});
  for (const int count : {2, 18}) {
    const Array matrices = hermitian_matrix(DType::float32, {count, kSide, kSide}).to(sx::current_device());
    f(matrices);
    for (const auto counter : {&sx::Counters::bytes_to_host, &sx::Counters::bytes_to_device})
      EXPECT_LT(change_in(counter, [&] { f(matrices); }), matrices.size() * 4 / 8);
  }
}

TEST_P(LinalgFusion, BatchesMayBeLongerThanAGridsSecondAxis) {
  constexpr int kCount = 66'000, kN = 5;
  const Array matrix = hermitian_matrix(DType::float32, {kN, kN}),
              load = random_entries(DType::float32, {kN});
  const Var m = sx::matrix<float>("m"), b = sx::vector<float>("b");
  const Var scale = sx::linspace(1, 2, kCount, DType::float32)(sx::all, sx::newaxis);
  const Var a = expand_dims(scale, 2) * m;
  const Vars rows{solve(a, b) * scale, cholesky(a)(sx::all, -1) / sqrt(scale), qr(a).r(sx::all, 0) / scale,
                  eigh(a).values / scale, svd(a).s / scale};
  const Array factor = eigen::cholesky(matrix), r = eigen::qr(matrix)[1];
  const Arrays wanted{eigen::solve(matrix, load), view_of(factor, kN * (kN - 1), {kN}, {1}),
                      view_of(r, 0, {kN}, {1}), eigen::eigh(matrix)[0], eigen::svd(matrix)[1]};
  Vars errors;
  for (std::size_t k = 0; k < rows.size(); ++k) errors.push_back(max(abs(rows[k] - sx::constant(wanted[k]))));
  EXPECT_TRUE(holds(sx::function({m, b}, stack(errors))(matrix, load), Floats(rows.size()),
                    rounding_of(matrix, kCondition)));
}

}  // namespace
}  // namespace tests
