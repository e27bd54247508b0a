// The order of work on one GPU.
#pragma once

#include <cstdint>
#include <mutex>

#include "runtime/cuda/driver.hpp"

namespace symx::cuda {

/// All of symx's work on a GPU runs in the order in which it was submitted, so a freed block can be reused at
/// once. It goes on a stream of symx's own, which is ordered with the default one, or on the user's. Events
/// carry the order from one stream to the next.
class Queue {
 public:
  /// In the primary context, which the CUDA runtime API shares.
  explicit Queue(int device_handle);

  Context context() const { return context_; }
  /// For the thread whose Turn it is, as is the next.
  Stream stream() const { return stream_; }
  /// Nothing runs on this one: it only records CUDA graphs.
  Stream recorder() const { return recorder_; }
  /// Waits for all that was submitted. It is for destructors too, which ignore the status: at the end of a
  /// process the driver may be gone.
  Status drain() noexcept;
  /// compute-sanitizer deadlocks if one thread loads kernels while another plans a transform. Nothing of
  /// symx's is locked under this.
  std::mutex& loading_mutex() { return loading_mutex_; }

 private:
  friend class Turn;

  Context context_ = nullptr;
  Stream own_ = nullptr;
  Stream recorder_ = nullptr;
  std::mutex loading_mutex_;
  std::recursive_mutex mutex_;
  int depth_ = 0;  // of Turns
  Stream stream_ = nullptr;
  std::uint64_t last_scope_ = 0;  // the OnStream of the last Turn, or 0
  Event handover_ = nullptr;      // follows the last work on a stream of the user's
};

/// The sole right to submit to a queue, with its context current. They nest.
class Turn {
 public:
  explicit Turn(Queue& queue);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  void choose_stream();

  Queue& queue_;
  ContextScope context_;
  std::unique_lock<std::recursive_mutex> lock_;
};

}  // namespace symx::cuda
