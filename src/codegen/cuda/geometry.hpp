// How a kernel's domain is dealt to a GPU's threads.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "codegen/kernel/analysis.hpp"
#include "codegen/program.hpp"

namespace symx::cuda {

/// A team of threads sweeps some axes in tiles: the outer axes of a map, else the inner axes of one row. In a
/// tile each thread has `packs` packs of `width` neighbouring elements.
struct Geometry {
  AxisOrder order;
  std::vector<int> swept;
  int width = 1;
  int packs = 1;
  int team = 1;
  int rows_in_block = 1;
  bool team_is_adjacent = true;  // else neighbouring threads have neighbouring rows, as suits columns
  bool ragged = false;           // the last pack may be partial
  bool resident = false;         // one tile holds a row, so values stay in registers between passes

  int block() const { return team * rows_in_block; }
  int tile() const { return team * packs * width; }
};

/// Packs need the buffers' alignment, so without buffers there are none.
Geometry choose_geometry(const Kernel& kernel, const Target& target,
                         std::optional<std::span<const Buffer>> buffers = {});

/// Whether `width` neighbours along the axis are one aligned access.
bool is_packable(const IndexExpr& address, const Buffer& buffer, int axis, int width);

}  // namespace symx::cuda
