// The pool's size classes and limit, and the host's pool.
#include "core/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/counters.hpp"
#include "core/error.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// Eight classes to each power of two, so that at most an eighth of a large block is wasted.
std::int64_t size_class(std::int64_t bytes) {
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  const std::int64_t step = std::max<std::int64_t>(power / 8, 256);
  return (bytes + step - 1) & -step;
}

constexpr std::int64_t kLeastPooledBytes = 2048;

class HostMemory final : public MemoryPool {
 public:
  HostMemory() : MemoryPool(Device::cpu(), kLeastPooledBytes, std::int64_t{1} << 30) {}

 private:
  static constexpr std::int64_t kHugePageBytes = 2 << 20;

  std::byte* obtain(std::int64_t bytes) override {
    // Aligning costs more than it saves on a few cache lines.
    if (bytes <= 512) return static_cast<std::byte*>(std::malloc(bytes));
    const bool huge = bytes >= 2 * kHugePageBytes;
    void* block = nullptr;
    if (posix_memalign(&block, huge ? kHugePageBytes : 64, bytes) != 0) return nullptr;
    if (huge) madvise(block, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(block);
  }

  void surrender(std::byte* block) noexcept override { std::free(block); }
};

}  // namespace

std::byte* MemoryPool::acquire(std::int64_t bytes) {
  const std::int64_t class_bytes = size_class(bytes);
  std::byte* block = bytes >= smallest_kept_bytes_ ? take_kept(class_bytes) : nullptr;
  if (block == nullptr) block = obtain(class_bytes);
  if (block == nullptr) {
    trim();
    block = obtain(class_bytes);
  }
  if (block == nullptr) {
    fail<DeviceError>("out of memory on {}: cannot allocate {} bytes, with {} in use by symx on all devices.",
                      to_string(device_), bytes, totals.bytes_in_use.load());
  }
  count_memory(bytes);
  return block;
}

std::byte* MemoryPool::take_kept(std::int64_t class_bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = kept_.find(class_bytes);
  if (found == kept_.end() || found->second.empty()) return nullptr;
  std::byte* block = found->second.back();
  found->second.pop_back();
  kept_bytes_ -= class_bytes;
  return block;
}

void MemoryPool::release(std::byte* block, std::int64_t bytes) noexcept {
  count_memory(-bytes);
  const std::int64_t class_bytes = size_class(bytes);
  if (bytes < smallest_kept_bytes_ || class_bytes > limit_bytes_) return surrender(block);
  std::unique_lock lock(mutex_);
  if (kept_bytes_ + class_bytes > limit_bytes_) {
    // The program has moved on to other sizes. Those still in use come back within one call.
    lock.unlock();
    trim();
    lock.lock();
  }
  kept_[class_bytes].push_back(block);
  kept_bytes_ += class_bytes;
}

void MemoryPool::trim() noexcept {
  const std::lock_guard lock(mutex_);
  for (const auto& [class_bytes, blocks] : kept_) {
    for (std::byte* block : blocks) surrender(block);
  }
  kept_.clear();
  kept_bytes_ = 0;
}

MemoryPool& host_memory() { return immortal<HostMemory>(); }

}  // namespace symx
