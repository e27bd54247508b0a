// Large square systems on the host, in blocks that threads take in turn.
//
// OpenBLAS's own getrf leaves all threads but one idle during each panel, and its trsm runs at a third of the
// rate of its gemm. Blocked like this, an inverse of side 1000 takes about a third less time.
#pragma once

#include <algorithm>

#include "core/parallel_region.hpp"
#include "core/support.hpp"
#include "graph/routines/call.hpp"
#include "graph/routines/lapack.hpp"

namespace symx {

/// Every matrix is column-major with n rows. BLAS must keep to one thread inside a parallel region.
template <class T>
class BlockedLu {
 public:
  /// The least side, and the fewest right sides, for which it is the quicker.
  static constexpr int kShortest = 192;
  static constexpr int kFewestColumns = 32;

  BlockedLu(int n, int threads) : n_(n), threads_(threads) {}

  /// As getrf. The task that updates the next panel factorises it too, while the others update the rest.
  int factorize(T* a, int* pivots) const {
    int info = factorize_panel(a, pivots, 0);
    for (int done = kPanel; done < n_; done += kPanel) {
      const int rest = std::min(done + kPanel, n_);
      take_turns(1 + ceil_div(n_ - rest, kStrip), [&](int task) {
        const int first = task == 0 ? done : rest + (task - 1) * kStrip;
        update(a, pivots, done, first, task == 0 ? rest : std::min(first + kStrip, n_));
        if (task > 0) return;
        const int own = factorize_panel(a, pivots, done);
        if (info == 0) info = own;
      });
    }
    take_turns((n_ - 1) / kPanel, [&](int panel) {
      swap_rows(at(a, 0, panel * kPanel), kPanel, pivots, (panel + 1) * kPanel, n_);
    });
    return info;
  }

  /// As getrs.
  void solve(const T* factors, const int* pivots, T* b, int columns) const {
    share_out(columns, [&](int first, int count) {
      swap_rows(at(b, 0, first), count, pivots, 0, n_);
      substitute(CblasLower, factors, n_, at(b, 0, first), count);
      substitute(CblasUpper, factors, n_, at(b, 0, first), count);
    });
  }

  /// The same where `x` is the identity. Swapping its columns last, rather than its rows first, keeps it
  /// triangular while L is taken off, which saves a third of the work.
  void invert(const T* factors, const int* pivots, T* x) const {
    take_turns(ceil_div(n_, kStrip), [&](int strip) {
      const int first = strip * kStrip;
      substitute(CblasLower, at(factors, first, first), n_ - first, at(x, first, first),
                 std::min(kStrip, n_ - first));
    });
    share_out(n_, [&](int first, int count) { substitute(CblasUpper, factors, n_, at(x, 0, first), count); });
    share_out(n_, [&](int first, int count) {
      for (int k = n_; k-- > 0;) {
        if (pivots[k] - 1 != k)
          std::swap_ranges(at(x, first, k), at(x, first + count, k), at(x, first, pivots[k] - 1));
      }
    });
  }

 private:
  static constexpr int kPanel = 64;
  static constexpr int kStrip = 128;
  static constexpr int kLeaf = 16;

  template <class U>
  U* at(U* matrix, int row, int column) const {
    return matrix + row + std::int64_t{column} * n_;
  }

  template <class F>
  void take_turns(std::int64_t tasks, const F& work) const {
    parallel_region(threads_, [&] {
#pragma omp for schedule(dynamic) nowait
      for (int task = 0; task < tasks; ++task) work(task);
    });
  }

  template <class F>
  void share_out(int count, const F& work) const {
    in_parallel(count, threads_, [&](std::int64_t first, std::int64_t end) {
      work(static_cast<int>(first), static_cast<int>(end - first));
    });
  }

  int factorize_panel(T* a, int* pivots, int first) const {
    const int width = std::min(kPanel, n_ - first);
    const int info =
        LAPACK(getrf, getrf)(LAPACK_COL_MAJOR, n_ - first, width, at(a, first, first), n_, pivots + first);
    for (int k = first; k < first + width; ++k) pivots[k] += first;
    return info > 0 ? info + first : info;
  }

  /// Takes the panel that ends at `done` off the columns from `first` to `end`.
  void update(T* a, const int* pivots, int done, int first, int end) const {
    const int top = done - kPanel;
    swap_rows(at(a, 0, first), end - first, pivots, top, done);
    substitute(CblasLower, at(a, top, top), kPanel, at(a, top, first), end - first);
    subtract_product(at(a, done, first), n_ - done, end - first, at(a, done, top), at(a, top, first), kPanel);
  }

  void swap_rows(T* b, int columns, const int* pivots, int first, int end) const {
    LAPACK(laswp, laswp)(LAPACK_COL_MAJOR, columns, b, n_, first + 1, end, pivots, 1);
  }

  void subtract_product(T* c, int rows, int columns, const T* a, const T* b, int depth) const {
    return BLAS(gemm)(CblasColMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth, blas_scalar(T(-1)), a,
                      n_, b, n_, blas_scalar(T(1)), c, n_);
  }

  /// For a side of up to kLeaf, at which trsm takes some 25 cycles an element. A few columns at a time are
  /// laid side by side, where they vectorise.
  template <bool Lower>
  void substitute_leaf(const T* a, int side, T* b, int columns) const {
    constexpr int kWidth = 64 / sizeof(T);
    using Line [[gnu::vector_size(16)]] = T;
    constexpr int kLanes = sizeof(Line) / sizeof(T);
    const auto row_at = [&](int turn) { return Lower ? turn : side - 1 - turn; };
    Line triangle[kLeaf][kLeaf];
    for (int i = 0; i < side; ++i) {
      for (int k = 0; k <= i; ++k) triangle[i][k] = *at(a, row_at(i), row_at(k)) - Line{};
    }
    for (int first = 0; first < columns; first += kWidth) {
      T* starts[kWidth];
      for (int j = 0; j < kWidth; ++j) starts[j] = at(b, 0, std::min(first + j, columns - 1));
      for (int j = first + kWidth; j < std::min(first + 2 * kWidth, columns); ++j) {
        __builtin_prefetch(at(b, 0, j));
        __builtin_prefetch(at(b, side / 2, j));
        __builtin_prefetch(at(b, side - 1, j));
      }
      Line solved[kLeaf][4];
      for (int i = 0; i < side; ++i) {
        Line x[4];
#pragma GCC unroll 4
        for (int v = 0; v < 4; ++v) {
          const auto lane = [&](int j) { return starts[v * kLanes + j][row_at(i)]; };
          if constexpr (kLanes == 2)
            x[v] = Line{lane(0), lane(1)};
          else
            x[v] = Line{lane(0), lane(1), lane(2), lane(3)};
        }
        for (int k = 0; k < i; ++k) {
#pragma GCC unroll 4
          for (int v = 0; v < 4; ++v) x[v] -= triangle[i][k] * solved[k][v];
        }
#pragma GCC unroll 4
        for (int v = 0; v < 4; ++v) solved[i][v] = x[v] = Lower ? x[v] : x[v] / triangle[i][i];
#pragma GCC unroll 16
        for (int j = 0; j < kWidth; ++j) starts[j][row_at(i)] = x[j / kLanes][j % kLanes];
      }
    }
  }

  /// By halves, so that nearly all the work is in products. A lower triangle has ones on its diagonal.
  void substitute(CBLAS_UPLO triangle, const T* a, int side, T* b, int columns) const {
    const bool lower = triangle == CblasLower;
    if (side <= kLeaf) {
      if constexpr (!ComplexType<T>)
        return lower ? substitute_leaf<true>(a, side, b, columns)
                     : substitute_leaf<false>(a, side, b, columns);
      return BLAS(trsm)(CblasColMajor, CblasLeft, triangle, CblasNoTrans, lower ? CblasUnit : CblasNonUnit,
                        side, columns, blas_scalar(T(1)), a, n_, b, n_);
    }
    struct Half {
      int first;
      int count;
    };
    const auto middle = static_cast<int>(round_up(side / 2, kLeaf));
    Half early{0, middle};
    Half late{middle, side - middle};
    if (!lower) std::swap(early, late);
    substitute(triangle, at(a, early.first, early.first), early.count, b + early.first, columns);
    subtract_product(b + late.first, late.count, columns, at(a, late.first, early.first), b + early.first,
                     early.count);
    substitute(triangle, at(a, late.first, late.first), late.count, b + late.first, columns);
  }

  int n_;
  int threads_;
};

}  // namespace symx
