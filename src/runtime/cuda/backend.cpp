// GPUs as devices.
#include "runtime/cuda/backend.hpp"

#include <array>
#include <atomic>

#include "core/counters.hpp"
#include "core/error.hpp"
#include "core/support.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/cuda/pinned.hpp"
#include "runtime/cuda/procedure.hpp"
#include "runtime/profile/recorder.hpp"

namespace symx::cuda {
namespace {

class GpuMemory final : public MemoryPool {
 public:
  GpuMemory(int ordinal, Queue& queue)
      : MemoryPool(Device::gpu(ordinal), 0, capacity(ordinal) / 4), queue_(queue) {}

 private:
  static std::int64_t capacity(int ordinal) {
    std::size_t bytes = 0;
    driver().check(driver().total_memory(&bytes, handle_of(ordinal)), "read the GPU's memory size");
    return static_cast<std::int64_t>(bytes);
  }

  std::byte* obtain(std::int64_t bytes) override {
    const ContextScope scope(queue_.context());
    std::byte* block = nullptr;
    const Status status = driver().allocate(&block, bytes);
    if (status == kOutOfMemory) return nullptr;
    driver().check(status, "allocate GPU memory");
    return block;
  }

  void surrender(std::byte* block) noexcept override {
    const ContextScope scope(queue_.context());
    if (queue_.drain() == 0) driver().free(block);
  }

  Queue& queue_;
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

  void check_target(const Settings& settings) const override {
    if (settings.gpu_arch > 0 && settings.gpu_arch != gpu_.compute_capability)
      fail<ValueError>("gpu_arch names sm_{}, but {} is sm_{}.", settings.gpu_arch,
                       to_string(memory_.device()), gpu_.compute_capability);
  }

  std::shared_ptr<const Module> load(const Program& program, const Settings& settings) override {
    std::shared_ptr<const GpuModule> module = gpu_.load(split_source(program), settings);
    const ContextScope scope(queue_.context());
    for (int number = 0; number < std::ssize(program.shared_bytes); ++number) {
      if (const int bytes = program.shared_bytes[number]; bytes > 0)
        driver().check(driver().set_kernel_attribute(module->kernel(number), kMostDynamicSharedBytes, bytes),
                       "give a kernel its shared memory");
    }
    return module;
  }

  std::unique_ptr<Procedure> prepare(const RoutineCall& call, const Settings& settings) override {
    const ContextScope scope(queue_.context());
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
    const ContextScope scope(queue_.context());
    gpu_.cublas.prepare();
  }

  void gemm(const Gemm& gemm, const GemmOperands& operands, const Settings& settings) override {
    const Turn turn(queue_);
    gpu_.cublas.run(queue_.stream(), gemm, operands, settings.math);
  }

  void copy(std::byte* to, const std::byte* from, std::int64_t bytes) override {
    const Turn turn(queue_);
    copy_on(queue_.stream(), {to, from, bytes});
  }

  void prepare_strided_copies(const Settings& settings) override { gpu_.strided_copier(settings); }
  void copy_strided(const View& from, const View& to) override { cuda::copy_strided(gpu_, from, to); }

  void upload(std::byte* to, const std::byte* from_host, std::int64_t bytes) override {
    const Turn turn(queue_);
    const Stopwatch watch(Activity::transfer, "to the GPU", {}, bytes);
    courier_.upload(to, from_host, bytes);
    if (watch.is_running()) wait();
    totals.bytes_to_device += bytes;
  }

  void download(std::byte* to_host, const std::byte* from, std::int64_t bytes) override {
    const Stopwatch watch(Activity::transfer, "to the host", {}, bytes);
    read_status(to_host, from, bytes);
    totals.bytes_to_host += bytes;
  }

  void read_status(std::byte* to_host, const std::byte* from, std::int64_t bytes) override {
    const Turn turn(queue_);
    courier_.download(to_host, from, bytes);
  }

  void clear(std::byte* to, std::int64_t bytes) override {
    const Turn turn(queue_);
    copy_on(queue_.stream(), {to, nullptr, bytes});
  }

  void poison(std::byte* to, std::int64_t bytes) override {
    const Turn turn(queue_);
    driver().check(driver().fill(to, 0xFF, bytes, queue_.stream()), "fill GPU memory");
  }

  void wait() override { driver().check(queue_.drain(), "finish the GPU's work"); }

  std::optional<double> time(const std::function<void()>& submit) override {
    const ContextScope scope(queue_.context());
    const auto start = mark_time();
    submit();
    const auto end = mark_time();
    float milliseconds = 0;
    driver().check(driver().wait_for_event(end.get()), "finish the GPU's work");
    driver().check(driver().time_between(&milliseconds, start.get(), end.get()), "read the GPU's clock");
    return milliseconds / 1e3;
  }

 private:
  std::unique_ptr<OpaqueEvent, Status (*)(Event)> mark_time() {
    const Turn turn(queue_);
    Event event = nullptr;
    driver().check(driver().create_event(&event, 0), "read the GPU's clock");
    std::unique_ptr<OpaqueEvent, Status (*)(Event)> owner(event, driver().destroy_event);
    driver().check(driver().record_event(event, queue_.stream()), "read the GPU's clock");
    return owner;
  }

  static void copy_on(Stream stream, const CopyCall& call) {
    if (call.from == nullptr)
      return driver().check(driver().fill(call.to, 0, call.bytes, stream), "clear GPU memory");
    driver().check(driver().copy(call.to, call.from, call.bytes, stream), "copy GPU memory");
  }

  Queue queue_;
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
  const ForkDelay delay;
  static const int kCount = [] {
    try {
      int count = 0;
      return driver().device_count(&count) == 0 ? count : 0;
    } catch (const Error&) {
      return 0;
    }
  }();
  return is_lost_to_fork() ? 0 : kCount;
}

Backend& backend(int ordinal) {
  refuse_in_forked_child();
  if (GpuBackend* running = ordinal < kMostGpus ? started[ordinal].load() : nullptr) return *running;
  const ForkDelay delay;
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

void drain(int ordinal) noexcept {
  if (GpuBackend* running = ordinal < kMostGpus ? started[ordinal].load() : nullptr)
    running->gpu().queue.drain();
}

void wait_for_all() {
  if (is_lost_to_fork()) return;
  for (GpuBackend* gpu : started) {
    if (gpu != nullptr) gpu->wait();
  }
}

}  // namespace symx::cuda
