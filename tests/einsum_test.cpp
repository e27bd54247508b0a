// einsum of small integers, which are exact in any order, against a loop over all the subscripts.
#include <map>
#include <sstream>

#include "support/finite_differences.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::einsum;

constexpr const char* kThisFile = "einsum_test.cpp";

/// The equation has an arrow, and neither spaces nor an ellipsis.
Array contraction_of(const std::string& equation, const std::vector<Array>& operands, DType dtype) {
  const std::size_t arrow = equation.find("->");
  const std::string output = equation.substr(arrow + 2);
  std::istringstream inputs(equation.substr(0, arrow));
  std::vector<std::string> terms(operands.size());
  std::vector<Numbers> elements;
  std::map<char, std::int64_t> extents, index;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::getline(inputs, terms[i], ',');
    elements.push_back(numbers_in(operands[i]));
    for (std::size_t axis = 0; axis < terms[i].size(); ++axis) {
      std::int64_t& extent = extents.try_emplace(terms[i][axis], 1).first->second;
      if (extent == 1) extent = operands[i].shape()[axis];
    }
  }
  const auto position_in = [&](const std::string& term, const Shape& own) {
    std::int64_t flat = 0;
    for (std::size_t axis = 0; axis < term.size(); ++axis)
      flat = flat * own[axis] + index[term[axis]] % own[axis];
    return flat;
  };
  Shape shape;
  for (const char letter : output) shape.push_back(extents.at(letter));
  std::int64_t count = 1;
  for (const auto& [letter, extent] : extents) count *= extent;
  Numbers values(size_of(shape));
  for (std::int64_t flat = 0; flat < count; ++flat) {
    std::int64_t rest = flat;
    for (const auto& [letter, extent] : extents) index[letter] = std::exchange(rest, rest / extent) % extent;
    Number product = 1;
    for (std::size_t i = 0; i < operands.size(); ++i)
      product *= elements[i][position_in(terms[i], operands[i].shape())];
    values[position_in(output, shape)] += product;
  }
  return make_array(dtype, shape, values);
}

class Contractions : public Batch {
 public:
  void expect_of(const std::string& equation, const std::vector<Array>& operands, DType dtype,
                 const std::string& spelled_out = {}) {
    Vars inputs;
    for (const Array& operand : operands) inputs.push_back(input(operand));
    label(equation + " in " + to_string(dtype));
    expect(einsum(equation, inputs),
           contraction_of(spelled_out.empty() ? equation : spelled_out, operands, dtype));
  }

  void add(const std::string& equation, const std::vector<Shape>& shapes, const std::string& spelled_out = {},
           DType dtype = DType::float64) {
    std::vector<Array> operands;
    operands.reserve(shapes.size());
    for (const Shape& shape : shapes) operands.push_back(small_integers(dtype, shape, ++seed_));
    expect_of(equation, operands, dtype, spelled_out);
  }

 private:
  std::uint64_t seed_ = 0;
};

SUITE_ON_EVERY_BACKEND(Einsum);

TEST_P(Einsum, TransposesSumsAndDiagonals) {
  Contractions c;
  c.add("->", {Shape{}});
  c.add("ijk->kij", {{2, 3, 4}});
  c.add("ijk->ki", {{2, 3, 4}});
  c.add("ij->", {{2, 3}});
  c.add("ii->i", {{4, 4}});
  c.add("iii->", {{3, 3, 3}});
  c.add("iji->ji", {{3, 2, 3}});
  c.add("ijij->j", {{2, 3, 2, 3}});
  c.add("iij,jkk->ik", {{3, 3, 2}, {2, 4, 4}});
  c.check();
}

TEST_P(Einsum, TwoOperandsSmallAndLarge) {
  Contractions c;
  c.add("i,i->", {{5}, {5}});
  c.add("i,j->ji", {{3}, {4}});
  c.add(",ij->ij", {Shape{}, {2, 3}});
  c.add("ij,ji->ij", {{2, 3}, {3, 2}});
  c.add("ij,kl->l", {{2, 3}, {4, 5}});
  c.add("aA,Aa->A", {{2, 3}, {3, 2}});
  c.add("ij,kj->ki", {{41, 43}, {47, 43}});
  c.add("ibj,jkb->kbi", {{33, 2, 35}, {35, 37, 2}});
  c.add("aibj,jcia->cb", {{5, 7, 33, 2}, {2, 35, 7, 5}});
  c.check();
}

TEST_P(Einsum, AnImplicitOutputHasTheUnrepeatedLettersInOrder) {
  Contractions c;
  c.add("", {Shape{}}, "->");
  c.add("ji", {{2, 3}}, "ji->ij");
  c.add("aB", {{2, 3}}, "aB->Ba");
  c.add("ii", {{3, 3}}, "ii->");
  c.add("kj,ji", {{2, 3}, {3, 4}}, "kj,ji->ik");
  c.add("i,i,i", {{5}, {5}, {5}}, "i,i,i->");
  c.add(" i j , j -> i ", {{2, 3}, {3}}, "ij,j->i");
  c.check();
}

TEST_P(Einsum, EllipsesAlignOnTheRight) {
  Contractions c;
  c.add("...ij,...jk->...ik", {{2, 1, 3, 4}, {5, 4, 2}}, "abij,bjk->abik");
  c.add("i...->...", {{2, 3, 4}}, "iab->ab");
  c.add("i...i->i...", {{3, 2, 3}}, "iai->ia");
  c.add("j...,i", {{2, 3}, {4}}, "ja,i->aij");
  c.add("...i,...i->...", {{4}, {4}}, "i,i->");
  c.add("...,...", {{3, 1}, {4}}, "ab,b->ab");
  c.add("ij->...ji", {{2, 3}}, "ij->ji");
  c.check();
}

TEST_P(Einsum, ExtentsOfOneBroadcastAndEmptySumsAreZero) {
  Contractions c;
  c.add("ij,ij->ij", {{1, 3}, {2, 1}});
  c.add("i,i->", {{1}, {5}});
  c.add("ij,jk->ik", {{41, 43}, {1, 47}});
  c.add("bij,bjk->bik", {{1, 2, 3}, {4, 3, 2}});
  c.add("ij,j,jk->ik", {{2, 1}, {3}, {1, 4}});
  c.add("ij,jk->ik", {{2, 0}, {0, 3}});
  c.add("ij,jk->ik", {{2, 1}, {0, 3}});
  c.add("ij,jk,kl->il", {{0, 2}, {2, 3}, {3, 4}});
  c.check();
}

TEST_P(Einsum, KeepsTheDTypeThatItsOperandsPromoteTo) {
  Contractions c;
  for (const DType dtype : kDTypes) c.add("ij,kj->i", {{9, 3}, {2, 3}}, {}, dtype);
  const Array bytes = std::vector<std::int8_t>{100, 100};
  c.expect_of("i->", {bytes}, DType::int8);
  // The bytes are widened before they are summed or multiplied.
  c.expect_of("i,j->j", {bytes, Floats{1, 2}}, DType::float32);
  c.expect_of("i,i,j->j", {bytes, bytes, Longs{1, 2, 3}}, DType::int64);
  c.expect_of("i,i->", {Doubles{1, 2}, small_integers(DType::complex64, {2})}, DType::complex128);
  c.check();
}

TEST_P(Einsum, ManyOperands) {
  Contractions c;
  c.add("ij,jk,ki->", {{2, 3}, {3, 4}, {4, 2}});
  c.add("bi,ijk,bj->kb", {{5, 2}, {2, 3, 4}, {5, 3}});
  c.add("ir,jr,kr->ijk", {{2, 5}, {3, 5}, {4, 5}});
  c.add("pa,qb,abcd,rc,sd->pqrs", {{2, 3}, {2, 3}, {3, 3, 3, 3}, {2, 3}, {2, 3}});
  c.add("ab,cd,b,,d->ca", {{2, 3}, {4, 2}, {3}, Shape{}, {2}});
  // Far too many to try every order. The trace of this matrix's 20th power is the 20th Lucas number.
  std::string ring;
  for (int i = 0; i < 20; ++i)
    ring += {static_cast<char>('a' + i), static_cast<char>('a' + (i + 1) % 20), ','};
  ring.pop_back();
  c.label("a ring");
  c.expect(einsum(ring, Vars(20, c.input(Array(Doubles{1, 1, 1, 0}, {2, 2})))), 15127.0);
  c.check();
}

TEST_P(Einsum, UnderVmapAndInLoops) {
  const Array as = small_integers(DType::float64, {5, 3, 3}, 1),
              vs = small_integers(DType::float64, {5, 3}, 2);
  const Array first = view_of(as, 0, {3, 3}, {3, 1});
  Batch batch;
  const Var a = batch.input(as), v = batch.input(vs), m = batch.input(first);
  const auto form = [&](const Vars& row) { return Vars{einsum("ii,ij,j...->...j", {row[0], m, row[1]})}; };
  batch.expect(sx::vmap(form, {a, v})[0], contraction_of("bii,ij,bj->bj", {as, first, vs}, DType::float64));
  const auto turn = [&](const Var& s) { return einsum("bij,bj->bi", {a, s}); };
  batch.expect(iterate(2, v, turn), contraction_of("bij,bjk,bk->bi", {as, as, vs}, DType::float64));
  batch.check();
}

TEST_P(Einsum, DerivativesToTheSecondOrder) {
  DerivativeCases c;
  const Var a = c.real({2, 3}), m = c.real({3, 3}), row = c.real({1, 3}), z = c.complex({3});
  const auto add = [&](const char* equation, const Vars& operands, const Vars& wrt) {
    c.add(equation, einsum(equation, operands), wrt);
  };
  add("ij,jk,lk->li", {a, m, a}, {a, m});
  add("ii,ij->i", {m, m}, {m});
  add("ij,ij->j", {row, a}, {row, a});
  add("...j,k,k", {a, z, z}, {a, z});
  c.add("vmap", each_row(a, [&](const Var& v) { return einsum("i,ij,j", {v, m, v}); }), {a, m});
  c.check_two_orders();
}

TEST_P(Einsum, ExtentsThatDifferAreErrors) {
  const Var a = sx::matrix<double>("first"), b = sx::matrix<double>("second");
  const auto of = [&](const char* equation) { return sx::function({a, b}, einsum(equation, {a, b})); };
  EXPECT_ERROR(ShapeError, of("ij,jk")(counting({2, 3}), counting({4, 5})), "einsum", "first", "(2, 3)",
               "second", "(4, 5)", kThisFile);
  EXPECT_ERROR(ShapeError, of("...i,...i")(counting({2, 3}), counting({4, 3})), "einsum", kThisFile);
  // Within one operand, an extent of 1 does not broadcast.
  EXPECT_ERROR(ShapeError, of("ii,jk")(counting({1, 3}), counting({2, 2})), "einsum", "(1, 3)", kThisFile);
}

SUITE_ON_COMPILED_BACKENDS(EinsumCosts);

TEST_P(EinsumCosts, TheOrderFollowsTheSizesOfEachCall) {
  // In the wrong order, an n by n matrix is stored.
  constexpr std::int64_t kLong = 2000, kShort = 40, kLimitBytes = kLong * kLong * 8 / 4;
  const auto ones = [](std::int64_t rows, std::int64_t columns) {
    return Array(Doubles(rows * columns, 1), {rows, columns});
  };
  const Array tall = ones(kLong, kShort), wide = ones(kShort, kLong);
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b"), c = sx::matrix<double>("c");
  const Var product = einsum("ij,jk,kl->il", {a, b, c});
  const auto f = sx::function({a, b, c}, product),
             slope = sx::function({a, b, c}, grad(sum(square(product)), b));
  for (const std::vector<Array>& operands : {std::vector{tall, wide, tall}, {wide, tall, wide}}) {
    const Measured call = measure(f, operands);
    EXPECT_TRUE(holds(call.results, Doubles(kLong * kShort, kLong * kShort)));
    EXPECT_LT(call.extra_bytes, kLimitBytes);
    EXPECT_LT(measure(slope, operands).extra_bytes, kLimitBytes);
  }
}

TEST_P(EinsumCosts, AMatrixProductIsOneCall) {
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b");
  const Array square = small_integers(DType::float64, {128, 128});
  for (const char* equation : {"ij,jk->ik", "ji,kj->ik", "ij,jk->ki"})
    EXPECT_EQ(measure(sx::function({a, b}, einsum(equation, {a, b})), {square, square}).launches, 1)
        << equation;
}

TEST(EinsumErrors, AreRaisedOnTheBuildingLine) {
  const Var m = sx::input(DType::float64, {2, 3}, "m");
  for (const char* equation : {"ij->k", "ij->ii", "i1", "i$->i", "ij-i", "ij>i", "ij->i->", "ij->i,j", "..i",
                               "i.j", "...i...", "...->......", "...i->i", "ij,jk"}) {
    EXPECT_ERROR(ValueError, einsum(equation, {m}), "einsum", kThisFile) << equation;
  }
  EXPECT_ERROR(ValueError, einsum("ij", {m, m}), "einsum", kThisFile);
  EXPECT_ERROR(ValueError, einsum("", {}), "einsum", kThisFile);
  for (const char* equation : {"i", "ijk", "...ijk"})
    EXPECT_ERROR(TypeError, einsum(equation, {m}), "einsum", kThisFile) << equation;
  EXPECT_ERROR(ShapeError, einsum("ij,jk", {m, m}), "einsum", "(2, 3)", kThisFile);
}

}  // namespace
}  // namespace tests
