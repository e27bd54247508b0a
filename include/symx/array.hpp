// Numbers in memory, on one device.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "symx/device.hpp"
#include "symx/dtype.hpp"
#include "symx/export.hpp"
#include "symx/shape.hpp"

namespace symx {

namespace detail {
struct ArrayState;
struct ArrayAccess;
}  // namespace detail

/// Copying an Array copies the handle.
class SYMX_API Array {
 public:
  /// An empty float64 vector.
  Array() = default;

  /// A floating number keeps its type. An integer becomes int64, or uint64 where it needs that.
  template <Element T>
  Array(T number) : Array(from_number(&number, dtype_of<T>)) {}

  template <Element T>
  Array(const std::vector<T>& values) : Array(values, Shape{values.size()}) {}

  template <Element T>
  Array(const std::vector<T>& row_major_values, const Shape& shape)
      : Array(to_hold(row_major_values.size(), shape, dtype_of<T>)) {
    std::copy(row_major_values.begin(), row_major_values.end(), data<T>());
  }

  template <Element T>
  Array(std::initializer_list<T> values) : Array(std::vector<T>(values)) {}

  static Array zeros(const Shape& shape, DType dtype, Device device = Device::cpu());

  /// Zeros on the host, in page-locked memory that a GPU copies to and from at full speed. Where there is no
  /// GPU, it is ordinary memory.
  static Array pinned(const Shape& shape, DType dtype);

  /// Borrows the caller's memory, host or device. Strides count elements; empty means row-major.
  template <class T>
    requires Element<std::remove_const_t<T>>
  static Array view(T* data, const Shape& shape, const Shape& strides = {}, Device device = Device::cpu()) {
    return borrow(data, dtype_of<std::remove_const_t<T>>, shape, strides, device, !std::is_const_v<T>);
  }

  Shape shape() const;
  /// In elements.
  Shape strides() const;
  std::int64_t size() const;
  int rank() const;
  DType dtype() const;
  Device device() const;

  /// This array if it is on that device already, else a row-major copy there.
  Array to(Device device) const;

  /// Row-major, converted to T.
  template <Element T>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      const Array flags = zeros(shape(), DType::boolean);
      bool* first = flags.data<bool>();
      read_into(first, DType::boolean);
      return std::vector<bool>(first, first + size());
    } else {
      std::vector<T> values(static_cast<std::size_t>(size()));
      read_into(values.data(), dtype_of<T>);
      return values;
    }
  }

  /// The only element, converted to T.
  template <Element T>
  T item() const {
    T value{};
    read_item(&value, dtype_of<T>);
    return value;
  }

  /// The first element, on the array's device. Waits for pending work. T must match the dtype.
  template <Element T>
  T* data() const& {
    return static_cast<T*>(checked_data(dtype_of<T>));
  }
  template <Element T>
  T* data() const&& = delete;

 private:
  friend struct detail::ArrayAccess;

  static Array from_number(const void* number, DType dtype);
  static Array to_hold(std::size_t count, const Shape& shape, DType dtype);
  static Array borrow(const void* data, DType dtype, const Shape& shape, const Shape& strides, Device device,
                      bool writable);
  void read_into(void* destination, DType dtype) const;
  void read_item(void* destination, DType dtype) const;
  void* checked_data(DType dtype) const;

  std::shared_ptr<const detail::ArrayState> state_;
};

/// Laid out as NumPy prints. Long arrays are elided.
SYMX_API std::ostream& operator<<(std::ostream& stream, const Array& array);

}  // namespace symx
