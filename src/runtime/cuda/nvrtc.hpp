// Turns generated CUDA into a binary, through the disk cache. It needs no GPU.
#pragma once

#include <string>
#include <vector>

#include "core/settings.hpp"

namespace symx::cuda {

/// Machine code for the architecture; or PTX, for the driver to finish, if NVRTC is older than the GPU.
std::string compile(const std::string& source, int compute_capability, const Settings& settings);

struct NamedBinary {
  std::string binary;
  std::vector<std::string> symbols;
};
/// For the user's source, with NVRTC's defaults and the Toolkit's headers. Gives the symbol that each of
/// `names` has.
NamedBinary compile_for_user(const std::string& source, const std::vector<std::string>& names,
                             const std::vector<std::string>& options, int compute_capability,
                             const Settings& settings);

/// Whether NVRTC can be loaded.
bool can_compile();
/// A DeviceError if it cannot.
std::string nvrtc_version();

}  // namespace symx::cuda
