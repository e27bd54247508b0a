// Runs kernels on a team of threads: one after another, or for a repeated stencil as a wavefront.
#include "runtime/cpu/team.hpp"

#include <omp.h>

#include <atomic>

#include "core/parallel_region.hpp"
#include "core/support.hpp"
#include "runtime/cpu/tally.hpp"
#include "runtime/cpu/threads.hpp"

namespace symx::cpu {
namespace {

constexpr std::int64_t kShallowest = 4;  // turns in a pass of a wavefront
constexpr std::int64_t kDeepest = 64;
/// The rows that a kernel takes at a time. Fewer do not repay its start and its edges: 2 take 8% longer.
constexpr std::int64_t kLeastStride = 8;

struct Member {
  std::int64_t number = 0;
  std::int64_t of = 1;
  std::int64_t gatherings = 0;
  std::int64_t releases = 0;
};

class Team {
 public:
  Team(std::span<const Entry> kernels, const KernelCycle& cycle, std::byte* scratch, const Settings& settings)
      : kernels_(kernels), cycle_(cycle), scratch_(scratch), threads_(cycle.turns.size()) {
    for (std::size_t i = 0; i < threads_.size(); ++i)
      threads_[i] = thread_count(cycle.turns[i].launch->tasks, cycle.turns[i].launch->work, settings);
  }

  void run() {
    const int threads = *std::max_element(threads_.begin(), threads_.end());
    if (threads == 1) return work({});
    parallel_region(threads, [&] { work({omp_get_thread_num(), omp_get_num_threads()}); });
  }

 private:
  void work(Member member) {
    const std::int64_t depth = cycle_.wavefront ? choose_depth(member.of) : 0;
    if (depth < kShallowest) return take_turns(member);
    for (std::int64_t first = 0; first < cycle_.count; first += depth)
      take_pass(member, first, std::min(depth, cycle_.count - first));
  }

  // From `gather` to `release`, the first member is the only one at work.

  void gather(Member& member) {
    if (member.number > 0) return arrived_.raise();
    arrived_.await(++member.gatherings * (member.of - 1), may_spin());
  }

  void release(Member& member) {
    if (member.number > 0) return released_.await(++member.releases, may_spin());
    released_.raise();
  }

  void meet(Member& member) {
    gather(member);
    release(member);
  }

  void run_tasks(const Member& member, const KernelCycle::Turn& turn, std::int64_t begin,
                 std::int64_t end) const {
    end = std::min(end, turn.launch->tasks);
    if (begin < end)
      kernels_[turn.launch->kernel](turn.words, begin, end,
                                    scratch_ + member.number * turn.launch->scratch_bytes);
  }

  // ---- One kernel after another ----

  void take_turns(Member& member) {
    std::size_t place = 0;
    for (std::int64_t number = 0; number < cycle_.count; ++number) {
      const KernelCycle::Turn& turn = cycle_.turns[place];
      const std::int64_t threads = std::min<std::int64_t>(threads_[place], member.of);
      const std::int64_t tasks = turn.launch->tasks;
      if (threads > 1 && number > 0) {
        if (member.number == 0 && turn.launch->is_uneven) dealt_ = 0;
        release(member);
      }
      if (member.number < threads && turn.launch->is_uneven && threads > 1) {
        // In shares that are small enough to even out.
        const std::int64_t share = ceil_div(tasks, 64 * threads);
        for (std::int64_t first = 0; (first = dealt_.fetch_add(share)) < tasks;)
          run_tasks(member, turn, first, first + share);
      } else if (member.number < threads) {
        run_tasks(member, turn, tasks * member.number / threads, tasks * (member.number + 1) / threads);
      }
      place = place + 1 < threads_.size() ? place + 1 : 0;
      if (threads > 1 && number + 1 < cycle_.count) gather(member);
    }
  }

  // ---- Wavefronts ----
  // A turn uses no row that is further than the reach from its own. So the arrays are right, in place, as
  // long as each turn keeps that far behind the one before it.

  /// The rows between the first turn and the last fill half of the cache, and no band shrinks to nothing.
  std::int64_t choose_depth(std::int64_t bands) const {
    const auto [rows, reach, row_bytes] = *cycle_.wavefront;
    return std::min(
        {kDeepest, processor().cache_bytes / (2 * reach * row_bytes), rows / bands / (2 * reach) + 1});
  }

  /// Each member sweeps a band, which shrinks at every turn. It then fills the gap that this leaves above.
  void take_pass(Member& member, std::int64_t first, std::int64_t depth) {
    const Wavefront& grid = *cycle_.wavefront;
    const auto run_rows = [&](std::int64_t k, std::int64_t from, std::int64_t to) {
      const KernelCycle::Turn& turn = cycle_.turns[(first + k) % cycle_.turns.size()];
      run_tasks(member, turn, from * turn.launch->tasks_in_row, to * turn.launch->tasks_in_row);
    };
    const std::int64_t top = grid.rows * member.number / member.of;
    const std::int64_t bottom = grid.rows * (member.number + 1) / member.of;
    const std::int64_t cached_rows = ceil_div(processor().cache_bytes, grid.row_bytes);
    const std::int64_t stride = std::clamp(kLeastStride, ceil_div(cached_rows, 16), ceil_div(cached_rows, 4));
    for (std::int64_t front = top; front < bottom; front += stride) {
      for (std::int64_t k = 0, lag = 0; k < depth; ++k, lag += grid.reach)
        run_rows(k, std::max(top + lag, front - lag), std::min(bottom, front + stride) - lag);
    }
    meet(member);
    // The grid may wrap around.
    const std::int64_t above = top > 0 ? top : grid.rows;
    for (std::int64_t k = 1; k < depth; ++k) {
      run_rows(k, above - k * grid.reach, above);
      run_rows(k, top, top + k * grid.reach);
    }
    meet(member);
  }

  std::span<const Entry> kernels_;
  const KernelCycle& cycle_;
  std::byte* scratch_;
  SmallBuffer<int> threads_;  // that each turn is worth
  Tally arrived_;
  Tally released_;
  alignas(64) std::atomic<std::int64_t> dealt_ = 0;  // the tasks of an uneven turn that have been taken
};

}  // namespace

void run_on_team(std::span<const Entry> kernels, const KernelCycle& cycle, std::byte* scratch,
                 const Settings& settings) {
  Team(kernels, cycle, scratch, settings).run();
}

}  // namespace symx::cpu
