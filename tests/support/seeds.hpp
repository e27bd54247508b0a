// Runs a check for each seed that SYMX_RANDOM_SEED and SYMX_RANDOM_GRAPHS ask for.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>

namespace tests {

inline void for_each_seed(std::uint64_t usual_count, const std::function<void(std::uint64_t)>& check) {
  const auto setting = [](const char* name, std::uint64_t fallback) -> std::uint64_t {
    const char* text = std::getenv(name);
    return text == nullptr ? fallback : std::stoull(text);
  };
  const std::uint64_t first = setting("SYMX_RANDOM_SEED", 1);
  for (std::uint64_t seed = first; seed < first + setting("SYMX_RANDOM_GRAPHS", usual_count); ++seed) {
    SCOPED_TRACE("SYMX_RANDOM_SEED=" + std::to_string(seed) + " SYMX_RANDOM_GRAPHS=1");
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

}  // namespace tests
