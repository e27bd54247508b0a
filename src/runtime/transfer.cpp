// Copies arrays between devices and layouts, and the members of Array that need a device.
#include "runtime/transfer.hpp"

#include "core/error.hpp"
#include "runtime/backend.hpp"
#include "runtime/cuda/backend.hpp"

namespace symx {
namespace {

/// Everything from the lowest element to the highest, so that strides mean the same on the host.
std::pair<Array, View> download_span(const View& from) {
  const Reach reach = reach_of(from.shape, from.strides);
  const std::int64_t bytes = size_bytes(from.dtype);
  Array span = allocate(from.dtype, {reach.span()});
  std::byte* lowest = view_of(span).data;
  backend_of(from.device).download(lowest, from.data + reach.lowest * bytes, reach.span() * bytes);
  return {std::move(span),
          View{lowest - reach.lowest * bytes, from.dtype, Device::cpu(), from.shape, from.strides}};
}

}  // namespace

void copy_into(const View& from, const View& to) {
  if (from.size() == 0) return;
  if (!from.device.is_gpu() && !to.device.is_gpu()) return copy_elements(from, to);
  const bool packed = from.is_row_major() && to.is_row_major() && from.dtype == to.dtype;
  if (!to.device.is_gpu()) {
    if (packed) return backend_of(from.device).download(to.data, from.data, from.size_bytes());
    return copy_elements(download_span(from).second, to);
  }
  Backend& backend = backend_of(to.device);
  if (packed && from.device == to.device) return backend.copy(to.data, from.data, from.size_bytes());
  if (from.device == to.device && from.dtype == to.dtype) return backend.copy_strided(from, to);
  if (packed && !from.device.is_gpu()) return backend.upload(to.data, from.data, from.size_bytes());
  copy_into(view_of(copy_to(from, to.is_row_major() ? Device::cpu() : to.device, to.dtype)), to);
}

bool needs_staging(Device from, const View& to) {
  const bool between_gpus = from.is_gpu() && to.device.is_gpu() && to.device != from;
  return between_gpus || ((from.is_gpu() || to.device.is_gpu()) && !to.is_row_major());
}

void prepare_copy_into(const View& to, const Settings& settings) {
  if (to.device.is_gpu() && !to.is_row_major()) backend_of(to.device).prepare_strided_copies(settings);
}

Array copy_to(const View& from, Device device, DType dtype) {
  Array copy = allocate(dtype, from.shape, backend_of(device).memory());
  copy_into(from, view_of(copy));
  return copy;
}

Array Array::borrow(const void* data, DType dtype, const Shape& shape, const Shape& strides, Device device,
                    bool writable) {
  Array array = borrow_memory(
      {static_cast<std::byte*>(const_cast<void*>(data)), dtype, device, shape, strides}, writable);
  if (device.is_gpu() && array.size() > 0) cuda::check_address(data, device.ordinal());
  return array;
}

Array Array::to(Device device) const {
  return device == this->device() ? *this : copy_to(view_of(*this), device);
}

Array Array::zeros(const Shape& shape, DType dtype, Device device) {
  check_shape(shape);
  Backend& backend = backend_of(device);
  Array array = allocate(dtype, shape, backend.memory());
  if (array.size() > 0) backend.clear(view_of(array).data, view_of(array).size_bytes());
  return array;
}

Array Array::pinned(const Shape& shape, DType dtype) {
  check_shape(shape);
  const int ordinal = gpu_of(*current_settings());
  Array array = allocate(
      dtype, shape, backend_of(ordinal < gpu_count() ? Device::gpu(ordinal) : Device::cpu()).pinned_memory());
  if (array.size() > 0) backend_of(Device::cpu()).clear(view_of(array).data, view_of(array).size_bytes());
  return array;
}

void Array::read_into(void* destination, DType dtype) const {
  const View& from = view_of(*this);
  copy_into(from, {static_cast<std::byte*>(destination), dtype, Device::cpu(), from.shape,
                   row_major_strides(from.shape)});
}

void* Array::checked_data(DType dtype) const {
  const View& view = view_of(*this);
  if (dtype != view.dtype) {
    fail<TypeError>("data: the array holds {}, not {}. Use to_vector to convert.", to_string(view.dtype),
                    to_string(dtype));
  }
  backend_of(view.device).wait();
  return view.data;
}

}  // namespace symx
