// The GPU's schedules.
#pragma once

#include <span>

#include "codegen/cuda/section.hpp"
#include "codegen/kernel/copier.hpp"

namespace symx::cuda {

using Buffers = std::span<const Buffer>;

/// How many chunks a single-pass or running kernel's inner axes should be cut into, and 1 for none.
std::int64_t choose_chunks(const Kernel& kernel, const Target& target);
bool lanes_run_along_rows(const Kernel& kernel);

/// Chooses among the schedules that follow.
Section emit(const Kernel& kernel, Buffers buffers, const Target& target);

Section emit_sweep(const Kernel& kernel, Buffers buffers, const Target& target);
Section emit_scatter(const Kernel& kernel, Buffers buffers, const Target& target);
Section emit_prefix(const Kernel& kernel, Buffers buffers, const Target& target);
Section emit_lanes(const Kernel& kernel, Buffers buffers);

// Tiles in shared memory, each for the kernels that it suits.
bool suits_product(const Kernel& kernel, const Target& target);
Section emit_product(const Kernel& kernel, Buffers buffers, const Target& target);
bool suits_transpose(const Kernel& kernel, const Target& target);
Section emit_transpose(const Kernel& kernel, Buffers buffers, const Target& target);
bool suits_records(const Kernel& kernel, const Target& target);
Section emit_records(const Kernel& kernel, Buffers buffers);

// Tiles in registers, which are changes to the kernel.

/// For a stencil, or accesses that whole words would serve: the regions along the edges, and then the
/// interior, where a point is a patch of neighbours. Empty if that would not pay.
std::vector<Region> cut_into_patches(const Kernel& kernel, Buffers buffers, const Target& target);
/// A division or a root has a branch, which no load is moved ahead of, so a patch would wait for memory at
/// each of its points. These are the operands of its first dear operations, to be computed before any of
/// those. Empty if later work needs more of what was loaded: it would wait all the same, with more registers.
Exprs operands_to_gather(const Kernel& kernel, const Exprs& roots);
/// For a reduction whose rows all read the same elements, a kernel that takes several rows at once.
/// Any other stays as it is.
Kernel share_reads_among_rows(Kernel kernel, const Target& target);

}  // namespace symx::cuda
