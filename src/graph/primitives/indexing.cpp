// The rules of the primitives whose positions are data: checks, gather, scatter and search.
#include <algorithm>

#include "graph/ir/shape_scope.hpp"
#include "graph/primitives/runs.hpp"

namespace symx {
namespace {

/// An index array under the axes that indexing gave it, as the user passed it.
const Var& as_written(const Var& positions) {
  const Var* var = &positions;
  if (node_of(*var).is_one_of<Permute>()) var = node_of(*var).operands.data();
  return node_of(*var).is_one_of<CheckIndex>() ? node_of(*var).operands[0] : *var;
}

Sizes selected_shape(const Node& node, std::span<const Var> positions, ShapeScope& scope) {
  Sizes common;
  for (const Var& next : positions) {
    const std::optional<Sizes> joint = scope.broadcast(common, scope.shape(next));
    if (!joint) {
      fail_at<ShapeError>(
          node.origin, "cannot broadcast the indices {} together.",
          join(collect(positions, [&](const Var& v) { return scope.mention(as_written(v)); })));
    }
    common = *joint;
  }
  const bool selects =
      std::all_of(common.begin(), common.end(), [](const Size& n) { return n.is_known() && !n.is(0); });
  if (selects && product(scope.shape(node.operands[0])).is(0))
    fail_at<IndexError>(node.origin, "{} has no elements to choose from.", scope.mention(node.operands[0]));
  return common;
}

/// The addresses of the selected elements, in row-major order.
class Selected {
 public:
  Selected(const Array& array, Values positions, const Shape& shape)
      : view_(view_of(array)), readers_(collect(positions, [&](const Array& a) {
          return ElementReader(view_of(broadcast_view(a, shape)));
        })) {}

  std::byte* next() {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < readers_.size(); ++axis)
      offset += readers_[axis].next().as<std::int64_t>() * view_.strides[axis];
    return view_.data + offset * size_bytes(view_.dtype);
  }

 private:
  const View& view_;
  std::vector<ElementReader> readers_;
};

}  // namespace

Sizes CheckIndex::shape(const Node& node, ShapeScope& scope) const {
  Sizes own = scope.shape(node.operands[0]);
  const Size count = product(own);
  if (count.is_known() && !count.is(0) && scope.shape(node.operands[1])[axis].is(0))
    fail_at<IndexError>(node.origin, "every index {}.", out_of_range_text(node.operands[1], axis, scope));
  return own;
}

Array CheckIndex::evaluate(Values operands, const Node& node, ShapeScope& scope) const {
  const std::int64_t extent = scope.shape(node.operands[1])[axis].value();
  ElementReader reader(view_of(operands[0]));
  return generate_array(DType::int64, operands[0].shape(), [&] {
    const auto index = reader.next().as<std::int64_t>();
    if ((index < -extent || index >= extent) && !scope.clamps_indices())
      fail_at<IndexError>(node.origin, "index {} {}.", index,
                          out_of_range_text(node.operands[1], axis, scope));
    return Scalar(std::clamp<std::int64_t>(index < 0 ? index + extent : index, 0, extent - 1));
  });
}

Sizes Gather::shape(const Node& node, ShapeScope& scope) {
  return selected_shape(node, node.operands.subspan(1), scope);
}

Array Gather::evaluate(Values operands, const Shape& shape) {
  const DType dtype = operands[0].dtype();
  Selected selected(operands[0], operands.subspan(1), shape);
  return generate_array(dtype, shape, [&] { return Scalar::load(selected.next(), dtype); });
}

Sizes Scatter::selection(const Node& node, ShapeScope& scope) {
  return selected_shape(node, node.operands.subspan(kPositions), scope);
}

Sizes Scatter::shape(const Node& node, ShapeScope& scope) {
  const Sizes to = selection(node, scope);
  const Sizes from = scope.shape(node.operands[kValues]);
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (from[i].is(1) || scope.unify(from[i], to[to.size() - from.size() + i])) continue;
    fail_at<ShapeError>(node.origin, "cannot broadcast {} to the selection {} of {}.",
                        scope.mention(node.operands[kValues]), shape_text(to),
                        scope.mention(node.operands[kBase]));
  }
  return scope.shape(node.operands[kBase]);
}

Array Scatter::evaluate(Values operands, const Node& node, ShapeScope& scope) const {
  const Shape extents = values_of(selection(node, scope));
  Array result = packed_copy(view_of(operands[kBase]), node.dtype);
  Selected selected(result, operands.subspan(kPositions), extents);
  ElementReader values(view_of(broadcast_view(operands[kValues], extents)));
  for (std::int64_t left = element_count(extents); left > 0; --left) {
    std::byte* element = selected.next();
    const std::array both{Scalar::load(element, node.dtype), values.next()};
    (combine ? Map{*combine, node.dtype}.compute(both) : both[1]).store(element);
  }
  return result;
}

Sizes Search::shape(const Node& node, ShapeScope& scope) { return scope.shape(node.operands[1]); }

Array Search::evaluate(Values operands, const Shape& shape) const {
  const auto precedes = [](const Scalar& a, const Scalar& b) {
    return Map{Op::less, DType::boolean}.compute(std::array{a, b}).as<bool>() || (b.is_nan() && !a.is_nan());
  };
  const Runs tables(view_of(operands[0]), {operands[0].rank() - 1});
  ElementReader entries(tables.view);
  ElementReader values(view_of(operands[1]));
  std::vector<Scalar> table(tables.length);
  std::int64_t done = 0;
  return generate_array(DType::int64, shape, [&] {
    if (done++ % (element_count(shape) / tables.count) == 0) {
      for (Scalar& entry : table) entry = entries.next();
    }
    const Scalar value = values.next();
    const auto comes_first = [&](const Scalar& entry) {
      return after_equals ? !precedes(value, entry) : precedes(entry, value);
    };
    return Scalar(
        std::int64_t{std::partition_point(table.begin(), table.end(), comes_first) - table.begin()});
  });
}

}  // namespace symx
