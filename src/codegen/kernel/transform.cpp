// Changes to a kernel's iteration space that keep its results.
#include "codegen/kernel/transform.hpp"

#include <algorithm>

#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kMostCopies = 16;
constexpr std::int64_t kMostUnrolledExprs = 2000;

/// Copies expressions into another kernel, with other indices for the axes.
class Copier {
 public:
  Copier(const Kernel& from, KernelBuilder& to, Indices replacements)
      : from_(from), to_(to), replacements_(std::move(replacements)), copies_(from.exprs.size(), -1) {}

  /// Gives the copy of a reduction inputs of the caller's choosing.
  void replace_inputs(int reduction, Exprs inputs) { inputs_[reduction] = std::move(inputs); }

  Exprs copy(const Exprs& roots) {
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

  void copy_stores(const std::function<bool(const Store&)>& wanted) {
    std::vector<Store> stores;
    std::copy_if(from_.stores.begin(), from_.stores.end(), std::back_inserter(stores), wanted);
    copy(collect(stores, [](const Store& store) { return store.value; }));
    for (const Store& store : stores)
      to_.store(store.buffer, store.address.substitute(replacements_), copies_[store.value]);
  }

 private:
  const Exprs& operands_of(const Expr& expr) const {
    const bool reduces = expr.kind == Expr::kReduced && !inputs_.contains(expr.source);
    return reduces ? from_.reductions[expr.source].inputs : expr.operands;
  }

  Exprs copied(const Exprs& ids) const {
    return collect(ids, [&](ExprId id) { return copies_[id]; });
  }

  ExprId copy_of(Expr expr) {
    if (expr.kind == Expr::kReduced) {
      const Exprs inputs =
          inputs_.contains(expr.source) ? inputs_.at(expr.source) : copied(operands_of(expr));
      return to_.reduce({from_.reductions[expr.source].reducer, inputs})[expr.part];
    }
    expr.operands = copied(expr.operands);
    expr.index = expr.index.substitute(replacements_);
    return to_.add(std::move(expr));
  }

  const Kernel& from_;
  KernelBuilder& to_;
  Indices replacements_;
  Exprs copies_;
  std::map<int, Exprs> inputs_;
};

/// A domain of only some axes, and the indices that stand for the old axes in it: 0 for those dropped.
std::pair<Domain, Indices> keep_axes(const Domain& domain, AxisSet kept) {
  Domain smaller;
  Indices indices(domain.extents.size());
  for (const int axis : domain.axes_in(kept)) {
    const auto number = static_cast<int>(smaller.extents.size());
    indices[axis] = Index::axis(number, domain.extents[axis]);
    smaller.extents.push_back(domain.extents[axis]);
    if ((domain.inner & bit(axis)) != 0) smaller.inner |= bit(number);
  }
  return {smaller, indices};
}

/// One copy of the body for each list of replacements.
Kernel rebuild(const Kernel& kernel, const Domain& domain, const std::vector<Indices>& replacements) {
  Kernel result{.domain = domain};
  KernelBuilder builder(result);
  for (const Indices& indices : replacements)
    Copier(kernel, builder, indices).copy_stores([](const Store&) { return true; });
  return result;
}

bool step_together(const Kernel& kernel, int major, int minor) {
  const auto joins = [&](const Index& index) {
    return index.joins(major, minor, kernel.domain.extents[minor]);
  };
  return major != minor && kernel.is_inner(bit(major)) == kernel.is_inner(bit(minor)) &&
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
      return rebuild(kernel, domain, {indices});
    }
  }
  return std::nullopt;
}

/// Neighbouring GPU threads are at their best on neighbouring elements, so there it must save some work.
bool pays_to_unroll(const Kernel& kernel, int axis, const Target& target) {
  const auto is_shared = [&](const Expr& e) {
    return e.kind == Expr::kApply && e.axes != 0 && (e.axes & bit(axis)) == 0;
  };
  return !target.is_gpu || std::any_of(kernel.exprs.begin(), kernel.exprs.end(), is_shared);
}

}  // namespace

Kernel merge_axes(const Kernel& kernel) {
  Kernel result = rebuild(kernel, kernel.domain, {identity_indices(kernel.domain.extents)});
  while (std::optional<Kernel> merged = merge_one_pair(result)) result = std::move(*merged);
  return result;
}

Kernel unroll_tiny_axes(Kernel kernel, const Target& target) {
  std::int64_t copies = 1;
  for (auto axis = static_cast<int>(kernel.domain.extents.size());
       axis-- > 0 && kernel.domain.extents.size() > 1;) {
    const Size& size = kernel.domain.extents[axis];
    const std::int64_t extent = size.value();
    if (kernel.is_inner(bit(axis)) || !size.is_constant() || extent > kTinyExtent ||
        copies * extent > kMostCopies || extent * std::ssize(kernel.exprs) > kMostUnrolledExprs ||
        !pays_to_unroll(kernel, axis, target)) {
      continue;
    }
    copies *= extent;
    const auto [domain, indices] = keep_axes(kernel.domain, kernel.domain.all() & ~bit(axis));
    std::vector<Indices> replacements(extent, indices);
    for (std::int64_t i = 0; i < extent; ++i) replacements[i][axis] = Size(i);
    kernel = rebuild(kernel, domain, replacements);
  }
  return kernel;
}

TwoStages split_into_chunks(const Kernel& kernel, std::int64_t chunks, bool rows_apart,
                            const NewBuffer& new_buffer) {
  const Size count(Size::Symbol{-1, chunks});  // the planner's symbols are numbered from 0
  const Domain& whole = kernel.domain;
  TwoStages stages{.partial = {.domain = whole, .chunk_axis = static_cast<int>(whole.extents.size())}};
  stages.partial.domain.extents.push_back(count);
  const auto [rows, row_indices] = keep_axes(whole, whole.outer());
  stages.finish.domain = {rows.extents, bit(static_cast<int>(rows.extents.size()))};
  stages.finish.domain.extents.push_back(count);

  // In both stages the chunk is the last axis.
  const auto slot = [&](const Domain& domain) {
    const auto chunk_axis = static_cast<int>(domain.extents.size()) - 1;
    const AxisSet row_axes = domain.outer() & ~bit(chunk_axis);
    const Index row = address_of(domain.indices_of(row_axes), row_major_strides(domain.extents_of(row_axes)));
    const Index chunk = Index::axis(chunk_axis, count);
    return rows_apart ? row * count + chunk : chunk * product(domain.extents_of(row_axes)) + row;
  };

  KernelBuilder partial(stages.partial);
  KernelBuilder finish(stages.finish);
  Copier to_partial(kernel, partial, identity_indices(whole.extents));
  Copier to_finish(kernel, finish, row_indices);
  for (int i = 0; i < std::ssize(kernel.reductions); ++i) {
    const Reduction& reduction = kernel.reductions[i];
    Exprs loads;
    for (const ExprId part : partial.reduce({reduction.reducer, to_partial.copy(reduction.inputs)})) {
      const DType dtype = stages.partial[part].dtype;
      const BufferId buffer = new_buffer(dtype, chunks * whole.count(whole.outer()));
      partial.store(buffer, slot(stages.partial.domain), part);
      loads.push_back(finish.load(buffer, slot(stages.finish.domain), dtype));
    }
    to_finish.replace_inputs(i, loads);
  }
  to_partial.copy_stores([&](const Store& store) { return kernel.is_inner(store.address.axes()); });
  to_finish.copy_stores([&](const Store& store) { return !kernel.is_inner(store.address.axes()); });
  return stages;
}

}  // namespace symx
