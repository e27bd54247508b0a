// Prints a kernel's expressions as C++ statements, for either target.
#include "codegen/kernel/printer.hpp"

#include <algorithm>

#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx {

std::string Printer::element_type(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  return fmt::format("{}{}", is_floating(dtype) ? 'f' : is_signed(dtype) ? 'i' : 'u', 8 * size_bytes(dtype));
}

std::string Printer::element_literal(const Scalar& value) {
  const DType dtype = value.dtype();
  std::string text = to_string(value);
  if (dtype == DType::boolean) return text;
  if (is_integer(dtype)) {
    // C++ has no literal for the least int64, and none without a suffix for the greatest uint64.
    const bool huge = std::abs(value.as<double>()) > 0x1p62;
    return fmt::format("{}({})", element_type(dtype),
                       huge ? fmt::format("{:#x}u", value.as<std::uint64_t>()) : text);
  }
  if (!value.is_finite()) return fmt::format("{}_from_bits({:#x}u)", element_type(dtype), value.bits()[0]);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  if (dtype == DType::float32) text += 'f';
  return text.starts_with('-') ? "(" + text + ")" : text;
}

void Printer::block(const std::string& opening, const std::function<void()>& body, const char* closing) {
  out_.line("{}{}{{", opening, opening.empty() ? "" : " ");
  out_.indent();
  Names outside = names_;
  body();
  names_ = std::move(outside);
  out_.outdent();
  out_.line("{}", closing);
}

std::string Printer::new_name() { return fmt::format("v{}", value_count_++); }

void Printer::define(const std::string& name, DType dtype, const std::string& text) {
  out_.line("const {} {} = {};", value_type(dtype), name, text);
}

std::string Printer::code(const Expr& expr, const Texts& operands, const std::string& result_type) const {
  const ScalarOp& row = info(expr.op);
  if (expr.op == Op::cast) return fmt::format("convert<{}>({})", result_type, operands[0]);
  if (expr.op == Op::formula) return fmt::format("formula{}::apply({})", expr.source, join(operands));
  if (row.code.empty()) return fmt::format("{}({})", row.name, join(operands));
  return fmt::format(fmt::runtime(row.code), operands.front(), operands[operands.size() / 2],
                     operands.back());
}

void Printer::print(const Kernel& kernel, ExprId id, Names& names) {
  const Expr& expr = kernel[id];
  ensure(expr.kind != Expr::kReduced, "a schedule used a reduction before it ended");
  if (expr.kind == Expr::kLiteral) {
    names[id] = literal(expr.value);
    return;
  }
  if (expr.kind == Expr::kLoad && is_lazy(id)) {
    names[id] = access(expr, {});
    return;
  }
  const std::string& name = names[id] = new_name();
  const Texts operands = collect(expr.operands, [&](ExprId operand) { return names.at(operand); });
  if (expr.kind == Expr::kApply) {
    define_operation(name, expr, kernel[expr.operands.back()].dtype, operands);
  } else if (expr.kind == Expr::kParameter) {
    const KernelArgument argument{KernelArgument::kNumber, expr.value.bits()[0]};
    define(name, expr.dtype,
           uniform(parameter(element_type(expr.dtype), name + "_in", argument), expr.dtype));
  } else {
    define(name, expr.dtype, access(expr, operands));
  }
}

Exprs Printer::undefined(const Exprs& roots) const {
  Exprs needed = needed_by(kernel_, roots, collect(names_, [](const auto& entry) { return entry.first; }));
  std::erase_if(needed, [&](ExprId id) { return names_.contains(id); });
  return needed;
}

Texts Printer::values(const Exprs& roots) {
  for (const ExprId id : undefined(roots)) print(kernel_, id, names_);
  return collect(roots, [&](ExprId id) { return names_.at(id); });
}

void Printer::hoist(const Exprs& roots, AxisSet varying, int passes) {
  Exprs fixed = needed_by(kernel_, roots);
  std::erase_if(fixed,
                [&](ExprId id) { return (kernel_[id].axes & varying) != 0 || kernel_[id].pass > passes; });
  values(fixed);
}

void Printer::bind(ExprId id, std::string text) { names_[id] = std::move(text); }

void Printer::bind_reduced(int reduction, const Texts& state) {
  for (ExprId id = 0; id < std::ssize(kernel_.exprs); ++id) {
    if (kernel_[id].kind == Expr::kReduced && kernel_[id].source == reduction)
      bind(id, state[kernel_[id].part]);
  }
}

void Printer::accumulate(const Reduction& reduction, const Texts& state, const Texts& other) {
  // The step is built as a little kernel of its own, whose parameters stand for the two states.
  Kernel step;
  KernelBuilder builder(step);
  Names names;
  const auto stand_ins = [&](const Texts& texts) {
    Exprs parts;
    for (const ExprId input : reduction.inputs) {
      const auto source = static_cast<int>(names.size());
      const ExprId id =
          builder.add({.kind = Expr::kParameter, .dtype = kernel_[input].dtype, .source = source});
      names[id] = texts[parts.size()];
      parts.push_back(id);
    }
    return parts;
  };
  const Exprs before = stand_ins(state);
  const Exprs after = builder.combine(reduction.reducer, before, stand_ins(other));
  for (const ExprId id : needed_by(step, after)) {
    if (!names.contains(id)) print(step, id, names);
  }
  for (std::size_t part = 0; part < state.size(); ++part)
    out_.line("{} = {};", state[part], names.at(after[part]));
}

void Printer::accumulate_element(const Reduction& reduction, const Texts& state, bool contracts) {
  if (!contracts || !sums_products(kernel_, reduction))
    return accumulate(reduction, state, values(reduction.inputs));
  out_.line("{0} = fma({1}, {0});", state[0], join(values(kernel_[reduction.inputs[0]].operands)));
}

Texts Printer::state_names(char letter, int reduction, const std::string& suffix) const {
  const std::size_t parts = kernel_.reductions[reduction].inputs.size();
  Texts names;
  for (std::size_t part = 0; part < parts; ++part) {
    names.push_back(
        fmt::format("{}{}{}{}", letter, reduction, parts > 1 ? fmt::format("_{}", part) : "", suffix));
  }
  return names;
}

void Printer::print_loop(const KernelLoop& loop, const std::string& t, const std::string& count,
                         const std::function<void(const std::string&)>& step,
                         const std::function<void()>& start_pair) {
  if (!start_pair) {
    return block(loop.backwards ? fmt::format("for ({0} = {1}; {0}-- > 0;)", t, count)
                                : fmt::format("for (; {1}; ++{0})", t, loop.count ? t + " < " + count : ""),
                 [&] { step(t); });
  }

  block(fmt::format("for (; {0} < {1}; {0} += 2)", t, count), [&] {
    start_pair();
    block("", [&] { step(t); });
    out_.line("if ({} + 1 >= {}) break;", t, count);
    block("", [&] { step("(" + t + " | 1)"); });
  });
}

void Printer::unless_faulted(const KernelLoop& loop, const std::function<void()>& print) {
  if (!loop.condition || kernel_.faults < 0) return print();
  const std::string words = buffer(kernel_.faults);
  block(fmt::format("if (all_zero({}, {}))", words, number("checks", buffers_[kernel_.faults].span)), print);
}

void Printer::decode(const std::vector<int>& axes, const std::string& position) {
  std::string rest = position;
  for (std::size_t k = axes.size(); k-- > 1;) {
    const Size& extent = kernel_.domain.extents[axes[k]];
    const std::string above = fmt::format("above{}", axes[k]);
    out_.line("const idx {} = {}, j{} = {} - {} * {};", above, quotient(rest, extent), axes[k], rest, above,
              size(extent));
    rest = above;
  }
  if (!axes.empty()) out_.line("const idx j{} = {};", axes[0], rest);
}

std::string Printer::index(const IndexExpr& index) {
  Texts parts;
  for (const auto& [atom, coefficient] : index.terms()) {
    std::string text = fmt::format("j{}", atom.axis);
    if (atom.dividend) {
      const std::string inside = this->index(*atom.dividend);
      const std::string dividend = atom.dividend->as_axis() ? inside : "(" + inside + ")";
      text = atom.kind == IndexExpr::Atom::kClamp
                 ? fmt::format("clamped<idx>({}, {})", inside, size(atom.size))
                 : quotient(dividend, atom.size);
      if (atom.kind == IndexExpr::Atom::kRemainder)
        text = fmt::format("({} - {} * {})", dividend, text, size(atom.size));
    }
    parts.push_back(coefficient == 1 ? text : text + " * " + size(coefficient));
  }
  if (parts.empty() || index.offset() != 0) parts.push_back(size(index.offset()));
  return join(parts, " + ");
}

std::string Printer::size(const Size& size) {
  if (size.is_constant()) return std::to_string(size.value());
  const auto [found, is_new] = sizes_.try_emplace(size, fmt::format("n{}", sizes_.size()));
  if (!size.moves()) return number(found->second, size.value());
  if (is_new) moving_.push_back(size);
  return parameter("idx", found->second, {KernelArgument::kMoving, moving_.size() - 1});
}

std::string Printer::element(BufferId id, const IndexExpr& address, const std::string& offset) {
  const std::string name = buffer(id);
  if (offset.empty()) return fmt::format("{}[{}]", name, index(address));
  return fmt::format("{}[{}{}]", name, address == IndexExpr() ? "" : index(address) + " + ", offset);
}

std::string Printer::fault_word(const Expr& check) {
  return check.can_fault() ? "&" + element(check.source, Size(check.part)) : "nullptr";
}

std::string Printer::combined(const std::string& old, const std::string& value) const {
  const std::optional<Op> op = kernel_.scatter->combine;
  return op ? code({.kind = Expr::kApply, .op = *op}, {old, value}, "") : value;
}

Launch Printer::with_arguments(Launch launch) const {
  launch.arguments = collect(parameters_, [](const Parameter& p) { return p.argument; });
  launch.moving = moving_;
  return launch;
}

std::string Printer::buffer(BufferId id) {
  const auto [found, is_new] = buffer_names_.try_emplace(id, fmt::format("b{}", buffer_names_.size()));
  const std::string& name = found->second;
  if (!is_new) return name;
  const DType dtype = buffers_[id].dtype == DType::boolean ? DType::uint8 : real_dtype(buffers_[id].dtype);
  const std::vector<Store> stores = kernel_.all_stores();
  const bool written =
      std::any_of(stores.begin(), stores.end(), [&](const Store& s) { return s.buffer == id; }) ||
      std::any_of(kernel_.exprs.begin(), kernel_.exprs.end(),
                  [&](const Expr& e) { return e.can_fault() && e.source == id; });
  // A result that overwrites a variable is that variable's buffer, so different buffers that are written
  // never overlap. One that is both read and written promises nothing.
  const bool read = std::any_of(kernel_.exprs.begin(), kernel_.exprs.end(),
                                [&](const Expr& e) { return e.kind == Expr::kLoad && e.source == id; });
  const std::string type = fmt::format("{}{}*{}", written ? "" : "const ", element_type(dtype),
                                       written && read ? "" : " __restrict");
  parameters_.push_back({type, name, {KernelArgument::kAddress, static_cast<std::uint64_t>(id)}, written});
  return name;
}

std::string Printer::parameter(const std::string& type, const std::string& name, KernelArgument argument) {
  if (std::none_of(parameters_.begin(), parameters_.end(),
                   [&](const Parameter& p) { return p.name == name; })) {
    parameters_.push_back({type, name, argument});
  }
  return name;
}

std::string Printer::number(const std::string& name, std::int64_t value) {
  return parameter("idx", name, {KernelArgument::kNumber, static_cast<std::uint64_t>(value)});
}

}  // namespace symx
