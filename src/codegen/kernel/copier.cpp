// Copies a kernel's expressions into another kernel, over other indices.
#include "codegen/kernel/copier.hpp"

#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx {

Region whole_region(const Domain& domain) { return {domain, {identity_indices(domain.extents)}}; }

std::pair<Domain, Indices> keep_axes(const Domain& domain, AxisSet kept) {
  Domain smaller;
  Indices indices(domain.extents.size());
  for (const int axis : domain.axes_in(kept)) {
    const auto number = static_cast<int>(smaller.extents.size());
    indices[axis] = IndexExpr::axis(number, domain.extents[axis]);
    smaller.extents.push_back(domain.extents[axis]);
    if ((domain.inner & bit(axis)) != 0) smaller.inner |= bit(number);
  }
  return {smaller, indices};
}

Copier::Copier(const Kernel& from, KernelBuilder& to, const Region& region, std::size_t number)
    : Copier(from, to, region.copies[number]) {
  if (!region.box) return;
  rewrite_ = [box = *region.box](Expr expr) {
    expr = with_guard_decided(std::move(expr), box);
    expr.index = straightened(expr.index, box);
    return expr;
  };
}

void Copier::replace_state(const Exprs& state) {
  inputs_[0] = {};
  for (ExprId id = 0; id < std::ssize(copies_); ++id) {
    if (from_[id].kind == Expr::kReduced) copies_[id] = state[from_[id].part];
  }
}

Exprs Copier::copy(const Exprs& roots) {
  std::vector<bool> needed(from_.exprs.size());
  for (const ExprId root : roots) needed[root] = true;
  for (auto id = static_cast<ExprId>(needed.size()); id-- > 0;) {
    for (const ExprId operand : needed[id] ? operands_of(from_[id]) : Exprs()) needed[operand] = true;
  }
  for (ExprId id = 0; id < std::ssize(needed); ++id) {
    if (needed[id] && copies_[id] < 0) copies_[id] = copy_of(from_[id]);
  }
  return copied(roots);
}

void Copier::copy_stores(const std::vector<Store>& stores) {
  copy(values_of(stores));
  for (const Store& store : stores)
    to_.store(store.buffer, store.address.substitute(replacements_), copies_[store.value],
              store.offset ? std::optional(copies_[*store.offset]) : std::nullopt);
}

const Exprs& Copier::operands_of(const Expr& expr) const {
  const bool reduces = expr.kind == Expr::kReduced && !inputs_.contains(expr.source);
  return reduces ? from_.reductions[expr.source].inputs : expr.operands;
}

Exprs Copier::copied(const Exprs& ids) const {
  return collect(ids, [&](ExprId id) { return copies_[id]; });
}

ExprId Copier::copy_of(Expr expr) {
  if (expr.kind == Expr::kReduced) {
    const Exprs inputs = inputs_.contains(expr.source) ? inputs_.at(expr.source) : copied(operands_of(expr));
    return to_.reduce({from_.reductions[expr.source].reducer, inputs})[expr.part];
  }
  if (rewrite_) expr = rewrite_(std::move(expr));
  expr.operands = copied(expr.operands);
  expr.index = expr.index.substitute(replacements_);
  return to_.add(std::move(expr));
}

Kernel rebuild(const Kernel& kernel, const Region& region) {
  Kernel result{.domain = region.domain,
                .is_tiled = region.is_tiled,
                .running = kernel.running,
                .scatter = kernel.scatter};
  KernelBuilder builder(result);
  for (std::size_t number = 0; number < region.copies.size(); ++number)
    Copier(kernel, builder, region, number).copy_stores(kernel.stores);
  return result;
}

}  // namespace symx
