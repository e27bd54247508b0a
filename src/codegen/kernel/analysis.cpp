// What the schedules of both targets need to know about a kernel.
#include "codegen/kernel/analysis.hpp"

#include <algorithm>

#include "core/support.hpp"

namespace symx {
namespace {

int own_cost(const Expr& expr) {
  return expr.kind == Expr::kApply     ? info(expr.op).cost
         : expr.kind == Expr::kLiteral ? 0
                                       : 1 + expr.index.weight() / 2;
}

/// Stops each pass at the values that an earlier one computed, where those are dear enough.
void choose_kept_values(const Kernel& kernel, std::vector<Pass>& passes, int keep_from) {
  std::vector<int> recompute_cost;
  for (const Expr& expr : kernel.exprs) {
    int cost = own_cost(expr);
    for (const ExprId operand : expr.operands) cost += recompute_cost[operand];
    recompute_cost.push_back(kernel.is_inner(expr.axes) ? std::min(cost, keep_from) : 0);
  }
  std::map<ExprId, Pass*> available;
  for (Pass& pass : passes) {
    const Exprs known = collect(available, [](const auto& entry) { return entry.first; });
    for (const ExprId id : needed_by(kernel, pass.roots, known)) {
      const auto found = available.find(id);
      if (found != available.end()) {
        pass.restored.push_back(id);
        if (!contains(found->second->kept, id)) found->second->kept.push_back(id);
      } else if (kernel.is_inner(kernel[id].axes) && recompute_cost[id] >= keep_from) {
        available[id] = &pass;
      }
    }
  }
}

/// For each axis, the bytes accessed by the loads and stores whose finest step is along it.
std::vector<double> contiguous_bytes(const Kernel& kernel) {
  const Domain& domain = kernel.domain;
  std::vector<double> bytes(domain.extents.size());
  const auto add = [&](const IndexExpr& address, DType dtype) {
    std::optional<std::pair<std::int64_t, int>> finest;
    for (const int axis : domain.axes_in(address.axes())) {
      const std::int64_t stride = std::abs(address.local_stride(axis).value());
      const std::pair step(stride != 0 ? stride : std::numeric_limits<std::int64_t>::max(), -axis);
      finest = std::min(finest.value_or(step), step);
    }
    if (finest)
      bytes[-finest->second] += static_cast<double>(domain.count(address.axes())) * size_bytes(dtype);
  };
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::kLoad) add(expr.index, expr.dtype);
  }
  for (const Store& store : kernel.stores) add(store.address, kernel[store.value].dtype);
  return bytes;
}

}  // namespace

std::vector<Pass> plan_passes(const Kernel& kernel, std::optional<int> keep_from) {
  std::vector<Pass> passes;
  const auto pass = [&](int number) -> Pass& {
    passes.resize(std::max<std::size_t>(passes.size(), number + 1));
    return passes[number];
  };
  for (int i = 0; i < std::ssize(kernel.reductions); ++i) {
    const Reduction& reduction = kernel.reductions[i];
    Pass& own = pass(kernel.pass_of(reduction));
    own.reductions.push_back(i);
    own.roots.insert(own.roots.end(), reduction.inputs.begin(), reduction.inputs.end());
  }
  // Stores come last, because they may overwrite what the other passes read.
  std::vector<Store> stores;
  for (const Store& store : kernel.stores) {
    if (!kernel.is_inner(store.address.axes())) continue;
    pass(kernel[store.value].pass);
    stores.push_back(store);
  }
  for (const Store& store : stores) {
    passes.back().stores.push_back(store);
    passes.back().roots.push_back(store.value);
  }
  if (keep_from) choose_kept_values(kernel, passes, *keep_from);
  return passes;
}

std::vector<Store> row_stores(const Kernel& kernel) {
  std::vector<Store> stores = kernel.stores;
  std::erase_if(stores, [&](const Store& store) { return kernel.is_inner(store.address.axes()); });
  return stores;
}

Exprs values_of(const std::vector<Store>& stores) {
  Exprs values = collect(stores, [](const Store& store) { return store.value; });
  for (const Store& store : stores) {
    if (store.offset) values.push_back(*store.offset);
  }
  return values;
}

Exprs needed_by(const Kernel& kernel, const Exprs& roots, const Exprs& known) {
  std::vector<bool> needed(kernel.exprs.size());
  std::vector<bool> stops(kernel.exprs.size());
  for (const ExprId id : roots) needed[id] = true;
  for (const ExprId id : known) stops[id] = true;
  Exprs order;
  for (auto id = static_cast<ExprId>(needed.size()); id-- > 0;) {
    if (!needed[id]) continue;
    order.push_back(id);
    if (stops[id]) continue;
    for (const ExprId operand : kernel[id].operands) needed[operand] = true;
  }
  std::reverse(order.begin(), order.end());
  return order;
}

std::vector<Access> accesses_of(const Kernel& kernel) {
  Exprs roots = values_of(kernel.stores);
  for (const Reduction& reduction : kernel.reductions)
    roots = concatenated(std::move(roots), reduction.inputs);
  std::vector<Access> accesses;
  for (const ExprId id : needed_by(kernel, roots)) {
    const Expr& expr = kernel[id];
    if (expr.kind == Expr::kLoad && expr.operands.empty())
      accesses.push_back({expr.source, expr.index, expr.dtype, id, false});
  }
  for (const Store& store : kernel.stores) {
    if (!store.offset)
      accesses.push_back({store.buffer, store.address, kernel[store.value].dtype, store.value, true});
  }
  return accesses;
}

AxisOrder order_axes(const Kernel& kernel, std::int64_t least_extent) {
  const Domain& domain = kernel.domain;
  if (kernel.scatter) return {domain.axes_in(domain.all())};
  const std::vector<double> bytes = contiguous_bytes(kernel);
  const auto merit = [&](int axis) {
    const std::int64_t extent = domain.extents[axis].value();
    return std::tuple(axis != kernel.chunk_axis, std::min(extent, least_extent), bytes[axis], axis);
  };
  const auto with_best_last = [&](std::vector<int> axes) {
    const auto best =
        std::max_element(axes.begin(), axes.end(), [&](int a, int b) { return merit(a) < merit(b); });
    if (best != axes.end()) std::rotate(best, best + 1, axes.end());
    return axes;
  };
  AxisOrder order{with_best_last(domain.axes_in(domain.outer())),
                  with_best_last(domain.axes_in(domain.inner))};
  order.inner_runs_along_memory =
      !order.inner.empty() && (order.outer.empty() || merit(order.outer.back()) < merit(order.inner.back()));
  return order;
}

const char* schedule_name(const Kernel& kernel) {
  if (kernel.scatter) return kernel.scatter->repeats == Repeats::in_order ? "scatter in order" : "scatter";
  if (kernel.running != Kernel::kNo) return "prefix";
  if (!kernel.loops.empty()) return "lane loop";
  const std::size_t passes = plan_passes(kernel).size();
  return passes == 0 ? "map" : passes > 1 ? "row" : "reduce";
}

std::int64_t cost_of(const Kernel& kernel) {
  std::int64_t cost = std::ssize(kernel.stores) + std::ssize(kernel.reductions);
  for (const Expr& expr : kernel.exprs) {
    if (kernel.domain.inner == 0 ? expr.axes != 0 : kernel.is_inner(expr.axes)) cost += own_cost(expr);
  }
  return cost;
}

std::int64_t traffic_of(const Kernel& kernel, std::span<const Buffer> buffers) {
  std::map<std::pair<BufferId, bool>, std::int64_t> bytes;
  const auto add = [&](BufferId id, bool is_store, AxisSet axes, DType dtype, bool is_indirect) {
    const std::int64_t whole = buffers[id].size_bytes();
    // In a loop, an address that is computed moves with the steps.
    auto own = static_cast<double>(is_indirect && !kernel.loops.empty() ? whole : size_bytes(dtype));
    for (const int axis : kernel.domain.axes_in(axes))
      own *= static_cast<double>(kernel.domain.extents[axis].value());
    std::int64_t& total = bytes[{id, is_store}];
    total = static_cast<std::int64_t>(std::min(static_cast<double>(whole), static_cast<double>(total) + own));
  };
  for (const Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::kLoad) add(expr.source, false, expr.axes, expr.dtype, !expr.operands.empty());
  }
  for (const Store& store : kernel.all_stores()) {
    add(store.buffer, true, store.address.axes() | (store.offset ? kernel[*store.offset].axes : 0),
        kernel[store.value].dtype, store.offset.has_value());
  }
  std::int64_t total = 0;
  for (const auto& [buffer, own] : bytes) total += own;
  return total;
}

}  // namespace symx
