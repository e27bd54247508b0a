// Puts the fixed helpers of codegen/prelude/ in front of generated kernels.
#include "codegen/prelude.hpp"

#include <fmt/core.h>

#include <sstream>
#include <string_view>

#include "core/support.hpp"
#include "graph/ir/user_code.hpp"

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
constexpr std::string_view kCpuShuffles =
#include "embedded/cpu_shuffles_prelude.inc"
    ;
constexpr std::string_view kCpuMath =
#include "embedded/cpu_math_prelude.inc"
    ;
constexpr std::string_view kCpuFunctions =
#include "embedded/cpu_functions_prelude.inc"
    ;
constexpr std::string_view kCuda =
#include "embedded/cuda_prelude.inc"
    ;
constexpr std::string_view kTiles =
#include "embedded/tiles_prelude.inc"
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

constexpr std::string_view kCpuLibm =
#include "embedded/cpu_libm_prelude.inc"
    ;
constexpr std::string_view kCudaLibm =
#include "embedded/cuda_libm_prelude.inc"
    ;
constexpr std::string_view kLibmFunctions =
#include "embedded/libm_functions.inc"
    ;
constexpr std::string_view kConstants =
#include "embedded/formula_constants.inc"
    ;

/// Undefines the macros that the code defines, and restores any of the constants among them.
std::string end_of_macros(const std::string& code) {
  std::string text;
  std::istringstream lines(code);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(0, line.find('(')));
    char mark = 0;
    std::string directive;
    std::string name;
    if (words >> mark >> directive >> name && mark == '#' && directive == "define")
      text += fmt::format("#undef {}\n", name);
  }
  return text.empty() ? text : text + std::string(kConstants);
}

/// Each has its macros and a namespace to itself, in which the names of <math.h> hide the prelude's.
std::string definitions_of(std::span<const Formula> formulas, const Target& target) {
  if (formulas.empty()) return {};
  std::string text =
      fmt::format("{}\n{}\n{}", kConstants, target.is_gpu ? kCudaLibm : kCpuLibm, kLibmFunctions);
  for (std::size_t number = 0; number < formulas.size(); ++number) {
    const auto& [code, dtype] = formulas[number];
    text += fmt::format(
        "\nnamespace libm::formula{0} {{\nusing T = {1}{2};\n{3}\n"
        "HELPER T apply({4}) {{\n  return T(\n{5}\n  );\n}}\n{6}}}\n"
        "namespace formula{0} = libm::formula{0};\n",
        number,
        is_floating(dtype) ? 'f'
        : is_signed(dtype) ? 'i'
                           : 'u',
        8 * size_bytes(dtype), code->preamble,
        join(collect(code->parameters, [](const std::string& name) { return "T " + name; })),
        code->expression, end_of_macros(code->preamble));
  }
  return text;
}

}  // namespace

std::string with_prelude(const std::string& kernels, const Target& target, OptionalHelpers used,
                         std::span<const Formula> formulas) {
  const std::string own =
      target.is_gpu ? std::string(kCuda)
                    : fmt::format("#define VECTOR_BYTES {}\n#define HAS_LIBMVEC {:d}\n\n{}\n{}\n{}\n{}",
                                  target.vector_bytes, target.has_vector_math, kCpu, kCpuShuffles, kCpuMath,
                                  kCpuFunctions);
  const std::string draws =
      used.draws ? fmt::format("{}\n{}\n", target.is_gpu ? kCudaDraws : kCpuDraws, kDraws) : "";
  return fmt::format("{}\n{}\n{}\n{}\n{}{}// ---- Kernels ----\n{}", own, kCommon,
                     used.per_lane ? kPerLane : "", used.tiles ? kTiles : "", draws,
                     definitions_of(formulas, target), kernels);
}

}  // namespace symx
