// Sorting, and looking values up in a sorted table.
#pragma once

#include "symx/var.hpp"

namespace symx {

// Ascending and stable, with NaN last. Complex numbers go by their real parts first.
SYMX_API Var sort(In x, int axis = -1);
/// The int64 positions that the sorted elements come from.
SYMX_API Var argsort(In x, int axis = -1);

enum class Side { left, right };

/// For each value, the int64 position at which it would keep the vector `sorted` ascending: before any equal
/// entries, or after them. NaN sorts last.
SYMX_API Var searchsorted(In sorted, In values, Side side = Side::left);

/// Straight lines through the samples (`points`, `samples`), whose points ascend, and level beyond both ends.
SYMX_API Var interp(In x, In points, In samples);

}  // namespace symx
