// The GPU's lane loops. Each thread is one lane, and stops when that does.
#include <set>

#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "codegen/kernel/nesting.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

/// Small, so that blocks whose lanes stop early make way, and few lanes still spread over the card.
constexpr int kThreads = 128;
constexpr int kRun = 8;  // steps

class LaneEmitter final : public ThreadPrinter {
 public:
  LaneEmitter(const Kernel& kernel, Buffers buffers) : ThreadPrinter(kernel, buffers), nesting_(kernel) {}

  Section emit() {
    out_.line("const idx lane = block * {} + idx(threadIdx.x), lanes = {};", kThreads,
              size(product(domain_.extents)));
    out_.line("if (lane >= lanes) return;");
    decode(domain_.axes_in(domain_.all()), "lane");
    run(0);
    store_all(kernel_.stores);
    return finish(schedule_name(kernel_), ceil_div(domain_.count(domain_.all()), kThreads), kThreads);
  }

 private:
  std::string access(const Expr& expr, const Texts& operands) override {
    return expr.kind == Expr::kTaped ? taped(expr.source, expr.part, operands[0])
                                     : ThreadPrinter::access(expr, operands);
  }

  std::string taped(int loop, std::size_t number, const std::string& row) {
    const KernelLoop::Tape& tape = kernel_.loops[loop].tapes[number];
    const std::string name = parameter(element_type(kernel_[tape.value].dtype) + "* __restrict",
                                       fmt::format("tape{}_{}", loop, number),
                                       {KernelArgument::kAddress, static_cast<std::uint64_t>(tape.buffer)});
    for (Parameter& each : parameters_) each.is_written = each.is_written || each.name == name;
    return fmt::format("{}[{} * lanes + lane]", name, row);
  }

  Texts compute(const Exprs& roots) {
    for (const int loop : nesting_.loops_before(roots)) run(loop);
    return values(roots);
  }

  static std::string register_name(int loop, std::size_t number) {
    return fmt::format("s{}_{}", loop, number);
  }

  void run(int number) {
    if (!has_run_.insert(number).second) return;
    const KernelLoop& loop = kernel_.loops[number];
    compute(nesting_.inputs(number));
    for (std::size_t k = 0; k < loop.registers.size(); ++k) {
      const ExprId first = loop.registers[k].first;
      out_.line("{} {} = {};", value_type(kernel_[first].dtype), register_name(number, k),
                values({first})[0]);
    }
    const std::string t = fmt::format("t{}", number);
    out_.line("i64 {} = 0;", t);
    const std::string count = loop.count ? values({*loop.count})[0] : "";

    const Exprs shared = nesting_.shared_by_pairs(number);
    const std::function<void()> start_pair = [&] {
      bind(loop.step, t);
      values(shared);
      for (const ExprId id : nesting_.renewed_in_pairs(number)) forget(id);
    };
    unless_faulted(loop, [&] {
      if (const std::optional<ExprId> test = nesting_.counter_test(number)) take_runs(number, *test);
      print_loop(
          loop, t, count, [&](const std::string& now) { step(number, now); },
          shared.empty() ? nullptr : start_pair);
    });
    for (ExprId id = 0; id < std::ssize(kernel_.exprs); ++id) {
      if (kernel_[id].kind == Expr::kFinal && kernel_[id].source == number)
        bind(id, register_name(number, kernel_[id].part));
    }
  }

  /// A step with few operations spends a fifth of its time on a counter that is far from its limit. The loop
  /// proper takes the last steps, and finds out again if the rest of the condition has failed.
  void take_runs(int number, ExprId test) {
    const std::string counter = register_name(number, kernel_[kernel_[test].operands[0]].part);
    const std::string limit = values({kernel_[test].operands[1]})[0];
    block(fmt::format("while ({0} < {1} && wrapping({1}) - wrapping({0}) >= {2})", counter, limit, kRun),
          [&] {
            bind(test, "true");
            for (int i = 0; i < kRun; ++i) {
              block("", [&] { step(number, fmt::format("t{}", number)); });
              out_.line("++t{};", number);
            }
          });
  }

  void step(int number, const std::string& t) {
    const KernelLoop& loop = kernel_.loops[number];
    bind(loop.step, t);
    for (std::size_t k = 0; k < loop.registers.size(); ++k) {
      const ExprId current = loop.registers[k].current;
      define(register_name(number, k) + "_now", kernel_[current].dtype, register_name(number, k));
      bind(current, register_name(number, k) + "_now");
    }
    if (loop.condition) out_.line("if (!{}) break;", compute({*loop.condition})[0]);
    const Texts nexts = compute(nesting_.step_roots(number));
    store_all(loop.stores);
    for (std::size_t k = 0; k < loop.tapes.size(); ++k)
      out_.line("{} = {};", taped(number, k, t), values({loop.tapes[k].value})[0]);
    for (std::size_t k = 0; k < loop.registers.size(); ++k)
      out_.line("{} = {};", register_name(number, k), nexts[k]);
  }

  Nesting nesting_;
  std::set<int> has_run_;
};

}  // namespace

Section emit_lanes(const Kernel& kernel, Buffers buffers) { return LaneEmitter(kernel, buffers).emit(); }

}  // namespace symx::cuda
