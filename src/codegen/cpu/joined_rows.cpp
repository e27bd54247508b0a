// Finds where a stencil's rows can be taken as one long row.
#include "codegen/cpu/joined_rows.hpp"

#include <algorithm>

#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

/// For each expression, the conditions without which no store depends on it. One that is dead has nothing.
std::vector<std::optional<Exprs>> conditions_of_use(const Kernel& kernel) {
  std::vector<std::optional<Exprs>> conditions(kernel.exprs.size());
  for (const ExprId root : values_of(kernel.stores)) conditions[root].emplace();
  for (auto id = static_cast<ExprId>(conditions.size()); id-- > 0;) {
    const Expr& user = kernel[id];
    for (std::size_t k = 0; conditions[id] && k < user.operands.size(); ++k) {
      Exprs own = *conditions[id];
      if (user.kind == Expr::kApply && user.op == Op::where && k == 1) own.push_back(user.operands[0]);
      std::optional<Exprs>& common = conditions[user.operands[k]];
      if (common) std::erase_if(own, [&](ExprId condition) { return !contains(*common, condition); });
      common = std::move(own);
    }
  }
  return conditions;
}

/// Whether the load is of use only where its clamps along the axis have no effect, as they have none in the
/// box.
bool is_guarded(const Kernel& kernel, const Expr& load, int axis, const Box& box, const Exprs& conditions) {
  return std::ranges::all_of(load.index.terms(), [&](const IndexExpr::Term& term) {
    const IndexExpr::Atom& atom = term.atom;
    if (!atom.dividend || (atom.dividend->axes() & bit(axis)) == 0) return true;
    const auto keeps_inside = [&](ExprId id) {
      return kernel[id].kind == Expr::kInside && kernel[id].index == *atom.dividend &&
             kernel[id].extent == atom.size;
    };
    const std::optional<Span> range = range_of(*atom.dividend, box);
    return atom.kind == IndexExpr::Atom::kClamp && range && range->first >= 0 &&
           range->end <= atom.size.value() && std::ranges::any_of(conditions, keeps_inside);
  });
}

}  // namespace

std::optional<Box> find_joined_rows(const Kernel& kernel, int row_axis, int column_axis) {
  Box box = whole_box(kernel.domain);
  const Box interior = interior_of(kernel);
  const std::int64_t length = box[column_axis].size();
  if (interior[column_axis].size() == length) return std::nullopt;
  // A row to spare on either side keeps the stray loads within their arrays.
  box[row_axis] = {interior[row_axis].first + 1, interior[row_axis].end - 1};
  box[column_axis] = interior[column_axis];
  if (box[row_axis].size() <= 0) return std::nullopt;

  const auto runs_on = [&](const IndexExpr& address) {
    const std::optional<Size> down = address.stride(row_axis);
    return address.stride(column_axis) == 1 && down && !down->moves() && down->value() == length;
  };
  Box with_spares = box;
  with_spares[row_axis] = interior[row_axis];
  const std::vector<std::optional<Exprs>> conditions = conditions_of_use(kernel);
  const auto fits = [&](ExprId id) {
    const Expr& expr = kernel[id];
    if ((expr.axes & (bit(row_axis) | bit(column_axis))) == 0) return true;
    if (expr.kind == Expr::kApply) return !info(expr.op).per_lane;
    if (expr.kind == Expr::kLoad) {
      return expr.operands.empty() && runs_on(straightened(expr.index, with_spares)) &&
             is_guarded(kernel, expr, column_axis, box, *conditions[id]);
    }
    if (expr.kind != Expr::kInside) return false;
    if ((expr.axes & bit(column_axis)) == 0) return with_guard_decided(expr, box) != expr;
    return range_of(expr.index, box) && expr.index.stride(column_axis) == 1 && !expr.extent.moves();
  };
  const auto is_packed = [&](const Store& store) { return !store.offset && runs_on(store.address); };
  const bool joins = std::ranges::all_of(kernel.stores, is_packed) &&
                     std::ranges::all_of(needed_by(kernel, values_of(kernel.stores)), fits);
  return joins ? std::optional(box) : std::nullopt;
}

}  // namespace symx::cpu
