// Measures symx against the machine's own limits: the cost of a call, memory bandwidth, and compile time.
#include <symx/symx.hpp>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <random>
#include <stdexcept>

#include "bare_gpu.hpp"
#include "harness.hpp"

namespace sx = symx;
namespace fs = std::filesystem;
using bench::Arrays, bench::BareGpu, bench::mean_seconds, bench::median;
using sx::Shape, sx::Var;

namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    do {
      path_ = fs::temp_directory_path() / ("symx-limits-" + std::to_string(std::random_device()()));
    } while (!fs::create_directory(path_));
    fs::permissions(path_, fs::perms::owner_all);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

sx::Function make_axpy() {
  const Var a = sx::scalar<float>("a"), x = sx::vector<float>("x"), y = sx::vector<float>("y");
  return sx::function({a, x, y}, a * x + y);
}

Arrays two_vectors(std::int64_t length) {
  return bench::to_device(bench::units({Shape{length}, Shape{length}}));
}

void report_warm_call(const std::optional<BareGpu>& gpu) {
  constexpr int kRounds = 31, kCalls = 2000;
  const sx::Function axpy = make_axpy();
  const Arrays v = two_vectors(4);
  const auto call = [&] { axpy(2.0F, v[0], v[1]); };
  call();

  // In turns, so that a change of clock speed touches both alike.
  std::vector<double> calls, launches;
  for (int round = 0; round < kRounds; ++round) {
    calls.push_back(mean_seconds(kCalls, call, sx::synchronize));
    if (!gpu) continue;
    launches.push_back(mean_seconds(
        kCalls, [&] { gpu->launch_empty_kernel(); }, [&] { gpu->wait(); }));
  }
  std::printf("warm call, axpy on 4 elements   %9.3f us\n", median(calls) * 1e6);
  if (!gpu) return;
  std::printf("bare launch of an empty kernel  %9.3f us\n", median(launches) * 1e6);
  std::printf("warm call / bare launch         %9.2f\n", median(calls) / median(launches));
}

void report_bandwidth(const BareGpu& gpu) {
  constexpr std::int64_t kLength = 1 << 26;  // 256 MiB of floats
  const sx::Array content = bench::uniform(1, 1, 2, {kLength});
  const double copy_rate =
      gpu.copy_bytes_per_second(std::as_bytes(std::span(content.data<float>(), kLength)));

  const sx::Function axpy = make_axpy();
  const Arrays v = two_vectors(kLength);
  const auto call = [&] { axpy(2.0F, v[0], v[1]); };
  call();
  std::vector<double> times(9);
  for (double& time : times) time = mean_seconds(100, call, sx::synchronize);
  const double axpy_rate = 3.0 * sizeof(float) * kLength / median(times);

  std::printf("device-to-device copy           %9.0f GB/s\n", copy_rate / 1e9);
  std::printf("axpy on 2^26 floats             %9.0f GB/s\n", axpy_rate / 1e9);
  std::printf("axpy / copy                     %9.1f %%\n", 100 * axpy_rate / copy_rate);
}

/// The functions all differ, so that none finds another's kernels in the cache.
void report_cold_start() {
  using Body = std::function<Var(const Var&, const Var&)>;
  const std::vector<Body> bodies{
      [](const Var& x, const Var& y) { return x * y - x; },
      [](const Var& x, const Var& y) { return sqrt(x * x + y * y); },
      [](const Var& x, const Var& y) { return exp(-x * x) * y; },
      [](const Var& x, const Var& y) { return where(x > y, x - y, 0.5 * y); },
      [](const Var& x, const Var& y) { return tanh(x) + sin(y); },
      [](const Var& x, const Var& y) { return sum(square(x - y)); },
      [](const Var& x, const Var& y) { return x / max(abs(y)); },
  };
  const Arrays v = two_vectors(1000);
  std::vector<double> times;
  for (const Body& body : bodies) {
    const std::int64_t compilations = sx::counters().compilations;
    const auto start = bench::Clock::now();
    const Var x = sx::vector<float>("x"), y = sx::vector<float>("y");
    sx::function({x, y}, body(x, y))(v[0], v[1]).to_vector<float>();
    times.push_back(bench::seconds_since(start));
    if (sx::counters().compilations == compilations) {
      throw std::runtime_error("a cold function compiled nothing: is `mode` set in SYMX_FLAGS?");
    }
  }
  std::printf("cold function to first result   %9.1f ms (median of %zu; from %.1f to %.1f)\n",
              median(times) * 1e3, times.size(), std::ranges::min(times) * 1e3,
              std::ranges::max(times) * 1e3);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::fputs("usage: limits [cpu|gpu]\nThe default is the device that SYMX_FLAGS names.\n", stderr);
    return 2;
  }
  const TemporaryFolder cache;
  const sx::Flags flags("cache_dir=" + cache.path().string() +
                        (argc == 2 ? std::string(",device=") + argv[1] : ""));
  const sx::Device device = sx::current_device();
  std::printf("limits on %s\n", to_string(device).c_str());

  std::optional<BareGpu> gpu;
  if (device.is_gpu()) gpu.emplace(device.ordinal());
  report_warm_call(gpu);
  if (gpu) report_bandwidth(*gpu);
  report_cold_start();
} catch (const std::exception& error) {
  std::fprintf(stderr, "limits: %s\n", error.what());
  return 1;
}
