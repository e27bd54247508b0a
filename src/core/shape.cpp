// Arithmetic on concrete shapes and strides.
#include "core/shape.hpp"

#include <algorithm>
#include <ostream>
#include <utility>

#include "core/support.hpp"

namespace symx {

bool Shape::operator==(const Shape& other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

std::string to_string(const Shape& shape) {
  const auto extents = collect(shape, [](std::int64_t extent) { return std::to_string(extent); });
  return "(" + join(extents) + (shape.size() == 1 ? ",)" : ")");
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << to_string(shape); }

bool is_countable(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent > 0 && (__builtin_mul_overflow(count, extent, &count) || count > kMaxElements)) return false;
  }
  return true;
}

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Shape& strides) {
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return element_count(shape) == 0;
    expected *= shape[axis];
  }
  return true;
}

Shape memory_order(const Shape& shape, const Shape& strides) {
  Shape order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) order.push_back(static_cast<std::int64_t>(axis));
  // It allocates nothing, unlike a stable sort.
  for (std::size_t i = 0; i < shape.size(); ++i) {
    for (std::size_t j = i + 1; j < shape.size() && shape[i] > 1; ++j) {
      if (shape[j] > 1 && std::abs(strides[order[j]]) > std::abs(strides[order[i]]))
        std::swap(order[i], order[j]);
    }
  }
  return order;
}

Shape permuted(const Shape& values, const Shape& order) {
  Shape result;
  for (const std::int64_t axis : order) result.push_back(values[axis]);
  return result;
}

Reach reach_of(const Shape& shape, const Shape& strides) {
  Reach reach;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? reach.lowest : reach.highest) += strides[axis] * (shape[axis] - 1);
  }
  return reach;
}

OffsetWalker::OffsetWalker(Shape shape, Shape strides)
    : shape_(std::move(shape)), strides_(std::move(strides)) {
  while (position_.size() < shape_.size()) position_.push_back(0);
}

}  // namespace symx
