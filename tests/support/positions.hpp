// Plain loops that read and write arrays by position: the oracle for indexing and rearranging.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "support/arrays.hpp"

namespace tests {

/// Stands for a zero where a position is expected.
inline constexpr std::int64_t kNowhere = std::numeric_limits<std::int64_t>::min();

/// The positions that Python's `start:stop:step` selects.
Longs slice_positions(std::int64_t extent, std::optional<std::int64_t> start,
                      std::optional<std::int64_t> stop, std::int64_t step = 1);
/// Valid indices, about half of them negative.
Longs random_indices(std::int64_t count, std::int64_t extent, std::uint64_t seed = 1);
Array tabulated(DType dtype, const Shape& shape, const std::function<Number(std::int64_t flat)>& element);

/// An axis of a row-major array, as the numbers of elements before, along and after it.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis);
  std::int64_t flat(std::int64_t before, std::int64_t along, std::int64_t after) const {
    return (before * extent + along) * inner + after;
  }

  std::int64_t outer = 1;
  std::int64_t extent = 1;
  std::int64_t inner = 1;
};

/// The row-major positions of the elements that these indices select along one axis.
Longs positions_along(const Shape& shape, int axis, const Longs& indices);
/// Positions are row-major, and negative ones count from the end.
Array picked(const Array& x, const Longs& positions, const Shape& shape);
Array picked_along(const Array& x, int axis, const Longs& indices);

enum class Write { set, add, min, max };
inline constexpr std::array kWrites{Write::set, Write::add, Write::min, Write::max};
std::string name_of(Write write);
Var write_to(const sx::Selection& selection, Write write, const Var& values);
/// Writes the values in order, starting again from the first when they run out.
Array written(const Array& x, const Longs& positions, Write write, const Array& values);

}  // namespace tests
