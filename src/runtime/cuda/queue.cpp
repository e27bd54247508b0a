// Chooses the stream for each piece of work, and keeps the order across streams.
#include "runtime/cuda/queue.hpp"

#include <atomic>

#include "core/error.hpp"
#include "runtime/cuda/backend.hpp"
#include "runtime/cuda/procedure.hpp"
#include "symx/on_stream.hpp"

namespace symx {

struct detail::StreamScope {
  cuda::Stream stream;
  cuda::Context context;  // null for a default stream
  std::uint64_t serial;
  StreamScope* outer;
  std::atomic<bool> has_ended = false;
};

namespace {

using detail::StreamScope;

thread_local StreamScope* innermost = nullptr;
std::atomic<std::uint64_t> scopes_made = 0;

/// Null, cudaStreamLegacy and cudaStreamPerThread are numbers, which mean a stream of the current context.
bool is_default(cuda::Stream stream) { return reinterpret_cast<std::uintptr_t>(stream) <= 2; }

cuda::Context context_of(cuda::Stream stream) {
  const cuda::Driver& driver = cuda::driver();
  cuda::refuse_in_forked_child();
  if (is_default(stream)) return nullptr;
  cuda::Context context = nullptr;
  driver.check(driver.context_of_stream(stream, &context), "use this CUDA stream");
  const cuda::ContextScope scope(context);
  int ordinal = 0;
  driver.check(driver.current_device(&ordinal), "use this CUDA stream");
  if (cuda::gpu(ordinal).queue.context() != context) {
    fail<ValueError>(
        "OnStream: the stream is not of gpu{}'s primary context, which symx and the CUDA runtime API use. "
        "Make it under cuDevicePrimaryCtxRetain rather than cuCtxCreate.",
        ordinal);
  }
  return context;
}

const StreamScope* scope_for(cuda::Context context) {
  const StreamScope* scope = innermost;
  while (scope != nullptr && (scope->has_ended || (scope->context != nullptr && scope->context != context)))
    scope = scope->outer;
  return scope;
}

}  // namespace

OnStream::OnStream(CUstream_st* stream)
    : scope_(new StreamScope{stream, context_of(stream), ++scopes_made, innermost}) {
  innermost = scope_;
}

OnStream::~OnStream() {
  for (StreamScope** link = &innermost; *link != nullptr; link = &(*link)->outer) {
    if (*link != scope_) continue;
    *link = scope_->outer;
    delete scope_;
    return;
  }
  // Another thread made it, and still points to it.
  scope_->has_ended = true;
}

namespace cuda {

Queue::Queue(int device_handle) {
  driver().check(driver().retain_primary_context(&context_, device_handle), "open the GPU");
  const ContextScope scope(context_);
  driver().check(driver().create_stream(&own_, 0), "open the GPU");
  driver().check(driver().create_stream(&recorder_, kNonBlockingStream), "open the GPU");
  driver().check(driver().create_event(&handover_, kEventWithoutTiming), "open the GPU");
}

Status Queue::drain() noexcept {
  if (is_lost_to_fork()) return kNotInitialized;
  const ContextScope scope(context_);
  const Status status = scopes_made > 0 ? driver().wait_for_event(handover_) : 0;
  return status != 0 ? status : driver().wait(own_);
}

Turn::Turn(Queue& queue) : queue_(queue), context_(queue.context_) {
  refuse_in_forked_child();
  lock_ = std::unique_lock(queue.mutex_);
  if (queue.depth_ == 0) choose_stream();
  ++queue.depth_;
}

void Turn::choose_stream() {
  const StreamScope* scope = scope_for(queue_.context_);
  queue_.stream_ = scope != nullptr ? scope->stream : queue_.own_;
  if (scope != nullptr) {
    int capturing = 0;
    driver().check(driver().is_capturing(scope->stream, &capturing), "use the stream of OnStream");
    if (capturing != 0) {
      fail<DeviceError>(
          "the stream of OnStream is being captured. A call cannot be part of a CUDA graph, since it leases "
          "its memory anew each time. End the capture first.");
    }
  }
  const std::uint64_t serial = scope != nullptr ? scope->serial : 0;
  if (serial == queue_.last_scope_) return;
  if (queue_.last_scope_ == 0)
    driver().check(driver().record_event(queue_.handover_, queue_.own_), "record an event");
  driver().check(driver().follow_event(queue_.stream_, queue_.handover_, 0), "order two streams");
  queue_.last_scope_ = serial;
}

// The event cannot wait until another stream needs it: by then this one may be gone.
Turn::~Turn() {
  if (--queue_.depth_ == 0 && queue_.last_scope_ != 0)
    driver().record_event(queue_.handover_, queue_.stream_);
}

}  // namespace cuda
}  // namespace symx
