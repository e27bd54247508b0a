// Gives each thread several points of a kernel, so that they share their loads and what follows from those.
#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "codegen/cuda/emit.hpp"
#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

// For compile time and registers, in additions. A patch shares most of its cheap work, but seldom its dear
// work.
constexpr std::int64_t kMostPatchCost = 10000;
constexpr std::int64_t kMostDearCost = 1000;
constexpr std::int64_t kShortestSide = 16;
constexpr std::int64_t kLongestStride = 4;

bool is_dear(const Expr& expr) {
  return expr.kind == Expr::kApply && expr.axes != 0 && info(expr.op).cost > 4;
}

std::int64_t dear_cost_of(const Kernel& kernel) {
  std::int64_t cost = 0;
  for (const Expr& expr : kernel.exprs) {
    if (is_dear(expr)) cost += info(expr.op).cost;
  }
  return cost;
}

bool has_neighbours(const std::vector<Access>& accesses) {
  std::map<std::tuple<BufferId, bool, std::vector<IndexExpr::Term>>, int> counts;
  return std::any_of(accesses.begin(), accesses.end(), [&](const Access& access) {
    return access.address.axes() != 0 &&
           ++counts[{access.buffer, access.is_store, access.address.terms()}] > 1;
  });
}

/// Whether no access can meet the edges of two axes at once.
bool is_star(const Kernel& kernel) {
  return std::ranges::all_of(accesses_of(kernel), [](const Access& access) {
    const auto is_bent = [](const IndexExpr::Term& term) { return term.atom.dividend != nullptr; };
    return std::ranges::count_if(access.address.terms(), is_bent) <= 1;
  });
}

enum class Form : std::uint8_t { row, rows, brick, column };

/// A column through the planes keeps their guards, and shares them. Cutting their edges off instead takes a
/// star 1.1 to 1.4 times as long, but a stencil with many reads across the corners is quicker without guards.
Form choose_form(const Kernel& kernel, const Box& box, const std::vector<int>& axes, std::int64_t width) {
  constexpr std::size_t kMostGuarded = 12;
  const auto is_long = [&](int from_end) {
    return std::ssize(axes) >= from_end && box[axes.end()[-from_end]].size() >= kShortestSide;
  };
  if (is_long(3)) {
    const int planes = axes.end()[-3];
    const bool crosses_planes = box[planes] != whole_box(kernel.domain)[planes];
    if (crosses_planes && is_star(kernel)) return Form::column;
    if (crosses_planes && accesses_of(kernel).size() > kMostGuarded) return Form::brick;
    if (width == 1) return Form::column;
  }
  return is_long(2) ? Form::rows : Form::row;
}

/// How many points along the axis make up accesses of 16 bytes, or of as many as the rows are aligned to. 0
/// if some access strides across memory.
int choose_width(const std::vector<Access>& accesses, Buffers buffers, int axis) {
  std::int64_t width = 8;
  for (const Access& access : accesses) {
    const std::int64_t stride = std::abs(access.address.local_stride(axis).value());
    if (stride > kLongestStride) return 0;
    if (stride == 0) continue;
    std::int64_t elements = buffers[access.buffer].aligned ? 16 / size_bytes(access.dtype) : 1;
    for (const auto& [atom, coefficient] : access.address.terms()) {
      if (atom.dividend || atom.axis != axis) elements = std::gcd(elements, coefficient.value());
    }
    width = std::min(width, elements / std::gcd(elements, stride));
  }
  return static_cast<int>(width);
}

/// A region with these extents along its axes, as yet without copies.
Region tiled_region(const Domain& domain, const Shape& extents) {
  Region region{.domain = domain, .is_tiled = true};
  for (int axis = 0; axis < std::ssize(extents); ++axis)
    region.domain.extents[axis] = planned(PlannedSize::extent, extents[axis], axis);
  return region;
}

/// The points outside the box along this axis, and inside it along those before.
Region edge_region(const Domain& domain, const Box& box, int axis) {
  Shape extents = values_of(domain.extents);
  for (int before = 0; before < axis; ++before) extents[before] = box[before].size();
  extents[axis] -= box[axis].size();
  Region region = tiled_region(domain, extents);
  Indices& indices = region.copies.emplace_back(identity_indices(region.domain.extents));
  for (int before = 0; before < axis; ++before) indices[before] = indices[before] + Size(box[before].first);
  const IndexExpr is_beyond = (indices[axis] - Size(box[axis].first - 1)).clamped(2);
  indices[axis] = indices[axis] + is_beyond * planned(PlannedSize::gap, box[axis].size());
  return region;
}

Region interior_region(const Domain& domain, const Box& box, const Shape& patch) {
  Shape extents = patch;
  for (std::size_t axis = 0; axis < box.size(); ++axis) extents[axis] = box[axis].size() / patch[axis];
  Region region = tiled_region(domain, extents);
  region.box = box;
  region.copies = {identity_indices(region.domain.extents)};
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    for (const Indices& corner : std::exchange(region.copies, {})) {
      for (std::int64_t k = 0; k < patch[axis]; ++k)
        region.copies.emplace_back(corner)[axis] = corner[axis] * patch[axis] + Size(box[axis].first + k);
    }
  }
  return region;
}

}  // namespace

Exprs operands_to_gather(const Kernel& kernel, const Exprs& roots) {
  std::set<ExprId> loaded;  // what follows from loads by cheap work alone
  std::set<ExprId> late;    // what follows from a dear operation
  Exprs gathered;
  for (const ExprId id : needed_by(kernel, roots)) {
    const Expr& expr = kernel[id];
    const auto uses = [&](const std::set<ExprId>& some) {
      return std::ranges::any_of(expr.operands, [&](ExprId operand) { return some.contains(operand); });
    };
    if (uses(late)) {
      if (uses(loaded)) return {};
      late.insert(id);
    } else if (is_dear(expr)) {
      gathered.insert(gathered.end(), expr.operands.begin(), expr.operands.end());
      late.insert(id);
    } else if (uses(loaded) || (expr.kind == Expr::kLoad && expr.axes != 0)) {
      loaded.insert(id);
    }
  }
  return gathered;
}

std::vector<Region> cut_into_patches(const Kernel& kernel, Buffers buffers, const Target& target) {
  const Domain& domain = kernel.domain;
  const bool is_map = domain.inner == 0;
  // So many points to a thread still leave each multiprocessor a block.
  const std::int64_t room = domain.count(domain.all()) / (std::int64_t{target.multiprocessors} * kBlock);
  if (room < 1 || kernel.scatter || kernel.running != Kernel::kNo ||
      (!is_map && (domain.outer() != 0 || plan_passes(kernel).size() > 1)))
    return {};
  Box box = interior_of(kernel);
  const bool has_edges = box != whole_box(domain);
  if (!has_edges && !has_neighbours(accesses_of(kernel))) return {};

  const Kernel straight = rebuild(kernel, {domain, whole_region(domain).copies, box});
  const AxisOrder order = order_axes(straight, 1);
  const std::vector<int>& axes = is_map ? order.outer : order.inner;
  // Even a plain map gives a thread four points.
  const std::int64_t most = std::min({std::max<std::int64_t>(room, 4), kMostPatchCost / cost_of(straight),
                                      kMostDearCost / (1 + dear_cost_of(straight))});
  const auto fitting = [&](std::int64_t wanted, std::int64_t beside) {
    return std::min<std::int64_t>(wanted,
                                  std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most / beside, 1)));
  };
  Shape patch(std::vector<std::int64_t>(box.size(), 1));
  const std::int64_t width = patch[axes.back()] =
      fitting(choose_width(accesses_of(straight), buffers, axes.back()), 1);
  if (width == 0 || box[axes.back()].size() < 2 * kShortestSide) return {};
  switch (choose_form(kernel, box, axes, width)) {
    case Form::row: break;
    case Form::rows: patch[axes.end()[-2]] = fitting(4, width); break;
    case Form::brick:
      patch[axes.end()[-3]] = fitting(4, width);
      patch[axes.end()[-2]] = fitting(2, width * patch[axes.end()[-3]]);
      break;
    case Form::column: {
      // Dear operations run one after another, so they need more threads to hide behind.
      const std::int64_t points = width == 1 && dear_cost_of(straight) > 0 ? 4 : 8;
      patch[axes.end()[-3]] = fitting(std::max<std::int64_t>(points / width, 2), width);
      for (const int axis : std::span(axes).last(2)) box[axis] = whole_box(domain)[axis];
    }
  }
  if (std::any_of(box.begin(), box.end(), [](const Span& span) { return span.size() < 2; })) return {};

  box[axes.back()].first = round_up(box[axes.back()].first, width);
  std::vector<Region> regions;
  for (int axis = 0; axis < std::ssize(box); ++axis) {
    box[axis].end -= box[axis].size() % patch[axis];
    if (box[axis].size() < domain.extents[axis].value()) regions.push_back(edge_region(domain, box, axis));
  }
  regions.push_back(interior_region(domain, box, patch));
  return regions;
}

Kernel share_reads_among_rows(Kernel kernel, const Target& target) {
  constexpr std::int64_t kShortestRow = 512;
  constexpr std::int64_t kMostCost = 400;
  constexpr std::int64_t kMostStateWords = 24;
  constexpr std::int64_t kMostRows = 8;
  const Domain& domain = kernel.domain;
  if (kernel.running != Kernel::kNo || domain.count(domain.inner) < kShortestRow ||
      row_stores(kernel).size() < kernel.stores.size())
    return kernel;
  AxisSet unread = domain.outer();
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::kLoad && kernel.is_inner(expr.axes)) unread &= ~expr.axes;
  }
  if (unread == 0) return kernel;
  const int axis = domain.longest_in(unread);

  std::int64_t state_words = 0;
  for (const Reduction& reduction : kernel.reductions) {
    for (const ExprId input : reduction.inputs) state_words += ceil_div(size_bytes(kernel[input].dtype), 4);
  }
  const Size extent = domain.extents[axis];
  const std::int64_t pairs = domain.count(domain.all());
  const std::int64_t most = std::min({kMostRows, extent.value() / 4, kMostCost / cost_of(kernel),
                                      kMostStateWords / state_words, pairs / (16 * target.threads())});
  if (most < 2) return kernel;
  const auto rows = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(most));
  Region region{.domain = domain, .is_tiled = true};
  region.domain.extents[axis] = planned(PlannedSize::extent, ceil_div(extent.value(), rows));
  // The last tile may take the last row again.
  for (std::int64_t k = 0; k < rows; ++k) {
    IndexExpr& row = region.copies.emplace_back(identity_indices(region.domain.extents))[axis];
    row = (row * rows + Size(k)).clamped(extent);
  }
  return rebuild(kernel, region);
}

}  // namespace symx::cuda
