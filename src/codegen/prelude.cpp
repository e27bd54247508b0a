// Puts the fixed helpers of codegen/prelude/ in front of generated kernels.
#include "codegen/prelude.hpp"

#include <fmt/core.h>

#include <locale>
#include <set>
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

/// Those that follow a `#define`, whether or not the preprocessor will come to it.
std::set<std::string> macros_of(const std::string& code) {
  constexpr std::string_view kDefine = "define";
  constexpr const char* kBlanks = " \t\r\n\\";
  std::set<std::string> names;
  for (std::size_t at = code.find('#'); at != std::string::npos; at = code.find('#', at + 1)) {
    const std::size_t word = std::min(code.find_first_not_of(kBlanks, at + 1), code.size());
    if (code.compare(word, kDefine.size(), kDefine) != 0) continue;
    std::string name;
    for (std::size_t i = code.find_first_not_of(kBlanks, word + kDefine.size());
         i < code.size() && (code[i] == '_' || std::isalnum(code[i], std::locale::classic())); ++i)
      name += code[i];
    if (!name.empty() && !std::isdigit(name[0], std::locale::classic())) names.insert(name);
  }
  return names;
}

/// The definition, after which the preamble's new macros are gone and the constants are back. NVRTC's
/// pop_macro would not undefine them.
std::string with_own_macros(const std::string& definition, const std::string& preamble) {
  if (preamble.find('#') == std::string::npos) return definition;
  std::string before;
  std::string after;
  for (const std::string& name : macros_of(preamble)) {
    before += fmt::format("#ifndef {0}\n#define IS_NEW_{0}\n#endif\n", name);
    after += fmt::format("#ifdef IS_NEW_{0}\n#undef {0}\n#endif\n", name);
  }
  return fmt::format("\n{}{}{}{}", before, definition, after, kConstants);
}

/// Each has its macros and a namespace to itself, in which the names of <math.h> hide the prelude's.
std::string definitions_of(std::span<const Formula> formulas, const Target& target) {
  if (formulas.empty()) return {};
  std::string text =
      fmt::format("{}\n{}\n{}", kConstants, target.is_gpu ? kCudaLibm : kCpuLibm, kLibmFunctions);
  for (std::size_t number = 0; number < formulas.size(); ++number) {
    const auto& [code, dtype] = formulas[number];
    const std::string definition = fmt::format(
        "\nnamespace libm::formula{0} {{\nusing T = {1}{2};\n{3}\n"
        "HELPER T apply({4}) {{\n  return T(\n{5}\n  );\n}}\n}}\n"
        "namespace formula{0} = libm::formula{0};\n",
        number,
        is_floating(dtype) ? 'f'
        : is_signed(dtype) ? 'i'
                           : 'u',
        8 * size_bytes(dtype), code->preamble,
        join(collect(code->parameters, [](const std::string& name) { return "T " + name; })),
        code->expression);
    text += with_own_macros(definition, code->preamble);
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
