// The user's own operation on a GPU: its kernel, or else its host function on copies.
#include "core/support.hpp"
#include "graph/ir/user_code.hpp"
#include "runtime/cuda/user_kernel.hpp"

namespace symx::cuda {
namespace {

/// A kernel, with all of its arguments but the addresses.
struct CheckedLaunch {
  CheckedLaunch(const RoutineCall& call, int compute_capability, const Settings& settings)
      : kernel(call.spec->op->source, call.spec->op->kernel, {}, compute_capability, settings),
        arguments(call.cores.size()) {
    const auto number = [&](std::size_t k) { return call.numbers[k].as<std::int64_t>(); };
    shape = kernel.checked({{number(0), number(1), number(2)}, {number(3), number(4), number(5)}, number(6)});
    kernel.check_count(call.cores.size() + call.numbers.size() - kLaunchNumbers);
    for (std::size_t k = 0; k < call.cores.size(); ++k) kernel.check_pointer(k, call.cores[k].dtype);
    for (const Scalar& own : std::span(call.numbers).subspan(kLaunchNumbers))
      arguments.push_back(kernel.number(arguments.size(), own));
  }

  UserKernel kernel;
  LaunchShape shape;
  std::vector<UserKernel::Bytes> arguments;
};

class ByKernel final : public GpuProcedure {
 public:
  ByKernel(Gpu& gpu, const RoutineCall& call, const Settings& settings)
      : GpuProcedure(gpu, call),
        launch_(call, gpu.compute_capability, settings),
        module_(launch_.kernel.load(gpu, launch_.shape.shared_bytes)) {}

  bool can_be_replayed() const override { return call_.count == 1; }

  void submit(Stream stream, Addresses addresses, std::byte* /*scratch*/) const override {
    std::vector<UserKernel::Bytes> arguments = launch_.arguments;
    for (std::int64_t number = 0; number < call_.count; ++number) {
      const BatchEntry entry(call_, addresses, number);
      for (std::size_t k = 0; k < addresses.size(); ++k) arguments[k] = UserKernel::pointer(entry.array(k));
      UserKernel::launch(module_, stream, launch_.shape, arguments);
    }
  }

 private:
  CheckedLaunch launch_;
  const GpuModule& module_;
};

/// It holds no Turn, so the user's function may wait for other threads that use the GPU.
class OnHost final : public Procedure {
 public:
  OnHost(Gpu& gpu, const RoutineCall& call) : gpu_(gpu), call_(call) {}

  void run(Addresses addresses, std::byte* /*scratch*/, const Settings& /*settings*/) const override {
    const auto bytes_of = [&](std::size_t k) {
      return call_.cores[k].bytes() * (call_.cores[k].is_shared ? 1 : call_.count);
    };
    std::vector<Storage> copies;
    for (std::size_t k = 0; k < addresses.size(); ++k) {
      copies.emplace_back(host_memory(), bytes_of(k));
      if (k < call_.array_count() && bytes_of(k) > 0)
        gpu_.backend.download(copies[k].data(), addresses[k], bytes_of(k));
    }
    run_on_host(call_, collect(copies, [](const Storage& copy) { return copy.data(); }), 1);
    for (std::size_t k = call_.array_count(); k < addresses.size(); ++k) {
      if (bytes_of(k) > 0) gpu_.backend.upload(addresses[k], copies[k].data(), bytes_of(k));
    }
  }

 private:
  Gpu& gpu_;
  const RoutineCall& call_;
};

}  // namespace

void check_user_op(const RoutineCall& call, int compute_capability, const Settings& settings) {
  if (!call.spec->op->source.empty()) static_cast<void>(CheckedLaunch(call, compute_capability, settings));
}

std::unique_ptr<Procedure> prepare_user_op(Gpu& gpu, const RoutineCall& call, const Settings& settings) {
  if (call.spec->op->source.empty()) return std::make_unique<OnHost>(gpu, call);
  return std::make_unique<ByKernel>(gpu, call, settings);
}

}  // namespace symx::cuda
