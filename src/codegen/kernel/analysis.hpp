// What the schedules of both targets need to know about a kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/kernel/kernel.hpp"

namespace symx {

/// What a size stands for that a schedule has worked out.
enum class PlannedSize { chunks, offset, gap, extent };
/// A symbol, so that the source serves other values too. `axis` tells those of one kind apart. The graph's
/// symbols are numbered from 0.
inline Size planned(PlannedSize kind, std::int64_t value, int axis = 0) {
  return Size(Size::Symbol{-1 - static_cast<int>(kind) - 4 * axis, value});
}

/// A load or a store at an address that does not depend on data.
struct Access {
  BufferId buffer;
  IndexExpr address;
  DType dtype;
  ExprId value;
  bool is_store;
};
/// Those that the kernel's results need.
std::vector<Access> accesses_of(const Kernel& kernel);

/// One loop over the inner axes. The last one does the stores along them.
struct Pass {
  std::vector<int> reductions;
  std::vector<Store> stores;
  Exprs roots;     // the reductions' inputs and the stored values
  Exprs restored;  // kept by an earlier pass
  Exprs kept;      // for a later pass
};

/// A value that several passes need is kept if computing it again would cost at least `keep_from` additions.
std::vector<Pass> plan_passes(const Kernel& kernel, std::optional<int> keep_from = {});
/// The stores that happen once for each row: all of them if there are no inner axes.
std::vector<Store> row_stores(const Kernel& kernel);
/// The stored values, then any offsets.
Exprs values_of(const std::vector<Store>& stores);

/// The expressions that the roots need, operands first, without going through `known` ones.
Exprs needed_by(const Kernel& kernel, const Exprs& roots, const Exprs& known = {});

/// The axes in loop order, with the one that runs along memory last among its kind.
struct AxisOrder {
  std::vector<int> outer;
  std::vector<int> inner;
  bool inner_runs_along_memory = false;
};
/// An axis shorter than `least_extent` is passed over for a long one. A scatter keeps its order.
AxisOrder order_axes(const Kernel& kernel, std::int64_t least_extent);

/// "map", "row" and so on.
const char* schedule_name(const Kernel& kernel);

/// The cost of one point of the domain, in additions.
std::int64_t cost_of(const Kernel& kernel);

/// The bytes that it reads and writes, if it keeps what it reads twice in a cache.
std::int64_t traffic_of(const Kernel& kernel, std::span<const Buffer> buffers);

inline bool sums_products(const Kernel& kernel, const Reduction& reduction) {
  const Expr& term = kernel[reduction.inputs[0]];
  return reduction.reducer == Reducer::sum && reduction.inputs.size() == 1 && is_floating(term.dtype) &&
         term.kind == Expr::kApply && term.op == Op::multiply;
}

/// A sum of float32 adds up blocks in float32, and the blocks in float64.
inline bool sums_in_blocks(const Kernel& kernel, const Reduction& reduction) {
  return reduction.reducer == Reducer::sum && kernel[reduction.inputs[0]].dtype == DType::float32;
}

}  // namespace symx
