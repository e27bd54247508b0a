// Finds the titles, the header and the typed columns among a CSV file's rows of cells.
#include "csv.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "csv_cells.hpp"

namespace csv {
namespace {

// Layout

struct Layout {
  std::vector<std::string> titles;
  std::optional<Row> header;
  Rows data;
};

/// Among the rows that hold numbers. Of two counts that are as common, the larger.
template <class Count>
std::size_t usual(const Rows& rows, Count count) {
  std::map<std::size_t, std::size_t, std::greater<>> tally;
  for (const Row& row : rows) tally[count(row)] += row.has_number();
  return std::ranges::max_element(tally, {}, [](const auto& entry) { return entry.second; })->first;
}

std::string join(const Row& row) {
  std::string text;
  for (const std::string& cell : row.cells) text += (text.empty() || cell.empty() ? "" : " ") + cell;
  return text;
}

/// The header is the fullest row of words above the first complete row of data.
Layout find_layout(Rows rows) {
  if (std::ranges::none_of(rows, &Row::has_number)) {
    if (rows.empty()) throw Error("the file is empty");
    fail(rows.back().line, "the file ends with no row of plain numbers between commas, semicolons or tabs");
  }
  const std::size_t filled = usual(rows, [](const Row& row) { return row.filled(); });
  const auto complete =
      std::ranges::find_if(rows, [&](const Row& row) { return row.has_number() && row.filled() >= filled; });
  const auto is_word = [](const std::string& cell) { return !is_missing(cell) && !is_quantity(cell); };
  const auto is_title = [&](const Row& row) {
    return filled > 1 && row.filled() == 1 && row.first_filled() <= complete->first_filled() &&
           is_word(join(row));
  };

  auto header = complete;
  for (auto row = rows.begin(); row != complete; ++row) {
    // A word must stand over a number, or this is a row of data that has only its labels.
    bool names_a_number = false;
    for (std::size_t i = 0; i < std::min(row->cells.size(), complete->cells.size()); ++i) {
      names_a_number |= is_word(row->cells[i]) && is_number(complete->cells[i]);
    }
    if (row->has_number() || !names_a_number || is_title(*row)) continue;
    // Over a single column a title looks like a header. The later is the header, unless it may be a value.
    const bool follows_title = filled == 1 && join(*row).find_first_of(kDigits) == kNone;
    if (header == complete || row->filled() > header->filled() || follows_title) header = row;
  }

  Layout layout;
  auto row = rows.begin();
  for (; row != header && (header != complete || is_title(*row)); ++row) {
    const std::string& first = row->cells[row->first_filled()];
    if (row->filled() > 1 && is_number(first)) fail(row->line, "a row of numbers stands above the header");
    layout.titles.push_back(join(*row));
  }
  if (header != complete) layout.header = std::move(*row++);
  layout.data.assign(std::make_move_iterator(row), std::make_move_iterator(rows.end()));
  return layout;
}

std::size_t cells_in_use(const Row& row) {
  std::size_t count = row.cells.size();
  while (count > 0 && row.cells[count - 1].empty()) --count;
  return count;
}

/// The number of columns, which every row must have. Empty cells after them do not count.
std::size_t checked_width(const Layout& layout) {
  std::size_t used = 0;
  for (const Row& row : layout.data) used = std::max(used, cells_in_use(row));
  std::size_t width = std::min(used, usual(layout.data, [](const Row& row) { return row.cells.size(); }));
  if (layout.header) width = std::clamp(width, cells_in_use(*layout.header), layout.header->cells.size());
  for (const Row& row : layout.data) {
    if (row.cells.size() >= width && cells_in_use(row) <= width) continue;
    fail(row.line, "expected " + std::to_string(width) + " cells, as in the " +
                       (layout.header ? "header" : "other rows") + ", but found " +
                       std::to_string(row.cells.size()));
  }
  return width;
}

/// Successive years, or the 0, 1, 2 that pandas writes over unnamed columns, and no such run below.
bool starts_with_numbered_header(const Rows& data) {
  const auto counts_up = [](const Row& row) {
    std::vector<double> numbers;
    for (const std::string& cell : row.cells) {
      if (const std::optional<double> number = to_number(cell, '.')) numbers.push_back(*number);
      if (is_number(cell) && cell.find_first_not_of(kDigits) != kNone) return false;
    }
    const bool years = numbers.size() >= 2 && numbers[0] >= 1900 && numbers[0] <= 2100;
    const auto breaks_run = [](double a, double b) { return b != a + 1; };
    return (years || (numbers.size() >= 3 && numbers[0] == 0)) &&
           std::ranges::adjacent_find(numbers, breaks_run) == numbers.end();
  };
  return data.size() > 1 && counts_up(data[0]) && std::ranges::count_if(data, counts_up) == 1;
}

/// Refuses the layouts that would read without an error, but perhaps not as they were meant.
void check_unambiguous(const Layout& layout, std::size_t width, char separator) {
  const auto could_be_one_number = [](const Row& row) {
    return to_number(row.cells[0] + ',' + row.cells[1], ',').has_value();
  };
  if (separator == ',' && width == 2 && !layout.header && !layout.titles.empty() &&
      std::ranges::all_of(layout.data, could_be_one_number)) {
    fail(layout.data[0].line,
         "this could be two columns, or one with decimal commas: name both columns, or use decimal points");
  }
  if (!layout.header && starts_with_numbered_header(layout.data)) {
    fail(layout.data[0].line, "this could be a header or data: name the columns with words");
  }
  for (const std::string& cell : layout.data.back().cells) {
    if (is_one_of(cell, {"total", "totals", "total:", "grand total", "sum"})) {
      fail(layout.data.back().line, "'" + cell + "' marks a summary, not data: remove the row");
    }
  }
}

// Columns

bool is_numeric(const Rows& data, std::size_t column) {
  std::size_t quantities = 0, words = 0;
  for (const Row& row : data) {
    if (!is_missing(row.cells[column])) ++(is_quantity(row.cells[column]) ? quantities : words);
  }
  return quantities > 0 && quantities >= words;
}

/// As pandas, R and databases write in front of the data.
bool numbers_the_rows(const Layout& layout, std::size_t column) {
  if (!layout.header || !is_one_of(layout.header->cells[column], {"", "id", "index"})) return false;
  std::size_t next = layout.data[0].cells[column] == "0" ? 0 : 1;
  return std::ranges::all_of(layout.data,
                             [&](const Row& row) { return row.cells[column] == std::to_string(next++); });
}

/// The first number that reads only one way decides for the file.
char find_decimal_mark(const Rows& data, const std::vector<std::size_t>& columns, char separator) {
  for (const Row& row : data) {
    for (const std::size_t column : columns) {
      const bool point = to_number(row.cells[column], '.').has_value();
      if (point != to_number(row.cells[column], ',').has_value()) return point ? '.' : ',';
    }
  }
  // Spreadsheets use semicolons where the comma is the decimal mark.
  const char mark = separator == ';' ? ',' : '.', other = separator == ';' ? '.' : ',';
  for (const Row& row : data) {
    for (const std::size_t column : columns) {
      const std::string& cell = row.cells[column];
      if (cell.find(other) == kNone || !is_number(cell)) continue;
      fail(row.line, "in '" + cell + "', the '" + other +
                         "' could mark decimals or thousands: save the numbers without thousands separators, "
                         "or with more decimals");
    }
  }
  return mark;
}

double checked_number(const Row& row, std::size_t column, const std::string& name, char mark) {
  const std::string& cell = row.cells[column];
  if (const std::optional<double> value = to_number(cell, mark)) return *value;
  if (cell.empty()) fail(row.line, name + " is empty: fill it in, or remove the row");
  if (is_number(cell))
    fail(row.line, name + " is '" + cell + "', but the decimal mark elsewhere is '" + mark + "'");
  fail(row.line, name + " is '" + cell + "', which is not a plain finite number");
}

Table to_table(const Layout& layout, char separator) {
  const std::size_t width = checked_width(layout);
  check_unambiguous(layout, width, separator);

  Table table;
  table.titles = layout.titles;
  table.has_header = layout.header.has_value();
  std::vector<std::size_t> numeric;
  for (std::size_t column = 0; column < width; ++column) {
    const bool named = layout.header && !layout.header->cells[column].empty();
    std::string name = named ? layout.header->cells[column] : "column " + std::to_string(column + 1);
    if (is_numeric(layout.data, column) && !numbers_the_rows(layout, column)) {
      numeric.push_back(column);
      table.names.push_back(std::move(name));
      continue;
    }
    TextColumn text{.name = std::move(name), .cells = {}};
    for (const Row& row : layout.data) text.cells.push_back(row.cells[column]);
    if (named || std::ranges::count(text.cells, "") != std::ssize(text.cells))
      table.text_columns.push_back(std::move(text));
  }
  if (numeric.empty()) fail(layout.data[0].line, "no column from here on holds mostly numbers");

  const char mark = find_decimal_mark(layout.data, numeric, separator);
  for (const Row& row : layout.data) {
    for (std::size_t i = 0; i < numeric.size(); ++i) {
      table.values.push_back(checked_number(row, numeric[i], table.names[i], mark));
    }
  }
  return table;
}

}  // namespace

Table parse(std::string_view bytes, std::string_view source) try {
  auto [rows, separator] = split_file(bytes);
  return to_table(find_layout(std::move(rows)), separator);
} catch (const Error& error) {
  throw Error(std::string(source) + ": " + error.what());
}

Table read(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()).gcount() > 0) bytes.append(block.data(), file.gcount());
  if (!file.eof()) throw Error(path.string() + ": cannot be read: " + std::generic_category().message(errno));
  return parse(bytes, path.string());
}

}  // namespace csv
