// Where each expression of a kernel with loops belongs. It recurses over the loops, which are few.
#include "codegen/kernel/nesting.hpp"

#include <algorithm>

#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx {

namespace {

constexpr std::size_t kLongestPairedStep = 400;  // for compile time
constexpr int kDearestShortStep = 32;            // in additions

}  // namespace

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

Exprs Nesting::shared_by_pairs(int loop) {
  const KernelLoop& own = kernel_.loops[loop];
  const Exprs& fixed = inputs(loop);
  const Exprs step = needed_by(kernel_, step_roots(loop), fixed);
  if (!own.count || own.backwards || step.size() > kLongestPairedStep) return {};
  const auto is_step = [&](const Expr& e) {
    return e.kind == Expr::kApply && e.op == Op::cast && e.dtype == DType::uint64 &&
           e.operands[0] == own.step;
  };
  Exprs shared;
  for (const ExprId id : step) {
    const Expr& expr = kernel_[id];
    if (contains(fixed, id)) continue;
    if (expr.kind == Expr::kFinal) return {};
    if (expr.kind != Expr::kApply) continue;
    const Expr& last = kernel_[expr.operands.back()];
    const bool halves_step = expr.op == Op::shift_right && is_step(kernel_[expr.operands[0]]) &&
                             last.kind == Expr::kLiteral && last.value.as<std::uint64_t>() == 1;
    const auto is_same_in_both = [&](ExprId operand) {
      return contains(fixed, operand) || contains(shared, operand);
    };
    if (halves_step || std::all_of(expr.operands.begin(), expr.operands.end(), is_same_in_both))
      shared.push_back(id);
  }
  return shared;
}

Exprs Nesting::renewed_in_pairs(int loop) {
  const Exprs shared = shared_by_pairs(loop);
  Exprs renewed = needed_by(kernel_, shared);
  std::erase_if(renewed, [&](ExprId id) { return contains(shared, id) || contains(inputs(loop), id); });
  return renewed;
}

bool Nesting::grows_by_at_most_one(ExprId next, ExprId current) const {
  const Expr& expr = kernel_[next];
  if (next == current || expr.kind != Expr::kApply) return next == current;
  if (expr.op == Op::where)
    return grows_by_at_most_one(expr.operands[1], current) && grows_by_at_most_one(expr.operands[2], current);
  const auto is_one = [&](ExprId id) {
    return kernel_[id].kind == Expr::kLiteral && kernel_[id].value == Scalar(1, expr.dtype);
  };
  return expr.op == Op::add && contains(expr.operands, current) &&
         std::any_of(expr.operands.begin(), expr.operands.end(), is_one);
}

std::optional<ExprId> Nesting::counter_test(int loop) {
  const KernelLoop& own = kernel_.loops[loop];
  if (!own.condition) return std::nullopt;
  int cost = 0;
  for (const ExprId id :
       needed_by(kernel_, concatenated(step_roots(loop), Exprs{*own.condition}), inputs(loop))) {
    if (contains(inputs(loop), id)) continue;
    cost += kernel_[id].kind == Expr::kFinal   ? kDearestShortStep
            : kernel_[id].kind == Expr::kApply ? info(kernel_[id].op).cost
                                               : 0;
  }
  for (Exprs parts{*own.condition}; cost < kDearestShortStep && !parts.empty();) {
    const ExprId id = parts.back();
    const Expr& part = kernel_[id];
    parts.pop_back();
    if (part.kind == Expr::kApply && part.op == Op::bit_and)
      parts = concatenated(std::move(parts), part.operands);
    if (part.kind != Expr::kApply || part.op != Op::less || !contains(inputs(loop), part.operands[1]))
      continue;
    const Expr& counter = kernel_[part.operands[0]];
    if (counter.kind == Expr::kRegister && counter.source == loop && is_integer(counter.dtype) &&
        grows_by_at_most_one(own.registers[counter.part].next, part.operands[0]))
      return id;
  }
  return std::nullopt;
}

}  // namespace symx
