// The CPU's schedules.
#pragma once

#include <span>
#include <string>

#include "codegen/kernel/printer.hpp"

namespace symx::cpu {

inline constexpr std::int64_t kMapTask = 2048;  // elements

/// How many chunks a single-pass kernel's inner axes should be cut into, and 1 for none. It never depends
/// on the number of threads, so neither do the results.
std::int64_t choose_chunks(const Kernel& kernel, const Target& target);
bool lanes_run_along_rows(const Kernel& kernel);
EmittedKernel emit(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);

/// Whether the tasks of a map follow its axes in row-major order.
bool walks_in_order(const Kernel& kernel);

// `emit` chooses among these.
bool suits_transpose(const Kernel& kernel);
EmittedKernel emit_transpose(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);
EmittedKernel emit_lanes(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);
EmittedKernel emit_map(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);
EmittedKernel emit_reduce(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);

}  // namespace symx::cpu
