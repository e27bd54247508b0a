// Saves memory and copies, by writing values where their final place is.
#pragma once

#include <functional>
#include <map>

#include "codegen/stages.hpp"

namespace symx {

/// A buffer that is copied and never read again is written where the copy would go, if it `may_move`.
void elide_copies(std::vector<Stage>& stages, const std::function<bool(BufferId)>& may_move);

/// Of two packed buffers of one shape.
struct Overwrite {
  BufferId result;
  BufferId old;
};

/// A result takes over the old buffer if nothing reads that after the result's first write, and the kernel
/// that writes it reads each element only to compute the same element. If the old value must outlive a failed
/// check, there must be none from then on. Returns the results that did, each with its new buffer.
std::map<BufferId, BufferId> overwrite_where_safe(std::vector<Stage>& stages,
                                                  const std::vector<Overwrite>& wishes, bool outlives_faults);

}  // namespace symx
