// Arrays as DLPack's tensors, and back.
#include "symx/dlpack.hpp"

#include <dlpack/dlpack.h>

#include "core/support.hpp"
#include "runtime/backend.hpp"
#include "runtime/cuda/backend.hpp"

#ifndef DLPACK_MAJOR_VERSION
/// As DLPack 1 lays it out, for systems whose header is older.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major;
    std::uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace symx {
namespace {

using detail::ArrayAccess;

constexpr std::uint8_t kBoolCode = 6;
constexpr std::uint64_t kReadOnly = 1;

DLDataType type_of(DType dtype) {
  const int code = is_signed(dtype)     ? kDLInt
                   : is_unsigned(dtype) ? kDLUInt
                   : is_floating(dtype) ? kDLFloat
                                        : kDLComplex;
  return {dtype == DType::boolean ? kBoolCode : static_cast<std::uint8_t>(code),
          static_cast<std::uint8_t>(8 * size_bytes(dtype)), 1};
}

DType dtype_from(DLDataType type) {
  for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
    const DLDataType known = type_of(static_cast<DType>(number));
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1)
      return static_cast<DType>(number);
  }
  fail<TypeError>("from_dlpack: symx has no dtype for code {} of {} bits in {} lanes.", type.code, type.bits,
                  type.lanes);
}

Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::cpu();
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged)
    return Device::gpu(device.device_id);
  fail<DeviceError>("from_dlpack: the device type {} is neither the host nor CUDA.",
                    static_cast<int>(device.device_type));
}

template <class Managed>
Managed* export_as(const Array& array) {
  struct Export {
    Array array;
    std::vector<std::int64_t> numbers;  // the shape, then the strides
    Managed managed;
  };
  const View& view = view_of(array);
  backend_of(view.device).wait();
  auto own = std::make_unique_for_overwrite<Export>();
  own->array = array;
  own->numbers = concatenated(std::vector<std::int64_t>(), view.shape, view.strides);
  own->managed.dl_tensor = {
      .data = view.data,
      .device = view.device.is_gpu() ? DLDevice{kDLCUDA, view.device.ordinal()} : DLDevice{kDLCPU, 0},
      .ndim = array.rank(),
      .dtype = type_of(view.dtype),
      .shape = own->numbers.data(),
      .strides = own->numbers.data() + array.rank(),
      .byte_offset = 0};
  own->managed.manager_ctx = own.get();
  own->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &own.release()->managed;
}

template <class Managed>
struct Import {
  Import() = default;
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;
  ~Import() {
    if (managed == nullptr || managed->deleter == nullptr) return;
    // The owner knows nothing of symx's work in flight.
    if (device.is_gpu()) cuda::drain(device.ordinal());
    managed->deleter(managed);
  }

  detail::ArrayState nothing;  // makes this the owner of an array
  Device device = Device::cpu();
  Managed* managed = nullptr;
};

template <class Managed>
Array adopt(Managed* managed, bool writable) {
  const DLTensor& tensor = managed->dl_tensor;
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank || (tensor.ndim > 0 && tensor.shape == nullptr))
    fail<ValueError>("from_dlpack: the tensor has no shape of a rank from 0 to {}.", kMaxRank);
  View view{static_cast<std::byte*>(tensor.data) + tensor.byte_offset, dtype_from(tensor.dtype),
            device_from(tensor.device), std::span(tensor.shape, tensor.ndim),
            std::span(tensor.strides, tensor.strides != nullptr ? tensor.ndim : 0)};
  if (reinterpret_cast<std::uintptr_t>(view.data) % size_bytes(real_dtype(view.dtype)) != 0)
    fail<ValueError>("from_dlpack: the tensor's elements are not aligned. Copy it first.");
  const auto holder = std::make_shared<Import<Managed>>();
  holder->device = view.device;
  Array array = borrow_memory(std::move(view), writable, ArrayAccess::wrap({holder, &holder->nothing}));
  holder->managed = managed;
  return array;
}

void require_tensor(const void* tensor) {
  if (tensor == nullptr) fail<ValueError>("from_dlpack: the tensor is null.");
}

}  // namespace

DLManagedTensor* to_dlpack(const Array& array) {
  if (!ArrayAccess::state(array).writable)
    fail<ValueError>(
        "to_dlpack: the array is a view of const data. Use to_dlpack_versioned, which can say so.");
  return export_as<DLManagedTensor>(array);
}

DLManagedTensorVersioned* to_dlpack_versioned(const Array& array) {
  auto* managed = export_as<DLManagedTensorVersioned>(array);
  managed->version = {1, 0};
  managed->flags = ArrayAccess::state(array).writable ? 0 : kReadOnly;
  return managed;
}

Array from_dlpack(DLManagedTensor* tensor) {
  require_tensor(tensor);
  return adopt(tensor, true);
}

Array from_dlpack(DLManagedTensorVersioned* tensor) {
  require_tensor(tensor);
  if (tensor->version.major != 1)
    fail<ValueError>("from_dlpack: the tensor is of DLPack {}, and symx knows 1.", tensor->version.major);
  return adopt(tensor, (tensor->flags & kReadOnly) == 0);
}

}  // namespace symx
