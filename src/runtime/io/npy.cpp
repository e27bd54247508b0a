// NumPy's format for one array: a magic string, a version, a Python dictionary, and the elements.
#include "runtime/io/npy.hpp"

#include <bit>
#include <charconv>
#include <cmath>

#include "core/support.hpp"
#include "runtime/transfer.hpp"
#include "symx/io.hpp"

namespace symx {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::int64_t kMostHeaderBytes = 1 << 20;
constexpr std::int64_t kHeaderAlignment = 64;
constexpr char kOwnOrder = std::endian::native == std::endian::little ? '<' : '>';

std::string code_of(DType dtype) {
  const char kind = dtype == DType::boolean ? 'b'
                    : is_signed(dtype)      ? 'i'
                    : is_unsigned(dtype)    ? 'u'
                    : is_complex(dtype)     ? 'c'
                                            : 'f';
  return fmt::format("{}{}", kind, size_bytes(dtype));
}

struct Header {
  DType dtype = DType::float64;
  bool is_half = false;  // float16, which is read as uint16
  bool is_swapped = false;
  bool is_column_major = false;
  Shape shape;
};

class HeaderParser {
 public:
  HeaderParser(std::string_view text, const Source& source) : rest_(text), source_(source) {}

  Header parse() {
    std::vector<std::string_view> keys;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      if (contains(keys, key)) refuse();
      keys.push_back(key);
      expect(":");
      parse_value(key);
      if (!take(",") && !rest_.starts_with('}')) refuse();
    }
    skip_blanks();
    if (keys.size() != 3 || !rest_.empty()) refuse();
    return header_;
  }

 private:
  [[noreturn]] void refuse() const { source_.refuse("its header is damaged"); }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool take(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  /// Python 2 may have put a u in front.
  std::string_view quoted() {
    take("u");
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) refuse();
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  void parse_value(std::string_view key) {
    if (key == "descr") return parse_dtype();
    if (key == "shape") return parse_shape();
    if (key != "fortran_order") refuse();
    header_.is_column_major = take("True");
    if (!header_.is_column_major) expect("False");
  }

  void parse_dtype() {
    if (take("["))
      source_.refuse("it holds records, which symx has no dtype for. Save each field as an array");
    const std::string_view written = quoted();
    std::string_view code = written;
    if (!code.empty() && contains(std::string_view("<>|="), code[0])) {
      header_.is_swapped = (code[0] == '<' || code[0] == '>') && code[0] != kOwnOrder;
      code.remove_prefix(1);
    }
    header_.is_half = code == "f2";
    for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
      header_.dtype = static_cast<DType>(number);
      if (code_of(header_.dtype) == (header_.is_half ? "u2" : code)) return;
    }
    source_.refuse("it holds '{}', which symx has no dtype for. Convert it to numbers with astype",
                   written.substr(0, 32));
  }

  void parse_shape() {
    expect("(");
    while (!take(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) refuse();
      rest_.remove_prefix(end - rest_.data());
      take("L");
      if (!take(",") && !rest_.starts_with(')')) refuse();
      header_.shape.push_back(extent);
      if (header_.shape.size() > kMaxRank) source_.refuse("its rank is above the limit of {}", kMaxRank);
    }
    if (!is_countable(header_.shape))
      source_.refuse("its shape {} is above the limit of 2^56 elements", to_string(header_.shape));
  }

  std::string_view rest_;
  const Source& source_;
  Header header_;
};

Header read_header(Source& source) {
  const std::string start = source.read_text(std::min<std::int64_t>(source.bytes_left(), 8), "its header");
  if (start.starts_with("PK")) source.refuse("it is an archive. Use load_npz or load_function");
  if (start.size() < 8 || !start.starts_with(kMagic)) source.refuse("it is no .npy file");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) source.refuse("its format's version is {}, and symx reads 1 to 3", version);
  std::array<unsigned char, 4> digits{};
  source.read(digits.data(), version == 1 ? 2 : 4, "its header");
  std::int64_t length = 0;
  for (std::size_t k = digits.size(); k-- > 0;) length = length << 8 | digits[k];
  if (length > kMostHeaderBytes)
    source.refuse("its header claims {} bytes, above the limit of {}", length, kMostHeaderBytes);
  return HeaderParser(source.read_text(length, "its header"), source).parse();
}

float from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  const float size = exponent == 31  ? (fraction == 0 ? HUGE_VALF : NAN)
                     : exponent == 0 ? std::ldexp(fraction, -24)
                                     : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

Array widened(const View& halves) {
  const auto* next = reinterpret_cast<const std::uint16_t*>(halves.data);
  return generate_array(DType::float32, halves.shape, [&] { return Scalar(from_half(*next++)); });
}

Shape reversed(const Shape& shape) {
  return std::vector(std::make_reverse_iterator(shape.end()), std::make_reverse_iterator(shape.begin()));
}

}  // namespace

Array read_npy(Source& source) {
  const Header header = read_header(source);
  const std::string what = "an array of the shape " + to_string(header.shape);
  const std::int64_t bytes = element_count(header.shape) * size_bytes(header.dtype);
  source.expect(bytes, what);
  Array array = allocate(header.dtype, header.shape);
  std::byte* const data = view_of(array).data;
  source.read(data, bytes, what);

  const int word = size_bytes(real_dtype(header.dtype));
  for (std::int64_t at = 0; header.is_swapped && at < bytes; at += word)
    std::reverse(data + at, data + at + word);
  for (std::int64_t at = 0; header.dtype == DType::boolean && at < bytes; ++at)
    data[at] = std::min(data[at], std::byte{1});
  if (header.is_half) array = widened(view_of(array));
  if (!header.is_column_major) return array;
  return packed_copy(
      view_of(restride(array, header.shape, reversed(row_major_strides(reversed(header.shape))))),
      array.dtype());
}

NpyImage::NpyImage(const Array& array) {
  const View& view = view_of(array);
  elements_ = !view.device.is_gpu() && view.is_row_major() ? array : copy_to(view, Device::cpu());
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                  size_bytes(view.dtype) == 1 ? '|' : kOwnOrder, code_of(view.dtype), to_string(view.shape));
  constexpr std::int64_t kLead = kMagic.size() + 4;
  text.resize(round_up(kLead + std::ssize(text) + 1, kHeaderAlignment) - kLead, ' ');
  text.back() = '\n';
  header_ = std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size()) +
            static_cast<char>(text.size() >> 8) + text;
}

std::array<std::span<const std::byte>, 2> NpyImage::pieces() const {
  const View& view = view_of(elements_);
  return {std::as_bytes(std::span(header_)), {view.data, static_cast<std::size_t>(view.size_bytes())}};
}

Array load_npy(const std::filesystem::path& path) {
  InputFile file(path);
  return read_npy(file);
}

void save_npy(const std::filesystem::path& path, const Array& array) {
  Replacement file(path);
  file.write(NpyImage(array).pieces());
  file.commit();
}

}  // namespace symx
