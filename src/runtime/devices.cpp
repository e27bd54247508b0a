// Chooses devices and finds their back ends.
#include "core/ranks.hpp"
#include "runtime/backend.hpp"
#include "runtime/cpu/backend.hpp"
#include "runtime/cuda/backend.hpp"

namespace symx {

Backend& backend_of(Device device) {
  return device.is_gpu() ? cuda::backend(device.ordinal()) : cpu::backend();
}

int gpu_of(const Settings& settings) {
  if (settings.gpu_ordinal >= 0) return settings.gpu_ordinal;
  const int place = place_on_node.place;
  return place == 0 ? 0 : place % std::max(gpu_count(), 1);
}

Device device_of(const Settings& settings) {
  const bool on_gpu =
      settings.device == DeviceChoice::gpu || (settings.device == DeviceChoice::automatic && gpu_count() > 0);
  return on_gpu ? Device::gpu(gpu_of(settings)) : Device::cpu();
}

Target target_of(Device device, const Settings& settings) {
  Target target =
      device.is_gpu() ? cuda::target(device.ordinal(), settings.gpu_arch) : cpu::target(settings.cpu_level);
  target.clamps_indices = settings.clamp_bounds;
  target.deterministic = settings.deterministic;
  target.contracts = settings.math >= Math::stable;
  target.max_fusions = settings.max_fusions;
  return target;
}

void precompile(const Program& program, const Target& target, const Settings& settings) {
  Settings storing = settings;
  storing.must_cache = true;
  (target.is_gpu ? cuda::precompile : cpu::precompile)(program, target, storing);
}

int gpu_count() { return cuda::device_count(); }
Device current_device() { return device_of(*current_settings()); }
void synchronize() { cuda::wait_for_all(); }

}  // namespace symx
