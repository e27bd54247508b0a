// Lowers routines at one call's shapes: to plain operations, or to bare calls with those around them.
#pragma once

#include "core/settings.hpp"
#include "graph/ir/call_shapes.hpp"

namespace symx {

/// What becomes of matrices of up to 4 by 4.
enum class Tiny { by_library, spelled_out };

/// The graph's roots. The only routines that they compute are bare, collectives, or the user's scalar ones.
Vars lower_routines(const Graph& graph, std::span<const Binding> bindings, const Settings& settings,
                    Tiny tiny);

/// For on_singular=nan.
Graph without_matrix_checks(Graph graph);

/// A routine's node, over operands that are lowered already.
struct Lowering {
  RoutineView routine;
  Vars batch;                 // the extents of the result's
  std::vector<Shape> shapes;  // of the arrays, at this call
  Shape result_shape;
  Shape numbers;  // those that are integers

  /// Array k, with the whole batch.
  Var spread(std::size_t k) const;
  Shape core_shape(std::size_t k) const {
    return std::span(shapes[k].end() - routine.spec.ranks[k], shapes[k].end());
  }
};

/// All the results of a routine of linear algebra.
Vars lower_matrices(const Lowering& lowering, Tiny tiny, bool values_only);
Var lower_convolution(const Lowering& lowering, Math math);
Var lower_einsum(const Lowering& lowering);

/// The same as make_routine, for a call that is bare.
Vars make_call(RoutineSpec spec, const Vars& arrays, const std::vector<CoreType>& results);
// These three are bare too, and unscaled.
Var call_fft(const Var& x, int rank, bool backwards);
Var call_irfft(const Var& half, const Var& length);
Var call_rfft(const Var& x);

}  // namespace symx
