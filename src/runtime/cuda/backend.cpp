// GPUs as devices. Each has one stream, so a freed block can be reused at once: its next user runs after its
// last.
#include "runtime/cuda/backend.hpp"

#include <array>
#include <atomic>

#include "core/counters.hpp"
#include "core/error.hpp"
#include "core/support.hpp"

#include "runtime/cuda/dry_run.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/cuda/pinned.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {

constexpr int kMostGpus = 64;
constexpr Target kH100{.is_gpu = true,
                       .multiprocessors = 132,
                       .compute_capability = 90,
                       .resident_threads = 2048,
                       .shared_bytes = 227 << 10,
                       .overlaps_launches = true};
constexpr int kFirstDriverToRecordOverlaps = 12030;

int handle_of(int ordinal) {
  int count = 0;
  driver().check(driver().device_count(&count), "count the GPUs");
  if (ordinal >= std::min(count, kMostGpus))
    fail<DeviceError>("there is no gpu{}: the driver finds {}, numbered from 0.", ordinal, count);
  int handle = 0;
  driver().check(driver().device(&handle, ordinal), "find the GPU");
  return handle;
}

int attribute_of(int ordinal, DeviceAttribute attribute) {
  int value = 0;
  driver().check(driver().attribute(&value, attribute, handle_of(ordinal)), "read the GPU's properties");
  return value;
}

int capability_of(int ordinal) {
  return 10 * attribute_of(ordinal, kCapabilityMajor) + attribute_of(ordinal, kCapabilityMinor);
}

struct OpenQueue : Queue {
  explicit OpenQueue(int handle) {
    driver().check(driver().retain_primary_context(&context, handle), "open the GPU");
    const ContextScope scope(context);
    driver().check(driver().create_stream(&stream, 0), "open the GPU");
    driver().check(driver().create_stream(&recorder, kNonBlockingStream), "open the GPU");
  }
};

class GpuMemory final : public MemoryPool {
 public:
  GpuMemory(int ordinal, const Queue& queue)
      : MemoryPool(Device::gpu(ordinal), 0, capacity(ordinal) / 4), queue_(queue) {}

 private:
  static std::int64_t capacity(int ordinal) {
    std::size_t bytes = 0;
    driver().check(driver().total_memory(&bytes, handle_of(ordinal)), "read the GPU's memory size");
    return static_cast<std::int64_t>(bytes);
  }

  std::byte* obtain(std::int64_t bytes) override {
    const ContextScope scope(queue_.context);
    std::byte* block = nullptr;
    const Status status = driver().allocate(&block, bytes);
    if (status == kOutOfMemory) return nullptr;
    driver().check(status, "allocate GPU memory");
    return block;
  }

  // Errors are ignored: at the end of a process the driver may be gone.
  void surrender(std::byte* block) noexcept override {
    const ContextScope scope(queue_.context);
    driver().wait(queue_.stream);
    driver().free(block);
  }

  const Queue& queue_;
};

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(int ordinal)
      : queue_(handle_of(ordinal)),
        memory_(ordinal, queue_),
        mapped_(ordinal, queue_),
        pinned_(queue_),
        courier_(queue_),
        gpu_{*this, queue_, capability_of(ordinal)} {}

  Gpu& gpu() { return gpu_; }

  MemoryPool& memory() override { return memory_; }
  MemoryPool* mapped_memory() override { return &mapped_; }
  MemoryPool& pinned_memory() override { return pinned_; }

  std::shared_ptr<const Module> load(const Program& program, const Settings& settings) override {
    std::shared_ptr<const GpuModule> module = gpu_.load(split_source(program), settings);
    const ContextScope scope(queue_.context);
    for (int number = 0; number < std::ssize(program.shared_bytes); ++number) {
      if (const int bytes = program.shared_bytes[number]; bytes > 0)
        driver().check(driver().set_kernel_attribute(module->kernel(number), kMostDynamicSharedBytes, bytes),
                       "give a kernel its shared memory");
    }
    return module;
  }

  std::unique_ptr<Procedure> prepare(const RoutineCall& call, const Settings& settings) override {
    const ContextScope scope(queue_.context);
    if (call.kind() <= RoutineSpec::kSvd) return prepare_solver(gpu_, call, settings);
    if (call.kind() <= RoutineSpec::kIrfft) return prepare_fft(gpu_, call);
    return (call.kind() == RoutineSpec::kArgsort ? prepare_sort : prepare_user_op)(gpu_, call, settings);
  }

  std::unique_ptr<Replayer> make_replayer(const Module* module) override {
    const auto* own = static_cast<const GpuModule*>(module);
    const auto submit = [this, own](const DeviceCall& any, Stream stream, const Settings& settings) {
      std::visit(Overloaded{[&](const KernelCall& call) { own->launch_on(stream, *call.launch, call.words); },
                            [&](const GemmCall& call) {
                              gpu_.cublas.run(stream, *call.gemm, call.operands, settings.math);
                            },
                            [&](const ProcedureCall& call) {
                              static_cast<const GpuProcedure*>(call.procedure)
                                  ->submit(stream, call.addresses, call.scratch);
                            },
                            [&](const CopyCall& call) { copy_on(stream, call); }},
                 any);
    };
    return make_graph_replayer(
        {queue_, [own](const Launch& launch) { return own->kernel(launch.kernel); }, submit});
  }

  std::int64_t scratch_bytes(const Launch& /*launch*/, const Settings& /*settings*/) const override {
    return 0;
  }

  void prepare_blas() override {
    const ContextScope scope(queue_.context);
    gpu_.cublas.prepare();
  }

  void gemm(const Gemm& gemm, const GemmOperands& operands, const Settings& settings) override {
    const ContextScope scope(queue_.context);
    gpu_.cublas.run(queue_.stream, gemm, operands, settings.math);
  }

  void copy(std::byte* to, const std::byte* from, std::int64_t bytes) override {
    const ContextScope scope(queue_.context);
    copy_on(queue_.stream, {to, from, bytes});
  }

  void upload(std::byte* to, const std::byte* from_host, std::int64_t bytes) override {
    const ContextScope scope(queue_.context);
    courier_.upload(to, from_host, bytes);
    totals.bytes_to_device += bytes;
  }

  void download(std::byte* to_host, const std::byte* from, std::int64_t bytes) override {
    read_status(to_host, from, bytes);
    totals.bytes_to_host += bytes;
  }

  void read_status(std::byte* to_host, const std::byte* from, std::int64_t bytes) override {
    const ContextScope scope(queue_.context);
    courier_.download(to_host, from, bytes);
  }

  void clear(std::byte* to, std::int64_t bytes) override {
    const ContextScope scope(queue_.context);
    copy_on(queue_.stream, {to, nullptr, bytes});
  }

  void wait() override {
    const ContextScope scope(queue_.context);
    driver().check(driver().wait(queue_.stream), "finish the GPU's work");
  }

 private:
  static void copy_on(Stream stream, const CopyCall& call) {
    if (call.from == nullptr)
      return driver().check(driver().fill(call.to, 0, call.bytes, stream), "clear GPU memory");
    driver().check(driver().copy(call.to, call.from, call.bytes, stream), "copy GPU memory");
  }

  OpenQueue queue_;
  GpuMemory memory_;
  MappedMemory mapped_;
  PinnedMemory pinned_;
  Courier courier_;
  Gpu gpu_;
};

// Never destroyed, like everything that users' static objects may still need.
constinit std::array<std::atomic<GpuBackend*>, kMostGpus> started{};
constinit std::mutex starting;

}  // namespace

int device_count() noexcept {
  static const int kCount = [] {
    try {
      int count = 0;
      return driver().device_count(&count) == 0 ? count : 0;
    } catch (const Error&) {
      return 0;
    }
  }();
  return kCount;
}

Backend& backend(int ordinal) {
  if (GpuBackend* running = ordinal < kMostGpus ? started[ordinal].load() : nullptr) return *running;
  handle_of(ordinal);
  const std::lock_guard lock(starting);
  if (started[ordinal] == nullptr) started[ordinal] = new GpuBackend(ordinal);
  return *started[ordinal];
}

Gpu& gpu(int ordinal) { return static_cast<GpuBackend&>(backend(ordinal)).gpu(); }

std::shared_ptr<const GpuModule> Gpu::load(const std::vector<SourcePart>& parts, const Settings& settings) {
  std::string key;
  for (const SourcePart& part : parts) key += cache_key({part.source});
  return std::static_pointer_cast<const GpuModule>(modules.find_or_load(
      key, [&] { return std::make_shared<GpuModule>(compile(parts, compute_capability, settings), queue); }));
}

Target target(int ordinal) {
  if (const Target* card = PretendedCard::current()) return *card;
  if (ordinal >= device_count()) return kH100;
  int version = 0;
  driver().check(driver().version(&version), "read the driver's version");
  return {.is_gpu = true,
          .multiprocessors = attribute_of(ordinal, kMultiprocessors),
          .compute_capability = capability_of(ordinal),
          .resident_threads = attribute_of(ordinal, kResidentThreads),
          .shared_bytes = attribute_of(ordinal, kMostSharedBytes),
          .overlaps_launches = capability_of(ordinal) >= 90 && version >= kFirstDriverToRecordOverlaps};
}

void wait_for_all() {
  for (GpuBackend* gpu : started) {
    if (gpu != nullptr) gpu->wait();
  }
}

}  // namespace symx::cuda
