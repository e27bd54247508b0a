// Adds nodes to a sized graph in its normal form.
#include "codegen/sized/builder.hpp"

#include <algorithm>
#include <numeric>

#include "core/support.hpp"

namespace symx {
namespace {

/// An axis's number once the axes of extent 1 are gone.
int without_units(std::int64_t axis, const Sizes& shape) {
  return static_cast<int>(
      std::count_if(shape.begin(), shape.begin() + axis, [](const Size& s) { return !s.is(1); }));
}

/// Those of the indices, one for each axis of the shape, that its node has an axis for.
Indices along_kept_axes(const Indices& indices, const Sizes& shape) {
  Indices kept;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is(1)) kept.push_back(indices[axis]);
  }
  return kept;
}

}  // namespace

Sizes without_unit_axes(const Sizes& shape) {
  Sizes kept = shape;
  std::erase_if(kept, [](const Size& extent) { return extent.is(1); });
  return kept;
}

Indices own_indices(const Sizes& shape) {
  int axis = 0;
  return collect(shape, [&](const Size& extent) {
    return extent.is(1) ? IndexExpr() : IndexExpr::axis(axis++, extent);
  });
}

Shaped SizedBuilder::add(decltype(SizedNode::op) op, DType dtype, const Sizes& shape,
                         std::vector<NodeId> operands) {
  graph_.nodes.push_back(
      {std::move(op), dtype, without_unit_axes(shape), std::move(operands), OriginScope::current()});
  return {static_cast<NodeId>(graph_.nodes.size()) - 1, shape, dtype};
}

Shaped SizedBuilder::fill(const Scalar& value, const Sizes& shape) {
  return broadcast(add(sized::Number{value, true}, value.dtype(), {}), shape);
}

Shaped SizedBuilder::remap(const Shaped& operand, const std::vector<int>& axes, const Sizes& shape) {
  std::vector<int> kept;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (!operand.shape[k].is(1)) kept.push_back(without_units(axes[k], shape));
  }
  NodeId source = *operand.node;
  if (const auto* inner = graph_[source].as<sized::Remap>()) {
    kept = collect(inner->axes, [&](int axis) { return kept[axis]; });
    source = graph_[source].operands[0];
  }
  const Sizes extents = without_unit_axes(shape);
  if (kept.size() == extents.size() && std::is_sorted(kept.begin(), kept.end()))
    return {source, shape, operand.dtype};
  const auto [found, is_new] = remaps_.try_emplace({source, kept, extents});
  if (is_new) found->second = *add(sized::Remap{kept}, operand.dtype, shape, {source}).node;
  return {found->second, shape, operand.dtype};
}

Shaped SizedBuilder::broadcast(const Shaped& operand, const Sizes& shape) {
  std::vector<int> axes(operand.shape.size());
  std::iota(axes.begin(), axes.end(), static_cast<int>(shape.size() - axes.size()));
  return remap(operand, axes, shape);
}

Shaped SizedBuilder::reshape(const Shaped& operand, const Sizes& shape) {
  const Sizes extents = without_unit_axes(shape);
  const Sizes& from = graph_[*operand.node].shape;
  if (extents == from || (extents.size() == 1 && from.size() == 1))
    return {operand.node, shape, operand.dtype};
  return add(sized::Reshape{}, operand.dtype, shape, {*operand.node});
}

Shaped SizedBuilder::reindex(const Shaped& operand, const Indices& indices, const Sizes& shape) {
  const Indices kept = along_kept_axes(indices, operand.shape);
  if (kept.empty()) return broadcast({operand.node, {}, operand.dtype}, shape);
  const Sizes extents = without_unit_axes(shape);
  if (kept == identity_indices(extents) && values_of(extents) == values_of(graph_[*operand.node].shape))
    return {operand.node, shape, operand.dtype};
  return add(sized::Reindex{kept}, operand.dtype, shape, {*operand.node});
}

Shaped SizedBuilder::copy(const Shaped& operand, bool is_stored) {
  return add(sized::Copy{is_stored}, operand.dtype, operand.shape, {*operand.node});
}

Shaped SizedBuilder::number(const Size& value) {
  return value.is_constant() ? fill(Scalar(value.value()), {})
                             : add(sized::Position{value}, DType::int64, {});
}

Shaped SizedBuilder::apply(Op op, const std::vector<Shaped>& operands, const Sizes& shape) {
  return map({op, info(op).result_for(operands.back().dtype)}, operands, shape);
}

Shaped SizedBuilder::prefix(const Prefix& prefix, const std::vector<Shaped>& operands) {
  const Shaped& last = operands.back();
  if (last.shape[prefix.axis].is(1)) return last;
  return add(Prefix{prefix.reducer, without_units(prefix.axis, last.shape)}, last.dtype, last.shape,
             collect(operands, [](const Shaped& operand) { return *operand.node; }));
}

Shaped SizedBuilder::map(const Map& op, const std::vector<Shaped>& operands, const Sizes& shape) {
  const auto spread = [&](const Shaped& operand) {
    return graph_[*operand.node].shape.empty() ? *operand.node : *broadcast(operand, shape).node;
  };
  return add(op, op.result, shape, collect(operands, spread));
}

Shaped SizedBuilder::reduce(Reducer reducer, const Shaped& operand, const Shape& axes, const Sizes& shape) {
  if (!operand.node) return fill(identity_of(reducer, operand.dtype), shape);
  std::vector<int> kept;
  for (const std::int64_t axis : axes) {
    if (!operand.shape[axis].is(1)) kept.push_back(without_units(axis, operand.shape));
  }
  return add(sized::Reduce{reducer, kept}, finds_position(reducer) ? DType::int64 : operand.dtype, shape,
             {*operand.node});
}

}  // namespace symx
