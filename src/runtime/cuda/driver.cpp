// Starts CUDA's driver, and reports its errors.
#include "runtime/cuda/driver.hpp"

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx::cuda {

Driver::Driver() { check(init(0), "start the NVIDIA driver"); }

void Driver::report(Status status, const char* doing) const {
  const char* text = nullptr;
  error_string(status, &text);
  fail<DeviceError>("cannot {}: {} (CUDA error {}).", doing, text != nullptr ? text : "an unknown error",
                    status);
}

const Driver& driver() { return immortal<Driver>(); }

// A failure here shows in the call that needs the context.
ContextScope::ContextScope(Context context) noexcept {
  Context current = nullptr;
  driver().current_context(&current);
  pushed_ = current != context && driver().push_context(context) == 0;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_) driver().pop_context(&popped);
}

}  // namespace symx::cuda
