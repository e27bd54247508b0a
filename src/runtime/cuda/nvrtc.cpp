// Turns generated CUDA into a binary, through the disk cache.
#include "runtime/cuda/nvrtc.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "core/counters.hpp"
#include "core/error.hpp"
#include "core/support.hpp"
#include "runtime/cuda/library.hpp"
#include "runtime/kernel_cache.hpp"

namespace symx::cuda {
namespace {

struct OpaqueProgram;
using Handle = OpaqueProgram*;

struct Nvrtc {
  Library library{"NVRTC, from the CUDA Toolkit", {"libnvrtc.so.13", "libnvrtc.so.12"}};
  int (*version)(int*, int*) = library["nvrtcVersion"];
  const char* (*error_string)(int) = library["nvrtcGetErrorString"];
  int (*architecture_count)(int*) = library["nvrtcGetNumSupportedArchs"];
  int (*architectures)(int*) = library["nvrtcGetSupportedArchs"];
  int (*create)(Handle*, const char*, const char*, int, const char* const*,
                const char* const*) = library["nvrtcCreateProgram"];
  int (*destroy)(Handle*) = library["nvrtcDestroyProgram"];
  int (*compile)(Handle, int, const char* const*) = library["nvrtcCompileProgram"];

  /// "ProgramLog", "CUBIN" or "PTX".
  std::string fetch(Handle program, const std::string& what) const {
    int (*size_of)(Handle, std::size_t*) = library["nvrtcGet" + what + "Size"];
    int (*copy)(Handle, char*) = library["nvrtcGet" + what];
    std::size_t size = 0;
    size_of(program, &size);
    std::string text(size, '\0');
    copy(program, text.data());
    return text;
  }

  /// The newest that is no newer than the GPU.
  int architecture_for(int compute_capability) const {
    int count = 0;
    architecture_count(&count);
    std::vector<int> known(count);
    architectures(known.data());
    std::erase_if(known, [&](int architecture) { return architecture > compute_capability; });
    if (known.empty())
      fail<DeviceError>("this NVRTC is too new for a GPU of sm_{}. Install an older CUDA Toolkit.",
                        compute_capability);
    return *std::max_element(known.begin(), known.end());
  }
};

std::string run(const Nvrtc& nvrtc, const std::string& source, const std::vector<std::string>& options,
                bool native) {
  Handle program = nullptr;
  int status = nvrtc.create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr);
  if (status != 0) fail<CompileError>("NVRTC cannot start: {}.", nvrtc.error_string(status));
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, nvrtc.destroy);
  const auto words = collect(options, [](const std::string& option) { return option.c_str(); });
  status = nvrtc.compile(program, static_cast<int>(words.size()), words.data());
  ++totals.compilations;
  if (status != 0) {
    fail<CompileError>("NVRTC failed on generated code: {}. Its log:\n{}", nvrtc.error_string(status),
                       nvrtc.fetch(program, "ProgramLog").c_str());
  }
  return nvrtc.fetch(program, native ? "CUBIN" : "PTX");
}

}  // namespace

std::string compile(const std::string& source, int compute_capability, const Settings& settings) {
  const Nvrtc& nvrtc = immortal<Nvrtc>();
  std::pair<int, int> version;
  nvrtc.version(&version.first, &version.second);
  const int architecture = nvrtc.architecture_for(compute_capability);
  const bool native = architecture == compute_capability;
  // FMAs are placed already.
  std::vector<std::string> options{fmt::format("-arch={}_{}", native ? "sm" : "compute", architecture),
                                   "-std=c++17", "--fmad=false", "-default-device", "-w"};
  if (version >= std::pair(12, 4)) options.emplace_back("--minimal");

  const DiskCache cache(settings);
  const std::string name =
      cache_key({source, join(options), fmt::format("{}.{}", version.first, version.second)}) + ".cubin";
  if (std::optional<std::string> cached = cache.read(name)) return *cached;
  std::string binary = run(nvrtc, source, options, native);
  cache.write(name, binary);
  return binary;
}

bool can_compile() {
  try {
    immortal<Nvrtc>();
    return true;
  } catch (const DeviceError&) {
    return false;
  }
}

}  // namespace symx::cuda
