// Naming devices.
#include "symx/device.hpp"

#include <ostream>

#include "core/error.hpp"

namespace symx {

Device Device::gpu(int ordinal) {
  if (ordinal < 0) fail<ValueError>("Device::gpu({}): GPUs are numbered from 0.", ordinal);
  return Device(ordinal);
}

std::string to_string(Device device) {
  return device.is_gpu() ? fmt::format("gpu{}", device.ordinal()) : "cpu";
}

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << to_string(device); }

}  // namespace symx
