// What lies behind an Array, and operations on arrays in host memory.
#pragma once

#include <cstddef>
#include <memory>

#include "core/memory.hpp"
#include "core/scalar.hpp"
#include "core/shape.hpp"
#include "symx/array.hpp"

namespace symx {

/// Where an array's elements lie. It owns nothing.
struct View {
  std::byte* data = nullptr;  // the element at index 0, which need not be the lowest address
  DType dtype = DType::float64;
  Device device = Device::cpu();
  Shape shape;
  Shape strides;  // in elements

  std::int64_t size() const { return element_count(shape); }
  std::int64_t size_bytes() const { return size() * symx::size_bytes(dtype); }
  bool is_row_major() const { return symx::is_row_major(shape, strides); }
  /// Whether the address ranges of the two meet.
  bool overlaps(const View& other) const;
  /// True only if they have an element in common. Interleaved views overlap without that.
  bool shares_elements(const View& other) const;
  /// True only if two of its elements share an address.
  bool repeats_elements() const;
  View permuted(const Shape& order) const {
    return {data, dtype, device, symx::permuted(shape, order), symx::permuted(strides, order)};
  }
};

struct detail::ArrayState {
  View view;
  bool writable = true;
  Storage storage;  // empty if the memory is borrowed, or belongs to `owner`
  Array owner;
};

struct detail::ArrayAccess {
  static const ArrayState& state(const Array& array);
  static Array wrap(std::shared_ptr<const ArrayState> state);
  /// Whether this is the only handle. Everything that former holders did happens before a true answer.
  static bool is_unique(const Array& array);
};

inline const View& view_of(const Array& array) { return detail::ArrayAccess::state(array).view; }

/// Throws unless an array can have this shape.
void check_shape(const Shape& shape);
/// Checks the description of the user's memory. `owner` is kept for as long as the array.
Array borrow_memory(View view, bool writable, Array owner = {});
/// Row-major and uninitialised.
Array allocate(DType dtype, const Shape& shape, MemoryPool& pool = host_memory());
/// The same memory under other extents and strides, from the element at this offset.
Array restride(const Array& array, const Shape& shape, const Shape& strides, std::int64_t offset = 0);
Array scalar_array(const Scalar& value);

/// Copies between host arrays of one shape that do not overlap, converting the dtype.
void copy_elements(const View& from, const View& to);
/// A row-major copy of a host array.
Array packed_copy(const View& from, DType dtype);

/// Reads a host array's elements in row-major order.
class ElementReader {
 public:
  explicit ElementReader(const View& view)
      : data_(view.data),
        dtype_(view.dtype),
        bytes_(size_bytes(view.dtype)),
        walker_(view.shape, view.strides) {}
  Scalar next() { return Scalar::load(data_ + walker_.next() * bytes_, dtype_); }

 private:
  const std::byte* data_;
  DType dtype_;
  std::int64_t bytes_;
  OffsetWalker walker_;
};

/// A host array whose elements, in row-major order, are the results of `next()`.
template <class F>
Array generate_array(DType dtype, const Shape& shape, F&& next) {
  Array array = allocate(dtype, shape);
  std::byte* element = view_of(array).data;
  const int bytes = size_bytes(dtype);
  for (std::int64_t left = array.size(); left > 0; --left, element += bytes)
    next().cast(dtype).store(element);
  return array;
}

}  // namespace symx
