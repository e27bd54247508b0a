// Questions about a kernel, its verifier and its text.
#include "codegen/kernel/kernel.hpp"

#include "core/support.hpp"

namespace symx {
namespace {

std::string reference(ExprId id) { return fmt::format("v{}", id); }

std::string element_text(BufferId buffer, const IndexExpr& address, std::optional<ExprId> offset) {
  return fmt::format("b{}[{}{}]", buffer, to_string(address), offset ? " + " + reference(*offset) : "");
}

std::string text_of(const Kernel& kernel, const Expr& expr) {
  switch (expr.kind) {
    case Expr::kLiteral: return to_string(expr.value);
    case Expr::kParameter: return "parameter " + to_string(expr.value);
    case Expr::kIndex: return to_string(expr.index);
    case Expr::kInside: return fmt::format("0 <= {} < {}", to_string(expr.index), to_string(expr.extent));
    case Expr::kLoad:
      return element_text(expr.source, expr.index,
                          expr.operands.empty() ? std::nullopt : std::optional(expr.operands[0]));
    case Expr::kCheck:
      return fmt::format("{} v{} < {}", expr.can_fault() ? "check" : "clamp", expr.operands[0],
                         to_string(expr.extent));
    case Expr::kApply:
      return fmt::format("{} {}", info(expr.op).name, join(collect(expr.operands, reference)));
    case Expr::kStep: return fmt::format("step of loop {}", expr.source);
    case Expr::kRegister: return fmt::format("register {} of loop {}", expr.part, expr.source);
    case Expr::kFinal:
      return fmt::format("{}after loop {}",
                         expr.part == Expr::kNoPart ? "" : fmt::format("register {} ", expr.part),
                         expr.source);
    case Expr::kTaped:
      return fmt::format("tape {} of loop {} at v{}", expr.part, expr.source, expr.operands[0]);
    default: break;
  }
  const Reduction& reduction = kernel.reductions[expr.source];
  return fmt::format("{}({})[{}]", to_string(reduction.reducer), join(collect(reduction.inputs, reference)),
                     expr.part);
}

}  // namespace

std::vector<Store> Kernel::all_stores() const {
  std::vector<Store> every = stores;
  for (const KernelLoop& loop : loops) every = concatenated(std::move(every), loop.stores);
  return every;
}

int Kernel::pass_of(const Reduction& reduction) const {
  int pass = 0;
  for (const ExprId input : reduction.inputs) pass = std::max(pass, exprs[input].pass);
  return pass;
}

std::vector<Scalar> Kernel::initial_state(const Reduction& reduction) const {
  auto state = collect(reduction.inputs,
                       [&](ExprId input) { return identity_of(reduction.reducer, exprs[input].dtype); });
  if (reduction.reducer == Reducer::prod && state.size() == 2) state[1] = {0, state[1].dtype()};
  if (reduction.reducer == Reducer::recurrence) state[0] = {1, state[0].dtype()};
  if (finds_position(reduction.reducer)) state.back() = Scalar::highest(DType::int64);
  return state;
}

void verify(const Kernel& kernel) {
  const Domain& domain = kernel.domain;
  for (ExprId id = 0; id < std::ssize(kernel.exprs); ++id) {
    const Expr& expr = kernel[id];
    ensure(!is_complex(expr.dtype), "a kernel holds a complex value");
    ensure((expr.axes & ~domain.all()) == 0, "an expression varies along an axis that its kernel lacks");
    ensure(expr.kind != Expr::kReduced || domain.inner != 0, "a kernel reduces without inner axes");
    ensure(!kernel.chunk_axis || expr.pass <= 1, "a kernel in chunks has several passes");
    for (const ExprId operand : expr.operands) ensure(operand < id, "an expression comes before its operand");
  }
  for (const Store& store : kernel.stores) {
    if (kernel.scatter || !kernel.loops.empty()) continue;
    const AxisSet axes = store.address.axes() | kernel.chunk_bit();
    ensure(axes == domain.all() || axes == domain.outer(), "a store writes an element more than once");
    ensure((kernel[store.value].axes & ~axes) == 0, "a stored value varies where its address does not");
  }
}

std::string dump(const Kernel& kernel) {
  const auto axis_text = [&](int axis) {
    const char* role = kernel.is_inner(bit(axis)) ? " inner" : axis == kernel.chunk_axis ? " chunks" : "";
    return fmt::format("j{} < {}{}", axis, kernel.domain.extents[axis].value(), role);
  };
  std::string text =
      "    for " + join(collect(kernel.domain.axes_in(kernel.domain.all()), axis_text)) + ":\n";
  if (kernel.domain.extents.empty()) text = "    once:\n";
  for (ExprId id = 0; id < std::ssize(kernel.exprs); ++id) {
    text += fmt::format("      v{}: {} = {}\n", id, to_string(kernel[id].dtype), text_of(kernel, kernel[id]));
  }
  for (std::size_t i = 0; i < kernel.loops.size(); ++i) {
    const KernelLoop& loop = kernel.loops[i];
    const auto register_text = [](const KernelLoop::Register& r) {
      return fmt::format("v{} from v{} to v{}", r.current, r.first, r.next);
    };
    text +=
        fmt::format("      loop {}, {} v{}: {}\n", i, loop.count ? "count" : "while",
                    loop.count ? *loop.count : *loop.condition, join(collect(loop.registers, register_text)));
  }
  for (const Store& store : kernel.all_stores()) {
    text += fmt::format("      {} {} v{}\n", element_text(store.buffer, store.address, store.offset),
                        kernel.scatter ? kernel.scatter->name() : "=", store.value);
  }
  return text;
}

}  // namespace symx
