// The meaning of the flags, and which are in force.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "symx/dtype.hpp"

namespace symx {

enum class DeviceChoice { cpu, gpu, automatic };
enum class Mode { fast_run, fast_compile, reference, debug, nan_guard };
enum class Math { strict, stable, fast };  // each allows what the ones before it do
enum class OnUnusedInput { ignore, warn, raise };
enum class CpuLevel { automatic, baseline, avx2, avx512 };

struct Settings {
  static constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

  DeviceChoice device = DeviceChoice::cpu;
  int gpu_ordinal = -1;  // -1: by the rank's place on its node
  DType float_x = DType::float64;
  Mode mode = Mode::fast_run;
  Math math = Math::stable;
  bool clamp_bounds = false;
  bool nan_on_singular = false;
  bool zero_on_disconnected = false;
  std::int64_t tape_bytes = 512 << 20;
  OnUnusedInput on_unused_input = OnUnusedInput::ignore;
  bool allow_input_downcast = false;
  bool deterministic = false;
  bool profile = false;
  std::string trace;  // the file that the profile goes to at exit, if any
  bool poison = false;
  std::int64_t cache_bytes = std::int64_t{2} << 30;
  int threads = 0;        // 0: as OpenMP decides
  std::string cache_dir;  // empty: the user's cache folder
  std::string cxx;        // empty: the compiler that built symx
  CpuLevel cpu_level = CpuLevel::automatic;
  int gpu_arch = 0;  // 90 for sm_90; 0: that of the GPU
  std::int64_t max_rewrites = kUnlimited;
  std::int64_t max_fusions = kUnlimited;
  bool must_cache = false;  // no flag: the disk cache is being filled, so a failure to write it is an error
  /// No flag either: the tapes of a loop with collectives hold no more states than this.
  std::int64_t most_taped_states = kUnlimited;

  bool profiles() const { return profile || !trace.empty(); }
  bool poisons() const { return poison || mode == Mode::debug; }
  bool operator==(const Settings&) const = default;
};

/// Applies comma-separated `key=value` pairs. `source` says in errors where they came from.
Settings with_flags(Settings settings, std::string_view flags, std::string_view source);

/// The pairs of both, which must be valid.
std::string join_flags(std::string_view earlier, std::string_view later);
/// The pairs that mean the same on any machine. The others concern its programs and files.
std::string portable_flags(std::string_view flags);
/// A `key=value` for every flag that has a value.
std::vector<std::string> list_flags(const Settings& settings);

/// The innermost Flags on this thread, over SYMX_FLAGS, over the user's file.
const std::shared_ptr<const Settings>& current_settings();

}  // namespace symx
