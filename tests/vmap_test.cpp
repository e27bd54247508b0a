// vmap and vectorize.
#include <algorithm>
#include <map>

#include "support/batch.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::all;
using sx::none;
using sx::slice;

constexpr const char* kThisFile = "vmap_test.cpp";

Vars add(const Vars& v) { return {v[0] + v[1]}; }
Vars multiply(const Vars& v) { return {matmul(v[0], v[1])}; }
Vars identity(const Vars& v) { return v; }

/// Batching must give what the body gives for each row in turn, as the interpreter works that out.
void expect_row_by_row(Batch& batch, const std::function<Var(const Var&, const Var&)>& body, const Array& a,
                       const Array& b) {
  const Var left = batch.input(a), right = batch.input(b), row = sx::scalar<std::int64_t>("row");
  // Both are mapped, then only the first, then only the second.
  for (const int mapped : {3, 1, 2}) {
    const auto operand = [&](const Array& value, int bit) {
      return sx::constant(value)(mapped & bit ? row : Var(0));
    };
    const auto one_row =
        sx::function({row}, body(operand(a, 1), operand(b, 2)), {.flags = "mode=reference,device=cpu"});
    Numbers wanted;
    for (int i = 0; i < a.shape()[0]; ++i)
      std::ranges::copy(numbers_in(one_row(i)), std::back_inserter(wanted));
    const Array first = one_row(0);
    Shape shape{a.shape()[0]};
    for (const std::int64_t extent : first.shape()) shape.push_back(extent);
    const Vars got = sx::vmap(
        [&](const Vars& v) { return Vars{body(mapped & 1 ? v[0] : left(0), mapped & 2 ? v[1] : right(0))}; },
        {left, right});
    batch.expect(got[0], make_array(first.dtype(), shape, wanted), kRounding);
  }
}

TEST(VmapBuilding, RefusesArgumentsWithoutACommonFirstAxis) {
  EXPECT_ERROR(TypeError, sx::vmap(add, {sx::vector(), sx::scalar()}), "vmap", kThisFile);
  EXPECT_ERROR(ShapeError, sx::vmap(add, {sx::ones({3}), sx::ones({1})}), "vmap", kThisFile);
  EXPECT_THROW(sx::vmap(identity, {}), sx::Error);
}

TEST(VmapBuilding, AnExtentMayNotDifferBetweenElements) {
  const Var counts = sx::vector<std::int64_t>("counts");
  EXPECT_ERROR(ValueError,
               sx::function({counts}, each_row(counts, [](const Var& n) { return sum(arange(n)); })));
}

TEST(VmapBuilding, RefusesBadSignatures) {
  const Var m = sx::matrix<double>("m"), v = sx::vector<double>("v");
  for (const char* signature :
       {"(n),(n)", "(n),(n->()", "n,n->", "(n),(n)->()->()", "(n,),(,n)->()", "(n)(n)->()"})
    EXPECT_ERROR(ValueError, sx::vectorize(multiply, {m, m}, signature), signature, kThisFile);
  EXPECT_ERROR(TypeError, sx::vectorize(multiply, {m, m}, "(n)->()"), "2 arguments", kThisFile);
  EXPECT_ERROR(TypeError, sx::vectorize(multiply, {m, v}, "(m,n),(n,p)->(m,p)"), "vectorize", kThisFile);
  EXPECT_ERROR(ShapeError, sx::vectorize(multiply, {sx::ones({2, 3}), sx::ones({4})}, "(n),(n)->()"),
               kThisFile);
  // The body's results must be what the signature says.
  EXPECT_THROW(sx::vectorize(add, {m, m}, "(n),(n)->()"), sx::Error);
  EXPECT_THROW(sx::vectorize(add, {m, m}, "(n),(n)->(n),(n)"), sx::Error);
}

TEST(VmapBuilding, TheBodySeesOneElementAndResultsKeepFixedExtents) {
  const Var x = sx::input(DType::float32, {4, 3, 2}, "x");
  const auto seeing_rank = [](int rank) {
    return [rank](const Vars& v) {
      EXPECT_EQ(v[0].rank(), rank);
      EXPECT_EQ(v[0].dtype(), DType::float32);
      return v;
    };
  };
  for (const Vars& result : {sx::vmap(seeing_rank(2), {x}), sx::vectorize(seeing_rank(0), {x}),
                             sx::vectorize(seeing_rank(1), {x}, "(n)->(n)")}) {
    EXPECT_EQ(result[0].rank(), 3);
    EXPECT_ERROR(ShapeError, result[0] + sx::ones({5, 3, 2}), "(4, 3, 2)");
  }
}

SUITE_ON_EVERY_BACKEND(Vmap);

TEST_P(Vmap, MapsArgumentsAndRepeatsWhatItCaptures) {
  Batch batch;
  const Var m = batch.input(counting({3, 2})), k = batch.input(Longs{1, 0, -1}),
            w = batch.input(Doubles{10, 1});
  const Vars got = sx::vmap(
      [&](const Vars& v) { return Vars{dot(v[0], w), v[0](v[1]), w * v[1], v[0], w, 7, v[0].shape(0)}; },
      {m, k});
  batch.expect(got[0], Doubles{1, 23, 45});
  batch.expect(got[1], Doubles{1, 2, 5});
  batch.expect(got[2], Array(Doubles{10, 1, 0, 0, -10, -1}, {3, 2}));
  batch.expect(got[3], counting({3, 2}));
  batch.expect(got[4], Array(Doubles{10, 1, 10, 1, 10, 1}, {3, 2}));
  batch.expect(got[5], Longs{7, 7, 7});
  batch.expect(got[6], Longs{2, 2, 2});
  // The mapped array, captured, is still the whole array.
  batch.expect(each_row(k, [&](const Var& v) { return sum(k < v); }), Longs{2, 1, 0});
  const Unary total = [&](const Var& v) { return sum(v) + power(w(0), 2); };
  batch.expect(each_row(batch.input(counting({0, 2})), total), Doubles{});
  batch.expect(each_row(batch.input(counting({2, 0})), total), Doubles{100, 100});
  batch.expect(each_row(batch.input(counting({1, 3})), total), Doubles{103});
  batch.check();
}

TEST_P(Vmap, BatchesEveryKindOfOperation) {
  using Binary = std::function<Var(const Var&, const Var&)>;
  const std::map<std::string, Binary> of_a_matrix_and_a_vector{
      {"broadcast", [](const Var& m, const Var& v) { return where(m > v, m, v * v(0)); }},
      {"reduce", [](const Var& m, const Var& v) { return max(m, {0}) + argmin(v) + logsumexp(m); }},
      {"prefix", [](const Var& m, const Var& v) { return cumsum(m, 0) + cumprod(v); }},
      {"matmul", [](const Var& m, const Var& v) { return matmul(matmul(m, v), m); }},
      {"layout",
       [](const Var& m, const Var& v) {
         return sx::concatenate({flatten(m.T()), pad(flip(v, 0), 1)});
       }},
      {"update", [](const Var& m, const Var& v) { return m.at(1).set(v).at(all, slice(1, none)).add(v(0)); }},
  };
  const std::map<std::string, Binary> of_a_vector_and_indices{
      {"gather", [](const Var& v, const Var& i) { return v(i) + roll(v, i(0), 0)(1); }},
      {"scatter", [](const Var& v, const Var& i) { return v.at(i).add(v(0)).at(i(1)).set(9); }},
      {"search", [](const Var& v, const Var& i) { return searchsorted(cumsum(abs(v)), 2 * i); }},
  };
  Batch batch;
  for (const auto& [name, body] : of_a_matrix_and_a_vector) {
    batch.label(name);
    expect_row_by_row(batch, body, small_integers(DType::float64, {4, 2, 3}),
                      small_integers(DType::float64, {4, 3}, 2));
  }
  for (const auto& [name, body] : of_a_vector_and_indices) {
    batch.label(name);
    expect_row_by_row(batch, body, small_integers(DType::float64, {4, 5}),
                      small_integers(DType::int64, {4, 3}, 2));
  }
  batch.check();
}

TEST_P(Vmap, BatchesLoopsAndBranchesWhicheverPartIsMapped) {
  using Binary = std::function<Var(const Var&, const Var&)>;
  const std::map<std::string, Binary> bodies{
      {"count", [](const Var& v, const Var& n) { return iterate(n, v, diffuse); }},
      {"condition",
       [](const Var& v, const Var& n) {
         return iterate_while(
             v, [&](const Var& s) { return sum(s) < 5 * n; }, [](const Var& s) { return flip(s, 0) + 1; });
       }},
      {"sequence",
       [](const Var& v, const Var& n) { return horner(v, 0.5 * n, sx::Direction::reverse).outputs[0]; }},
      {"branch", [](const Var& v, const Var& n) { return ifelse(n > 1, cumsum(v), v * n); }},
      // The second entry is mapped only from the second step on.
      {"late entry",
       [](const Var& v, const Var& n) {
         return sx::repeat(3, {v, 0.0}, [&](const Vars& s, const Var&) {
           return Vars{s[0] + n, s[1] + s[0](0)};
         })[1];
       }},
  };
  Batch batch;
  for (const auto& [name, body] : bodies) {
    batch.label(name);
    expect_row_by_row(batch, body, small_integers(DType::float64, {4, 10}), Longs{3, 0, 1, 6});
  }
  batch.check();
}

TEST_P(Vmap, NestsWithItselfAndWithLoops) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 3}), k = batch.input(Longs{2, 0}),
            cube = batch.input(counting({2, 2, 3}));
  batch.expect(
      each_row(k, [&](const Var& n) { return each_row(x, [&](const Var& v) { return power(v, n); }); }),
      Array(Doubles{1, 4, 9, 1, 1, 1}, {2, 3}));
  batch.expect(
      each_row(x, [&](const Var& v) { return each_row(k, [&](const Var& n) { return power(v, n); }); }),
      Array(Doubles{1, 1, 4, 1, 9, 1}, {3, 2}));
  batch.expect(each_row(x, [&](const Var& a) { return each_row(x, [&](const Var& b) { return a - b; }); }),
               Array(Doubles{0, -1, -2, 1, 0, -1, 2, 1, 0}, {3, 3}));
  batch.expect(
      each_row(cube, [](const Var& m) { return each_row(m, [&](const Var& v) { return sum(v) - max(m); }); }),
      Array(Doubles{-2, 7, 10, 19}, {2, 2}));
  batch.expect(each_row(cube, [](const Var& m) { return sum(each_element(m * m + 2 * m + 1, newton_root)); }),
               Doubles{21, 57}, kRounding);
  batch.expect(
      iterate(2, x, [](const Var& s) { return each_row(s, [&](const Var& v) { return v * sum(s); }); }),
      Doubles{216, 432, 648});
  batch.check();
}

TEST_P(Vmap, ComposesWithDerivativesEitherWayRound) {
  Batch batch;
  const Var m = batch.input(counting({3, 2})), w = batch.input(Doubles{1, -2}),
            x = batch.input(Doubles{4, 9, 16});
  const Unary loss = [&](const Var& row) { return square(dot(row, w)); };
  batch.expect(each_row(m, [&](const Var& row) { return grad(loss(row), w); }),
               Array(Doubles{0, -4, -16, -24, -48, -60}, {3, 2}));
  batch.expect(grad(sum(each_row(m, loss)), w), Doubles{-64, -88});
  const Array by_row(Doubles{-4, 8, -8, 16, -12, 24}, {3, 2});
  batch.expect(each_row(m, [&](const Var& row) { return grad(loss(row), row); }), by_row);
  batch.expect(grad(sum(each_row(m, loss)), m), by_row);
  batch.expect(each_row(m, [&](const Var& row) { return sx::jvp({loss(row)}, {w}, {row})[0]; }),
               Doubles{-4, -104, -492});
  batch.expect(each_row(m, [&](const Var& row) { return hessian(loss(row), w); }),
               Array(Doubles{0, 0, 0, 2, 8, 12, 12, 18, 32, 40, 40, 50}, {3, 2, 2}));
  const Var slopes = each_row(x, [](const Var& v) { return grad(newton_root(v), v); });
  batch.expect(slopes, Doubles{0.25, 1.0 / 6, 0.125}, {.relative = 1e-9});
  const Var cubes = each_row(x, [](const Var& v) { return grad(power(v, 3), v); });
  batch.expect(grad(sum(cubes), x), Doubles{24, 54, 96});
  // A captured variable has one gradient for each element, even through a loop of its own length.
  const Var a = batch.input(2.0);
  batch.expect(each_row(sx::arange(4), [&](const Var& n) { return grad(power(a, n), a); }),
               Doubles{0, 1, 4, 12});
  batch.expect(grad(sum(each_row(sx::arange(4), [&](const Var& n) { return power(a, n); })), a), 17.0);
  const Var ruled = each_row(x, [](const Var& v) {
    return custom_vjp(2 * v, {v}, [](const Var& y, const Var& g) { return Vars{g * y}; });
  });
  batch.expect(grad(sum(ruled), x), Doubles{8, 18, 32});
  batch.check();
}

TEST_P(Vmap, LengthsMustMatchAtTheCall) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  for (const Vars& mapped : {sx::vmap(add, {x, y}), Vars{sx::vmap(identity, {x, y})[0]}}) {
    const auto f = sx::function({x, y}, mapped);
    EXPECT_ERROR(ShapeError, f(Doubles{1, 2, 3}, Doubles{1, 2}), "vmap", kThisFile);
    EXPECT_ERROR(ShapeError, f(Doubles{1, 2, 3}, Doubles{1}), "vmap", kThisFile);
    EXPECT_ERROR(ShapeError, f(Doubles{1}, Doubles{}), "vmap", kThisFile);
  }
}

TEST_P(Vmap, AnIndexIsCheckedWithinItsOwnRow) {
  const Var m = sx::matrix<double>("m"), at = sx::vector<std::int64_t>("at");
  const auto f = sx::function({m, at}, sx::vmap([](const Vars& v) { return Vars{v[0](v[1])}; }, {m, at}));
  EXPECT_TRUE(matches(f(counting({2, 3}), Longs{-1, 0}), Doubles{2, 3}));
  EXPECT_ERROR(IndexError, f(counting({2, 3}), Longs{3, 0}), "index 3", kThisFile);
}

SUITE_ON_EVERY_BACKEND(Vectorize);

TEST_P(Vectorize, BroadcastsItsArguments) {
  Batch batch;
  const Var column = batch.input(Array(Doubles{2, 3}, {2, 1})), k = batch.input(Longs{0, 1, 3}),
            a = batch.input(0.5F);
  const Vars got = sx::vectorize(
      [](const Vars& v) {
        return Vars{power(v[0], v[1]) + v[2], v[1], 1};
      },
      {column, k, a});
  batch.expect(got[0], Array(Doubles{1.5, 2.5, 8.5, 1.5, 3.5, 27.5}, {2, 3}));
  batch.expect(got[1], Array(Longs{0, 1, 3, 0, 1, 3}, {2, 3}));
  batch.expect(got[2], Array(Longs(6, 1), {2, 3}));
  batch.expect(sx::vectorize(add, {a, a})[0], 1.0F);
  batch.expect(sx::vectorize(add, {column, batch.input(Doubles{})})[0], counting({2, 0}));
  batch.expect(grad(sum(got[0]), column), Array(Doubles{13, 28}, {2, 1}));
  batch.expect(grad(sum(got[0]), a), 6.0F);
  batch.check();
}

TEST_P(Vectorize, FollowsASignature) {
  Batch batch;
  const Var stack = batch.input(counting({2, 1, 2, 2})), m = batch.input(counting({3, 2}));
  const Var v = batch.input(Doubles{1, -1}), scales = batch.input(Doubles{1, 2, 3});
  batch.expect(sx::vectorize(multiply, {m, v}, "(n),(n)->()")[0], Doubles{-1, -1, -1});
  batch.expect(sx::vectorize(multiply, {v, v}, "(n),(n)->()")[0], 2.0);
  const Var images = sx::vectorize(multiply, {stack, m}, " (rows, k), (k) -> (rows) ")[0];
  batch.expect(images, Array(Doubles{1, 3, 3, 13, 5, 23, 5, 7, 23, 33, 41, 59}, {2, 3, 2}));
  batch.expect(grad(sum(images), m), Array(Doubles{12, 16, 12, 16, 12, 16}, {3, 2}));
  batch.expect(sx::vectorize(multiply, {stack, m.T()}, "(m,n),(n,p)->(m,p)")[0],
               Array(Doubles{1, 3, 5, 3, 13, 23, 5, 23, 41, 7, 33, 59}, {2, 1, 2, 3}));
  const Vars several = sx::vectorize(
      [](const Vars& w) {
        return Vars{w[0] * w[1], argmax(w[0]), sx::stack({w[1], sum(w[0]), w[1]})};
      },
      {m, scales}, "(n),()->(n),(),(k)");
  batch.expect(several[0], Array(Doubles{0, 1, 4, 6, 12, 15}, {3, 2}));
  batch.expect(several[1], Longs{1, 1, 1});
  batch.expect(several[2], Array(Doubles{1, 1, 1, 2, 5, 2, 3, 9, 3}, {3, 3}));
  const auto trace = [](const Vars& w) { return Vars{sum(diagonal(w[0]))}; };
  batch.expect(sx::vectorize(trace, {stack}, "(n,n)->()")[0], Array(Doubles{3, 11}, {2, 1}));
  batch.check();
}

TEST_P(Vectorize, CoreExtentsMustAgreeAndTheOthersBroadcast) {
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b");
  const auto f = sx::function({a, b}, sx::vectorize(add, {a, b}, "(n),(n)->(n)"));
  EXPECT_TRUE(holds(f(counting({2, 2}), counting({1, 2})), Doubles{0, 2, 2, 4}));
  EXPECT_ERROR(ShapeError, f(counting({2, 2}), counting({2, 1})), "vectorize", kThisFile);
  EXPECT_ERROR(ShapeError, f(counting({2, 2}), counting({3, 2})), "vectorize", kThisFile);
  const auto square_only = sx::function({a}, sx::vectorize(identity, {a}, "(n,n)->(n,n)"));
  EXPECT_ERROR(ShapeError, square_only(counting({2, 3})), "vectorize", kThisFile);
}

SUITE_ON_COMPILED_BACKENDS(VmapCosts);

TEST_P(VmapCosts, AreThoseOfTheFormulaWrittenOnWholeArrays) {
  constexpr int kRows = 2000, kColumns = 100;
  const Var m = sx::matrix<double>("m"), w = sx::matrix<double>("w");
  const std::vector<Array> arguments{small_integers(DType::float64, {kRows, kColumns}),
                                     small_integers(DType::float64, {kColumns, kColumns})};
  const Unary layer = [&](const Var& x) { return softmax(matmul(x, w * w) / 100); };
  const Measured whole = measure(sx::function({m, w}, layer(m)), arguments);
  const Measured mapped = measure(sx::function({m, w}, each_row(m, layer)), arguments);
  EXPECT_TRUE(matches(mapped.results, whole.results, kRounding));
  EXPECT_EQ(mapped.launches, whole.launches);
  EXPECT_LT(mapped.extra_bytes, 4 * 8 * kRows * kColumns);
}

}  // namespace
}  // namespace tests
