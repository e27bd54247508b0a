// Recognises a loop whose steps are stencils over one grid, so that a tile can take several at once.
//
// The grid is treated as a torus. That is what wrapping edges need, and other edges never read across the
// seam.
#pragma once

#include <map>

#include "codegen/kernel/edges.hpp"
#include "codegen/stages.hpp"

namespace symx {

/// How far something reaches along one axis, towards its start and towards its end.
struct Margin {
  std::int64_t before = 0;
  std::int64_t after = 0;

  void include(const Margin& other) {
    *this = {std::max(before, other.before), std::max(after, other.after)};
  }
};
using Margins = std::vector<Margin>;

struct Stencil {
  struct Stage {
    Kernel kernel;                      // a map over the grid, or one that computes scalars
    std::map<BufferId, Margins> reach;  // into each field that it reads
  };

  Shape period;                      // the extents of the grid. A field may lack a few cells at the ends.
  Box interior;                      // where no stage meets an edge
  std::map<BufferId, Shape> fields;  // the buffers that change, each packed over the grid or a scalar
  std::vector<BufferId> states;      // those of them that outlive a step
  std::vector<Stage> stages;
  std::vector<Transfer> rotation;  // as in Repeat

  /// The cells around a tile's own that it needs for so many steps.
  Margins halo(std::int64_t steps) const;
  /// The position along each axis at which a field is loaded.
  std::optional<Indices> position_of(const Expr& load) const;
  /// How far that lies from the cell being computed, the short way round, if that is the same throughout the
  /// box.
  std::optional<std::int64_t> distance(const IndexExpr& position, int axis, const Box& box) const;
};

/// For a counted loop over a grid of one or two axes.
std::optional<Stencil> find_stencil(const LoopStage& loop, std::span<const Buffer> buffers);

}  // namespace symx
