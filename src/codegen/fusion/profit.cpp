// Whether fusing pays.
#include "codegen/fusion/profit.hpp"

#include <algorithm>
#include <set>

#include "core/support.hpp"

namespace symx {
namespace {

constexpr double kGatherCost = 4;  // in additions

}  // namespace

// An H100 does about 10 additions in the time that it moves a byte, and a launch idles it for microseconds.
// A CPU core does about 2, and its launch is a function call with a cold loop.
Profit::Profit(const SizedGraph& graph, const Target& target)
    : graph_(graph),
      cones_(graph.nodes.size()),
      byte_cost_(target.is_gpu ? 10 : 2),
      launch_cost_(target.is_gpu ? 2e7 : 2e4),
      reuse_(target.is_gpu ? 4 : 1024) {
  const std::vector<int> users = graph.count_users();
  std::vector<bool> in_memory = collect(graph.nodes, [&](const SizedNode& node) {
    return node.is_one_of<sized::Load>() || node.runs_alone() || graph.needs_loop(node);
  });
  for (const SizedGraph::Result& result : graph.results) {
    if (result.node) in_memory[*result.node] = true;
  }

  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const SizedNode& node = graph[id];
    Cone& cone = cones_[id];
    if (const auto* map = node.as<Map>()) cone.work = info(map->op).cost;
    if (node.is_one_of<sized::Apply>()) cone.work = info(Op::formula).cost;
    if (graph.needs_loop(node)) cone.reduction = id;
    for (const NodeId operand : node.operands) {
      if (node.is_one_of<sized::Gather>() && operand == node.operands[0]) {
        cone.work += kGatherCost;
        cone.read_bytes += size_bytes(node.dtype);
        continue;
      }
      const Cone& behind = cones_[operand];
      double ratio = static_cast<double>(graph[operand].size()) / static_cast<double>(node.size());
      if (node.is_view()) ratio = std::min(ratio, 1.0);
      const double share = ratio / users[operand];
      cone.work +=
          (in_memory[operand] ? 0 : behind.work * share) + (node.as<sized::Reduce>() != nullptr ? ratio : 0);
      cone.read_bytes += (in_memory[operand] ? size_bytes(graph[operand].dtype) : behind.read_bytes) * share;
      if (ratio > 0.5) cone.sources |= behind.sources | (in_memory[operand] ? bit(operand % 64) : 0);
      if (node.as<Map>() != nullptr && ratio == 1 && !cone.reduction) cone.reduction = behind.reduction;
    }
  }
}

double Profit::times_computed(NodeId id, const Domain& domain, const std::vector<Indices>& uses) const {
  // Tiny axes are unrolled, after which all uses along them share their elements.
  const Sizes& shape = graph_[id].shape;
  std::set<Indices> distinct;
  for (Indices indices : uses) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_tiny(shape[axis])) indices[axis] = {};
    }
    distinct.insert(std::move(indices));
  }
  double total = 0;
  for (const Indices& indices : distinct) {
    const AxisSet varying = axes_of(indices);
    const std::vector<int> loops =
        domain.axes_in((varying & domain.inner) != 0 ? domain.all() : domain.outer());
    double times = 1;
    for (const int axis : loops) {
      const auto extent = static_cast<double>(domain.extents[axis].value());
      if ((varying & bit(axis)) != 0) {
        times *= extent;
      } else if (!is_tiny(domain.extents[axis])) {
        times *= axis + 1 == std::ssize(domain.extents) ? std::max(1.0, extent / reuse_) : extent;
      }
    }
    total += times;
  }
  for (const Size& extent : shape) total *= is_tiny(extent) ? static_cast<double>(extent.value()) : 1;
  return total;
}

bool Profit::prefers_recomputing(NodeId id, double times, int kernels, bool has_home) const {
  const SizedNode& node = graph_[id];
  const Cone& cone = cones_[id];
  const auto size = static_cast<double>(node.size());
  const double bytes = size_bytes(node.dtype);
  // A few operations on scalars hide behind any kernel's memory traffic.
  if (node.shape.empty() && cone.work <= 100 && !cone.reduction && kernels <= 3) return true;
  // A value that dwarfs its own inputs, as an N by N one does, may not fit in memory at all. A mask that is
  // made of positions is not worth any.
  const bool dwarfs_inputs = 16 * cone.read_bytes < bytes && size * bytes > (1 << 20);
  if ((dwarfs_inputs || (cone.read_bytes == 0 && cone.work <= 4)) && times <= 8 * size) return true;
  // Copies also cost compile time, which the estimate below leaves out.
  if (kernels > 3 && cone.work > 2) return false;
  // Without a home, the reduction behind the node is stored if the node is not, by the same launch.
  const bool store_needs_launch = !has_home && !cone.reduction;
  const double extra_bytes = (kernels - 1) * cone.read_bytes +
                             (!has_home && cone.reduction ? size_bytes(graph_[*cone.reduction].dtype) : 0);
  const double recomputing = (times - size) * cone.work + size * extra_bytes * byte_cost_;
  const double storing =
      size * bytes * byte_cost_ * (kernels + store_needs_launch) + (store_needs_launch ? launch_cost_ : 0);
  return recomputing <= storing;
}

bool Profit::is_worth_skipping(NodeId id) const {
  const SizedNode& node = graph_[id];
  const double gain = cones_[id].work - 2 * size_bytes(node.dtype) * byte_cost_;
  return !node.is_view() && gain * static_cast<double>(node.size()) > 4 * launch_cost_;
}

bool Profit::is_small(NodeId id) const {
  const SizedNode& node = graph_[cones_[id].reduction ? graph_[*cones_[id].reduction].operands[0] : id];
  return static_cast<double>(node.size()) * size_bytes(node.dtype) * byte_cost_ < launch_cost_;
}

}  // namespace symx
