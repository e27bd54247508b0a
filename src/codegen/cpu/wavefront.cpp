// Finds how a repeated stencil's rows depend on each other.
#include "codegen/cpu/wavefront.hpp"

#include <set>

#include "codegen/cpu/emit.hpp"
#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cpu {

std::optional<Wavefront> find_wavefront(const Stencil& stencil, std::span<const Buffer> buffers) {
  std::int64_t reach = 1;
  std::set<BufferId> arrays;
  for (const Stencil::Stage& stage : stencil.stages) {
    // Rows that are at different steps would each need their own scalars.
    if (stage.kernel.domain.extents.empty() || !walks_in_order(stage.kernel)) return std::nullopt;
    for (const auto& [id, margins] : stage.reach)
      reach = std::max({reach, margins[0].before, margins[0].after});
    for (const Access& access : accesses_of(stage.kernel)) arrays.insert(access.buffer);
  }
  std::int64_t bytes = 0;
  for (const BufferId id : arrays) bytes += buffers[id].size_bytes();
  // The rows of a line are its tasks, of which the last may be short.
  const bool is_line = stencil.period.size() == 1;
  const std::int64_t rows = is_line ? ceil_div(stencil.period[0], kMapTask) : stencil.period[0];
  return Wavefront{rows, is_line ? ceil_div(reach, kMapTask) + 1 : reach, ceil_div(bytes, rows)};
}

}  // namespace symx::cpu
