// The CSV reader's lower half: rows of cells, and what a single cell holds.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace csv {

inline constexpr std::size_t kNone = std::string_view::npos;
inline constexpr std::string_view kDigits = "0123456789";

/// Throws an Error. `parse` puts the file's name in front.
[[noreturn]] void fail(std::size_t line, const std::string& cause);

bool is_one_of(std::string text, std::initializer_list<std::string_view> lower_case_words);
/// Reads "-1234.5e3", with thousands in threes or not at all. `mark` is the decimal mark, '.' or ','.
std::optional<double> to_number(std::string_view text, char mark);
/// With either decimal mark.
bool is_number(std::string_view cell);
bool is_missing(const std::string& cell);
/// A number, bare or dressed as in "$5", "(5)", "5%" and "5 cm". Labels such as "A5" and "5th" are not.
bool is_quantity(std::string_view cell);

struct Row {
  std::size_t line = 0;
  std::vector<std::string> cells;
  std::string fault;  // kept for later, because a separator that is only being tried may be the cause

  std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
  std::size_t first_filled() const {
    return std::ranges::find_if(cells, [](const std::string& cell) { return !cell.empty(); }) - cells.begin();
  }
  bool has_number() const { return std::ranges::any_of(cells, is_number); }
};
using Rows = std::vector<Row>;

struct SplitFile {
  Rows rows;
  char separator;
};

/// Works out the encoding, the line ends and the separator.
SplitFile split_file(std::string_view bytes);

}  // namespace csv
