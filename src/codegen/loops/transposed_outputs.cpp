// Spares the kernel that would transpose a lane loop's output.
#include <numeric>

#include "codegen/loops/body.hpp"
#include "core/support.hpp"

namespace symx {

void write_outputs_transposed(SizedGraph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const SizedGraph::Result& result : graph.results) {
    if (result.node) ++uses[*result.node];
  }
  for (std::size_t id = graph.nodes.size(); id-- > 0;) {
    if (uses[id] == 0 && !graph.nodes[id].can_fault()) continue;
    for (const NodeId operand : graph.nodes[id].operands) ++uses[operand];
  }
  for (SizedGraph::Result& result : graph.results) {
    if (!result.node || !graph[*result.node].is_one_of<sized::Remap>()) continue;
    SizedNode& view = graph.nodes[*result.node];
    SizedNode& output = graph.nodes[view.operands[0]];
    auto* own = std::get_if<sized::Part>(&output.op);
    const auto* loop = own != nullptr ? graph[output.operands[0]].as<sized::LaneLoop>() : nullptr;
    if (loop == nullptr || uses[view.operands[0]] > 1 || view.shape.size() != output.shape.size()) continue;
    std::vector<int>& axes = std::get<sized::Remap>(view.op).axes;
    own->strides =
        collect(axes, [strides = row_major_strides(view.shape)](int axis) { return strides[axis]; });
    std::iota(axes.begin(), axes.end(), 0);
    output.shape = view.shape;
    result.node = view.operands[0];
  }
}

}  // namespace symx
