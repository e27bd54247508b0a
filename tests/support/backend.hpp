// The fixture that runs one test body on the interpreter, the CPU and the GPU.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>

#include "runtime/cuda/dry_run.hpp"
#include "support/arrays.hpp"
#include "support/errors.hpp"

namespace tests {

enum class Backend { reference, cpu, gpu };
std::ostream& operator<<(std::ostream& stream, Backend backend);

/// Without a GPU, the gpu instance runs on the CPU while NVRTC compiles the CUDA source of each plan, and
/// then reports a skip. It fails instead when SYMX_REQUIRE_GPU is set.
class BackendTest : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// The settings in force, for other threads to adopt.
  std::string flags() const;
  bool is_dry_run() const { return dry_run_.has_value(); }

 private:
  std::optional<sx::cuda::DryRun> dry_run_;
  std::optional<sx::Flags> flags_;
};

/// How far one counter moves during the action.
std::int64_t change_in(std::int64_t sx::Counters::*counter, const std::function<void()>& action);
std::int64_t launches_in(const std::function<void()>& action);
/// The most memory that the action holds beyond what was in use before it.
std::int64_t extra_bytes_in(const std::function<void()>& action);

}  // namespace tests

/// Declares a suite of TEST_Ps, named `Suite.Test/cpu` and so on.
#define SUITE_ON_BACKENDS(Suite, ...)           \
  class Suite : public ::tests::BackendTest {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(__VA_ARGS__), ::testing::PrintToStringParamName())

#define SUITE_ON_EVERY_BACKEND(Suite) \
  SUITE_ON_BACKENDS(Suite, ::tests::Backend::reference, ::tests::Backend::cpu, ::tests::Backend::gpu)

#define SUITE_ON_COMPILED_BACKENDS(Suite) \
  SUITE_ON_BACKENDS(Suite, ::tests::Backend::cpu, ::tests::Backend::gpu)
