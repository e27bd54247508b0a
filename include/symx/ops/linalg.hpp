// Products, solvers and factorisations. Matrices are the last two axes; leading axes are batch axes, and
// broadcast. The solvers and factorisations take integers as float64.
#pragma once

#include <optional>
#include <string_view>

#include "symx/var.hpp"

namespace symx {

/// NumPy's `a @ b`: a vector counts as a row on the left and as a column on the right.
SYMX_API Var matmul(In a, In b);
/// `matmul`, or a plain product when either operand is a scalar.
SYMX_API Var dot(In a, In b);
/// Of the vectors along the last axes.
SYMX_API Var outer(In a, In b);
SYMX_API Var trace(In a);
/// As NumPy's. The order of the products is chosen at the call, from the sizes.
SYMX_API Var einsum(std::string_view equation, const Vars& operands,
                    detail::Location location = detail::Location::here());

// A singular matrix is a NumericError in these four, or gives NaN under on_singular=nan. `b` is one vector if
// it has rank 1, and otherwise has a column for each system.
SYMX_API Var solve(In a, In b);
SYMX_API Var inv(In a);
/// Reads only the lower triangle of `a`, or only the upper one.
SYMX_API Var solve_triangular(In a, In b, bool lower);
/// The three diagonals lie along the last axes, and have n - 1, n and n - 1 elements.
SYMX_API Var solve_tridiagonal(In below, In diagonal, In above, In b);

// Singular values up to `cutoff` times the largest count as 0. By default that is the dtype's epsilon times
// the matrix's longer side.
/// The shortest x among those that bring `a @ x` nearest to `b`.
SYMX_API Var lstsq(In a, In b, std::optional<double> cutoff = {});
SYMX_API Var pinv(In a, std::optional<double> cutoff = {});

SYMX_API Var det(In a);
/// The determinant is `sign * exp(logabs)`. A singular matrix gives 0 and -inf.
struct LogDet {
  Var sign, logabs;
};
SYMX_API LogDet slogdet(In a);

/// The lower factor. It reads only the lower triangle, and treats a matrix that is not positive definite as
/// `solve` treats a singular one.
SYMX_API Var cholesky(In a);

/// Reduced: for an m by n matrix, with k the lesser, q is m by k and r is k by n.
struct Qr {
  Var q, r;
};
SYMX_API Qr qr(In a);

/// Ascending values, and a column for each. It reads only the lower triangle.
struct Eigh {
  Var values, vectors;
};
SYMX_API Eigh eigh(In a);

/// Reduced, with descending values.
struct Svd {
  Var u, s, vh;
};
SYMX_API Svd svd(In a);

}  // namespace symx
