// Checks a call's arguments against the inputs, and brings them to the device.
#pragma once

#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codegen/signature.hpp"
#include "core/array.hpp"
#include "runtime/definition.hpp"

namespace symx {

/// For the lists of one call, which stay on the stack unless it has dozens of variables.
class CallMemory : public std::pmr::monotonic_buffer_resource {
 public:
  CallMemory() : monotonic_buffer_resource(&local_, sizeof(local_)) {}

 private:
  std::array<std::byte, 12 << 10> local_;
};

/// One variable's value during a call.
class Bound {
 public:
  /// `holder` keeps the memory alive, if the caller does not.
  // NOLINTNEXTLINE(modernize-pass-by-value): moving a View costs as much as copying it
  Bound(const View& view, const Node& variable, Array holder = {})
      : view_(view), variable_(&variable), holder_(std::move(holder)) {}
  Bound(const Scalar& number, const Node& variable)
      : view_{.dtype = variable.dtype}, variable_(&variable), number_(number) {}

  /// It points into this object if the value is a number.
  View view() const;
  const Shape& shape() const { return view_.shape; }
  std::byte* data() const;
  /// The only element. It is fetched from a GPU if need be.
  Scalar scalar() const;

  /// What a plan for the device will see once `move_to` has been called.
  bool travels_by_value(Device device) const;
  bool must_be_copied(Device device) const;
  bool is_aligned(Device device) const;
  bool is_host_scalar() const {
    return view_.shape.empty() && !view_.device.is_gpu() && variable_->is_one_of<Input>();
  }
  bool can_scale() const;
  const Shape& strides_in_place() const { return view_.strides; }

  /// A small value from the host goes to `mapped`, if there is one.
  void move_to(Device device, MemoryPool* mapped);
  /// On the host, in the variable's dtype.
  Array on_host() const;

 private:
  Device destination(Device device) const { return travels_by_value(device) ? Device::cpu() : device; }

  View view_;
  const Node* variable_;
  Array holder_;
  std::optional<Scalar> number_;
};

/// Throws if the count, a dtype, a rank or a fixed extent is wrong.
std::pmr::vector<Bound> bind_arguments(const Definition& definition,
                                       std::span<const detail::Passed> arguments, const Settings& settings,
                                       std::pmr::memory_resource* memory);

// Each returns what is wrong with giving a value to a variable, or nothing.
std::optional<std::string> number_misfit(const Scalar& number, DType wanted);
std::optional<std::string> array_misfit(const View& view, const Node& variable, const Settings& settings);

}  // namespace symx
