// Runs a check for each seed that SYMX_RANDOM_SEED and SYMX_RANDOM_GRAPHS ask for.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "runtime/cpu/threads.hpp"
#include "symx/flags.hpp"

namespace tests {

/// Even tiny arrays are shared among threads, of which the seed chooses the number unless SYMX_FLAGS is set.
inline void for_each_seed(std::uint64_t usual_count, const std::function<void(std::uint64_t)>& check) {
  const auto setting = [](const char* name, std::uint64_t fallback) -> std::uint64_t {
    const char* text = std::getenv(name);
    return text == nullptr ? fallback : std::stoull(text);
  };
  const std::uint64_t first = setting("SYMX_RANDOM_SEED", 1);
  for (std::uint64_t seed = first; seed < first + setting("SYMX_RANDOM_GRAPHS", usual_count); ++seed) {
    SCOPED_TRACE("SYMX_RANDOM_SEED=" + std::to_string(seed) + " SYMX_RANDOM_GRAPHS=1");
    const symx::cpu::PretendedProcessor small({.least_work = 1,
                                               .cache_bytes = 16 << 10 << seed % 4,
                                               .uncached_bytes = 1 << 10 << 3 * (seed % 5),
                                               .least_interleaved = seed % 7 < 3 ? 0 : 1 << 13});
    const symx::Flags threads(std::getenv("SYMX_FLAGS") != nullptr
                                  ? ""
                                  : std::array{"threads=1", "threads=2", "threads=7"}[seed / 2 % 3]);
    check(seed);
  }
}

inline bool host_has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

/// Flags for each vector width that this processor has.
inline std::vector<std::string> cpu_levels() {
  return {"cpu_level=auto", "cpu_level=baseline", host_has_avx2() ? "cpu_level=avx2" : "cpu_level=auto"};
}

}  // namespace tests
