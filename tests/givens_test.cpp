// Givens that replace an intermediate, which indexing and derivatives have already been built on.
#include "support/backend.hpp"

namespace tests {
namespace {

using sx::all, sx::none, sx::slice;

SUITE_ON_EVERY_BACKEND(IntermediateGivens);

TEST_P(IntermediateGivens, MayHaveAnotherShapeAndNeedNoneOfTheOldInputs) {
  const Var h = tanh(sx::matrix<double>("x")), y = sx::matrix<double>("y");
  const Var i = sx::vector<int>("i"), w = sx::scalar<double>("w"), v = sx::vector<double>("v");
  const auto f = sx::function({y, i, w, v},
                              {h.at(slice(1, none)).set(0), h(all, i), h.at(all, i).set(7),
                               grad(sum(h + w), w), grad(sum(square(h * v)), v)},
                              {.givens = {{h, y}}});
  const sx::Outputs got = f(counting({3, 2}), std::vector<int>{1}, 1, Doubles{1, 1});
  EXPECT_TRUE(holds(got[0], Doubles{0, 1, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(got[1], Doubles{1, 3, 5}));
  EXPECT_TRUE(holds(got[2], Doubles{0, 7, 2, 7, 4, 7}));
  EXPECT_TRUE(holds(got[3], Doubles{6}));
  EXPECT_TRUE(holds(got[4], Doubles{40, 70}));
}

TEST_P(IntermediateGivens, KeepAShapeThatADerivativeReliesOn) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y"), a = sx::scalar<double>("a"),
            h = tanh(x);
  const auto f = sx::function({x, y, a}, grad(sum(square(a * x + h)), a), {.givens = {{h, y}}});
  EXPECT_TRUE(holds(f(Doubles{2, 3}, Doubles{0, 0}, 1), Doubles{26}));
  EXPECT_ERROR(ShapeError, f(Doubles{2}, Doubles{0, 0, 0}, 1), "y");
}

TEST(AbsorbedNodes, AreRefusedEvenIfAnotherPathStillUsesThem) {
  const Var u = sx::scalar<double>("u"), w = sx::scalar<double>("w"), e = exp(w).named("e");
  const Var slope = grad(u * e / (1 + e), u);
  EXPECT_ERROR(ValueError, grad(slope, e), "absorbed");
  EXPECT_ERROR(ValueError, sx::function({u, w}, slope, {.givens = {{e, u}}}), "absorbed");
}

TEST(AbsorbedNodes, OfOtherTermsAskForNoInputs) {
  const Var u = sx::scalar<double>("u"), w = sx::scalar<double>("w");
  EXPECT_TRUE(holds(sx::function({w}, grad(log(1 + exp(w)) + log(1 + exp(u)), w))(0), Doubles{0.5}));
}

}  // namespace
}  // namespace tests
