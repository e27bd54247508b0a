// cuBLAS: matrix products, and a handle for its other routines.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "runtime/backend.hpp"
#include "runtime/cuda/driver.hpp"

namespace symx::cuda {

/// As in the names of BLAS and LAPACK.
inline char letter_of(DType dtype) {
  return "SDCZ"[static_cast<int>(dtype) - static_cast<int>(DType::float32)];
}

/// One GPU's handle. Its context must be current in each call.
class Cublas {
 public:
  /// Loading cuBLAS takes most of a second, so it waits for the first product.
  void prepare();
  void run(Stream stream, const Gemm& gemm, const GemmOperands& operands, Math math);

  /// `call` is given the handle, and returns a status.
  void with_handle(Stream stream, Math math, const char* doing, const std::function<int(void*)>& call);
  /// "trsm_v2" for cublasDtrsm_v2.
  static Library::Symbol routine(DType dtype, const std::string& name);

 private:
  std::mutex mutex_;
  void* handle_ = nullptr;
  std::optional<Stream> stream_;
  std::byte* workspace_ = nullptr;
};

}  // namespace symx::cuda
