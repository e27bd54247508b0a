// Puts the fixed helpers of codegen/prelude/ in front of generated kernels.
#include "codegen/prelude.hpp"

#include <fmt/core.h>

#include <string_view>

namespace symx {
namespace {

constexpr std::string_view kCommon =
#include "embedded/common_prelude.inc"
    ;
constexpr std::string_view kPerLane =
#include "embedded/per_lane_prelude.inc"
    ;
constexpr std::string_view kCpu =
#include "embedded/cpu_prelude.inc"
    ;
constexpr std::string_view kCpuMath =
#include "embedded/cpu_math_prelude.inc"
    ;
constexpr std::string_view kCuda =
#include "embedded/cuda_prelude.inc"
    ;

}  // namespace

std::string with_prelude(const std::string& kernels, const Target& target, bool uses_per_lane_helpers) {
  const std::string own = target.is_gpu
                              ? std::string(kCuda)
                              : fmt::format("#define VECTOR_BYTES {}\n#define HAS_LIBMVEC {:d}\n\n{}\n{}",
                                            target.vector_bytes, target.has_vector_math, kCpu, kCpuMath);
  return fmt::format("{}\n{}\n{}\n// ---- Kernels ----\n{}", own, kCommon,
                     uses_per_lane_helpers ? kPerLane : "", kernels);
}

}  // namespace symx
