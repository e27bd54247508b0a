// The part of CUDA's driver interface that symx uses. It is declared here, from the driver's stable binary
// interface, so that a build without the CUDA Toolkit runs on GPUs too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/cuda/library.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace symx::cuda {

using Status = int;
using Context = struct OpaqueContext*;
using Stream = CUstream_st*;
using LoadedModule = struct OpaqueModule*;
using KernelHandle = struct OpaqueFunction*;

using Event = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using ExecutableGraph = struct OpaqueExecutableGraph*;

/// CUDA_KERNEL_NODE_PARAMS, in its first version.
struct KernelNodeParameters {
  KernelHandle kernel;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

/// The CUlaunchAttribute that lets a kernel start before the one ahead of it has ended.
struct EarlyStart {
  int id = 6;
  alignas(8) std::array<int, 16> value{1};
};

/// CUlaunchConfig.
struct LaunchConfiguration {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Stream stream;
  const EarlyStart* attributes;
  unsigned attribute_count;
};

inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr int kRelaxedCapture = 2;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNotInitialized = 3;
enum DeviceAttribute : int {
  kMultiprocessors = 16,
  kCacheBytes = 38,
  kResidentThreads = 39,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kReachesPageableMemory = 88,
  kMostSharedBytes = 97
};
inline constexpr unsigned kPortableAndMapped = 3;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr int kPointerMemoryType = 2;
inline constexpr int kPointerIsManaged = 8;
inline constexpr int kPointerDevice = 9;
inline constexpr unsigned kDeviceMemory = 2;
inline constexpr int kMostDynamicSharedBytes = 8;

/// A device address is a 64-bit integer to the driver, and is passed just as a pointer is.
struct Driver {
  Driver();

  Library library{kDriver};
  Status (*init)(unsigned) = library["cuInit"];
  Status (*error_string)(Status, const char**) = library["cuGetErrorString"];
  Status (*version)(int*) = library["cuDriverGetVersion"];
  Status (*device_count)(int*) = library["cuDeviceGetCount"];
  Status (*device)(int*, int) = library["cuDeviceGet"];
  Status (*attribute)(int*, int, int) = library["cuDeviceGetAttribute"];
  Status (*name)(char*, int, int) = library["cuDeviceGetName"];
  Status (*uuid)(std::byte*, int) = library["cuDeviceGetUuid_v2"];
  Status (*total_memory)(std::size_t*, int) = library["cuDeviceTotalMem_v2"];
  Status (*retain_primary_context)(Context*, int) = library["cuDevicePrimaryCtxRetain"];
  Status (*current_context)(Context*) = library["cuCtxGetCurrent"];
  Status (*current_device)(int*) = library["cuCtxGetDevice"];
  Status (*push_context)(Context) = library["cuCtxPushCurrent_v2"];
  Status (*pop_context)(Context*) = library["cuCtxPopCurrent_v2"];
  Status (*create_stream)(Stream*, unsigned) = library["cuStreamCreate"];
  Status (*context_of_stream)(Stream, Context*) = library["cuStreamGetCtx"];
  Status (*is_capturing)(Stream, int*) = library["cuStreamIsCapturing"];
  Status (*follow_event)(Stream, Event, unsigned) = library["cuStreamWaitEvent"];
  Status (*wait)(Stream) = library["cuStreamSynchronize"];
  Status (*allocate)(std::byte**, std::size_t) = library["cuMemAlloc_v2"];
  Status (*free)(std::byte*) = library["cuMemFree_v2"];
  Status (*allocate_pinned)(std::byte**, std::size_t, unsigned) = library["cuMemHostAlloc"];
  Status (*free_pinned)(std::byte*) = library["cuMemFreeHost"];
  Status (*create_event)(Event*, unsigned) = library["cuEventCreate"];
  Status (*destroy_event)(Event) = library["cuEventDestroy_v2"];
  Status (*time_between)(float*, Event, Event) = library["cuEventElapsedTime"];
  Status (*record_event)(Event, Stream) = library["cuEventRecord"];
  Status (*wait_for_event)(Event) = library["cuEventSynchronize"];
  Status (*pointer_attributes)(unsigned, const int*, void**, const void*) = library["cuPointerGetAttributes"];
  Status (*upload)(std::byte*, const void*, std::size_t, Stream) = library["cuMemcpyHtoDAsync_v2"];
  Status (*download)(void*, const std::byte*, std::size_t, Stream) = library["cuMemcpyDtoHAsync_v2"];
  Status (*copy)(std::byte*, const std::byte*, std::size_t, Stream) = library["cuMemcpyDtoDAsync_v2"];
  Status (*fill)(std::byte*, unsigned char, std::size_t, Stream) = library["cuMemsetD8Async"];
  Status (*load_module)(LoadedModule*, const void*) = library["cuModuleLoadData"];
  Status (*unload_module)(LoadedModule) = library["cuModuleUnload"];
  Status (*find_kernel)(KernelHandle*, LoadedModule, const char*) = library["cuModuleGetFunction"];
  Status (*set_kernel_attribute)(KernelHandle, int, int) = library["cuFuncSetAttribute"];
  Status (*launch)(KernelHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
                   void**, void**) = library["cuLaunchKernel"];
  Status (*launch_with)(const LaunchConfiguration*, KernelHandle, void**,
                        void**) = library["cuLaunchKernelEx"];

  Status (*begin_capture)(Stream, int) = library["cuStreamBeginCapture_v2"];
  Status (*capture_info)(Stream, int*, std::uint64_t*, GraphHandle*, const GraphNode**,
                         std::size_t*) = library["cuStreamGetCaptureInfo_v2"];
  Status (*end_capture)(Stream, GraphHandle*) = library["cuStreamEndCapture"];
  Status (*instantiate)(ExecutableGraph*, GraphHandle,
                        unsigned long long) = library["cuGraphInstantiateWithFlags"];
  Status (*set_kernel_node)(ExecutableGraph, GraphNode,
                            const KernelNodeParameters*) = library["cuGraphExecKernelNodeSetParams"];
  Status (*launch_graph)(ExecutableGraph, Stream) = library["cuGraphLaunch"];
  Status (*destroy_graph)(GraphHandle) = library["cuGraphDestroy"];
  Status (*destroy_executable)(ExecutableGraph) = library["cuGraphExecDestroy"];

  /// Throws a DeviceError that says what was being done.
  void check(Status status, const char* doing) const {
    if (status != 0) report(status, doing);
  }

 private:
  [[noreturn]] void report(Status status, const char* doing) const;
};

/// A DeviceError if there is no driver, or it finds no GPU.
const Driver& driver();

/// Whether the driver was started before a fork that made this process. CUDA does not survive that.
bool is_lost_to_fork();
void refuse_in_forked_child();

inline constexpr int kMostGpus = 64;
/// A DeviceError if there is no such GPU.
int handle_of(int ordinal);
int attribute_of(int ordinal, DeviceAttribute attribute);
int capability_of(int ordinal);

/// Makes a context current, and leaves the thread's own as it was found.
class ContextScope {
 public:
  explicit ContextScope(Context context) noexcept;
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_ = false;
};

}  // namespace symx::cuda
