// Turns generated CUDA into a binary, through the disk cache.
#include "runtime/cuda/nvrtc.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <sstream>
#include <tuple>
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
  Library library{kNvrtc};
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
};

/// What a cache key needs to know of NVRTC.
class Release {
 public:
  /// Its version, and then the architectures that it knows.
  static std::optional<std::string> of_this_machine() {
    if (!can_compile()) return std::nullopt;
    const Nvrtc& nvrtc = immortal<Nvrtc>();
    int count = 0;
    nvrtc.architecture_count(&count);
    std::vector<int> numbers(2 + count);
    std::tie(numbers[0], numbers[1]) = nvrtc.release();
    nvrtc.architectures(numbers.data() + 2);
    return join(collect(numbers, [](int number) { return std::to_string(number); }), " ");
  }

  explicit Release(const std::string& text) {
    std::istringstream words(text);
    words >> version_.first >> version_.second;
    for (int architecture = 0; words >> architecture;) architectures_.push_back(architecture);
  }

  std::pair<int, int> version() const { return version_; }

  /// The newest that is no newer than the GPU, or 0.
  int architecture_for(int compute_capability) const {
    int best = 0;
    for (const int known : architectures_) best = known <= compute_capability ? std::max(best, known) : best;
    return best;
  }

 private:
  std::pair<int, int> version_;
  std::vector<int> architectures_;
};

struct Request {
  const std::string& source;
  std::vector<std::string> options;
  std::vector<std::string> names{};
  bool is_cached = true;
  bool is_generated = false;
};

/// A line for the symbol of each name, and then the binary.
std::string run(const Nvrtc& nvrtc, const Request& request, bool native) {
  Handle program = nullptr;
  int status = nvrtc.create(&program, request.source.c_str(), "kernels.cu", 0, nullptr, nullptr);
  if (status != 0) fail<CompileError>("NVRTC cannot start: {}.", nvrtc.error_string(status));
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, nvrtc.destroy);
  for (const std::string& name : request.names) nvrtc.add_name(program, name.c_str());
  // The Toolkit's headers go with its version, so where they lie is no part of the key.
  std::vector<std::string> options = request.options;
  if (!request.is_generated) {
    for (const std::string& folder : header_folders()) options.push_back("-I" + folder);
  }
  // Its own cache would keep a second copy outside `cache_dir`, and start the driver, which a forked child
  // then cannot use.
  if (nvrtc.release() >= std::pair(12, 9)) options.emplace_back("--no-cache");
  const auto words = collect(options, [](const std::string& option) { return option.c_str(); });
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

std::string through_cache(const Request& given, int compute_capability, const Settings& settings) {
  const DiskCache cache(settings);
  const std::optional<std::string> present = Release::of_this_machine();
  for (const std::string& text : cache.compilers("nvrtc", present)) {
    const Release release(text);
    const int architecture = release.architecture_for(compute_capability);
    const bool native = architecture == compute_capability;
    Request request = given;
    request.options.insert(request.options.begin(),
                           fmt::format("-arch={}_{}", native ? "sm" : "compute", architecture));
    if (request.is_generated && release.version() >= std::pair(12, 4))
      request.options.emplace_back("--minimal");
    const auto [major, minor] = release.version();
    const std::string name = cache_key({request.source, join(request.options), join(request.names),
                                        fmt::format("{}.{}", major, minor)}) +
                             ".cubin";
    if (std::optional<std::string> cached = request.is_cached ? cache.read(name) : std::nullopt)
      return *cached;
    if (!present) continue;
    if (architecture == 0)
      fail<DeviceError>("this NVRTC is too new for a GPU of sm_{}. Install an older CUDA Toolkit.",
                        compute_capability);
    std::string entry = run(immortal<Nvrtc>(), request, native);
    if (request.is_cached) cache.write(name, entry);
    return entry;
  }
  fail<DeviceError>(
      "NVRTC (libnvrtc.so.13 or .12) was not found, and {}. Or install the CUDA Toolkit, or put its "
      "libraries in LD_LIBRARY_PATH.",
      cache.describe_miss(fmt::format("gpu_arch=sm_{}", compute_capability)));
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
  return through_cache({.source = source,
                        .options = {"-std=c++17", "--fmad=false", "-default-device", "-w"},
                        .is_generated = true},
                       compute_capability, settings);
}

NamedBinary compile_for_user(const std::string& source, const std::vector<std::string>& names,
                             const std::vector<std::string>& options, int compute_capability,
                             const Settings& settings) {
  NamedBinary result{through_cache({source, concatenated(options, std::array{"-default-device"}), names,
                                    !reads_own_headers(source, options)},
                                   compute_capability, settings)};
  while (result.symbols.size() < names.size()) {
    result.symbols.push_back(result.binary.substr(0, result.binary.find('\n')));
    result.binary.erase(0, result.symbols.back().size() + 1);
  }
  return result;
}

std::string nvrtc_version() {
  const auto [major, minor] = immortal<Nvrtc>().release();
  return fmt::format("{}.{}", major, minor);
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
