// One element of a sized node, as expressions of those of its operands.
#include "codegen/kernel/elements.hpp"

#include "core/support.hpp"

namespace symx {

Exprs ElementBuilder::load_element(BufferId buffer, DType dtype, const IndexExpr& place,
                                   std::optional<ExprId> offset) {
  const int parts = parts_of(dtype);
  if (offset && parts == 2) offset = apply(Op::add, {*offset, *offset});
  Exprs value;
  for (int part = 0; part < parts; ++part)
    value.push_back(load(buffer, place * parts + Size(part), real_dtype(dtype), offset));
  return value;
}

std::vector<Store> ElementBuilder::element_stores(BufferId buffer, const IndexExpr& place, const Exprs& value,
                                                  std::optional<ExprId> offset) {
  if (offset && value.size() == 2) offset = apply(Op::add, {*offset, *offset});
  std::vector<Store> stores;
  for (const ExprId part : value)
    stores.push_back(make_store(buffer, place * std::ssize(value) + Size(std::ssize(stores)), part, offset));
  return stores;
}

Exprs ElementBuilder::leaf(const SizedNode& node, const Indices& indices, int identity) {
  if (const auto* position = node.as<sized::Position>()) return {index(position->value.substitute(indices))};
  if (const auto* guard = node.as<sized::Inside>())
    return {inside(guard->position.substitute(indices), guard->extent)};
  const auto& [number, is_fixed] = *node.as<sized::Number>();
  const DType type = real_dtype(node.dtype);
  Exprs value;
  for (int part = 0; part < parts_of(node.dtype); ++part) {
    const Scalar own = part == 0 ? number.cast(type) : Scalar(number.as<Complex>().imag(), type);
    const Scalar passed = type == DType::boolean ? own.cast(DType::uint8) : own;
    const Expr parameter{
        .kind = Expr::kParameter, .dtype = passed.dtype(), .source = identity, .part = part, .value = passed};
    value.push_back(is_fixed ? literal(own) : cast(add(parameter), type));
  }
  return value;
}

Exprs ElementBuilder::combine_operands(const SizedNode& node, std::vector<Exprs> operands) {
  if (const auto* check = node.as<sized::Check>()) {
    return {add({.kind = Expr::kCheck,
                 .dtype = DType::int64,
                 .operands = operands[0],
                 .source = check->fault ? faults_ : -1,
                 .part = check->fault.value_or(0),
                 .extent = check->extent})};
  }
  if (const auto* op = node.as<Map>()) return map(*op, operands);
  if (const auto* user = node.as<sized::Apply>()) {
    const Exprs values = collect(operands, [](const Exprs& value) { return value[0]; });
    return {add({Expr::kApply, node.dtype, Op::formula, values, user->formula})};
  }
  const auto* reduction = node.as<sized::Reduce>();
  if (reduction == nullptr) return operands[0];
  Exprs state = unroll(reduction->reducer, operands);
  return finds_position(reduction->reducer) ? Exprs{state.back()} : state;
}

Exprs ElementBuilder::map(const Map& map, const std::vector<Exprs>& x) {
  switch (map.op) {
    case Op::real: return {x[0][0]};
    case Op::imag: return {x[0][1]};
    case Op::complex: return {x[0][0], x[1][0]};
    case Op::add: return sum(x[0], x[1]);
    case Op::multiply: return product(x[0], x[1]);
    case Op::where: return select(x[0][0], x[1], x[2]);
    default: break;
  }
  ensure(x[0].size() == 1, "a complex function was not expanded");
  if (map.op == Op::cast) return {cast(x[0][0], map.result)};
  return {apply(map.op, collect(x, [](const Exprs& value) { return value[0]; }))};
}

Exprs ElementBuilder::unroll(Reducer reducer, std::vector<Exprs>& elements) {
  for (std::int64_t i = 0; i < std::ssize(elements) && finds_position(reducer); ++i)
    elements[i].push_back(literal(Scalar(i)));
  Exprs state = elements[0];
  // Every sum starts from 0.0, so that one of negative zeros has the same sign at any length.
  if (reducer == Reducer::sum) state = sum(Exprs(state.size(), literal({0, dtype(state[0])})), state);
  for (std::size_t i = 1; i < elements.size(); ++i) state = combine(reducer, state, elements[i]);
  return state;
}

}  // namespace symx
