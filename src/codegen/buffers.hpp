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

/// A group once it is lowered: a kernel, or the steps of a library call.
struct Stage {
  std::optional<Kernel> kernel;
  std::optional<Transfer> addend;
  std::optional<LibraryCall> call;
};

/// A result takes over its variable if nothing reads that after the result's first write, and the kernel
/// that writes it reads each element only to compute the same element.
void reuse_variables(const Signature& signature, std::vector<Stage>& stages, Program& program);

}  // namespace symx
