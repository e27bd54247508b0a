// Singular and indefinite matrices, entries that are not finite, and mistakes of rank and shape.
#include <algorithm>
#include <cmath>

#include "support/backend.hpp"
#include "support/batch.hpp"
#include "support/matrices.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::all;
using sx::ellipsis;

constexpr const char* kThisFile = "linalg_error_test.cpp";
// One side for generated code, and one for the libraries.
constexpr std::array kSides{3, 17};

/// An operation that takes a positive definite matrix, and fails for it once a column is zeroed.
struct Fallible {
  std::string name, complaint;
  int line;
  Unary apply;

  std::string place() const { return std::string(kThisFile) + ":" + std::to_string(line); }
};

Var ones_for(const Var& a) { return sx::ones({a.shape(-1), 1}, a.dtype()); }
Var band(const Var& a, int offset) { return diagonal(a, offset, -2, -1); }

std::vector<Fallible> fallible_operations() {
  return {
      {"solve", "singular", __LINE__, [](const Var& a) { return solve(a, ones_for(a)); }},
      {"inv", "singular", __LINE__, [](const Var& a) { return inv(a); }},
      {"cholesky", "positive definite", __LINE__, [](const Var& a) { return cholesky(a); }},
      {"solve_triangular", "singular", __LINE__, [](const Var& a) { return solve_triangular(a, a, true); }},
      {"solve_tridiagonal", "singular", __LINE__ + 1,
       [](const Var& a) { return solve_tridiagonal(band(a, -1), band(a, 0), band(a, 1), ones_for(a)); }},
  };
}

Array with_element(const Array& a, std::int64_t entry, std::int64_t row, std::int64_t column, Number value) {
  return edited(a, [&](const Cell& c) {
    return c.entry == entry && c.row == row && c.column == column ? value : c.value;
  });
}

/// Whether each batch entry of `y` is all NaN, for the first result, and all finite, for the second.
Vars nan_and_finite(const Var& y) {
  const Var rows = reshape(y, {y.shape(0), -1});
  return {all_of(isnan(rows), 1), all_of(isfinite(rows), 1)};
}

void expect_nan_only_in(Batch& batch, const Var& y, int count, int entry) {
  const Vars verdicts = nan_and_finite(y);
  batch.expect(verdicts[0], list_of(count, [&](int i) { return i == entry; }));
  batch.expect(verdicts[1], list_of(count, [&](int i) { return i != entry; }));
}

SUITE_ON_EVERY_BACKEND(SingularMatrices);

TEST_P(SingularMatrices, NameTheLineAndTheBatchEntry) {
  const Var a = sx::tensor<double>(4, "a");
  for (const Fallible& op : fallible_operations()) {
    const auto f = sx::function({a}, op.apply(a));
    for (const int n : kSides) {
      SCOPED_TRACE(op.name + " of side " + std::to_string(n));
      const Array good = hermitian_matrix(DType::float64, {6, 3, n, n});
      EXPECT_ERROR(NumericError, f(with_zero_column(good, 7)), op.complaint, op.place(),
                   "batch entry (2, 1)");
      EXPECT_ERROR(NumericError, f(with_zero_column(good, 17)), "batch entry (5, 2)");
      EXPECT_NO_THROW(f(good));
    }
  }
}

TEST_P(SingularMatrices, AreFoundAloneAndAmongAFew) {
  const Var one = sx::matrix<std::complex<float>>("one"), few = sx::tensor<std::complex<float>>(3, "few");
  const Array matrix = with_zero_column(hermitian_matrix(DType::complex64, {70, 70}));
  const Array matrices = with_zero_column(hermitian_matrix(DType::complex64, {4, 70, 70}), 3);
  for (const Fallible& op : fallible_operations()) {
    if (op.name != "solve" && op.name != "cholesky") continue;
    EXPECT_ERROR(NumericError, sx::function({one}, op.apply(one))(matrix), op.complaint, op.place());
    EXPECT_ERROR(NumericError, sx::function({few}, op.apply(few))(matrices), op.complaint,
                 "batch entry (3,)");
  }
}

TEST_P(SingularMatrices, AreFoundWhereRowsCancelExactly) {
  const Var a = sx::matrix<double>("a");
  const auto f = sx::function({a}, inv(a));
  for (const int n : kSides) {
    const Array ones(Doubles(static_cast<std::size_t>(n) * n, 1), {n, n});
    EXPECT_ERROR(NumericError, f(ones), "singular", kThisFile) << n;
  }
}

TEST_P(SingularMatrices, NegativeAndNanEntriesAreNotPositiveDefinite) {
  const Var a = sx::tensor<double>(4, "a");
  const auto f = sx::function({a}, cholesky(a));
  for (const Shape& shape : {Shape{6, 3, 3, 3}, Shape{6, 3, 17, 17}, Shape{1, 2, 17, 17}}) {
    const Array good = hermitian_matrix(DType::float64, shape);
    const std::int64_t last = shape[3] - 1;
    for (const Array& bad : {with_element(good, 1, last, last, -1), with_element(good, 1, last, 0, 100),
                             with_element(good, 1, 0, 0, kNan), with_element(good, 1, last, 1, kNan)}) {
      EXPECT_ERROR(NumericError, f(bad), "positive definite", "batch entry (0, 1)") << shape;
    }
  }
}

TEST_P(SingularMatrices, AreFoundUnderVmapAndInLoops) {
  const Var a = sx::tensor<double>(3, "a");
  for (const Fallible& op : fallible_operations()) {
    if (op.name != "solve" && op.name != "cholesky") continue;
    const auto step = [&](const Vars& total, const Vars& item) {
      return Step{{total[0] + sum(op.apply(item[0]))}, {}};
    };
    const auto mapped = sx::function({a}, each_row(a, op.apply));
    const auto looped = sx::function({a}, sx::scan({0.0}, {a}, step).state);
    for (const int n : kSides) {
      const Array bad = with_zero_column(hermitian_matrix(DType::float64, {18, n, n}), 3);
      EXPECT_ERROR(NumericError, mapped(bad), op.complaint, op.place(), "batch entry (3,)") << n;
      EXPECT_ERROR(NumericError, looped(bad), op.complaint, op.place()) << n;
    }
  }
}

TEST_P(SingularMatrices, EndAWhileLoopThatWouldNeverStop) {
  const Var a = sx::matrix<double>("a");
  const auto unfinished = [](const Var& s) { return !(trace(s) > 1e30); };
  const auto f = sx::function({a}, iterate_while(a, unfinished, [](const Var& s) { return inv(s); }));
  for (const int n : kSides)
    EXPECT_ERROR(NumericError, f(Array::zeros({n, n}, DType::float64)), "singular", kThisFile) << n;
}

TEST_P(SingularMatrices, AreHarmlessInBranchesStepsAndLanesThatDoNotRun) {
  Batch batch;
  for (const int n : kSides) {
    // The identity times 4, 0, 1/4 and 0.
    const Doubles scales{4, 0, 0.25, 0};
    const Var a = batch.input(edited(identity_matrix(DType::float64, {4, n, n}),
                                     [&](const Cell& c) { return c.value * Number(scales[c.entry]); }));
    const Var zero = batch.input(Array::zeros({n, n}, DType::float64)), no_steps = batch.input(0);
    const auto value = [](const Var& m) { return inv(m)(0, 0) + cholesky(m)(0, 0); };
    const auto guarded = [&](const Var& m) { return ifelse(m(0, 0) > 0, value(m), -1.0); };
    const auto step = [&](const Vars&, const Vars& item) { return Step{{}, {guarded(item[0])}}; };
    const auto while_large = [&](const Var& m) {
      return iterate_while(
          m, [](const Var& s) { return s(0, 0) > 1; }, [](const Var& s) { return inv(s); })(0, 0);
    };
    batch.label("side " + std::to_string(n));
    batch.expect(guarded(zero), -1.0);
    batch.expect(iterate(no_steps, sum(zero), [&](const Var& s) { return s + value(zero); }), 0.0);
    batch.expect(each_row(a, guarded), Doubles{2.25, -1, 4.5, -1}, kRounding);
    batch.expect(sx::scan({}, {a}, step).outputs[0], Doubles{2.25, -1, 4.5, -1}, kRounding);
    batch.expect(each_row(a, while_large), Doubles{0.25, 0, 0.25, 0}, kRounding);
    batch.expect(sum(grad(sum(each_row(a, guarded)), a), {1, 2}), Doubles{0.1875, 0, -15, 0}, kRounding);
  }
  batch.check();
}

TEST_P(SingularMatrices, PutNoNanInGradientsFromLanesThatDoNotRun) {
  Batch batch;
  for (const int n : kSides) {
    // The identity times 4 and 0.
    const Var a = batch.input(edited(identity_matrix(DType::float64, {2, n, n}),
                                     [](const Cell& c) { return c.entry == 0 ? 4.0L * c.value : 0; }));
    const Var w = batch.input(Doubles(n, 1));
    using Solver = std::function<Var(const Var&, const Var&)>;
    const std::array<Solver, 3> solvers{
        [](const Var& m, const Var& b) { return solve(m, b); },
        [](const Var& m, const Var& b) { return matmul(inv(m), b); },
        [](const Var& m, const Var& b) { return solve_triangular(m, b, true); }};
    for (const Solver& solver : solvers) {
      const Var chosen = each_row(a, [&](const Var& m) { return ifelse(m(0, 0) > 0, solver(m, w), w); });
      const Var looped = each_row(a, [&](const Var& m) {
        return sx::while_loop(
            {w, m(0, 0)}, [](const Vars& s) { return s[1] > 0; },
            [&](const Vars& s) {
              return Vars{solver(m, s[0]), s[1] - 4};
            })[0];
      });
      for (const Var& y : {chosen, looped}) {
        batch.expect(grad(sum(y), w), Doubles(n, 1.25));
        batch.expect(trace(grad(sum(y), a)), Doubles{-n / 16.0, 0});
      }
    }
  }
  batch.check();
}

TEST_P(SingularMatrices, AndBadIndicesAreHarmlessToTheDerivativesOfLoopsThatTakeNoStep) {
  Batch batch;
  const Var w = batch.input(Doubles{1, 1});
  for (const int steps : {0, 1}) {
    const Var a = batch.input(Array(Doubles{4.0 * steps, 0, 0, 4.0 * steps}, {2, 2}));
    const Var k = batch.input(Longs{steps == 0 ? 7 : 0})(0), count = batch.input(steps);
    const auto step = [&](const Var& s) { return matmul(cholesky(a), s) + solve(a, s) + s * a(k, k); };
    const auto scanned = [&](const Vars& s, const Vars&) { return Step{{step(s[0])}, {}}; };
    for (const Var& y :
         {iterate(count, w, step), sx::scan({w}, {batch.input(Doubles(steps))}, scanned).state[0],
          sx::while_loop(
              {w, a(0, 0)}, [](const Vars& s) { return s[1] > 0; },
              [&](const Vars& s) {
                return Vars{step(s[0]), s[1] - 4};
              })[0]}) {
      const double along_identity = steps * (2 * (1 / 4.0 - 1 / 16.0) + 2);
      batch.expect(trace(grad(sum(y), a)), along_identity);
      batch.expect(sum(sx::jvp({y}, {a}, {sx::eye(2)})[0]), along_identity);
    }
  }
  batch.check();
}

TEST_P(SingularMatrices, ChangeNoSharedVariable) {
  for (const int n : kSides) {
    const Array start = random_entries(DType::float64, {n}), good = general_matrix(DType::float64, {n, n});
    const auto x = sx::shared(start, "x"), calls = sx::shared(0, "calls");
    const Var a = sx::matrix<double>("a");
    const auto f = sx::function({a}, {}, {.updates = {{calls, calls + 1}, {x, solve(a, x)}}});
    EXPECT_ERROR(NumericError, f(with_zero_column(good)), "singular");
    EXPECT_TRUE(matches(x.get_value(), start));
    f(good);
    EXPECT_TRUE(matches(x.get_value(), eigen::solve(good, start), rounding_of(good, kCondition)));
    EXPECT_TRUE(matches(calls.get_value(), 1));
  }
}

TEST_P(SingularMatrices, GiveNanInTheirOwnEntryOnRequest) {
  Batch batch;
  for (const auto& [count, n] : {std::pair(18, 3), {18, 17}, {3, 17}}) {
    const Array good = hermitian_matrix(DType::float64, {count, n, n});
    const Var a = batch.input(with_zero_column(good, 1));
    for (const Fallible& op : fallible_operations()) {
      batch.label(op.name + " of " + to_string(good.shape()));
      // The zeros above a Cholesky factor may stay.
      expect_nan_only_in(batch, op.apply(a)(ellipsis, -1, all), count, 1);
    }
  }
  batch.check("on_singular=nan");
}

TEST_P(SingularMatrices, EntriesThatAreNotFiniteGiveNanInTheirOwnDecomposition) {
  for (const Shape& shape : {Shape{18, 17, 17}, Shape{3, 33, 33}}) {
    for (const double value : {kNan, -kInf}) {
      Batch batch;
      const Var a = batch.input(with_element(hermitian_matrix(DType::float64, shape), 1, 2, 1, value));
      const auto [values, vectors] = eigh(a);
      const auto [u, s, vh] = svd(a);
      int position = 0;
      for (const Var& y : {values, vectors, u, s, vh, lstsq(a, ones_for(a))}) {
        batch.label("result " + std::to_string(position++) + " for " + std::to_string(value) + " in " +
                    to_string(shape));
        expect_nan_only_in(batch, y, static_cast<int>(shape[0]), 1);
      }
      batch.check();
    }
  }
}

TEST_P(SingularMatrices, NanComesThroughASolveAndIsNoError) {
  Batch batch;
  for (const Shape& shape : {Shape{3, 3, 3}, Shape{3, 17, 17}, Shape{18, 17, 17}}) {
    const Var a = batch.input(with_element(general_matrix(DType::float64, shape), 1, 2, 1, kNan));
    const auto wanted = list_of(static_cast<int>(shape[0]), [](int i) { return i == 1; });
    batch.label(to_string(shape));
    batch.expect(any_of(isnan(solve(a, ones_for(a))), {1, 2}), wanted);
    batch.expect(isnan(det(a)), wanted);
  }
  batch.check();
}

TEST_P(SingularMatrices, ExtentsAreCheckedAtTheCall) {
  const Var a = sx::tensor<double>(3, "system"), b = sx::tensor<double>(3, "load");
  const Var d = sx::vector<double>("middle"), e = sx::vector<double>("beside");
  for (const Var& y : {inv(a), det(a), slogdet(a).logabs, cholesky(a), eigh(a).values})
    EXPECT_ERROR(ShapeError, sx::function({a}, y)(counting({2, 3, 1})), "system", "(2, 3, 1)", kThisFile);
  for (const Var& y : {solve(a, b), solve_triangular(a, b, false), lstsq(a, b)}) {
    const auto f = sx::function({a, b}, y);
    EXPECT_ERROR(ShapeError, f(counting({2, 3, 3}), counting({2, 1, 3})), "(2, 1, 3)", kThisFile);
    EXPECT_ERROR(ShapeError, f(counting({2, 3, 3}), counting({4, 3, 3})), kThisFile);
  }
  const auto f = sx::function({d, e, b}, solve_tridiagonal(e, d, e, b));
  EXPECT_ERROR(ShapeError, f(counting({5}), counting({5}), counting({1, 5, 1})), "solve_tridiagonal",
               kThisFile);
  EXPECT_ERROR(ShapeError, f(counting({5}), counting({1}), counting({1, 5, 1})), "solve_tridiagonal",
               "beside", "(1,)", kThisFile);
  EXPECT_ERROR(ShapeError, f(counting({5}), counting({4}), counting({1, 1, 5})), "solve_tridiagonal",
               kThisFile);
}

TEST(LinalgErrors, RanksAreCheckedOnTheBuildingLine) {
  const Var m = sx::matrix<double>("m"), v = sx::vector<double>("line"), s = sx::scalar<double>("point");
  EXPECT_ERROR(TypeError, solve(v, v), "solve", "line", kThisFile);
  EXPECT_ERROR(TypeError, solve(m, s), "solve", "point", kThisFile);
  EXPECT_ERROR(TypeError, solve_triangular(v, v, true), "solve_triangular", "line", kThisFile);
  EXPECT_ERROR(TypeError, solve_tridiagonal(s, v, v, v), "solve_tridiagonal", "point", kThisFile);
  EXPECT_ERROR(TypeError, lstsq(v, v), "lstsq", "line", kThisFile);
  EXPECT_ERROR(TypeError, lstsq(m, s), "lstsq", "point", kThisFile);
  EXPECT_ERROR(TypeError, outer(v, s), "outer", "point", kThisFile);
  EXPECT_ERROR(TypeError, inv(v), "inv", "line", kThisFile);
  EXPECT_ERROR(TypeError, pinv(v), "pinv", "line", kThisFile);
  EXPECT_ERROR(TypeError, det(s), "det", "point", kThisFile);
  EXPECT_ERROR(TypeError, slogdet(v), "slogdet", "line", kThisFile);
  EXPECT_ERROR(TypeError, trace(v), "trace", "line", kThisFile);
  EXPECT_ERROR(TypeError, cholesky(v), "cholesky", "line", kThisFile);
  EXPECT_ERROR(TypeError, qr(v), "qr", "line", kThisFile);
  EXPECT_ERROR(TypeError, eigh(v), "eigh", "line", kThisFile);
  EXPECT_ERROR(TypeError, svd(v), "svd", "line", kThisFile);
}

TEST(LinalgErrors, FixedExtentsAreCheckedOnTheBuildingLine) {
  const Var tall = sx::input(DType::float64, {5, 3}, "tall"),
            even = sx::input(DType::float64, {3, 3}, "even");
  const Var five = sx::input(DType::float64, {5}, "five");
  EXPECT_ERROR(ShapeError, inv(tall), "inv", "tall", "(5, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, det(tall), "det", "tall", "(5, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, cholesky(tall), "cholesky", "tall", "(5, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, eigh(tall), "eigh", "tall", "(5, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, solve(tall, five), "solve", "tall", "(5, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, solve(even, five), "solve", "even", "(3, 3)", "five", kThisFile);
  EXPECT_ERROR(ShapeError, solve_triangular(even, tall, true), "solve_triangular", "(5, 3)", kThisFile);
  EXPECT_ERROR(ShapeError, lstsq(even, five), "lstsq", "even has 3 rows", "five has 5", kThisFile);
}

TEST(LinalgErrors, ACutoffIsANumberFromZeroUp) {
  const Var a = sx::matrix<double>("a");
  EXPECT_ERROR(ValueError, pinv(a, -1.0), "pinv", "cutoff", kThisFile);
  EXPECT_ERROR(ValueError, lstsq(a, a, kNan), "lstsq", "cutoff", kThisFile);
}

}  // namespace
}  // namespace tests
