// Whatever the optimiser finds on one rank, all send the same messages.
#include "mpi/fixture.hpp"

namespace tests {
namespace {

SUITE_ON_RANKS(Order);

TEST_P(Order, ACollectiveThatOneRankDoesNotNeedStillRuns) {
  const Var x = sx::vector<double>("x"), wanted = sx::scalar<bool>("wanted");
  const bool is_first = rank() == 0;
  const Vars outputs{
      where(is_first, all_reduce(world(), x), x), ifelse(wanted, all_reduce(world(), 2 * x), x),
      all_reduce(world(), 3 * x)(sx::slice(0, is_first ? 2 : 0)),
      ifelse(sum(x) > 2.5, x, all_reduce(world(), 4 * x)), all_reduce(world(), 5 * x) * (is_first ? 1 : 0)};
  const double own = rank() + 1, total = size() * (size() + 1) / 2.0;
  for (const char* flags : {"", "math=fast"}) {
    const sx::Outputs got = sx::function({x, wanted}, outputs, {.flags = flags})(Doubles(2, own), is_first);
    const Doubles expected{is_first ? total : own, is_first ? 2 * total : own, 3 * total,
                           is_first ? 4 * total : own, is_first ? 5 * total : 0};
    for (std::size_t k = 0; k < outputs.size(); ++k)
      EXPECT_TRUE(holds(got[k], Doubles(got[k].size(), expected[k]))) << k;
  }
}

TEST_P(Order, CollectivesThatAreEqualOnOneRankStayApart) {
  const Var x = sx::scalar<double>("x");
  const auto f = sx::function(
      {x}, {broadcast(world(), x, size() - 1), broadcast(world(), x * (rank() + 1), size() - 1)});
  EXPECT_EQ(messages_in(world(), [&] { EXPECT_EQ(f(3.0)[1].item<double>(), 3 * size()); }), 2);
}

TEST_P(Order, ItIsTheProgramsWhateverTheOrderOfTheOutputs) {
  const Var x = sx::scalar<double>("x");
  const Var first = broadcast(world(), x), second = broadcast(world(), 2 * x);
  const bool is_swapped = rank() % 2 == 1;
  const sx::Outputs got =
      sx::function({x}, is_swapped ? Vars{second, first} : Vars{first, second})(rank() + 1.0);
  EXPECT_EQ(got[is_swapped].item<double>(), 1);
  EXPECT_EQ(got[!is_swapped].item<double>(), 2);
}

TEST_P(Order, ACollectiveStaysInALoopWhereOneRankCouldHoistIt) {
  const Var x = sx::scalar<double>("x");
  const auto step = [](const Vars& s, const Var&) {
    return Vars{s[0] + all_reduce(world(), where(rank() == 0, s[0], 0))};
  };
  const auto f = sx::function({x}, sx::repeat(5, {x}, step));
  EXPECT_EQ(messages_in(world(), [&] { EXPECT_EQ(f(1.0).item<double>(), 32); }), 5);
}

TEST_P(Order, ARankWithNoElementsTakesEveryStep) {
  const Var x = sx::vector<double>("x"), steps = sx::scalar<std::int64_t>("steps");
  const auto step = [](const Vars& s, const Var&) { return Vars{s[0] + all_reduce(world(), sum(s[0]))}; };
  const auto f = sx::function({x, steps}, sx::repeat(steps, {x}, step));
  const std::size_t count = rank() == 0 ? 2 : 0;
  EXPECT_TRUE(holds(f(Doubles(count, 1), 3), Doubles(count, 27)));
  EXPECT_TRUE(holds(f(Doubles(count, 1), 0), Doubles(count, 1)));
}

TEST_P(Order, AWhileLoopMayTestACollective) {
  const Var x = sx::vector<double>("x");
  const Var halved = sx::while_loop(
      {x}, [](const Vars& s) { return all_reduce(world(), max(s[0]), mpi::Reduction::max) > 1; },
      [](const Vars& s) { return Vars{s[0] / 2}; })[0];
  const auto f = sx::function({x}, {halved, grad(sum(halved), x)});
  const double own = rank() == size() - 1 ? 8 : 1;
  const sx::Outputs got = f(Doubles(3, own));
  EXPECT_TRUE(holds(got[0], Doubles(3, own / 8)));
  EXPECT_TRUE(holds(got[1], Doubles(3, 0.125)));
}

TEST_P(Order, ABranchThatOneRankTakesGivesEveryRankAGradient) {
  const Var x = sx::scalar<double>("x"), taken = sx::scalar<bool>("taken");
  const Var looped =
      sx::repeat(2, {x}, [](const Vars& s, const Var&) { return Vars{all_reduce(world(), s[0])}; })[0];
  const auto f = sx::function({x, taken}, {grad(ifelse(taken, 3 * all_reduce(world(), x * x), 0), x),
                                           grad(ifelse(taken, looped, 0), x)});
  const sx::Outputs got = f(rank() + 1.0, rank() == 0);
  EXPECT_EQ(got[0].item<double>(), 6 * (rank() + 1));
  EXPECT_EQ(got[1].item<double>(), size());
}

TEST_P(Order, ARankThatSkipsABranchInABodyStillSendsTheRightValues) {
  const Var x = sx::scalar<double>("x"), table = sx::constant(Doubles{10, 20});
  const auto branch = [&](const Var& r) {
    const Var doubled = sx::while_loop(
        {abs(r)}, [](const Vars& s) { return s[0] < 4; }, [](const Vars& s) { return Vars{2 * s[0]}; })[0];
    const Var counted = sx::while_loop(
        {abs(r)}, [](const Vars& s) { return all_reduce(world(), s[0]) < 3 * size(); },
        [](const Vars& s) { return Vars{s[0] + 1}; })[0];
    return Vars{ifelse(r > 0, all_reduce(world(), table(cast(abs(r), DType::int64)) + doubled) + counted, r)};
  };
  const Var looped = sx::repeat(1, {x}, [&](const Vars& s, const Var&) { return branch(s[0]); })[0];
  const Var mapped = sx::vmap([&](const Vars& s) { return branch(s[0]); }, {sx::stack({x, x})})[0];
  const sx::Outputs got = sx::function({x}, {looped, mapped})(rank() == 0 ? 1.0 : -1.0);
  const double wanted = rank() == 0 ? 24 * size() + 3 : -1;
  EXPECT_TRUE(holds(got[0], {wanted}));
  EXPECT_TRUE(holds(got[1], {wanted, wanted}));
}

TEST_P(Order, RanksInsideTheGridKnowOfTheValueOutside) {
  const Var x = sx::vector<double>("x"), outside = sx::scalar<double>("outside");
  const auto total = [&](const Vars& b) { return Vars{sum(with_halo(line(false), x, 1, b[0]))}; };
  const Var slope = grad(total({all_reduce(line(false), outside)})[0], outside);
  const Var both = sx::vmap(total, {sx::stack({outside, 2 * outside})})[0];
  const sx::Outputs got = sx::function({x, outside}, {slope, all_reduce(line(false), both)})(Doubles(3), 5.0);
  EXPECT_TRUE(holds(got[0], {2}));
  EXPECT_TRUE(holds(got[1], {10, 20}));
}

TEST_P(Order, TwoDerivativesOfOneCollectiveKeepTheirOrder) {
  const Var x = sx::scalar<double>("x"), y = all_reduce(world(), x);
  const Var first = grad(y, x), second = grad(100 * y, x);
  const bool is_swapped = rank() == 1;
  const sx::Outputs got = sx::function({x}, is_swapped ? Vars{second, first} : Vars{first, second})(1.0);
  EXPECT_EQ(got[is_swapped].item<double>(), size());
}

TEST_P(Order, BodiesThatOneRankRehearsesAndGraphsThatItDroppedEarlierDoNotCount) {
  const Var x = sx::scalar<double>("x");
  if (rank() == 0) static_cast<void>(all_reduce(world(), x));
  const Var total = all_reduce(world(), x);
  const Var looped = sx::repeat(2, {rank() == 0 ? Var(1.0) : x}, [&](const Vars& s, const Var&) {
    return Vars{all_reduce(world(), s[0] * total)};
  })[0];
  EXPECT_EQ(sx::function({x}, looped)(1.0).item<double>(), std::pow(size(), 4));
}

TEST_P(Order, AJacobianIsThatOfTheSumOverTheRanksWhateverItsShape) {
  const Var x = sx::vector<double>("x");
  const auto scaled_total = [](const Vars& s, const Var&) {
    return Vars{(rank() + 1) * all_reduce(world(), s[0])};
  };
  const Var y = scaled_total({x}, 0)[0], looped = sx::repeat(1, {x}, scaled_total)[0];
  const auto f =
      sx::function({x}, {jacobian(sx::concatenate({y, y}), x), jacobian(looped, x), hessian(sum(y * x), x)});
  const sx::Outputs got = f(Doubles{3});
  const double scales = size() * (size() + 1) / 2.0;
  EXPECT_TRUE(holds(got[0], {scales, scales}));
  EXPECT_TRUE(holds(got[1], {scales}));
  EXPECT_TRUE(holds(got[2], {scales + size() * (rank() + 1)}));
  EXPECT_ERROR(TypeError, jacobian(complex(y, x), x), "complex", "collective");
}

TEST_P(Order, ACollectiveThatIsNotDifferentiatedLeavesAJacobianAlone) {
  const Var x = sx::vector<double>("x"), p = sx::scalar<double>("p");
  const auto step = [&](const Vars& s, const Var&) { return Vars{s[0] * p}; };
  const Var y = sx::repeat(2, {x + all_reduce(world(), 0 * sum(x))}, step)[0];
  const auto f = sx::function({x, p}, imag(jacobian(complex(y, y), p)));
  EXPECT_TRUE(holds(f(Doubles(rank() + 1, 5), 3.0), Doubles(rank() + 1, 30)));
}

TEST_P(Order, OneRanksCheckInABodyAddsNoCollectiveToTheGradient) {
  const Var p = sx::scalar<double>("p"), steps = sx::scalar<double>("steps");
  const Var factor = rank() == 0 ? assert_that(p * p, p > 0, "p must be positive") : p * p;
  const Var y = sx::while_loop(
      {1.0, steps}, [](const Vars& s) { return all_reduce(world(), s[1]) > 0; },
      [&](const Vars& s) {
        return Vars{s[0] * factor, s[1] - 1};
      })[0];
  EXPECT_EQ(sx::function({p, steps}, grad(y, p))(3.0, 2.0).item<double>(), 108);
}

TEST_P(Order, RanksCutAWhileLoopsHistoryAlikeWhateverTheirSizes) {
  const Var x = sx::vector<double>("x");
  const auto step = [](const Vars& s) {
    return Vars{s[0] * cos(0 * all_reduce(world(), sum(s[0]))) * 1.01, s[1] + 1};
  };
  const Var y = sx::while_loop(
      {x, 0}, [](const Vars& s) { return s[1] < 100; }, step)[0];
  const std::size_t count = rank() == 0 ? 50 : 25;
  const auto f = sx::function({x}, grad(sum(y), x), {.flags = "tape_bytes=12000"});
  EXPECT_TRUE(holds(f(Doubles(count, 1)), Doubles(count, std::pow(1.01, 100)), kRounding));
}

TEST_P(Order, RanksCutALoopsHistoryAlikeWhateverTheirSizes) {
  const auto gradient_by = [](const Var& x, const std::function<Var(const Var&)>& total) {
    const auto step = [&](const Vars& s, const Var&) {
      return Vars{sin(s[0] + 0.01 * total(sum(s[0] * s[0])))};
    };
    return grad(sum(sx::repeat(40, {x}, step)[0]), x);
  };
  // Only rank 0 cannot store all its states.
  const mpi::Block own = rank() == 0 ? mpi::Block{0, 50} : mpi::Block{48 + 2 * rank(), 2};
  const Array whole = noise({48 + 2 * size()});
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, gradient_by(x, [](const Var& v) { return all_reduce(world(), v); }),
                              {.flags = "tape_bytes=6000"});
  const Array wanted = alone({x}, {gradient_by(x, [](const Var& v) { return v; })}, {whole});
  for (int call = 0; call < 2; ++call)
    EXPECT_TRUE(matches(f(part_of(whole, own)), part_of(wanted, own), kRounding));
}

}  // namespace
}  // namespace tests
