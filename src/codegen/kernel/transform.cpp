// Changes to a kernel's iteration space that keep its results.
#include "codegen/kernel/transform.hpp"

#include <algorithm>

#include "codegen/kernel/analysis.hpp"
#include "codegen/kernel/copier.hpp"

namespace symx {
namespace {

constexpr std::int64_t kMostCopies = 16;
constexpr std::int64_t kMostUnrolledExprs = 2000;

Kernel without_dead_code(const Kernel& kernel) {
  Kernel result = rebuild(kernel, whole_region(kernel.domain));
  if (result.domain.inner == 0 || !plan_passes(result).empty()) return result;
  // Its reductions were all behind guards that never hold.
  const auto [rows, indices] = keep_axes(result.domain, result.domain.outer());
  return rebuild(result, {rows, {indices}});
}

bool step_together(const Kernel& kernel, int major, int minor) {
  const auto joins = [&](const IndexExpr& index) {
    return index.joins(major, minor, kernel.domain.extents[minor]);
  };
  return (kernel.scatter ? major + 1 == minor : major != minor) &&
         kernel.is_inner(bit(major)) == kernel.is_inner(bit(minor)) &&
         std::all_of(kernel.stores.begin(), kernel.stores.end(),
                     [&](const Store& s) { return joins(s.address); }) &&
         std::all_of(kernel.exprs.begin(), kernel.exprs.end(), [&](const Expr& e) { return joins(e.index); });
}

std::optional<Kernel> merge_one_pair(const Kernel& kernel) {
  const std::vector<int> axes = kernel.domain.axes_in(kernel.domain.all());
  for (const int minor : axes) {
    for (const int major : axes) {
      if (!step_together(kernel, major, minor)) continue;
      Domain widened = kernel.domain;
      widened.extents[minor] = widened.extents[minor] * widened.extents[major];
      const auto [domain, indices] = keep_axes(widened, widened.all() & ~bit(major));
      return rebuild(kernel, {domain, {indices}});
    }
  }
  return std::nullopt;
}

bool shares_work_along(const Kernel& kernel, int axis) {
  const auto is_shared = [&](const Expr& e) {
    return e.kind == Expr::kApply && e.axes != 0 && (e.axes & bit(axis)) == 0;
  };
  return std::any_of(kernel.exprs.begin(), kernel.exprs.end(), is_shared);
}

}  // namespace

Kernel merge_axes(const Kernel& kernel) {
  Kernel result = without_dead_code(kernel);
  while (std::optional<Kernel> merged = merge_one_pair(result)) result = std::move(*merged);
  return result;
}

Kernel unroll_tiny_axes(Kernel kernel, Unroll which) {
  if (kernel.running != Kernel::kNo || kernel.scatter) return kernel;
  std::int64_t copies = 1;
  for (auto axis = static_cast<int>(kernel.domain.extents.size());
       axis-- > 0 && kernel.domain.extents.size() > 1;) {
    const Size& size = kernel.domain.extents[axis];
    const std::int64_t extent = size.value();
    if (kernel.is_inner(bit(axis)) || !is_tiny(size) || copies * extent > kMostCopies ||
        extent * std::ssize(kernel.exprs) > kMostUnrolledExprs ||
        (which == Unroll::to_share_work && !shares_work_along(kernel, axis))) {
      continue;
    }
    copies *= extent;
    const auto [domain, indices] = keep_axes(kernel.domain, kernel.domain.all() & ~bit(axis));
    std::vector<Indices> replacements(extent, indices);
    for (std::int64_t i = 0; i < extent; ++i) replacements[i][axis] = Size(i);
    kernel = rebuild(kernel, {domain, replacements});
  }
  return copies > 1 ? without_dead_code(kernel) : kernel;
}

}  // namespace symx
