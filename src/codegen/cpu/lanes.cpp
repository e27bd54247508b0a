// The CPU's lane loops. A task is a few vectors of neighbouring lanes, its *ways*, which step together until
// the last lane stops: one vector alone would wait on its own results. What is the same in every lane is a
// plain scalar, so a loop without lanes is ordinary C++.
#include <algorithm>
#include <map>
#include <set>

#include "codegen/cpu/emit.hpp"
#include "codegen/cpu/printer.hpp"
#include "codegen/kernel/analysis.hpp"
#include "codegen/kernel/nesting.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

/// For the number of threads, where the count is not compiled in.
constexpr std::int64_t kAssumedSteps = 200;

/// The last axis that fills some vectors, or else the longest.
std::optional<int> choose_lane_axis(const Domain& domain) {
  const auto merit = [&](int axis) {
    return std::pair(std::min<std::int64_t>(domain.extents[axis].value(), 64), axis);
  };
  const std::vector<int> axes = domain.axes_in(domain.all());
  if (axes.empty()) return std::nullopt;
  return *std::max_element(axes.begin(), axes.end(), [&](int a, int b) { return merit(a) < merit(b); });
}

AxisSet as_set(std::optional<int> axis) { return axis ? bit(*axis) : 0; }

class LaneEmitter final : public VectorPrinter {
 public:
  LaneEmitter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target)
      : VectorPrinter(kernel, buffers, target, as_set(choose_lane_axis(kernel.domain))), nesting_(kernel) {
    lane_axis_ = choose_lane_axis(kernel.domain);
    if (lane_axis_) ways_ = choose_ways();
  }

  EmittedKernel emit() {
    declare_tapes();
    block("for (idx task = begin; task < end; ++task)", [&] {
      if (lane_axis_) find_ways();
      run(0);
      compute(values_of(kernel_.stores));
      store_each(kernel_.stores);
    });
    const std::optional<ExprId> count = kernel_.loops[0].count;
    const bool is_known = count && kernel_[*count].kind == Expr::kLiteral;
    const std::int64_t steps =
        is_known ? std::min<std::int64_t>(kernel_[*count].value.as<std::int64_t>(), 1 << 16) : kAssumedSteps;
    launch_.work = std::min<std::int64_t>(launch_.tasks, 1 << 20) * ways_ * cost_of(kernel_) * steps;
    launch_.is_uneven = true;
    return finish(launch_, schedule_name(kernel_));
  }

 private:
  /// Each is a copy of the step for the compiler, and adds lanes that wait for the last to stop.
  int choose_ways() {
    const auto operations = std::ranges::count_if(
        kernel_.exprs, [&](const Expr& expr) { return expr.kind == Expr::kApply && is_vector(expr); });
    const bool stops_early = kernel_.loops[0].condition.has_value();
    if (operations > 100 || !nesting_.shared_by_pairs(0).empty()) return 1;
    if (operations > 64 || (stops_early && lanes_ > 8)) return 2;
    return operations > 12 || stops_early ? 3 : 4;
  }

  /// A way that lies beyond the end does the first one's work again.
  void find_ways() {
    const Domain& domain = kernel_.domain;
    const Size& extent = domain.extents[*lane_axis_];
    const std::int64_t strips = ceil_div(extent.value(), std::int64_t{lanes_} * ways_);
    launch_.tasks = strips * domain.count(domain.all() & ~bit(*lane_axis_));
    out_.line("const idx line = quotient(task, {0}), from = (task - line * {0}) * {1};",
              number("strips", strips), lanes_ * ways_);
    decode(domain.axes_in(domain.all() & ~bit(*lane_axis_)), "line");
    for (int way = 0; way < ways_; ++way) {
      out_.line("const idx at{0} = from + {1} < {2} ? from + {1} : from;", way, way * lanes_, size(extent));
      out_.line("const int width{0} = least({1} - at{0}, {2});", way, size(extent), lanes_);
    }
  }

  // ---- Values ----

  bool is_vector(const Expr& expr) const { return varies_by_lane(expr.axes); }
  std::string type_of(const Expr& expr) const {
    return is_vector(expr) ? value_type(expr.dtype) : element_type(expr.dtype);
  }
  int ways_of(const Expr& expr) const { return is_vector(expr) ? ways_ : 1; }

  std::string suffix(const Expr& expr, int way) const {
    return ways_of(expr) > 1 ? std::string(1, static_cast<char>('a' + way)) : "";
  }

  /// Given the register's current value, or its final one.
  std::string register_name(const Expr& value, int way) const {
    return fmt::format("s{}_{}{}", value.source, value.part, suffix(value, way));
  }

  std::string name(ExprId id, int way) const {
    const Expr& expr = kernel_[id];
    if (expr.kind == Expr::kLiteral) return element_literal(expr.value);
    return expr.kind == Expr::kFinal ? register_name(expr, way) : fmt::format("v{}{}", id, suffix(expr, way));
  }
  /// For a user that is a vector, or is not.
  std::string name_for(const Expr& user, ExprId id, int way) const {
    return is_vector(user) ? as_vector(id, way) : name(id, way);
  }
  std::string as_vector(ExprId id, int way) const {
    return is_vector(kernel_[id]) ? name(id, way) : uniform(name(id, way), kernel_[id].dtype);
  }

  void compute(const Exprs& roots) {
    for (const int loop : nesting_.loops_before(roots)) run(loop);
    Exprs fresh = needed_by(kernel_, roots);
    std::erase_if(fresh, [&](ExprId id) {
      return kernel_[id].kind == Expr::kLiteral || kernel_[id].kind == Expr::kFinal ||
             !defined_.insert(id).second;
    });
    if (ways_ > 1 && !kernel_.loops[0].condition) sort_by_readiness(fresh);
    for (int way = 0; way < ways_; ++way) {
      for (const ExprId id : fresh) {
        if (way < ways_of(kernel_[id])) define_value(id, way);
      }
    }
  }

  /// A processor holds few instructions that wait. In the order in which they can start, it reaches the next
  /// way sooner. A loop that tests its lanes loses by that.
  void sort_by_readiness(Exprs& ids) const {
    std::map<ExprId, int> starts;
    for (const ExprId id : ids) {
      int start = 0;
      for (const ExprId operand : kernel_[id].operands) {
        const Expr& before = kernel_[operand];
        // A negation goes into an FMA.
        const int cost = before.kind == Expr::kApply && before.op != Op::negate ? info(before.op).cost : 0;
        if (starts.contains(operand)) start = std::max(start, starts[operand] + cost);
      }
      starts[id] = start;
    }
    std::ranges::stable_sort(ids, {}, [&](ExprId id) { return starts[id]; });
  }

  void define_value(ExprId id, int way) {
    const Expr& expr = kernel_[id];
    const Texts operands =
        collect(expr.operands, [&](ExprId operand) { return name_for(expr, operand, way); });
    live_lanes_ = fmt::format("width{}", way);
    if (expr.kind == Expr::kApply && is_vector(expr))
      return define_operation(name(id, way), expr, expr.dtype, operands);
    std::string text;
    if (expr.kind == Expr::kTaped) {
      text = taped(expr.source, expr.part, name(expr.operands[0], way), way);
      if (is_vector(expr) && !is_vector(kernel_[kernel_.loops[expr.source].tapes[expr.part].value]))
        text = uniform(text, expr.dtype);
    } else if (is_vector(expr)) {
      text = fmt::format("[&](idx j{0}, int n) INLINE {{ return {1}; }}(at{2}, width{2})", *lane_axis_,
                         access(expr, operands), way);
    } else {
      text = expr.kind == Expr::kApply ? scalar_operation(expr, operands) : scalar_access(id, operands);
    }
    out_.line("const {} {} = {};", type_of(expr), name(id, way), text);
  }

  std::string scalar_access(ExprId id, const Texts& operands) {
    const Expr& expr = kernel_[id];
    if (expr.kind == Expr::kParameter)
      return parameter(element_type(expr.dtype), name(id, 0) + "_in",
                       {KernelArgument::kNumber, expr.value.bits()[0]});
    if (expr.kind == Expr::kLoad)
      return element(expr.source, expr.index, operands.empty() ? "" : operands[0]);
    if (expr.kind == Expr::kIndex) return index(expr.index);
    const std::string extent = size(expr.extent);
    return expr.kind == Expr::kInside
               ? fmt::format("inside({}, {})", index(expr.index), extent)
               : fmt::format("checked({}, {}, {})", operands[0], extent, fault_word(expr));
  }

  /// A function that is not exact goes through a vector, to have the bits that it has in every other kernel.
  std::string scalar_operation(const Expr& expr, Texts operands) const {
    if (expr.op == Op::where) return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
    if (expr.op == Op::cast) return operands[0];
    const ScalarOp& row = info(expr.op);
    constexpr std::array kGeneric{Op::fma,  Op::scale, Op::sign,       Op::minimum,    Op::maximum,
                                  Op::fmin, Op::fmax,  Op::shift_left, Op::shift_right};
    const bool is_operator = !row.code.empty() && !row.code.ends_with(')');
    if (is_operator || row.per_lane || contains(kGeneric, expr.op)) return code(expr, operands, "");
    for (std::string& operand : operands) operand = fmt::format("short_vector({})", operand);
    return code(expr, operands, "") + "[0]";
  }

  void store_each(const std::vector<Store>& stores) {
    for (const Store& each : stores) {
      if (!varies_by_lane(each.address.axes())) {
        out_.line("{} = {};", element(each.buffer, each.address, each.offset ? name(*each.offset, 0) : ""),
                  name(each.value, 0));
        continue;
      }
      for (int way = 0; way < ways_; ++way) {
        block("", [&] {
          out_.line("const idx j{0} = at{1}, n = width{1};", *lane_axis_, way);
          store(each, as_vector(each.value, way), each.offset ? as_vector(*each.offset, way) : "");
        });
      }
    }
  }

  // ---- Tapes ----

  void declare_tapes() {
    for (std::size_t loop = 0; loop < kernel_.loops.size(); ++loop) {
      for (std::size_t k = 0; k < kernel_.loops[loop].tapes.size(); ++k) {
        const KernelLoop::Tape& tape = kernel_.loops[loop].tapes[k];
        const Expr& value = kernel_[tape.value];
        const std::string tape_name = fmt::format("tape{}_{}", loop, k);
        out_.line("auto* const {} = reinterpret_cast<{}*>(scratch + {});", tape_name, type_of(value),
                  number(tape_name + "_at", launch_.scratch_bytes));
        const std::int64_t row_bytes =
            is_vector(value) ? std::int64_t{ways_} * lanes_ * mask_bits_ / 8 : size_bytes(value.dtype);
        launch_.scratch_bytes += round_up(tape.rows.value() * row_bytes, 64);
      }
    }
  }

  std::string taped(int loop, std::size_t number, const std::string& row, int way) const {
    const int ways = ways_of(kernel_[kernel_.loops[loop].tapes[number].value]);
    return fmt::format("tape{}_{}[{}]", loop, number,
                       ways == 1 ? row : fmt::format("{} * {} + {}", row, ways, way));
  }

  // ---- Loops ----

  template <class F>
  void for_each_register(const KernelLoop& loop, F print) {
    for (const KernelLoop::Register& own : loop.registers) {
      for (int way = 0; way < ways_of(kernel_[own.current]); ++way) print(own, kernel_[own.current], way);
    }
  }

  /// Of all the lanes of all the ways.
  std::string across_lanes(ExprId id, const char* function) const {
    if (!is_vector(kernel_[id])) return name(id, 0);
    Texts ways;
    for (int way = 0; way < ways_; ++way) ways.push_back(name(id, way));
    return fmt::format("{}({})", function, join(ways));
  }

  void run(int number) {
    if (!has_run_.insert(number).second) return;
    const KernelLoop& loop = kernel_.loops[number];
    compute(nesting_.inputs(number));
    for_each_register(loop, [&](const KernelLoop::Register& own, const Expr& current, int way) {
      out_.line("{} {} = {};", type_of(current), register_name(current, way),
                name_for(current, own.first, way));
    });
    const std::string t = fmt::format("t{}", number);
    const std::string count = fmt::format("steps{}", number);
    out_.line("i64 {} = 0;", t);
    if (loop.count) out_.line("const i64 {} = {};", count, across_lanes(*loop.count, "greatest_lane"));
    const std::set<ExprId> outside = defined_;
    const Exprs shared = nesting_.shared_by_pairs(number);
    const std::function<void()> start_pair = [&] {
      define_step(loop, t);
      compute(shared);
      for (const ExprId id : nesting_.renewed_in_pairs(number)) defined_.erase(id);
    };
    unless_faulted(loop, [&] {
      print_loop(
          loop, t, count, [&](const std::string& now) { step(number, now); },
          shared.empty() ? nullptr : start_pair);
    });
    defined_ = outside;
  }

  void define_step(const KernelLoop& loop, const std::string& t) {
    defined_.insert(loop.step);
    out_.line("const i64 {} = {};", name(loop.step, 0), t);
  }

  void step(int number, const std::string& t) {
    const KernelLoop& loop = kernel_.loops[number];
    const std::set<ExprId> outside = defined_;
    define_step(loop, t);
    for_each_register(loop, [&](const KernelLoop::Register& own, const Expr& current, int way) {
      defined_.insert(own.current);
      out_.line("const {} {} = {};", type_of(current), name(own.current, way), register_name(current, way));
    });
    if (loop.condition) {
      compute({*loop.condition});
      out_.line("if (!{}) break;", across_lanes(*loop.condition, "any_lane"));
    }
    compute(nesting_.step_roots(number));
    store_each(loop.stores);
    for (std::size_t k = 0; k < loop.tapes.size(); ++k) {
      for (int way = 0; way < ways_of(kernel_[loop.tapes[k].value]); ++way)
        out_.line("{} = {};", taped(number, k, t, way), name(loop.tapes[k].value, way));
    }
    for_each_register(loop, [&](const KernelLoop::Register& own, const Expr& current, int way) {
      out_.line("{} = {};", register_name(current, way), name_for(current, own.next, way));
    });
    defined_ = outside;
  }

  Nesting nesting_;
  int ways_ = 1;
  std::set<ExprId> defined_;
  std::set<int> has_run_;
  Launch launch_;
};

}  // namespace

EmittedKernel emit_lanes(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target) {
  return LaneEmitter(kernel, buffers, target).emit();
}

}  // namespace symx::cpu
