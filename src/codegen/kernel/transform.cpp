// Changes to a kernel's iteration space that keep its results.
#include "codegen/kernel/transform.hpp"

#include <algorithm>

#include "codegen/kernel/analysis.hpp"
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

  /// Puts these expressions in place of the state of the only reduction.
  void replace_state(const Exprs& state) {
    inputs_[0] = {};
    for (ExprId id = 0; id < std::ssize(copies_); ++id) {
      if (from_[id].kind == Expr::kReduced) copies_[id] = state[from_[id].part];
    }
  }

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
    copy(values_of(stores));
    for (const Store& store : stores)
      to_.store(store.buffer, store.address.substitute(replacements_), copies_[store.value],
                store.offset ? std::optional(copies_[*store.offset]) : std::nullopt);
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
    indices[axis] = IndexExpr::axis(number, domain.extents[axis]);
    smaller.extents.push_back(domain.extents[axis]);
    if ((domain.inner & bit(axis)) != 0) smaller.inner |= bit(number);
  }
  return {smaller, indices};
}

/// One copy of the body for each list of replacements.
Kernel rebuild(const Kernel& kernel, const Domain& domain, const std::vector<Indices>& replacements) {
  Kernel result{.domain = domain, .running = kernel.running, .scatter = kernel.scatter};
  KernelBuilder builder(result);
  for (const Indices& indices : replacements)
    Copier(kernel, builder, indices).copy_stores([](const Store&) { return true; });
  return result;
}

Kernel without_dead_code(const Kernel& kernel) {
  Kernel result = rebuild(kernel, kernel.domain, {identity_indices(kernel.domain.extents)});
  if (result.domain.inner == 0 || !plan_passes(result).empty()) return result;
  // Its reductions were all behind guards that never hold.
  const auto [rows, indices] = keep_axes(result.domain, result.domain.outer());
  return rebuild(result, rows, {indices});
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

/// The domains of kernels that share a long inner axis out in chunks. In each, the chunk is the last axis.
class Chunking {
 public:
  Chunking(const Domain& whole, std::int64_t chunks, bool rows_apart)
      : whole_(whole),
        count_(Size::Symbol{-1, chunks}),
        rows_apart_(rows_apart) {}  // the planner's symbols are numbered from 0

  Kernel within_chunks() const {
    Kernel kernel{.domain = whole_, .chunk_axis = static_cast<int>(whole_.extents.size())};
    kernel.domain.extents.push_back(count_);
    return kernel;
  }

  Kernel across_chunks() const {
    Sizes extents = whole_.extents_of(whole_.outer());
    extents.push_back(count_);
    return {.domain = {extents, bit(static_cast<int>(extents.size()) - 1)}};
  }

  IndexExpr chunk(const Domain& domain) const {
    return IndexExpr::axis(static_cast<int>(domain.extents.size()) - 1, count_);
  }

  /// Where the partial result of a row's chunk is kept, or that of the chunk before it.
  IndexExpr slot(const Domain& domain, bool previous = false) const {
    const AxisSet row_axes = domain.outer() & ~chunk(domain).axes();
    const IndexExpr row =
        address_of(domain.indices_of(row_axes), row_major_strides(domain.extents_of(row_axes)));
    const IndexExpr own = previous ? (chunk(domain) - Size(1)).clamped(count_) : chunk(domain);
    return rows_apart_ ? row * count_ + own : own * product(domain.extents_of(row_axes)) + row;
  }

  const Size& count() const { return count_; }

 private:
  const Domain& whole_;
  Size count_;
  bool rows_apart_;
};

}  // namespace

Kernel merge_axes(const Kernel& kernel) {
  Kernel result = without_dead_code(kernel);
  while (std::optional<Kernel> merged = merge_one_pair(result)) result = std::move(*merged);
  return result;
}

Kernel unroll_tiny_axes(Kernel kernel, const Target& target) {
  if (kernel.running != Kernel::kNo || kernel.scatter) return kernel;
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
  return copies > 1 ? without_dead_code(kernel) : kernel;
}

TwoStages split_into_chunks(const Kernel& kernel, std::int64_t chunks, bool rows_apart,
                            const NewBuffer& new_buffer) {
  const Domain& whole = kernel.domain;
  const Chunking chunking(whole, chunks, rows_apart);
  TwoStages stages{chunking.within_chunks(), chunking.across_chunks()};
  KernelBuilder partial(stages.partial);
  KernelBuilder finish(stages.finish);
  Copier to_partial(kernel, partial, identity_indices(whole.extents));
  Copier to_finish(kernel, finish, keep_axes(whole, whole.outer()).second);
  for (int i = 0; i < std::ssize(kernel.reductions); ++i) {
    const Reduction& reduction = kernel.reductions[i];
    Exprs loads;
    for (const ExprId part : partial.reduce({reduction.reducer, to_partial.copy(reduction.inputs)})) {
      const DType dtype = stages.partial[part].dtype;
      const BufferId buffer = new_buffer(dtype, chunks * whole.count(whole.outer()));
      partial.store(buffer, chunking.slot(stages.partial.domain), part);
      loads.push_back(finish.load(buffer, chunking.slot(stages.finish.domain), dtype));
    }
    to_finish.replace_inputs(i, loads);
  }
  to_partial.copy_stores([&](const Store& store) { return kernel.is_inner(store.address.axes()); });
  to_finish.copy_stores([&](const Store& store) { return !kernel.is_inner(store.address.axes()); });
  return stages;
}

ThreeStages split_running(const Kernel& kernel, std::int64_t chunks, bool rows_apart,
                          const NewBuffer& new_buffer) {
  const Domain& whole = kernel.domain;
  const Reduction& reduction = kernel.reductions[0];
  const Chunking chunking(whole, chunks, rows_apart);
  ThreeStages stages{chunking.within_chunks(), chunking.across_chunks(), chunking.within_chunks()};
  stages.totals.running = Kernel::kLast;
  stages.carries.running = stages.finish.running = Kernel::kEach;
  KernelBuilder totals(stages.totals);
  KernelBuilder carries(stages.carries);
  KernelBuilder finish(stages.finish);

  // The carries take the totals' place.
  const DType dtype = kernel[reduction.inputs[0]].dtype;
  std::vector<BufferId> buffers;
  for (const ExprId part :
       totals.reduce({reduction.reducer,
                      Copier(kernel, totals, identity_indices(whole.extents)).copy(reduction.inputs)})) {
    buffers.push_back(new_buffer(dtype, chunks * whole.count(whole.outer())));
    totals.store(buffers.back(), chunking.slot(stages.totals.domain), part);
  }
  const IndexExpr slot = chunking.slot(stages.carries.domain);
  const Exprs carried = carries.reduce(
      {reduction.reducer, collect(buffers, [&](BufferId id) { return carries.load(id, slot, dtype); })});
  for (std::size_t part = 0; part < buffers.size(); ++part) carries.store(buffers[part], slot, carried[part]);

  Copier to_finish(kernel, finish, identity_indices(whole.extents));
  const Exprs own = finish.reduce({reduction.reducer, to_finish.copy(reduction.inputs)});
  const Exprs before = collect(buffers, [&](BufferId id) {
    return finish.load(id, chunking.slot(stages.finish.domain, true), dtype);
  });
  const ExprId has_before = finish.inside(chunking.chunk(stages.finish.domain) - Size(1), chunking.count());
  to_finish.replace_state(finish.select(has_before, finish.combine(reduction.reducer, before, own), own));
  to_finish.copy_stores([](const Store&) { return true; });
  return stages;
}

}  // namespace symx
