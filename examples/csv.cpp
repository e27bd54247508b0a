// Turns a CSV file's bytes into text, then rows of cells, then a header and typed columns.
#include "csv.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <map>
#include <optional>
#include <system_error>
#include <tuple>
#include <utility>

namespace csv {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

/// `parse` puts the file's name in front.
[[noreturn]] void fail(std::size_t line, const std::string& cause) {
  throw Error("line " + std::to_string(line) + ": " + cause);
}

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool remove_any_prefix(std::string_view& text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return remove_prefix(text, prefix); });
}

std::string_view remove_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

std::string_view trim(std::string_view text) {
  while (remove_any_prefix(text, {" ", "\t", "\u00a0"})) continue;
  while (text.ends_with(' ') || text.ends_with('\t') || text.ends_with("\u00a0")) {
    text.remove_suffix(text.ends_with("\u00a0") ? 2 : 1);
  }
  return text;
}

bool is_one_of(std::string text, std::initializer_list<std::string_view> lower_case_words) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return std::ranges::find(lower_case_words, text) != lower_case_words.end();
}

// Text

std::string utf16_to_utf8(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) throw Error("the UTF-16 text stops in the middle of a character");
  const auto unit = [&](std::size_t at) -> unsigned {
    return static_cast<unsigned char>(bytes[at + !big_endian]) << 8 |
           static_cast<unsigned char>(bytes[at + big_endian]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    unsigned code = unit(at);
    if (code >> 10 == 0x36 && at + 2 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    constexpr std::array<unsigned, 4> kLeads{0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text += static_cast<char>(kLeads[tail] | code >> 6 * tail);
    while (tail-- > 0) text += static_cast<char>(0x80 | (code >> 6 * tail & 0x3f));
  }
  return text;
}

/// Without a byte order mark, and with every line ended by '\n'.
std::string decode(std::string_view bytes) {
  std::string converted;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    converted = utf16_to_utf8(bytes, bytes[0] == '\xfe');
    bytes = converted;
  }
  if (bytes.find('\0') != kNone)
    throw Error("it holds NUL bytes, so it is not text: save it as CSV in UTF-8");
  remove_prefix(bytes, "\ufeff");
  if (bytes.ends_with('\x1a')) bytes.remove_suffix(1);  // the end-of-file mark of DOS
  std::string text;
  while (!bytes.empty()) {
    if (remove_any_prefix(bytes, {"\r\n", "\r"})) {
      text += '\n';
    } else {
      text += bytes.front();
      bytes.remove_prefix(1);
    }
  }
  return text + '\n';
}

// Cells

/// Reads "-1234.5e3", with thousands in threes or not at all. `mark` is the decimal mark, '.' or ','.
std::optional<double> to_number(std::string_view text, char mark) {
  std::string plain = remove_any_prefix(text, {"-", "\u2212"}) ? "-" : "";
  if (plain.empty()) remove_prefix(text, "+");
  const std::string_view leading = remove_digits(text);
  plain += leading;
  if (!leading.empty() && leading.size() <= 3 && leading[0] != '0') {
    while (remove_any_prefix(text, {mark == '.' ? "," : ".", " ", "'", "\u2019", "\u00a0", "\u202f"})) {
      const std::string_view group = remove_digits(text);
      if (group.size() != 3) return {};
      plain += group;
    }
  }
  if (remove_prefix(text, {&mark, 1})) plain += '.';
  if (text.find_first_not_of("0123456789eE+-") != kNone || (plain.empty() && !text.empty())) return {};
  plain += text;

  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc() || end != plain.data() + plain.size()) return {};
  return value;
}

bool is_number(std::string_view cell) { return to_number(cell, '.') || to_number(cell, ','); }

bool is_missing(const std::string& cell) {
  return is_one_of(cell, {"", "-", "?", ".", "na", "n/a", "nan", "null", "none", "inf", "-inf", "#n/a",
                          "#div/0!", "#value!", "#num!", "#ref!"});
}

/// A number, bare or dressed as in "$5", "(5)", "5%" and "5 cm". Labels such as "A5" and "5th" are not.
bool is_quantity(std::string_view cell) {
  const std::size_t first = cell.find_first_of(kDigits), end = cell.find_last_of(kDigits) + 1;
  if (first == kNone) return false;
  const std::string_view before = cell.substr(0, first), digits = cell.substr(first, end - first),
                         after = cell.substr(end);
  const auto is_symbols = [](std::string_view text) {
    return std::ranges::none_of(text,
                                [](char c) { return c == '#' || ((c | 32) >= 'a' && (c | 32) <= 'z'); });
  };
  const bool unit_follows =
      trim(after).size() <= 3 && (after.starts_with(' ') || digits.find_first_of(".,") != kNone);
  return is_number(digits) && before.size() <= 5 && is_symbols(before) && (is_symbols(after) || unit_follows);
}

// Rows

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

/// Stops at the separator or line end that follows the cell.
std::string remove_cell(std::string_view& text, char separator, std::string& fault) {
  while (remove_prefix(text, " ")) continue;
  std::string cell;
  const bool quoted = remove_prefix(text, "\"");
  for (bool open = quoted; open;) {
    const std::size_t quote = text.find('"');
    if (quote == kNone) {
      fault = "a quote is never closed";
      break;
    }
    cell += text.substr(0, quote);
    text.remove_prefix(quote + 1);
    open = remove_prefix(text, "\"");
    if (open) cell += '"';
  }
  const std::string_view rest = text.substr(0, text.find_first_of(std::string{separator, '\n'}));
  text.remove_prefix(rest.size());
  if (quoted && fault.empty() && !trim(rest).empty()) fault = "text follows a closing quote";
  // Two stray quotes, such as ditto marks, would otherwise swallow the rows between them.
  if (const std::size_t line_end = cell.find('\n'); line_end != kNone && fault.empty()) {
    const std::string_view later = std::string_view(cell).substr(line_end + 1);
    const std::size_t next = later.find(separator);
    if (next != kNone && is_number(later.substr(0, next))) fault = "a quote runs on into the next row";
  }
  return std::string(trim(cell.append(rest)));
}

/// Leaves out blank lines and rows of empty cells.
Rows split(std::string_view text, char separator) {
  Rows rows;
  for (std::size_t line = 1; !text.empty();) {
    Row row{.line = line, .cells = {}, .fault = {}};
    const char* const start = text.data();
    do {
      row.cells.push_back(remove_cell(text, separator, row.fault));
    } while (remove_prefix(text, {&separator, 1}));
    remove_prefix(text, "\n");
    line += std::count(start, text.data(), '\n');
    if (row.filled() > 0 || !row.fault.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

/// The one that leaves the most digits inside numbers: commas cut "5,1;3,5" into "5", "1;3" and "5".
char find_separator(std::string_view text) {
  char best = ',';
  std::size_t most = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    std::size_t digits = 0;
    for (const Row& row : split(text, separator)) {
      if (row.cells.size() == 1) continue;
      for (const std::string& cell : row.cells) {
        if (is_quantity(cell))
          digits += std::ranges::count_if(cell, [](char c) { return c >= '0' && c <= '9'; });
      }
    }
    if (digits > most) std::tie(best, most) = std::pair(separator, digits);
  }
  return best;
}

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
  std::string text = decode(bytes);
  const bool declared = text.starts_with("sep=") && text.find('\n') == 5;  // Excel's convention
  const char separator = declared ? text[4] : find_separator(text);
  if (declared) text.erase(0, 5);
  Rows rows = split(text, separator);
  for (const Row& row : rows) {
    if (!row.fault.empty()) fail(row.line, row.fault);
  }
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
