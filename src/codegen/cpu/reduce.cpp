// The CPU's schedules for kernels that pass over inner axes: reductions, rows and running totals.
#include <algorithm>

#include "codegen/cpu/sweep.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

constexpr std::int64_t kStepsInBlock = 32;  // additions into one accumulator before it is added to the total
constexpr std::int64_t kLongestKeptRow = 1 << 17;
constexpr int kKeepFromCost = 8;
// Down columns, so many rows of all the arrays go by side by side, which the processor can still fetch ahead.
constexpr std::int64_t kStreams = 8;
constexpr std::int64_t kStreamedColumns = 1024;
constexpr std::size_t kMostStreamedReductions = 8;

class ReduceEmitter final : public SweepPrinter {
 public:
  ReduceEmitter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target)
      : SweepPrinter(kernel, buffers, target), contracts_(target.contracts) {
    const bool keeps =
        along_rows_ && order_.inner.size() == 1 && domain_.count(domain_.inner) <= kLongestKeptRow;
    passes_ = plan_passes(kernel, keeps ? std::optional(kKeepFromCost) : std::nullopt);
    all_roots_ = values_of(kernel.stores);
    for (const Pass& pass : passes_)
      all_roots_.insert(all_roots_.end(), pass.roots.begin(), pass.roots.end());
  }

  EmittedKernel emit() {
    declare_kept_rows();
    hoist(all_roots_, domain_.all(), 0);
    block("for (idx task = begin; task < end; ++task)", [&] {
      task_is_row() ? row_task() : streams_rows() ? streaming_task() : strip_task();
    });
    return finish_sweep();
  }

 private:
  // ---- Loops ----

  void row_task() {
    decode_row();
    row();
  }

  void strip_task() {
    launch_.tasks = decode_piece(order_.outer, "task", 4 * std::int64_t{lanes_});
    hoist(all_roots_, bit(*lane_axis_) | domain_.inner, 0);
    for_vectors("from, to", 1, [&] { row(); });
  }

  /// Whether it reduces down the columns of an array whose rows are long.
  bool streams_rows() const {
    return kernel_.running == Kernel::kNo && passes_.size() == 1 &&
           kernel_.reductions.size() <= kMostStreamedReductions &&
           domain_.extents[*lane_axis_].value() > 64 && domain_.count(domain_.inner) > 2 * kStreams &&
           count_matrices(kernel_) > 0;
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
    const bool has_ways = choose_ways(only.roots, order_.inner.back()).count > 1;
    for_blocks(has_ways ? kStreams : std::max<std::int64_t>(2, kStreams / count_matrices(kernel_)), [&] {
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

  /// For one accumulator. Down columns a block's end waits for all the ways, so twice the length gains 3% on
  /// all pairs. But no chunk may be left without a block.
  std::int64_t block_length(const Pass& pass) const {
    if (along_rows_) return kStepsInBlock * lanes_;
    const std::int64_t chunks = kernel_.chunk_axis ? domain_.extents[*kernel_.chunk_axis].value() : 1;
    const bool doubles = domain_.count(domain_.inner) >= 4 * kStepsInBlock * chunks &&
                         choose_ways(pass.roots, order_.inner.back()).count > 1;
    return doubles ? 2 * kStepsInBlock : kStepsInBlock;
  }

  /// The inner axes go by in blocks. Each block is reduced on its own, then added to the totals.
  void pass(const Pass& pass) {
    for (const int r : pass.reductions) declare_state('t', r, std::nullopt);
    const int accumulators = accumulator_count(pass);
    for_blocks(block_length(pass) * accumulators, [&] { reduce_block(pass, accumulators); });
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
    // A restored value's text holds for one way only.
    const Exprs roots = pass.restored.empty() ? pass.roots : Exprs();
    along_rows_ ? for_vectors("from, to", accumulators, step, roots) : for_rows(accumulators, step, roots);
    for (const int r : pass.reductions) add_block_to_total(r, accumulators);
  }

  /// Like `for_vectors`, for the last inner axis.
  void for_rows(int accumulators, const std::function<void()>& body, const Exprs& roots) {
    const int axis = order_.inner.back();
    const std::string lambda = fmt::format("[&](idx j{}, int, int u) INLINE", axis);
    const Ways ways = accumulators == 1 ? choose_ways(roots, axis) : Ways{};
    if (ways.count == 1)
      return block(fmt::format("for_steps<1, {}>(from, to, {}", accumulators, lambda), body, "});");
    block(
        fmt::format("for_steps<1, 1, {}>(from, to, 0, to, {}", ways.count, lambda),
        [&] { side_by_side(ways, body); }, "},");
    block(lambda, body, "});");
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

  bool contracts_;
  std::vector<Pass> passes_;
  Exprs all_roots_;
};

}  // namespace

EmittedKernel emit_reduce(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target) {
  return ReduceEmitter(kernel, buffers, target).emit();
}

}  // namespace symx::cpu
