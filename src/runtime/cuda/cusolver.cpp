// Loads cuSOLVER.
#include "runtime/cuda/cusolver.hpp"

#include <map>

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx::cuda {

const Library& Cusolver::library() {
  struct Loaded {
    Library library{"cuSOLVER, from the CUDA Toolkit", {"libcusolver.so.12", "libcusolver.so.11"}};
  };
  return immortal<Loaded>().library;
}

void Cusolver::check(int status, const std::string& name) {
  constexpr std::array kMeanings{"success",          "not initialised",       "out of memory",
                                 "an invalid value", "a GPU that is too old", "a mapping error",
                                 "a failed kernel",  "an internal error"};
  if (status != 0)
    fail<DeviceError>("cuSOLVER's {} failed: {} (status {}).", name,
                      status < std::ssize(kMeanings) ? kMeanings[status] : "not supported", status);
}

Cusolver::Cusolver(Stream stream) {
  const auto create = [](const char* name, void** made) {
    int (*routine)(void**) = library()[std::string("cusolverDn") + name];
    check(routine(made), name);
  };
  create("Create", &handle_);
  create("CreateSyevjInfo", &eigh_options_);
  create("CreateGesvdjInfo", &svd_options_);
  int (*set_stream)(void*, Stream) = library()["cusolverDnSetStream"];
  check(set_stream(handle_, stream), "SetStream");
}

Cusolver& Cusolver::of(const Gpu& gpu) {
  struct Started {
    std::mutex mutex;
    std::map<const Gpu*, Cusolver> handles;
  };
  auto& [mutex, handles] = immortal<Started>();
  const std::lock_guard lock(mutex);
  return handles.try_emplace(&gpu, gpu.queue.stream).first->second;
}

}  // namespace symx::cuda
