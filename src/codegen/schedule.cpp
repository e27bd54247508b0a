// Reshapes a kernel into those that suit the target.
#include "codegen/schedule.hpp"

#include "codegen/cpu/emit.hpp"
#include "codegen/cuda/emit.hpp"
#include "codegen/kernel/analysis.hpp"
#include "codegen/kernel/chunks.hpp"
#include "codegen/kernel/transform.hpp"
#include "codegen/stages.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

class Scheduler {
 public:
  Scheduler(const Target& target, Program& program) : target_(target), program_(program) {}

  std::vector<Wave> schedule(const Kernel& kernel) const {
    if (!kernel.loops.empty()) return {{with_tapes(kernel)}};
    const Kernel merged = merge_axes(kernel);
    if (target_.is_gpu && cuda::suits_product(merged, target_)) return {{merged}};
    const Kernel unrolled = unroll_tiny_axes(merged, Unroll::every_one);
    if (!target_.is_gpu) return in_chunks(unrolled);
    if (cuda::suits_records(unrolled, target_)) return {{unrolled}};
    if (const std::vector<Region> regions = cuda::cut_into_patches(unrolled, program_.buffers, target_);
        !regions.empty())
      return in_regions(unrolled, regions);
    // Neighbouring threads are otherwise at their best on neighbouring elements.
    return in_chunks(cuda::share_reads_among_rows(unroll_tiny_axes(merged, Unroll::to_share_work), target_));
  }

 private:
  /// A CPU has them in each thread's scratch.
  Kernel with_tapes(Kernel kernel) const {
    for (KernelLoop& loop : target_.is_gpu ? kernel.loops : std::span<KernelLoop>()) {
      for (KernelLoop::Tape& tape : loop.tapes)
        tape.buffer = new_buffer_(kernel[tape.value].dtype,
                                  tape.rows.value() * kernel.domain.count(kernel.domain.all()));
    }
    return kernel;
  }

  std::vector<Wave> in_chunks(const Kernel& kernel) const {
    const bool runs = kernel.running != Kernel::kNo;
    const bool can_split = runs || (!kernel.reductions.empty() && plan_passes(kernel).size() == 1);
    const std::int64_t chunks =
        can_split ? (target_.is_gpu ? cuda::choose_chunks : cpu::choose_chunks)(kernel, target_) : 1;
    if (chunks == 1) return {{kernel}};
    const bool along_rows = (target_.is_gpu ? cuda::lanes_run_along_rows : cpu::lanes_run_along_rows)(kernel);
    if (runs) {
      const ThreeStages stages = split_running(kernel, chunks, along_rows, new_buffer_);
      return concatenated(std::vector<Wave>{{stages.totals}}, in_chunks(stages.carries),
                          std::array{Wave{stages.finish}});
    }
    Region whole = whole_region(kernel.domain);
    whole.is_tiled = kernel.is_tiled;
    const TwoStages stages = split_into_chunks(kernel, {{whole, chunks}}, along_rows, new_buffer_);
    return {stages.partials, {stages.finish}};
  }

  std::vector<Wave> in_regions(const Kernel& kernel, const std::vector<Region>& regions) const {
    if (kernel.reductions.empty())
      return {collect(regions, [&](const Region& region) { return rebuild(kernel, region); })};
    const std::vector<Share> shares = collect(regions, [&](const Region& region) {
      const std::int64_t blocks = ceil_div(region.domain.count(region.domain.all()), cuda::kBlock);
      return Share{region, ceil_div(blocks, ceil_div(blocks, target_.threads() / cuda::kBlock))};
    });
    const TwoStages stages = split_into_chunks(kernel, shares, true, new_buffer_);
    return {stages.partials, {stages.finish}};
  }

  const Target& target_;
  Program& program_;
  NewBuffer new_buffer_ = [this](DType dtype, std::int64_t count) {
    return add_temporary(program_, dtype, count);
  };
};

}  // namespace

std::vector<Wave> schedule(const Kernel& kernel, const Target& target, Program& program) {
  return Scheduler(target, program).schedule(kernel);
}

cuda::Section cuda::emit(const Kernel& kernel, Buffers buffers, const Target& target) {
  if (!kernel.loops.empty()) return emit_lanes(kernel, buffers);
  if (kernel.scatter) return emit_scatter(kernel, buffers, target);
  if (kernel.running != Kernel::kNo) return emit_prefix(kernel, buffers, target);
  if (suits_product(kernel, target)) return emit_product(kernel, buffers, target);
  if (suits_records(kernel, target)) return emit_records(kernel, buffers);
  if (suits_transpose(kernel, target)) return emit_transpose(kernel, buffers, target);
  return emit_sweep(kernel, buffers, target);
}

}  // namespace symx
