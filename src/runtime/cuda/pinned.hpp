// Page-locked host memory, and the copies between the host and a GPU that go through it.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "runtime/backend.hpp"
#include "runtime/cuda/queue.hpp"

namespace symx::cuda {

/// For the user's arrays.
class PinnedMemory final : public MemoryPool {
 public:
  explicit PinnedMemory(Queue& queue) : MemoryPool(Device::cpu(), 0, 256 << 20), queue_(queue) {}

 private:
  std::byte* obtain(std::int64_t bytes) override;
  void surrender(std::byte* block) noexcept override;

  Queue& queue_;
};

/// Backend::mapped_memory. A block that is given back may still be read, so it waits for an event, which many
/// share.
class MappedMemory final : public MemoryPool {
 public:
  MappedMemory(int ordinal, Queue& queue) : MemoryPool(Device::gpu(ordinal), 0, 0), queue_(queue) {}

 private:
  std::byte* obtain(std::int64_t bytes) override;
  void surrender(std::byte* block) noexcept override;

  Queue& queue_;
  std::mutex blocks_mutex_;
  std::vector<std::byte*> ready_;
  std::vector<std::byte*> waiting_;  // for the event
  std::vector<std::byte*> returned_;
  Event event_ = nullptr;
};

/// The driver copies pageable memory through its own buffers, on one thread. This fills or empties one buffer
/// on several threads while the GPU is at the other. Calls come within a Turn, and the host's memory is
/// free when a call returns.
class Courier {
 public:
  explicit Courier(Queue& queue) : queue_(queue) {}

  void upload(std::byte* to, const std::byte* from_host, std::int64_t bytes);
  void download(std::byte* to_host, const std::byte* from, std::int64_t bytes);

 private:
  struct Stop {
    std::byte* memory = nullptr;
    Event event = nullptr;  // of the GPU's last use
  };

  /// False if there is no memory for them.
  bool has_stops();
  /// For a few bytes. False if it has done nothing.
  bool fetch_by_kernel(std::byte* to_host, const std::byte* from, std::int64_t bytes);

  Queue& queue_;
  std::array<Stop, 2> stops_;
  std::int64_t small_downloads_ = 0;
  KernelHandle fetcher_ = nullptr;
  std::byte* mailbox_ = nullptr;
};

}  // namespace symx::cuda
