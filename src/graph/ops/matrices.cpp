// The steps that the linear algebra, its derivatives and its planning share.
#include "graph/ops/matrices.hpp"

#include <cmath>

#include "symx/ops/elementwise.hpp"

namespace symx {

Var swap_last_axes(const Var& x) {
  Shape axes = normalize_axes(all, x);
  std::swap(axes[axes.size() - 2], axes[axes.size() - 1]);
  return transpose(x, axes);
}

Var adjoint_of(const Var& x) { return swap_last_axes(conj(x)); }

Var diagonal_of(const Var& matrices) { return diagonal(matrices, 0, -2, -1); }

Var above_diagonal(const Var& matrices) {
  const int last = matrices.rank() - 1;
  return positions_along(matrices, last) - expand_dims(positions_along(matrices, last - 1), 1);
}

Var from_lower_triangle(const Var& matrices) {
  const Var distance = above_diagonal(matrices);
  const Var mirrored = where(distance > 0, adjoint_of(matrices), matrices);
  return is_complex(matrices.dtype()) ? where(distance == 0, real(matrices), mirrored) : mirrored;
}

Vars last_extents(const Var& x, int rank) {
  const Vars extents = extents_of(x);
  return {extents.end() - rank, extents.end()};
}

Var times_real(const Var& x, const Var& factor) {
  const Var by = cast(factor, real_dtype(x.dtype()));
  return is_complex(x.dtype()) ? complex(real(x) * by, imag(x) * by) : x * by;
}

Var as_cores(const Var& x, int rank, DType dtype) {
  if (x.rank() < rank)
    reject<TypeError>("{} has rank {}, but must be a {} or a batch of them.", describe(x), x.rank(),
                      rank == 1 ? "vector" : "matrix");
  return convert_to(x, dtype);
}

Var with_extent(const Var& x, int axis, const Var& wanted, std::string_view complaint) {
  const Failure failure =
      failure_at<ShapeError>(OriginScope::current(), fmt::format("{} {}", describe(x), complaint));
  return make_node(Require{.failure = failure, .tells_shape = true}, {x, x.shape(axis) == wanted});
}

Var checked_matrices(const Var& hold, const Var& matrices, std::string_view complaint) {
  const Failure failure = failure_at<NumericError>(
      OriginScope::current(),
      fmt::format("{} {} With on_singular=nan it gives NaN instead.", describe(matrices), complaint));
  return make_node(Require{failure, true}, {hold, hold});
}

Var nan_unless(const Var& hold, const Var& cores, int rank) {
  return where(place_axes(hold, 0, hold.rank() + rank), cores, literal({Complex(NAN, NAN), cores.dtype()}));
}

Lu Lu::of(const Var& matrices) {
  const Vars core = last_extents(matrices, 2);
  const Vars parts = make_routine({RoutineSpec::kLu, {2}}, {matrices},
                                  {{matrices.dtype(), core}, {DType::int32, {core[0]}}, {DType::int32, {}}});
  return {matrices, parts[0], parts[1], parts[2] == 0};
}

Lu Lu::used_by(const RoutineView& routine) {
  const std::span<const Var> x = routine.arrays.last(4);
  return {x[0], x[1], x[2], x[3]};
}

Var Lu::solve(const Var& columns, bool adjoint) const {
  return make_routine({.kind = RoutineSpec::kSolve, .ranks = {2, 2, 2, 1, 0}, .adjoint = adjoint},
                      {columns, a, factors, pivots, is_regular}, {{a.dtype(), last_extents(columns, 2)}})[0];
}

Var Lu::inverse() const {
  return make_routine({RoutineSpec::kInverse, {2, 2, 1, 0}}, {a, factors, pivots, is_regular},
                      {{a.dtype(), last_extents(a, 2)}})[0];
}

Var substitute_triangular(const Var& a, const Var& columns, bool lower, bool adjoint) {
  return make_routine({.kind = RoutineSpec::kTriangular, .ranks = {2, 2}, .adjoint = adjoint, .lower = lower},
                      {columns, a}, {{a.dtype(), last_extents(columns, 2)}})[0];
}

}  // namespace symx
