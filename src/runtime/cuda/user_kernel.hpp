// The user's CUDA kernel, compiled, with what its parameters are.
#pragma once

#include "runtime/cuda/nvrtc.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {

/// Nothing but `load` needs a GPU.
class UserKernel {
 public:
  /// One argument, as the kernel will read it.
  using Bytes = std::vector<std::byte>;

  UserKernel(const std::string& source, std::string name, const std::vector<std::string>& options,
             int compute_capability, const Settings& settings);

  // These throw a TypeError if the arguments do not fit the parameters. They count from 0.
  void check_count(std::size_t count) const;
  void check_pointer(std::size_t k, DType elements) const;
  Bytes number(std::size_t k, const Scalar& value) const;
  void check_struct(std::size_t k, std::size_t bytes) const;
  /// With three extents to the grid and the block. A ValueError if no GPU takes it.
  LaunchShape checked(LaunchShape shape) const;

  /// Before a launch with so much shared memory. Only one thread may be in this at a time.
  const GpuModule& load(const Gpu& gpu, std::int64_t shared_bytes);

  static Bytes pointer(const std::byte* address);
  /// The context is current.
  static void launch(const GpuModule& module, Stream stream, const LaunchShape& shape,
                     std::vector<Bytes> arguments);

 private:
  struct Parameter {
    enum Kind : std::uint8_t { kOther, kInteger, kUnsigned, kFloating };
    Kind kind;  // of what it points to, if it is a pointer
    bool is_pointer;
    int bytes;

    DType dtype() const;
  };

  [[noreturn]] void refuse(std::size_t k, std::string_view given) const;

  std::string name_;
  NamedBinary compiled_;
  std::vector<Parameter> parameters_;
  std::unique_ptr<GpuModule> module_;
  std::int64_t allowed_shared_bytes_ = 0;
};

}  // namespace symx::cuda
