// Chooses the shape and the depth of a time tile.
#include <algorithm>

#include "codegen/cuda/time_tile.hpp"
#include "codegen/kernel/analysis.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

// In additions.
constexpr double kByteCost = 8;
constexpr double kLaunchCost = 3e5;  // for each multiprocessor
constexpr double kSharedAccessCost = 2;
constexpr std::int64_t kMostPatchCost = 2000;  // for compile time

constexpr std::int64_t kDeepest = 64;
/// A third block leaves each too few registers for its patch: a five-point stencil ran 12% slower.
constexpr std::int64_t kMostResident = 2;

/// For each cell.
struct Costs {
  Costs(const Stencil& stencil, Buffers buffers) {
    const auto bytes_of = [&](BufferId id) {
      return stencil.fields.contains(id) && stencil.fields.at(id).empty() ? 0 : size_bytes(buffers[id].dtype);
    };
    for (const auto& [id, shape] : stencil.fields) shared_bytes += bytes_of(id);
    for (const BufferId id : changed_in_place(stencil)) shared_bytes += bytes_of(id);
    for (const BufferId id : stencil.states) state_bytes += 2 * bytes_of(id);
    for (const Stencil::Stage& stage : stencil.stages) {
      const Kernel& kernel = stage.kernel;
      const Kernel straight =
          rebuild(kernel, {kernel.domain, whole_region(kernel.domain).copies, stencil.interior});
      std::map<BufferId, int> touched;
      for (const Access& access : accesses_of(straight))
        touched[access.buffer] = access.address.axes() == 0 ? 0 : bytes_of(access.buffer);
      for (const auto& [id, bytes] : touched) step_bytes += bytes;
      for (const ExprId id : needed_by(straight, values_of(straight.stores))) {
        const Expr& expr = straight[id];
        if (expr.axes != 0) work += expr.kind == Expr::kApply ? info(expr.op).cost : 1;
      }
    }
  }

  int shared_bytes = 0;
  int state_bytes = 0;  // in and out of a tile
  int step_bytes = 0;   // of a step that is not tiled
  std::int64_t work = 1;
};

}  // namespace

std::int64_t TimeTile::cells() const { return element_count(extents); }

std::int64_t TimeTile::blocks(const Stencil& stencil, const Margins& halo) const {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    count *= ceil_div(stencil.period[axis], kept(halo, axis));
  return count;
}

std::vector<BufferId> changed_in_place(const Stencil& stencil) {
  std::vector<BufferId> changed;
  for (const Stencil::Stage& stage : stencil.stages) {
    for (const Store& store : stage.kernel.stores) {
      if (stage.reach.contains(store.buffer) && !contains(changed, store.buffer))
        changed.push_back(store.buffer);
    }
  }
  return changed;
}

std::optional<TimeTile> choose_time_tile(const Stencil& stencil, Buffers buffers, const Target& target) {
  const Costs costs(stencil, buffers);
  const bool is_line = stencil.period.size() == 1;
  const Shape threads = is_line ? Shape{kBlock} : Shape{kBlock / kWarp, kWarp};
  const std::vector<Shape> patches =
      is_line ? std::vector<Shape>{{16}, {4}, {1}} : std::vector<Shape>{{8, 4}, {8, 2}, {4, 2}, {4, 1}};
  const double launch = kLaunchCost * target.multiprocessors;
  const auto work = static_cast<double>(costs.work);

  std::optional<TimeTile> best;
  double least =
      static_cast<double>(element_count(stencil.period)) * std::max(work, kByteCost * costs.step_bytes) +
      launch * static_cast<double>(stencil.stages.size());
  std::vector<Margins> halos;
  for (std::int64_t depth = 0; depth <= kDeepest; ++depth) halos.push_back(stencil.halo(depth));
  for (const Shape& patch : patches) {
    TimeTile tile{patch, patch, 0};
    for (std::size_t axis = 0; axis < patch.size(); ++axis) tile.extents[axis] *= threads[axis];
    for (const Stencil::Stage& stage : is_line ? std::span<const Stencil::Stage>() : stencil.stages) {
      for (const auto& [id, reach] : stage.reach)
        tile.spare_cells =
            std::max(tile.spare_cells, std::max(reach[0].before, reach[0].after) * tile.extents[1]);
    }
    // Blocks that share a multiprocessor hide each other's loads and barriers.
    const std::int64_t resident =
        target.shared_bytes / ((tile.cells() + 2 * tile.spare_cells) * costs.shared_bytes);
    tile.resident =
        static_cast<int>(std::min({resident, kMostResident, std::int64_t{target.resident_threads / kBlock}}));
    if (resident < 1 || (element_count(patch) * costs.work > kMostPatchCost && patch != patches.back()) ||
        !std::equal(tile.extents.begin(), tile.extents.end(), stencil.period.begin(), std::less_equal()))
      continue;
    // A small patch shares fewer of its loads.
    const double step = work + kSharedAccessCost * (1 + 8.0 / static_cast<double>(element_count(patch)));
    for (tile.depth = 2; tile.depth <= kDeepest; ++tile.depth) {
      const Margins& halo = halos[tile.depth];
      if (std::min(tile.kept(halo, 0), tile.kept(halo, halo.size() - 1)) < 1) break;
      const auto depth = static_cast<double>(tile.depth);
      const auto cells = static_cast<double>(
          std::max<std::int64_t>(tile.blocks(stencil, halo), 2 * target.multiprocessors) * tile.cells());
      const double cost = (cells * (step * depth + kByteCost * costs.state_bytes) *
                               (1 + 1.0 / static_cast<double>(tile.resident * tile.resident)) +
                           launch) /
                          depth;
      if (cost < least) std::tie(best, least) = std::pair(tile, cost);
    }
  }
  return best;
}

}  // namespace symx::cuda
