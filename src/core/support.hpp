// Small generic helpers that the standard library lacks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace symx {

template <class... F>
struct Overloaded : F... {
  using F::operator()...;
};
template <class... F>
Overloaded(F...) -> Overloaded<F...>;

/// `[f(x) for x in items]`
template <class R, class F>
auto collect(const R& items, F&& f) {
  std::vector<std::remove_cvref_t<decltype(f(*std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(f(item));
  return results;
}

template <class T>
std::vector<T> to_vector(std::span<const T> items) {
  return {items.begin(), items.end()};
}

template <class T, class... R>
std::vector<T> concatenated(std::vector<T> first, const R&... rest) {
  (first.insert(first.end(), std::begin(rest), std::end(rest)), ...);
  return first;
}

template <class R, class T>
bool contains(const R& items, const T& wanted) {
  return std::find(std::begin(items), std::end(items), wanted) != std::end(items);
}

template <class R>
std::string join(const R& texts, std::string_view separator = ", ") {
  std::string joined;
  bool first = true;
  for (const auto& text : texts) {
    if (!first) joined += separator;
    joined += text;
    first = false;
  }
  return joined;
}

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t unit) { return ceil_div(a, unit) * unit; }

constexpr std::size_t hash_combine(std::size_t seed, std::size_t value) {
  const std::size_t mixed = (seed ^ value) * 0x9E3779B97F4A7C15;
  return mixed ^ (mixed >> 29);
}

/// By squaring. The count is at least 1.
template <class T>
T repeated_product(const T& base, std::int64_t count) {
  if (count == 1) return base;
  const T root = repeated_product(base, count / 2);
  return count % 2 == 0 ? root * root : root * root * base;
}

/// A fixed number of uninitialised items, on the stack if they are few.
template <class T>
  requires std::is_trivial_v<T>
class SmallBuffer {
 public:
  explicit SmallBuffer(std::size_t size) : size_(size), spilled_(size > kLocal ? size : 0) {}

  std::size_t size() const { return size_; }
  T* data() { return size_ > kLocal ? spilled_.data() : local_; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  T& operator[](std::size_t position) { return data()[position]; }

 private:
  static constexpr std::size_t kLocal = 256;
  std::size_t size_;
  std::vector<T> spilled_;
  T local_[kLocal];
};

/// The one T of the process, made at first use and never destroyed, so that users' objects with static
/// lifetime can still reach it while they are destroyed.
template <class T>
T& immortal() {
  static T* const instance = new T();
  return *instance;
}

}  // namespace symx
