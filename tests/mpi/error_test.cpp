// Whatever goes wrong on one rank, all get the error, change nothing, and can carry on.
#include <gmock/gmock.h>

#include <filesystem>

#include "mpi/fixture.hpp"

namespace tests {
namespace {

SUITE_ON_RANKS(Failures);

bool is_last() { return rank() == size() - 1; }
std::string on_last() { return "On rank " + std::to_string(size() - 1); }

Var halved_total(const Var& x) { return all_reduce(world(), x / (2 * size())); }

TEST_P(Failures, RanksThatDisagreeAboutAShapeAreTold) {
  if (size() == 1) return;
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, all_reduce(world(), x));
  // The others have their plans already the second time.
  for (int round = 0; round < 2; ++round) {
    EXPECT_ERROR(ShapeError, f(Doubles(is_last() ? 4 + round : 3)), "all_reduce at error_test.cpp",
                 "disagree", "(3,)");
    EXPECT_TRUE(holds(f(Doubles(3, 1)), Doubles(3, size())));
  }
  EXPECT_ERROR(ShapeError, sx::function({x}, all_gather(world(), x))(Doubles(is_last() ? 0 : 1)),
               "all_gather", "disagree");
  const Var m = sx::matrix<double>("m");
  EXPECT_ERROR(ShapeError, sx::function({m}, with_halo(line(false), m, 1))(counting({2, is_last() ? 4 : 3})),
               "with_halo", "(1, 3)", "(1, 4)");
}

TEST_P(Failures, RanksThatDisagreeAboutAnythingElseAreTold) {
  if (size() == 1) return;
  const Var x = sx::constant(Doubles{1, 2});
  EXPECT_ERROR(TypeError, sx::eval(all_reduce(world(), is_last() ? cast(x, DType::float32) : x)), "float64",
               "float32");
  EXPECT_ERROR(ValueError, sx::eval(is_last() ? broadcast(world(), x) : all_reduce(world(), x)), "broadcast",
               "all_reduce");
  EXPECT_ERROR(ValueError, sx::eval(broadcast(world(), x, rank())), "from_0", "from_1");
  EXPECT_ERROR(ValueError, sx::eval(is_last() ? halved_total(halved_total(x)) : halved_total(x)), "disagree",
               "all_reduce");
  EXPECT_ERROR(ValueError, sx::eval(shift(line(true), x, 0, is_last() ? 0 : 1)), "neighbours");
  for (const char* odd : {"mode=reference", "mode=debug"}) {
    const auto f = sx::function({}, all_reduce(world(), x), {.flags = is_last() ? odd : "mode=fast_run"});
    EXPECT_ERROR(ValueError, f(), "disagree");
  }
}

TEST_P(Failures, CollectivesThatOnlyLookAlikeAreNotPaired) {
  if (size() == 1) return;
  const Var x = sx::scalar<double>("x");
  const Var once = all_reduce(world(), x), twice = all_reduce(world(), 2 * x);
  EXPECT_ERROR(ValueError, sx::function({x}, is_last() ? twice : once)(1.0), "disagree", "number 1",
               "number 2");
  // Each rank's derivative passes through one of these alone.
  const Var of_last = all_reduce(world(), is_last() ? x : Var(0.0));
  const Var of_others = all_reduce(world(), is_last() ? Var(0.0) : x);
  EXPECT_ERROR(ValueError, sx::function({x}, grad(of_last + 10 * of_others, x))(1.0), "derivative", "where");
}

TEST_P(Failures, RanksThatWouldTakeDifferentStepsAreTold) {
  if (size() == 1) return;
  const Var x = sx::scalar<double>("x"), steps = sx::scalar<std::int64_t>("steps");
  const auto counted = sx::function(
      {x, steps}, sx::repeat(steps, {x}, [](const Vars& s, const Var&) { return Vars{halved_total(s[0])}; }));
  EXPECT_ERROR(ValueError, counted(8.0, is_last() ? 3 : 2), "disagree", "same steps");
  EXPECT_NEAR(counted(8.0, 2).item<double>(), 2, 1e-14);
  const Var limit = sx::scalar<double>("limit");
  const auto tested = sx::function({x, limit}, sx::while_loop(
                                                   {x}, [&](const Vars& s) { return s[0] > limit; },
                                                   [](const Vars& s) { return Vars{halved_total(s[0])}; }));
  EXPECT_ERROR(ValueError, tested(8.0, is_last() ? 1.5 : 3.0), "disagree", "same steps");
  EXPECT_NEAR(tested(8.0, 3.0).item<double>(), 2, 1e-14);
}

TEST_P(Failures, AFailedCheckIsEveryRanksAndChangesNoVariable) {
  const Var i = sx::scalar<std::int64_t>("i"), table = sx::constant(Doubles{1, 2, 3});
  const auto looked_up = [&](const Var& x) { return table(i + cast(x > 1e9, DType::int64)); };
  const auto step = [&](const Vars& s) { return Vars{all_reduce(world(), s[0] + looked_up(s[0]))}; };
  const sx::Shared state = sx::shared(Doubles(2, 1), "state"), calls = sx::shared(Doubles(2, 0), "calls");
  const Vars updates{all_reduce(world(), looked_up(state)), looked_up(all_reduce(world(), state)),
                     sx::repeat(3, {state}, [&](const Vars& s, const Var&) { return step(s); })[0],
                     sx::while_loop(
                         {state}, [](const Vars& s) { return sum(s[0]) < 50; }, step)[0]};
  for (const Var& update : updates) {
    state.set_value(Doubles(2, 1));
    calls.set_value(Doubles(2, 0));
    const auto f = sx::function({i}, {}, {.updates = {{state, update}, {calls, calls + 1}}});
    EXPECT_ERROR(IndexError, f(is_last() ? 7 : 0), "index 7", on_last());
    EXPECT_TRUE(holds(state.get_value(), Doubles(2, 1)));
    f(0);
    EXPECT_TRUE(holds(calls.get_value(), Doubles(2, 1)));
  }
}

TEST_P(Failures, AnErrorBeforeAnyKernelIsEveryRanks) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  const auto f = sx::function({x, y}, all_reduce(world(), x + y));
  const Doubles two(2, 1);
  EXPECT_ERROR(ShapeError, f(two, Doubles(is_last() ? 3 : 2)), "(3,)", on_last());
  EXPECT_ERROR(TypeError, is_last() ? f(two) : f(two, two), on_last());
  Doubles out(is_last() ? 5 : 2);
  EXPECT_ERROR(ShapeError, f.into({out}, two, two), on_last());
  EXPECT_ERROR(ShapeError, sx::function({x}, with_halo(line(true), x, 2))(Doubles(is_last() ? 1 : 2)),
               "narrower", "(1,)");
  EXPECT_ERROR(ShapeError, sx::function({x}, all_gather(world(), x, 2 * size()))(Doubles(is_last() ? 1 : 2)),
               "rows", on_last());
  if (GetParam() == "cpu") {
    const auto uncompiled =
        sx::function({x}, all_reduce(world(), x + 0.3172), {.flags = is_last() ? "cxx=/absent/c++" : ""});
    EXPECT_ERROR(CompileError, uncompiled(two), on_last());
  }
  EXPECT_TRUE(holds(f(two, two), Doubles(2, 2 * size())));
}

TEST_P(Failures, TheUsersOwnExceptionBetweenCollectivesReachesAll) {
  int calls = 0;
  const auto copy_or_throw = [&](const std::vector<Array>& in, const std::vector<Array>& out) {
    if (++calls == 2 && is_last()) throw std::domain_error("no root");
    *out[0].data<double>() = in[0].item<double>();
  };
  const auto step = [&](const Vars& s, const Var&) {
    return Vars{halved_total(
        custom_op({.name = "copy", .results = {{DType::float64, {}}}, .host = copy_or_throw}, s)[0])};
  };
  const Var x = sx::scalar<double>("x");
  const auto f = sx::function({x}, halved_total(sx::repeat(4, {x}, step)[0]));
  if (is_last()) {
    EXPECT_THROW(f(32.0), std::domain_error);
  } else {
    EXPECT_THAT([&] { f(32.0); }, testing::ThrowsMessage<sx::Error>(testing::HasSubstr("no root")));
  }
  EXPECT_NEAR(f(32.0).item<double>(), 1, 1e-14);
}

TEST_P(Failures, NoRankSpinsOnWhatAFailedOneSends) {
  const Var m = sx::matrix<double>("m");
  const Var total = all_reduce(world(), sum(solve(m, sx::ones({2}))));
  const auto is_large = [](const Vars& s) { return !(abs(s[0]) < 1); };
  const auto f =
      sx::function({m}, sx::while_loop({total}, is_large, [](const Vars& s) { return Vars{s[0] / 2}; }));
  EXPECT_ERROR(NumericError, f(Array(Doubles{1, 0, 0, is_last() ? 0.0 : 1.0}, {2, 2})), "singular",
               on_last());
  EXPECT_LT(f(Array(Doubles{1, 0, 0, 1}, {2, 2})).item<double>(), 1);
}

TEST_P(Failures, TheEarliestIsReported) {
  const auto read = [](const std::vector<Array>& /*in*/, const std::vector<Array>& out) {
    *out[0].data<double>() = -1;
    if (is_last()) throw sx::IoError("IoError: no such file.");
  };
  const Var x = sx::scalar<double>("x");
  const Var sent = broadcast(
      world(), sx::custom_op({.name = "read", .results = {{DType::float64, {}}}, .host = read}, {x})[0],
      size() - 1);
  EXPECT_ERROR(IoError, sx::function({x}, assert_that(sent, sent > 0))(1.0), "no such file");
}

TEST_P(Failures, ACallInsideAnotherNeedsItsOwnCommunicator) {
  const Var x = sx::scalar<double>("x");
  const auto inner = sx::function({x}, all_reduce(world(), x));
  const auto call = [&](const std::vector<Array>& in, const std::vector<Array>& out) {
    inner.into({out[0]}, in[0]);
  };
  const Var y = sx::custom_op({.name = "call", .results = {{DType::float64, {}}}, .host = call}, {x})[0];
  EXPECT_ERROR(ValueError, sx::function({x}, all_reduce(world(), y))(1.0), "same Communicator");
  EXPECT_EQ(sx::function({x}, all_reduce(line(true), y))(1.0).item<double>(), size() * size());
}

TEST_P(Failures, TheCheckingModesWork) {
  const Var x = sx::vector<double>("x");
  const Var y = all_reduce(world(), log(x));
  EXPECT_TRUE(holds(sx::function({x}, y, {.flags = "mode=debug"})(Doubles{1, 1}), Doubles{0, 0}));
  EXPECT_ERROR(NumericError,
               sx::function({x}, y, {.flags = "mode=nan_guard"})(Doubles{is_last() ? -1.0 : 1.0}), "log",
               on_last());
}

TEST(Misuse, IsRefusedWhereItIsWritten) {
  const Var x = sx::vector<double>("x");
  EXPECT_ERROR(ValueError, mpi::Communicator(MPI_COMM_NULL), "MPI_COMM_NULL");
  EXPECT_ERROR(ValueError, broadcast(world(), x, size()), "no rank");
  EXPECT_ERROR(TypeError, all_gather(world(), sum(x)), "scalar");
  EXPECT_ERROR(TypeError, all_reduce(world(), complex(x, x), mpi::Reduction::max), "complex");
  EXPECT_ERROR(ValueError, with_halo(world(), x, 1), "MPI_Cart_create");
  EXPECT_ERROR(TypeError, with_halo(plane(false, false), x, 1), "2 axes");
  EXPECT_ERROR(ValueError, with_halo(line(false), x, -1), "width");
  EXPECT_ERROR(TypeError, with_halo(line(false), x, 1, x), "scalar");
  EXPECT_ERROR(ValueError, shift(line(false), x, 1), "no axis 1");
  EXPECT_ERROR(ValueError, world().block(-1), "negative");
  EXPECT_ERROR(ValueError, sx::function({x}, all_reduce(world(), all_reduce(line(true), x))),
               "one Communicator");
  EXPECT_ERROR(ValueError, verify_grad(all_reduce(world(), x), {x}, {Doubles{1}}), "collectives");
  const auto path = std::filesystem::temp_directory_path() / "symx-collective.symx";
  EXPECT_ERROR(ValueError, sx::function({x}, all_reduce(world(), x)).save(path), "cannot be saved");
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace tests
