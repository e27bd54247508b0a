// The CPU as a device.
#pragma once

#include "runtime/backend.hpp"

namespace symx::cpu {

Backend& backend();
/// A ValueError if this processor lacks the level.
Target target(CpuLevel level);
/// As the cpu_level flag spells it.
inline const char* level_of(const Target& target) {
  return target.vector_bytes == 64 ? "avx512" : target.vector_bytes == 32 ? "avx2" : "baseline";
}
void precompile(const Program& program, const Target& target, const Settings& settings);

}  // namespace symx::cpu
