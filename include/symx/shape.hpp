// Short lists of integers: extents, strides and axes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <string>
#include <vector>

#include "symx/dtype.hpp"
#include "symx/export.hpp"

namespace symx {

namespace detail {
/// Lets `{v.size(), 3}` through without narrowing.
struct AnyInteger {
  template <Integer N>
  AnyInteger(N number) : value(static_cast<std::int64_t>(number)) {}
  std::int64_t value;
};

/// A Shape, or a vector, array or span of any integer type.
template <class R>
concept IntegerList = !std::convertible_to<R, std::string_view> && requires(const R& list) {
  std::end(list);
  requires Integer<std::remove_cvref_t<decltype(*std::begin(list))>>;
};
}  // namespace detail

/// An extent known only at the call.
inline constexpr std::int64_t dynamic = -1;

class Shape {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<detail::AnyInteger> values) {
    for (const auto& item : values) push_back(item.value);
  }
  template <detail::IntegerList R>
  Shape(const R& values) {
    for (const auto& item : values) push_back(static_cast<std::int64_t>(item));
  }

  std::size_t size() const { return spilled_.empty() ? count_ : spilled_.size(); }
  bool empty() const { return size() == 0; }
  const std::int64_t* begin() const { return spilled_.empty() ? local_.data() : spilled_.data(); }
  const std::int64_t* end() const { return begin() + size(); }
  std::int64_t operator[](std::size_t position) const { return begin()[position]; }
  std::int64_t& operator[](std::size_t position) {
    return spilled_.empty() ? local_[position] : spilled_[position];
  }

  void push_back(std::int64_t value) {
    if (count_ < local_.size()) {
      local_[count_++] = value;
      return;
    }
    if (spilled_.empty()) spilled_.assign(local_.begin(), local_.end());
    spilled_.push_back(value);
  }

  SYMX_API bool operator==(const Shape& other) const;

 private:
  // The usual ranks need no allocation.
  std::array<std::int64_t, 4> local_{};
  std::size_t count_ = 0;
  std::vector<std::int64_t> spilled_;
};

/// As NumPy writes it: "(2, 3)", "(2,)", "()".
SYMX_API std::string to_string(const Shape& shape);
SYMX_API std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace symx
