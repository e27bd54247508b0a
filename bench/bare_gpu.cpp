// Loads the CUDA driver at run time, so that the benchmarks build without the Toolkit.
#include "bare_gpu.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness.hpp"

namespace bench {
namespace {

using Handle = void*;
using DevicePointer = std::uint64_t;

constexpr unsigned kNonBlockingStream = 1;
constexpr const char* kEmptyKernelPtx = R"(
.version 6.0
.target sm_52
.address_size 64
.visible .entry empty() { ret; }
)";

void* find_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr)
    throw std::runtime_error("cannot load libcuda.so.1: is an NVIDIA driver installed?");
  void* const symbol = dlsym(library, name);
  if (symbol == nullptr) throw std::runtime_error(std::string("the CUDA driver has no ") + name);
  return symbol;
}

/// A driver function that takes these parameters and returns a status.
template <class... Parameters>
class Entry {
 public:
  explicit Entry(const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Parameters...)>(find_symbol(name))) {}

  int status(Parameters... arguments) const { return function_(arguments...); }
  void operator()(Parameters... arguments) const {
    if (const int error = status(arguments...)) {
      throw std::runtime_error(std::string(name_) + " failed with CUDA error " + std::to_string(error));
    }
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

}  // namespace

struct BareGpu::Driver {
  Entry<unsigned> init{"cuInit"};
  Entry<int*, int> get_device{"cuDeviceGet"};
  Entry<Handle*, int> retain_context{"cuDevicePrimaryCtxRetain"};
  Entry<int> release_context{"cuDevicePrimaryCtxRelease_v2"};
  Entry<Handle> push_context{"cuCtxPushCurrent_v2"};
  Entry<Handle*> pop_context{"cuCtxPopCurrent_v2"};
  Entry<> wait_for_context{"cuCtxSynchronize"};
  Entry<Handle*, const void*> load_module{"cuModuleLoadData"};
  Entry<Handle> unload_module{"cuModuleUnload"};
  Entry<Handle*, Handle, const char*> get_kernel{"cuModuleGetFunction"};
  Entry<Handle*, unsigned> create_stream{"cuStreamCreate"};
  Entry<Handle> destroy_stream{"cuStreamDestroy_v2"};
  Entry<Handle> wait_for_stream{"cuStreamSynchronize"};
  Entry<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**>
      launch{"cuLaunchKernel"};
  Entry<DevicePointer*, std::size_t> allocate{"cuMemAlloc_v2"};
  Entry<DevicePointer> free{"cuMemFree_v2"};
  Entry<DevicePointer, const void*, std::size_t> upload{"cuMemcpyHtoD_v2"};
  Entry<void*, DevicePointer, std::size_t> download{"cuMemcpyDtoH_v2"};
  Entry<DevicePointer, DevicePointer, std::size_t, Handle> copy{"cuMemcpyDtoDAsync_v2"};
};

BareGpu::BareGpu(int ordinal) : driver_(std::make_unique<Driver>()) {
  Handle context = nullptr;
  driver_->init(0);
  driver_->get_device(&device_, ordinal);
  driver_->retain_context(&context, device_);
  driver_->push_context(context);
  driver_->load_module(&module_, kEmptyKernelPtx);
  driver_->get_kernel(&kernel_, module_, "empty");
  driver_->create_stream(&stream_, kNonBlockingStream);
}

BareGpu::~BareGpu() {
  Handle context = nullptr;
  driver_->destroy_stream.status(stream_);
  driver_->unload_module.status(module_);
  driver_->pop_context.status(&context);
  driver_->release_context.status(device_);
}

void BareGpu::launch_empty_kernel() const {
  driver_->launch(kernel_, 1, 1, 1, 1, 1, 1, 0, stream_, nullptr, nullptr);
}

double BareGpu::copy_bytes_per_second(std::span<const std::byte> content) const {
  DevicePointer source = 0, destination = 0;
  driver_->allocate(&source, content.size());
  driver_->allocate(&destination, content.size());
  driver_->upload(source, content.data(), content.size());
  driver_->wait_for_context();

  const auto copy = [&] { driver_->copy(destination, source, content.size(), stream_); };
  std::vector<double> times(9);
  for (double& time : times) time = mean_seconds(100, copy, [&] { wait(); });
  driver_->free(source);
  driver_->free(destination);
  return 2 * static_cast<double>(content.size()) / median(times);
}

TransferRates BareGpu::round_trip(std::span<const std::byte> content, std::span<std::byte> returned) const {
  DevicePointer block = 0;
  driver_->allocate(&block, content.size());
  const double upload = transfer_bytes_per_second(content.size(), [&] {
    driver_->upload(block, content.data(), content.size());
    driver_->wait_for_context();  // the copy returns once pageable memory is staged
  });
  const double download = transfer_bytes_per_second(
      content.size(), [&] { driver_->download(returned.data(), block, content.size()); });
  driver_->free(block);
  return {.upload = upload, .download = download};
}

void BareGpu::wait() const { driver_->wait_for_stream(stream_); }

}  // namespace bench
