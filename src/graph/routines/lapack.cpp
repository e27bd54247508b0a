// Linear algebra on the host, by LAPACK.
#include "graph/routines/lapack.hpp"

#include <atomic>

#include "core/headroom.hpp"
#include "graph/routines/blocked_lu.hpp"

namespace symx {
namespace {

bool blas_follows_openmp() { return openblas_get_parallel() == OPENBLAS_OPENMP; }

/// The entries of one thread, which share their workspace.
template <class T>
class Lapack {
 public:
  Lapack(const RoutineCall& call, int threads)
      : spec_(*call.spec), m_(call.rows()), n_(call.columns()), threads_(threads) {}

  void run(const BatchEntry& entry) {
    T* const a = entry.result(0);
    const auto report = [&](std::size_t k, int info) { *static_cast<int*>(entry.result(k)) = checked(info); };
    switch (spec_.kind) {
      case RoutineSpec::kLu: return report(2, factorize(a, entry.result(1)));
      case RoutineSpec::kCholesky: return report(1, LAPACK(potrf, potrf)(kOrder, 'L', n_, a, n_));
      case RoutineSpec::kSolve: return solve(entry.array(1), entry.array(2), a);
      case RoutineSpec::kTriangular: return substitute(entry.array(1), a);
      case RoutineSpec::kQr: return qr(a, entry.result(1));
      case RoutineSpec::kEigh: return report(2, eigh(a, entry.result(1)));
      default:
        return report(2, spec_.values_only ? svd(a, entry.result(1), nullptr, nullptr)
                                           : svd(a, entry.result(1), entry.result(3), entry.result(4)));
    }
  }

 private:
  using Real = decltype(std::real(T()));
  static constexpr int kOrder = LAPACK_COL_MAJOR;
  static constexpr char kAdjoint = ComplexType<T> ? 'C' : 'T';

  static int checked(int info) {
    ensure(info >= 0, "LAPACK refused an argument");
    return info;
  }

  /// A size comes back as a floating number, which in single precision may have been rounded down.
  template <class U>
  static U* sized(std::vector<U>& work, U wanted) {
    const auto size = static_cast<std::size_t>(static_cast<double>(std::real(wanted)) * (1 + 0x1p-22)) + 1;
    work.resize(std::max(work.size(), size));
    return work.data();
  }

  /// Calls once to ask for the size of the workspace, and again with it.
  template <class F>
  int with_workspace(F routine) {
    T wanted = 0;
    checked(routine(&wanted, -1));
    T* const work = sized(work_, wanted);
    return routine(work, static_cast<int>(work_.size()));
  }

  bool is_blocked() const { return m_ >= BlockedLu<T>::kShortest && blas_follows_openmp(); }

  int factorize(T* a, int* pivots) const {
    if (is_blocked() && threads_ > 1) return BlockedLu<T>(m_, threads_).factorize(a, pivots);
    return LAPACK(getrf, getrf)(kOrder, n_, n_, a, n_, pivots);
  }

  void solve(const T* factors, const int* pivots, T* b) const {
    if (is_blocked() && !spec_.adjoint && n_ >= BlockedLu<T>::kFewestColumns) {
      const BlockedLu<T> lu(m_, threads_);
      return spec_.inverts && m_ == n_ ? lu.invert(factors, pivots, b) : lu.solve(factors, pivots, b, n_);
    }
    checked(LAPACK(getrs, getrs)(kOrder, spec_.adjoint ? kAdjoint : 'N', m_, n_, factors, m_, pivots, b, m_));
  }

  /// Unlike trtrs, it solves the rest of a singular system.
  void substitute(const T* a, T* b) const {
    const CBLAS_TRANSPOSE adjoint = ComplexType<T> ? CblasConjTrans : CblasTrans;
    return BLAS(trsm)(CblasColMajor, CblasLeft, spec_.lower ? CblasLower : CblasUpper,
                      spec_.adjoint ? adjoint : CblasNoTrans, CblasNonUnit, m_, n_, blas_scalar(T(1)), a, m_,
                      b, m_);
  }

  void qr(T* a, T* q) {
    const int k = std::min(m_, n_);
    std::vector<T> tau(k);
    checked(with_workspace([&](T* work, int size) {
      return LAPACK(geqrf, geqrf)(kOrder, m_, n_, a, m_, tau.data(), work, size);
    }));
    std::copy_n(a, std::int64_t{m_} * k, q);
    checked(with_workspace([&](T* work, int size) {
      return LAPACK(orgqr, ungqr)(kOrder, m_, k, k, q, m_, tau.data(), work, size);
    }));
  }

  int eigh(T* a, Real* values) {
    const char job = spec_.values_only ? 'N' : 'V';
    const auto integers = 3 + 5 * n_;
    integers_.resize(integers);
    if constexpr (ComplexType<T>) reals_.resize(1 + 5 * n_ + (spec_.values_only ? 0 : 2 * n_ * n_));
    return with_workspace([&](T* work, int size) {
      if constexpr (ComplexType<T>) {
        return LAPACK(syevd, heevd)(kOrder, job, 'L', n_, a, n_, values, work, size, reals_.data(),
                                    static_cast<int>(reals_.size()), integers_.data(), integers);
      } else {
        return LAPACK(syevd, heevd)(kOrder, job, 'L', n_, a, n_, values, work, size, integers_.data(),
                                    integers);
      }
    });
  }

  int svd(T* a, Real* s, T* u, T* vh) {
    const char job = spec_.values_only ? 'N' : 'S';
    const std::int64_t n = n_;
    integers_.resize(8 * n);
    if constexpr (ComplexType<T>)
      reals_.resize(spec_.values_only ? 7 * n : n * std::max(5 * n + 7, 2 * (m_ + n) + 1));
    return with_workspace([&](T* work, int size) {
      if constexpr (ComplexType<T>) {
        return LAPACK(gesdd, gesdd)(kOrder, job, m_, n_, a, m_, s, u, m_, vh, n_, work, size, reals_.data(),
                                    integers_.data());
      } else {
        return LAPACK(gesdd, gesdd)(kOrder, job, m_, n_, a, m_, s, u, m_, vh, n_, work, size,
                                    integers_.data());
      }
    });
  }

  const RoutineSpec& spec_;
  int m_;
  int n_;
  int threads_;
  std::vector<T> work_;
  std::vector<Real> reals_;
  std::vector<int> integers_;
};

}  // namespace

void require_blas_buffers(int callers) {
  constexpr std::int64_t kBufferBytes = 129 << 20;
  static std::atomic<int> granted = 0;
  const int more = callers - granted;
  if (more <= 0) return;
  require_headroom(more * kBufferBytes, "OpenBLAS");
  granted = callers;
}

void run_lapack(const RoutineCall& call, Addresses addresses, int threads) {
  const bool shares_entries = call.count >= threads && blas_follows_openmp();
  require_blas_buffers(shares_entries ? threads : 1);
  const ThreadLimit limit(threads);
  in_parallel(call.count, shares_entries ? threads : 1, [&](std::int64_t first, std::int64_t end) {
    with_type(call.cores[0].dtype, [&]<class T>(T) {
      if constexpr (!std::integral<T>) {
        Lapack<T> lapack(call, shares_entries ? 1 : threads);
        for (std::int64_t number = first; number < end; ++number) lapack.run({call, addresses, number});
      }
    });
  });
}

}  // namespace symx
