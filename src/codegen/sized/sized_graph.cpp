// Questions about a sized graph, its verifier and its text.
#include "codegen/sized/sized_graph.hpp"

#include <algorithm>

#include "codegen/loops/body.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kLongestUnrolled = 16;
constexpr int kMostViewsFollowed = 12;

}  // namespace

std::string name_of(const SizedNode& node) {
  return std::visit(
      Overloaded{
          [](const sized::Load& load) { return fmt::format("load b{}", load.source); },
          [](const sized::Number& number) { return to_string(number.value); },
          [](const sized::Position& position) { return "position " + to_string(position.value); },
          [](const sized::Inside& inside) {
            return fmt::format("0 <= {} < {}", to_string(inside.position), to_string(inside.extent));
          },
          [](const sized::Reindex& view) {
            return "reindex[" + join(collect(view.indices, [](const IndexExpr& i) { return to_string(i); })) +
                   "]";
          },
          [](const sized::Check& check) { return std::string(check.fault ? "check_index" : "clamp_index"); },
          [](const sized::Gather& gather) { return "gather[" + to_string(gather.address) + "]"; },
          [](const sized::Scatter& scatter) {
            return Scatter{scatter.combine}.name() + "[" + to_string(scatter.address) + "]";
          },
          [](const Prefix& prefix) { return prefix.name(); },
          [](const Map& map) { return map.name(); },
          [](const sized::Remap& remap) { return "remap" + to_string(Shape(remap.axes)); },
          [](const sized::Reshape&) { return std::string("reshape"); },
          [](const sized::Copy&) { return std::string("copy"); },
          [](const sized::Reduce& reduce) {
            return to_string(reduce.reducer) + to_string(Shape(reduce.axes));
          },
          [](const sized::Product&) { return std::string("product"); },
          [](const sized::Apply& apply) { return fmt::format("formula{}", apply.formula); },
          [](const sized::Call& call) { return "call " + call.routine->spec->name(); },
          [](const sized::LaneLoop&) { return std::string("lane_loop"); },
          [](const sized::SteppedLoop&) { return std::string("loop"); },
          [](const sized::Part& result) { return fmt::format("result[{}]", result.slot); },
          [](const sized::Row&) { return std::string("row"); },
      },
      node.op);
}

std::span<const NodeId> SizedNode::memory_operands() const {
  if (const auto* loop = as<sized::LaneLoop>()) return loop->memory;
  if (is_one_of<sized::Product, sized::Call, sized::SteppedLoop>()) return operands;
  return std::span(operands).first(is_one_of<sized::Gather, sized::Scatter>() ? 1 : 0);
}

bool SizedNode::can_fault() const {
  if (const auto* loop = as<sized::LaneLoop>()) return loop->body->graph.can_fault();
  if (const auto* loop = as<sized::SteppedLoop>())
    return loop->body->graph.can_fault() || loop->body->test.can_fault();
  return as<sized::Check>() != nullptr && as<sized::Check>()->fault;
}

bool SizedGraph::can_fault() const {
  return std::any_of(nodes.begin(), nodes.end(), [](const SizedNode& node) { return node.can_fault(); });
}

bool SizedNode::communicates() const {
  if (const auto* loop = as<sized::LaneLoop>()) return loop->body->graph.communicates();
  if (const auto* loop = as<sized::SteppedLoop>())
    return loop->body->graph.communicates() || loop->body->test.communicates();
  return is_one_of<sized::Call>() && as<sized::Call>()->routine->kind() == RoutineSpec::kCollective;
}

bool SizedGraph::communicates() const { return std::ranges::any_of(nodes, &SizedNode::communicates); }

std::vector<int> SizedGraph::count_users() const {
  std::vector<int> users(nodes.size());
  for (const SizedNode& node : nodes) {
    for (const NodeId operand : node.operands) ++users[operand];
  }
  return users;
}

std::vector<NodeId> SizedGraph::parts_of(NodeId id) const {
  std::vector<NodeId> parts;
  for (NodeId next = id + 1; next < std::ssize(nodes) && nodes[next].is_one_of<sized::Part>(); ++next)
    parts.push_back(next);
  return parts;
}

std::int64_t SizedNode::size() const { return element_count(values_of(shape)); }

Sizes SizedGraph::reduced_extents(const SizedNode& reduction) const {
  const Sizes& from = nodes[reduction.operands[0]].shape;
  return collect(reduction.as<sized::Reduce>()->axes, [&](int axis) { return from[axis]; });
}

bool SizedGraph::needs_loop(const SizedNode& node) const {
  if (node.as<sized::Reduce>() == nullptr) return false;
  const Size count = product(reduced_extents(node));
  return !count.is_constant() || count.value() > kLongestUnrolled;
}

Indices SizedGraph::through_view(const SizedNode& view, const Indices& indices) const {
  if (const auto* remap = view.as<sized::Remap>())
    return collect(remap->axes, [&](int axis) { return indices[axis]; });
  if (const auto* reindex = view.as<sized::Reindex>())
    return collect(reindex->indices, [&](const IndexExpr& index) { return index.substitute(indices); });
  return reshape_indices(indices, view.shape, nodes[view.operands[0]].shape);
}

std::optional<SizedGraph::Beneath> SizedGraph::beneath_views(NodeId id) const {
  Indices indices = identity_indices(nodes[id].shape);
  for (int depth = 0; nodes[id].is_view(); id = nodes[id].operands[0]) {
    const auto is_heavy = [](const IndexExpr& index) { return index.weight() > kHeaviestIndex; };
    if (++depth > kMostViewsFollowed || std::any_of(indices.begin(), indices.end(), is_heavy))
      return std::nullopt;
    indices = through_view(nodes[id], indices);
  }
  return Beneath{id, std::move(indices)};
}

std::optional<SizedGraph::Located> SizedGraph::locate(NodeId id) const {
  const std::optional<Beneath> found = beneath_views(id);
  if (!found || (nodes[found->node].is_leaf() && !nodes[found->node].is_one_of<sized::Load>()))
    return std::nullopt;
  IndexExpr address = address_of(found->indices, strides_of(found->node));
  return address.is_linear() ? std::optional(Located{found->node, std::move(address)}) : std::nullopt;
}

Sizes SizedGraph::strides_of(NodeId id) const {
  const auto* load = nodes[id].as<sized::Load>();
  return load != nullptr ? load->strides : row_major_strides(nodes[id].shape);
}

void verify(const SizedGraph& graph) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const SizedNode& node = graph[id];
    for (const Size& extent : node.shape) ensure(extent.value() > 1, "a sized node has an extent below 2");
    for (const NodeId operand : node.operands) {
      const Sizes& shape = graph[operand].shape;
      ensure(operand < id, "a sized node comes before its operand");
      ensure(node.as<Map>() == nullptr || shape.empty() || values_of(shape) == values_of(node.shape),
             "a sized map broadcasts");
      ensure(node.as<sized::Reshape>() == nullptr || graph[operand].size() == node.size(),
             "a reshape changes the size");
    }
  }
  for (const SizedGraph::Result& result : graph.results) {
    ensure(element_count(result.shape) == (result.node ? graph[*result.node].size() : 0),
           "a result has the wrong size");
    ensure(!result.node || graph[*result.node].dtype == result.dtype, "a result has the wrong dtype");
  }
}

std::string describe(const SizedGraph& graph, NodeId id) {
  const SizedNode& node = graph[id];
  return fmt::format("%{} ({})", id,
                     node.origin.operation != nullptr ? to_string(node.origin) : name_of(node));
}

std::string dump(const SizedGraph& graph) {
  const auto reference = [](NodeId id) { return fmt::format("%{}", id); };
  std::string text;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const SizedNode& node = graph[id];
    text += fmt::format("  %{}: {}{} = {}{}{}\n", id, to_string(node.dtype), to_string(values_of(node.shape)),
                        name_of(node), node.is_leaf() ? "" : " ", join(collect(node.operands, reference)));
  }
  const auto result_text = [&](const SizedGraph::Result& result) {
    return result.node ? reference(*result.node) : "empty";
  };
  return text + "  return " + join(collect(graph.results, result_text)) + "\n";
}

}  // namespace symx
