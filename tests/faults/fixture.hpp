// Runs a test on each device, runs it again in a fresh process, and limits what that process may use.
#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>

#include "support/arrays.hpp"
#include "support/child_process.hpp"
#include "support/errors.hpp"

namespace tests {

namespace fs = std::filesystem;

inline constexpr std::int64_t kMiB = 1 << 20;

/// A sanitizer's allocator holds freed memory back, and ends the process when it runs out.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kIsSanitized = true;
#elif defined(__has_feature)
// NOLINTNEXTLINE(misc-redundant-expression)
inline constexpr bool kIsSanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool kIsSanitized = false;
#endif

/// A missing GPU is a skip, or a failure when SYMX_REQUIRE_GPU is set.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  static bool is_gpu() { return GetParam() == "gpu"; }

 private:
  std::optional<sx::Flags> flags_;
};

/// What this process was started for by a Child. Empty in the first process.
std::string role();

/// The running test, started again in a process of its own, where `role()` tells the two apart.
class Child {
 public:
  /// The variables override this process's.
  explicit Child(const std::string& role, Environment variables = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  /// Waits for the end. A failure carries all that the process printed.
  testing::AssertionResult passes();
  /// Waits for a SIGSTOP.
  testing::AssertionResult stops();
  /// With SIGKILL.
  void kill();
  /// Complete once `passes` has returned.
  const std::string& output() const { return output_; }

 private:
  void read_output();

  pid_t id_ = 0;
  int pipe_ = -1;
  std::string output_;
};

/// Runs the body in a Child.
void in_fresh_process(const Environment& variables, const std::function<void()>& body);

/// Lowers a soft limit of this process while it lives.
class Limit {
 public:
  /// Past it a write fails as on a full disk, after the handler of SIGXFSZ has run.
  static Limit on_file_size(std::int64_t bytes, void (*handler)(int) = SIG_IGN);
  /// As `ulimit -v`, at this much above what the process has now.
  static Limit on_more_memory(std::int64_t bytes);
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit();

 private:
  Limit(int resource, std::int64_t value);

  int resource_;
  rlimit before_{};
};

/// From a table of sizes in kB, such as /proc/meminfo. The label includes its colon.
std::int64_t bytes_listed(const fs::path& table, const std::string& label);

/// How many times the action runs a compiler.
std::int64_t compilations_in(const std::function<void()>& action);

}  // namespace tests

/// Declares a suite of TEST_Ps, named `Suite.Test/cpu` and `Suite.Test/gpu`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SUITE_ON_DEVICES(Suite)                                      \
  class Suite : public ::tests::DeviceTest {};                       \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cpu", "gpu"), \
                           [](const auto& instance) { return instance.param; })
// NOLINTEND(bugprone-macro-parentheses)
