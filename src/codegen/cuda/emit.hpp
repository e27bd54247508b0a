// The GPU's schedules.
#pragma once

#include <span>
#include <string>

#include "codegen/kernel/printer.hpp"

namespace symx::cuda {

/// How many chunks a single-pass or running kernel's inner axes should be cut into, and 1 for none.
std::int64_t choose_chunks(const Kernel& kernel, const Target& target);
bool lanes_run_along_rows(const Kernel& kernel);
EmittedKernel emit(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);

// `emit` calls these for the kernels that need them.
EmittedKernel emit_scatter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);
EmittedKernel emit_prefix(const Kernel& kernel, std::span<const Buffer> buffers);
EmittedKernel emit_lanes(const Kernel& kernel, std::span<const Buffer> buffers);

}  // namespace symx::cuda
