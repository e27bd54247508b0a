// Arithmetic on concrete shapes and strides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "symx/shape.hpp"

namespace symx {

inline constexpr int kMaxRank = 32;
/// Far above any memory, and low enough that byte counts and rounding never overflow.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

/// Whether the product of the non-zero extents stays within kMaxElements.
bool is_countable(const Shape& shape);
std::int64_t element_count(const Shape& shape);
Shape row_major_strides(const Shape& shape);
/// Strides of axes that cannot be stepped along do not count.
bool is_row_major(const Shape& shape, const Shape& strides);
/// The axes from the longest stride to the shortest. Those that cannot be stepped along keep their places.
Shape memory_order(const Shape& shape, const Shape& strides);
/// Entry k is `values[order[k]]`.
Shape permuted(const Shape& values, const Shape& order);

/// The lowest and highest offset, in elements, that a non-empty array reaches from its first element.
struct Reach {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  std::int64_t span() const { return highest - lowest + 1; }
};
Reach reach_of(const Shape& shape, const Shape& strides);

/// Steps through a strided array's offsets in row-major order.
class OffsetWalker {
 public:
  OffsetWalker(Shape shape, Shape strides);

  std::int64_t next() {
    const std::int64_t current = offset_;
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      offset_ += strides_[axis];
      if (++position_[axis] < shape_[axis]) break;
      offset_ -= strides_[axis] * shape_[axis];
      position_[axis] = 0;
    }
    return current;
  }

 private:
  Shape shape_;
  Shape strides_;
  Shape position_;
  std::int64_t offset_ = 0;
};

}  // namespace symx
