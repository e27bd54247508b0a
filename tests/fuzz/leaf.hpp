// The arrays that a fuzzed program starts from. The programs that the fuzzer prints include this too.
#pragma once

#include <cmath>
#include <random>
#include <symx/symx.hpp>

namespace fuzz {

using namespace symx;  // NOLINT(google-build-using-namespace)

/// Calls `f` with a zero of the dtype's C++ type.
template <class F>
void with_element(DType dtype, const F& f) {
  std::apply(
      [&](auto... zeros) { ((dtype_of<decltype(zeros)> == dtype ? f(zeros) : void()), ...); },
      std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                 std::uint32_t, std::uint64_t, float, double, std::complex<float>, std::complex<double>>());
}

struct Leaf {
  DType dtype = DType::float64;
  Shape shape{};
  unsigned seed = 0;
  unsigned layout =
      0;  // 0 is row-major. Any other seeds the order of the axes, gaps, and negative or zero strides.
  bool has_extremes =
      false;  // among its whole numbers up to 4: halves, NaN and infinities, or the dtype's limits

  /// A view of memory that is added to `storage`.
  Array array(std::vector<Array>& storage, Device device = Device::cpu()) const {
    std::minstd_rand random(layout + 1);
    std::vector<std::size_t> order;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      order.insert(order.begin() + static_cast<int>(layout == 0 ? 0 : random() % (axis + 1)), axis);
    Shape strides = shape;
    std::int64_t offset = layout % 4, span = 1, length = offset + 1;
    for (const std::size_t axis : order) {
      strides[axis] = span * (layout == 0 ? 1 : std::array{1, 1, 1, 1, 2, -1, -1, 0}[random() % 8]);
      const std::int64_t reach = std::abs(strides[axis]) * std::max<std::int64_t>(shape[axis] - 1, 0);
      offset += strides[axis] < 0 ? reach : 0;
      length += reach;
      span += reach + static_cast<int>(layout != 0 && random() % 3 == 0);
    }
    Array result;
    with_element(dtype, [&]<class T>(T) {
      const Array& memory = storage.emplace_back(Array(numbers<T>(length)).to(device));
      result = Array::view(memory.data<T>() + offset, shape, strides, device);
    });
    return result;
  }

 private:
  template <class T>
  std::vector<T> numbers(std::int64_t count) const {
    using Limits = std::numeric_limits<T>;
    std::mt19937 random(seed);
    const auto small = [&] { return static_cast<int>(random() % 9) - 4; };
    std::vector<T> values;
    while (std::ssize(values) < count) {
      const bool is_extreme = has_extremes && random() % 16 == 0;
      if constexpr (std::same_as<T, bool>)
        values.push_back(small() > 0);
      else if constexpr (std::integral<T>)
        values.push_back(is_extreme ? (small() > 0 ? Limits::max() : Limits::min())
                                    : T(Limits::is_signed ? small() : small() + 4));
      else if constexpr (std::floating_point<T>)
        values.push_back(is_extreme
                             ? std::array<T, 6>{NAN, INFINITY, -INFINITY, 0.5, -2.5, -0.0}[random() % 6]
                             : T(small()));
      else
        values.push_back(T{typename T::value_type(small()), typename T::value_type(small())});
    }
    return values;
  }
};

/// Square matrices that are well conditioned, and whose lower triangles are those of positive definite ones.
inline Var dominant(const Var& x) {
  const Var values = x / 1;
  const Var small = where(eye(x.shape(-1), DType::boolean), 0, values) / (4 * (max(abs(values)) + 1));
  return small / cast(x.shape(-1), real(values).dtype()) + eye(x.shape(-1), values.dtype());
}

}  // namespace fuzz
