// Converts between arrays of any dtype and lists of exact numbers.
#include "support/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iomanip>
#include <numeric>
#include <sstream>
#include <stdexcept>

namespace tests {
namespace {

/// Calls `action` with a zero of the dtype's C++ type.
template <class Action>
auto with_type(DType dtype, const Action& action) {
  switch (dtype) {
    case DType::boolean: return action(false);
    case DType::int8: return action(std::int8_t{});
    case DType::int16: return action(std::int16_t{});
    case DType::int32: return action(std::int32_t{});
    case DType::int64: return action(std::int64_t{});
    case DType::uint8: return action(std::uint8_t{});
    case DType::uint16: return action(std::uint16_t{});
    case DType::uint32: return action(std::uint32_t{});
    case DType::uint64: return action(std::uint64_t{});
    case DType::float32: return action(0.0F);
    case DType::float64: return action(0.0);
    case DType::complex64: return action(std::complex<float>{});
    case DType::complex128: return action(std::complex<double>{});
  }
  throw std::invalid_argument("not a dtype");
}

template <class T>
T narrow(const Number& value) {
  if constexpr (std::same_as<T, bool>) {
    return value != Number(0);
  } else if constexpr (std::integral<T>) {
    return value.real() < 0 ? static_cast<T>(static_cast<std::int64_t>(value.real()))
                            : static_cast<T>(static_cast<std::uint64_t>(value.real()));
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(value.real());
  } else {
    return T(value);
  }
}

bool same_part(long double a, long double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

bool is_close(const Number& got, const Number& wanted, Tolerance tolerance) {
  if (same_part(got.real(), wanted.real()) && same_part(got.imag(), wanted.imag())) return true;
  const long double magnitude = std::abs(wanted);
  return std::isfinite(magnitude) &&
         std::abs(got - wanted) <= tolerance.absolute + tolerance.relative * magnitude;
}

}  // namespace

double epsilon_of(DType dtype) { return is_single_precision(dtype) ? 0x1p-23 : 0x1p-52; }

int bits_of(DType dtype) {
  return with_type(dtype, []<class T>(T) { return 8 * static_cast<int>(sizeof(T)); });
}

DType dtype_named(std::string_view name) {
  for (const DType dtype : kDTypes) {
    if (to_string(dtype) == name) return dtype;
  }
  throw std::invalid_argument("no dtype is named " + std::string(name));
}

std::int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = result[result.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != extent && shorter[axis] != 1) return std::nullopt;
  }
  return result;
}

Array make_array(DType dtype, const Shape& shape, const Numbers& values) {
  return with_type(dtype, [&]<class T>(T) {
    std::vector<T> elements(values.size());
    std::transform(values.begin(), values.end(), elements.begin(), narrow<T>);
    return Array(elements, shape);
  });
}

Array small_integers(DType dtype, const Shape& shape, std::uint64_t seed) {
  Random random(seed);
  const int low = is_signed(dtype) || is_inexact(dtype) ? -4 : 0;
  const int high = dtype == DType::boolean ? 1 : 4;
  Numbers values(size_of(shape));
  for (Number& value : values) {
    value = random.between(low, high);
    if (is_complex(dtype)) value = {std::trunc(value.real() / 2), 1.0L * random.between(-2, 2)};
  }
  return make_array(dtype, shape, values);
}

Array counting(const Shape& shape, DType dtype) {
  Numbers values(size_of(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<long double>(i);
  return make_array(dtype, shape, values);
}

Array view_of(const Array& storage, std::int64_t offset, const Shape& shape, const Shape& strides) {
  return with_type(storage.dtype(), [&]<class T>(T) {
    return Array::view(storage.data<T>() + offset, shape, strides, storage.device());
  });
}

Numbers numbers_in(const Array& array) {
  return with_type(array.dtype(), [&]<class T>(T) {
    Numbers values;
    for (const T element : array.to_vector<T>()) values.emplace_back(element);
    return values;
  });
}

testing::AssertionResult holds_numbers(const Array& got, const Numbers& wanted, Tolerance tolerance) {
  const Numbers values = numbers_in(got);
  if (values.size() != wanted.size()) {
    return testing::AssertionFailure() << "there are " << values.size() << " elements, not " << wanted.size();
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_close(values[i], wanted[i], tolerance)) continue;
    std::ostringstream message;
    message << std::setprecision(20) << "element " << i << " of " << got.shape() << " is ";
    if (is_complex(got.dtype())) {
      message << values[i] << ", not " << wanted[i];
    } else {
      message << values[i].real() << ", not " << wanted[i].real();
    }
    return testing::AssertionFailure() << message.str();
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches(const Array& got, const Array& wanted, Tolerance tolerance) {
  if (got.dtype() != wanted.dtype() || got.shape() != wanted.shape()) {
    return testing::AssertionFailure() << "the array is " << got.dtype() << " " << got.shape() << ", not "
                                       << wanted.dtype() << " " << wanted.shape();
  }
  return holds_numbers(got, numbers_in(wanted), tolerance);
}

}  // namespace tests
