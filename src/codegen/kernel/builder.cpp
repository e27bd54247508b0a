// Adds expressions to a kernel, and spells out what the targets do not have.
#include "codegen/kernel/kernel.hpp"

namespace symx {

/// Guards whose outcome is plain go, and with them whatever they would never choose.
std::optional<ExprId> KernelBuilder::folded(const Expr& expr) {
  if (expr.kind == Expr::kInside) {
    const std::optional<bool> holds = expr.index.is_within(expr.extent);
    return holds ? std::optional(literal(Scalar(*holds))) : std::nullopt;
  }
  if (expr.kind != Expr::kApply || (expr.op != Op::where && expr.op != Op::bit_and)) return std::nullopt;
  for (int side = 0; side < (expr.op == Op::where ? 1 : 2); ++side) {
    const Expr& known = kernel_[expr.operands[side]];
    if (known.kind != Expr::kLiteral || known.dtype != DType::boolean) continue;
    const bool holds = known.value.as<bool>();
    return expr.operands[expr.op == Op::where ? (holds ? 1 : 2) : (holds ? 1 - side : side)];
  }
  return std::nullopt;
}

ExprId KernelBuilder::add(Expr expr) {
  if (const std::optional<ExprId> simpler = folded(expr)) return *simpler;
  const bool reduced = expr.kind == Expr::kReduced;
  expr.axes = reduced && kernel_.running == Kernel::kEach ? kernel_.domain.inner : expr.index.axes();
  expr.pass = 0;
  for (const ExprId operand : reduced ? kernel_.reductions[expr.source].inputs : expr.operands) {
    expr.axes |= kernel_[operand].axes & (reduced ? kernel_.domain.outer() : ~AxisSet{0});
    expr.pass = std::max(expr.pass, kernel_[operand].pass + reduced);
  }
  const auto [found, is_new] = known_exprs_.try_emplace(expr, static_cast<ExprId>(kernel_.exprs.size()));
  if (is_new) kernel_.exprs.push_back(std::move(expr));
  return found->second;
}

ExprId KernelBuilder::apply(Op op, const Exprs& operands) {
  const DType result = info(op).result_for(dtype(operands.back()));
  return add({.kind = Expr::kApply, .dtype = result, .op = op, .operands = operands});
}

ExprId KernelBuilder::cast(ExprId operand, DType to) {
  const DType from = dtype(operand);
  if (from == to) return operand;
  if (from == DType::boolean) return apply(Op::where, {operand, literal({1, to}), literal({0, to})});
  if (to == DType::boolean) return apply(Op::not_equal, {operand, literal({0, from})});
  if (is_floating(from) && is_integer(to)) return saturate(operand, to);
  return add({.kind = Expr::kApply, .dtype = to, .op = Op::cast, .operands = {operand}});
}

/// C++ leaves the conversion undefined outside the integer's range, so only values inside it get there.
ExprId KernelBuilder::saturate(ExprId operand, DType to) {
  const DType from = dtype(operand);
  const ExprId too_high = apply(Op::less_equal, {literal(Scalar::highest(to).cast(from)), operand});
  const ExprId too_low = apply(Op::less_equal, {operand, literal(Scalar::lowest(to).cast(from))});
  const ExprId outside = apply(Op::bit_or, {apply(Op::bit_or, {too_high, too_low}), is_nan({operand})});
  const ExprId safe = apply(Op::where, {outside, literal({0, from}), operand});
  const ExprId converted = add({.kind = Expr::kApply, .dtype = to, .op = Op::cast, .operands = {safe}});
  return apply(Op::where, {too_high, literal(Scalar::highest(to)),
                           apply(Op::where, {too_low, literal(Scalar::lowest(to)), converted})});
}

// In memory a boolean is a byte. In a CPU's registers it is a mask.
ExprId KernelBuilder::load(BufferId buffer, const IndexExpr& address, DType type,
                           std::optional<ExprId> offset) {
  const DType stored = type == DType::boolean ? DType::uint8 : type;
  return cast(add({.kind = Expr::kLoad,
                   .dtype = stored,
                   .operands = offset ? Exprs{*offset} : Exprs(),
                   .source = buffer,
                   .index = address}),
              type);
}

void KernelBuilder::store(BufferId buffer, const IndexExpr& address, ExprId value,
                          std::optional<ExprId> offset) {
  kernel_.stores.push_back(make_store(buffer, address, value, offset));
}

Store KernelBuilder::make_store(BufferId buffer, const IndexExpr& address, ExprId value,
                                std::optional<ExprId> offset) {
  return {buffer, address, dtype(value) == DType::boolean ? cast(value, DType::uint8) : value, offset};
}

Exprs KernelBuilder::sum(const Exprs& a, const Exprs& b) {
  Exprs total;
  for (std::size_t i = 0; i < a.size(); ++i) total.push_back(apply(Op::add, {a[i], b[i]}));
  return total;
}

Exprs KernelBuilder::product(const Exprs& a, const Exprs& b) {
  const auto times = [&](int i, int j) { return apply(Op::multiply, {a[i], b[j]}); };
  if (a.size() == 1) return {times(0, 0)};
  return {apply(Op::subtract, {times(0, 0), times(1, 1)}), apply(Op::add, {times(0, 1), times(1, 0)})};
}

Exprs KernelBuilder::select(ExprId condition, const Exprs& if_true, const Exprs& if_false) {
  Exprs chosen;
  for (std::size_t i = 0; i < if_true.size(); ++i)
    chosen.push_back(apply(Op::where, {condition, if_true[i], if_false[i]}));
  return chosen;
}

ExprId KernelBuilder::is_nan(const Exprs& value) {
  if (!is_floating(dtype(value[0]))) return literal(Scalar(false));
  const ExprId first = apply(Op::isnan, {value[0]});
  return value.size() == 1 ? first : apply(Op::bit_or, {first, apply(Op::isnan, {value[1]})});
}

/// By the first part, then by the second.
ExprId KernelBuilder::is_less(const Exprs& a, const Exprs& b) {
  const auto less = [&](int i) {
    if (dtype(a[i]) == DType::boolean) return apply(Op::bit_and, {apply(Op::logical_not, {a[i]}), b[i]});
    return apply(Op::less, {a[i], b[i]});
  };
  if (a.size() == 1) return less(0);
  return apply(Op::bit_or, {less(0), apply(Op::bit_and, {apply(Op::equal, {a[0], b[0]}), less(1)})});
}

Exprs KernelBuilder::reduce(const Reduction& reduction) {
  const auto [found, is_new] =
      known_reductions_.try_emplace(reduction, static_cast<int>(kernel_.reductions.size()));
  if (is_new) kernel_.reductions.push_back(reduction);
  Exprs state;
  for (const ExprId input : reduction.inputs) {
    const auto part = static_cast<int>(state.size());
    state.push_back(
        add({.kind = Expr::kReduced, .dtype = dtype(input), .source = found->second, .part = part}));
  }
  return state;
}

Exprs KernelBuilder::combine(Reducer reducer, const Exprs& a, const Exprs& b) {
  if (reducer == Reducer::sum) return sum(a, b);
  if (reducer == Reducer::prod) return product(a, b);
  if (reducer == Reducer::recurrence) {
    const auto half = std::ssize(a) / 2;
    const Exprs factor(b.begin(), b.begin() + half);
    Exprs state = product(factor, {a.begin(), a.begin() + half});
    for (const ExprId part : sum(product(factor, {a.begin() + half, a.end()}), {b.begin() + half, b.end()}))
      state.push_back(part);
    return state;
  }
  const bool greatest = seeks_greatest(reducer);
  if (a.size() == 1) {
    if (dtype(a[0]) == DType::boolean) return {apply(greatest ? Op::bit_or : Op::bit_and, {a[0], b[0]})};
    return {apply(greatest ? Op::maximum : Op::minimum, {a[0], b[0]})};
  }
  const auto beats = [&](Exprs x, Exprs y) {
    x.resize(x.size() - finds_position(reducer));
    y.resize(x.size());
    const ExprId better = apply(Op::bit_or, {greatest ? is_less(y, x) : is_less(x, y), is_nan(x)});
    return apply(Op::bit_and, {better, apply(Op::logical_not, {is_nan(y)})});
  };
  if (!finds_position(reducer)) return select(beats(b, a), b, a);
  const ExprId wins_tie =
      apply(Op::bit_and, {apply(Op::logical_not, {beats(a, b)}), apply(Op::less, {b.back(), a.back()})});
  return select(apply(Op::bit_or, {beats(b, a), wins_tie}), b, a);
}

}  // namespace symx
