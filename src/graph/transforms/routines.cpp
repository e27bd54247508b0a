// The derivatives of routines.
#include "graph/transforms/routines.hpp"

#include "core/support.hpp"
#include "graph/ops/matrices.hpp"
#include "graph/ranks/collective.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/linalg.hpp"
#include "symx/ops/signal.hpp"

namespace symx {
namespace {

using enum RoutineSpec::Kind;

Var as_row(const Var& vectors) { return expand_dims(vectors, -2); }
Var as_column(const Var& vectors) { return expand_dims(vectors, -1); }
Var times_i(const Var& x) { return complex(0, x); }

/// `matrices[i, j] / (values[j] - values[i])`, and 0 on the diagonal.
Var over_gaps(const Var& matrices, const Var& values) {
  const Var is_diagonal = above_diagonal(matrices) == 0;
  return scale(where(is_diagonal, 0, matrices),
               1 / where(is_diagonal, 1, as_row(values) - as_column(values)));
}

/// Of x, for which `a @ x` or its adjoint form is b.
template <class F>
Var solution_tangent(const Var& x, const std::optional<Var>& db, const std::optional<Var>& da, bool adjoint,
                     F solver) {
  if (!da) return solver(*db);
  const Var moved = matmul(adjoint ? adjoint_of(*da) : *da, x);
  return solver(db ? *db - moved : -moved);
}

Var cholesky_tangent(const Var& l, const Var& da) {
  const Var half = substitute_triangular(l, from_lower_triangle(da), true);
  const Var whitened = substitute_triangular(l, adjoint_of(half), true);
  const Var distance = above_diagonal(l);
  return matmul(l, where(distance > 0, 0, where(distance == 0, 0.5 * whitened, whitened)));
}

/// The first columns of a wide matrix decide q.
Var qr_tangent(const RoutineView& routine, const Var& da) {
  const Vars parts = routine.results();
  const Var& q = parts[0];
  const Var& r = parts[1];
  const auto leading = [&](const Var& x) { return slice_axis(x, x.rank() - 1, slice(none, q.shape(-1))); };
  const Var b = adjoint_of(substitute_triangular(leading(r), adjoint_of(leading(da)), false, true));
  const Var c = matmul(adjoint_of(q), b);
  const Var below = tril(c, -1);
  Var turn = below - adjoint_of(below);
  if (is_complex(c.dtype())) turn = where(above_diagonal(c) == 0, times_i(imag(c)), turn);
  return routine.entry == 0 ? b + matmul(q, turn - c) : triu(matmul(adjoint_of(q), da) - matmul(turn, r));
}

Var eigh_tangent(const RoutineView& routine, const Var& da) {
  const Vars parts = routine.results();
  const Var& v = parts[0];
  const Var moved = matmul(from_lower_triangle(da), v);
  if (routine.entry == 1) return sum(real(conj(v) * moved), -2);
  return matmul(v, over_gaps(matmul(adjoint_of(v), moved), parts[1]));
}

Var svd_tangent(const RoutineView& routine, const Var& da) {
  const Vars parts = routine.results();
  const Var& s = parts[1];
  // The rule for v is that for u, of the adjoint.
  const bool is_right = routine.entry == 2;
  const Var own = is_right ? adjoint_of(parts[2]) : parts[0];
  const Var moved = is_right ? matmul(adjoint_of(da), parts[0]) : matmul(da, adjoint_of(parts[2]));
  if (routine.entry == 1) return sum(real(conj(own) * moved), -2);
  const Var p = matmul(adjoint_of(own), moved);
  // The gaps are those of the squares, which could overflow. So their factors divide in turn.
  const Var sums = as_row(s) + as_column(s);
  const Var weighted = p * (as_row(s) / where(sums == 0, 1, sums));
  Var turn = over_gaps(weighted + adjoint_of(weighted), s);
  const Var inverse = as_row(1 / s);
  if (is_complex(p.dtype()) && !is_right)
    turn = where(above_diagonal(p) == 0, times_i(scale(imag(p), inverse)), turn);
  const Var outside = scale(moved - matmul(own, p), where(own.shape(-2) > own.shape(-1), inverse, 0));
  const Var tangent = matmul(own, turn) + outside;
  return is_right ? adjoint_of(tangent) : tangent;
}

/// How many of a real signal's frequencies each of the first half stands for.
Var multiplicities(const Var& half, const Var& length) {
  const Var frequency = positions_along(half, half.rank() - 1);
  return where((frequency == 0) | (2 * frequency == length), 1.0, 2.0);
}

Var transpose_convolution(const RoutineView& routine, std::size_t k, const Var& like, const Var& cotangent) {
  Var other = conj(routine.arrays[1 - k]);
  const int rank = routine.spec.ranks[0];
  Vars starts;
  for (int axis = 0; axis < rank; ++axis) {
    starts.push_back(other.shape(axis - rank) - 1 - routine.numbers[axis]);
    other = flip(other, axis - rank);
  }
  return convolution_window(cotangent, other, starts, last_extents(like, rank));
}

}  // namespace

std::optional<Var> routine_tangent(const Var& y, const Derivatives& tangents, Purpose purpose) {
  const RoutineView routine(node_of(y));
  const RoutineSpec& spec = routine.spec;
  const std::optional<Var>& t = tangents[0];
  switch (spec.kind) {
    case kSolve:
      return solution_tangent(y, t, tangents[1], spec.adjoint,
                              [&](const Var& b) { return Lu::used_by(routine).solve(b, spec.adjoint); });
    case kTriangular: {
      const std::optional<Var>& da = tangents[1];
      return solution_tangent(y, t, da ? std::optional(spec.lower ? tril(*da) : triu(*da)) : da, spec.adjoint,
                              [&](const Var& b) {
                                return substitute_triangular(routine.arrays[1], b, spec.lower, spec.adjoint);
                              });
    }
    case kInverse: return -Lu::used_by(routine).solve(matmul(*t, y));
    case kCholesky: return cholesky_tangent(y, *t);
    case kQr: return qr_tangent(routine, *t);
    case kEigh: return eigh_tangent(routine, *t);
    case kSvd: return svd_tangent(routine, *t);
    case kCollective: return collective_tangent(y, *t);
    case kUserOp:
    case kUserScalar: return user_tangent(y, tangents, purpose);
    default: break;
  }
  // The rest are linear in each array.
  std::optional<Var> total;
  for (std::size_t k = 0; k < tangents.size(); ++k) {
    if (!tangents[k]) continue;
    Vars arrays = to_vector(routine.arrays);
    arrays[k] = *tangents[k];
    const Var term = tangent_of(y, routine.with_arrays(arrays));
    total = total ? *total + term : term;
  }
  return total;
}

std::optional<Var> transpose_routine(const Var& y, std::size_t k, const Var& like, const Var& cotangent) {
  const RoutineView routine(node_of(y));
  RoutineSpec spec = routine.spec;
  Vars arrays = to_vector(routine.arrays);
  arrays[k] = cotangent;
  if (k == 0 && contains(std::array{kSolve, kTriangular, kFft}, spec.kind)) {
    spec.adjoint = !spec.adjoint;
    return make_routine(spec, arrays, {{y.dtype(), last_extents(cotangent, spec.ranks[0])}})[0];
  }
  switch (spec.kind) {
    case kRfft:
      return unscaled_irfft(times_real(cotangent, 1 / multiplicities(cotangent, like.shape(-1))),
                            like.shape(-1));
    case kIrfft: return times_real(rfft(cotangent), multiplicities(like, cotangent.shape(-1)));
    case kCollective: return transpose_collective(y, like, cotangent);
    case kConvolve: return transpose_convolution(routine, k, like, cotangent);
    case kEinsum:
      for (std::size_t other = 0; other < arrays.size(); ++other)
        arrays[other] = other == k ? cotangent : conj(arrays[other]);
      std::swap(spec.labels[k], spec.labels.back());
      return broadcast_with(make_einsum(arrays, spec.labels), like);
    default: return std::nullopt;
  }
}

}  // namespace symx
