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
constexpr std::string_view kCpuDraws =
#include "embedded/cpu_draws_prelude.inc"
    ;
constexpr std::string_view kCudaDraws =
#include "embedded/cuda_draws_prelude.inc"
    ;
constexpr std::string_view kDraws =
#include "embedded/draw_formulas.inc"
    ;

}  // namespace

std::string with_prelude(const std::string& kernels, const Target& target, OptionalHelpers used) {
  const std::string own = target.is_gpu
                              ? std::string(kCuda)
                              : fmt::format("#define VECTOR_BYTES {}\n#define HAS_LIBMVEC {:d}\n\n{}\n{}",
                                            target.vector_bytes, target.has_vector_math, kCpu, kCpuMath);
  const std::string draws =
      used.draws ? fmt::format("{}\n{}\n", target.is_gpu ? kCudaDraws : kCpuDraws, kDraws) : "";
  return fmt::format("{}\n{}\n{}\n{}// ---- Kernels ----\n{}", own, kCommon, used.per_lane ? kPerLane : "",
                     draws, kernels);
}

}  // namespace symx
