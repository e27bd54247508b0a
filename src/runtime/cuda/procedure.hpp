// Library calls on a GPU.
#pragma once

#include "runtime/cuda/cublas.hpp"
#include "runtime/cuda/module.hpp"
#include "runtime/kernel_cache.hpp"

namespace symx::cuda {

/// What the calls on one GPU share. It is never destroyed.
struct Gpu {
  /// Compiles the source as generated code is.
  std::shared_ptr<const GpuModule> load(const std::vector<SourcePart>& parts, const Settings& settings);
  std::shared_ptr<const GpuModule> load(std::string source, std::vector<std::string> names,
                                        const Settings& settings) {
    return load({{std::move(source), std::move(names)}}, settings);
  }
  const GpuModule& strided_copier(const Settings& settings);

  Backend& backend;
  Queue& queue;
  int compute_capability;
  ModuleCache modules{};
  Cublas cublas{};
  std::mutex copier_mutex{};
  std::shared_ptr<const GpuModule> copier{};
};

/// Starts it at its first use.
Gpu& gpu(int ordinal);

class GpuProcedure : public Procedure {
 public:
  GpuProcedure(Gpu& device, const RoutineCall& call) : gpu_(device), call_(call) {}

  void run(Addresses addresses, std::byte* scratch, const Settings& /*settings*/) const final {
    const Turn turn(gpu_.queue);
    submit(gpu_.queue.stream(), addresses, scratch);
  }
  /// Within a Turn. The stream is the queue's, unless this can be replayed.
  virtual void submit(Stream stream, Addresses addresses, std::byte* scratch) const = 0;

 protected:
  Gpu& gpu_;
  const RoutineCall& call_;
};

// The context is current in these.
std::unique_ptr<Procedure> prepare_solver(Gpu& gpu, const RoutineCall& call, const Settings& settings);
std::unique_ptr<Procedure> prepare_fft(Gpu& gpu, const RoutineCall& call);
std::unique_ptr<Procedure> prepare_sort(Gpu& gpu, const RoutineCall& call, const Settings& settings);
std::unique_ptr<Procedure> prepare_user_op(Gpu& gpu, const RoutineCall& call, const Settings& settings);

void copy_strided(Gpu& gpu, const View& from, const View& to);

// These need no GPU.
std::string strided_copy_source();
std::string sort_source(DType dtype);
std::string batch_source();
std::string lu_source(DType dtype);
void check_user_op(const RoutineCall& call, int compute_capability, const Settings& settings);

}  // namespace symx::cuda
