// Describes a bare routine's call, and makes it on the host.
#include "graph/routines/call.hpp"

#include <climits>
#include <exception>

#include "core/array.hpp"
#include "core/parallel_region.hpp"
#include "core/support.hpp"
#include "graph/ir/user_code.hpp"

namespace symx {
namespace {

using enum RoutineSpec::Kind;

/// Its entries go one at a time, since the user's routine may not be safe in threads.
void run_user_function(const RoutineCall& call, Addresses addresses) {
  for (std::int64_t number = 0; number < call.count; ++number) {
    const BatchEntry entry(call, addresses, number);
    std::array<std::vector<Array>, 2> arrays;
    for (std::size_t k = 0; k < call.cores.size(); ++k) {
      const RoutineCall::Core& core = call.cores[k];
      with_type(core.dtype, [&]<class T>(T) {
        T* data = entry.array(k);
        const bool is_result = k >= call.array_count();
        arrays[is_result].push_back(core.size() == 0 ? allocate(core.dtype, core.shape)
                                    : is_result      ? Array::view(data, core.shape)
                                                     : Array::view(static_cast<const T*>(data), core.shape));
      });
    }
    call.spec->op->host(arrays[0], arrays[1]);
  }
}

}  // namespace

RoutineCall::RoutineCall(const Node& node, ShapeScope& scope)
    : spec(node.as<Routine>()->spec), origin(node.origin) {
  const RoutineView routine(node);
  const Shape whole = values_of(scope.infer(node));
  count = element_count(std::span(whole.begin(), whole.begin() + routine.batch_rank));
  for (const Var& array : routine.arrays) {
    const Shape shape = values_of(scope.shape(array));
    const auto* core = shape.end() - spec->ranks[cores.size()];
    cores.push_back(
        {array.dtype(), std::span(core, shape.end()), element_count(std::span(shape.begin(), core)) == 1});
  }
  for (std::size_t k = 0; k < spec->results.size(); ++k) {
    cores.push_back({spec->results[k].dtype, collect(routine.extents_of_result(k), [&](const Var& extent) {
                       return scope.extent(extent).value();
                     })});
  }
  // A divide and conquer takes some five times the matrix as workspace, and counts that in an int too.
  const std::int64_t limit = kind() == kEigh || kind() == kSvd ? INT_MAX / 8 : INT_MAX;
  for (std::size_t k = 0; kind() <= kSvd && k < array_count(); ++k) {
    if (cores[k].size() > limit)
      fail_at<ValueError>(origin, "a matrix of {} elements is above the libraries' limit of {}.",
                          cores[k].size(), limit);
  }
}

void prepare_on_host(const RoutineCall& call) {
  if (call.kind() >= kFft && call.kind() <= kIrfft) prepare_fftw(call);
  if (call.kind() == kUserOp && !call.spec->op->host) {
    fail_at<ValueError>(
        call.origin, "{} has only CUDA source. The CPU, and the modes that interpret, need a host function.",
        call.spec->name());
  }
}

void run_on_host(const RoutineCall& call, Addresses addresses, int threads) {
  if (call.kind() == kUserOp) return run_user_function(call, addresses);
  try {
    (call.kind() <= kSvd     ? run_lapack
     : call.kind() <= kIrfft ? run_fftw
                             : run_argsort)(call, addresses, threads);
  } catch (const std::bad_alloc&) {
    fail_at<DeviceError>(call.origin, "out of memory on cpu: cannot allocate its workspace.");
  }
}

void in_parallel(std::int64_t count, int threads,
                 const std::function<void(std::int64_t, std::int64_t)>& work) {
  const std::int64_t shares = std::min<std::int64_t>(count, threads);
  if (shares <= 1) return work(0, count);
  std::exception_ptr error;
  parallel_region(static_cast<int>(shares), [&] {
#pragma omp for schedule(static) nowait
    for (std::int64_t share = 0; share < shares; ++share) {
      try {
        work(count * share / shares, count * (share + 1) / shares);
      } catch (...) {
#pragma omp critical(symx_error)
        error = std::current_exception();
      }
    }
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace symx
