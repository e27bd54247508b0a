// Where arrays live and functions run.
#pragma once

#include <iosfwd>
#include <string>

#include "symx/export.hpp"

namespace symx {

class Device {
 public:
  static Device cpu() { return Device(-1); }
  SYMX_API static Device gpu(int ordinal = 0);

  bool is_gpu() const { return ordinal_ >= 0; }
  /// The GPU's number, or -1 for the CPU.
  int ordinal() const { return ordinal_; }
  bool operator==(const Device&) const = default;

 private:
  explicit Device(int ordinal) : ordinal_(ordinal) {}
  int ordinal_;
};

/// As the `device` flag spells it: "cpu", "gpu0".
SYMX_API std::string to_string(Device device);
SYMX_API std::ostream& operator<<(std::ostream& stream, Device device);

/// 0 without a driver. Never throws.
SYMX_API int gpu_count();
/// The device that the flags in force on this thread choose.
SYMX_API Device current_device();
/// Waits for all the work that symx has started, on every device.
SYMX_API void synchronize();

}  // namespace symx
