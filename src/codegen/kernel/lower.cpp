// Lowers a group to the kernel IR: each node becomes an expression of the indices at which it is needed.
#include "codegen/kernel/kernel.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

class Lowering {
 public:
  Lowering(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers)
      : graph_(graph), buffers_(buffers), kernel_{.domain = group.domain} {
    for (auto it = group.evaluations.rbegin(); it != group.evaluations.rend(); ++it)
      values_[*it] = compute(*it);
    for (const Evaluation& stored : group.stores) {
      const Exprs value = values_.at(stored);
      for (int part = 0; part < std::ssize(value); ++part) {
        builder_.store(buffers[stored.node], address(stored, part), value[part]);
      }
    }
  }

  Kernel take() { return std::move(kernel_); }

 private:
  Index address(const Evaluation& element, int part) const {
    const SizedNode& node = graph_[element.node];
    const auto* load = node.as<sized::Load>();
    const Sizes strides = load != nullptr ? load->strides : row_major_strides(node.shape);
    return address_of(element.indices, strides) * parts_of(node.dtype) + Size(part);
  }

  Exprs value_of(const Evaluation& element) {
    if (const auto found = values_.find(element); found != values_.end()) return found->second;
    const SizedNode& node = graph_[element.node];
    if (node.as<sized::Iota>() != nullptr) return {builder_.index(element.indices[0])};
    const auto* number = node.as<sized::Number>();
    Exprs value;
    for (int part = 0; part < parts_of(node.dtype); ++part) {
      value.push_back(number != nullptr ? number_part(element.node, *number, part)
                                        : builder_.load(buffers_[element.node], address(element, part),
                                                        real_dtype(node.dtype)));
    }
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
    std::vector<Exprs> operands = collect(operands_of(graph_, kernel_.domain, element),
                                          [&](const Evaluation& e) { return value_of(e); });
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
    const Index position =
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
  Kernel kernel_;
  KernelBuilder builder_{kernel_};
  std::map<Evaluation, Exprs> values_;
};

}  // namespace

Kernel lower(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers) {
  return Lowering(graph, group, buffers).take();
}

}  // namespace symx
