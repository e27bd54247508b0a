// The CPU's schedules. Every value is a vector, so a value has the same bits in a loop's body, in its tail
// and hoisted out of it. The lanes run along an outer axis (map, and reductions down columns) or along an
// inner one (row, reduce). A kernel does a range of tasks, and the runtime deals those to threads.
#include "codegen/cpu/emit.hpp"

#include <algorithm>

#include "codegen/cpu/printer.hpp"
#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

constexpr int kLineBytes = 64;
constexpr std::int64_t kShortestLaneAxis = 6;
constexpr std::int64_t kStepsInBlock = 32;  // additions into one accumulator before it is added to the total
constexpr std::int64_t kLongestKeptRow = 1 << 17;
constexpr int kKeepFromCost = 8;
// Down columns, so many rows of all the arrays go by side by side, which the processor can still fetch ahead.
constexpr std::int64_t kStreams = 8;
constexpr std::int64_t kStreamedColumns = 1024;
constexpr std::size_t kMostStreamedReductions = 8;

AxisOrder loop_order(const Kernel& kernel) {
  AxisOrder order = order_axes(kernel, kShortestLaneAxis);
  order.inner_runs_along_memory &= kernel.running == Kernel::kNo;
  return order;
}

class Emitter final : public VectorPrinter {
 public:
  Emitter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target)
      : VectorPrinter(kernel, buffers, target),
        domain_(kernel.domain),
        order_(loop_order(kernel)),
        along_rows_(order_.inner_runs_along_memory),
        contracts_(target.contracts) {
    if (along_rows_ || !order_.outer.empty()) lane_axis_ = (along_rows_ ? order_.inner : order_.outer).back();
    const bool keeps =
        along_rows_ && order_.inner.size() == 1 && domain_.count(domain_.inner) <= kLongestKeptRow;
    passes_ = plan_passes(kernel, keeps ? std::optional(kKeepFromCost) : std::nullopt);
    all_roots_ = values_of(kernel.stores);
    for (const Pass& pass : passes_)
      all_roots_.insert(all_roots_.end(), pass.roots.begin(), pass.roots.end());
    bypasses_caches_ = outruns_caches(target);
    if (bypasses_caches_) number("bypass_pays", target.gains_by_bypass ? 1 : 0);
  }

  EmittedKernel emit() {
    declare_kept_rows();
    hoist(all_roots_, domain_.all(), 0);
    if (passes_.empty() && order_.outer.size() > 1 && !kernel_.scatter)
      block("for (idx task = begin, rows; task < end; task += rows)", [&] { rows_of_map(); });
    else
      block("for (idx task = begin; task < end; ++task)", [&] {
        along_rows_ || !lane_axis_ ? row_task() : streams_rows() ? streaming_task() : strip_task();
      });
    if (bypasses_caches_) out_.line("finish_uncached_stores();");
    launch_.work = domain_.count(domain_.all() & ~kernel_.chunk_bit()) / lanes_ * cost_of(kernel_);
    // One thread keeps the updates of an element apart, and in order.
    if (kernel_.scatter && kernel_.scatter->repeats != Repeats::never) launch_.work = 0;
    return finish(launch_, schedule_name(kernel_));
  }

 private:
  // ---- Loops ----

  /// Defines the leading axes, and the range [from, to) of the last, for one piece of `length` along it.
  /// Returns the number of pieces in all.
  std::int64_t decode_piece(std::vector<int> axes, const std::string& piece, std::int64_t length) {
    const Size& extent = domain_.extents[axes.back()];
    const std::int64_t pieces = ceil_div(extent.value(), length);
    std::int64_t total = pieces;
    axes.pop_back();
    for (const int axis : axes) total *= domain_.extents[axis].value();
    std::string along = piece;
    if (!axes.empty()) {
      const std::string count = number(piece + "s_in_line", pieces);
      out_.line("const idx {0}_line = quotient({0}, {1});", piece, count);
      decode(axes, piece + "_line");
      along = fmt::format("({0} - {0}_line * {1})", piece, count);
    }
    out_.line("const idx from = {0} * {1}, to = least(from + {1}, {2});", along, length, size(extent));
    return total;
  }

  /// Whether it is a map that fills arrays which it does not read, and which will have left the caches by its
  /// end. Each store must fill a line: shorter ones are up to ten times slower past the caches.
  bool outruns_caches(const Target& target) const {
    if (!passes_.empty() || order_.outer.size() != 1 || kernel_.scatter || kernel_.stores.empty())
      return false;
    std::map<BufferId, int> element_bytes;
    for (const Access& access : accesses_of(kernel_)) {
      if (varies_by_lane(access.address.axes())) element_bytes[access.buffer] = size_bytes(access.dtype);
    }
    std::int64_t bytes = 0;
    for (const auto& [buffer, own] : element_bytes) bytes += own * domain_.count(domain_.all());
    const auto fills_lines = [&](const Store& store) {
      const auto reads_it = [&](const Expr& expr) {
        return expr.kind == Expr::kLoad && expr.source == store.buffer;
      };
      const DType dtype = kernel_[store.value].dtype;
      return lane_stride(store.address) == 1 && dtype != DType::boolean &&
             lanes_ * size_bytes(dtype) == kLineBytes && std::ranges::none_of(kernel_.exprs, reads_it);
    };
    return bytes >= target.uncached_bytes && std::ranges::all_of(kernel_.stores, fills_lines);
  }

  /// A task is a strip of the lane axis, which is an outer one.
  void strip_task() {
    launch_.tasks = decode_piece(order_.outer, "task", passes_.empty() ? kMapTask : 4 * std::int64_t{lanes_});
    hoist(all_roots_, bit(*lane_axis_) | domain_.inner, 0);
    if (!bypasses_caches_) return for_vectors("from, to", 1, [&] { row(); });
    // The strips shift to where the lines of the first result begin.
    out_.line("const idx j{} = from, shift = rest_of_line(&{});", *lane_axis_,
              element(kernel_.stores[0].buffer, kernel_.stores[0].address));
    for_vectors(
        fmt::format("task > 0 ? from + shift : 0, least(to + shift, {})", size(domain_.extents[*lane_axis_])),
        1, [&] { row(); });
  }

  /// Tasks that are neighbouring rows go together: first their interiors, and then down each vector of their
  /// edges, whose masks are so worked out once.
  void rows_of_map() {
    const int axis = order_.outer.end()[-2];
    const std::int64_t length = domain_.extents[*lane_axis_].value();
    launch_.tasks = decode_piece(order_.outer, "task", kMapTask);
    launch_.tasks_in_row = launch_.tasks / domain_.extents[order_.outer[0]].value();
    out_.line("rows = least({}, least(end - task, {} - j{}));",
              number("most_rows", length <= kMapTask ? 4 * kMapTask / length : 1),
              size(domain_.extents[axis]), axis);
    out_.line("const idx top = j{};", axis);
    hoist(all_roots_, bit(*lane_axis_) | bit(axis), 0);
    const auto down_rows = [&](const std::function<void()>& body) {
      block(fmt::format("for (idx j{0} = top; j{0} < top + rows; ++j{0})", axis), [&] {
        hoist(all_roots_, bit(*lane_axis_), 0);
        body();
      });
    };
    within_interior([&] {
      down_rows([&] {
        block(fmt::format("for (idx j{0} = interior.first; j{0} < interior.end; j{0} += {1})", *lane_axis_,
                          lanes_),
              [&] {
                out_.line("constexpr int n = {};", lanes_);
                row();
              });
      });
    });
    around_interior([&] { down_rows([&] { row(); }); });
  }

  std::int64_t count_matrices() const {
    return std::ranges::count_if(accesses_of(kernel_), [&](const Access& access) {
      return varies_by_lane(access.address.axes()) && kernel_.is_inner(access.address.axes());
    });
  }

  /// Whether it reduces down the columns of an array whose rows are long.
  bool streams_rows() const {
    return kernel_.running == Kernel::kNo && passes_.size() == 1 &&
           kernel_.reductions.size() <= kMostStreamedReductions &&
           domain_.extents[*lane_axis_].value() > 64 && domain_.count(domain_.inner) > 2 * kStreams &&
           count_matrices() > 0;
  }

  /// A task is a wide strip of columns. It goes along a few rows at a time, with its totals in memory.
  void streaming_task() {
    const Pass& only = passes_[0];
    launch_.tasks = decode_piece(order_.outer, "task", kStreamedColumns);
    hoist(all_roots_, bit(*lane_axis_) | domain_.inner, 0);
    out_.line("const idx left = from, right = to;");
    for (const int r : only.reductions) {
      declare_state('t', r, std::nullopt);
      for (const std::string& name : state_names('t', r)) {
        out_.line("decltype({0}) {0}s[{1}];", name, kStreamedColumns / lanes_);
        out_.line("for (idx k = 0; k * {1} < right - left; ++k) {0}s[k] = {0};", name, lanes_);
      }
    }
    const auto along_strip = [&](const std::function<void()>& body) {
      for_vectors("left, right", 1, [&] {
        for (const int r : only.reductions) {
          for (const std::string& name : state_names('t', r))
            out_.line("auto& {0} = {0}s[quotient(j{1} - left, {2})];", name, *lane_axis_, lanes_);
        }
        body();
      });
    };
    for_blocks(std::max<std::int64_t>(2, kStreams / count_matrices()), [&] {
      along_strip([&] {
        hoist(only.roots, domain_.inner, 0);
        reduce_block(only, 1);
      });
    });
    along_strip([&] {
      for (const int r : only.reductions) finish_reduction(r);
      store_all(row_stores(kernel_));
    });
  }

  /// A task is one row.
  void row_task() {
    launch_.tasks = domain_.count(domain_.outer());
    decode(order_.outer, "task");
    row();
  }

  /// The lanes hold separate rows, and each takes its elements one at a time.
  void running_row() {
    hoist(all_roots_, domain_.inner, 0);
    declare_state('t', 0, std::nullopt);
    const int axis = order_.inner[0];
    block(fmt::format("for (idx j{0} = 0; j{0} < {1}; ++j{0})", axis, size(domain_.extents[axis])), [&] {
      accumulate(kernel_.reductions[0], state_names('t', 0), values(kernel_.reductions[0].inputs));
      bind_reduced(0, state_names('t', 0));
      store_all(kernel_.stores);
    });
  }

  void row() {
    if (kernel_.running != Kernel::kNo) return running_row();
    for (int number = 0; number < std::ssize(passes_); ++number) {
      hoist(all_roots_, domain_.inner, number);
      pass(passes_[number]);
    }
    store_all(row_stores(kernel_));
  }

  /// Several accumulators hide the latency of a cheap step.
  int accumulator_count(const Pass& pass) const {
    const Exprs step = needed_by(kernel_, pass.roots, pass.restored);
    const auto is_dear = [&](ExprId id) {
      return kernel_[id].kind == Expr::kApply && info(kernel_[id].op).cost > 2;
    };
    const bool cheap =
        step.size() <= 6 && pass.reductions.size() == 1 && std::none_of(step.begin(), step.end(), is_dear);
    const bool long_enough = domain_.extents[order_.inner.back()].value() >= (along_rows_ ? 512 : 64);
    return cheap && long_enough ? 4 : 1;
  }

  /// The inner axes go by in blocks. Each block is reduced on its own, then added to the totals.
  void pass(const Pass& pass) {
    for (const int r : pass.reductions) declare_state('t', r, std::nullopt);
    const int accumulators = accumulator_count(pass);
    for_blocks(kStepsInBlock * (along_rows_ ? lanes_ : 1) * accumulators,
               [&] { reduce_block(pass, accumulators); });
    for (const int r : pass.reductions) finish_reduction(r);
  }

  /// Those of the task's chunk. Each defines the inner axes, and a range of up to `length` along the last.
  void for_blocks(std::int64_t length, const std::function<void()>& body) {
    const std::string piece = fmt::format("block{}", length);
    const std::string blocks = fmt::format("blocks{}", length);
    const std::string range =
        kernel_.chunk_axis
            ? fmt::format("{3} = {0} * j{1} / {2}, last = {0} * (j{1} + 1) / {2}", blocks,
                          *kernel_.chunk_axis, size(domain_.extents[*kernel_.chunk_axis]), piece)
            : piece + " = 0, last = " + blocks;
    block(fmt::format("for (idx {0}; {1} < last; ++{1})", range, piece), [&] {
      number(blocks, decode_piece(order_.inner, piece, length));
      body();
    });
  }

  void reduce_block(const Pass& pass, int accumulators) {
    for (const int r : pass.reductions) declare_state('a', r, accumulators);
    const auto step = [&] { pass_step(pass); };
    along_rows_ ? for_vectors("from, to", accumulators, step)
                : block(fmt::format("for_steps<1, {}>(from, to, [&](idx j{}, int, int u) INLINE",
                                    accumulators, order_.inner.back()),
                        step, "});");
    for (const int r : pass.reductions) add_block_to_total(r, accumulators);
  }

  void pass_step(const Pass& pass) {
    for (const ExprId id : pass.restored) bind(id, kept_element(id));
    load_columns(pass.roots);
    values(pass.roots);
    for (const ExprId id : pass.kept) out_.line("{} = {};", kept_element(id), values({id})[0]);
    for (const int r : pass.reductions) {
      const Reduction& reduction = kernel_.reductions[r];
      if (contracts_ && sums_products(kernel_, reduction) && !contains(pass.restored, reduction.inputs[0])) {
        const std::string sum = state_names('a', r, "[u]")[0];
        const std::string next =
            fmt::format("fma({}, {})", join(values(kernel_[reduction.inputs[0]].operands)), sum);
        out_.line("{} = {};", sum, along_rows_ ? fmt::format("first_lanes({}, n, {})", next, sum) : next);
        continue;
      }
      Texts inputs = values(reduction.inputs);
      const std::vector<Scalar> neutral = kernel_.initial_state(reduction);
      for (std::size_t i = 0; i < inputs.size() && along_rows_; ++i) {
        inputs[i] = fmt::format("first_lanes({}, n, {})", inputs[i], literal(neutral[i]));
      }
      accumulate(reduction, state_names('a', r, "[u]"), inputs);
    }
    store_all(pass.stores);
    if (along_rows_ && passes_.size() > 2 && &pass == &passes_[1]) prefetch_for_other_passes();
  }

  /// A row's first pass waits for memory and so does its last, while one between them has all in cache.
  void prefetch_for_other_passes() {
    for (const Expr& expr : kernel_.exprs) {
      if (expr.kind != Expr::kLoad || !expr.operands.empty() || order_.outer.empty() ||
          lane_stride(expr.index) != 1)
        continue;
      if (const std::optional<Size> next_row = expr.index.stride(order_.outer.back());
          next_row && next_row != 0)
        out_.line("__builtin_prefetch(&{}, 0, 2);", element(expr.source, expr.index + *next_row));
    }
    for (const Store& store : passes_.back().stores) {
      if (lane_stride(store.address) == 1)
        out_.line("__builtin_prefetch(&{}, 1, 2);", element(store.buffer, store.address));
    }
  }

  // ---- Reductions ----

  /// The total, or an array of a block's accumulators.
  void declare_state(char letter, int r, std::optional<int> count) {
    const Texts names = state_names(letter, r);
    const std::vector<Scalar> initial = kernel_.initial_state(kernel_.reductions[r]);
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Scalar& value = initial[i];
      if (!count && kernel_.running == Kernel::kNo && sums_in_blocks(kernel_, kernel_.reductions[r])) {
        out_.line("WideSum<{}> {}{{}};", value_type(value.dtype()), names[i]);
      } else if (count) {
        out_.line("{} {}[] = {{{}}};", value_type(value.dtype()), names[i],
                  join(Texts(*count, literal(value))));
      } else {
        out_.line("{} {} = {};", value_type(value.dtype()), names[i], literal(value));
      }
    }
  }

  void add_block_to_total(int r, int accumulators) {
    const Reduction& reduction = kernel_.reductions[r];
    const Texts total = state_names('t', r);
    const Texts first = state_names('a', r, "[0]");
    for (int u = 1; u < accumulators; ++u)
      accumulate(reduction, first, state_names('a', r, fmt::format("[{}]", u)));
    if (!sums_in_blocks(kernel_, reduction)) return accumulate(reduction, total, first);
    for (std::size_t i = 0; i < total.size(); ++i) out_.line("{} += {};", total[i], first[i]);
  }

  /// Along a row, the lanes are combined pairwise and all take the result.
  void finish_reduction(int r) {
    const Reduction& reduction = kernel_.reductions[r];
    const Texts total = state_names('t', r);
    const Texts result = state_names('r', r);
    for (std::size_t i = 0; i < total.size(); ++i) {
      out_.line("{} {} = {};", value_type(kernel_[reduction.inputs[i]].dtype), result[i], total[i]);
    }
    if (along_rows_) {
      out_.line("#pragma GCC unroll 6");
      block(fmt::format("for (int distance = {}; distance > 0; distance /= 2)", lanes_ / 2), [&] {
        accumulate(reduction, result,
                   collect(result, [](auto& name) { return "exchange(" + name + ", distance)"; }));
      });
      for (const std::string& name : result) out_.line("{0} = splat<decltype({0})>({0}[0]);", name);
    }
    bind_reduced(r, result);
  }

  // ---- Values kept between passes ----

  std::string kept_element(ExprId id) const {
    return fmt::format("kept{}[j{} / {}]", id, *lane_axis_, lanes_);
  }

  void declare_kept_rows() {
    const std::int64_t row_bytes = round_up(domain_.count(domain_.inner), lanes_) * mask_bits_ / 8;
    for (const Pass& pass : passes_) {
      for (const ExprId id : pass.kept) {
        out_.line("auto* const kept{} = reinterpret_cast<{}*>(scratch + {});", id,
                  value_type(kernel_[id].dtype), number(fmt::format("kept{}_at", id), launch_.scratch_bytes));
        launch_.scratch_bytes += round_up(row_bytes, 64);
      }
    }
  }

  const Domain& domain_;
  AxisOrder order_;
  bool along_rows_;
  bool contracts_;
  std::vector<Pass> passes_;
  Exprs all_roots_;
  Launch launch_;
};

}  // namespace

bool lanes_run_along_rows(const Kernel& kernel) {
  return order_axes(kernel, kShortestLaneAxis).inner_runs_along_memory;
}

std::int64_t choose_chunks(const Kernel& kernel, const Target& /*target*/) {
  if (kernel.running != Kernel::kNo) return 1;
  const std::int64_t rows = kernel.domain.count(kernel.domain.outer());
  const std::int64_t length = kernel.domain.count(kernel.domain.inner);
  // Down columns, the partial results are bounded, since the domain may dwarf every array.
  if (!lanes_run_along_rows(kernel)) {
    const std::int64_t most = std::max<std::int64_t>(1, (1 << 18) / rows);
    const std::int64_t lines = std::max(std::clamp<std::int64_t>(length / 64, 32, 256), 4096 / rows);
    return std::clamp<std::int64_t>(length / lines, 1, most);
  }
  // Along rows, chunks give the threads tasks, and keep each float64 total short.
  return length <= (rows < 64 ? 1 << 15 : 1 << 20) ? 1
                                                   : ceil_div(length, length < (1 << 20) ? 1 << 12 : 1 << 14);
}

bool walks_in_order(const Kernel& kernel) {
  return !suits_transpose(kernel) && std::ranges::is_sorted(loop_order(kernel).outer);
}

EmittedKernel emit(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target) {
  if (suits_transpose(kernel)) return emit_transpose(kernel, buffers, target);
  return kernel.loops.empty() ? Emitter(kernel, buffers, target).emit() : emit_lanes(kernel, buffers, target);
}

}  // namespace symx::cpu
