// Launches the user's kernel on Arrays and host data.
#include "symx/cuda_kernel.hpp"

#include <map>

#include "core/counters.hpp"
#include "core/support.hpp"
#include "runtime/cuda/backend.hpp"
#include "runtime/cuda/user_kernel.hpp"
#include "runtime/transfer.hpp"

namespace symx {

using cuda::UserKernel;

class detail::CompiledKernel {
 public:
  CompiledKernel(std::string source, std::string name, std::vector<std::string> options)
      : source_(std::move(source)), name_(std::move(name)), options_(std::move(options)) {
    if (name_.empty()) fail<ValueError>("CudaKernel: the source needs the name of its kernel.");
    kernel_for(gpu_of(*current_settings()));
  }

  void launch(const LaunchShape& given_shape, std::span<const CudaArgument> arguments) const {
    const ForkDelay delay;
    const Device device = device_of(arguments);
    UserKernel& kernel = kernel_for(device.ordinal());
    const LaunchShape shape = kernel.checked(given_shape);
    kernel.check_count(arguments.size());
    std::vector<UserKernel::Bytes> passed;
    for (const CudaArgument& argument : arguments)
      passed.push_back(checked(kernel, passed.size(), argument, device));

    cuda::Gpu& gpu = cuda::gpu(device.ordinal());
    std::unique_lock lock(mutex_);
    const cuda::GpuModule& module = kernel.load(gpu, shape.shared_bytes);
    lock.unlock();
    std::vector<Array> arrays(arguments.size());
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const Array& own = arguments[k].array_;
      if (arguments[k].kind_ >= CudaArgument::kNumber) continue;
      arrays[k] = arguments[k].kind_ == CudaArgument::kOut && own.device() != device
                      ? Array::zeros(own.shape(), own.dtype(), device)
                      : own.to(device);
      passed[k] = UserKernel::pointer(view_of(arrays[k]).data);
    }
    {
      const cuda::Turn turn(gpu.queue);
      UserKernel::launch(module, gpu.queue.stream(), shape, std::move(passed));
    }
    if (!contains(shape.grid, 0)) ++totals.launches;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (is_written(arguments[k]) && arguments[k].array_.device() != device)
        copy_into(view_of(arrays[k]), view_of(arguments[k].array_));
    }
  }

 private:
  static bool is_written(const CudaArgument& argument) {
    return argument.kind_ == CudaArgument::kOut || argument.kind_ == CudaArgument::kInOut;
  }

  static Device device_of(std::span<const CudaArgument> arguments) {
    for (const CudaArgument& argument : arguments) {
      if (argument.array_.device().is_gpu()) return argument.array_.device();
    }
    return Device::gpu(gpu_of(*current_settings()));
  }

  /// An array's bytes are left for later.
  UserKernel::Bytes checked(const UserKernel& kernel, std::size_t k, const CudaArgument& argument,
                            Device device) const {
    const View& view = view_of(argument.array_);
    if (argument.kind_ == CudaArgument::kNumber) return kernel.number(k, Scalar::load(view.data, view.dtype));
    if (argument.kind_ == CudaArgument::kStruct) {
      kernel.check_struct(k, argument.bytes_.size());
      return argument.bytes_;
    }
    kernel.check_pointer(k, view.dtype);
    const std::string which = fmt::format("argument {} of the kernel {}", k + 1, name_);
    if (argument.kind_ == CudaArgument::kOnDevice && !view.device.is_gpu())
      fail<TypeError>(
          "{} is on the host. Mark it with copy_in, copy_out or copy_in_out, or move it with `to`.", which);
    if (view.device.is_gpu() && view.device != device)
      fail<ValueError>("{} is on {}, but an earlier one is on {}.", which, to_string(view.device),
                       to_string(device));
    if (view.device.is_gpu() && !view.is_row_major())
      fail<ValueError>("{} is not row-major, and the kernel would not know its strides.", which);
    if (is_written(argument) && !ArrayAccess::state(argument.array_).writable)
      fail<ValueError>("{} is a view of const data.", which);
    return {};
  }

  UserKernel& kernel_for(int ordinal) const {
    const std::lock_guard lock(mutex_);
    if (const auto found = kernels_.find(ordinal); found != kernels_.end()) return found->second;
    return kernels_
        .try_emplace(ordinal, source_, name_, options_,
                     cuda::target(ordinal, current_settings()->gpu_arch).compute_capability,
                     *current_settings())
        .first->second;
  }

  std::string source_;
  std::string name_;
  std::vector<std::string> options_;
  mutable std::mutex mutex_;
  mutable std::map<int, UserKernel> kernels_;  // by GPU
};

CudaKernel::CudaKernel(std::string source, std::string name, std::vector<std::string> options)
    : compiled_(
          std::make_shared<detail::CompiledKernel>(std::move(source), std::move(name), std::move(options))) {}

void CudaKernel::launch(const LaunchShape& shape, std::span<const CudaArgument> arguments) const {
  compiled_->launch(shape, arguments);
}

}  // namespace symx
