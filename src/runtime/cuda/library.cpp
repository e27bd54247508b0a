// Loads CUDA's libraries at first use.
#include "runtime/cuda/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

std::vector<std::string> search_prefixes() {
  std::vector<std::string> prefixes{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0')
      prefixes.push_back(std::string(root) + "/lib64/");
  }
  if (const std::string built_with = SYMX_CUDA_LIBRARY_DIR; !built_with.empty())
    prefixes.push_back(built_with + "/");
  prefixes.emplace_back("/usr/local/cuda/lib64/");
  return prefixes;
}

}  // namespace

std::vector<std::string> header_folders() {
  for (const std::string& prefix : search_prefixes()) {
    std::error_code ignored;
    if (!prefix.empty() && std::filesystem::exists(prefix + "../include/cuda_fp16.h", ignored))
      return {prefix + "../include", prefix + "../include/cccl"};
  }
  return {};
}

Library::Library(const LibraryName& name) : description_(name.description) {
  std::vector<const char*> files(name.files.begin(), name.files.end());
  std::erase(files, nullptr);
  for (const std::string& prefix : search_prefixes()) {
    for (const char* file : files) {
      handle_ = dlopen((prefix + file).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
    }
  }
  fail<DeviceError>(
      "cannot use a GPU: {} ({}) was not found. "
      "Install it, put its folder in LD_LIBRARY_PATH, or use device=cpu.",
      description_, join(files, " or "));
}

std::string Library::path() const {
  const link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

Library::Symbol Library::operator[](const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (address == nullptr)
    fail<DeviceError>("cannot use a GPU: {} lacks {}. CUDA 12 or later is needed.", description_, name);
  return {address};
}

}  // namespace symx::cuda
