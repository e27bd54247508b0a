// Lowers linear algebra. The libraries take matrices column by column, so each is transposed on its way in
// and out; between a factorisation and its users those cancel.
#include "core/support.hpp"
#include "graph/ops/matrices.hpp"
#include "graph/routines/lower.hpp"
#include "graph/routines/tiny.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

using enum RoutineSpec::Kind;

CoreType columns_of(DType dtype, const Var& rows, const Var& columns) { return {dtype, {columns, rows}}; }
CoreType columns_like(const Var& a) { return columns_of(a.dtype(), a.shape(-2), a.shape(-1)); }
CoreType info() { return {DType::int32, {}}; }

Vars call_lu(const Var& a) {
  const Vars parts =
      make_call({kLu, {2}}, {swap_last_axes(a)}, {columns_like(a), {DType::int32, {a.shape(-1)}}, info()});
  return {swap_last_axes(parts[0]), parts[1], parts[2]};
}

Vars call_cholesky(const Var& a) {
  const Var given = is_complex(a.dtype()) ? where(above_diagonal(a) == 0, real(a), a) : a;
  const Vars parts = make_call({kCholesky, {2}}, {swap_last_axes(given)}, {columns_like(a), info()});
  const Var l = swap_last_axes(parts[0]);
  // The libraries differ on NaN.
  return {tril(l), where(all_of(real(diagonal_of(l)) > 0, -1), parts[1], 1)};
}

Vars call_qr(const Var& a, const Var& k) {
  const Vars parts =
      make_call({kQr, {2}}, {swap_last_axes(a)}, {columns_like(a), columns_of(a.dtype(), a.shape(-2), k)});
  return {swap_last_axes(parts[1]), triu(slice_axis(swap_last_axes(parts[0]), a.rank() - 2, slice(none, k)))};
}

/// The iterations might not end on a matrix that is not finite, so they get zeros in its place.
struct Sanitized {
  explicit Sanitized(const Var& a)
      : is_finite(all_of(isfinite(a), {-2, -1})),
        columns(swap_last_axes(where(place_axes(is_finite, 0, a.rank()), a, 0))) {}

  Var matrices(const Var& found) const { return nan_unless(is_finite, swap_last_axes(found), 2); }
  Var values(const Var& found) const { return nan_unless(is_finite, found, 1); }

  Var is_finite;
  Var columns;
};

Vars call_eigh(const Var& a, bool values_only) {
  const Sanitized given(from_lower_triangle(a));
  const Vars parts = make_call({.kind = kEigh, .ranks = {2}, .values_only = values_only}, {given.columns},
                               {columns_like(a), {real_dtype(a.dtype()), {a.shape(-1)}}, info()});
  return {given.matrices(parts[0]), given.values(parts[1]), parts[2]};
}

/// cuSOLVER takes no wide matrix.
Vars call_svd(const Var& a, bool is_wide, bool values_only) {
  if (is_wide) {
    const Vars parts = call_svd(swap_last_axes(a), false, values_only);
    return {swap_last_axes(parts[2]), parts[1], swap_last_axes(parts[0]), parts[3]};
  }
  const Sanitized given(a);
  const Var n = a.shape(-1);
  std::vector<CoreType> results{columns_like(a), {real_dtype(a.dtype()), {n}}, info()};
  if (!values_only) results.insert(results.end(), {columns_like(a), columns_of(a.dtype(), n, n)});
  const Vars parts =
      make_call({.kind = kSvd, .ranks = {2}, .values_only = values_only}, {given.columns}, results);
  return {given.matrices(parts[values_only ? 0 : 3]), given.values(parts[1]),
          given.matrices(parts[values_only ? 0 : 4]), parts[2]};
}

/// `b` has the whole batch. Along the axes where the matrix is shared, its entries are just more columns.
Var call_solver(RoutineSpec spec, const Lowering& lowering, std::size_t matrix, const Var& b) {
  const int batch_rank = b.rank() - 2;
  const Shape& own = lowering.shapes[matrix];
  Vars systems;
  Shape shared;
  for (int axis = 0; axis < batch_rank; ++axis) {
    const auto own_axis = axis - batch_rank + std::ssize(own) - 2;
    own_axis < 0 || own[own_axis] == 1 ? shared.push_back(axis) : systems.push_back(b.shape(axis));
  }
  shared.push_back(batch_rank);
  shared.push_back(batch_rank + 1);
  const auto for_each_system = [&](const Var& x, const Vars& core) {
    return x.rank() == std::ssize(systems) + std::ssize(core) ? x : reshape(x, concatenated(systems, core));
  };
  const Var n = b.shape(-2);
  Vars arrays{b, for_each_system(swap_last_axes(lowering.routine.arrays[matrix]), {n, n})};
  spec.ranks = {2, 2};
  if (spec.kind == kSolve) {
    arrays.push_back(for_each_system(lowering.routine.arrays[matrix + 1], {n}));
    spec.ranks.push_back(1);
  }
  return swap_last_axes(on_last_axes(swap_last_axes(b), shared, [&](const Var& moved) {
    const Vars trailing = last_extents(moved, static_cast<int>(shared.size()));
    const Vars core{product_of(std::span(trailing).first(trailing.size() - 1)), n};
    arrays[0] = for_each_system(moved, core);
    return reshape(make_call(spec, arrays, {{b.dtype(), core}})[0], extents_of(moved));
  }));
}

Var lower_solve(const Lowering& lowering, bool is_tiny) {
  const RoutineView& routine = lowering.routine;
  const Lu lu = Lu::used_by(routine);
  const Var b = routine.spec.kind == kSolve
                    ? lowering.spread(0)
                    : make_broadcast(cast(above_diagonal(lu.a) == 0, lu.a.dtype()),
                                     concatenated(lowering.batch, last_extents(lu.a, 2)));
  const RoutineSpec spec{
      .kind = kSolve, .adjoint = routine.spec.adjoint, .inverts = routine.spec.kind == kInverse};
  const Var x = is_tiny ? tiny::solve(lu, b, static_cast<int>(lowering.core_shape(0)[0]), spec.adjoint)
                        : call_solver(spec, lowering, routine.arrays.size() - 3, b);
  return nan_unless(lu.is_regular, x, 2);
}

}  // namespace

Vars lower_matrices(const Lowering& lowering, Tiny tiny, bool values_only) {
  const RoutineView& routine = lowering.routine;
  const RoutineSpec& spec = routine.spec;
  const Var& a = routine.arrays[0];
  const Shape core = lowering.core_shape(0);
  const auto fits = [&](std::int64_t side) {
    return tiny == Tiny::spelled_out && side <= tiny::kLongestSide;
  };
  const auto n = static_cast<int>(core[0]);
  switch (spec.kind) {
    case kLu: return fits(core[0]) ? tiny::lu(a, n) : call_lu(a);
    case kCholesky: return fits(core[0]) ? tiny::cholesky(a, n) : call_cholesky(a);
    case kQr:
      return fits(std::max(core[0], core[1])) ? tiny::qr(a, n, static_cast<int>(core[1]))
                                              : call_qr(a, routine.extents_of_result(0)[1]);
    case kEigh: return call_eigh(a, values_only);
    case kSvd: return call_svd(a, core[0] < core[1], values_only);
    case kTriangular:
      return {fits(core[0])
                  ? tiny::solve_triangular(routine.arrays[1], lowering.spread(0), n, spec.lower, spec.adjoint)
                  : call_solver(spec, lowering, 1, lowering.spread(0))};
    default: return {lower_solve(lowering, fits(core[0]))};
  }
}

}  // namespace symx
