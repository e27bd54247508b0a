// Turns a graph and a call's signature into a sized graph.
#include "codegen/loops/body.hpp"
#include "codegen/sized/reads.hpp"
#include "codegen/sized/specializer.hpp"
#include "core/support.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/rewrite/scale.hpp"

namespace symx {

Specializer::Call::Call(const Graph& graph, const Signature& given, const Target& machine)
    : signature(given), target(machine), shapes(graph, given.bindings(), machine.clamps_indices) {
  for (int i = 0; i < std::ssize(graph.variables); ++i) variables[&node_of(graph.variables[i])] = i;
  for (const Var& var : topological_order(graph.roots(), Edges::computed)) {
    const Node& node = node_of(var);
    if (const auto* last = node.as<Final>()) wanted[&node_of(node.operands[0])].finals.insert(last->entry);
    if (const auto* stacked = node.as<Stacked>())
      wanted[&node_of(node.operands[0])].stacks[stacked->entry] = shapes.shape(var);
  }
}

void Specializer::convert_all(std::span<const Var> roots) {
  const auto is_open = [&](const Node& node) { return owns(node) && !values_.contains(&node); };
  const auto edges = [&](const Node& node) {
    if (!is_open(node)) return std::span<const Var>();
    const std::optional<bool> holds =
        node.is_one_of<Choice>() ? call_.shapes.outcome(node.operands[0]) : std::nullopt;
    return holds ? node.operands.subspan(*holds ? 1 : 2, 1) : node.data_operands();
  };
  for (const Var& var : topological_order(to_vector(roots), edges)) {
    if (is_open(node_of(var))) values_.try_emplace(&node_of(var), convert(var));
  }
}

Shaped Specializer::value_of(const Var& var) {
  const Node& node = node_of(var);
  if (!owns(node) && !values_.contains(&node)) values_.try_emplace(&node, import(var));
  return values_.at(&node);
}

Shaped Specializer::convert(const Var& var) {
  const Node& node = node_of(var);
  const OriginScope scope(node.origin);
  const Sizes shape = call_.shapes.shape(var);
  const Collective* collective = collective_of(node);
  const bool is_effect =
      node.is_one_of<Require>() || (collective != nullptr && collective->kind != Collective::kJoin);
  if (product(shape).is(0) && !is_effect) return {std::nullopt, shape, node.dtype};
  if (const std::optional<Scalar>& value = call_.shapes.value(var); value && !call_.shapes.moves(var)) {
    return builder_.add(sized::Number{*value, node.as<Literal>() != nullptr}, node.dtype, {});
  }
  if (node.is_one_of<Choice>()) return choose(node, shape);
  if (node.is_one_of<Loop>()) {
    loops_.try_emplace(&node, convert_loop(node));
    return {};
  }
  const auto operands = collect(node.data_operands(), [&](const Var& operand) { return value_of(operand); });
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
            return build_slice(builder_, slice, slice.range(node, call_.shapes).first, operands, shape);
          },
          [&](const AxisPad& pad) { return build_pad(builder_, pad, operands[0], shape); },
          [&](const Concat& concat) { return updater_.concatenate(concat.axis, operands, shape); },
          [&](const CheckIndex& check) { return check_index(node, check.axis, operands[0]); },
          [&](const Require&) { return require(node, operands[0], operands[1]); },
          [&](const Final& last) { return loops_.at(&node_of(node.operands[0])).finals[last.entry]; },
          [&](const Stacked& stacked) {
            return loops_.at(&node_of(node.operands[0])).stacks.at(stacked.entry);
          },
          [&](const Row&) { return row(operands[0], operands[1], shape); },
          [&](const Gather&) {
            const bool by_choices = in_registers_ && owns(node_of(node.operands[0]));
            return (by_choices ? gather_by_choices : build_gather)(builder_, operands[0], rest, shape);
          },
          [&](const Scatter& how) {
            return updater_.scatter(
                {how, operands, Scatter::selection(node, call_.shapes), overwriting_.contains(&node)});
          },
          [&](const Search& search) { return build_search(builder_, search, operands[0], operands[1]); },
          [&](const Reduce& reduce) {
            return builder_.reduce(reduce.reducer, operands[0], reduce.axes, shape);
          },
          [&](const Prefix& prefix) { return builder_.prefix(prefix, operands); },
          [&](const Contract&) { return contract(node, operands, shape); },
          [&](const Routine&) { return routine_result(node, operands, shape); },
          [&]<detail::OneOf<Literal, Extent, Normalize, Opaque, Tangent, Custom, Stabilized, Parameter, Loop,
                            Recall, Choice>
                  P>(const P&) -> Shaped {
            internal_error("a node was left that should have become a number, or been optimised away");
          },
      },
      node.primitive);
}

void Specializer::note_overwriting(const Var& result, const Var& variable) {
  std::vector<const Node*> chain{&node_of(result)};
  while (chain.back()->is_one_of<Scatter>())
    chain.push_back(&node_of(chain.back()->operands[Scatter::kBase]));
  if (chain.back() != &node_of(variable)) return;
  for (const Node* node : chain) overwriting_.try_emplace(node);
}

Shaped Specializer::sum_to(const Shaped& operand, const Sizes& shape) {
  const Shape axes = SumTo::axes_between(values_of(operand.shape), values_of(shape));
  return axes.empty() ? builder_.reshape(operand, shape)
                      : builder_.reduce(Reducer::sum, operand, axes, shape);
}

/// Indices that the planner knows are checked here, so that the call need not wait for a kernel to do it.
Shaped Specializer::check_index(const Node& node, int axis, const Shaped& indices) {
  const Size extent = call_.shapes.shape(node.operands[1])[axis];
  const Node& source = node_of(node.operands[0]);
  if (source.is_one_of<Iota>() && indices.shape[0].value() <= extent.value()) return indices;
  std::optional<int> fault;
  if (const auto* constant = source.as<Constant>()) {
    node.as<CheckIndex>()->evaluate(std::span(&constant->value, 1), node, call_.shapes);
  } else if (!call_.shapes.clamps_indices()) {
    fault = static_cast<int>(call_.checks.size());
    call_.checks.push_back({node.origin, out_of_range_text(node.operands[1], axis, call_.shapes)});
  }
  return builder_.add(sized::Check{extent, fault}, DType::int64, indices.shape, {*indices.node});
}

Shaped Specializer::load_constant(const Array& value, const Sizes& shape) {
  const auto source = static_cast<int>(call_.signature.variables.size() + sized_.constants.size());
  sized_.constants.push_back(value);
  return builder_.add(sized::Load{source, row_major_strides(without_unit_axes(shape))}, value.dtype(), shape);
}

/// A stride is compiled in if it is 0 or 1, or packs the next finer axis. Any other is a new symbol.
Shaped Specializer::load_variable(const Node& node, const Sizes& shape) {
  const int source = call_.variables.at(&node);
  const Sizes extents = without_unit_axes(shape);
  std::vector<std::pair<std::int64_t, std::size_t>> finest_first;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is(1))
      finest_first.emplace_back(call_.signature.variables[source].strides[axis], finest_first.size());
  }
  std::sort(finest_first.begin(), finest_first.end());
  Sizes strides(extents.size(), 0);
  Size packed = 1;
  for (const auto& [stride, axis] : finest_first) {
    if (stride == 0) continue;
    strides[axis] = packed.is(stride) ? packed : call_.shapes.fresh(stride);
    if (stride > 0) packed = strides[axis] * extents[axis];
  }
  return builder_.add(sized::Load{source, strides}, node.dtype, shape);
}

Shaped Specializer::apply(const Permute& permute, const Shaped& operand, const Sizes& shape) {
  std::vector<int> axes(operand.shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (permute.axes[axis] != Permute::kNewAxis) axes[permute.axes[axis]] = axis;
  }
  return builder_.remap(operand, axes, shape);
}

ProductRequest::Scaling Specializer::scaling(const Var& var) {
  const std::optional<Scale> scale = Scale::from(var);
  const int variable = scale && scale->input ? call_.variables.at(&node_of(*scale->input)) : -1;
  if (!scale || (variable >= 0 && !call_.signature.variables[variable].can_scale))
    return {value_of(var), std::nullopt};
  return {value_of(var), Gemm::Factor{scale->constant.as<Complex>(), variable}};
}

Shaped Specializer::contract(const Node& node, const std::vector<Shaped>& operands, const Sizes& shape) {
  ProductRequest request{.a = operands[Contract::kA],
                         .b = operands[Contract::kB],
                         .product_shape = Contract::product_shape(node, call_.shapes),
                         .shape = shape,
                         .in_registers = in_registers_};
  if (operands.size() > Contract::kAlpha) request.alpha = scaling(node.operands[Contract::kAlpha]);
  if (operands.size() > Contract::kC) {
    request.c = operands[Contract::kC];
    request.beta = scaling(node.operands[Contract::kBeta]);
  }
  return build_product(builder_, request, call_.target);
}

void Specializer::add_result(const Shaped& value) {
  std::optional<NodeId> id = value.node;
  // A result is row-major under any shape, so a last reshape costs nothing.
  while (id && sized_[*id].as<sized::Reshape>() != nullptr) id = sized_[*id].operands[0];
  if (id && (sized_[*id].is_leaf() || !claimed_.insert(*id).second)) {
    id = builder_.copy({id, sized_[*id].shape, value.dtype}).node;
  }
  sized_.results.push_back({value.dtype, values_of(value.shape), id});
}

Shaped Specializer::require(const Node& node, const Shaped& value, const Shaped& holds) {
  if (!holds.node || call_.shapes.outcome(node.operands[1])) return value;
  // As an index into an axis of extent 1.
  const Shaped zero = builder_.number(0);
  const Require& requirement = *node.as<Require>();
  const IndexExpr position = address_of(own_indices(holds.shape), row_major_strides(holds.shape));
  const Shaped bad = requirement.is_of_matrices
                         ? builder_.add(sized::Position{position + Size(1)}, DType::int64, holds.shape)
                         : builder_.number(1);
  const Shaped index = builder_.apply(Op::where, {holds, zero, bad}, holds.shape);
  const Shaped check = builder_.add(sized::Check{1, static_cast<int>(call_.checks.size())}, DType::int64,
                                    holds.shape, {*index.node});
  call_.checks.push_back({.requirement = requirement, .batch = values_of(holds.shape)});
  if (!value.node || (!holds.shape.empty() && holds.shape != value.shape)) return value;
  // Needing the check draws it into the kernel that uses the value.
  return builder_.apply(Op::where, {builder_.apply(Op::equal, {check, zero}, holds.shape), value, value},
                        value.shape);
}

Shaped Specializer::choose(const Node& node, const Sizes& shape) {
  if (const std::optional<bool> holds = call_.shapes.outcome(node.operands[0]))
    return value_of(node.operands[*holds ? 1 : 2]);
  const auto operands = collect(node.operands, [&](const Var& operand) { return value_of(operand); });
  Shaped result = builder_.apply(Op::where, operands, shape);
  sized_.nodes[*result.node].is_choice = true;
  return result;
}

SizedGraph Specializer::take() {
  verify(sized_);
  return std::move(sized_);
}

SizedGraph specialize(const Graph& graph, const Signature& signature, const Target& target) {
  Specializer::Call call(graph, signature, target);
  Specializer specializer(call);
  for (std::size_t i = 0; i < signature.overwrites.size(); ++i) {
    if (signature.overwrites[i] != Signature::kNothing)
      specializer.note_overwriting(graph.results[i], graph.variables[signature.overwrites[i]]);
  }
  specializer.convert_all(graph.roots());
  for (const Var& var : graph.results) specializer.add_result(specializer.value_of(var));
  SizedGraph sized = specializer.take();
  sized.checks = std::move(call.checks);
  sized.formulas = std::move(call.formulas);
  write_outputs_transposed(sized);
  return sized;
}

}  // namespace symx
