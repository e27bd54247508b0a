// What the schedules of both targets need to know about a kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/kernel/kernel.hpp"

namespace symx {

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

/// A sum of float32 adds up blocks in float32, and the blocks in float64.
inline bool sums_in_blocks(const Kernel& kernel, const Reduction& reduction) {
  return reduction.reducer == Reducer::sum && kernel[reduction.inputs[0]].dtype == DType::float32;
}

}  // namespace symx
