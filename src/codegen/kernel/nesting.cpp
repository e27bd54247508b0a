// Where each expression of a kernel with loops belongs. It recurses over the loops, which are few.
#include "codegen/kernel/nesting.hpp"

#include <algorithm>

#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx {

Exprs Nesting::step_roots(int loop) const {
  const KernelLoop& own = kernel_.loops[loop];
  return concatenated(
      collect(own.registers, [](const KernelLoop::Register& r) { return r.next; }), values_of(own.stores),
      collect(own.tapes, [](const KernelLoop::Tape& tape) { return tape.value; }), own.effects);
}

std::vector<int> Nesting::loops_before(const Exprs& roots) const {
  std::vector<int> loops;
  for (const ExprId id : needed_by(kernel_, roots)) {
    if (kernel_[id].kind == Expr::kFinal && !contains(loops, kernel_[id].source))
      loops.push_back(kernel_[id].source);
  }
  return loops;
}

const Exprs& Nesting::inputs(int loop) {
  if (const auto found = inputs_.find(loop); found != inputs_.end()) return found->second;
  const KernelLoop& own = kernel_.loops[loop];
  Exprs roots = concatenated(step_roots(loop),
                             collect(own.registers, [](const KernelLoop::Register& r) { return r.first; }));
  roots.push_back(own.count ? *own.count : *own.condition);
  for (std::size_t known = 0;;) {
    const std::vector<int> others = loops_before(roots);
    if (others.size() == std::exchange(known, others.size())) break;
    for (const int other : others) roots = concatenated(std::move(roots), inputs(other));
  }
  Exprs fixed;
  for (const ExprId id : needed_by(kernel_, roots)) {
    const Expr& expr = kernel_[id];
    if (expr.kind == Expr::kStep || expr.kind == Expr::kRegister) open_[id] = bit(expr.source);
    for (const ExprId operand : expr.kind == Expr::kFinal ? inputs(expr.source) : expr.operands)
      open_[id] |= open_[operand];
    if ((open_[id] & bit(loop)) == 0) fixed.push_back(id);
  }
  return inputs_[loop] = std::move(fixed);
}

bool Nesting::pairs_steps(int loop) {
  const KernelLoop& own = kernel_.loops[loop];
  const Exprs& fixed = inputs(loop);
  const Exprs step = needed_by(kernel_, step_roots(loop), fixed);
  const auto has = [&](const auto& test) {
    return std::any_of(step.begin(), step.end(),
                       [&](ExprId id) { return !contains(fixed, id) && test(kernel_[id]); });
  };
  return own.count && !own.backwards && step.size() < 400 &&
         !has([](const Expr& e) { return e.kind == Expr::kFinal; }) &&
         has([](const Expr& e) { return e.kind == Expr::kApply && e.op == Op::draw_cos; });
}

}  // namespace symx
