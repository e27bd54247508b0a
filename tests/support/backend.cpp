// Chooses a back end for each test, and measures counters.
#include "support/backend.hpp"

#include <cstdlib>

namespace tests {

std::ostream& operator<<(std::ostream& stream, Backend backend) {
  switch (backend) {
    case Backend::reference: return stream << "reference";
    case Backend::cpu: return stream << "cpu";
    case Backend::gpu: return stream << "gpu";
  }
  return stream;
}

void BackendTest::SetUp() {
  if (GetParam() == Backend::gpu && sx::gpu_count() == 0) {
    if (std::getenv("SYMX_REQUIRE_GPU") != nullptr) FAIL() << "SYMX_REQUIRE_GPU is set, but there is no GPU";
    if (!sx::cuda::can_compile()) GTEST_SKIP() << "No GPU and no NVRTC";
    dry_run_.emplace();
  }
  flags_.emplace(flags());
}

void BackendTest::TearDown() {
  flags_.reset();
  if (!is_dry_run()) return;
  dry_run_.reset();
  if (!HasFailure()) GTEST_SKIP() << "No GPU: the CUDA source was compiled, but not run";
}

std::string BackendTest::flags() const {
  if (GetParam() == Backend::reference) return "mode=reference,device=cpu";
  return GetParam() == Backend::gpu && !is_dry_run() ? "device=gpu" : "device=cpu";
}

std::int64_t change_in(std::int64_t sx::Counters::*counter, const std::function<void()>& action) {
  sx::synchronize();
  const std::int64_t before = sx::counters().*counter;
  action();
  sx::synchronize();
  return sx::counters().*counter - before;
}

std::int64_t launches_in(const std::function<void()>& action) {
  return change_in(&sx::Counters::launches, action);
}

std::int64_t extra_bytes_in(const std::function<void()>& action) {
  sx::synchronize();
  sx::reset_peak_bytes();
  return change_in(&sx::Counters::peak_bytes, action);
}

}  // namespace tests
