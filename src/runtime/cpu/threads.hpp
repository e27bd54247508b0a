// How many threads a piece of CPU work gets.
#pragma once

#include <cstdint>

#include "core/settings.hpp"

namespace symx::cpu {

/// At most one for each task, and one alone for little work, inside the user's own parallel region, or in a
/// forked child. `work` counts vector operations.
int thread_count(std::int64_t tasks, std::int64_t work, const Settings& settings);

}  // namespace symx::cpu
