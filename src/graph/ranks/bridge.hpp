// What the main library exports for symx::mpi alone. The two are built together, so this is no public
// interface.
#pragma once

#include "core/ranks.hpp"
#include "symx/export.hpp"
#include "symx/var.hpp"

namespace symx::bridge {

using Group = std::shared_ptr<Ranks>;

enum class Reduction : std::uint8_t { sum, mean, max, min };

/// Along one axis of a Cartesian communicator.
struct Neighbours {
  int before;
  int after;
};

// symx/mpi.hpp says what these do.
SYMX_API Var all_reduce(const Group& ranks, In x, Reduction reduction);
SYMX_API Var broadcast(const Group& ranks, In x, int root);
SYMX_API Var all_gather(const Group& ranks, In block, const std::optional<Var>& rows);
SYMX_API Var reduce_scatter(const Group& ranks, In x);
SYMX_API Var shift(const Group& ranks, In x, Neighbours neighbours);
SYMX_API Var with_halo(const Group& ranks, In block, std::span<const Neighbours> axes,
                       std::span<const std::int64_t> widths, const Var& outside);

SYMX_API void set_place_on_node(int place, int count);

}  // namespace symx::bridge
