// Pooled memory on some device, and the blocks that are leased from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "core/fork.hpp"
#include "symx/device.hpp"

namespace symx {

/// Keeps freed blocks for reuse, so that a warm call pays for neither the driver nor page faults.
class MemoryPool {
 public:
  /// Blocks under `smallest_kept_bytes` go straight back; at most `limit_bytes` are kept in all.
  MemoryPool(Device device, std::int64_t smallest_kept_bytes, std::int64_t limit_bytes)
      : device_(device), smallest_kept_bytes_(smallest_kept_bytes), limit_bytes_(limit_bytes) {}
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  virtual ~MemoryPool() = default;

  Device device() const { return device_; }
  std::byte* acquire(std::int64_t bytes);
  void release(std::byte* block, std::int64_t bytes) noexcept;
  /// Gives every kept block back to the system.
  void trim() noexcept;

 protected:
  /// Null when there is no memory left.
  virtual std::byte* obtain(std::int64_t bytes) = 0;
  virtual void surrender(std::byte* block) noexcept = 0;

 private:
  std::byte* take_kept(std::int64_t class_bytes);

  Device device_;
  std::int64_t smallest_kept_bytes_;
  std::int64_t limit_bytes_;
  ForkSafeMutex mutex_;
  std::map<std::int64_t, std::vector<std::byte*>> kept_;  // by size class
  std::int64_t kept_bytes_ = 0;
};

MemoryPool& host_memory();

/// Owns one block of a pool.
class Storage {
 public:
  Storage() = default;
  Storage(MemoryPool& pool, std::int64_t bytes)
      : pool_(&pool), data_(bytes > 0 ? pool.acquire(bytes) : nullptr), bytes_(bytes) {}
  Storage(Storage&& other) noexcept
      : pool_(other.pool_), data_(std::exchange(other.data_, nullptr)), bytes_(other.bytes_) {}
  Storage& operator=(Storage&&) = delete;
  ~Storage() {
    if (data_ != nullptr) pool_->release(data_, bytes_);
  }

  std::byte* data() const { return data_; }

 private:
  MemoryPool* pool_ = nullptr;
  std::byte* data_ = nullptr;
  std::int64_t bytes_ = 0;
};

}  // namespace symx
