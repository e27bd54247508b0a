// Gives memory to the nodes that are stored, and lets results overwrite variables where that is safe.
#pragma once

#include <optional>
#include <vector>

#include "codegen/kernel/kernel.hpp"
#include "codegen/program.hpp"

namespace symx {

/// Fills in the program's buffers and results. Returns the buffer of each node that has one.
std::vector<BufferId> assign_buffers(const Graph& graph, const Signature& signature, const SizedGraph& sized,
                                     const Groups& groups, Program& program);

/// A group once it is lowered: a kernel or a library call, which may work on a copy that is made first.
struct Stage {
  std::optional<Kernel> kernel;
  std::optional<Transfer> copy;
  std::optional<LibraryCall> call;

  bool can_fault() const;
};

/// A temporary that is copied and never read again is written where the copy would go.
void elide_copies(std::vector<Stage>& stages, const Program& program);

/// A result takes over its variable if nothing reads that after the result's first write, no index is checked
/// from then on, and the kernel that writes it reads each element only to compute the same element.
void reuse_variables(const Signature& signature, std::vector<Stage>& stages, Program& program);

}  // namespace symx
