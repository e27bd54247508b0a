// Tells a user at a terminal why the program seems to hang.
#include "runtime/slow_notice.hpp"

#include <unistd.h>

#include <condition_variable>
#include <cstdio>

namespace symx {

SlowNotice::SlowNotice(const Origin& function) {
  if (isatty(STDERR_FILENO) == 0) return;
  const std::string text =
      fmt::format("symx: still compiling the {}. Its kernels will be cached.\n", to_string(function));
  try {
    watcher_ = std::jthread([text](const std::stop_token& done) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, done, std::chrono::seconds(3), [] { return false; });
      if (!done.stop_requested()) std::fputs(text.c_str(), stderr);
    });
  } catch (const std::system_error&) {
    return;  // no thread can be had, and the compile matters more
  }
}

}  // namespace symx
