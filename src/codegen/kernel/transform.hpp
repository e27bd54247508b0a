// Changes to a kernel's iteration space that keep its results.
#pragma once

#include <cstdint>
#include <functional>

#include "codegen/kernel/kernel.hpp"

namespace symx {

/// Drops the expressions that no store needs, and makes one axis of each pair that always step together, so
/// that an elementwise kernel over contiguous arrays has a single loop.
Kernel merge_axes(const Kernel& kernel);

/// Replaces tiny outer axes by copies of the body, which then share whatever does not vary along them.
Kernel unroll_tiny_axes(Kernel kernel, const Target& target);

/// Makes temporary memory for `count` elements.
using NewBuffer = std::function<BufferId(DType dtype, std::int64_t count)>;

struct TwoStages {
  Kernel partial;  // reduces each chunk, and does the stores along the inner axes
  Kernel finish;   // combines the chunks, and does the stores of each row
};
/// The kernel must have a single pass. The partial results of a row are adjacent if `rows_apart`.
TwoStages split_into_chunks(const Kernel& kernel, std::int64_t chunks, bool rows_apart,
                            const NewBuffer& new_buffer);

struct ThreeStages {
  Kernel totals;   // of each chunk
  Kernel carries;  // their running totals
  Kernel finish;   // each chunk again, on from the carry before it
};
/// The same for a running kernel.
ThreeStages split_running(const Kernel& kernel, std::int64_t chunks, bool rows_apart,
                          const NewBuffer& new_buffer);

}  // namespace symx
