// The batching rule of each primitive.
#include "graph/transforms/batch.hpp"

#include <algorithm>

#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ops/build.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/transforms/custom.hpp"

namespace symx {
namespace {

Shape one_later(const Shape& axes) {
  return collect(axes, [](std::int64_t axis) { return axis + 1; });
}

class Batcher {
 public:
  /// The batcher of a loop's body leaves what is outside it to `outer`.
  explicit Batcher(Var count, const Batcher* outer = nullptr) : count_(std::move(count)), outer_(outer) {}

  void bind(const Var& var, const Var& value) { batched_.try_emplace(&node_of(var), value); }

  /// Batches what the roots need of the nodes for which `may_vary` holds.
  void run(const Vars& roots, const std::function<bool(const Node&)>& may_vary) {
    const auto edges = [&](const Node& node) {
      return may_vary(node) && !batched_.contains(&node) ? node.value_operands() : std::span<const Var>();
    };
    for (const Var& var : topological_order(roots, edges)) {
      const Node& node = node_of(var);
      const std::span<const Var> operands = edges(node);
      if (std::none_of(operands.begin(), operands.end(), [&](const Var& x) { return is_batched(x); }))
        continue;
      const OriginScope scope(node.origin);
      bind(var, std::visit([&](const auto& primitive) { return (*this)(primitive, var); }, node.primitive));
    }
  }

  /// With the batch axis, whether or not it varies along that.
  Var spread(const Var& var) const {
    return is_batched(var) ? *find(var) : make_broadcast(var, shape_after(1, var));
  }

  // The rules. At least one operand whose elements are read is batched.

  template <detail::OneOf<Input, SharedValue, Literal, Constant, Extent, Iota, Parameter> P>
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

  template <detail::OneOf<CheckIndex, Search, Opaque, Stabilized, Require> P>
  Var operator()(const P& primitive, const Var& y) const {
    return with_spread_data(primitive, y);
  }

  Var operator()(const Routine& /*routine*/, const Var& y) const {
    const RoutineView routine(node_of(y));
    if (routine.spec.collective) return batch_collective(y, spread(first(y)));
    Vars arrays;
    for (const Var& x : routine.arrays)
      arrays.push_back(aligned(x, routine.batch_rank + routine.spec.ranks[arrays.size()]));
    return routine.with_arrays(arrays);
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

  Var operator()(const Choice& choice, const Var& y) const {
    const std::span<const Var> x = node_of(y).operands;
    if (!is_batched(x[0])) return make_node(choice, {x[0], spread(x[1]), spread(x[2])});
    return make_broadcast(where_lanes(spread(x[0]), spread(x[1]), spread(x[2])), shape_after(1, y));
  }

  Var operator()(const Row& row, const Var& y) const {
    return make_node(row, {swap_first_axes(spread(first(y))), node_of(y).operands[1]});
  }

  /// An entry that is the same throughout the batch stays as it is in the loop.
  template <detail::OneOf<Final, Recall, Stacked> P>
  Var operator()(const P& result, const Var& y) const {
    Vars operands = node_of(y).copy_of_operands();
    operands[0] = spread(operands[0]);
    const Var value = make_node(result, std::move(operands));
    if (value.rank() == y.rank()) return make_broadcast(value, shape_after(1, y));
    return std::same_as<P, Stacked> ? swap_first_axes(value) : value;
  }

  /// An entry is batched if its first value is, or its next. Once there are lanes, every entry has them.
  Var operator()(const Loop& /*loop*/, const Var& y) const {
    const LoopView old(y);
    const bool had_lanes = old.has_lanes();
    bool has_lanes = had_lanes || is_batched(old.count());
    std::vector<bool> varies = collect(old.firsts, [&](const Var& x) { return is_batched(x); });
    for (;;) {
      if (has_lanes) varies.assign(varies.size(), true);
      LoopParts loop(old);
      Batcher body(count_, this);
      for (std::size_t k = 0; k < varies.size(); ++k) {
        if (!varies[k]) continue;
        loop.firsts[k] = spread(old.firsts[k]);
        body.bind(old.currents[k], loop.currents[k] = make_parameter(old.scope, loop.firsts[k]));
      }
      body.run(to_vector(old.roots), [&](const Node& node) { return node.is_within(old.scope); });
      bool spreads = body.is_batched(old.condition()) && !std::exchange(has_lanes, true);
      for (std::size_t k = 0; k < varies.size(); ++k) {
        if (varies[k])
          loop.nexts[k] = body.spread(old.nexts[k]);
        else if (body.is_batched(old.nexts[k]))
          varies[k] = spreads = true;
      }
      if (spreads) continue;
      for (Var& output : loop.outputs) output = body.is_batched(output) ? body.spread(output) : output;
      if (has_lanes && old.is_while()) loop.condition = body.spread(old.condition());
      if (has_lanes && !old.is_while()) loop.count = spread(old.count());
      const Var active = old.is_while() ? loop.condition : loop.step < loop.count;
      for (std::size_t k = 0; k < varies.size() && has_lanes && !had_lanes; ++k)
        loop.nexts[k] = where_lanes(active, loop.nexts[k], loop.currents[k]);
      return loop.build();
    }
  }

 private:
  const Var* find(const Var& var) const {
    const Var* own = batched_.find(&node_of(var));
    return own != nullptr || outer_ == nullptr ? own : outer_->find(var);
  }
  bool is_batched(const Var& var) const { return find(var) != nullptr; }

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
  const Batcher* outer_;
  NodeMap<Var> batched_;
};

}  // namespace

Vars batch(const Vars& roots, const Vars& placeholders, const Vars& values, const Var& count) {
  Batcher batcher(count);
  std::size_t oldest = SIZE_MAX;
  for (std::size_t i = 0; i < placeholders.size(); ++i) {
    batcher.bind(placeholders[i], values[i]);
    oldest = std::min(oldest, node_of(placeholders[i]).serial);
  }
  batcher.run(roots, [&](const Node& node) { return node.serial >= oldest; });
  return collect(roots, [&](const Var& root) { return batcher.spread(root); });
}

}  // namespace symx
