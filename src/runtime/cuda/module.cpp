// Kernels that are loaded on one GPU.
#include "runtime/cuda/module.hpp"

#include "core/support.hpp"

namespace symx::cuda {

std::vector<NamedBinary> compile(const std::vector<SourcePart>& parts, int compute_capability,
                                 const Settings& settings) {
  return compile_each(parts, [&](const SourcePart& part) {
    return NamedBinary{compile(part.source, compute_capability, settings), part.names};
  });
}

GpuModule::GpuModule(const std::vector<NamedBinary>& binaries, Queue& queue) : queue_(queue) {
  const std::lock_guard lock(queue_.loading_mutex());
  const ContextScope scope(queue_.context());
  for (const auto& [binary, symbols] : binaries) {
    driver().check(driver().load_module(&modules_.emplace_back(), binary.data()),
                   "load kernels; is the driver older than the CUDA Toolkit?");
    for (const std::string& symbol : symbols)
      driver().check(driver().find_kernel(&kernels_.emplace_back(), modules_.back(), symbol.c_str()),
                     "load a kernel");
  }
}

GpuModule::~GpuModule() {
  const ContextScope scope(queue_.context());
  if (queue_.drain() != 0) return;
  for (LoadedModule module : modules_) driver().unload_module(module);
}

void GpuModule::launch(const Launch& launch, std::span<std::uint64_t> words, std::byte* /*scratch*/,
                       const Settings& /*settings*/) const {
  const Turn turn(queue_);
  launch_on(queue_.stream(), launch, words);
}

void GpuModule::launch_on(Stream stream, const Launch& launch, std::span<const std::uint64_t> words) const {
  SmallBuffer<void*> pointers(words.size());
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<std::uint64_t*>(&words[i]);
  static constexpr EarlyStart kEarlyStart;
  const LaunchConfiguration configuration{{static_cast<unsigned>(launch.tasks), 1, 1},
                                          {static_cast<unsigned>(launch.threads_per_block), 1, 1},
                                          static_cast<unsigned>(launch.shared_bytes),
                                          stream,
                                          &kEarlyStart,
                                          launch.overlaps ? 1U : 0U};
  driver().check(driver().launch_with(&configuration, kernels_[launch.kernel], pointers.data(), nullptr),
                 "launch a kernel");
}

void GpuModule::launch_on(Stream stream, int number, const LaunchShape& shape, void** arguments) const {
  const auto& [grid, block, shared_bytes] = shape;
  driver().check(driver().launch(kernels_[number], grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                 shared_bytes, stream, arguments, nullptr),
                 "launch a kernel");
}

}  // namespace symx::cuda
