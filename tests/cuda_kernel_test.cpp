// The user's CUDA kernels: compiling them and checking their arguments, which need no GPU, and launching
// them.
#include <algorithm>
#include <thread>

#include "support/backend.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::copy_in;
using sx::copy_in_out;
using sx::copy_out;
using sx::CudaKernel;
using sx::LaunchShape;

constexpr const char* kAxpy = R"(
extern "C" __global__ void axpy(float a, const float* __restrict__ x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
})";

constexpr const char* kEcho = R"(
struct Particle { char tag; double mass; float position[3]; };
__global__ void echo(double* out, bool a, signed char b, unsigned short c, int d, unsigned e, long long f,
                     size_t g, float h, double i, Particle p) {
  const double values[] = {double(a), double(b), double(c), double(d), double(e), double(f % 1000),
                           double(g % 1000), h, i, double(p.tag), p.mass, p.position[2]};
  for (int k = 0; k < 12; ++k) out[k] = values[k];
})";

struct Particle {
  char tag;
  double mass;
  std::array<float, 3> position;
};

constexpr const char* kFill = R"(
#ifndef OFFSET
#define OFFSET 0
#endif
namespace outer {
template <class T, int Step>
__global__ void fill(T* out) { out[threadIdx.x] = T(OFFSET + Step * threadIdx.x); }
})";

LaunchShape threads(std::int64_t count) { return {.grid = {(count + 127) / 128}, .block = {128}}; }

class CudaKernelChecks : public testing::Test {
 protected:
  void SetUp() override {
    if (!sx::cuda::can_compile()) GTEST_SKIP() << "NVRTC is not installed";
  }

  Floats x_ = Floats(4, 1), y_ = Floats(4, 2);
};

TEST_F(CudaKernelChecks, CompileErrorsCarryTheLog) {
  EXPECT_ERROR(CompileError, CudaKernel("__global__ void f(int* p) {\n*p = no_such_name; }", "f"),
               "no_such_name", "(2)");
  EXPECT_ERROR(CompileError, CudaKernel(kAxpy, "saxpy"), "saxpy");
  EXPECT_ERROR(CompileError, CudaKernel("__device__ void helper() {}", "helper"), "helper");
  EXPECT_ERROR(CompileError, CudaKernel(kAxpy, "axpy", {"--no-such-option"}), "no-such-option");
}

TEST_F(CudaKernelChecks, TheCacheGoesBySourceNameAndOptions) {
  const auto build = [](const std::string& name, const std::string& option) {
    return CudaKernel(std::string(kFill) + "\nstatic_assert(OFFSET < 5, \"too far\");", name, {option});
  };
  build("outer::fill<int, 2>", "-DOFFSET=1");
  EXPECT_EQ(change_in(&sx::Counters::compilations, [&] { build("outer::fill<int, 2>", "-DOFFSET=1"); }), 0);
  EXPECT_ERROR(CompileError, build("outer::fill<int, 2>", "-DOFFSET=7"), "too far");
  EXPECT_ERROR(CompileError, build("fill<int, 2>", "-DOFFSET=1"), "fill");
  std::vector<int> whole(4);
  EXPECT_ERROR(TypeError, build("outer::fill<float, 2>", "-DOFFSET=1")({{1}, {4}}, copy_out(whole)), "int32");
}

TEST_F(CudaKernelChecks, ArgumentsMustMatchTheParameters) {
  const CudaKernel axpy(kAxpy, "axpy");
  const auto x = copy_in(x_), y = copy_in_out(y_);
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, x, y), "axpy", "4", "3");
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, x, y, 4, 4), "axpy", "4", "5");
  const Doubles wide(4);
  const std::vector<int> whole(4);
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, copy_in(wide), y, 4), "axpy", "float64");
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, copy_in(whole), y, 4), "axpy", "int32");
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, std::int64_t{0}, y, 4), "axpy");
  EXPECT_ERROR(TypeError, axpy(threads(4), x, x, y, 4), "axpy");
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, x, y, 4.0), "axpy");
  EXPECT_ERROR(TypeError, axpy(threads(4), std::complex<float>(1, 1), x, y, 4), "axpy");
  EXPECT_ERROR(TypeError, axpy(threads(0), 2, x, y), "axpy");
  EXPECT_EQ(y_, Floats(4, 2));
}

TEST_F(CudaKernelChecks, HostDataMustBeMarked) {
  const CudaKernel axpy(kAxpy, "axpy");
  const auto y = copy_in_out(y_);
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, Array(x_), y, 4), "axpy", "copy_in");
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, x_, y, 4), "axpy", "copy_in");
  // These two are as large as a pointer.
  EXPECT_ERROR(TypeError, axpy(threads(2), 2, std::array{1.0F, 2.0F}, y, 2), "axpy");
  EXPECT_ERROR(TypeError, axpy(threads(4), 2, std::span<float, 4>(x_), y, 4), "axpy");
  EXPECT_ERROR(ValueError, axpy(threads(4), 2, copy_in(x_), copy_out(std::as_const(y_)), 4), "axpy");
}

TEST_F(CudaKernelChecks, NumbersAndStructsMustFit) {
  const CudaKernel echo(kEcho, "echo");
  Doubles out(12);
  const auto launch_with = [&](std::size_t position, const sx::CudaArgument& argument) {
    std::vector<sx::CudaArgument> arguments{copy_out(out), true, 1, 1, 1, 1, 1, 1, 1, 1, Particle{}};
    arguments[position] = argument;
    echo.launch({{1}, {1}}, arguments);
  };
  EXPECT_ERROR(TypeError, launch_with(2, 128), "echo", "128");
  EXPECT_ERROR(TypeError, launch_with(2, -129), "echo", "-129");
  EXPECT_ERROR(TypeError, launch_with(3, 65536), "echo", "65536");
  EXPECT_ERROR(TypeError, launch_with(4, std::int64_t{1} << 31), "echo", "2147483648");
  EXPECT_ERROR(TypeError, launch_with(5, -1), "echo", "-1");
  EXPECT_ERROR(TypeError, launch_with(6, std::uint64_t{1} << 63), "echo");
  EXPECT_ERROR(TypeError, launch_with(7, -1), "echo", "-1");
  EXPECT_ERROR(TypeError, launch_with(10, std::array<double, 3>{}), "echo", "24", "32");
  EXPECT_ERROR(TypeError, launch_with(10, 1.0), "echo");
}

TEST_F(CudaKernelChecks, TheLaunchShapeMustBePossible) {
  const CudaKernel axpy(kAxpy, "axpy");
  const std::vector<LaunchShape> shapes{{{}, {4}},           {{1}, {}},          {{1, 1, 1, 1}, {4}},
                                        {{1}, {1, 1, 1, 4}}, {{-1}, {4}},        {{1}, {0}},
                                        {{1}, {1025}},       {{1}, {32, 33}},    {{1}, {1, 1, 65}},
                                        {{1, 65536}, {4}},   {{1LL << 32}, {4}}, {{1}, {4}, -1}};
  for (const LaunchShape& shape : shapes) {
    EXPECT_ERROR(ValueError, axpy(shape, 2, copy_in(x_), copy_in_out(y_), 4), "axpy")
        << shape.grid << " of " << shape.block << " with " << shape.shared_bytes;
  }
}

TEST_F(CudaKernelChecks, ALaunchNeedsAGpu) {
  if (sx::gpu_count() > 0) GTEST_SKIP() << "There is a GPU";
  EXPECT_ERROR(DeviceError, CudaKernel(kAxpy, "axpy")(threads(4), 2, copy_in(x_), copy_in_out(y_), 4), "GPU");
}

// Without a GPU, each of these stops once its kernels have compiled.
SUITE_ON_BACKENDS(CudaLaunch, Backend::gpu);

TEST_P(CudaLaunch, MovesHostDataOnlyAsItIsMarked) {
  const CudaKernel axpy(kAxpy, "axpy"), fill(kFill, "outer::fill<int, 2>");
  if (is_dry_run()) return;
  const Floats x(1000, 3);
  Floats y(1000, 1);
  const auto in_and_out = [&] { axpy(threads(1000), 2, copy_in(x), copy_in_out(y), 1000); };
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, in_and_out), 8000);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, in_and_out), 4000);
  EXPECT_EQ(change_in(&sx::Counters::bytes_in_use, in_and_out), 0);
  EXPECT_EQ(launches_in(in_and_out), 1);
  axpy(threads(1000), 2, copy_in(x), copy_in(y), 1000);
  sx::synchronize();
  EXPECT_EQ(y, Floats(1000, 25));

  std::array<int, 5> out{9, 9, 9, 9, 9};
  const auto only_out = [&] { fill({{1}, {3}}, copy_out(std::span(out).subspan(1, 3))); };
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, only_out), 0);
  EXPECT_EQ(out, (std::array{9, 0, 2, 4, 9}));
}

TEST_P(CudaLaunch, PacksStridedHostArrays) {
  const CudaKernel axpy(kAxpy, "axpy");
  if (is_dry_run()) return;
  const Floats x{1, 2, 3};
  Floats y{10, 20, 30, 40, 50};
  axpy(threads(3), 1, copy_in(Array::view(&x[2], {3}, {-1})), copy_in_out(Array::view(y.data(), {3}, {2})),
       3);
  EXPECT_EQ(y, (Floats{13, 20, 32, 40, 51}));
}

TEST_P(CudaLaunch, NoLongerNeedsItsHostInputWhenItReturns) {
  const CudaKernel axpy(kAxpy, "axpy");
  if (is_dry_run()) return;
  constexpr int kSize = 1 << 20;
  const Array y = Array::zeros({kSize}, DType::float32, sx::current_device());
  Floats x(kSize);
  for (const float value : {1.0F, 10.0F, 100.0F}) {
    std::ranges::fill(x, value);
    axpy(threads(kSize), 1, copy_in(x), y, kSize);
  }
  std::ranges::fill(x, 0.0F);
  EXPECT_TRUE(y.to_vector<float>() == Floats(kSize, 111));
}

TEST_P(CudaLaunch, RunsInOrderWithFunctionsAndMovesNothing) {
  const CudaKernel axpy(kAxpy, "axpy");
  if (is_dry_run()) return;
  constexpr int kSize = 100003, kRounds = 20;
  const Var v = sx::vector<float>("v");
  const auto next = sx::function({v}, v + 1);
  const Array ones = Array(Floats(kSize, 1)).to(sx::current_device());
  Array y = next(ones);
  const auto rounds = [&] {
    for (int round = 0; round < kRounds; ++round) {
      axpy(threads(kSize), 2, ones, y, kSize);
      y = next(y);
    }
  };
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, rounds), 0);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, rounds), 0);
  EXPECT_TRUE(holds(y, Floats(kSize, 2 + 2 * 3 * kRounds)));
}

TEST_P(CudaLaunch, AViewStartsAtItsOffsetAndAnEmptyGridDoesNothing) {
  const CudaKernel axpy(kAxpy, "axpy");
  if (is_dry_run()) return;
  const Array storage = counting({6}, DType::float32).to(sx::current_device());
  axpy(threads(2), 10, view_of(storage, 1, {2}, {1}), view_of(storage, 3, {2}, {1}), 2);
  EXPECT_EQ(launches_in([&] { axpy({{4, 0}, {32}}, 1, storage, storage, 6); }), 0);
  Floats nothing;
  axpy(threads(0), 1, copy_in(nothing), copy_in_out(nothing), 0);
  axpy(threads(1), 1, copy_in(nothing), copy_in_out(nothing), 0);
  EXPECT_TRUE(holds(storage, Floats{0, 1, 2, 13, 24, 5}));
}

TEST_P(CudaLaunch, ConvertsNumbersAndCopiesStructs) {
  const CudaKernel echo(kEcho, "echo");
  if (is_dry_run()) return;
  Doubles out(12);
  echo({{1}, {1}}, copy_out(out), true, -128, 65535L, std::size_t{7}, 4294967295LL, -9007199254740993LL,
       std::numeric_limits<std::uint64_t>::max(), 0.1, 3, Particle{'A', 2.5, {1, 2, 3}});
  EXPECT_EQ(out, (Doubles{1, -128, 65535, 7, 4294967295, -993, 615, 0.1F, 3, 65, 2.5, 3}));
}

TEST_P(CudaLaunch, TakesTemplatesAndOptions) {
  const CudaKernel bytes(kFill, "outer::fill<unsigned char, 2>", {"-DOFFSET=5"});
  const CudaKernel longs(kFill, "outer::fill<long long, 3>");
  if (is_dry_run()) return;
  const Array small = Array::zeros({3}, DType::uint8, sx::current_device());
  const Array large = Array::zeros({3}, DType::int64);
  bytes({{1}, {3}}, small);
  longs({{1}, {3}}, copy_out(large));
  EXPECT_TRUE(holds(small, Longs{5, 7, 9}));
  EXPECT_TRUE(holds(large, Longs{0, 3, 6}));
}

TEST_P(CudaLaunch, HasThreeDimensionsAndSharedMemory) {
  constexpr const char* kSource = R"(
    __global__ void extents(int* out) {
      const unsigned values[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
      for (int k = 0; k < 6; ++k) out[k] = values[k];
      atomicAdd(out + 6, 1);
    }
    __global__ void reverse(double* x, int n) {
      extern __shared__ double staged[];
      for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = x[i];
      __syncthreads();
      for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = staged[n - 1 - i];
    })";
  const CudaKernel extents(kSource, "extents"), reverse(kSource, "reverse");
  if (is_dry_run()) return;
  std::array<int, 7> out{};
  extents({.grid = {2, 3, 4}, .block = {5, 6, 7}}, copy_in_out(out));
  EXPECT_EQ(out, (std::array{2, 3, 4, 5, 6, 7, 5040}));
  // The second is above the 48 KiB that a kernel gets without asking the driver.
  for (const int n : {1000, 8000}) {
    Doubles x = ripples(n);
    reverse({.grid = {1}, .block = {256}, .shared_bytes = 8 * n}, copy_in_out(x), n);
    std::reverse(x.begin(), x.end());
    EXPECT_EQ(x, ripples(n));
  }
  Doubles x{1, 2};
  EXPECT_THROW(reverse({.grid = {1}, .block = {1}, .shared_bytes = 1 << 24}, copy_in_out(x), 2), sx::Error);
  reverse({.grid = {1}, .block = {1}, .shared_bytes = 16}, copy_in_out(x), 2);
  EXPECT_EQ(x, (Doubles{2, 1}));
}

TEST_P(CudaLaunch, ServesManyThreadsAtOnce) {
  const CudaKernel axpy(kAxpy, "axpy");
  if (is_dry_run()) return;
  const auto work = [axpy](int thread) {
    const Floats x(1000, 1);
    Floats y(1000);
    for (int call = 0; call < 20; ++call) axpy(threads(1000), thread, copy_in(x), copy_in_out(y), 1000);
    EXPECT_EQ(y, Floats(1000, 20.0F * thread));
  };
  for (std::thread& thread : list_of(4, [&](int i) { return std::thread(work, i); })) thread.join();
}

}  // namespace
}  // namespace tests
