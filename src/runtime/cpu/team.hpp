// Runs kernels on a team of threads, which stays together for a whole loop.
#pragma once

#include "runtime/backend.hpp"

namespace symx::cpu {

/// A kernel, which does a range of its tasks.
using Entry = void (*)(const std::uint64_t* words, std::int64_t begin, std::int64_t end, std::byte* scratch);

void run_on_team(std::span<const Entry> kernels, const KernelCycle& cycle, std::byte* scratch,
                 const Settings& settings);

}  // namespace symx::cpu
