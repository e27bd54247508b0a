// Chooses among the CPU's schedules. They compute on vectors, so a value has the same bits in a loop's body,
// in its tail and hoisted out of it. A kernel does a range of tasks, and the runtime deals those to threads.
#include "codegen/cpu/emit.hpp"

#include <algorithm>
#include <bit>

#include "codegen/cpu/sweep.hpp"
#include "core/support.hpp"

namespace symx::cpu {

std::int64_t choose_chunks(const Kernel& kernel, const Target& /*target*/) {
  if (kernel.running != Kernel::kNo) return 1;
  const std::int64_t rows = kernel.domain.count(kernel.domain.outer());
  const std::int64_t length = kernel.domain.count(kernel.domain.inner);
  // Down columns, the partial results are bounded, since the domain may dwarf every array. With no matrix to
  // stream, chunks serve only to make a few hundred tasks.
  if (!lanes_run_along_rows(kernel)) {
    const std::int64_t partials = count_matrices(kernel) > 0 ? 1 << 18 : 1 << 13;
    const std::int64_t most = std::max<std::int64_t>(1, partials / rows);
    const std::int64_t lines = std::max(std::clamp<std::int64_t>(length / 64, 32, 256), 4096 / rows);
    // A few are a power of two, so that threads get equal shares, as they do in the kernels around.
    const std::int64_t chunks = length / lines;
    return std::min<std::int64_t>(chunks < 8 ? std::bit_ceil<std::uint64_t>(chunks) : chunks, most);
  }
  // Along rows, chunks give the threads tasks, and keep each float64 total short.
  if (length <= (rows < 64 ? 1 << 15 : 1 << 20)) return 1;
  return ceil_div(length, length < (1 << 20) ? 1 << 12 : 1 << 14);
}

bool walks_in_order(const Kernel& kernel) {
  return !suits_transpose(kernel) && std::ranges::is_sorted(loop_order(kernel).outer);
}

EmittedKernel emit(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target) {
  if (suits_transpose(kernel)) return emit_transpose(kernel, buffers, target);
  if (!kernel.loops.empty()) return emit_lanes(kernel, buffers, target);
  if (plan_passes(kernel).empty()) return emit_map(kernel, buffers, target);
  return emit_reduce(kernel, buffers, target);
}

}  // namespace symx::cpu
