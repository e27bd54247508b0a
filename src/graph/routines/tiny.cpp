// LAPACK's algorithms, spelled out element by element.
#include "graph/routines/tiny.hpp"

#include "core/support.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx::tiny {
namespace {

/// By row and column. Each element has the shape of the batch.
using Matrix = std::vector<Vars>;

Vars split(const Var& x, int axis, int count) {
  Vars parts;
  for (int i = 0; i < count; ++i) parts.push_back(pick(x, axis, i));
  return parts;
}

Matrix elements_of(const Var& a, int rows, int columns) {
  return collect(split(a, -2, rows), [&](const Var& row) { return split(row, -1, columns); });
}

Var joined(const Matrix& matrix) {
  return stack(collect(matrix, [](const Vars& row) { return stack(row, -1); }), -2);
}

/// Exchanges entry k with the one that the pivot, which counts from 1, names.
void exchange(Vars& entries, int k, const Var& pivot) {
  const Var old = entries[k];
  for (int i = k + 1; i < std::ssize(entries); ++i) {
    entries[k] = where(pivot == i + 1, entries[i], entries[k]);
    entries[i] = where(pivot == i + 1, old, entries[i]);
  }
}

/// Solves in place for the rows of a right side.
void substitute(const Matrix& a, Vars& rows, bool lower, bool adjoint, bool has_unit_diagonal) {
  const auto n = static_cast<int>(rows.size());
  const auto at = [&](int i, int j) { return expand_dims(adjoint ? conj(a[j][i]) : a[i][j], -1); };
  const auto in_turn = [&](int turn) { return lower != adjoint ? turn : n - 1 - turn; };
  for (int turn = 0; turn < n; ++turn) {
    const int i = in_turn(turn);
    for (int before = 0; before < turn; ++before) rows[i] -= at(i, in_turn(before)) * rows[in_turn(before)];
    if (!has_unit_diagonal) rows[i] /= at(i, i);
  }
}

/// I - tau v v^H, where v is 1 at `first` and 0 before it.
struct Reflection {
  void apply(Matrix& a, int column, bool adjoint) const {
    Var along = a[first][column];
    for (int i = first + 1; i < std::ssize(a); ++i) along += conj(rest[i - first - 1]) * a[i][column];
    along *= adjoint ? conj(tau) : tau;
    a[first][column] -= along;
    for (int i = first + 1; i < std::ssize(a); ++i) a[i][column] -= rest[i - first - 1] * along;
  }

  int first;
  Var tau;
  Vars rest{};
};

/// Makes column k zero below the diagonal, and real on it.
Reflection reflect_column(Matrix& a, int k) {
  const Var alpha = a[k][k];
  Var others = abs(imag(alpha));
  for (int i = k + 1; i < std::ssize(a); ++i) others = hypot(others, abs(a[i][k]));
  const Var is_done = others == 0;
  const Var beta = where(is_done, real(alpha), -copysign(hypot(real(alpha), others), real(alpha)));
  Reflection reflection{k, where(is_done, 0, (beta - alpha) / beta)};
  for (int i = k + 1; i < std::ssize(a); ++i) {
    reflection.rest.push_back(where(is_done, 0, a[i][k] / (alpha - beta)));
    a[i][k] = zeros_like(alpha);
  }
  a[k][k] = cast(beta, alpha.dtype());
  return reflection;
}

}  // namespace

Vars lu(const Var& a, int n) {
  Matrix columns = elements_of(swap_last_axes(a), n, n);
  const auto size = [](const Var& x) { return is_complex(x.dtype()) ? abs(real(x)) + abs(imag(x)) : abs(x); };
  Vars pivots;
  Var is_singular = literal(Scalar(false));
  for (int k = 0; k < n; ++k) {
    Vars& own = columns[k];
    Var& pivot = pivots.emplace_back(broadcast_like(cast(k + 1, DType::int32), own[k]));
    Var largest = size(own[k]);
    for (int i = k + 1; i < n; ++i) {
      pivot = where(size(own[i]) > largest, i + 1, pivot);
      largest = maximum(size(own[i]), largest);
    }
    for (Vars& column : columns) exchange(column, k, pivot);
    is_singular = is_singular | (own[k] == 0);
    for (int i = k + 1; i < n; ++i) {
      own[i] /= where(own[k] == 0, 1, own[k]);
      // Not an FMA, which would find a remainder where a row is a third of another.
      for (int j = k + 1; j < n; ++j) columns[j][i] -= scale(own[i], columns[j][k]);
    }
  }
  Matrix rows(n);
  for (int i = 0; i < n; ++i) rows[i] = collect(columns, [&](const Vars& column) { return column[i]; });
  return {joined(rows), stack(pivots, -1), cast(is_singular, DType::int32)};
}

Var solve(const Lu& lu, const Var& b, int n, bool adjoint) {
  const Matrix factors = elements_of(lu.factors, n, n);
  const auto pivot = [&](int k) { return expand_dims(pick(lu.pivots, -1, k), -1); };
  Vars rows = split(b, -2, n);
  for (int k = 0; k < n && !adjoint; ++k) exchange(rows, k, pivot(k));
  for (const bool lower : {!adjoint, adjoint}) substitute(factors, rows, lower, adjoint, lower);
  for (int k = n; adjoint && k-- > 0;) exchange(rows, k, pivot(k));
  return stack(rows, -2);
}

Var solve_triangular(const Var& a, const Var& b, int n, bool lower, bool adjoint) {
  Vars rows = split(b, -2, n);
  substitute(elements_of(a, n, n), rows, lower, adjoint, false);
  return stack(rows, -2);
}

Vars cholesky(const Var& a, int n) {
  Matrix l = elements_of(a, n, n);
  Var is_definite = literal(Scalar(true));
  for (int j = 0; j < n; ++j) {
    for (int i = j; i < n; ++i) {
      for (int k = 0; k < j; ++k) l[i][j] -= l[i][k] * conj(l[j][k]);
    }
    is_definite = is_definite & (real(l[j][j]) > 0);
    const Var root = sqrt(real(l[j][j]));
    for (int i = 0; i < n; ++i)
      l[i][j] = i < j ? zeros_like(l[i][j]) : i == j ? cast(root, a.dtype()) : l[i][j] / root;
  }
  return {joined(l), cast(!is_definite, DType::int32)};
}

Vars qr(const Var& a, int rows, int columns) {
  const int side = std::min(rows, columns);
  Matrix r = elements_of(a, rows, columns);
  std::vector<Reflection> reflections;
  for (int k = 0; k < side; ++k) {
    reflections.push_back(reflect_column(r, k));
    for (int j = k + 1; j < columns; ++j) reflections[k].apply(r, j, true);
  }
  Matrix q(rows, Vars(side, zeros_like(r[0][0])));
  for (int j = 0; j < side; ++j) {
    q[j][j] = ones_like(r[0][0]);
    for (int k = j; k >= 0; --k) reflections[k].apply(q, j, false);
  }
  r.resize(side);
  return {joined(q), joined(r)};
}

}  // namespace symx::tiny
