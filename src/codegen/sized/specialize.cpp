// Turns a graph and a call's signature into a sized graph.
#include <algorithm>
#include <set>

#include "codegen/sized/builder.hpp"
#include "codegen/sized/products.hpp"
#include "core/support.hpp"
#include "graph/rewrite/scale.hpp"

namespace symx {
namespace {

class Specializer {
 public:
  Specializer(const Graph& graph, const Signature& signature)
      : signature_(signature),
        shapes_(graph, collect(signature.variables, [](const Layout& layout) { return layout.binding; })) {
    for (int i = 0; i < std::ssize(graph.variables); ++i) variables_[&node_of(graph.variables[i])] = i;
    for (const Var& var : topological_order(graph.results, Edges::data))
      values_.emplace(&node_of(var), convert(var));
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
    if (const std::optional<Scalar>& value = shapes_.value(var)) {
      return builder_.add(sized::Number{*value, node.as<Literal>() != nullptr}, node.dtype, {});
    }
    const auto operands =
        collect(node.data_operands(), [&](const Var& operand) { return value_of(operand); });
    return std::visit(Overloaded{
                          [&](const Constant& constant) { return load_constant(constant.value, shape); },
                          [&](const Iota&) {
                            return shape[0].is(1) ? builder_.fill({0, node.dtype}, shape)
                                                  : builder_.add(sized::Iota{}, node.dtype, shape);
                          },
                          [&](const Map& map) { return builder_.map(map, operands, shape); },
                          [&](const Broadcast&) { return builder_.broadcast(operands[0], shape); },
                          [&](const Reshape&) { return builder_.reshape(operands[0], shape); },
                          [&](const Permute& permute) { return apply(permute, operands[0], shape); },
                          [&](const Reduce& reduce) {
                            return builder_.reduce(reduce.reducer, operands[0], reduce.axes, shape);
                          },
                          [&](const Contract&) { return contract(node, operands, shape); },
                          [&]<detail::OneOf<Input, SharedValue, Literal, Extent> P>(const P&) {
                            return load_variable(node, shape);
                          },
                      },
                      node.primitive);
  }

  Shaped load_constant(const Array& value, const Sizes& shape) {
    const auto source = static_cast<int>(variables_.size() + sized_.constants.size());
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
  NodeMap<int> variables_;
  NodeMap<Shaped> values_;
  std::set<NodeId> claimed_;
};

}  // namespace

SizedGraph specialize(const Graph& graph, const Signature& signature) {
  SizedGraph sized = Specializer(graph, signature).take();
  verify(sized);
  return sized;
}

}  // namespace symx
