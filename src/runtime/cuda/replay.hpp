// Replays lists of calls as CUDA graphs, in which a kernel starts in about 1 us rather than 4.
#pragma once

#include <functional>

#include "runtime/backend.hpp"
#include "runtime/cuda/queue.hpp"

namespace symx::cuda {

struct ReplayTarget {
  Queue& queue;
  std::function<KernelHandle(const Launch&)> kernel_of;
  /// Within a Turn.
  std::function<void(const DeviceCall&, Stream, const Settings&)> submit;
};

std::unique_ptr<Replayer> make_graph_replayer(ReplayTarget target);

}  // namespace symx::cuda
