// Turns the words of a command line into a function's arguments.
#include "arguments.hpp"

#include <charconv>
#include <optional>

namespace cli {
namespace {

namespace sx = symx;

/// Calls `f(T{})` with the C++ type that the dtype holds.
template <class F>
sx::Array with_type(sx::DType dtype, const F& f) {
  sx::Array result;
  const auto try_each = [&]<class... T>(T... types) {
    ((sx::dtype_of<T> == dtype ? void(result = f(types)) : void()), ...);
  };
  try_each(bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{}, std::uint8_t{},
           std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, float{}, double{}, std::complex<float>{},
           std::complex<double>{});
  return result;
}

template <class T>
std::optional<T> parse(std::string_view text) {
  if constexpr (std::same_as<T, bool>) {
    if (text == "true" || text == "True" || text == "1") return true;
    return text == "false" || text == "False" || text == "0" ? std::optional(false) : std::nullopt;
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (text.starts_with('+')) text.remove_prefix(1);
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
  } else {
    return parse<typename T::value_type>(text);
  }
}

std::optional<sx::Shape> parse_shape(std::string_view text) {
  sx::Shape shape;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("x,", start), text.size());
    const std::optional<std::int64_t> extent = parse<std::int64_t>(text.substr(start, end - start));
    if (!extent || *extent < 0) return std::nullopt;
    shape.push_back(*extent);
    start = end + 1;
  }
  return shape;
}

std::string name_of(const sx::Port& input) { return input.name.empty() ? "an unnamed input" : input.name; }

sx::Array read_word(const sx::Port& input, const std::string& word, Outlines* outlines) {
  if (input.shape.empty() && (parse<double>(word) || !std::filesystem::exists(word)) &&
      !word.ends_with(".npy")) {
    return with_type(input.dtype, [&]<class T>(T) {
      const std::optional<T> number = parse<T>(word);
      if (!number)
        throw UsageError("'" + word + "', for " + name_of(input) +
                         ", is neither a file nor a number that fits " + to_string(input.dtype) + ".");
      return sx::Array(std::vector{*number}, {});
    });
  }
  const std::optional<sx::Shape> shape = outlines != nullptr ? parse_shape(word) : std::nullopt;
  return shape ? outlines->make(input.dtype, *shape) : sx::load_npy(word);
}

std::vector<sx::Array> read_archive(const std::vector<sx::Port>& inputs, const std::string& path) {
  const std::map<std::string, sx::Array> members = sx::load_npz(path);
  std::vector<sx::Array> arguments;
  for (const sx::Port& input : inputs) {
    // NumPy's savez numbers the arrays that it is given without names.
    auto found = members.find(input.name);
    if (found == members.end()) found = members.find("arr_" + std::to_string(arguments.size()));
    if (found == members.end()) throw UsageError("'" + path + "' has no array for " + name_of(input) + ".");
    arguments.push_back(found->second);
  }
  return arguments;
}

}  // namespace

sx::Array Outlines::make(sx::DType dtype, const sx::Shape& shape) {
  return with_type(dtype, [&]<class T>(T) {
    sx::Shape strides;
    std::int64_t size = 1;
    bool overflows = false;
    for (const std::int64_t extent : shape) {
      strides.push_back(size);
      overflows |= __builtin_mul_overflow(size, extent, &size);
    }
    if (overflows || size > std::int64_t{1} << 48)
      throw UsageError("the shape " + to_string(shape) + " is too large.");
    // A single element may be read.
    if (size <= 1) return sx::Array::zeros(shape, dtype);
    const std::int64_t address = next_address_;
    next_address_ += (size * std::int64_t{sizeof(T)} / 4096 + 1) * 4096;
    return sx::Array::view(reinterpret_cast<T*>(address), shape, column_major_ ? strides : sx::Shape());
  });
}

std::vector<sx::Array> read_arguments(const sx::Function& function, const std::vector<std::string>& words,
                                      Outlines* outlines) {
  const std::vector<sx::Port> inputs = function.inputs();
  std::vector<sx::Array> arguments;
  if (words.size() == 1 && words[0].ends_with(".npz")) {
    arguments = read_archive(inputs, words[0]);
  } else if (words.size() == inputs.size()) {
    for (std::size_t k = 0; k < words.size(); ++k)
      arguments.push_back(read_word(inputs[k], words[k], outlines));
  } else {
    std::string names;
    for (const sx::Port& input : inputs) names += (names.empty() ? "" : ", ") + name_of(input);
    throw UsageError("the function takes " + std::to_string(inputs.size()) + " arguments (" + names +
                     "), not " + std::to_string(words.size()) + ".");
  }
  for (sx::Array& argument : arguments) {
    if (outlines != nullptr && argument.size() > 1)
      argument = outlines->make(argument.dtype(), argument.shape());
  }
  return arguments;
}

}  // namespace cli
