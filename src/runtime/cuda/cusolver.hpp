// cuSOLVER's dense interface, in its forms that count in 32 bits.
#pragma once

#include <fmt/core.h>

#include <mutex>

#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {

/// One GPU's handle. Its context must be current in each call.
class Cusolver {
 public:
  /// Loads the library at its first use.
  static Cusolver& of(const Gpu& gpu);
  Cusolver();

  /// For the calls that follow within this Turn.
  void use_stream(Stream stream);

  /// Calls cusolverDn<letter><name>. Every argument is an int, a char or a pointer, just as the routine
  /// declares it.
  template <class... A>
  void call(DType dtype, const std::string& name, A... arguments) {
    int (*routine)(void*, A...) = library()[fmt::format("cusolverDn{}{}", letter_of(dtype), name)];
    const std::lock_guard lock(mutex_);
    check(routine(handle_, arguments...), name);
  }

  // The defaults of the Jacobi methods: machine precision, and sorted values.
  void* eigh_options() const { return eigh_options_; }
  void* svd_options() const { return svd_options_; }

 private:
  static const Library& library();
  static void check(int status, const std::string& name);

  std::mutex mutex_;
  void* handle_ = nullptr;
  void* eigh_options_ = nullptr;
  void* svd_options_ = nullptr;
};

}  // namespace symx::cuda
