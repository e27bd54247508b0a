// Fourier transforms on a GPU, by cuFFT.
#include <list>

#include "core/support.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {

/// Besides those that functions hold. One takes milliseconds to make, and keeps only its twiddle factors.
constexpr std::size_t kMostPlans = 32;

struct Api {
  Library library{kCufft};
  int (*create)(int*) = library["cufftCreate"];
  int (*destroy)(int) = library["cufftDestroy"];
  int (*set_auto_allocation)(int, int) = library["cufftSetAutoAllocation"];
  int (*make_plan)(int, int, long long*, long long*, long long, long long, long long*, long long, long long,
                   int, long long, std::size_t*) = library["cufftMakePlanMany64"];
  int (*set_stream)(int, Stream) = library["cufftSetStream"];
  int (*set_work_area)(int, void*) = library["cufftSetWorkArea"];
  int (*execute)(int, void*, void*, int) = library["cufftXtExec"];
};

void check(int status, const char* doing) {
  const char* meaning = status == 2   ? "out of memory"
                        : status == 8 ? "a size that it does not take"
                                      : "a failure";
  if (status != 0) fail<DeviceError>("cannot {} with cuFFT: {} (status {}).", doing, meaning, status);
}

struct Problem {
  Problem(const Gpu& on, const RoutineCall& call) : gpu(&on), count(call.count) {
    const Shape& shape = call.kind() == RoutineSpec::kIrfft ? call.result(1).shape : call.cores[0].shape;
    lengths.assign(shape.begin(), shape.end());
    type = (call.kind() == RoutineSpec::kFft    ? 0x29
            : call.kind() == RoutineSpec::kRfft ? 0x2a
                                                : 0x2c) |
           (real_dtype(call.cores[0].dtype) == DType::float64 ? 0x40 : 0);
  }
  bool operator==(const Problem&) const = default;

  const Gpu* gpu;
  long long count;
  std::vector<long long> lengths;
  int type;  // a cufftType
};

/// Its work area comes from each call's scratch.
class FftPlan {
 public:
  explicit FftPlan(Problem wanted) : problem(std::move(wanted)) {
    const std::lock_guard lock(problem.gpu->queue.loading_mutex());
    check(api_.create(&handle_), "start");
    std::vector<long long> lengths = problem.lengths;
    int status = api_.set_auto_allocation(handle_, 0);
    if (status == 0)
      status = api_.make_plan(handle_, static_cast<int>(lengths.size()), lengths.data(), nullptr, 1, 0,
                              nullptr, 1, 0, problem.type, problem.count, &work_bytes);
    if (status != 0) api_.destroy(handle_);
    check(status, "plan a transform");
  }
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  ~FftPlan() {
    const ContextScope scope(problem.gpu->queue.context());
    // At the end of a process the driver may be gone, and cuFFT with it.
    if (problem.gpu->queue.drain() == 0) api_.destroy(handle_);
  }

  /// A plan serves one thread at a time.
  void execute(Stream stream, std::byte* from, std::byte* to, bool backwards, std::byte* work) {
    const std::lock_guard lock(mutex_);
    check(api_.set_stream(handle_, stream), "set the stream");
    if (work_bytes > 0) check(api_.set_work_area(handle_, work), "set the work area");
    check(api_.execute(handle_, from, to, backwards ? 1 : -1), "transform");
  }

  Problem problem;
  std::size_t work_bytes = 0;

 private:
  const Api& api_ = immortal<Api>();
  int handle_ = 0;
  std::mutex mutex_;
};

class PlanCache {
 public:
  std::shared_ptr<FftPlan> find_or_make(const Problem& problem) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(plans_.begin(), plans_.end(),
                                    [&](const auto& plan) { return plan->problem == problem; });
    if (found != plans_.end())
      plans_.splice(plans_.begin(), plans_, found);
    else
      plans_.push_front(std::make_shared<FftPlan>(problem));
    if (plans_.size() > kMostPlans) plans_.pop_back();
    return plans_.front();
  }

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<FftPlan>> plans_;  // the last used first
};

class Fft final : public GpuProcedure {
 public:
  Fft(Gpu& gpu, const RoutineCall& call)
      : GpuProcedure(gpu, call), plan_(immortal<PlanCache>().find_or_make({gpu, call})) {}

  std::int64_t scratch_bytes() const override { return static_cast<std::int64_t>(plan_->work_bytes); }
  bool can_be_replayed() const override { return true; }

  /// Only a transform to real numbers overwrites its input, and that has a copy.
  void submit(Stream stream, Addresses addresses, std::byte* scratch) const override {
    plan_->execute(stream, addresses.front(), addresses.back(),
                   call_.spec->adjoint || call_.kind() == RoutineSpec::kIrfft, scratch);
  }

 private:
  std::shared_ptr<FftPlan> plan_;
};

}  // namespace

// compute-sanitizer deadlocks if one thread plans a transform while another launches.
std::unique_ptr<Procedure> prepare_fft(Gpu& gpu, const RoutineCall& call) {
  const Turn turn(gpu.queue);
  return std::make_unique<Fft>(gpu, call);
}

}  // namespace symx::cuda
