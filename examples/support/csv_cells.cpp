// Turns a CSV file's bytes into text and then rows of cells, and reads the numbers in cells.
#include "csv_cells.hpp"

#include <array>
#include <charconv>
#include <system_error>
#include <tuple>
#include <utility>

#include "csv.hpp"

namespace csv {
namespace {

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

// Rows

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
    const std::string_view rest = text;
    do {
      row.cells.push_back(remove_cell(text, separator, row.fault));
    } while (remove_prefix(text, {&separator, 1}));
    remove_prefix(text, "\n");
    line += std::count(rest.begin(), rest.end() - std::ssize(text), '\n');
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

}  // namespace

void fail(std::size_t line, const std::string& cause) {
  throw Error("line " + std::to_string(line) + ": " + cause);
}

bool is_one_of(std::string text, std::initializer_list<std::string_view> lower_case_words) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return std::ranges::find(lower_case_words, text) != lower_case_words.end();
}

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

SplitFile split_file(std::string_view bytes) {
  std::string text = decode(bytes);
  const bool declared = text.starts_with("sep=") && text.find('\n') == 5;  // Excel's convention
  const char separator = declared ? text[4] : find_separator(text);
  if (declared) text.erase(0, 5);
  Rows rows = split(text, separator);
  for (const Row& row : rows) {
    if (!row.fault.empty()) fail(row.line, row.fault);
  }
  return {std::move(rows), separator};
}

}  // namespace csv
