// Loads cuSOLVER.
#include "runtime/cuda/cusolver.hpp"

#include <map>

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx::cuda {

const Library& Cusolver::library() {
  struct Loaded {
    Library library{kCusolver};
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

Cusolver::Cusolver() {
  const auto create = [](const char* name, void** made) {
    int (*routine)(void**) = library()[std::string("cusolverDn") + name];
    check(routine(made), name);
  };
  create("Create", &handle_);
  create("CreateSyevjInfo", &eigh_options_);
  create("CreateGesvdjInfo", &svd_options_);
}

void Cusolver::use_stream(Stream stream) {
  int (*set_stream)(void*, Stream) = library()["cusolverDnSetStream"];
  const std::lock_guard lock(mutex_);
  check(set_stream(handle_, stream), "SetStream");
}

Cusolver& Cusolver::of(const Gpu& gpu) {
  struct Started {
    std::mutex mutex;
    std::map<const Gpu*, Cusolver> handles;
  };
  auto& [mutex, handles] = immortal<Started>();
  const std::lock_guard lock(mutex);
  return handles.try_emplace(&gpu).first->second;
}

}  // namespace symx::cuda
