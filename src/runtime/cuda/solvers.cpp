// Linear algebra on a GPU: cuSOLVER for one matrix at a time, and its or cuBLAS's batched forms for many
// small ones. cuSOLVER may allocate or wait for the host, so none of this is recorded in a CUDA graph.
#include "core/support.hpp"
#include "runtime/cuda/cusolver.hpp"

namespace symx::cuda {
namespace {

using enum RoutineSpec::Kind;

constexpr std::string_view kBatchKernels =
#include "embedded/batch_kernels.inc"
    ;
enum BatchKernel : std::uint8_t { kPointAtEntries, kCopySingles, kCopyDoubles };
constexpr std::string_view kLuKernels =
#include "embedded/lu_kernels.inc"
    ;
enum LuKernel : std::uint8_t { kFactorize, kFollowRows, kGatherColumns };
constexpr int kBlock = 256;

/// The batched routines lay entries and columns along the axes of a grid, which end at 65,535.
constexpr std::int64_t kMostAtOnce = 1 << 15;
constexpr int kLongestForJacobi = 32;

// Of cublasFillMode_t, cublasSideMode_t, cublasDiagType_t and cublasOperation_t.
constexpr int kLower = 0;
constexpr int kUpper = 1;
constexpr int kLeft = 0;
constexpr int kNotUnit = 0;
constexpr int kUnit = 1;
constexpr int kPlain = 0;

/// A place for each of a procedure's temporaries.
class Scratch {
 public:
  std::int64_t take(std::int64_t bytes) { return std::exchange(size_, size_ + round_up(bytes, 256)); }
  std::int64_t size() const { return size_; }

 private:
  std::int64_t size_ = 0;
};

class Solver : public GpuProcedure {
 public:
  Solver(Gpu& gpu, const RoutineCall& call)
      : GpuProcedure(gpu, call),
        spec_(*call.spec),
        dtype_(call.cores[0].dtype),
        m_(call.rows()),
        n_(call.columns()) {
    if (spec_.kind <= kTriangular) gpu.cublas.prepare();
  }

  std::int64_t scratch_bytes() const final { return scratch_.size(); }

 protected:
  template <class... A>
  void solver(const std::string& name, A... arguments) const {
    Cusolver& library = Cusolver::of(gpu_);
    const Turn turn(gpu_.queue);
    library.use_stream(gpu_.queue.stream());
    library.call(dtype_, name, arguments...);
  }

  /// The same for cuBLAS, and never with TF32.
  template <class... A>
  void blas(const char* name, A... arguments) const {
    int (*routine)(void*, A...) = Cublas::routine(dtype_, name);
    gpu_.cublas.with_handle(gpu_.queue.stream(), Math::stable, "solve with cuBLAS",
                            [&](void* handle) { return routine(handle, arguments...); });
  }

  /// Asks how many elements the routine needs, and makes room for the most that any does.
  template <class... A>
  void need_workspace(const std::string& name, A... arguments) {
    solver(name + "_bufferSize", arguments...);
    work_size_ = std::max(work_size_, asked_);
  }
  void place_workspace() { work_ = scratch_.take(std::int64_t{work_size_} * size_bytes(dtype_)); }

  std::string symmetric(const char* method) const {
    return (is_complex(dtype_) ? "heev" : "syev") + std::string(method);
  }
  int operation() const { return !spec_.adjoint ? kPlain : is_complex(dtype_) ? 2 : 1; }
  int triangle() const { return spec_.lower ? kLower : kUpper; }
  int job() const { return spec_.values_only ? 0 : 1; }

  const RoutineSpec& spec_;
  DType dtype_;
  int m_;
  int n_;
  alignas(16) std::array<std::uint64_t, 2> one_ = Scalar(1, dtype_).bits();
  Scratch scratch_;
  int asked_ = 0;
  int work_size_ = 1;
  std::int64_t work_ = 0;
};

class OneAtATime final : public Solver {
 public:
  OneAtATime(Gpu& gpu, const RoutineCall& call) : Solver(gpu, call) {
    void* const any = nullptr;
    const int k = std::min(m_, n_);
    if (spec_.kind == kLu) need_workspace("getrf", n_, n_, any, n_, &asked_);
    if (spec_.kind == kCholesky) need_workspace("potrf", kLower, n_, any, n_, &asked_);
    if (spec_.kind == kEigh) need_workspace(symmetric("d"), job(), kLower, n_, any, n_, any, &asked_);
    if (spec_.kind == kSvd) need_workspace("gesvd", m_, n_, &asked_);
    if (spec_.kind == kQr) {
      need_workspace("geqrf", m_, n_, any, m_, &asked_);
      need_workspace(form_q(), m_, k, k, any, m_, any, &asked_);
    }
    place_workspace();
    vector_ = scratch_.take(std::int64_t{k} * size_bytes(dtype_));
    info_ = scratch_.take(sizeof(int));
  }

  void submit(Stream /*stream*/, Addresses addresses, std::byte* scratch) const override {
    for (std::int64_t number = 0; number < call_.count; ++number) solve({call_, addresses, number}, scratch);
  }

 private:
  const char* form_q() const { return is_complex(dtype_) ? "ungqr" : "orgqr"; }

  /// Where info goes to the scratch, it could only tell of a bad argument, which the status does too.
  void solve(const BatchEntry& entry, std::byte* scratch) const {
    const auto array = [&](std::size_t k) { return entry.array(k).bytes; };
    const auto result = [&](std::size_t k) {
      return k < spec_.results.size() ? entry.result(k).bytes : nullptr;
    };
    std::byte* const a = result(0);
    std::byte* const work = scratch + work_;
    const int k = std::min(m_, n_);
    const signed char svd_job = spec_.values_only ? 'N' : 'S';
    switch (spec_.kind) {
      case kLu: return solver("getrf", n_, n_, a, n_, work, result(1), result(2));
      case kSolve:
        return solver("getrs", operation(), m_, n_, array(1), m_, array(2), a, m_, scratch + info_);
      case kTriangular:
        return blas("trsm_v2", kLeft, triangle(), operation(), kNotUnit, m_, n_, one_.data(), array(1), m_, a,
                    m_);
      case kCholesky: return solver("potrf", kLower, n_, a, n_, work, work_size_, result(1));
      case kEigh:
        return solver(symmetric("d"), job(), kLower, n_, a, n_, result(1), work, work_size_, result(2));
      case kSvd:
        return solver("gesvd", svd_job, svd_job, m_, n_, a, m_, result(1), result(3), m_, result(4), n_, work,
                      work_size_, scratch + vector_, result(2));
      default:
        solver("geqrf", m_, n_, a, m_, scratch + vector_, work, work_size_, scratch + info_);
        gpu_.backend.copy(result(1), a, call_.result(1).bytes());
        solver(form_q(), m_, k, k, result(1), m_, scratch + vector_, work, work_size_, scratch + info_);
    }
  }

  std::int64_t vector_ = 0;
  std::int64_t info_ = 0;
};

class Batched final : public Solver {
 public:
  Batched(Gpu& gpu, const RoutineCall& call, const Settings& settings)
      : Solver(gpu, call),
        kernels_(gpu.load(batch_source(), {"point_at_entries", "copy_singles", "copy_doubles"}, settings)),
        most_(static_cast<int>(std::min(call.count, kMostAtOnce))) {
    void* const any = nullptr;
    if (spec_.kind == kEigh)
      need_workspace(symmetric("jBatched"), job(), kLower, n_, any, n_, any, &asked_,
                     Cusolver::of(gpu).eigh_options(), most_);
    if (spec_.kind == kSvd) {
      need_workspace("gesvdjBatched", job(), m_, n_, any, m_, any, any, m_, any, n_, &asked_,
                     Cusolver::of(gpu).svd_options(), most_);
      left_ = scratch_.take(std::int64_t{most_} * m_ * m_ * size_bytes(dtype_));
      right_ = scratch_.take(std::int64_t{most_} * n_ * n_ * size_bytes(dtype_));
    } else {
      left_ = scratch_.take(most_ * std::int64_t{sizeof(void*)});
      right_ = scratch_.take(most_ * std::int64_t{sizeof(void*)});
    }
    place_workspace();
  }

  void submit(Stream /*stream*/, Addresses addresses, std::byte* scratch) const override {
    for (std::int64_t first = 0; first < call_.count; first += most_)
      solve({call_, addresses, first}, static_cast<int>(std::min<std::int64_t>(most_, call_.count - first)),
            scratch);
  }

 private:
  void solve(const BatchEntry& first, int count, std::byte* scratch) const {
    const auto result = [&](std::size_t k) { return first.result(k).bytes; };
    const auto pointers_to = [&](std::size_t k) {
      std::byte* const pointers = scratch + (k == 0 ? left_ : right_);
      kernels_->launch_on(gpu_.queue.stream(), kPointAtEntries, ceil_div(count, kBlock), kBlock, pointers,
                          first.array(k).bytes, call_.cores[k].bytes(), count);
      return pointers;
    };
    int bad_argument = 0;
    switch (spec_.kind) {
      case kSolve:
        blas("getrsBatched", operation(), m_, n_, pointers_to(1), m_, first.array(2).bytes, pointers_to(0),
             m_, &bad_argument, count);
        return ensure(bad_argument == 0, "cuBLAS refused an argument");
      case kTriangular:
        return blas("trsmBatched", kLeft, triangle(), operation(), kNotUnit, m_, n_, one_.data(),
                    pointers_to(1), m_, pointers_to(0), m_, count);
      case kCholesky: return solver("potrfBatched", kLower, n_, pointers_to(0), n_, result(1), count);
      case kEigh:
        return solver(symmetric("jBatched"), job(), kLower, n_, result(0), n_, result(1), scratch + work_,
                      work_size_, result(2), Cusolver::of(gpu_).eigh_options(), count);
      default:
        solver("gesvdjBatched", job(), m_, n_, result(0), m_, result(1), scratch + left_, m_,
               scratch + right_, n_, scratch + work_, work_size_, result(2), Cusolver::of(gpu_).svd_options(),
               count);
        if (spec_.values_only) return;
        // It gives all of u, and v rather than its adjoint.
        copy_matrices(result(3), scratch + left_, m_, count, false);
        copy_matrices(result(4), scratch + right_, n_, count, true);
    }
  }

  /// The first n columns of square matrices, or of their adjoints.
  void copy_matrices(std::byte* to, const std::byte* from, int side, int count, bool adjoint) const {
    const int parts = is_complex(dtype_) ? 2 : 1;
    const int total = count * side * n_ * parts;
    kernels_->launch_on(gpu_.queue.stream(),
                        real_dtype(dtype_) == DType::float32 ? kCopySingles : kCopyDoubles,
                        ceil_div(total, kBlock), kBlock, to, from, total, side, n_, parts, adjoint);
  }

  std::shared_ptr<const GpuModule> kernels_;
  int most_;
  std::int64_t left_ = 0;  // pointers to the first array's entries, or u
  std::int64_t right_ = 0;
};

std::shared_ptr<const GpuModule> load_lu_kernels(Gpu& gpu, DType dtype, const Settings& settings) {
  return gpu.load(lu_source(dtype), {"factorize", "follow_rows", "gather_columns"}, settings);
}

/// cuBLAS's getrfBatched stops at the first zero pivot, and squares complex numbers in its search for one.
class BatchedLu final : public GpuProcedure {
 public:
  BatchedLu(Gpu& gpu, const RoutineCall& call, const Settings& settings)
      : GpuProcedure(gpu, call), kernels_(load_lu_kernels(gpu, call.cores[0].dtype, settings)) {}

  bool can_be_replayed() const override { return true; }

  void submit(Stream stream, Addresses addresses, std::byte* /*scratch*/) const override {
    constexpr std::int64_t kMostSharedBytes = 47 << 10;
    constexpr std::int64_t kLongestGrid = 1 << 30;
    int n = call_.rows();
    bool has_room = call_.cores[0].bytes() <= kMostSharedBytes;
    const std::int64_t threads = 32 * std::clamp(n / 8, 1, 16);
    for (std::int64_t first = 0; first < call_.count; first += kLongestGrid) {
      const BatchEntry entry(call_, addresses, first);
      std::array results{entry.result(0).bytes, entry.result(1).bytes, entry.result(2).bytes};
      const auto result = [&](std::size_t k) { return static_cast<void*>(&results[k]); };
      std::array<void*, 5> arguments{result(0), result(1), result(2), &n, &has_room};
      const LaunchShape shape{{std::min(kLongestGrid, call_.count - first), 1, 1},
                              {threads, 1, 1},
                              has_room ? call_.cores[0].bytes() : 0};
      kernels_->launch_on(stream, kFactorize, shape, arguments.data());
    }
  }

 private:
  std::shared_ptr<const GpuModule> kernels_;
};

/// cuSOLVER has no getri. This interchanges columns at the end rather than rows at the start, so that the
/// identity stays triangular while L is taken off, which saves a third of getrs's work.
class Inverse final : public Solver {
 public:
  static constexpr int kShortest = 512;

  Inverse(Gpu& gpu, const RoutineCall& call, const Settings& settings)
      : Solver(gpu, call),
        kernels_(load_lu_kernels(gpu, dtype_, settings)),
        unordered_(scratch_.take(call.cores[0].bytes())),
        places_(scratch_.take(n_ * std::int64_t{sizeof(int)})) {}

  void submit(Stream stream, Addresses addresses, std::byte* scratch) const override {
    std::byte* const x = scratch + unordered_;
    for (std::int64_t number = 0; number < call_.count; ++number) {
      const BatchEntry entry(call_, addresses, number);
      std::byte* const factors = entry.array(1).bytes;
      gpu_.backend.copy(x, entry.result(0).bytes, call_.cores[0].bytes());
      take_off_lower(factors, x);
      blas("trsm_v2", kLeft, kUpper, kPlain, kNotUnit, n_, n_, one_.data(), factors, n_, x, n_);
      kernels_->launch_on(stream, kFollowRows, ceil_div(n_, kBlock), kBlock, scratch + places_,
                          entry.array(2).bytes, n_);
      kernels_->launch_on(stream, kGatherColumns, n_, kBlock, entry.result(0).bytes, x, scratch + places_,
                          n_);
    }
  }

 private:
  void take_off_lower(std::byte* factors, std::byte* x) const {
    const auto at = [&](std::byte* matrix, std::int64_t row, std::int64_t column) {
      return matrix + (column * n_ + row) * size_bytes(dtype_);
    };
    const auto panel = static_cast<int>(round_up(n_ / 8, 256));
    for (int first = 0; first < n_; first += panel) {
      const int end = std::min(first + panel, n_);
      blas("trsm_v2", kLeft, kLower, kPlain, kUnit, end - first, end, one_.data(), at(factors, first, first),
           n_, at(x, first, 0), n_);
      if (end == n_) break;
      blas("gemm_v2", kPlain, kPlain, n_ - end, end, end - first, minus_one_.data(), at(factors, end, first),
           n_, at(x, first, 0), n_, one_.data(), at(x, end, 0), n_);
    }
  }

  std::shared_ptr<const GpuModule> kernels_;
  std::int64_t unordered_;
  std::int64_t places_;
  alignas(16) std::array<std::uint64_t, 2> minus_one_ = Scalar(-1, dtype_).bits();
};

/// A batched routine gives each matrix a block of threads, which a few large ones would not fill the card
/// with.
bool suits_batches(const RoutineCall& call) {
  if (call.kind() == kEigh || call.kind() == kSvd) return call.count >= 4 && call.rows() <= kLongestForJacobi;
  return call.kind() != kQr && call.count > 1 &&
         call.rows() <= std::min<std::int64_t>(512, 32 * call.count) && call.columns() <= kMostAtOnce;
}

}  // namespace

std::string batch_source() { return std::string(kBatchKernels); }

std::string lu_source(DType dtype) {
  return fmt::format("template <class R>\nstruct Complex;\nusing Real = {};\nusing Number = {};\n\n{}",
                     real_dtype(dtype) == DType::float32 ? "float" : "double",
                     is_complex(dtype) ? "Complex<Real>" : "Real", kLuKernels);
}

std::unique_ptr<Procedure> prepare_solver(Gpu& gpu, const RoutineCall& call, const Settings& settings) {
  if (suits_batches(call) && call.kind() == kLu) return std::make_unique<BatchedLu>(gpu, call, settings);
  if (suits_batches(call)) return std::make_unique<Batched>(gpu, call, settings);
  if (call.spec->inverts && !call.spec->adjoint && call.rows() == call.columns() &&
      call.rows() >= Inverse::kShortest)
    return std::make_unique<Inverse>(gpu, call, settings);
  return std::make_unique<OneAtATime>(gpu, call);
}

}  // namespace symx::cuda
