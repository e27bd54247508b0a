// Square systems and determinants.
#include <cmath>
#include <limits>

#include "core/support.hpp"
#include "graph/ops/matrices.hpp"
#include "graph/routines/tiny.hpp"
#include "symx/control.hpp"
#include "symx/derivatives.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/linalg.hpp"

namespace symx {
namespace {

constexpr const char* kSingular = "is singular. For the nearest solution, use lstsq or pinv.";

Lu checked_lu(const Var& a, DType dtype) {
  Lu lu = Lu::of(as_cores(a, 2, dtype));
  lu.is_regular = checked_matrices(lu.is_regular, a, kSingular);
  return lu;
}

Var permutation_sign(const Lu& lu) {
  const Var is_swap = lu.pivots != positions_along(lu.pivots, lu.pivots.rank() - 1) + 1;
  const DType dtype = real_dtype(lu.a.dtype());
  return prod(where(is_swap, cast(-1, dtype), cast(1, dtype)), -1);
}

/// Along the last axis. Logarithms are less accurate, and take over where it left the dtype's range on the
/// way.
Var product_in_range(const Var& x) {
  const Var plain = prod(x, -1);
  const Var phase = prod(sign(x), -1);
  const Var sizes = where(expand_dims(phase == 0, -1), 1, abs(x));
  const Var by_logs = times_real(phase, exp(sum(log(sizes), -1)));
  const double tolerance = real_dtype(x.dtype()) == DType::float32 ? 0x1p-10 : 0x1p-30;
  const Var is_sound = abs(plain - by_logs) <= tolerance * abs(by_logs);
  // They would double the cost of a tiny matrix.
  return make_choice(x.shape(-1) <= tiny::kLongestSide, plain, where(is_sound, plain, by_logs));
}

/// The sum of the elementwise product.
Var pairing(const Var& tangent, const Var& slopes) { return sum(scale(tangent, slopes), {-2, -1}); }

/// The derivative of the determinant. It is the determinant times the inverse, which is accurate however ill
/// conditioned the matrix is (Stewart, "On the adjugate matrix", 1998). So a pivot of 0 need only be moved by
/// a rounding error of its column. Each column's pivot is taken out of both factors, either of which could
/// overflow.
Var cofactors(const Lu& lu) {
  const Var distance = above_diagonal(lu.a);
  const Var largest = make_node(Reduce{Reducer::max, normalize_axes(-2, lu.a), true},
                                {where(distance > 0, abs(lu.factors), 0)});
  const Var nudge = largest * (largest.dtype() == DType::float32 ? 0x1p-24 : 0x1p-53);
  const Var pivots = where(diagonal_of(lu.factors) == 0, nudge, diagonal_of(lu.factors));
  const Var row = expand_dims(pivots, -2);
  Lu unit = lu;
  unit.factors = where(distance == 0, 1, lu.factors / where((distance > 0) & (row != 0), row, 1));
  unit.is_regular = literal(Scalar(true));
  const Var others =
      times_real(product_in_range(where(distance == 0, 1, row)), expand_dims(permutation_sign(lu), -1));
  const auto as_matrices = [&](const Var& batch) { return place_axes(batch, 0, lu.a.rank()); };
  const Var inverse = swap_last_axes(lu.inverse());
  return custom_jvp(swap_last_axes(unit.inverse()) * expand_dims(others, -2), {lu.a},
                    [&](const Var& result, const Vars& t) {
                      return as_matrices(pairing(t[0], inverse)) * result -
                             matmul(matmul(result, swap_last_axes(t[0])), inverse);
                    });
}

Var first_axis_from(const Var& x, int axis) {
  Shape order{normalize_axis(axis, x)};
  for (int k = 0; k < x.rank(); ++k) {
    if (k != order[0]) order.push_back(k);
  }
  return transpose(x, order);
}

/// The n entries from `start` on, along the first axis, with zeros beyond the end.
Var from_row(const Var& x, std::int64_t start, const Var& n) {
  return slice_axis(make_node(AxisPad{0, 0, 2, Edge::zero}, {x}), 0, slice(start, n + start));
}

Var first_row(const Var& x) { return pick(make_node(AxisPad{0, 0, 1, Edge::zero}, {x}), 0, 0); }

/// Gaussian elimination with partial pivoting, along the first axis. Gives the three diagonals of U, the
/// multipliers, and whether each row changed places with the next.
Vars factor_tridiagonal(const Var& below, const Var& middle, const Var& above) {
  const auto eliminate = [](const Vars& row, const Vars& next) {
    const Var swaps = abs(next[0]) > abs(row[0]);
    const Vars current{row[0], row[1], cast(0, row[0].dtype())};
    Vars pivot;
    Vars other;
    for (int k = 0; k < 3; ++k) {
      pivot.push_back(where(swaps, next[k], current[k]));
      other.push_back(where(swaps, current[k], next[k]));
    }
    const Var multiplier = other[0] / pivot[0];
    return Step{{other[1] - multiplier * pivot[1], other[2] - multiplier * pivot[2]},
                concatenated(pivot, Vars{multiplier, swaps})};
  };
  const Var n = middle.shape(0);
  return scan({first_row(middle), first_row(above)},
              {from_row(below, 0, n), from_row(middle, 1, n), from_row(above, 1, n)}, eliminate)
      .outputs;
}

Var substitute_tridiagonal(const Vars& factors, const Var& b) {
  const auto forward = [](const Vars& s, const Vars& item) {
    const Var y = where(item[2], item[0], s[0]);
    return Step{{where(item[2], s[0], item[0]) - item[1] * y}, {y}};
  };
  const auto back = [](const Vars& s, const Vars& item) {
    const Var x = (item[0] - item[2] * s[0] - item[3] * s[1]) / item[1];
    return Step{{x, s[0]}, {x}};
  };
  const Var start = first_row(b);
  const Var y = scan({start}, {from_row(b, 1, b.shape(0)), factors[3], factors[4]}, forward).outputs[0];
  return scan({zeros_like(start), zeros_like(start)}, {y, factors[0], factors[1], factors[2]}, back,
              Direction::reverse)
      .outputs[0];
}

}  // namespace

Var solve(In a, In b) {
  const OriginScope scope("solve", a);
  const DType dtype = inexact_dtype(common_dtype({a.var(), b.var()}));
  const Lu lu = checked_lu(a.var(), dtype);
  return on_columns(b.var(), dtype, [&](const Var& columns) { return lu.solve(columns); });
}

Var inv(In a) {
  const OriginScope scope("inv", a);
  return checked_lu(a.var(), inexact_dtype(a.var().dtype())).inverse();
}

Var solve_triangular(In a, In b, bool lower) {
  const OriginScope scope("solve_triangular", a);
  const DType dtype = inexact_dtype(common_dtype({a.var(), b.var()}));
  const Var matrices = as_cores(a.var(), 2, dtype);
  const Var is_regular = checked_matrices(all_of(diagonal_of(matrices) != 0, -1), a.var(), kSingular);
  return on_columns(b.var(), dtype, [&](const Var& columns) {
    return nan_unless(is_regular, substitute_triangular(matrices, columns, lower), 2);
  });
}

Var solve_tridiagonal(In below, In diagonal, In above, In b) {
  const OriginScope scope("solve_tridiagonal", below);
  const DType dtype = inexact_dtype(common_dtype({below.var(), diagonal.var(), above.var(), b.var()}));
  Vars bands = collect(Vars{below.var(), diagonal.var(), above.var()},
                       [&](const Var& band) { return as_cores(band, 1, dtype); });
  const Var n = bands[1].shape(-1);
  for (const int k : {0, 2})
    bands[k] = with_extent(bands[k], -1, maximum(n - 1, 0), "must have one element fewer than the diagonal.");
  const auto outline = [](const Var& band) { return first_row(first_axis_from(band, -1)); };
  const Vars batch = extents_of(outline(bands[0]) + outline(bands[1]) + outline(bands[2]));
  for (Var& band : bands)
    band = first_axis_from(make_broadcast(band, concatenated(batch, Vars{band.shape(-1)})), -1);
  const Vars factors = factor_tridiagonal(bands[0], bands[1], bands[2]);
  const Var is_regular =
      checked_matrices(all_of(factors[0] != 0, 0), diagonal.var(), "is the diagonal of a singular matrix.");

  return on_columns(b.var(), dtype, [&](const Var& given) {
    const Var columns =
        broadcast_with(with_extent(given, -2, n, "must have a row for each element of the diagonal."),
                       zeros(concatenated(batch, Vars{1, 1}), dtype));
    const Var x = substitute_tridiagonal(collect(factors, [](const Var& f) { return expand_dims(f, -1); }),
                                         first_axis_from(columns, -2));
    Shape order = normalize_axes(all, x);
    std::rotate(&order[0], &order[1], &order[order.size() - 1]);
    return nan_unless(is_regular, transpose(x, order), 2);
  });
}

Var det(In a) {
  const OriginScope scope("det", a);
  const Lu lu = Lu::of(as_cores(a.var(), 2, inexact_dtype(a.var().dtype())));
  const Var slopes = cofactors(lu);
  const Var value = times_real(product_in_range(diagonal_of(lu.factors)), permutation_sign(lu));
  return custom_jvp(where(lu.is_regular, value, 0), {lu.a},
                    [&](const Var& /*result*/, const Vars& t) { return pairing(t[0], slopes); });
}

LogDet slogdet(In a) {
  const OriginScope scope("slogdet", a);
  const Lu lu = Lu::of(as_cores(a.var(), 2, inexact_dtype(a.var().dtype())));
  const Var pivots = diagonal_of(lu.factors);
  const Var slopes = swap_last_axes(lu.inverse());
  const auto turn = [&](const Var& result, const Vars& t) {
    return is_complex(result.dtype()) ? result * complex(0, imag(pairing(t[0], slopes))) : zeros_like(result);
  };
  return {custom_jvp(where(lu.is_regular, times_real(prod(sign(pivots), -1), permutation_sign(lu)), 0),
                     {lu.a}, turn),
          custom_jvp(where(lu.is_regular, sum(log(abs(pivots)), -1), -HUGE_VAL), {lu.a},
                     [&](const Var& /*result*/, const Vars& t) { return real(pairing(t[0], slopes)); })};
}

}  // namespace symx
