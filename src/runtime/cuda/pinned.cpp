// Page-locked host memory, and the copies that go through it.
#include "runtime/cuda/pinned.hpp"

#include <algorithm>
#include <cstring>

#include "core/support.hpp"
#include "runtime/cpu/threads.hpp"

namespace symx::cuda {
namespace {

constexpr std::size_t kBlocksToAnEvent = 256;
constexpr std::int64_t kLeastPipelinedBytes = 1 << 20;
constexpr std::int64_t kStopBytes = 16 << 20;
constexpr std::int64_t kShareBytes = 128 << 10;  // for one thread
constexpr std::int64_t kMostThreads = 12;        // more only get in each other's way
constexpr std::int64_t kMostFetchedBytes = 1024;
/// The driver takes some milliseconds to compile the kernel, which a short program would not win back.
constexpr std::int64_t kDownloadsBeforeFetching = 64;
constexpr std::string_view kFetchKernel =
#include "embedded/fetch_kernel.inc"
    ;

std::byte* allocate_pinned(const Queue& queue, std::int64_t bytes) {
  const ContextScope scope(queue.context());
  std::byte* block = nullptr;
  const Status status = driver().allocate_pinned(&block, bytes, kPortableAndMapped);
  if (status == kOutOfMemory) return nullptr;
  driver().check(status, "allocate pinned memory");
  return block;
}

Event make_event() {
  Event event = nullptr;
  driver().check(driver().create_event(&event, kEventWithoutTiming), "make an event");
  return event;
}

void wait_for(Event event) { driver().check(driver().wait_for_event(event), "finish the GPU's work"); }
void wait_for(Stream stream) { driver().check(driver().wait(stream), "finish the GPU's work"); }

bool is_pageable(const std::byte* host) {
  unsigned type = 0;
  void* answer = &type;
  return driver().pointer_attributes(1, &kPointerMemoryType, &answer, host) == 0 && type == 0;
}

/// Small pieces fill the pipeline sooner.
std::int64_t piece_of(std::int64_t bytes) { return std::min(round_up(bytes / 4, kShareBytes), kStopBytes); }

void copy_in_parallel(std::byte* to, const std::byte* from, std::int64_t bytes) {
  const std::int64_t shares = ceil_div(bytes, kShareBytes);
#pragma omp parallel for num_threads( \
        cpu::thread_count(std::min(shares, kMostThreads), bytes, *current_settings()))
  for (std::int64_t share = 0; share < shares; ++share) {
    const std::int64_t first = share * kShareBytes;
    std::memcpy(to + first, from + first, std::min(kShareBytes, bytes - first));
  }
}

}  // namespace

std::byte* PinnedMemory::obtain(std::int64_t bytes) { return allocate_pinned(queue_, bytes); }

// Errors are ignored: at the end of a process the driver may be gone.
void PinnedMemory::surrender(std::byte* block) noexcept {
  const ContextScope scope(queue_.context());
  if (!is_lost_to_fork()) driver().free_pinned(block);
}

std::byte* MappedMemory::obtain(std::int64_t /*bytes*/) {
  const std::lock_guard lock(blocks_mutex_);
  if (ready_.empty() && returned_.size() >= kBlocksToAnEvent / 2) {
    const Turn turn(queue_);
    if (event_ == nullptr) event_ = make_event();
    wait_for(event_);
    driver().check(driver().record_event(event_, queue_.stream()), "record an event");
    ready_ = std::exchange(waiting_, std::exchange(returned_, {}));
  }
  if (ready_.empty()) {
    std::byte* const slab = allocate_pinned(queue_, kBlocksToAnEvent * kMostMappedBytes);
    if (slab == nullptr) return nullptr;
    for (std::size_t k = 0; k < kBlocksToAnEvent; ++k) ready_.push_back(slab + k * kMostMappedBytes);
  }
  std::byte* const block = ready_.back();
  ready_.pop_back();
  return block;
}

void MappedMemory::surrender(std::byte* block) noexcept {
  const std::lock_guard lock(blocks_mutex_);
  returned_.push_back(block);
}

bool Courier::has_stops() {
  for (Stop& stop : stops_) {
    if (stop.event == nullptr) stop.event = make_event();
    if (stop.memory == nullptr) stop.memory = allocate_pinned(queue_, kStopBytes);
  }
  return stops_[0].memory != nullptr && stops_[1].memory != nullptr;
}

void Courier::upload(std::byte* to, const std::byte* from_host, std::int64_t bytes) {
  const auto send = [&](std::byte* target, const std::byte* source, std::int64_t count) {
    driver().check(driver().upload(target, source, count, queue_.stream()), "copy to the GPU");
  };
  const bool pageable = is_pageable(from_host);
  if (!pageable || bytes < kLeastPipelinedBytes || !has_stops()) {
    send(to, from_host, bytes);
    // The driver has staged pageable memory by now, but reads pinned memory whenever the stream gets there.
    if (!pageable) wait_for(queue_.stream());
    return;
  }
  const std::int64_t piece = piece_of(bytes);
  for (std::int64_t first = 0; first < bytes; first += piece) {
    const Stop& stop = stops_[first / piece % 2];
    const std::int64_t count = std::min(piece, bytes - first);
    wait_for(stop.event);
    copy_in_parallel(stop.memory, from_host + first, count);
    send(to + first, stop.memory, count);
    driver().check(driver().record_event(stop.event, queue_.stream()), "record an event");
  }
}

// Waiting for a kernel and then the copy engine takes 20 us on an H200, but for two kernels 12.6.
bool Courier::fetch_by_kernel(std::byte* to_host, const std::byte* from, std::int64_t bytes) {
  if (bytes == 0 || bytes > kMostFetchedBytes) return false;
  if (LoadedModule module = nullptr; ++small_downloads_ == kDownloadsBeforeFetching &&
                                     driver().load_module(&module, std::string(kFetchKernel).c_str()) == 0 &&
                                     driver().find_kernel(&fetcher_, module, "fetch") == 0)
    mailbox_ = allocate_pinned(queue_, kMostFetchedBytes);
  if (mailbox_ == nullptr) return false;
  std::array<void*, 2> arguments{static_cast<void*>(&mailbox_), static_cast<void*>(&from)};
  driver().check(
      driver().launch(fetcher_, 1, 1, 1, bytes, 1, 1, 0, queue_.stream(), arguments.data(), nullptr),
      "copy from the GPU");
  wait_for(queue_.stream());
  std::memcpy(to_host, mailbox_, bytes);
  return true;
}

void Courier::download(std::byte* to_host, const std::byte* from, std::int64_t bytes) {
  if (fetch_by_kernel(to_host, from, bytes)) return;
  const auto fetch = [&](std::byte* target, const std::byte* source, std::int64_t count) {
    driver().check(driver().download(target, source, count, queue_.stream()), "copy from the GPU");
  };
  if (bytes < kLeastPipelinedBytes || !is_pageable(to_host) || !has_stops()) {
    fetch(to_host, from, bytes);
    return wait_for(queue_.stream());
  }
  const std::int64_t piece = piece_of(bytes);
  for (std::int64_t first = 0; first < bytes + piece; first += piece) {
    if (const Stop& next = stops_[first / piece % 2]; first < bytes) {
      fetch(next.memory, from + first, std::min(piece, bytes - first));
      driver().check(driver().record_event(next.event, queue_.stream()), "record an event");
    }
    if (const Stop& last = stops_[1 - first / piece % 2]; first > 0) {
      wait_for(last.event);
      copy_in_parallel(to_host + first - piece, last.memory, std::min(piece, bytes - first + piece));
    }
  }
}

}  // namespace symx::cuda
