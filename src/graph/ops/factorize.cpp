// Factorisations, and least squares over them.
#include <cmath>

#include "graph/ops/matrices.hpp"
#include "symx/derivatives.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/linalg.hpp"

namespace symx {
namespace {

constexpr const char* kNoConvergence = "did not converge.";

Var inexact_matrices(const Var& a) { return as_cores(a, 2, inexact_dtype(a.dtype())); }

/// For each column, the phase of its first entry that is nearly the largest. Libraries choose a vector's
/// phase as they like; without it, the result is the same on every device, and has a derivative. Symmetry
/// often makes several entries the largest, among which rounding would choose.
Var leading_phases(const Var& columns) {
  const Shape rows{columns.rank() - 2};
  const auto over_rows = [&](Reducer reducer, const Var& x) {
    return restore_axes(make_node(Reduce{reducer, rows, true}, {x}), rows);
  };
  const Var sizes = abs(columns);
  const Var row = expand_dims(positions_along(columns, columns.rank() - 2), 1);
  const Var leading =
      over_rows(Reducer::min, where(sizes >= 0.9 * over_rows(Reducer::max, sizes), row, columns.shape(-2)));
  return sign(over_rows(Reducer::sum, where(row == leading, columns, 0)));
}

Svd raw_svd(const Var& a) {
  const DType dtype = a.dtype();
  const Var k = minimum(a.shape(-2), a.shape(-1));
  const Vars parts = make_routine(
      {RoutineSpec::kSvd, {2}}, {a},
      {{dtype, {a.shape(-2), k}}, {real_dtype(dtype), {k}}, {dtype, {k, a.shape(-1)}}, {DType::int32, {}}});
  const Var converged = checked_matrices(parts[3] == 0, a, kNoConvergence);
  return {nan_unless(converged, parts[0], 2), nan_unless(converged, parts[1], 1),
          nan_unless(converged, parts[2], 2)};
}

/// The pseudo-inverse is `left @ right`.
class PseudoInverse {
 public:
  PseudoInverse(const Var& matrices, std::optional<double> cutoff)
      : a_(matrices), svd_(raw_svd(matrices)), may_truncate_(cutoff.has_value()) {
    if (cutoff && (std::isnan(*cutoff) || *cutoff < 0))
      reject<ValueError>("the cutoff must be 0 or more, but is {}.", *cutoff);
    const Var& s = svd_.s;
    const Var largest = slice_axis(s, s.rank() - 1, slice(none, 1));
    const Var rounding =
        maximum(a_.shape(-2), a_.shape(-1)) * (s.dtype() == DType::float32 ? 0x1p-23 : 0x1p-52);
    is_noise_ = s <= cast(rounding, s.dtype()) * largest;
    is_dropped_ = cutoff ? s <= cast(*cutoff, s.dtype()) * largest : is_noise_;
    left_ = times_real(adjoint_of(svd_.vh), expand_dims(1 / where(is_dropped_, HUGE_VAL, s), -2));
    const Var norm = place_axes(stop_gradient(sum(largest, -1)), 0, a_.rank());
    unit_ = where(norm > 0, norm, 1);
  }

  /// Its derivative is Golub and Pereyra's (1973). Unlike that of the SVD, it allows equal singular values.
  Var whole() const {
    return custom_jvp(matmul(left_, adjoint_of(svd_.u)), {a_}, [&](const Var& p, const Vars& t) {
      const Var dh = adjoint_of(t[0]) / unit_;
      const Var within = matmul(matmul(p * unit_, adjoint_of(p)), dh);
      const Var across = matmul(dh, matmul(adjoint_of(p), p * unit_));
      return with_truncation(
          within + across - matmul(matmul(p, t[0]) + matmul(within, a_), p) - matmul(matmul(p, a_), across),
          t[0], adjoint_of(svd_.u));
    });
  }

  Var times(const Var& columns) const {
    const Var p = whole();
    const Var projected = matmul(adjoint_of(svd_.u), columns);
    return custom_jvp(matmul(left_, projected), {a_, columns}, [&](const Var& x, const Vars& t) {
      const Var dh = adjoint_of(t[0]);
      const Var across = matmul(dh / unit_, matmul(adjoint_of(p), x * unit_));
      const Var within = matmul(adjoint_of(p), matmul(dh / unit_, columns - matmul(a_, x))) * unit_;
      return with_truncation(across + matmul(p, t[1] - matmul(t[0], x) + within - matmul(a_, across)), t[0],
                             projected);
    });
  }

 private:
  /// That rule takes the dropped values for 0. Where they are not, the kept vectors turn toward theirs
  /// faster.
  Var with_truncation(const Var& tangent, const Var& da, const Var& right) const {
    if (!may_truncate_) return tangent;
    const Var is_cut = is_dropped_ & !is_noise_;
    const Var pairs = expand_dims(!is_dropped_, -1) & expand_dims(is_cut, -2);
    const Var meets = pairs | swap_last_axes(pairs);
    const Var rows = expand_dims(svd_.s, -1), columns = expand_dims(svd_.s, -2);
    const Var kept = where(meets, maximum(rows, columns), 1);
    const Var ratio = where(meets, minimum(rows, columns), 0) / kept;
    // The vectors' own derivatives may be NaN, and must not reach a matrix that has no need of them.
    const Var is_needed = place_axes(any_of(is_cut, -1), 0, a_.rank());
    const Var v = where(is_needed, adjoint_of(svd_.vh), 0);
    const Var d = matmul(matmul(where(is_needed, adjoint_of(svd_.u), 0), da), v) / kept;
    const Var turn = (d + ratio * adjoint_of(d)) * (ratio / (1 - square(ratio)) / kept);
    return tangent + matmul(v, matmul(turn, where(is_needed, right, 0)));
  }

  Var a_;
  Svd svd_;
  bool may_truncate_;
  Var is_noise_;
  Var is_dropped_;
  Var left_;
  Var unit_;  // of each matrix, which keeps the product of two inverses in range
};

}  // namespace

Var cholesky(In a) {
  const OriginScope scope("cholesky", a);
  const Var matrices = inexact_matrices(a.var());
  const Vars parts = make_routine({RoutineSpec::kCholesky, {2}}, {matrices},
                                  {{matrices.dtype(), last_extents(matrices, 2)}, {DType::int32, {}}});
  return nan_unless(checked_matrices(parts[1] == 0, a.var(), "is not positive definite."), parts[0], 2);
}

Qr qr(In a) {
  const OriginScope scope("qr", a);
  const Var matrices = inexact_matrices(a.var());
  const Vars core = last_extents(matrices, 2);
  const Var k = minimum(core[0], core[1]);
  const Vars parts = make_routine({RoutineSpec::kQr, {2}}, {matrices},
                                  {{matrices.dtype(), {core[0], k}}, {matrices.dtype(), {k, core[1]}}});
  return {parts[0], parts[1]};
}

Eigh eigh(In a) {
  const OriginScope scope("eigh", a);
  const Var matrices = inexact_matrices(a.var());
  const DType dtype = matrices.dtype();
  const Vars parts = make_routine(
      {RoutineSpec::kEigh, {2}}, {matrices},
      {{dtype, last_extents(matrices, 2)}, {real_dtype(dtype), {matrices.shape(-1)}}, {DType::int32, {}}});
  const Var converged = checked_matrices(parts[2] == 0, a.var(), kNoConvergence);
  return {nan_unless(converged, parts[1], 1),
          nan_unless(converged, parts[0] * conj(leading_phases(parts[0])), 2)};
}

Svd svd(In a) {
  const OriginScope scope("svd", a);
  const auto [u, s, vh] = raw_svd(inexact_matrices(a.var()));
  const Var phases = leading_phases(u);
  return {u * conj(phases), s, vh * swap_last_axes(phases)};
}

Var pinv(In a, std::optional<double> cutoff) {
  const OriginScope scope("pinv", a);
  return PseudoInverse(inexact_matrices(a.var()), cutoff).whole();
}

Var lstsq(In a, In b, std::optional<double> cutoff) {
  const OriginScope scope("lstsq", a);
  const DType dtype = inexact_dtype(common_dtype({a.var(), b.var()}));
  const Var matrices = as_cores(a.var(), 2, dtype);
  const std::int64_t rows = node_of(matrices).shape[matrices.rank() - 2];
  const Shape& sides = node_of(b.var()).shape;
  if (const std::int64_t given = sides.empty() ? dynamic : sides[std::max<int>(b.var().rank() - 2, 0)];
      rows != dynamic && given != dynamic && rows != given)
    reject<ShapeError>("{} has {} rows, but {} has {}.", describe(a.var()), rows, describe(b.var()), given);
  const PseudoInverse inverse(matrices, cutoff);
  return on_columns(b.var(), dtype, [&](const Var& given) {
    const std::string complaint = fmt::format("must have as many rows as {}.", describe(a.var()));
    return inverse.times(with_extent(given, -2, matrices.shape(-2), complaint));
  });
}

}  // namespace symx
