// Kernels that are loaded on one GPU.
#pragma once

#include <array>

#include "runtime/cuda/nvrtc.hpp"
#include "runtime/cuda/replay.hpp"
#include "runtime/source_parts.hpp"
#include "symx/cuda_kernel.hpp"

namespace symx::cuda {

std::vector<NamedBinary> compile(const std::vector<SourcePart>& parts, int compute_capability,
                                 const Settings& settings);

class GpuModule final : public Module {
 public:
  /// The kernels are numbered in the order of their symbols.
  GpuModule(const std::vector<NamedBinary>& binaries, Queue& queue);
  GpuModule(const GpuModule&) = delete;
  GpuModule& operator=(const GpuModule&) = delete;
  ~GpuModule() override;

  KernelHandle kernel(int number) const { return kernels_[number]; }
  void launch(const Launch& launch, std::span<std::uint64_t> words, std::byte* scratch,
              const Settings& settings) const override;

  // These come within a Turn.
  void launch_on(Stream stream, const Launch& launch, std::span<const std::uint64_t> words) const;
  /// The grid and the block have three extents.
  void launch_on(Stream stream, int number, const LaunchShape& shape, void** arguments) const;
  template <class... A>
  void launch_on(Stream stream, int number, std::int64_t blocks, int threads, A... arguments) const {
    std::array<void*, sizeof...(A)> pointers{static_cast<void*>(&arguments)...};
    launch_on(stream, number, {{blocks, 1, 1}, {threads, 1, 1}}, pointers.data());
  }

 private:
  Queue& queue_;
  std::vector<LoadedModule> modules_;
  std::vector<KernelHandle> kernels_;
};

}  // namespace symx::cuda
