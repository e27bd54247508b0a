// Lowers a group to the kernel IR: each node becomes an expression of the indices at which it is needed.
#include "codegen/kernel/kernel.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

class Lowering {
 public:
  Lowering(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers, BufferId faults)
      : graph_(graph), buffers_(buffers), faults_(faults), kernel_{.domain = group.domain} {
    for (std::size_t i = group.evaluations.size(); i-- > 0;)
      values_[group.evaluations[i]] = compute(group.evaluations[i]);
    for (const Evaluation& stored : group.stores) {
      store(stored.node, address(stored), values_.at(stored));
    }
    if (!group.alone) return;
    const Evaluation whole{*group.alone, identity_indices(group.domain.extents)};
    graph[whole.node].is_one_of<Prefix>() ? prefix(whole) : scatter(whole);
  }

  Kernel take() { return std::move(kernel_); }

 private:
  IndexExpr address(const Evaluation& element) const {
    return address_of(element.indices, graph_.strides_of(element.node));
  }

  // Addresses and offsets count whole elements here, and parts in the kernel.

  std::optional<ExprId> in_parts(std::optional<ExprId> offset, DType dtype) {
    return offset && is_complex(dtype) ? builder_.apply(Op::add, {*offset, *offset}) : offset;
  }

  Exprs load(NodeId id, const IndexExpr& place, std::optional<ExprId> offset = {}) {
    const DType dtype = graph_[id].dtype;
    Exprs value;
    for (int part = 0; part < parts_of(dtype); ++part)
      value.push_back(builder_.load(buffers_[id], place * parts_of(dtype) + Size(part), real_dtype(dtype),
                                    in_parts(offset, dtype)));
    return value;
  }

  void store(NodeId id, const IndexExpr& place, const Exprs& value, std::optional<ExprId> offset = {}) {
    for (int part = 0; part < std::ssize(value); ++part)
      builder_.store(buffers_[id], place * std::ssize(value) + Size(part), value[part],
                     in_parts(offset, graph_[id].dtype));
  }

  std::vector<Exprs> operands_at(const Evaluation& element) {
    return collect(operands_of(graph_, kernel_.domain, element),
                   [&](const Evaluation& e) { return value_of(e); });
  }

  /// It runs in double precision, so that a long float32 total does not drift.
  void prefix(const Evaluation& whole) {
    const DType dtype = real_dtype(graph_[whole.node].dtype);
    Reduction reduction{graph_[whole.node].as<Prefix>()->reducer};
    for (const Exprs& operand : operands_at(whole)) {
      for (const ExprId part : operand)
        reduction.inputs.push_back(builder_.cast(part, is_floating(dtype) ? DType::float64 : dtype));
    }
    kernel_.running = Kernel::kEach;
    const Exprs state = builder_.reduce(reduction);
    const auto total = std::span(state).last(parts_of(graph_[whole.node].dtype));
    store(whole.node, address(whole),
          collect(total, [&](ExprId part) { return builder_.cast(part, dtype); }));
  }

  void scatter(const Evaluation& whole) {
    const auto& how = *graph_[whole.node].as<sized::Scatter>();
    const std::vector<Exprs> operands = operands_at(whole);
    if (operands.size() > 1 || how.repeats != Repeats::never || how.address.axes() != kernel_.domain.all()) {
      kernel_.scatter = {how.combine, how.repeats};
      return store(whole.node, how.address, operands[0],
                   operands.size() > 1 ? std::optional(operands[1][0]) : std::nullopt);
    }
    // Where the stores cannot meet, it is a map over part of the array.
    store(whole.node, how.address,
          how.combine ? apply({*how.combine}, {load(whole.node, how.address), operands[0]}) : operands[0]);
  }

  Exprs value_of(const Evaluation& element) {
    if (const auto found = values_.find(element); found != values_.end()) return found->second;
    const SizedNode& node = graph_[element.node];
    if (const auto* position = node.as<sized::Position>())
      return {builder_.index(position->value.substitute(element.indices))};
    if (const auto* inside = node.as<sized::Inside>())
      return {builder_.inside(inside->position.substitute(element.indices), inside->extent)};
    const auto* number = node.as<sized::Number>();
    if (number == nullptr) return load(element.node, address(element));
    Exprs value;
    for (int part = 0; part < parts_of(node.dtype); ++part)
      value.push_back(number_part(element.node, *number, part));
    return value;
  }

  ExprId number_part(NodeId id, const sized::Number& number, int part) {
    const DType dtype = real_dtype(number.value.dtype());
    const Scalar value =
        part == 0 ? number.value.cast(dtype) : Scalar(number.value.as<Complex>().imag(), dtype);
    if (number.fixed) return builder_.literal(value);
    const Scalar passed = dtype == DType::boolean ? value.cast(DType::uint8) : value;
    const Expr parameter{
        .kind = Expr::kParameter, .dtype = passed.dtype(), .source = id, .part = part, .value = passed};
    return builder_.cast(builder_.add(parameter), dtype);
  }

  Exprs compute(const Evaluation& element) {
    const SizedNode& node = graph_[element.node];
    std::vector<Exprs> operands = operands_at(element);
    if (const auto* gather = node.as<sized::Gather>())
      return load(node.operands[0], gather->address.substitute(element.indices), operands[0][0]);
    if (const auto* check = node.as<sized::Check>()) {
      return {builder_.add({.kind = Expr::kCheck,
                            .dtype = DType::int64,
                            .operands = operands[0],
                            .source = check->fault ? faults_ : -1,
                            .part = check->fault.value_or(0),
                            .extent = check->extent})};
    }
    if (const auto* map = node.as<Map>()) return apply(*map, operands);
    if (const auto* reduction = node.as<sized::Reduce>()) {
      Exprs state = graph_.needs_loop(node) ? loop(reduction->reducer, operands[0])
                                            : unroll(reduction->reducer, operands);
      return finds_position(reduction->reducer) ? Exprs{state.back()} : state;
    }
    return operands[0];
  }

  Exprs apply(const Map& map, const std::vector<Exprs>& x) {
    switch (map.op) {
      case Op::real: return {x[0][0]};
      case Op::imag: return {x[0][1]};
      case Op::complex: return {x[0][0], x[1][0]};
      case Op::add: return builder_.sum(x[0], x[1]);
      case Op::multiply: return builder_.product(x[0], x[1]);
      case Op::where: return builder_.select(x[0][0], x[1], x[2]);
      default: break;
    }
    ensure(x[0].size() == 1, "a complex function was not expanded");
    if (map.op == Op::cast) return {builder_.cast(x[0][0], map.result)};
    return {builder_.apply(map.op, collect(x, [](const Exprs& value) { return value[0]; }))};
  }

  Exprs loop(Reducer reducer, Exprs element) {
    const Domain& domain = kernel_.domain;
    const IndexExpr position =
        address_of(domain.indices_of(domain.inner), row_major_strides(domain.extents_of(domain.inner)));
    if (finds_position(reducer)) element.push_back(builder_.index(position));
    return builder_.reduce({reducer, element});
  }

  Exprs unroll(Reducer reducer, std::vector<Exprs>& elements) {
    for (std::int64_t i = 0; i < std::ssize(elements) && finds_position(reducer); ++i) {
      elements[i].push_back(builder_.literal(Scalar(i)));
    }
    Exprs state = elements[0];
    // Every sum starts from 0.0, so that one of negative zeros has the same sign at any length.
    if (reducer == Reducer::sum) {
      state = builder_.sum(Exprs(state.size(), builder_.literal({0, kernel_[state[0]].dtype})), state);
    }
    for (std::size_t i = 1; i < elements.size(); ++i) state = builder_.combine(reducer, state, elements[i]);
    return state;
  }

  const SizedGraph& graph_;
  const std::vector<BufferId>& buffers_;
  BufferId faults_;
  Kernel kernel_;
  KernelBuilder builder_{kernel_};
  std::map<Evaluation, Exprs> values_;
};

}  // namespace

Kernel lower(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers,
             BufferId faults) {
  return Lowering(graph, group, buffers, faults).take();
}

}  // namespace symx
