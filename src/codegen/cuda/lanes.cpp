// The GPU's lane loops. Each thread is one lane, and stops when that does.
#include <set>

#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "codegen/kernel/nesting.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

/// Small, so that blocks whose lanes stop early make way, and few lanes still spread over the card.
constexpr int kBlock = 128;

class LaneEmitter final : public ThreadPrinter {
 public:
  LaneEmitter(const Kernel& kernel, std::span<const Buffer> buffers)
      : ThreadPrinter(kernel, buffers), nesting_(kernel) {}

  EmittedKernel emit() {
    out_.line("const idx lane = idx(blockIdx.x) * {} + idx(threadIdx.x), lanes = {};", kBlock,
              size(product(domain_.extents)));
    out_.line("if (lane >= lanes) return;");
    decode(domain_.axes_in(domain_.all()), "lane");
    run(0);
    store_all(kernel_.stores);
    return finish(ceil_div(domain_.count(domain_.all()), kBlock), kBlock);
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
    const std::string count = loop.count ? values({*loop.count})[0] : "";
    print_loop(loop, t, count, nesting_.pairs_steps(number),
               [&](const std::string& now) { step(number, now); });
    for (ExprId id = 0; id < std::ssize(kernel_.exprs); ++id) {
      if (kernel_[id].kind == Expr::kFinal && kernel_[id].source == number)
        bind(id, register_name(number, kernel_[id].part));
    }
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

EmittedKernel emit_lanes(const Kernel& kernel, std::span<const Buffer> buffers) {
  return LaneEmitter(kernel, buffers).emit();
}

}  // namespace symx::cuda
