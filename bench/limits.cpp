// Measures symx against the machine's own limits: the cost of a call, bandwidth, transfers, compile time, and
// how time and memory grow with the data.
#include <symx/symx.hpp>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <stdexcept>

#include "bare_gpu.hpp"
#include "harness.hpp"
#include "stencil.hpp"

namespace sx = symx;
namespace fs = std::filesystem;
using bench::Arrays, bench::BareGpu, bench::mean_seconds, bench::median, bench::TransferRates;
using sx::Array, sx::Shape, sx::Var;

namespace {

constexpr std::int64_t kLength = 1 << 26;  // 256 MiB of floats
constexpr std::size_t kSizeBytes = kLength * sizeof(float);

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

std::span<std::byte> bytes_of(const Array& floats) {
  return std::as_writable_bytes(std::span(floats.data<float>(), floats.size()));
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
  const Array content = bench::uniform(1, 1, 2, {kLength});
  const double copy_rate = gpu.copy_bytes_per_second(bytes_of(content));

  const sx::Function axpy = make_axpy();
  const Arrays v = two_vectors(kLength);
  const auto call = [&] { axpy(2.0F, v[0], v[1]); };
  call();
  std::vector<double> times(9);
  for (double& time : times) time = mean_seconds(100, call, sx::synchronize);
  const double axpy_rate = 3.0 * kSizeBytes / median(times);

  std::printf("device-to-device copy           %9.0f GB/s\n", copy_rate / 1e9);
  std::printf("axpy on 2^26 floats             %9.0f GB/s\n", axpy_rate / 1e9);
  std::printf("axpy / copy                     %9.1f %%\n", 100 * axpy_rate / copy_rate);
}

void check_round_trip(const char* route, const Array& sent, const Array& returned) {
  if (std::memcmp(bytes_of(sent).data(), bytes_of(returned).data(), kSizeBytes) != 0) {
    throw std::runtime_error(std::string("a round trip through ") + route + " changed the contents");
  }
}

/// Each route has contents of its own, so that it cannot pass on what another left in a pooled block.
Array contents(std::uint64_t seed) { return bench::uniform(seed, 1, 2, {kLength}); }

double upload_rate(const Array& content, Array& on_device) {
  return bench::transfer_bytes_per_second(kSizeBytes, [&] {
    on_device = Array();  // back to the pool, for this upload to reuse
    on_device = content.to(sx::current_device());
    sx::synchronize();
  });
}

TransferRates plain_rates(const BareGpu& gpu) {
  const Array content = contents(2), returned = Array::zeros({kLength}, sx::DType::float32);
  const TransferRates rates = gpu.round_trip(bytes_of(content), bytes_of(returned));
  check_round_trip("the driver", content, returned);
  return rates;
}

TransferRates pageable_rates() {
  const Array content = contents(3);
  Array on_device, returned;
  const double upload = upload_rate(content, on_device);
  const double download = bench::transfer_bytes_per_second(kSizeBytes, [&] {
    returned = Array();  // back to the pool, so that this download finds its pages touched
    returned = on_device.to(sx::Device::cpu());
  });
  check_round_trip("pageable memory", content, returned);
  return {.upload = upload, .download = download};
}

TransferRates pinned_rates() {
  const Array content = Array::pinned({kLength}, sx::DType::float32);
  const Array returned = Array::pinned({kLength}, sx::DType::float32);
  std::memcpy(bytes_of(content).data(), bytes_of(contents(4)).data(), kSizeBytes);
  Array on_device;
  const double upload = upload_rate(content, on_device);

  // Array::to chooses the memory it returns, so only a function can fill an array of the caller's.
  const Var x = sx::vector<float>("x");
  const sx::Function identity = sx::function({x}, x);
  const double download = bench::transfer_bytes_per_second(kSizeBytes, [&] {
    identity.into({returned}, on_device);
    sx::synchronize();
  });
  check_round_trip("pinned memory", content, returned);
  return {.upload = upload, .download = download};
}

void report_transfers(const BareGpu& gpu) {
  const auto print = [](const char* name, const TransferRates& rates) {
    std::printf("%-32s%9.1f GB/s up %9.1f GB/s down\n", name, rates.upload / 1e9, rates.download / 1e9);
  };
  const TransferRates plain = plain_rates(gpu);
  const auto compare = [&](const char* name, const TransferRates& rates) {
    std::printf("%-32s%9.2f      up %9.2f      down\n", name, rates.upload / plain.upload,
                rates.download / plain.download);
  };
  print("256 MiB pageable, plain driver", plain);
  const TransferRates pageable = pageable_rates();
  print("256 MiB pageable, symx", pageable);
  compare("symx pageable / plain", pageable);
  const TransferRates pinned = pinned_rates();
  print("256 MiB pinned, symx", pinned);
  compare("symx pinned / plain", pinned);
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

/// Both sizes are beyond the caches, and take turns.
void report_growth(const char* name, const std::function<Var(const Var&)>& body) {
  constexpr std::int64_t kRows = 3000, kColumns = 4000;
  const Var x = sx::matrix<float>("x");
  const sx::Function f = sx::function({x}, body(x));
  const Arrays inputs = bench::units({Shape{kRows, kColumns}, Shape{10 * kRows, kColumns}});
  std::array<std::vector<double>, 2> times;
  std::array<double, 2> bytes{};
  for (int round = 0; round < 8; ++round) {
    for (std::size_t k = 0; k < 2; ++k) {
      sx::reset_peak_bytes();
      const std::int64_t before = sx::counters().bytes_in_use;
      const double seconds = mean_seconds(
          1, [&] { f(inputs[k]); }, sx::synchronize);
      if (round > 0) times[k].push_back(seconds);
      bytes[k] = static_cast<double>(sx::counters().peak_bytes - before + inputs[k].size() * 4);
    }
  }
  std::printf("ten times the data, %-12s%9.1f times the time %6.1f times the memory\n", name,
              median(times[1]) / median(times[0]), bytes[1] / bytes[0]);
}

void report_growth() {
  report_growth("exp", [](const Var& x) { return exp(x) + x; });
  report_growth("softmax", [](const Var& x) { return softmax(x); });
  report_growth("column sums", [](const Var& x) { return sum(x, 0); });
  report_growth("transpose", [](const Var& x) { return 2 * x.T(); });
  report_growth("heat", [](const Var& x) {
    return sx::repeat(20, {x}, [](const sx::Vars& s, const Var&) {
      return sx::Vars{s[0] + 0.2 * bench::laplacian(s[0])};
    })[0];
  });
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
  gpu ? report_transfers(*gpu) : report_growth();
} catch (const std::exception& error) {
  std::fprintf(stderr, "limits: %s\n", error.what());
  return 1;
}
