// Reading at other positions.
#include "codegen/sized/reads.hpp"

#include <bit>

#include "core/support.hpp"

namespace symx {
namespace {

/// Where an axis of this extent is read for a position that may lie up to `reach` outside it.
IndexExpr folded_back(const IndexExpr& position, const Size& extent, std::int64_t reach, Edge edge) {
  if (edge == Edge::zero || edge == Edge::nearest || extent.is(1)) return position.clamped(extent);
  const Size period = edge == Edge::wrap ? extent : extent * 2 - 2;
  const bool mirrors_once = edge == Edge::reflect && reach < extent.value();
  const IndexExpr phase =
      mirrors_once ? position : (position + period * ceil_div(reach, period.value())) % period;
  return edge == Edge::wrap ? phase : phase.clamped(extent) * 2 - phase;
}

/// The array, laid out so that a linear address reaches it.
Shaped in_memory(SizedBuilder& builder, const Shaped& array) {
  return builder.graph().locate(*array.node) ? array : builder.copy(array);
}

}  // namespace

std::optional<IndexExpr> as_index(SizedBuilder& builder, const Shaped& positions, const Sizes& shape) {
  const NodeId spread = *builder.broadcast(positions, shape).node;
  const std::optional<SizedGraph::Beneath> found = builder.graph().beneath_views(spread);
  if (!found) return std::nullopt;
  const SizedNode node = builder.graph()[found->node];
  if (const auto* position = node.as<sized::Position>()) return position->value.substitute(found->indices);
  // Windows are read at the sum of two positions.
  if (node.as<Map>() == nullptr || node.as<Map>()->op != Op::add) return std::nullopt;
  IndexExpr sum;
  for (const NodeId operand : node.operands) {
    const std::optional<SizedGraph::Beneath> term = builder.graph().beneath_views(operand);
    const auto* position = term ? builder.graph()[term->node].as<sized::Position>() : nullptr;
    if (position == nullptr) return std::nullopt;
    sum = sum + position->value.substitute(term->indices);
  }
  return sum.substitute(found->indices);
}

SplitAddress split_address(SizedBuilder& builder, std::span<const Shaped> positions, const Sizes& strides,
                           const Sizes& shape) {
  SplitAddress address;
  for (std::size_t axis = 0; axis < positions.size(); ++axis) {
    const Shaped& own = positions[axis];
    if (strides[axis] == 0) continue;
    if (const std::optional<IndexExpr> index = as_index(builder, own, shape); index && index->is_linear()) {
      address.linear = address.linear + *index * strides[axis];
      continue;
    }
    const Shaped term = strides[axis] == 1
                            ? own
                            : builder.apply(Op::multiply, {own, builder.number(strides[axis])}, own.shape);
    address.rest = address.rest ? builder.apply(Op::add, {*address.rest, term}, shape) : term;
  }
  return address;
}

Shaped build_slice(SizedBuilder& builder, const AxisSlice& slice, const Size& first,
                   std::span<const Shaped> array, const Sizes& shape) {
  Indices indices = own_indices(shape);
  const int axis = slice.gives_positions ? 0 : slice.axis;
  if (slice.picks()) indices.emplace(indices.begin() + axis);
  indices[axis] = indices[axis] * slice.step + first;
  return slice.gives_positions ? builder.add(sized::Position{indices[0]}, DType::int64, shape)
                               : builder.reindex(array[0], indices, shape);
}

Shaped build_pad(SizedBuilder& builder, const AxisPad& pad, const Shaped& array, const Sizes& shape) {
  if (!array.node) return builder.fill({0, array.dtype}, shape);
  Indices indices = own_indices(shape);
  const Size& extent = array.shape[pad.axis];
  const IndexExpr position = indices[pad.axis] - Size(pad.before);
  indices[pad.axis] = folded_back(position, extent, std::max(pad.before, pad.after), pad.edge);
  Shaped read = builder.reindex(array, indices, shape);
  if (pad.edge != Edge::zero) return read;
  const Shaped inside = builder.add(sized::Inside{position, extent}, DType::boolean, shape);
  return builder.apply(Op::where, {inside, read, builder.fill({0, array.dtype}, {})}, shape);
}

Shaped build_gather(SizedBuilder& builder, const Shaped& array, std::span<const Shaped> positions,
                    const Sizes& shape) {
  Indices indices;
  for (std::size_t axis = 0; axis < positions.size(); ++axis) {
    if (const auto index = array.shape[axis].is(1) ? IndexExpr() : as_index(builder, positions[axis], shape))
      indices.push_back(*index);
  }
  if (indices.size() == positions.size()) return builder.reindex(array, indices, shape);

  const auto [source, layout] = *builder.graph().locate(*in_memory(builder, array).node);
  const Sizes strides = collect(own_indices(array.shape), [&, &layout = layout](const IndexExpr& own) {
    return own.as_axis() ? *layout.stride(*own.as_axis()) : 0;
  });
  const SplitAddress address = split_address(builder, positions, strides, shape);
  if (!address.rest) {
    // Wherever a position depends on data, the array is the same all along that axis.
    indices = collect(positions,
                      [&](const Shaped& own) { return as_index(builder, own, shape).value_or(IndexExpr()); });
    return builder.reindex(array, indices, shape);
  }
  return builder.add(sized::Gather{address.linear + layout.offset()}, array.dtype, shape,
                     {source, *builder.broadcast(*address.rest, shape).node});
}

std::optional<std::size_t> tiny_data_axis(SizedBuilder& builder, const Shaped& array,
                                          std::span<const Shaped> positions, const Sizes& shape) {
  for (std::size_t axis = 0; axis < positions.size(); ++axis) {
    const Size& extent = array.shape[axis];
    if (extent.is_constant() && extent.value() > 1 && extent.value() <= 2 * kTinyExtent &&
        !as_index(builder, positions[axis], shape))
      return axis;
  }
  return std::nullopt;
}

Shaped gather_by_choices(SizedBuilder& builder, const Shaped& array, std::span<const Shaped> positions,
                         const Sizes& shape) {
  const std::optional<std::size_t> axis = tiny_data_axis(builder, array, positions, shape);
  if (!axis) return build_gather(builder, array, positions, shape);
  std::vector<Shaped> fixed = to_vector(positions);
  std::optional<Shaped> result;
  for (std::int64_t k = 0; k < array.shape[*axis].value(); ++k) {
    fixed[*axis] = builder.add(sized::Position{Size(k)}, DType::int64, {});
    const Shaped there = gather_by_choices(builder, array, fixed, shape);
    const Shaped is_there =
        builder.apply(Op::equal, {positions[*axis], fixed[*axis]}, positions[*axis].shape);
    result = result ? builder.apply(Op::where, {is_there, there, *result}, shape) : there;
  }
  return *result;
}

/// A binary search without branches: each step settles one bit of the result.
Shaped build_search(SizedBuilder& builder, const Search& search, const Shaped& table, const Shaped& values) {
  const Sizes& shape = values.shape;
  Shaped count = builder.fill({0, DType::int64}, shape);
  if (!table.node) return count;
  const auto apply = [&](Op op, const std::vector<Shaped>& operands) {
    return builder.apply(op, operands, shape);
  };
  const auto precedes = [&](const Shaped& a, const Shaped& b) {
    Shaped less = apply(Op::less, {a, b});
    if (!is_floating(a.dtype)) return less;
    return apply(Op::bit_or, {less, apply(Op::bit_and, {apply(Op::isnan, {b}), apply(Op::equal, {a, a})})});
  };
  const Shaped entries = in_memory(builder, table);
  const Shaped length = builder.number(table.shape.back());
  const Shaped one = builder.number(1);
  std::vector<Shaped> positions;
  positions.reserve(table.shape.size());
  for (std::size_t axis = 0; axis < table.shape.size(); ++axis)
    positions.push_back(axis + 1 < table.shape.size()
                            ? builder.add(sized::Position{own_indices(shape)[axis]}, DType::int64, shape)
                            : count);

  for (auto step =
           static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(table.shape.back().value())));
       step > 0; step /= 2) {
    const Shaped tried = apply(Op::minimum, {apply(Op::add, {count, builder.number(step)}), length});
    positions.back() = apply(Op::subtract, {tried, one});
    const Shaped entry = build_gather(builder, entries, positions, shape);
    count = search.after_equals ? apply(Op::where, {precedes(values, entry), count, tried})
                                : apply(Op::where, {precedes(entry, values), tried, count});
  }
  return count;
}

}  // namespace symx
