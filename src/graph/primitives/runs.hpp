// Walking a host array along some of its axes, for the interpreter.
#pragma once

#include "core/array.hpp"
#include "core/support.hpp"

namespace symx {

/// With the given axes last, the elements go by in runs, one for each place along the others.
struct Runs {
  Runs(const View& array, const Shape& axes) : view{.data = array.data, .dtype = array.dtype} {
    for (const bool along : {false, true}) {
      for (std::int64_t axis = 0; axis < std::ssize(array.shape); ++axis) {
        if (contains(axes, axis) != along) continue;
        view.shape.push_back(array.shape[axis]);
        view.strides.push_back(array.strides[axis]);
        (along ? length : count) *= array.shape[axis];
      }
    }
  }

  View view;
  std::int64_t length = 1;
  std::int64_t count = 1;
};

/// Writes a host array's elements in row-major order.
class ElementWriter {
 public:
  explicit ElementWriter(const View& view)
      : data_(view.data), dtype_(view.dtype), walker_(view.shape, view.strides) {}
  void put(const Scalar& value) { value.cast(dtype_).store(data_ + walker_.next() * size_bytes(dtype_)); }

 private:
  std::byte* data_;
  DType dtype_;
  OffsetWalker walker_;
};

}  // namespace symx
