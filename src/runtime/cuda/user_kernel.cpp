// The user's CUDA kernel, compiled, with what its parameters are.
#include "runtime/cuda/user_kernel.hpp"

#include <climits>
#include <cstring>

#include "core/support.hpp"

namespace symx::cuda {
namespace {

constexpr std::string_view kSignatureProbe =
#include "embedded/signature_probe.inc"
    ;

}  // namespace

UserKernel::UserKernel(const std::string& source, std::string name, const std::vector<std::string>& options,
                       int compute_capability, const Settings& settings)
    : name_(std::move(name)),
      compiled_(compile_for_user(
          fmt::format("{}\n\n{}", source, kSignatureProbe),
          {name_, fmt::format("symx_signature::carrier<decltype(symx_signature::codes_of(&{}))>", name_)},
          options, compute_capability, settings)) {
  // An unsigned template argument is mangled as "Lj", its digits, and "E".
  const std::string& carrier = compiled_.symbols[1];
  for (std::size_t at = carrier.find("Lj"); at != std::string::npos; at = carrier.find("Lj", at + 1)) {
    const int code = std::stoi(carrier.substr(at + 2));
    parameters_.push_back({static_cast<Parameter::Kind>(code % 8), code % 16 >= 8, code / 16});
  }
}

DType UserKernel::Parameter::dtype() const {
  if (kind == kFloating) return bytes == 4 ? DType::float32 : DType::float64;
  return integer_dtype(bytes, kind == kInteger);
}

void UserKernel::refuse(std::size_t k, std::string_view given) const {
  const Parameter& wanted = parameters_[k];
  const std::string type = wanted.kind == Parameter::kOther ? "" : to_string(wanted.dtype());
  fail<TypeError>("argument {} of the kernel {} must be {}, but is {}.", k + 1, name_,
                  wanted.is_pointer ? "an array" + (type.empty() ? "" : " of " + type)
                  : type.empty()    ? fmt::format("a struct of {} bytes", wanted.bytes)
                                    : "a number that fits " + type,
                  given);
}

void UserKernel::check_count(std::size_t count) const {
  if (count != parameters_.size())
    fail<TypeError>("the kernel {} takes {} arguments, but is given {}.", name_, parameters_.size(), count);
}

/// As in C, integers may be read with or without their sign, and a complex number as two real ones.
void UserKernel::check_pointer(std::size_t k, DType elements) const {
  const Parameter& wanted = parameters_[k];
  const bool agrees = wanted.bytes == size_bytes(real_dtype(elements)) &&
                      (wanted.kind == Parameter::kFloating) == is_inexact(elements);
  if (!wanted.is_pointer || (wanted.kind != Parameter::kOther && !agrees))
    refuse(k, "an array of " + to_string(elements));
}

UserKernel::Bytes UserKernel::number(std::size_t k, const Scalar& value) const {
  const Parameter& wanted = parameters_[k];
  const bool is_struct = wanted.kind == Parameter::kOther;
  const DType dtype = is_struct ? value.dtype() : wanted.dtype();
  const bool fits = is_struct ? is_complex(dtype) && size_bytes(dtype) == wanted.bytes
                              : kind_of(value.dtype()) <= kind_of(dtype) && value.fits(dtype);
  if (wanted.is_pointer || !fits) refuse(k, "the number " + to_string(value));
  Bytes bytes(wanted.bytes);
  value.cast(dtype).store(bytes.data());
  return bytes;
}

void UserKernel::check_struct(std::size_t k, std::size_t bytes) const {
  const Parameter& wanted = parameters_[k];
  if (wanted.is_pointer || wanted.kind != Parameter::kOther || std::cmp_not_equal(wanted.bytes, bytes))
    refuse(k, fmt::format("a struct of {} bytes", bytes));
}

LaunchShape UserKernel::checked(LaunchShape shape) const {
  const auto complete = [&](Shape& extents, const char* what, std::int64_t least, const Shape& most) {
    const auto is_allowed = [&](std::int64_t extent, std::int64_t limit) {
      return extent >= least && extent <= limit;
    };
    if (extents.empty() || extents.size() > 3 ||
        !std::equal(extents.begin(), extents.end(), most.begin(), is_allowed)) {
      fail<ValueError>(
          "the kernel {} cannot have the {} {}. That has one to three extents, from {} up to {}.", name_,
          what, to_string(extents), least, to_string(most));
    }
    while (extents.size() < 3) extents.push_back(1);
  };
  complete(shape.grid, "grid", 0, {INT_MAX, 65535, 65535});
  complete(shape.block, "block", 1, {1024, 1024, 64});
  if (element_count(shape.block) > 1024)
    fail<ValueError>("the kernel {} cannot have the block {}, which is more than 1024 threads.", name_,
                     to_string(shape.block));
  if (shape.shared_bytes < 0 || shape.shared_bytes > INT_MAX)
    fail<ValueError>("the kernel {} cannot have {} bytes of shared memory.", name_, shape.shared_bytes);
  return shape;
}

const GpuModule& UserKernel::load(const Gpu& gpu, std::int64_t shared_bytes) {
  if (!module_)
    module_ = std::make_unique<GpuModule>(
        std::vector<NamedBinary>{{compiled_.binary, {compiled_.symbols[0]}}}, gpu.queue);
  if (shared_bytes > allowed_shared_bytes_) {
    const ContextScope scope(gpu.queue.context());
    if (shared_bytes > attribute_of(gpu.backend.memory().device().ordinal(), kMostSharedBytes) ||
        driver().set_kernel_attribute(module_->kernel(0), kMostDynamicSharedBytes,
                                      static_cast<int>(shared_bytes)) != 0)
      fail<ValueError>("the kernel {} cannot have {} bytes of shared memory on this GPU.", name_,
                       shared_bytes);
    allowed_shared_bytes_ = shared_bytes;
  }
  return *module_;
}

UserKernel::Bytes UserKernel::pointer(const std::byte* address) {
  Bytes bytes(sizeof(address));
  std::memcpy(bytes.data(), static_cast<const void*>(&address), sizeof(address));
  return bytes;
}

void UserKernel::launch(const GpuModule& module, Stream stream, const LaunchShape& shape,
                        std::vector<Bytes> arguments) {
  std::vector<void*> pointers(arguments.size());
  std::transform(arguments.begin(), arguments.end(), pointers.begin(),
                 [](Bytes& bytes) { return bytes.data(); });
  if (!contains(shape.grid, 0)) module.launch_on(stream, 0, shape, pointers.data());
}

}  // namespace symx::cuda
