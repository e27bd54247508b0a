// The batching rule of each primitive.
#include "graph/transforms/batch.hpp"

#include <algorithm>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/transforms/custom.hpp"

namespace symx {
namespace {

Shape one_later(const Shape& axes) {
  return collect(axes, [](std::int64_t axis) { return axis + 1; });
}

class Batcher {
 public:
  explicit Batcher(Var count) : count_(std::move(count)) {}

  NodeMap<Var> batched;

  bool is_batched(const Var& var) const { return batched.contains(&node_of(var)); }

  /// With the batch axis, whether or not it varies along that.
  Var spread(const Var& var) const {
    return is_batched(var) ? batched.at(&node_of(var)) : make_broadcast(var, shape_after(1, var));
  }

  // The rules. At least one operand whose elements are read is batched.

  template <detail::OneOf<Input, SharedValue, Literal, Constant, Extent, Iota> P>
  Var operator()(const P& /*primitive*/, const Var& /*y*/) const {
    internal_error("a leaf has a batched operand");
  }

  template <detail::OneOf<Map, Contract> P>
  Var operator()(const P& primitive, const Var& y) const {
    return make_node(primitive,
                     collect(node_of(y).operands, [&](const Var& x) { return aligned(x, y.rank()); }));
  }

  template <detail::OneOf<AxisSlice, AxisPad, Concat, Prefix> P>
  Var operator()(P primitive, const Var& y) const {
    ++primitive.axis;
    return with_spread_data(primitive, y);
  }

  template <detail::OneOf<Reduce, Normalize> P>
  Var operator()(P primitive, const Var& y) const {
    primitive.axes = one_later(primitive.axes);
    return with_spread_data(primitive, y);
  }

  template <detail::OneOf<CheckIndex, Search, Opaque, Stabilized> P>
  Var operator()(const P& primitive, const Var& y) const {
    return with_spread_data(primitive, y);
  }

  Var operator()(const Tangent& /*marker*/, const Var& y) const { return spread(first(y)); }
  Var operator()(const Reshape& /*reshape*/, const Var& y) const {
    return reshape(spread(first(y)), shape_after(1, y));
  }
  Var operator()(const Broadcast& /*broadcast*/, const Var& y) const {
    return make_broadcast(aligned(first(y), y.rank()), shape_after(1, y));
  }

  Var operator()(const SumTo& sum, const Var& y) const {
    const Var like = make_broadcast(integer(0), shape_after(1 + first(y).rank() - y.rank(), y));
    return reshape(make_node(sum, {spread(first(y)), like}), shape_after(1, y));
  }

  Var operator()(const Permute& permute, const Var& y) const {
    Shape axes{0};
    for (const std::int64_t axis : permute.axes) axes.push_back(axis == Permute::kNewAxis ? axis : axis + 1);
    return make_node(Permute{axes}, {spread(first(y))});
  }

  Var operator()(const Gather& /*gather*/, const Var& y) const {
    Vars positions =
        collect(node_of(y).operands.subspan(1), [&](const Var& x) { return aligned(x, y.rank()); });
    if (!is_batched(first(y))) return make_gather(first(y), positions);
    positions.insert(positions.begin(), place_axes(iota(count_), 0, y.rank() + 1));
    return make_gather(spread(first(y)), positions);
  }

  Var operator()(const Scatter& scatter, const Var& y) const {
    const std::span<const Var> own = node_of(y).operands.subspan(Scatter::kPositions);
    int rank = 0;
    for (const Var& x : own) rank = std::max(rank, x.rank());
    Vars positions{place_axes(iota(count_), 0, rank + 1)};
    for (const Var& x : own) positions.push_back(aligned(x, rank));
    return make_scatter(scatter, spread(first(y)), aligned(node_of(y).operands[Scatter::kValues], rank),
                        positions);
  }

  /// The rule has been batched with the rest, and so has each placeholder whose owner is.
  Var operator()(const Custom& custom, const Var& y) const {
    const CustomParts parts(node_of(y));
    if (!is_batched(parts.value))
      reject<ValueError>("{} cannot be batched: its rule varies where it does not.", describe(parts.value));
    Vars operands = collect(node_of(y).operands, [&](const Var& x) { return is_batched(x) ? spread(x) : x; });
    for (std::size_t i = 0; i < parts.rule.size(); ++i) {
      const bool shared = custom.kind != Custom::kForward && !is_batched(parts.inputs[i]) &&
                          is_inexact(parts.inputs[i].dtype());
      operands[operands.size() - parts.rule.size() + i] =
          shared ? sum(spread(parts.rule[i]), 0) : spread(parts.rule[i]);
    }
    return make_node(custom, std::move(operands));
  }

 private:
  static const Var& first(const Var& y) { return node_of(y).operands[0]; }

  /// The batch's extent, then ones up to `leading` axes in all, then the Var's own.
  Vars shape_after(int leading, const Var& var) const {
    Vars extents = extents_of(var);
    extents.insert(extents.begin(), leading, integer(1));
    extents[0] = count_;
    return extents;
  }

  /// So that it broadcasts with a batch of values of this rank.
  Var aligned(const Var& var, int rank) const {
    if (!is_batched(var)) return var;
    Var result = spread(var);
    while (result.rank() <= rank) result = expand_dims(result, 1);
    return result;
  }

  Var with_spread_data(const Primitive& primitive, const Var& y) const {
    Vars operands = node_of(y).copy_of_operands();
    for (std::size_t k = 0; k < node_of(y).data_operands().size(); ++k) operands[k] = spread(operands[k]);
    return make_node(primitive, std::move(operands));
  }

  Var count_;
};

}  // namespace

Vars batch(const Vars& roots, const Vars& placeholders, const Vars& values, const Var& count) {
  Batcher batcher(count);
  std::size_t oldest = SIZE_MAX;
  for (std::size_t i = 0; i < placeholders.size(); ++i) {
    batcher.batched.try_emplace(&node_of(placeholders[i]), values[i]);
    oldest = std::min(oldest, node_of(placeholders[i]).serial);
  }
  const auto edges = [&](const Node& node) -> std::span<const Var> {
    if (node.serial < oldest || batcher.batched.contains(&node)) return {};
    return node.is_one_of<Custom>() ? node.operands : node.data_operands();
  };
  for (const Var& var : topological_order(roots, edges)) {
    const Node& node = node_of(var);
    const std::span<const Var> operands = edges(node);
    if (std::none_of(operands.begin(), operands.end(), [&](const Var& x) { return batcher.is_batched(x); }))
      continue;
    const OriginScope scope(node.origin);
    batcher.batched.try_emplace(
        &node, std::visit([&](const auto& primitive) { return batcher(primitive, var); }, node.primitive));
  }
  return collect(roots, [&](const Var& root) { return batcher.spread(root); });
}

}  // namespace symx
