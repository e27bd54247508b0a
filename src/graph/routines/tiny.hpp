// LAPACK's algorithms, spelled out element by element, so that tiny matrices fuse like any formula.
#pragma once

#include "graph/ops/matrices.hpp"

namespace symx::tiny {

inline constexpr int kLongestSide = 4;

// Each gives the results that RoutineSpec lists. A right side has the whole batch.
Vars lu(const Var& a, int n);
Var solve(const Lu& lu, const Var& b, int n, bool adjoint);
Var solve_triangular(const Var& a, const Var& b, int n, bool lower, bool adjoint);
Vars cholesky(const Var& a, int n);
Vars qr(const Var& a, int rows, int columns);

}  // namespace symx::tiny
