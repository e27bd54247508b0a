// Recognises a loop whose steps are stencils over one grid.
#include "codegen/loops/stencil.hpp"

#include <algorithm>

#include "codegen/kernel/analysis.hpp"
#include "codegen/kernel/copier.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kWidestRim = 64;  // the positions along an axis that are not interior

/// A small offset is the stencil's own, and a large one follows from the grid's size.
Size as_offset(std::int64_t value, int axis) {
  return std::abs(value) <= kWidestRim / 4 ? Size(value) : planned(PlannedSize::offset, value, axis);
}

bool is_plain_map(const Stage& stage, std::span<const Buffer> buffers) {
  if (!stage.kernel || stage.copy || !stage.gates.empty() || stage.can_fault()) return false;
  const Kernel& kernel = *stage.kernel;
  const Sizes& extents = kernel.domain.extents;
  const IndexExpr packed = address_of(identity_indices(extents), row_major_strides(extents));
  const auto is_packed = [&](const Store& store) {
    const auto has_stride = [&](int axis) {
      return store.address.stride(axis).value_or(0).is(packed.stride(axis)->value());
    };
    const std::vector<int> axes = kernel.domain.axes_in(kernel.domain.all());
    return !store.offset && store.address.offset() == 0 && !is_complex(buffers[store.buffer].dtype) &&
           std::all_of(axes.begin(), axes.end(), has_stride);
  };
  return extents.size() <= 2 && kernel.domain.inner == 0 && !kernel.scatter && kernel.loops.empty() &&
         std::all_of(kernel.stores.begin(), kernel.stores.end(), is_packed);
}

class Finder {
 public:
  std::optional<Stencil> find(const LoopStage& loop, std::span<const Buffer> buffers) {
    stencil_.rotation = loop.repeat.rotation;
    for (const Stage& stage : loop.body) {
      if (!is_plain_map(stage, buffers) || !add(*stage.kernel)) return std::nullopt;
    }
    if (stencil_.period.empty() || !find_states(loop.repeat)) return std::nullopt;
    for (std::size_t axis = 0; axis < stencil_.period.size(); ++axis) {
      if (stencil_.interior[axis].size() < std::max<std::int64_t>(2, stencil_.period[axis] - kWidestRim))
        return std::nullopt;
    }
    const auto is_near = [&](Stencil::Stage& stage) { return find_reach(stage); };
    return std::all_of(stencil_.stages.begin(), stencil_.stages.end(), is_near)
               ? std::optional(std::move(stencil_))
               : std::nullopt;
  }

 private:
  bool add(const Kernel& whole) {
    const Kernel& kernel =
        stencil_.stages.emplace_back(Stencil::Stage{rebuild(whole, whole_region(whole.domain)), {}}).kernel;
    const Shape extents = values_of(kernel.domain.extents);
    for (const Store& store : kernel.stores) {
      if (stencil_.fields.try_emplace(store.buffer, extents).first->second != extents) return false;
    }
    if (extents.empty()) return true;
    const Box interior = interior_of(kernel);
    if (stencil_.period.empty()) std::tie(stencil_.period, stencil_.interior) = std::pair(extents, interior);
    if (extents.size() != stencil_.period.size()) return false;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      Span& common = stencil_.interior[axis];
      common = {std::max(common.first, interior[axis].first), std::min(common.end, interior[axis].end)};
      stencil_.period[axis] = std::max(stencil_.period[axis], extents[axis]);
    }
    return true;
  }

  /// A buffer that no stage writes has the shape of the one that it takes over from.
  bool find_states(const Repeat& repeat) {
    std::map<BufferId, Shape>& fields = stencil_.fields;
    for (std::size_t round = 0; round < repeat.rotation.size(); ++round) {
      for (const auto [from, to] : repeat.rotation) {
        if (fields.contains(from) && fields.try_emplace(to, fields.at(from)).first->second != fields.at(from))
          return false;
      }
    }
    for (const Transfer& result : repeat.results) {
      if (fields.contains(result.from)) stencil_.states.push_back(result.from);
    }
    return std::all_of(repeat.rotation.begin(), repeat.rotation.end(),
                       [&](const Transfer& move) { return fields.contains(move.to); });
  }

  /// Along each axis, it looks at the interior as a whole and at each other position.
  bool find_reach(Stencil::Stage& stage) const {
    const Box whole = whole_box(stage.kernel.domain);
    for (const Expr& expr : stage.kernel.exprs) {
      if (is_field(expr) && (whole.empty() || !stencil_.position_of(expr))) return false;
      if (expr.kind == Expr::kLoad && may_trust_a_field(stage.kernel, expr)) return false;
    }
    for (int axis = 0; axis < std::ssize(whole); ++axis) {
      const Span interior = stencil_.interior[axis];
      for (Box box = whole; box[axis].first < whole[axis].end; box[axis].first = box[axis].end) {
        box[axis].end = box[axis].first == interior.first ? interior.end : box[axis].first + 1;
        if (!add_reach(stage, axis, box)) return false;
      }
    }
    return true;
  }

  bool is_field(const Expr& expr) const {
    return expr.kind == Expr::kLoad && stencil_.fields.contains(expr.source) &&
           !stencil_.fields.at(expr.source).empty();
  }

  /// An offset that an earlier stage made safe is not so in a tile's halo, where fields may hold anything.
  bool may_trust_a_field(const Kernel& kernel, const Expr& load) const {
    return !load.operands.empty() && std::ranges::any_of(needed_by(kernel, load.operands), [&](ExprId id) {
      return is_field(kernel[id]) && kernel[id].dtype == DType::int64;
    });
  }

  /// A load that its guard never chooses in the box does not count.
  bool add_reach(Stencil::Stage& stage, int axis, const Box& box) const {
    Kernel decided;
    KernelBuilder builder(decided);
    const Exprs roots =
        Copier(stage.kernel, builder, identity_indices(stage.kernel.domain.extents), [&](Expr expr) {
          return with_guard_decided(std::move(expr), box);
        }).copy(values_of(stage.kernel.stores));
    for (const ExprId id : needed_by(decided, roots)) {
      if (!is_field(decided[id])) continue;
      const IndexExpr position = (*stencil_.position_of(decided[id]))[axis];
      const std::optional<Span> range = range_of(straightened(position, box), box);
      const std::optional<std::int64_t> distance = stencil_.distance(position, axis, box);
      if (!distance || range->first < 0 || range->end > stencil_.fields.at(decided[id].source)[axis])
        return false;
      stage.reach.try_emplace(decided[id].source, box.size())
          .first->second[axis]
          .include({-*distance, *distance});
    }
    return true;
  }

  Stencil stencil_;
};

}  // namespace

Margins Stencil::halo(std::int64_t steps) const {
  // How far in from a tile's sides each field is wrong.
  std::map<BufferId, Margins> spoiled;
  for (const auto& [id, shape] : fields) spoiled[id].resize(period.size());
  for (; steps > 0; --steps) {
    for (const Stage& stage : stages) {
      Margins own(period.size());
      for (const auto& [id, reach] : stage.reach) {
        for (std::size_t axis = 0; axis < own.size(); ++axis)
          own[axis].include(
              {spoiled[id][axis].before + reach[axis].before, spoiled[id][axis].after + reach[axis].after});
      }
      for (const Store& store : stage.kernel.stores) spoiled[store.buffer] = own;
    }
    const std::map<BufferId, Margins> before = spoiled;
    for (const auto [from, to] : rotation) spoiled[to] = before.at(from);
  }
  Margins widest(period.size());
  for (const BufferId id : states) {
    for (std::size_t axis = 0; axis < widest.size(); ++axis) widest[axis].include(spoiled[id][axis]);
  }
  return widest;
}

std::optional<Indices> Stencil::position_of(const Expr& load) const {
  if (!load.operands.empty() || load.index.offset().moves()) return std::nullopt;
  if (period.size() == 1) return Indices{load.index};
  const std::int64_t pitch = fields.at(load.source)[1];
  const Box corner(2, {0, 1});
  Indices position(2);
  std::int64_t offset = load.index.offset().value();
  for (const auto& [atom, coefficient] : load.index.terms()) {
    const IndexExpr own(IndexExpr::Term{atom, 1});
    const std::optional<Span> first = range_of(straightened(own, corner), corner);
    if (coefficient.moves() || !first) return std::nullopt;
    if (own.axes() == 0)
      offset += coefficient.value() * first->first;
    else if (own.axes() == bit(1))
      position[1] = position[1] + own * coefficient.value();
    else if (own.axes() == bit(0) && coefficient.value() % pitch == 0)
      position[0] = position[0] + own * (coefficient.value() / pitch);
    else
      return std::nullopt;
  }
  // The offset is shared out so that the first column's load lies within its row.
  const std::optional<Span> start = range_of(straightened(position[1], corner), corner);
  if (!start) return std::nullopt;
  const std::int64_t along_row = ((start->first + offset) % pitch + pitch) % pitch - start->first;
  return Indices{position[0] + as_offset((offset - along_row) / pitch, 0),
                 position[1] + as_offset(along_row, 1)};
}

std::optional<std::int64_t> Stencil::distance(const IndexExpr& position, int axis, const Box& box) const {
  const IndexExpr straight = straightened(position, box);
  const std::optional<Span> range = range_of(straight, box);
  if (!range || (box[axis].size() > 1 && !straight.stride(axis)->is(1))) return std::nullopt;
  const std::int64_t found = range->first - box[axis].first;
  return found + (2 * found > period[axis] ? -period[axis] : 2 * found < -period[axis] ? period[axis] : 0);
}

std::optional<Stencil> find_stencil(const LoopStage& loop, std::span<const Buffer> buffers) {
  return loop.repeat.condition < 0 ? Finder().find(loop, buffers) : std::nullopt;
}

}  // namespace symx
