// Turns generated CUDA into a binary, through the disk cache.
#include "runtime/cuda/nvrtc.hpp"

#include <algorithm>
#include <cstring>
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
  int (*add_name)(Handle, const char*) = library["nvrtcAddNameExpression"];
  int (*lowered_name)(Handle, const char*, const char**) = library["nvrtcGetLoweredName"];

  std::pair<int, int> release() const {
    std::pair<int, int> numbers;
    version(&numbers.first, &numbers.second);
    return numbers;
  }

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

struct Request {
  const std::string& source;
  std::vector<std::string> options;
  std::vector<std::string> names{};
  bool is_cached = true;
};

/// A line for the symbol of each name, and then the binary.
std::string run(const Nvrtc& nvrtc, const Request& request, bool native) {
  Handle program = nullptr;
  int status = nvrtc.create(&program, request.source.c_str(), "kernels.cu", 0, nullptr, nullptr);
  if (status != 0) fail<CompileError>("NVRTC cannot start: {}.", nvrtc.error_string(status));
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, nvrtc.destroy);
  for (const std::string& name : request.names) nvrtc.add_name(program, name.c_str());
  const auto words = collect(request.options, [](const std::string& option) { return option.c_str(); });
  status = nvrtc.compile(program, static_cast<int>(words.size()), words.data());
  ++totals.compilations;
  if (status != 0) {
    fail<CompileError>("NVRTC failed on {}: {}. Its log:\n{}",
                       request.names.empty() ? "generated code" : "the kernel " + request.names[0],
                       nvrtc.error_string(status), nvrtc.fetch(program, "ProgramLog").c_str());
  }
  std::string lines;
  for (const std::string& name : request.names) {
    const char* symbol = nullptr;
    if (nvrtc.lowered_name(program, name.c_str(), &symbol) != 0)
      fail<CompileError>("NVRTC finds no __global__ function {}.", request.names[0]);
    lines += std::string(symbol) + "\n";
  }
  return lines + nvrtc.fetch(program, native ? "CUBIN" : "PTX");
}

std::string through_cache(Request request, int compute_capability, const Settings& settings) {
  const Nvrtc& nvrtc = immortal<Nvrtc>();
  const int architecture = nvrtc.architecture_for(compute_capability);
  const bool native = architecture == compute_capability;
  request.options.insert(request.options.begin(),
                         fmt::format("-arch={}_{}", native ? "sm" : "compute", architecture));
  if (!request.is_cached) return run(nvrtc, request, native);
  const DiskCache cache(settings);
  const auto [major, minor] = nvrtc.release();
  const std::string name = cache_key({request.source, join(request.options), join(request.names),
                                      fmt::format("{}.{}", major, minor)}) +
                           ".cubin";
  if (std::optional<std::string> cached = cache.read(name)) return *cached;
  std::string entry = run(nvrtc, request, native);
  cache.write(name, entry);
  return entry;
}

/// Whether the source may read a file that can change without it.
bool reads_own_headers(const std::string& source, const std::vector<std::string>& options) {
  const auto names_files = [](const std::string& option) {
    return option.starts_with("-I") || option.find("-include") != std::string::npos;
  };
  for (std::size_t at = source.find("include"); at != std::string::npos;
       at = source.find("include", at + 1)) {
    const std::size_t next = source.find_first_not_of(" \t", at + std::strlen("include"));
    if (next != std::string::npos && (source[next] == '"' || source.compare(next, 2, "</") == 0)) return true;
  }
  return std::any_of(options.begin(), options.end(), names_files);
}

}  // namespace

std::string compile(const std::string& source, int compute_capability, const Settings& settings) {
  // FMAs are placed already.
  Request request{source, {"-std=c++17", "--fmad=false", "-default-device", "-w"}};
  if (immortal<Nvrtc>().release() >= std::pair(12, 4)) request.options.emplace_back("--minimal");
  return through_cache(std::move(request), compute_capability, settings);
}

NamedBinary compile_for_user(const std::string& source, const std::vector<std::string>& names,
                             const std::vector<std::string>& options, int compute_capability,
                             const Settings& settings) {
  const auto folders = collect(header_folders(), [](const std::string& folder) { return "-I" + folder; });
  NamedBinary result{through_cache({source, concatenated(options, std::array{"-default-device"}, folders),
                                    names, !reads_own_headers(source, options)},
                                   compute_capability, settings)};
  while (result.symbols.size() < names.size()) {
    result.symbols.push_back(result.binary.substr(0, result.binary.find('\n')));
    result.binary.erase(0, result.symbols.back().size() + 1);
  }
  return result;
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
