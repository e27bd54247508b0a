// Changes to a kernel's iteration space that keep its results.
#pragma once

#include "codegen/kernel/kernel.hpp"

namespace symx {

/// Drops the expressions that no store needs, and makes one axis of each pair that always step together, so
/// that an elementwise kernel over contiguous arrays has a single loop.
Kernel merge_axes(const Kernel& kernel);

enum class Unroll { every_one, to_share_work };
/// Replaces tiny outer axes by copies of the body, which then share whatever does not vary along them.
Kernel unroll_tiny_axes(Kernel kernel, Unroll which);

}  // namespace symx
