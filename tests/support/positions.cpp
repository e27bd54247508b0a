// Python's slicing rule, and gathers and scatters one element at a time.
#include "support/positions.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace tests {
namespace {

std::int64_t from_start(std::int64_t index, std::int64_t extent) {
  return index < 0 ? index + extent : index;
}

bool has_nan(const Number& value) { return std::isnan(value.real()) || std::isnan(value.imag()); }

Number combined(Write write, const Number& old, const Number& value) {
  if (write == Write::set) return value;
  if (write == Write::add) return old + value;
  if (has_nan(old) || has_nan(value)) return has_nan(old) ? old : value;
  const bool is_lower = std::pair(value.real(), value.imag()) < std::pair(old.real(), old.imag());
  return is_lower == (write == Write::min) ? value : old;
}

}  // namespace

Longs slice_positions(std::int64_t extent, std::optional<std::int64_t> start,
                      std::optional<std::int64_t> stop, std::int64_t step) {
  const std::int64_t low = step > 0 ? 0 : -1, high = low + extent;
  const auto resolve = [&](std::optional<std::int64_t> bound, std::int64_t fallback) {
    return bound ? std::clamp(from_start(*bound, extent), low, high) : fallback;
  };
  const std::int64_t first = resolve(start, step > 0 ? low : high),
                     end = resolve(stop, step > 0 ? high : low);
  // Any longer step selects the same, and this one cannot overflow.
  step = std::clamp(step, -extent - 1, extent + 1);
  Longs positions;
  for (std::int64_t i = first; step > 0 ? i < end : i > end; i += step) positions.push_back(i);
  return positions;
}

Longs random_indices(std::int64_t count, std::int64_t extent, std::uint64_t seed) {
  Random random(seed);
  Longs indices(count);
  for (std::int64_t& index : indices) {
    index = random.between(static_cast<int>(-extent), static_cast<int>(extent - 1));
  }
  return indices;
}

Array tabulated(DType dtype, const Shape& shape, const std::function<Number(std::int64_t)>& element) {
  Numbers values(size_of(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = element(static_cast<std::int64_t>(i));
  return make_array(dtype, shape, values);
}

AxisSplit::AxisSplit(const Shape& shape, int axis) {
  const int rank = static_cast<int>(shape.size());
  if (axis < 0) axis += rank;
  for (int other = 0; other < rank; ++other) {
    (other < axis ? outer : other == axis ? extent : inner) *= shape[other];
  }
}

Longs positions_along(const Shape& shape, int axis, const Longs& indices) {
  const AxisSplit split(shape, axis);
  Longs positions;
  for (std::int64_t before = 0; before < split.outer; ++before) {
    for (const std::int64_t index : indices) {
      for (std::int64_t after = 0; after < split.inner; ++after) {
        positions.push_back(index == kNowhere ? kNowhere
                                              : split.flat(before, from_start(index, split.extent), after));
      }
    }
  }
  return positions;
}

Array picked(const Array& x, const Longs& positions, const Shape& shape) {
  const Numbers values = numbers_in(x);
  const std::int64_t size = x.size();
  return tabulated(x.dtype(), shape, [&](std::int64_t i) {
    return positions.at(i) == kNowhere ? Number(0) : values.at(from_start(positions[i], size));
  });
}

Array picked_along(const Array& x, int axis, const Longs& indices) {
  Shape shape = x.shape();
  shape[from_start(axis, x.rank())] = static_cast<std::int64_t>(indices.size());
  return picked(x, positions_along(x.shape(), axis, indices), shape);
}

std::string name_of(Write write) {
  return std::array{"set", "add", "min", "max"}.at(static_cast<std::size_t>(write));
}

Var write_to(const sx::Selection& selection, Write write, const Var& values) {
  switch (write) {
    case Write::set: return selection.set(values);
    case Write::add: return selection.add(values);
    case Write::min: return selection.min(values);
    case Write::max: return selection.max(values);
  }
  throw std::invalid_argument("not a kind of write");
}

Array written(const Array& x, const Longs& positions, Write write, const Array& values) {
  Numbers result = numbers_in(x);
  const Numbers source = numbers_in(values);
  const std::int64_t size = x.size();
  for (std::size_t i = 0; i < positions.size(); ++i) {
    Number& element = result.at(from_start(positions[i], size));
    element = combined(write, element, source[i % source.size()]);
  }
  return make_array(x.dtype(), x.shape(), result);
}

}  // namespace tests
