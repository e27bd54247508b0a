// Replays lists of calls as CUDA graphs, in which a kernel starts in about 1 us rather than 4.
#pragma once

#include <functional>
#include <mutex>

#include "runtime/backend.hpp"
#include "runtime/cuda/driver.hpp"

namespace symx::cuda {

/// The primary context, which the CUDA runtime API shares, and a stream that is ordered with its default one.
struct Queue {
  Context context = nullptr;
  Stream stream = nullptr;
  /// Nothing runs on this one, so other threads go on using the first while it records.
  Stream recorder = nullptr;
  std::mutex recorder_mutex;
};

struct ReplayTarget {
  Queue& queue;
  std::function<KernelHandle(const Launch&)> kernel_of;
  /// The context is current.
  std::function<void(const DeviceCall&, Stream, const Settings&)> submit;
};

std::unique_ptr<Replayer> make_graph_replayer(ReplayTarget target);

}  // namespace symx::cuda
