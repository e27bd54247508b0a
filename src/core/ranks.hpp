// The processes that make a call together, and the means of moving data between them.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "symx/dtype.hpp"

namespace symx {

inline constexpr int kNobody = -1;

/// Every rank makes the same calls in the same order. An address may be null if no element lies there.
class Transport {
 public:
  enum class Combine : std::uint8_t { sum, max, min };
  /// One count for each rank.
  using Counts = std::span<const std::int64_t>;
  struct Parcel {
    const std::byte* sent;
    std::byte* received;  // left alone if nobody sends it
    std::int64_t bytes;
    int to;
    int from;
  };

  virtual ~Transport() = default;

  /// The dtype is real, and has 4 or 8 bytes. The two addresses may be the same.
  virtual void all_reduce(const std::byte* own, std::byte* result, std::int64_t count, DType dtype,
                          Combine combine) = 0;
  virtual void broadcast(const std::byte* own, std::byte* result, std::int64_t bytes, int root) = 0;
  virtual void all_gather(const std::byte* own, std::byte* result, Counts bytes) = 0;
  /// It sums. The dtype is as for all_reduce.
  virtual void reduce_scatter(const std::byte* own, std::byte* result, Counts counts, DType dtype) = 0;
  /// Parcels between two ranks are matched in order.
  virtual void exchange(std::span<const Parcel> parcels) = 0;

 protected:
  static bool are_even(Counts counts) { return std::ranges::count(counts, counts[0]) == std::ssize(counts); }
};

/// What lies behind an mpi::Communicator.
struct Ranks {
  enum class GpuRoute : std::uint8_t { automatic, staged, nccl };

  int rank = 0;
  int size = 1;
  GpuRoute gpu_route = GpuRoute::automatic;
  std::unique_ptr<Transport> host;

  /// A call holds this throughout, and it guards the rest of this group.
  std::mutex mutex;
  std::atomic<std::thread::id> caller;
  int connected_gpu = -1;             // the last for which the ranks chose a route
  std::unique_ptr<Transport> direct;  // between GPUs; null if their data goes by the host

  std::atomic<std::int64_t> collectives_built = 0;
  std::atomic<std::int64_t> messages = 0;
  std::atomic<std::int64_t> direct_messages = 0;
  std::atomic<std::int64_t> agreements = 0;
};

/// Where a block starts when an extent is cut into parts. The first ones take what is left over.
constexpr std::int64_t block_start(std::int64_t extent, std::int64_t parts, std::int64_t number) {
  return number * (extent / parts) + std::min(number, extent % parts);
}

/// Among the ranks that share a machine. It is the first of one unless symx::mpi is linked.
struct PlaceOnNode {
  std::atomic<int> place = 0;
  std::atomic<int> count = 1;
};
inline constinit PlaceOnNode place_on_node{};

}  // namespace symx
