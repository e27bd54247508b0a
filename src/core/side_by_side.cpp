// Offers jobs to other threads, without depending on them.
#include "core/side_by_side.hpp"

#include <dlfcn.h>

#include <atomic>
#include <deque>
#include <future>
#include <memory>
#include <system_error>
#include <thread>

namespace symx {
namespace {

/// The dynamic loader is locked while it runs a plugin's static constructors and destructors. If those call
/// symx, a job that loads anything would never end on another thread.
void wait_for_loader() {
  static constexpr char kAnyAddress = 0;
  Dl_info ignored;
  dladdr(&kAnyAddress, &ignored);
}

/// A job for whichever comes to it first: a thread of its own, or the thread that offers it.
class Offer {
 public:
  explicit Offer(const std::function<void()>& job) : job_(job) {
    try {
      helper_ = std::thread([this, is_taken = is_taken_] {
        wait_for_loader();
        if (!is_taken->test_and_set()) job_();
      });
    } catch (const std::system_error&) {
      return;  // no thread can be had
    }
  }
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;
  ~Offer() {
    if (helper_.joinable()) withdraw();
  }

  void finish() {
    if (!helper_.joinable() || withdraw()) job_();
    outcome_.get();
  }

 private:
  /// Returns false, when the job has ended, if the helper had taken it.
  bool withdraw() {
    const bool was_taken = is_taken_->test_and_set();
    was_taken ? helper_.join() : helper_.detach();
    return !was_taken;
  }

  std::packaged_task<void()> job_;
  std::future<void> outcome_ = job_.get_future();
  std::shared_ptr<std::atomic_flag> is_taken_ = std::make_shared<std::atomic_flag>();  // outlives this
  std::thread helper_;
};

}  // namespace

void run_side_by_side(const Jobs& jobs) {
  if (jobs.empty()) return;
  std::deque<Offer> others(jobs.begin() + 1, jobs.end());
  jobs[0]();
  for (Offer& other : others) other.finish();
}

}  // namespace symx
