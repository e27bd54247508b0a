// Lowers a group to the kernel IR: each node becomes an expression of the indices at which it is needed.
#include "codegen/kernel/elements.hpp"
#include "codegen/loops/lanes.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

class Lowering {
 public:
  Lowering(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers, BufferId faults,
           bool contracts)
      : graph_(graph),
        buffers_(buffers),
        contracts_(contracts),
        kernel_{.domain = group.domain},
        builder_(kernel_, faults) {
    // A lane loop comes after what it reads, and before what follows from it.
    const bool loops = group.alone && graph[*group.alone].is_loop();
    for (const bool early : {true, false}) {
      for (std::size_t i = group.evaluations.size(); i-- > 0;) {
        const Evaluation& element = group.evaluations[i];
        if (early == (!loops || element.node < *group.alone)) values_[element] = compute(element);
      }
      if (early && loops)
        values_.merge(lower_lanes(
            graph, *group.alone, buffers, [&](const Evaluation& read) { return value_of(read); }, kernel_,
            builder_));
    }
    for (const Evaluation& stored : group.stores) {
      store(stored.node, address(stored), values_.at(stored));
    }
    if (!group.alone || loops) return;
    const Evaluation whole{*group.alone, identity_indices(group.domain.extents)};
    graph[whole.node].is_one_of<Prefix>() ? prefix(whole) : scatter(whole);
  }

  Kernel take() { return std::move(kernel_); }

 private:
  IndexExpr address(const Evaluation& element) const {
    return address_of(element.indices, graph_.strides_of(element.node));
  }

  Exprs load(NodeId id, const IndexExpr& place, std::optional<ExprId> offset = {}) {
    return builder_.load_element(buffers_[id], graph_[id].dtype, place, offset);
  }

  void store(NodeId id, const IndexExpr& place, const Exprs& value, std::optional<ExprId> offset = {}) {
    for (const Store& part : builder_.element_stores(buffers_[id], place, value, offset))
      kernel_.stores.push_back(part);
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
          how.combine ? builder_.map({*how.combine}, {load(whole.node, how.address), operands[0]})
                      : operands[0]);
  }

  Exprs value_of(const Evaluation& element) {
    if (const auto found = values_.find(element); found != values_.end()) return found->second;
    const SizedNode& node = graph_[element.node];
    const bool is_in_memory = !node.is_leaf() || node.is_one_of<sized::Load>();
    return is_in_memory ? load(element.node, address(element))
                        : builder_.leaf(node, element.indices, element.node);
  }

  Exprs compute(const Evaluation& element) {
    const SizedNode& node = graph_[element.node];
    std::vector<Exprs> operands = operands_at(element);
    if (const auto* gather = node.as<sized::Gather>())
      return load(node.operands[0], gather->address.substitute(element.indices), operands[0][0]);
    if (takes_in_products(node)) return {sum_of_products(operands)};
    if (!graph_.needs_loop(node)) return builder_.combine_operands(node, std::move(operands));
    const Reducer reducer = node.as<sized::Reduce>()->reducer;
    Exprs state = loop(reducer, operands[0]);
    return finds_position(reducer) ? Exprs{state.back()} : state;
  }

  /// Products that are stored are left alone, or the sum would differ between the kernels that compute it.
  bool takes_in_products(const SizedNode& node) const {
    const auto* reduce = node.as<sized::Reduce>();
    if (!contracts_ || reduce == nullptr || reduce->reducer != Reducer::sum || !is_floating(node.dtype) ||
        graph_.needs_loop(node))
      return false;
    const auto* terms = graph_[node.operands[0]].as<Map>();
    return terms != nullptr && terms->op == Op::multiply && buffers_[node.operands[0]] < 0;
  }

  ExprId sum_of_products(const std::vector<Exprs>& products) {
    ExprId total = builder_.literal({0, builder_.dtype(products[0][0])});
    for (const Exprs& term : products)
      total = builder_.apply(Op::fma, concatenated(kernel_[term[0]].operands, Exprs{total}));
    return total;
  }

  Exprs loop(Reducer reducer, Exprs element) {
    const Domain& domain = kernel_.domain;
    const IndexExpr position =
        address_of(domain.indices_of(domain.inner), row_major_strides(domain.extents_of(domain.inner)));
    if (finds_position(reducer)) element.push_back(builder_.index(position));
    return builder_.reduce({reducer, element});
  }

  const SizedGraph& graph_;
  const std::vector<BufferId>& buffers_;
  bool contracts_;
  Kernel kernel_;
  ElementBuilder builder_;
  std::map<Evaluation, Exprs> values_;
};

}  // namespace

Kernel lower(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers,
             BufferId faults, const Target& target) {
  return Lowering(graph, group, buffers, faults, target.contracts).take();
}

}  // namespace symx
