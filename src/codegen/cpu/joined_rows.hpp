// Finds where a stencil's rows can be taken as one long row, whose vectors run on from each into the next.
#pragma once

#include <optional>

#include "codegen/kernel/edges.hpp"

namespace symx::cpu {

/// A box in which every access straightens to `row * length + column` plus what follows from other axes. That
/// holds beyond the box's columns too, where a load that strays into the next row is in bounds and is dropped
/// by its guard. Each guard is either decided in the box, or follows the column alone.
std::optional<Box> find_joined_rows(const Kernel& kernel, int row_axis, int column_axis);

}  // namespace symx::cpu
