// The fused graph for Graphviz. A node that several kernels compute is drawn in each.
#include <set>

#include "codegen/fusion/group.hpp"
#include "graph/print/dot.hpp"

namespace symx {

std::string draw_fusion(const Graph& graph, const Signature& signature, const Target& target) {
  const SizedGraph sized = specialize(graph, signature, target);
  const auto label_of = [&](NodeId id) {
    const SizedNode& node = sized[id];
    const auto* load = node.as<sized::Load>();
    const bool is_variable = load != nullptr && load->source < std::ssize(graph.variables);
    return fmt::format("{}\n{} {}", is_variable ? describe(graph.variables[load->source]) : name_of(node),
                       to_string(node.dtype), to_string(values_of(node.shape)));
  };

  DotWriter dot;
  std::set<NodeId> loads;
  int number = 0;
  for (const Group& group : fuse(sized, target).in_order) {
    std::set<NodeId> stored;
    for (const Evaluation& store : group.stores) stored.insert(store.node);
    if (group.alone) stored.insert(*group.alone);
    std::set<NodeId> members = stored;
    for (const Evaluation& evaluation : group.evaluations) members.insert(evaluation.node);
    for (const NodeId id : std::set(members)) {
      for (const NodeId operand : sized[id].operands) {
        if (sized[operand].is_leaf())
          (sized[operand].is_one_of<sized::Load>() ? loads : members).insert(operand);
      }
    }
    const auto id_of = [&](NodeId id) {
      return members.contains(id) && !stored.contains(id) ? fmt::format("n{}_{}", id, number)
                                                          : fmt::format("n{}", id);
    };

    dot.begin_cluster(fmt::format("step {}: {}", ++number,
                                  group.alone && sized[*group.alone].is_one_of<sized::Product>() ? "BLAS"
                                  : group.alone && sized[*group.alone].is_one_of<sized::Call>()  ? "library"
                                                                                                 : "kernel"));
    for (const NodeId id : members) {
      dot.node(id_of(id), label_of(id),
               stored.contains(id) ? DotWriter::Look::stored : DotWriter::Look::operation);
      for (const NodeId operand : sized[id].operands) dot.edge(id_of(operand), id_of(id));
    }
    dot.end_cluster();
  }
  for (const NodeId id : loads) dot.node(fmt::format("n{}", id), label_of(id), DotWriter::Look::source);
  return dot.text();
}

}  // namespace symx
