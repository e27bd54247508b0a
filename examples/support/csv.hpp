// Reads a table of numbers from a CSV file, as spreadsheets save them.
//
// The encoding, line ends, separator, decimal mark, title rows and header are worked out from the content,
// never from the locale. What cannot be read with certainty is an Error.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace csv {

/// The message names the file, the line and the cause.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct TextColumn {
  std::string name;
  std::vector<std::string> cells;
};

/// At least one row and one numeric column. A column with no name is called "column 3", counting from 1.
struct Table {
  std::vector<std::string> names;        // of the numeric columns
  std::vector<double> values;            // row-major, all finite
  std::vector<TextColumn> text_columns;  // labels, dates, and row numbers headed "id", "index" or nothing
  std::vector<std::string> titles;       // the rows above the table
  bool has_header = false;

  std::size_t columns() const { return names.size(); }
  std::size_t rows() const { return values.size() / columns(); }
  std::span<const double> row(std::size_t position) const {
    return std::span(values).subspan(position * columns(), columns());
  }
};

/// `source` stands for the file in messages.
Table parse(std::string_view bytes, std::string_view source);
Table read(const std::filesystem::path& path);

}  // namespace csv
