// Collectives as operations of a graph. Link with symx::mpi; symx.hpp does not include this.
//
// Every rank builds the same collectives, and calls a function that has any at the same point of its program.
// A derivative is that of the sum of all the ranks' costs, with respect to this rank's variables. So give
// each rank its own share of the cost, and divide by `size()` a term that they all have, such as an
// all_reduce.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "symx/export.hpp"
#include "symx/shape.hpp"
#include "symx/var.hpp"

namespace symx::mpi {

namespace detail {
struct State;
struct Access;
}  // namespace detail

/// How arrays on GPUs travel. `automatic` is NCCL if every rank has it and a GPU to itself, and else
/// `staged`, which is through pinned host memory.
enum class GpuRoute : std::uint8_t { automatic, staged, nccl };

struct Block {
  std::int64_t start;
  std::int64_t count;
};

/// This rank's running totals.
struct Traffic {
  std::int64_t messages;       // collectives, and what is sent to a neighbour
  std::int64_t nccl_messages;  // among those
  std::int64_t agreements;     // the small all-reduces by which the ranks keep in step
};

/// Copying one copies the handle.
class SYMX_API Communicator {
 public:
  /// All its ranks must call this, after MPI_Init. symx works on a duplicate, so its messages never meet
  /// yours.
  explicit Communicator(MPI_Comm communicator, GpuRoute route = GpuRoute::automatic);
  Communicator(const Communicator&) = default;
  Communicator& operator=(const Communicator&) = default;
  ~Communicator() = default;

  int rank() const;
  int size() const;
  /// This rank's part of an extent. The first `extent % size()` blocks are one longer than the rest.
  Block block(std::int64_t extent) const;
  /// The same among the ranks along one axis of a Cartesian communicator.
  Block block(std::int64_t extent, int axis) const;
  Traffic traffic() const;

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::State> state_;
};

/// These give the dtypes that `sum`, `mean`, `max` and `min` do, and treat NaN and ties as those do.
enum class Reduction : std::uint8_t { sum, mean, max, min };

// x has one dtype and shape on every rank.
/// Combines the ranks' arrays element by element.
SYMX_API Var all_reduce(const Communicator& ranks, In x, Reduction reduction = Reduction::sum);
/// The root's x.
SYMX_API Var broadcast(const Communicator& ranks, In x, int root = 0);
/// The ranks' arrays, joined along their first axis.
SYMX_API Var all_gather(const Communicator& ranks, In x);
/// This rank's `block` of the rows of the sum.
SYMX_API Var reduce_scatter(const Communicator& ranks, In x);

/// An array of so many rows, from each rank's `block` of them.
SYMX_API Var all_gather(const Communicator& ranks, In block, In rows);

// These need a communicator from MPI_Cart_create, whose periods say which edges are periodic.
/// The x of the rank that lies `distance` before this one along an axis, or zeros if there is none.
SYMX_API Var shift(const Communicator& grid, In x, int axis, int distance = 1);
/// The block, with `width` more elements on both sides of each of the grid's axes, which are its first. They
/// are the neighbours', corners included, or `outside` beyond an edge that is not periodic. Blocks may be
/// uneven, but no narrower than the halo.
SYMX_API Var with_halo(const Communicator& grid, In block, std::int64_t width, const Var& outside = 0);
/// With a width for each of the grid's axes.
SYMX_API Var with_halos(const Communicator& grid, In block, const Shape& widths, const Var& outside = 0);

}  // namespace symx::mpi
