// Turns bare routines into calls on packed memory, and the user's scalar operations into maps.
#include "codegen/sized/specializer.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// A node that holds just these elements, in row-major order.
NodeId packed(SizedBuilder& builder, const Shaped& value, bool takes_variables) {
  const SizedGraph& graph = builder.graph();
  const Sizes shape = graph[*value.node].shape;
  if (const std::optional<SizedGraph::Located> found = graph.locate(*value.node)) {
    const SizedNode& base = graph[found->node];
    // A lone element may be on the host, and reach a GPU only as a kernel's argument.
    const bool is_usable =
        !base.is_leaf() || (takes_variables && !base.shape.empty() &&
                            graph.strides_of(found->node) == row_major_strides(base.shape));
    if (is_usable && base.size() == graph[*value.node].size() &&
        found->address == address_of(identity_indices(shape), row_major_strides(shape)))
      return found->node;
  }
  return *builder.copy(value).node;
}

/// The memory in which the value is already one row-major run, if there is any, and its offset there in
/// bytes.
std::optional<std::pair<NodeId, std::int64_t>> find_run(const SizedGraph& graph, NodeId value) {
  const Sizes& shape = graph[value].shape;
  const std::optional<SizedGraph::Located> found = graph.locate(value);
  if (!found) return std::nullopt;
  const SizedNode& base = graph[found->node];
  const Size& offset = found->address.offset();
  if (!(base.is_one_of<sized::Load>() || base.runs_alone()) || base.shape.empty() || offset.moves() ||
      found->address != address_of(identity_indices(shape), row_major_strides(shape)) + offset)
    return std::nullopt;
  return std::pair(found->node, offset.value() * size_bytes(base.dtype));
}

bool is_same_call(const Node& a, const Node& b) {
  return *a.as<Routine>()->spec == *b.as<Routine>()->spec &&
         std::equal(a.operands.begin(), a.operands.end(), b.operands.begin(), b.operands.end(), same);
}

}  // namespace

Shaped Specializer::apply_formula(const Node& node, const std::vector<Shaped>& operands, const Sizes& shape) {
  const Formula formula{node.as<Routine>()->spec->scalar, node.dtype};
  std::vector<Formula>& known = call_.formulas;
  if (!contains(known, formula)) known.push_back(formula);
  const auto number = static_cast<int>(std::find(known.begin(), known.end(), formula) - known.begin());
  return builder_.add(sized::Apply{number}, node.dtype, shape, collect(operands, [&](const Shaped& operand) {
                        return *builder_.broadcast(operand, shape).node;
                      }));
}

Shaped Specializer::routine_result(const Node& node, const std::vector<Shaped>& operands,
                                   const Sizes& shape) {
  const RoutineView routine(node);
  if (routine.spec.scalar) return apply_formula(node, operands, shape);
  auto& earlier = calls_[node.operands.empty() ? &node : &node_of(node.operands[0])];
  auto found = std::find_if(earlier.begin(), earlier.end(),
                            [&](const auto& call) { return is_same_call(*call.first, node); });
  if (found == earlier.end())
    found = earlier.insert(
        found, {&node, call_routine(node, operands, {shape.begin(), shape.begin() + routine.batch_rank})});
  if (!found->second[routine.entry].node) return {std::nullopt, shape, node.dtype};
  Shaped result = builder_.reshape(found->second[routine.entry], shape);
  if (routine.spec.kind != RoutineSpec::kArgsort) return result;
  // In a branch that is not taken the sort is skipped, but a kernel may still read with its positions.
  return builder_.add(sized::Check{shape.back()}, DType::int64, shape, {*result.node});
}

std::vector<Shaped> Specializer::call_routine(const Node& node, const std::vector<Shaped>& operands,
                                              const Sizes& batch) {
  const RoutineView routine(node);
  auto call = std::make_shared<RoutineCall>(node, call_.shapes);
  call->numbers = collect(routine.numbers, [&](const Var& number) { return *call_.shapes.value(number); });
  std::vector<NodeId> arrays;
  // cuFFT needs real elements aligned in pairs, which the user's may not be.
  const std::vector<Layout>& variables = call_.signature.variables;
  const bool takes_variables =
      routine.spec.kind != RoutineSpec::kRfft ||
      std::all_of(variables.begin(), variables.end(), [](const Layout& layout) { return layout.aligned; });
  std::vector<std::int64_t> offsets(routine.spec.collective ? operands.size() : 0);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!operands[k].node) continue;
    const auto run = routine.spec.collective ? find_run(sized_, *operands[k].node) : std::nullopt;
    arrays.push_back(run ? run->first : packed(builder_, operands[k], takes_variables));
    if (run) offsets[k] = run->second;
  }
  const NodeId id =
      *builder_.add(sized::Call{std::move(call), std::move(offsets)}, DType::boolean, {}, std::move(arrays))
           .node;
  std::vector<Shaped> results;
  for (const RoutineSpec::Result& result : routine.spec.results) {
    const auto slot = static_cast<int>(results.size());
    const Sizes shape = concatenated(batch, collect(routine.extents_of_result(slot), [&](const Var& extent) {
                                       return call_.shapes.extent(extent);
                                     }));
    results.push_back(product(shape).is(0) ? Shaped{std::nullopt, shape, result.dtype}
                                           : builder_.add(sized::Part{slot}, result.dtype, shape, {id}));
  }
  return results;
}

}  // namespace symx
