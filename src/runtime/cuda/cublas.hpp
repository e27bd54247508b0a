// Matrix products on a GPU, by cuBLAS.
#pragma once

#include <mutex>

#include "runtime/backend.hpp"
#include "runtime/cuda/driver.hpp"

namespace symx::cuda {

/// One GPU's handle. Its context must be current in each call.
class Cublas {
 public:
  /// Loading cuBLAS takes most of a second, so it waits for the first product.
  void prepare();
  void run(Stream stream, const Gemm& gemm, const GemmOperands& operands, Math math);

 private:
  std::mutex mutex_;
  void* handle_ = nullptr;
  Stream stream_ = nullptr;
  std::byte* workspace_ = nullptr;
};

}  // namespace symx::cuda
