// Many threads, and forks among them. scripts/test-threads runs these under ThreadSanitizer.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "support/backend.hpp"
#include "support/child_process.hpp"

namespace tests {
namespace {

constexpr int kThreads = 6;

class Threads : public BackendTest {
 protected:
  void on_every_thread(const std::function<void(int)>& work) const {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int t = 0; t < kThreads; ++t) {
      threads.emplace_back([&, t] {
        const sx::Flags own(flags());
        EXPECT_NO_THROW(work(t));
      });
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Threads, testing::Values(Backend::reference, Backend::cpu, Backend::gpu),
                         testing::PrintToStringParamName());

TEST_P(Threads, BuildDifferentiateAndCompileOverTheSameVars) {
  const Var x = sx::vector<double>("x");
  const Var common = sum(x * x);
  on_every_thread([&](int t) {
    for (int round = 0; round < 3; ++round) {
      const Var cost =
          sx::repeat(t % 3, {common.named("common")},
                     [](const sx::Vars& s, const Var& /*step*/) { return sx::Vars{2 * s[0]}; })[0];
      EXPECT_TRUE(holds(sx::function({x}, grad(cost, x))(Doubles(20 + t, 1)), Doubles(20 + t, 2 << t % 3)));
    }
  });
}

TEST_P(Threads, PlanOneFunctionForManyShapesAndLibraries) {
  const Var a = sx::matrix<double>();
  const sx::Function f = sx::function({a}, sum(solve(a, matmul(a, a))) + sum(abs(fft(sort(a)))));
  on_every_thread([&](int t) {
    for (int n = 20 + t % 2; n < 26; ++n) {
      Doubles identity(std::size_t{1} * n * n);
      for (int k = 0; k < n; ++k) identity[k * n + k] = 1;
      EXPECT_NEAR(f(Array(identity, {n, n})).item<double>(), n + n * n, 1e-9);
    }
  });
}

TEST_P(Threads, UpdateReadAndSaveTheSameVariables) {
  const ScratchFolder folder;
  Doubles own(64);
  const sx::Shared up = sx::shared(Doubles(64)), down = sx::shared_view(Array::view(own.data(), {64}));
  const sx::RandomStream random(1);
  const Var balance = sum(abs(up + down)) + floor(random.uniform({}));
  const sx::Function step = sx::function({}, balance, {.updates = {{up, up + 1}, {down, down - 1}}}),
                     read = sx::function({}, balance);
  on_every_thread([&](int t) {
    for (int call = 0; call < 50; ++call) EXPECT_EQ((t % 2 == 0 ? step : read)().item<double>(), 0);
    step.save(folder.path() / "same.symx");
    EXPECT_EQ(sx::load_function(folder.path() / "same.symx")().item<double>(), 0);
    EXPECT_GE(up.get_value().to_vector<double>()[0], t % 2 == 0 ? 50 : 0);
    random.seed(t);
  });
  EXPECT_EQ(own, Doubles(64, -150));
}

SUITE_ON_COMPILED_BACKENDS(Fork);

TEST_P(Fork, TheCpuWorksInAChildWhateverOtherThreadsWereDoing) {
  const sx::Flags on_cpu("device=cpu");
  const sx::Shared state = sx::shared(Doubles(1 << 16));
  const Var x = sx::vector<double>();
  const sx::Function f =
      sx::function({x}, max(state) - min(state) + sum(x), {.updates = {{state, state + 1}}});
  f(Doubles(1 << 16));
  std::vector<std::jthread> busy;
  busy.reserve(3);
  for (int t = 0; t < 3; ++t) {
    busy.emplace_back([&, t](const std::stop_token& stop) {
      const sx::Flags own("device=cpu");
      for (int k = 0; !stop.stop_requested(); ++k)
        t > 0 ? void(f(Doubles(100 + k % 300))) : void(sx::constant(Doubles(999)).named("c"));
    });
  }
  for (int k = 0; k < 20; ++k) {
    const int status = status_of_fork([&] {
      const bool is_whole = f(Doubles(1 << 16, 1)).item<double>() == 1 << 16;
      _exit(is_whole && sx::function({x}, sum(x).named("new") * 17)(Doubles{1, 2}).item<double>() == 51 ? 0
                                                                                                        : 1);
    });
    ASSERT_EQ(status, 0) << "in fork " << k;
  }
}

TEST_P(Fork, LetsACallFinishThatWaitsForAnotherThreadsCall) {
  std::atomic<bool> has_begun = false;
  const auto host = [&](const std::vector<Array>& /*inputs*/, const std::vector<Array>& results) {
    has_begun = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::jthread([&] {
      *results[0].data<double>() = sx::function({}, Var(7.0), {.flags = "device=cpu"})().item<double>();
    });
  };
  const sx::Function f = sx::function(
      {}, sx::custom_op({.results = {{DType::float64, {}}}, .host = host}, {}), {.flags = "device=cpu"});
  const std::jthread caller([&] { EXPECT_EQ(f().item<double>(), 7); });
  while (!has_begun) std::this_thread::yield();
  EXPECT_EQ(status_of_fork([] { _exit(0); }), 0);
}

TEST_P(Fork, TheGpuGivesAnErrorInAChildAndGoesOnInItsParent) {
  if (!sx::current_device().is_gpu()) GTEST_SKIP() << "This needs a GPU";
  const Var x = sx::vector<double>();
  std::optional f = sx::function({x}, cumsum(x) / sum(x));
  std::optional<Array> result;
  for (int call = 0; call < 3; ++call) result = (*f)(Doubles(100000, 1));
  const int status = status_of_fork([&] {
    bool passed = throws<sx::DeviceError>([&] { (*f)(Doubles{1}); }, "DeviceError", {"fork", "device=cpu"}) &&
                  throws<sx::DeviceError>([&] { result->to_vector<double>(); }, "DeviceError", {"fork"});
    sx::synchronize();
    const sx::Flags any("device=auto");
    passed = passed && holds((*f)(Doubles{1, 3}), Doubles{0.25, 1});
    f.reset();
    result.reset();
    _exit(passed ? 0 : 1);
  });
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(holds((*f)(Doubles{1, 3}), Doubles{0.25, 1}));
}

}  // namespace
}  // namespace tests
