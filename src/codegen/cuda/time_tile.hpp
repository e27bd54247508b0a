// Time tiling: a block keeps a tile of a repeated stencil's fields in shared memory for several steps. The
// tiles overlap by a halo, which goes wrong from the outside in.
#pragma once

#include "codegen/cuda/emit.hpp"
#include "codegen/loops/stencil.hpp"

namespace symx::cuda {

struct TimeTile {
  Shape patch;                   // the cells of each thread
  Shape extents;                 // the cells of each block
  std::int64_t depth;            // in steps
  std::int64_t spare_cells = 0;  // before and after each field
  int resident = 1;              // blocks on a multiprocessor

  std::int64_t cells() const;
  /// Along an axis, those cells that are still right after the last step.
  std::int64_t kept(const Margins& halo, std::size_t axis) const {
    return extents[axis] - halo[axis].before - halo[axis].after;
  }
  std::int64_t blocks(const Stencil& stencil, const Margins& halo) const;
};

/// The fields that a stage both reads and writes, each of which needs a second tile.
std::vector<BufferId> changed_in_place(const Stencil& stencil);

/// Nothing if kernels for each step would be quicker.
std::optional<TimeTile> choose_time_tile(const Stencil& stencil, Buffers buffers, const Target& target);
/// It reads the stencil's states, and leaves them in `results` as they are some steps later.
Section emit_time_tile(const Stencil& stencil, const TimeTile& tile, const std::vector<BufferId>& results,
                       Buffers buffers);

}  // namespace symx::cuda
