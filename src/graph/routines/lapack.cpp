// Linear algebra on the host, by LAPACK.
#include <complex>
#include <cstring>

// NOLINTBEGIN(readability-identifier-naming)
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
// NOLINTEND(readability-identifier-naming)
#include <cblas.h>
#include <lapacke.h>
#include <omp.h>

#include "core/support.hpp"
#include "graph/routines/call.hpp"

namespace symx {
namespace {

/// Of four routines, the one for this type.
template <class T, class... F>
auto choose(F... routines) {
  return std::get<2 * ComplexType<T> + (sizeof(std::real(T())) == 8)>(std::tuple(routines...));
}
#define LAPACK(real, complex)                                                          \
  choose<T>(LAPACKE_s##real##_work, LAPACKE_d##real##_work, LAPACKE_c##complex##_work, \
            LAPACKE_z##complex##_work)

/// The entries of one thread, which share their workspace. The `_work` forms are called, since the others
/// refuse NaN, and allocate each time.
template <class T>
class Lapack {
 public:
  explicit Lapack(const RoutineCall& call) : spec_(*call.spec), m_(call.rows()), n_(call.columns()) {}

  void run(const BatchEntry& entry) {
    T* const a = entry.result(0);
    const auto report = [&](std::size_t k, int info) { *static_cast<int*>(entry.result(k)) = checked(info); };
    switch (spec_.kind) {
      case RoutineSpec::kLu: return report(2, LAPACK(getrf, getrf)(kOrder, n_, n_, a, n_, entry.result(1)));
      case RoutineSpec::kCholesky: return report(1, LAPACK(potrf, potrf)(kOrder, 'L', n_, a, n_));
      case RoutineSpec::kSolve:
        checked(LAPACK(getrs, getrs)(kOrder, spec_.adjoint ? kAdjoint : 'N', m_, n_, entry.array(1), m_,
                                     entry.array(2), a, m_));
        return;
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

  /// Unlike trtrs, it solves the rest of a singular system.
  void substitute(const T* a, T* b) const {
    const T one = 1;
    const auto routine = choose<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm);
    const auto solve = [&](auto alpha) {
      routine(CblasColMajor, CblasLeft, spec_.lower ? CblasLower : CblasUpper,
              !spec_.adjoint   ? CblasNoTrans
              : ComplexType<T> ? CblasConjTrans
                               : CblasTrans,
              CblasNonUnit, m_, n_, alpha, a, m_, b, m_);
    };
    if constexpr (ComplexType<T>)
      solve(&one);
    else
      solve(one);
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
  std::vector<T> work_;
  std::vector<Real> reals_;
  std::vector<int> integers_;
};

/// OpenBLAS's OpenMP build takes its threads from OpenMP.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) { omp_set_num_threads(threads); }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

}  // namespace

void run_lapack(const RoutineCall& call, Addresses addresses, int threads) {
  const bool shares_entries = call.count >= threads && openblas_get_parallel() == OPENBLAS_OPENMP;
  const ThreadLimit limit(threads);
  in_parallel(call.count, shares_entries ? threads : 1, [&](std::int64_t first, std::int64_t end) {
    with_type(call.cores[0].dtype, [&]<class T>(T) {
      if constexpr (!std::integral<T>) {
        Lapack<T> lapack(call);
        for (std::int64_t number = first; number < end; ++number) lapack.run({call, addresses, number});
      }
    });
  });
}

}  // namespace symx
