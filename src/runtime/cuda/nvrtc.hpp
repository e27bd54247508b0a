// Turns generated CUDA into a binary, through the disk cache. It needs no GPU.
#pragma once

#include <string>

#include "core/settings.hpp"

namespace symx::cuda {

/// Machine code for the architecture; or PTX, for the driver to finish, if NVRTC is older than the GPU.
std::string compile(const std::string& source, int compute_capability, const Settings& settings);

/// Whether NVRTC can be loaded.
bool can_compile();

}  // namespace symx::cuda
