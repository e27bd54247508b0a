// Lowers routines at one call's shapes.
#include "graph/routines/lower.hpp"

#include <set>

#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ops/matrices.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

using enum RoutineSpec::Kind;

/// The scaling joins the kernel that computes the operand, if there is one, and else the next.
Var lower_fft(const RoutineView& routine) {
  const Var& x = routine.arrays[0];
  const int rank = routine.spec.ranks[0];
  const auto transformed = [&](const Var& signal) { return call_fft(signal, rank, routine.spec.adjoint); };
  if (!routine.spec.scaled) return transformed(x);
  const Var factor = 1.0 / product_of(last_extents(x, rank));
  const bool is_in_memory =
      node_of(x).is_one_of<Input, SharedValue, Constant, Parameter, Routine, Contract, Final>();
  return is_in_memory ? times_real(transformed(x), factor) : transformed(times_real(x, factor));
}

/// An array that the whole batch shares is passed as it is.
Var lower_user_op(const Lowering& lowering) {
  const RoutineView& routine = lowering.routine;
  RoutineSpec spec = routine.spec;
  spec.is_bare = true;
  Vars operands = routine.node.copy_of_operands();
  for (std::size_t k = 0; k < routine.arrays.size(); ++k) {
    const auto own_batch = std::span(lowering.shapes[k].begin(), lowering.shapes[k].end() - spec.ranks[k]);
    if (element_count(own_batch) != 1) operands[k] = lowering.spread(k);
  }
  return make_node(Routine{std::make_shared<const RoutineSpec>(std::move(spec)), routine.entry},
                   std::move(operands));
}

class Lowerer {
 public:
  Lowerer(const Graph& graph, std::span<const Binding> bindings, const Settings& settings, Tiny tiny)
      : shapes_(graph, bindings, settings.clamp_bounds), math_(settings.math), tiny_(tiny) {
    for (const Var& var : topological_order(graph.roots(), Edges::computed)) {
      const Node& node = node_of(var);
      if ((node.is(kEigh) || node.is(kSvd)) && var.rank() == node.operands[0].rank())
        with_vectors_.insert(key_of(node));
    }
  }

  Var lower(const Var& old, const Var& rebuilt) {
    const RoutineView written(node_of(old));
    Lowering lowering{RoutineView(node_of(rebuilt)), RoutineView::batch_of(rebuilt),
                      collect(written.arrays, [&](const Var& x) { return values_of(shapes_.shape(x)); }),
                      values_of(shapes_.shape(old))};
    const RoutineView& routine = lowering.routine;
    const RoutineSpec::Kind kind = routine.spec.kind;
    const auto is_empty = [](const Shape& shape) { return contains(shape, 0); };
    if (is_empty(lowering.result_shape) ||
        (kind != kUserOp && std::any_of(lowering.shapes.begin(), lowering.shapes.end(), is_empty)))
      return zeros_like(rebuilt);
    switch (kind) {
      case kFft: return lower_fft(routine);
      case kRfft: return call_rfft(routine.arrays[0]);
      case kIrfft: return call_irfft(routine.arrays[0], routine.extents_of_result(0)[0]);
      case kArgsort:
        return make_call(routine.spec, {routine.arrays[0]}, {{DType::int64, {rebuilt.shape(-1)}}})[0];
      case kEinsum: return lower_einsum(lowering);
      case kUserOp: return lower_user_op(lowering);
      case kConvolve:
        lowering.numbers =
            collect(written.numbers, [&](const Var& start) { return shapes_.extent(start).value(); });
        return lower_convolution(lowering, math_);
      default: break;
    }
    // Only the shape of a result that is not computed may be asked for.
    const bool values_only = !with_vectors_.contains(key_of(written.node));
    const Vars results = lower_matrices(lowering, tiny_, values_only);
    const bool is_missing =
        values_only && (kind == kEigh || kind == kSvd) && old.rank() == written.arrays[0].rank();
    return is_missing ? zeros_like(rebuilt) : results[routine.entry];
  }

 private:
  using Key = std::pair<RoutineSpec::Kind, const Node*>;
  static Key key_of(const Node& node) { return {node.as<Routine>()->spec->kind, &node_of(node.operands[0])}; }

  CallShapes shapes_;
  Math math_;
  Tiny tiny_;
  std::set<Key> with_vectors_;
};

}  // namespace

Var Lowering::spread(std::size_t k) const {
  const Var& x = routine.arrays[k];
  const auto batch_rank = std::ssize(batch);
  const bool has_it = x.rank() - routine.spec.ranks[k] == batch_rank &&
                      std::equal(result_shape.begin(), result_shape.begin() + batch_rank, shapes[k].begin());
  return has_it ? x : make_broadcast(x, concatenated(batch, last_extents(x, routine.spec.ranks[k])));
}

Vars make_call(RoutineSpec spec, const Vars& arrays, const std::vector<CoreType>& results) {
  spec.is_bare = true;
  return make_routine(std::move(spec), arrays, results);
}

Var call_fft(const Var& x, int rank, bool backwards) {
  return make_call({.kind = kFft, .ranks = {rank}, .adjoint = backwards}, {x},
                   {{x.dtype(), last_extents(x, rank)}})[0];
}

Var call_rfft(const Var& x) {
  return make_call({kRfft, {1}}, {x}, {{complex_dtype(x.dtype()), {floor_divide(x.shape(-1), 2) + 1}}})[0];
}

/// cuFFT leaves the result undefined unless the first frequency is real, and so is the last of an even
/// length.
Var call_irfft(const Var& half, const Var& length) {
  const Var frequency = positions_along(half, half.rank() - 1);
  const Var hermitian =
      complex(real(half), where((frequency == 0) | (2 * frequency == length), 0, imag(half)));
  return make_call({kIrfft, {1}}, {hermitian},
                   {{half.dtype(), {half.shape(-1)}}, {real_dtype(half.dtype()), {length}}})[1];
}

Vars lower_routines(const Graph& graph, std::span<const Binding> bindings, const Settings& settings,
                    Tiny tiny) {
  const Walk walk(graph.roots());
  const auto is_lowered = [](const Var& var) {
    return !node_of(var).is_one_of<Routine>() || node_of(var).is(kUserScalar) || node_of(var).is(kCollective);
  };
  if (std::all_of(walk.order().begin(), walk.order().end(), is_lowered)) return graph.roots();
  Lowerer lowerer(graph, bindings, settings, tiny);
  return walk.transform([&](const Var& old, Vars operands) {
    const Var rebuilt = with_operands(old, std::move(operands));
    return is_lowered(old) ? rebuilt : lowerer.lower(old, rebuilt);
  });
}

Graph without_matrix_checks(Graph graph) {
  graph.set_roots(Walk(graph.roots()).transform([](const Var& old, Vars operands) {
    const auto* check = node_of(old).as<Require>();
    return check != nullptr && check->is_of_matrices ? operands[0] : with_operands(old, std::move(operands));
  }));
  return graph;
}

}  // namespace symx
