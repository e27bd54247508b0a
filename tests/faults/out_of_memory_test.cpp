// Running out of memory and carrying on, and sizes that no memory could hold.
#include <unistd.h>

#include <ctime>
#include <new>

#include "faults/fixture.hpp"

namespace tests {
namespace {

/// Each call needs `count` doubles for one purpose, and must fail without a trace. Small calls work around
/// it.
void check_calls_fail_cleanly(std::int64_t count,
                              const std::function<void(const std::function<void()>&)>& under) {
  const Var n = sx::scalar<std::int64_t>("n"), ramp = cast(sx::arange(n), DType::float64);
  const sx::Shared calls = sx::shared(Doubles{0, 10}, "calls"), state = sx::shared(Doubles{7}, "state");
  const auto counted = [&](const Var& output, const Var& next_state) {
    return sx::function({n}, output, {.updates = {{calls, calls + 1}, {state, next_state}}});
  };
  const std::map<std::string, std::pair<sx::Function, Doubles>> cases{
      {"a result", {counted(2 * ramp, -state), {0, 2, 4, 6}}},
      {"a temporary", {counted(sum(cumsum(ramp) * flip(cumsum(ramp), 0)), -state), {6}}},
      {"an update", {counted(sum(calls * 0 + 1), ramp), {2}}}};
  for (const auto& [purpose, entry] : cases) {
    SCOPED_TRACE(purpose);
    const sx::Function& f = entry.first;
    EXPECT_TRUE(holds(f(4), entry.second));
    calls.set_value(Doubles{0, 10});
    state.set_value(Doubles{7});
    f.compile(count);
    sx::synchronize();
    const std::int64_t before = sx::counters().bytes_in_use;
    under([&] { EXPECT_ERROR(DeviceError, f(count), "out of memory", to_string(sx::current_device())); });
    // A GPU's plan may keep a few words.
    EXPECT_LT(sx::counters().bytes_in_use - before, 4096);
    EXPECT_TRUE(holds(calls.get_value(), Doubles{0, 10}));
    EXPECT_TRUE(holds(state.get_value(), Doubles{7}));
    under([&] { EXPECT_TRUE(holds(f(4), entry.second)); });
    EXPECT_TRUE(holds(calls.get_value(), Doubles{1, 11}));
  }
}

SUITE_ON_DEVICES(HugeAllocation);

/// More than a GPU has, or than a host can address even if it overcommits.
std::int64_t too_many_doubles() { return std::int64_t{1} << (sx::current_device().is_gpu() ? 38 : 47); }

TEST_P(HugeAllocation, OfAnArrayNamesItsSizeAndDevice) {
  if (kIsSanitized) GTEST_SKIP() << "A sanitizer's allocator does not fail";
  const sx::Device device = sx::current_device();
  const std::int64_t count = too_many_doubles(), before = sx::counters().bytes_in_use;
  EXPECT_ERROR(DeviceError, Array::zeros({count}, DType::float64, device), "out of memory", to_string(device),
               std::to_string(8 * count));
  EXPECT_EQ(sx::counters().bytes_in_use, before);
  EXPECT_TRUE(holds(Array::zeros({3}, DType::float64, device), Doubles(3)));
}

TEST_P(HugeAllocation, InACallChangesNoSharedVariable) {
  if (kIsSanitized) GTEST_SKIP() << "A sanitizer's allocator does not fail";
  check_calls_fail_cleanly(too_many_doubles(), [](const auto& action) { action(); });
}

class UnderUlimit : public testing::Test {
  void SetUp() override {
    if (kIsSanitized) GTEST_SKIP() << "A sanitizer's allocator does not fail";
  }
};

TEST_F(UnderUlimit, ACallChangesNoSharedVariable) {
  in_fresh_process({}, [] {
    check_calls_fail_cleanly(64 * kMiB, [](const auto& action) {
      const Limit limit = Limit::on_more_memory(128 * kMiB);
      action();
    });
  });
}

TEST_F(UnderUlimit, CopiesAndLoadsFailAndChangeNothing) {
  in_fresh_process({}, [] {
    const ScratchFolder folder;
    const Array large = Array::zeros({8 * kMiB}, DType::float64);
    sx::save_npy(folder.path() / "large.npy", large);
    const sx::Shared state = sx::shared(Doubles{1, 2});
    const Limit limit = Limit::on_more_memory(32 * kMiB);
    EXPECT_ERROR(DeviceError, state.set_value(large), "out of memory");
    EXPECT_ERROR(DeviceError, sx::constant(large), "out of memory");
    EXPECT_ERROR(DeviceError, sx::load_npy(folder.path() / "large.npy"), "out of memory");
    EXPECT_TRUE(holds(state.get_value(), Doubles{1, 2}));
  });
}

TEST_F(UnderUlimit, BlocksKeptForReuseAreGivenUp) {
  in_fresh_process({}, [] {
    const Limit limit = Limit::on_more_memory(128 * kMiB);
    for (const int mebibytes : {70, 80, 90, 100})
      EXPECT_EQ(Array::zeros({mebibytes * kMiB}, DType::uint8).size(), mebibytes * kMiB);
  });
}

/// Calls with more and more room until that is enough. Each allocation on the way, symx's or a library's,
/// fails in its turn, and must not end or hang the process.
void check_with_growing_room(const sx::Function& f, const Array& argument, double wanted) {
  f.compile(argument);
  alarm(30);
  for (std::int64_t room = kMiB; room < 16384 * kMiB; room += room / 2) {
    try {
      const Limit limit = Limit::on_more_memory(room);
      EXPECT_NEAR(f(argument).item<double>(), wanted, 1e-9 * wanted);
      return;
    } catch (const sx::Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("memory"));
    } catch (const std::bad_alloc& error) {
      ADD_FAILURE() << "with " << room << " bytes of room, the error says only " << error.what();
    }
  }
  ADD_FAILURE() << "no room was enough";
}

/// So that only the test of threads starts any.
Environment one_thread() { return {{"OMP_NUM_THREADS", "1"}, {"OPENBLAS_NUM_THREADS", "1"}}; }

TEST_F(UnderUlimit, ASortFailsOrSucceeds) {
  in_fresh_process(one_thread(), [] {
    const Var x = sx::vector<double>();
    check_with_growing_room(sx::function({x}, sort(-x)(0) * -1), counting({kMiB}), kMiB - 1);
  });
}

TEST_F(UnderUlimit, ATransformFailsOrSucceeds) {
  in_fresh_process(one_thread(), [] {
    // A prime length needs tables several times the size of the signal.
    constexpr int kLength = 262147;
    const Var x = sx::vector<double>();
    check_with_growing_room(sx::function({x}, real(fft(x))(0)), Doubles(kLength, 1), kLength);
  });
}

TEST_F(UnderUlimit, TheFirstProductFailsOrSucceeds) {
  in_fresh_process(one_thread(), [] {
    const Var a = sx::matrix<double>();
    check_with_growing_room(sx::function({a}, max(matmul(a, a))), {Doubles(600 * 600, 1), {600, 600}}, 600);
  });
}

TEST_F(UnderUlimit, TheFirstFactorisationFailsOrSucceeds) {
  in_fresh_process(one_thread(), [] {
    const Var a = sx::matrix<double>();
    check_with_growing_room(sx::function({a}, max(eigh(a).values)), {Doubles(400 * 400, 1), {400, 400}}, 400);
  });
}

TEST_F(UnderUlimit, TheFirstCallOnThreadsFailsOrSucceeds) {
  in_fresh_process({{"OMP_NUM_THREADS", "4"}}, [] {
    const Var x = sx::vector<double>();
    check_with_growing_room(sx::function({x}, sum(x * x)), Doubles(4 * kMiB, 2), 16 * kMiB);
  });
}

constexpr std::int64_t kHuge = std::int64_t{1} << 40, kMost = std::numeric_limits<std::int64_t>::max();

void check_absurd_shapes() {
  const Shape deep(Longs(100000, 1));
  EXPECT_ERROR(ValueError, Array::zeros(deep, DType::int8), "rank 100000", "limit of 32");
  EXPECT_ERROR(ValueError, Array::zeros({kHuge, kHuge}, DType::int8), "limit of 2^56");
  EXPECT_ERROR(ValueError, Array::zeros({kMost}, DType::complex128), "limit of 2^56");
  const double one = 1;
  EXPECT_ERROR(ValueError, Array::view(&one, {kHuge, kHuge}, {0, 0}), "limit of 2^56");
  EXPECT_ERROR(ValueError, sx::tensor<float>(std::numeric_limits<int>::max()), "rank", "32");
  EXPECT_ERROR(ValueError, sx::input(DType::int8, deep), "rank 100000", "limit of 32");
  EXPECT_ERROR(ValueError, sx::zeros(deep), "rank", "limit of 32");
  EXPECT_ERROR(ValueError, expand_dims(sx::tensor<float>(32), 0), "rank 33", "limit of 32");

  const Var x = sx::vector<double>("x"), n = sx::scalar<std::int64_t>("n");
  const auto call = [&](const Var& y, std::int64_t count) {
    return sx::function({x, n}, y)(Doubles{1, 2, 3}, count);
  };
  EXPECT_ERROR(ValueError, call(sx::eye(n), kHuge), "limit of 2^56");
  EXPECT_ERROR(ValueError, call(sx::arange(n), kMost), "limit of 2^56");
  EXPECT_ERROR(ValueError, call(sx::linspace(0, 1, n), kMost), "limit of 2^56");
  EXPECT_ERROR(ValueError, call(broadcast_to(x, {n, n, 3}), kHuge), "limit of 2^56");
  EXPECT_ERROR(ValueError, call(tile(x, {kMost}), 0), "limit of 2^56");
  EXPECT_ERROR(ValueError, call(pad(x, kMost), 0), "2^56");
  EXPECT_ERROR(ValueError, call(irfft(x, n), kMost), "limit of 2^56");
  EXPECT_ERROR(ValueError, call(sx::RandomStream(1).permutation(n), kMost), "limit of 2^56");
  EXPECT_ERROR(ShapeError, call(reshape(x, {n, n}), kHuge), "reshape");
}

void check_absurd_headers() {
  const ScratchFolder folder;
  const auto load = [&](const std::string& shape) {
    const std::string header = "{'descr': '<f8', 'fortran_order': False, 'shape': (" + shape + ")}\n";
    std::string bytes("\x93NUMPY\2\0", 8);
    for (const int shift : {0, 8, 16, 24}) bytes += static_cast<char>(header.size() >> shift);
    return sx::load_npy(folder.write("absurd.npy", bytes + header));
  };
  std::string ones;
  for (int axis = 0; axis < 100000; ++axis) ones += "1,";
  EXPECT_ERROR(IoError, load(ones), "absurd.npy", "rank", "limit of 32");
  EXPECT_ERROR(IoError, load("1099511627776,"), "absurd.npy", "8796093022208 bytes");
  EXPECT_ERROR(IoError, load("1099511627776, 1099511627776"), "absurd.npy", "limit of 2^56");
  EXPECT_ERROR(IoError, load(std::string(1000, '9') + ","), "absurd.npy", "header");
  EXPECT_ERROR(IoError, load(std::string(2 * kMiB, ' ')), "absurd.npy", "header", "limit");

  // The wrong file altogether, which takes no room on the disk.
  const fs::path blank = folder.write("blank", "");
  fs::resize_file(blank, 4096 * kMiB);
  EXPECT_ERROR(IoError, sx::load_npy(blank), "blank");
  EXPECT_ERROR(IoError, sx::load_npz(blank), "blank");
  EXPECT_ERROR(IoError, sx::load_function(blank), "blank");
}

/// In processor time, which a busy machine does not stretch.
void check_absurdities_are_refused_quickly() {
  const std::clock_t start = std::clock();
  check_absurd_shapes();
  check_absurd_headers();
  EXPECT_LT(std::clock() - start, 10 * CLOCKS_PER_SEC);
}

SUITE_ON_DEVICES(AbsurdSizes);

TEST_P(AbsurdSizes, AreRefusedQuickly) { check_absurdities_are_refused_quickly(); }

TEST_F(UnderUlimit, AbsurdSizesAreRefusedQuickly) {
  in_fresh_process({}, [] {
    const Limit limit = Limit::on_more_memory(64 * kMiB);
    check_absurdities_are_refused_quickly();
  });
}

}  // namespace
}  // namespace tests
