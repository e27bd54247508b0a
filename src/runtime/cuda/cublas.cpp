// cuBLAS: matrix products, and a handle for its other routines.
#include "runtime/cuda/cublas.hpp"

#include <array>

#include "core/error.hpp"
#include "core/support.hpp"
#include "runtime/blas_call.hpp"

namespace symx::cuda {
namespace {

constexpr int kDefaultMath = 0;
constexpr int kTf32Math = 3;
/// What NVIDIA recommends for Hopper. Left to itself, cuBLAS would allocate inside every CUDA graph.
constexpr std::size_t kWorkspaceBytes = 32 << 20;

/// One dtype's routines. They differ only in what their pointers point to.
struct Routines {
  Routines(const Library& library, const std::string& letter)
      : gemv(library["cublas" + letter + "gemv_v2"]),
        gemm(library["cublas" + letter + "gemm_v2"]),
        batched(library["cublas" + letter + "gemmStridedBatched"]) {}

  using Data = const void*;
  int (*gemv)(void*, int, int, int, Data, Data, int, Data, int, Data, void*, int);
  int (*gemm)(void*, int, int, int, int, int, Data, Data, int, Data, int, Data, void*, int);
  int (*batched)(void*, int, int, int, int, int, Data, Data, int, long long, Data, int, long long, Data,
                 void*, int, long long, int);
};

struct Api {
  Library library{kCublas};
  int (*create)(void**) = library["cublasCreate_v2"];
  int (*set_stream)(void*, Stream) = library["cublasSetStream_v2"];
  int (*set_workspace)(void*, void*, std::size_t) = library["cublasSetWorkspace_v2"];
  int (*set_math)(void*, int) = library["cublasSetMathMode"];
  const char* (*status_string)(int) = library["cublasGetStatusString"];
  std::array<Routines, 4> routines{{{library, "S"}, {library, "D"}, {library, "C"}, {library, "Z"}}};

  const Routines& of(DType dtype) const {
    return routines.at(static_cast<int>(dtype) - static_cast<int>(DType::float32));
  }
  void check(int status, const char* doing) const {
    if (status != 0) fail<DeviceError>("cannot {}: {}.", doing, status_string(status));
  }
};

int multiply(const Routines& routines, void* handle, const BlasCall& call, const void* alpha,
             const void* beta) {
  const auto& [left, right] = std::tie(call.left, call.right);
  if (call.count > 1) {
    return routines.batched(handle, left.transposed, right.transposed, call.rows, call.columns, call.depth,
                            alpha, left.data, left.leading, left.batch_stride, right.data, right.leading,
                            right.batch_stride, beta, call.result, call.rows,
                            std::int64_t{call.rows} * call.columns, call.count);
  }
  if (call.rows > 1 && call.columns > 1) {
    return routines.gemm(handle, left.transposed, right.transposed, call.rows, call.columns, call.depth,
                         alpha, left.data, left.leading, right.data, right.leading, beta, call.result,
                         call.rows);
  }
  const BlasCall::Gemv v = call.as_gemv();
  return routines.gemv(handle, v.matrix.transposed, v.stored_rows, v.stored_columns, alpha, v.matrix.data,
                       v.matrix.leading, v.x, v.x_stride, beta, call.result, 1);
}

}  // namespace

void Cublas::prepare() {
  const std::lock_guard lock(mutex_);
  if (handle_ != nullptr) return;
  const Api& api = immortal<Api>();
  void* handle = nullptr;
  api.check(api.create(&handle), "start cuBLAS");
  driver().check(driver().allocate(&workspace_, kWorkspaceBytes), "start cuBLAS");
  handle_ = handle;
}

Library::Symbol Cublas::routine(DType dtype, const std::string& name) {
  return immortal<Api>().library[fmt::format("cublas{}{}", letter_of(dtype), name)];
}

void Cublas::with_handle(Stream stream, Math math, const char* doing, const std::function<int(void*)>& call) {
  const Api& api = immortal<Api>();
  const std::lock_guard lock(mutex_);
  if (std::exchange(stream_, stream) != stream) {
    api.check(api.set_stream(handle_, stream), "set cuBLAS's stream");
    api.check(api.set_workspace(handle_, workspace_, kWorkspaceBytes), "set cuBLAS's workspace");
  }
  api.check(api.set_math(handle_, math == Math::fast ? kTf32Math : kDefaultMath), "set cuBLAS's precision");
  api.check(call(handle_), doing);
}

void Cublas::run(Stream stream, const Gemm& gemm, const GemmOperands& operands, Math math) {
  // cuBLAS reads a complex scalar with one aligned access.
  alignas(16) const auto alpha = operands.alpha.bits();
  alignas(16) const auto beta = operands.beta.bits();
  for (std::int64_t outer = 0; outer < BlasCall::outer_count(gemm); ++outer) {
    with_handle(stream, math, "multiply matrices with cuBLAS", [&](void* handle) {
      return multiply(immortal<Api>().of(gemm.dtype), handle, BlasCall(gemm, operands, outer), alpha.data(),
                      beta.data());
    });
  }
}

}  // namespace symx::cuda
