// Starts CUDA's driver, and reports its errors.
#include "runtime/cuda/driver.hpp"

#include <unistd.h>

#include <atomic>

#include "core/error.hpp"
#include "core/fork.hpp"
#include "core/support.hpp"

namespace symx::cuda {

namespace {

constinit std::atomic<pid_t> started_in = 0;

[[noreturn]] void blame_fork() {
  fail<DeviceError>(
      "cannot use a GPU: CUDA was started before the fork that made this process, and does not survive one. "
      "Use device=cpu in the child, or fork before the first use of a GPU.");
}

}  // namespace

bool is_lost_to_fork() { return is_forked() && started_in != 0 && started_in != getpid(); }

void refuse_in_forked_child() {
  if (is_lost_to_fork()) blame_fork();
}

Driver::Driver() {
  const Status status = init(0);
  // The parent may have started CUDA by itself.
  if (status == kNotInitialized && is_forked()) blame_fork();
  check(status, "start the NVIDIA driver");
  started_in = getpid();
}

void Driver::report(Status status, const char* doing) const {
  constexpr Status kDeinitialized = 4;
  const char* text = "CUDA has shut down, since the program is ending";
  if (status != kDeinitialized) error_string(status, &text);
  fail<DeviceError>("cannot {}: {} (CUDA error {}).", doing, text != nullptr ? text : "an unknown error",
                    status);
}

const Driver& driver() { return immortal<Driver>(); }

// A failure here shows in the call that needs the context.
ContextScope::ContextScope(Context context) noexcept {
  if (is_lost_to_fork()) return;
  Context current = nullptr;
  driver().current_context(&current);
  pushed_ = current != context && driver().push_context(context) == 0;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_) driver().pop_context(&popped);
}

}  // namespace symx::cuda
