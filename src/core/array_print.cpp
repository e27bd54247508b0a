// Prints arrays as NumPy's str() does with its default options.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ostream>
#include <span>

#include "core/array.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kLongestPrintedWhole = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 75;
constexpr int kPrecision = 8;
constexpr std::int64_t kGap = -1;  // stands for the elided positions

using Texts = std::vector<std::string>;

/// A finite number's text, cut at the point and the exponent.
struct Digits {
  std::string whole;
  std::string fraction;
  std::optional<int> exponent;
};

template <class T, class... Precision>
Digits digits_of(T value, std::chars_format format, Precision... precision) {
  std::array<char, 400> buffer{};
  const std::string text(buffer.data(),
                         std::to_chars(buffer.begin(), buffer.end(), value, format, precision...).ptr);
  const std::size_t e = std::min(text.find('e'), text.size());
  const std::size_t point = std::min(text.find('.'), e);
  return {text.substr(0, point), point < e ? text.substr(point + 1, e - point - 1) : "",
          e < text.size() ? std::optional(std::stoi(text.substr(e + 1))) : std::nullopt};
}

template <class T>
Digits shortest_digits(T value, std::chars_format format) {
  Digits digits = digits_of(value, format);
  if (digits.fraction.size() > kPrecision) digits = digits_of(value, format, kPrecision);
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

template <class T>
bool wants_exponents(const std::vector<T>& values) {
  T least = HUGE_VALF;
  T most = 0;
  for (const T value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  return most >= (std::same_as<T, float> ? T(1e6) : T(1e8)) || least < T(1e-4) || most / least > 1000;
}

Texts right_aligned(Texts texts, std::size_t width = 0) {
  for (const std::string& text : texts) width = std::max(width, text.size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

/// Every number gets the same width, with the points lined up.
template <class T>
Texts format_floats(const std::vector<T>& values, bool show_plus) {
  const bool exponents = wants_exponents(values);
  const auto format = exponents ? std::chars_format::scientific : std::chars_format::fixed;
  std::size_t places = 0;
  int exponent_digits = 2;
  for (const T value : values) {
    if (!std::isfinite(value)) continue;
    const Digits digits = shortest_digits(value, format);
    places = std::max(places, digits.fraction.size());
    if (std::abs(digits.exponent.value_or(0)) >= 100) exponent_digits = 3;
  }
  return right_aligned(collect(values, [&](T value) {
    const std::string plus = show_plus && (std::isnan(value) || !std::signbit(value)) ? "+" : "";
    if (!std::isfinite(value)) return plus + (std::isnan(value) ? "nan" : fmt::format("{}", value));
    if (!exponents) {
      const Digits digits = shortest_digits(value, format);
      return fmt::format("{}{}.{:{}}", plus, digits.whole, digits.fraction, places);
    }
    const Digits digits = digits_of(value, format, static_cast<int>(places));
    return fmt::format("{}{}.{}e{:+0{}}", plus, digits.whole, digits.fraction, *digits.exponent,
                       exponent_digits + 1);
  }));
}

template <class T>
Texts format_elements(const std::vector<Scalar>& scalars) {
  const auto values = collect(scalars, [](const Scalar& scalar) { return scalar.as<T>(); });
  if constexpr (std::same_as<T, bool>) {
    return collect(values, [](bool value) { return std::string(value ? " True" : "False"); });
  } else if constexpr (std::integral<T>) {
    return right_aligned(collect(values, [](T value) { return std::to_string(value); }));
  } else if constexpr (std::floating_point<T>) {
    return format_floats(values, false);
  } else {
    Texts texts = format_floats(collect(values, [](T z) { return z.real(); }), false);
    Texts imaginary = format_floats(collect(values, [](T z) { return z.imag(); }), true);
    for (std::size_t i = 0; i < texts.size(); ++i) {
      texts[i] += imaginary[i].insert(imaginary[i].find_last_not_of(' ') + 1, "j");
    }
    return texts;
  }
}

/// Rank 0 prints as Python prints a number.
std::string format_alone(const Scalar& value) {
  if (value.dtype() == DType::boolean) return value.as<bool>() ? "True" : "False";
  if (is_complex(value.dtype())) {
    const auto z = value.as<Complex>();
    const bool imaginary = z.real() == 0 && !std::signbit(z.real());
    return imaginary ? to_string(Scalar(z.imag(), real_dtype(value.dtype()))) + "j" : to_string(value);
  }
  if (value.is_nan()) return "nan";
  const std::string text = to_string(value);
  return is_floating(value.dtype()) && text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

class Layout {
 public:
  explicit Layout(const View& view) : view_(view) {
    std::vector<Scalar> shown;
    gather(0, 0, shown);
    texts_ = with_type(view.dtype, [&]<class T>(T) { return format_elements<T>(shown); });
  }

  /// The next sub-array along `axis`. It recurses over the rank only.
  std::string block(std::size_t axis) {
    if (axis + 1 == view_.shape.size()) return row();
    const std::string separator =
        std::string(view_.shape.size() - axis - 1, '\n') + std::string(axis + 1, ' ');
    const auto parts =
        collect(positions(axis), [&](std::int64_t i) { return i == kGap ? "..." : block(axis + 1); });
    return "[" + join(parts, separator) + "]";
  }

 private:
  std::vector<std::int64_t> positions(std::size_t axis) const {
    const std::int64_t extent = view_.shape[axis];
    const bool elide = view_.size() > kLongestPrintedWhole && extent > 2 * kEdgeItems;
    std::vector<std::int64_t> shown;
    for (std::int64_t i = 0; i < extent; ++i) {
      if (elide && i == kEdgeItems) {
        shown.push_back(kGap);
        i = extent - kEdgeItems;
      }
      shown.push_back(i);
    }
    return shown;
  }

  void gather(std::size_t axis, std::int64_t offset, std::vector<Scalar>& shown) const {
    if (axis == view_.shape.size()) {
      shown.push_back(Scalar::load(view_.data + offset * size_bytes(view_.dtype), view_.dtype));
      return;
    }
    for (const std::int64_t i : positions(axis)) {
      if (i != kGap) gather(axis + 1, offset + i * view_.strides[axis], shown);
    }
  }

  std::string row() {
    const std::size_t rank = view_.shape.size();
    std::string text = "[";
    std::size_t column = rank;
    for (const std::int64_t i : positions(rank - 1)) {
      const std::string word = i == kGap ? "..." : texts_[next_++];
      if (column > rank && column + 1 + word.size() > kLineWidth - rank) {
        text.erase(text.find_last_not_of(' ') + 1);
        text += "\n" + std::string(rank, ' ');
        column = rank;
      } else if (column > rank) {
        text += ' ';
        ++column;
      }
      text += word;
      column += word.size();
    }
    return text + "]";
  }

  const View& view_;
  Texts texts_;
  std::size_t next_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Array& array) {
  if (array.size() == 0) return stream << "[]";
  const Array on_host = array.to(Device::cpu());
  const View& view = view_of(on_host);
  return stream << (view.shape.empty() ? format_alone(Scalar::load(view.data, view.dtype))
                                       : Layout(view).block(0));
}

}  // namespace symx
