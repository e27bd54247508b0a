// What a kernel's loops allow it to hold. Whether that pays is in profit.cpp.
#include <algorithm>

#include "codegen/fusion/group.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// The axes, if each index is a different one of them.
std::optional<AxisSet> distinct_axes(const Indices& indices) {
  AxisSet seen = 0;
  for (const IndexExpr& index : indices) {
    if (!index.as_axis() || (seen & index.axes()) != 0) return std::nullopt;
    seen |= index.axes();
  }
  return seen;
}

/// A row that is passed over again after its reduction stays with one CPU thread or one GPU block. That needs
/// enough rows to fill the machine, or rows so short that it does not matter.
bool rows_can_stay_whole(const Domain& domain, bool along_memory, const Target& target) {
  const std::int64_t rows = domain.count(domain.outer());
  const std::int64_t length = domain.count(domain.inner);
  if (along_memory) return length <= (1 << 15) || rows >= (target.is_gpu ? 2 * target.multiprocessors : 16);
  return length <= 1024 || rows * length <= (1 << 16) ||
         (target.is_gpu && rows >= 64 * std::int64_t{target.multiprocessors});
}

Indices with_reduced(const sized::Reduce& reduce, Indices kept, const Indices& reduced) {
  for (std::size_t i = 0; i < reduced.size(); ++i) kept.insert(kept.begin() + reduce.axes[i], reduced[i]);
  return kept;
}

}  // namespace

std::vector<int> Domain::axes_in(AxisSet set) const {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    if ((set & bit(axis)) != 0) axes.push_back(axis);
  }
  return axes;
}

int Domain::longest_in(AxisSet set) const {
  const std::vector<int> axes = axes_in(set);
  return *std::max_element(axes.begin(), axes.end(),
                           [&](int a, int b) { return extents[a].value() < extents[b].value(); });
}

Sizes Domain::extents_of(AxisSet set) const {
  return collect(axes_in(set), [&](int axis) { return extents[axis]; });
}

Indices Domain::indices_of(AxisSet set) const {
  return collect(axes_in(set), [&](int axis) { return IndexExpr::axis(axis, extents[axis]); });
}

std::vector<Evaluation> operands_of(const SizedGraph& graph, const Domain& domain,
                                    const Evaluation& evaluation) {
  const SizedNode& node = graph[evaluation.node];
  if (node.is_view()) return {{node.operands[0], graph.through_view(node, evaluation.indices)}};
  if (const auto* loop = node.as<sized::LaneLoop>()) return loop->reads;
  const auto* reduce = node.as<sized::Reduce>();
  if (reduce == nullptr) {
    return collect(std::span(node.operands).subspan(node.memory_operands().size()), [&](NodeId id) {
      return Evaluation{id, graph[id].shape.empty() ? Indices() : evaluation.indices};
    });
  }
  if (graph.needs_loop(node)) {
    return {{node.operands[0], with_reduced(*reduce, evaluation.indices, domain.indices_of(domain.inner))}};
  }
  const Sizes extents = graph.reduced_extents(node);
  const Size count = product(extents);
  std::vector<Evaluation> elements;
  elements.reserve(count.value());
  for (std::int64_t i = 0; i < count.value(); ++i) {
    elements.push_back({node.operands[0], with_reduced(*reduce, evaluation.indices,
                                                       reshape_indices({Size(i)}, {count}, extents))});
  }
  return elements;
}

bool reach_all(const Sizes& shape, const Indices& indices) {
  const auto spans = [](const Size& extent, const IndexExpr& index) {
    return index.terms()[0].atom.size.value() == extent.value();
  };
  return distinct_axes(indices) && std::equal(shape.begin(), shape.end(), indices.begin(), spans);
}

bool covers(const Domain& domain, const Indices& indices) {
  const std::optional<AxisSet> axes = distinct_axes(indices);
  return axes == domain.all() || axes == domain.outer();
}

std::optional<Domain> with_reduction(const SizedGraph& graph, const Domain& domain,
                                     const Evaluation& reduction, AxisSet user_axes, const Target& target) {
  const std::optional<AxisSet> rows = distinct_axes(reduction.indices);
  if (!reach_all(graph[reduction.node].shape, reduction.indices) ||
      (domain.inner != 0 && *rows != domain.outer()))
    return std::nullopt;
  const SizedNode& node = graph[reduction.node];
  const Sizes reduced = graph.reduced_extents(node);
  Domain result = domain;
  if (*rows == domain.all()) result.extents.insert(result.extents.end(), reduced.begin(), reduced.end());
  result.inner = result.all() & ~*rows;
  if (result.extents_of(result.inner) != reduced) return std::nullopt;
  const bool along_memory =
      node.as<sized::Reduce>()->axes.back() + 1 == std::ssize(graph[node.operands[0]].shape);
  if ((user_axes & result.inner) != 0 && !rows_can_stay_whole(result, along_memory, target))
    return std::nullopt;
  return result;
}

}  // namespace symx
