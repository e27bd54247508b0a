// The steps that the linear algebra, its derivatives and its planning share. None of them checks a matrix.
#pragma once

#include "graph/ops/build.hpp"

namespace symx {

Var swap_last_axes(const Var& x);
Var adjoint_of(const Var& x);
Var diagonal_of(const Var& matrices);
/// The column's number less the row's, as one matrix.
Var above_diagonal(const Var& matrices);
/// The Hermitian matrices that have these lower triangles.
Var from_lower_triangle(const Var& matrices);

Vars last_extents(const Var& x, int rank);
/// Each part of a complex number by itself, so that an infinite one leaves the other as it is.
Var times_real(const Var& x, const Var& factor);

/// The Var in that dtype. A TypeError unless it has `rank` axes or more.
Var as_cores(const Var& x, int rank, DType dtype);
/// x, and a ShapeError unless the axis has this extent. The complaint follows its name.
Var with_extent(const Var& x, int axis, const Var& wanted, std::string_view complaint);
/// `solver` for a right side, which is one column if it is a vector.
template <class F>
Var on_columns(const Var& b, DType dtype, F solver) {
  const Var given = as_cores(b, 1, dtype);
  return b.rank() == 1 ? squeeze(solver(expand_dims(given, 1)), -1) : solver(given);
}
/// A batch of booleans, which a call throws on unless they hold or on_singular=nan.
Var checked_matrices(const Var& hold, const Var& matrices, std::string_view complaint);
/// NaN throughout each core whose boolean is false.
Var nan_unless(const Var& hold, const Var& cores, int rank);

struct Lu {
  static Lu of(const Var& matrices);
  /// Of a solve or an inverse.
  static Lu used_by(const RoutineView& routine);

  Var solve(const Var& columns, bool adjoint = false) const;
  Var inverse() const;

  Var a;
  Var factors;
  Var pivots;
  Var is_regular;
};

Var substitute_triangular(const Var& a, const Var& columns, bool lower, bool adjoint = false);

// These two are in signal.cpp.
/// The inverse of rfft along the last axis, times the length.
Var unscaled_irfft(const Var& half, const Var& length);
/// Part of the full convolution over the last axes.
Var convolution_window(const Var& x, const Var& y, const Vars& starts, const Vars& extents);

/// In einsum.cpp. The labels are those of RoutineSpec.
Var make_einsum(const Vars& arrays, std::vector<std::vector<int>> labels);

}  // namespace symx
