// The meaning of the flags, and which are in force.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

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
  int gpu_ordinal = 0;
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
  int threads = 0;        // 0: as OpenMP decides
  std::string cache_dir;  // empty: the user's cache folder
  std::string cxx;        // empty: the compiler that built symx
  CpuLevel cpu_level = CpuLevel::automatic;
  std::int64_t max_rewrites = kUnlimited;
  std::int64_t max_fusions = kUnlimited;

  bool operator==(const Settings&) const = default;
};

/// Applies comma-separated `key=value` pairs. `source` says in errors where they came from.
Settings with_flags(Settings settings, std::string_view flags, std::string_view source);

/// The innermost Flags on this thread, over SYMX_FLAGS, over the user's file.
const std::shared_ptr<const Settings>& current_settings();

}  // namespace symx
