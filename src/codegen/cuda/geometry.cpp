// How a kernel's domain is dealt to a GPU's threads.
#include "codegen/cuda/geometry.hpp"

#include <algorithm>
#include <bit>

#include "codegen/cuda/emit.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

constexpr std::int64_t kMostUnrolledCost = 800;  // for compile time: elementary functions are inlined
constexpr int kMostKeptWords = 96;               // of a thread's 255 registers

int power_of_two_above(std::int64_t count, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 1, most))));
}

/// The widest pack whose accesses take up to 16 bytes, if any access can use it.
int choose_width(const Kernel& kernel, std::span<const Buffer> buffers, int axis, bool may_be_ragged) {
  std::vector<std::pair<const IndexExpr*, const Buffer*>> accesses;
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::kLoad && expr.operands.empty())
      accesses.emplace_back(&expr.index, &buffers[expr.source]);
  }
  for (const Store& store : kernel.stores) accesses.emplace_back(&store.address, &buffers[store.buffer]);
  int width = 16;
  for (const auto& [address, buffer] : accesses) {
    if (address->stride(axis) == 1) width = std::min(width, 16 / size_bytes(buffer->dtype));
  }
  for (; width > 1; width /= 2) {
    const bool fits = (may_be_ragged || kernel.domain.extents[axis].value() % width == 0) &&
                      width * cost_of(kernel) <= kMostUnrolledCost;
    const auto packs = [&](const auto& access) {
      return is_packable(*access.first, *access.second, axis, width);
    };
    if (fits && std::any_of(accesses.begin(), accesses.end(), packs)) break;
  }
  return width;
}

int kept_words(const Kernel& kernel) {
  int words = 0;
  for (const Pass& pass : plan_passes(kernel, 0)) {
    for (const ExprId id : pass.kept) words += size_bytes(kernel[id].dtype) > 4 ? 2 : 1;
  }
  return words;
}

/// Whether a map's arithmetic takes about as long as its memory traffic.
/// Twice the loads in flight then gain 5%.
bool is_long_and_dear(const Kernel& kernel, const Target& target) {
  const std::int64_t cost = cost_of(kernel);
  return cost >= 100 && cost <= 250 && kernel.domain.count(kernel.domain.all()) >= 16 * target.threads();
}

void deal_rows(const Kernel& kernel, Geometry& geometry, int most_packs) {
  // Rounding up to a power of two lets rows of similar length share one kernel.
  const std::int64_t length = kernel.domain.count(kernel.domain.inner);
  const int packs_in_row = power_of_two_above(ceil_div(length, geometry.width), 1 << 20);
  geometry.team = std::clamp(packs_in_row / most_packs, std::min(packs_in_row, 8), kBlock);
  geometry.packs = std::min(packs_in_row / geometry.team, most_packs);
  if (plan_passes(kernel).size() > 1) {
    // A larger team or tile is worth having if it holds the whole row. Such a team has fewer registers each.
    const int team = std::clamp(packs_in_row / (2 * most_packs), geometry.team, 1024);
    const int packs = packs_in_row / team;
    const int words = packs * geometry.width * kept_words(kernel);
    geometry.resident = packs <= 2 * most_packs && words <= kMostKeptWords / (team > 2 * kBlock ? 3 : 1);
    if (geometry.resident) std::tie(geometry.team, geometry.packs) = std::pair(team, packs);
  }
  geometry.rows_in_block = std::max(1, kBlock / geometry.team);
}

void deal_columns(const Kernel& kernel, Geometry& geometry, int most_packs) {
  const Domain& domain = kernel.domain;
  const std::int64_t columns = domain.count(domain.outer() & ~kernel.chunk_bit());
  const bool enough_alone = columns >= (1 << 17) || domain.count(domain.inner) <= kWarp;
  geometry.team_is_adjacent = false;
  geometry.rows_in_block = enough_alone ? kBlock : power_of_two_above(columns, kWarp);
  geometry.team = kBlock / geometry.rows_in_block;
  geometry.packs = most_packs;
}

/// A team ends by combining all the sums of its tile, so many sums want small teams, and hide latency as
/// threads would. With 24 sums, an eighth of the card's threads was 1.15 times faster than half of them, and
/// with 2 sums 1.3 times slower.
void deal_tiles(const Kernel& kernel, Geometry& geometry, const Target& target) {
  const Domain& domain = kernel.domain;
  const std::int64_t threads = target.threads() / (kernel.reductions.size() > 8 ? 8 : 2);
  geometry.team = domain.inner == 0
                      ? kBlock
                      : std::max(kWarp, power_of_two_above(threads / domain.count(domain.outer()), kBlock));
  geometry.rows_in_block = kBlock / geometry.team;
  geometry.packs = domain.inner == 0 ? 1 : 32;
}

}  // namespace

Geometry choose_geometry(const Kernel& kernel, const Target& target,
                         std::optional<std::span<const Buffer>> buffers) {
  Geometry geometry{.order = order_axes(kernel, 1)};
  const bool is_map = kernel.domain.inner == 0;
  const bool along_memory = is_map || geometry.order.inner_runs_along_memory;
  geometry.swept = is_map ? geometry.order.outer : geometry.order.inner;
  if (geometry.swept.empty()) return geometry;
  if (kernel.is_tiled) {
    deal_tiles(kernel, geometry, target);
    return geometry;
  }
  if (kernel.running != Kernel::kNo) {
    geometry.team = along_memory && kernel.domain.count(kernel.domain.inner) > kTinyExtent ? kWarp : 1;
    geometry.rows_in_block = kBlock / geometry.team;
    return geometry;
  }
  // With a single axis only its end can be ragged, and a guard there lets one kernel serve every length.
  const bool single_axis = std::ssize(kernel.domain.extents) - kernel.chunk_axis.has_value() == 1;
  if (buffers && along_memory)
    geometry.width = choose_width(kernel, *buffers, geometry.swept.back(), single_axis);
  geometry.ragged = single_axis && geometry.width > 1;

  const std::int64_t room = kMostUnrolledCost / (geometry.width * cost_of(kernel));
  const auto most = [&](int elements) {
    return static_cast<int>(std::bit_floor(
        static_cast<unsigned>(std::clamp<std::int64_t>(room, 1, std::max(1, elements / geometry.width)))));
  };
  if (is_map) {
    geometry.team = kBlock;
    geometry.packs = most(4) * (is_long_and_dear(kernel, target) ? 2 : 1);
  } else if (along_memory) {
    deal_rows(kernel, geometry, std::min(most(16), 8));
  } else {
    deal_columns(kernel, geometry, most(8));
  }
  return geometry;
}

bool is_packable(const IndexExpr& address, const Buffer& buffer, int axis, int width) {
  const auto keeps_alignment = [&](const IndexExpr::Term& term) {
    return (!term.atom.dividend && term.atom.axis == axis) || term.coefficient.value() % width == 0;
  };
  return buffer.aligned && address.stride(axis) == 1 && address.offset().is_multiple_of(width) &&
         std::all_of(address.terms().begin(), address.terms().end(), keeps_alignment);
}

bool lanes_run_along_rows(const Kernel& kernel) { return order_axes(kernel, 1).inner_runs_along_memory; }

std::int64_t choose_chunks(const Kernel& kernel, const Target& target) {
  // Enough blocks to fill every multiprocessor, as long as each thread still has a few dozen elements.
  const Geometry geometry = choose_geometry(kernel, target);
  const std::int64_t rows = kernel.domain.count(kernel.domain.outer());
  if (kernel.running != Kernel::kNo) {
    // Chunks cost two more launches and a second read, which only a mostly idle card repays.
    const std::int64_t chunks =
        std::min(target.threads() / kBlock * geometry.rows_in_block / rows,
                 kernel.domain.count(kernel.domain.inner) / (8 * std::int64_t{geometry.team}));
    return chunks >= 8 ? chunks : 1;
  }
  const std::int64_t blocks = ceil_div(rows, geometry.rows_in_block);
  const std::int64_t chunks =
      std::min(target.threads() / kBlock / blocks,
               kernel.domain.count(kernel.domain.inner) / (32 * std::int64_t{geometry.team}));
  return chunks >= 3 ? chunks : 1;
}

}  // namespace symx::cuda
