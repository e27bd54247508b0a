// Shares a long inner axis out in chunks, so that a few rows can fill the machine.
#pragma once

#include <cstdint>
#include <functional>

#include "codegen/kernel/copier.hpp"

namespace symx {

/// Makes temporary memory for `count` elements.
using NewBuffer = std::function<BufferId(DType dtype, std::int64_t count)>;

/// A region that has all the kernel's rows, and the number of chunks that it is cut into.
struct Share {
  Region region;
  std::int64_t chunks;
};

struct TwoStages {
  std::vector<Kernel> partials;  // one to a share: reduces each chunk, and stores along the inner axes
  Kernel finish;                 // combines the chunks, and does the stores of each row
};
/// The kernel must have a single pass. The partial results of a row are adjacent if `rows_apart`.
TwoStages split_into_chunks(const Kernel& kernel, const std::vector<Share>& shares, bool rows_apart,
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
