// A GPU driven through the CUDA driver alone, as the yardstick for symx's overhead and bandwidth.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace bench {

/// In bytes per second.
struct TransferRates {
  double upload;
  double download;
};

/// Works on the primary context, which symx uses too, and on a stream of its own. A failure in the driver
/// is a std::runtime_error.
class BareGpu {
 public:
  explicit BareGpu(int ordinal);
  BareGpu(const BareGpu&) = delete;
  BareGpu& operator=(const BareGpu&) = delete;
  ~BareGpu();

  void launch_empty_kernel() const;
  /// The median rate of device-to-device copies of these bytes, counting those read and those written.
  double copy_bytes_per_second(std::span<const std::byte> content) const;
  /// Uploads `content`, and downloads it into `returned`, which has its size, by the driver's plain copies.
  TransferRates round_trip(std::span<const std::byte> content, std::span<std::byte> returned) const;
  void wait() const;

 private:
  struct Driver;
  std::unique_ptr<const Driver> driver_;
  int device_ = 0;
  void* module_ = nullptr;
  void* kernel_ = nullptr;
  void* stream_ = nullptr;
};

}  // namespace bench
