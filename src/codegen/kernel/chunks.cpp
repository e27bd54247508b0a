// Shares a long inner axis out in chunks.
#include "codegen/kernel/chunks.hpp"

#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// The domains of kernels that share a long inner axis out in chunks. In each, the chunk is the last axis.
class Chunking {
 public:
  Chunking(const Domain& whole, std::int64_t chunks, bool rows_apart)
      : whole_(whole), count_(planned(PlannedSize::chunks, chunks)), rows_apart_(rows_apart) {}

  static Kernel within_chunks(const Domain& domain, const Size& count) {
    Kernel kernel{.domain = domain, .chunk_axis = static_cast<int>(domain.extents.size())};
    kernel.domain.extents.push_back(count);
    return kernel;
  }
  Kernel within_chunks() const { return within_chunks(whole_, count_); }

  Kernel across_chunks() const {
    Sizes extents = whole_.extents_of(whole_.outer());
    extents.push_back(count_);
    return {.domain = {extents, bit(static_cast<int>(extents.size()) - 1)}};
  }

  static IndexExpr chunk(const Domain& domain) {
    return IndexExpr::axis(static_cast<int>(domain.extents.size()) - 1, domain.extents.back());
  }

  /// Where the partial result of a row's chunk is kept.
  IndexExpr slot(const Domain& domain, const IndexExpr& number) const {
    const AxisSet row_axes = domain.outer() & ~chunk(domain).axes();
    const IndexExpr row =
        address_of(domain.indices_of(row_axes), row_major_strides(domain.extents_of(row_axes)));
    return rows_apart_ ? row * count_ + number : number * product(domain.extents_of(row_axes)) + row;
  }
  IndexExpr slot(const Domain& domain) const { return slot(domain, chunk(domain)); }

  const Size& count() const { return count_; }

 private:
  const Domain& whole_;
  Size count_;
  bool rows_apart_;
};

/// Does the stores along the inner axes, and returns what each reduction gets from one point of the region.
std::vector<Exprs> copy_points(const Kernel& kernel, const Region& region, KernelBuilder& builder) {
  const Pass pass = plan_passes(kernel)[0];
  std::vector<Exprs> states(kernel.reductions.size());
  for (std::size_t number = 0; number < region.copies.size(); ++number) {
    Copier copier(kernel, builder, region, number);
    for (std::size_t i = 0; i < states.size(); ++i) {
      const Exprs own = copier.copy(kernel.reductions[i].inputs);
      states[i] = number == 0 ? own : builder.combine(kernel.reductions[i].reducer, states[i], own);
    }
    copier.copy_stores(pass.stores);
  }
  return states;
}

}  // namespace

TwoStages split_into_chunks(const Kernel& kernel, const std::vector<Share>& shares, bool rows_apart,
                            const NewBuffer& new_buffer) {
  const Domain& whole = kernel.domain;
  std::int64_t total = 0;
  for (const Share& share : shares) total += share.chunks;
  const Chunking chunking(whole, total, rows_apart);
  TwoStages stages{.finish = chunking.across_chunks()};
  KernelBuilder finish(stages.finish);
  Copier to_finish(kernel, finish, keep_axes(whole, whole.outer()).second);
  std::vector<BufferId> buffers;
  for (int i = 0; i < std::ssize(kernel.reductions); ++i) {
    to_finish.replace_inputs(
        i, collect(kernel.reductions[i].inputs, [&](ExprId input) {
          buffers.push_back(new_buffer(kernel[input].dtype, total * whole.count(whole.outer())));
          return finish.load(buffers.back(), chunking.slot(stages.finish.domain), kernel[input].dtype);
        }));
  }
  to_finish.copy_stores(row_stores(kernel));

  std::int64_t before = 0;
  for (const auto& [region, chunks] : shares) {
    Kernel& partial = stages.partials.emplace_back(
        Chunking::within_chunks(region.domain, planned(PlannedSize::chunks, chunks)));
    partial.is_tiled = region.is_tiled;
    KernelBuilder builder(partial);
    const Size first = before == 0 ? 0 : planned(PlannedSize::offset, before);
    const IndexExpr slot = chunking.slot(partial.domain, Chunking::chunk(partial.domain) + first);
    const std::vector<Exprs> states = copy_points(kernel, region, builder);
    auto buffer = buffers.begin();
    for (std::size_t i = 0; i < states.size(); ++i) {
      for (const ExprId part : builder.reduce({kernel.reductions[i].reducer, states[i]}))
        builder.store(*buffer++, slot, part);
    }
    before += chunks;
  }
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
  const IndexExpr previous = Chunking::chunk(stages.finish.domain) - Size(1);
  const IndexExpr place = chunking.slot(stages.finish.domain, previous.clamped(chunking.count()));
  const Exprs before = collect(buffers, [&](BufferId id) { return finish.load(id, place, dtype); });
  const ExprId has_before = finish.inside(previous, chunking.count());
  to_finish.replace_state(finish.select(has_before, finish.combine(reduction.reducer, before, own), own));
  to_finish.copy_stores(kernel.stores);
  return stages;
}

}  // namespace symx
