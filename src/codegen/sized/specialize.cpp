// Turns a graph and a call's signature into a sized graph.
#include <algorithm>
#include <set>

#include "codegen/sized/builder.hpp"
#include "codegen/sized/products.hpp"
#include "codegen/sized/reads.hpp"
#include "codegen/sized/updates.hpp"
#include "core/support.hpp"
#include "graph/rewrite/scale.hpp"

namespace symx {
namespace {

class Specializer {
 public:
  Specializer(const Graph& graph, const Signature& signature, const Target& target)
      : signature_(signature),
        shapes_(graph, signature.bindings(), target.clamps_indices),
        updater_(builder_, signature, target) {
    for (int i = 0; i < std::ssize(graph.variables); ++i) variables_[&node_of(graph.variables[i])] = i;
    for (std::size_t i = 0; i < signature.overwrites.size(); ++i) {
      if (signature.overwrites[i] != Signature::kNothing)
        note_overwriting(graph.results[i], graph.variables[signature.overwrites[i]]);
    }
    for (const Var& var : topological_order(graph.roots(), Edges::data))
      values_.try_emplace(&node_of(var), convert(var));
    for (const Var& var : graph.results) add_result(value_of(var));
  }

  SizedGraph take() { return std::move(sized_); }

 private:
  const Shaped& value_of(const Var& var) const { return values_.at(&node_of(var)); }

  Shaped convert(const Var& var) {
    const Node& node = node_of(var);
    const OriginScope scope(node.origin);
    const Sizes shape = shapes_.shape(var);
    if (product(shape).is(0)) return {std::nullopt, shape, node.dtype};
    if (const std::optional<Scalar>& value = shapes_.value(var); value && !shapes_.moves(var)) {
      return builder_.add(sized::Number{*value, node.as<Literal>() != nullptr}, node.dtype, {});
    }
    const auto operands =
        collect(node.data_operands(), [&](const Var& operand) { return value_of(operand); });
    const std::span<const Shaped> rest = std::span(operands).subspan(operands.empty() ? 0 : 1);
    return std::visit(
        Overloaded{
            [&]<detail::OneOf<Input, SharedValue> P>(const P&) { return load_variable(node, shape); },
            [&](const Constant& constant) { return load_constant(constant.value, shape); },
            [&](const Iota&) {
              return builder_.add(sized::Position{own_indices(shape)[0]}, node.dtype, shape);
            },
            [&](const Map& map) { return builder_.map(map, operands, shape); },
            [&](const Broadcast&) { return builder_.broadcast(operands[0], shape); },
            [&](const SumTo&) { return sum_to(operands[0], shape); },
            [&](const Reshape&) { return builder_.reshape(operands[0], shape); },
            [&](const Permute& permute) { return apply(permute, operands[0], shape); },
            [&](const AxisSlice& slice) {
              return build_slice(builder_, slice, slice.range(node, shapes_).first, operands, shape);
            },
            [&](const AxisPad& pad) { return build_pad(builder_, pad, operands[0], shape); },
            [&](const Concat& concat) { return updater_.concatenate(concat.axis, operands, shape); },
            [&](const CheckIndex& check) { return check_index(node, check.axis, operands[0]); },
            [&](const Gather&) { return build_gather(builder_, operands[0], rest, shape); },
            [&](const Scatter& how) {
              return updater_.scatter(
                  {how, operands, Scatter::selection(node, shapes_), overwriting_.contains(&node)});
            },
            [&](const Search& search) { return build_search(builder_, search, operands[0], operands[1]); },
            [&](const Reduce& reduce) {
              return builder_.reduce(reduce.reducer, operands[0], reduce.axes, shape);
            },
            [&](const Prefix& prefix) { return builder_.prefix(prefix, operands); },
            [&](const Contract&) { return contract(node, operands, shape); },
            [&]<detail::OneOf<Literal, Extent, Normalize, Opaque, Tangent, Custom, Stabilized> P>(
                const P&) -> Shaped {
              internal_error("a node was left that should have become a number, or been optimised away");
            },
        },
        node.primitive);
  }

  /// Notes the scatters, if the result is nothing but a chain of them over the variable.
  void note_overwriting(const Var& result, const Var& variable) {
    std::vector<const Node*> chain{&node_of(result)};
    while (chain.back()->is_one_of<Scatter>())
      chain.push_back(&node_of(chain.back()->operands[Scatter::kBase]));
    if (chain.back() != &node_of(variable)) return;
    for (const Node* node : chain) overwriting_.try_emplace(node);
  }

  Shaped sum_to(const Shaped& operand, const Sizes& shape) {
    const Shape axes = SumTo::axes_between(values_of(operand.shape), values_of(shape));
    return axes.empty() ? builder_.reshape(operand, shape)
                        : builder_.reduce(Reducer::sum, operand, axes, shape);
  }

  /// Indices that the planner knows are checked here, so that the call need not wait for a kernel to do it.
  Shaped check_index(const Node& node, int axis, const Shaped& indices) {
    const Size extent = shapes_.shape(node.operands[1])[axis];
    const Node& source = node_of(node.operands[0]);
    if (source.is_one_of<Iota>() && indices.shape[0].value() <= extent.value()) return indices;
    std::optional<int> fault;
    if (const auto* constant = source.as<Constant>()) {
      node.as<CheckIndex>()->evaluate(std::span(&constant->value, 1), node, shapes_);
    } else if (!shapes_.clamps_indices()) {
      fault = static_cast<int>(sized_.checks.size());
      sized_.checks.push_back({node.origin, out_of_range_text(node.operands[1], axis, shapes_)});
    }
    return builder_.add(sized::Check{extent, fault}, DType::int64, indices.shape, {*indices.node});
  }

  Shaped load_constant(const Array& value, const Sizes& shape) {
    const auto source = static_cast<int>(signature_.variables.size() + sized_.constants.size());
    sized_.constants.push_back(value);
    return builder_.add(sized::Load{source, row_major_strides(without_unit_axes(shape))}, value.dtype(),
                        shape);
  }

  /// A stride is compiled in if it is 0 or 1, or packs the next finer axis. Any other is a new symbol.
  Shaped load_variable(const Node& node, const Sizes& shape) {
    const int source = variables_.at(&node);
    const Sizes extents = without_unit_axes(shape);
    std::vector<std::pair<std::int64_t, std::size_t>> finest_first;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].is(1))
        finest_first.emplace_back(signature_.variables[source].strides[axis], finest_first.size());
    }
    std::sort(finest_first.begin(), finest_first.end());
    Sizes strides(extents.size(), 0);
    Size packed = 1;
    for (const auto& [stride, axis] : finest_first) {
      if (stride == 0) continue;
      strides[axis] = packed.is(stride) ? packed : shapes_.fresh(stride);
      if (stride > 0) packed = strides[axis] * extents[axis];
    }
    return builder_.add(sized::Load{source, strides}, node.dtype, shape);
  }

  Shaped apply(const Permute& permute, const Shaped& operand, const Sizes& shape) {
    std::vector<int> axes(operand.shape.size());
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (permute.axes[axis] != Permute::kNewAxis) axes[permute.axes[axis]] = axis;
    }
    return builder_.remap(operand, axes, shape);
  }

  ProductRequest::Scaling scaling(const Var& var) const {
    const std::optional<Scale> scale = Scale::from(var);
    const int variable = scale && scale->input ? variables_.at(&node_of(*scale->input)) : -1;
    if (!scale || (variable >= 0 && !signature_.variables[variable].can_scale))
      return {value_of(var), std::nullopt};
    return {value_of(var), Gemm::Factor{scale->constant.as<Complex>(), variable}};
  }

  Shaped contract(const Node& node, const std::vector<Shaped>& operands, const Sizes& shape) {
    ProductRequest request{.a = operands[Contract::kA],
                           .b = operands[Contract::kB],
                           .product_shape = Contract::product_shape(node, shapes_),
                           .shape = shape};
    if (operands.size() > Contract::kAlpha) request.alpha = scaling(node.operands[Contract::kAlpha]);
    if (operands.size() > Contract::kC) {
      request.c = operands[Contract::kC];
      request.beta = scaling(node.operands[Contract::kBeta]);
    }
    return build_product(builder_, request);
  }

  void add_result(const Shaped& value) {
    std::optional<NodeId> id = value.node;
    // A result is row-major under any shape, so a last reshape costs nothing.
    while (id && sized_[*id].as<sized::Reshape>() != nullptr) id = sized_[*id].operands[0];
    if (id && (sized_[*id].is_leaf() || !claimed_.insert(*id).second)) {
      id = builder_.copy({id, sized_[*id].shape, value.dtype}).node;
    }
    sized_.results.push_back({value.dtype, values_of(value.shape), id});
  }

  const Signature& signature_;
  CallShapes shapes_;
  SizedGraph sized_;
  SizedBuilder builder_{sized_};
  Updater updater_;
  NodeMap<bool> overwriting_;
  NodeMap<int> variables_;
  NodeMap<Shaped> values_;
  std::set<NodeId> claimed_;
};

}  // namespace

SizedGraph specialize(const Graph& graph, const Signature& signature, const Target& target) {
  SizedGraph sized = Specializer(graph, signature, target).take();
  verify(sized);
  return sized;
}

}  // namespace symx
