// Reports on this machine, and looks after the kernel cache.
#include "symx/system.hpp"

#include <cblas.h>
#include <dlfcn.h>

#include "core/support.hpp"
#include "runtime/cpu/backend.hpp"
#include "runtime/cpu/compiler.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/kernel_cache.hpp"

namespace symx {
namespace {

namespace fs = std::filesystem;

class Report {
 public:
  void heading(std::string_view title) { text_ += fmt::format("\n{}\n", title); }
  void item(std::string_view text) { text_ += fmt::format("  {}\n", text); }
  void line(std::string_view key, std::string_view value) { item(fmt::format("{:<10} {}", key, value)); }
  void missing(std::string_view key, std::string remedy) {
    line(key, "not found");
    remedies_.push_back(std::move(remedy));
  }

  std::string finish() {
    heading("To install");
    for (const std::string& remedy : remedies_) item(remedy);
    if (remedies_.empty()) item("nothing");
    return text_;
  }

 private:
  std::string text_ = "symx " SYMX_VERSION "\n";
  std::vector<std::string> remedies_;
};

std::string describe_gpu(int ordinal) {
  const cuda::Driver& driver = cuda::driver();
  std::array<char, 256> name{};
  std::size_t bytes = 0;
  driver.check(driver.name(name.data(), name.size() - 1, cuda::handle_of(ordinal)), "read the GPU's name");
  driver.check(driver.total_memory(&bytes, cuda::handle_of(ordinal)), "read the GPU's memory size");
  return fmt::format("{}, gpu_arch=sm_{}, {} MiB", name.data(), cuda::capability_of(ordinal), bytes >> 20);
}

void report_devices(Report& report, const Settings& settings) {
  report.heading("Devices");
  const int threads = cpu::thread_count(Settings::kUnlimited, Settings::kUnlimited, settings);
  report.line("cpu", fmt::format("cpu_level={}, {} threads", cpu::level_of(cpu::target(CpuLevel::automatic)),
                                 threads));
  try {
    cuda::refuse_in_forked_child();
    cuda::handle_of(0);
    for (int ordinal = 0; ordinal < gpu_count(); ++ordinal)
      report.line(to_string(Device::gpu(ordinal)), describe_gpu(ordinal));
  } catch (const DeviceError& error) {
    report.line("gpu", fmt::format("none ({})", error.what()));
  }
}

void report_libraries(Report& report) {
  report.heading("Libraries");
  report.line("BLAS", openblas_get_config());
  for (const auto& [key, file, package] : {std::array{"FFTW", "libfftw3.so.3", "libfftw3-double3"},
                                           std::array{"FFTW float", "libfftw3f.so.3", "libfftw3-single3"}}) {
    if (dlopen(file, RTLD_LAZY | RTLD_LOCAL) != nullptr)
      report.line(key, file);
    else
      report.missing(key, fmt::format("{}, for Fourier transforms on the CPU", package));
  }
  struct Optional {
    const char* key;
    cuda::LibraryName name;
    const char* purpose;
  };
  for (const auto& [key, name, purpose] :
       {Optional{"driver", cuda::kDriver, "to use a GPU"},
        {"NVRTC", cuda::kNvrtc, "for GPU kernels that are not in the cache"},
        {"cuBLAS", cuda::kCublas, "for large products and solves on a GPU"},
        {"cuSOLVER", cuda::kCusolver, "for factorisations on a GPU"},
        {"cuFFT", cuda::kCufft, "for Fourier transforms on a GPU"}}) {
    try {
      report.line(key, cuda::Library(name).path());
    } catch (const DeviceError&) {
      report.missing(key, fmt::format("{}, {}", name.description, purpose));
    }
  }
}

void report_compilers(Report& report, const Settings& settings) {
  report.heading("Compilers");
  if (const auto program = cpu::find_program(cpu::compiler_of(settings)))
    report.line("C++", program->string());
  else
    report.missing("C++", "g++ or clang++, for CPU kernels that are not in the cache");
  if (cuda::can_compile()) report.line("CUDA", "NVRTC " + cuda::nvrtc_version());
  const CacheUsage cache = cache_usage();
  report.line("cache", cache.folder.empty() ? "none can be used"
                                            : fmt::format("{}: {} entries, {} bytes", cache.folder.string(),
                                                          cache.entries, cache.bytes));
}

/// `take` says whether a file counts.
template <class F>
CacheUsage visit_cache(const F& take) {
  const DiskCache cache(*current_settings());
  CacheUsage usage{cache.folder()};
  for (const DiskCache::File& file : cache.files()) {
    if (!take(file.path)) continue;
    ++usage.entries;
    usage.bytes += file.bytes;
  }
  return usage;
}

}  // namespace

std::string system_report() {
  const Settings& settings = *current_settings();
  Report report;
  report_devices(report, settings);
  report_libraries(report);
  report_compilers(report, settings);
  report.heading("Flags");
  for (const std::string& pair : list_flags(settings)) report.item(pair);
  return report.finish();
}

CacheUsage cache_usage() {
  return visit_cache([](const fs::path& /*file*/) { return true; });
}

CacheUsage clear_cache() {
  return visit_cache([](const fs::path& file) {
    std::error_code error;
    const bool removed = fs::remove(file, error);
    if (error) fail<IoError>("cannot remove '{}': {}.", file.string(), error.message());
    return removed;
  });
}

}  // namespace symx
