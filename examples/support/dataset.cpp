// Picks a table's column of classes, and standardises the other columns.
#include "dataset.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include "csv.hpp"

namespace examples {
namespace {

std::vector<std::string> distinct(std::vector<std::string> cells) {
  std::ranges::sort(cells);
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
  return cells;
}

/// Names, row numbers and measurements seldom recur, and a note is often the same in every row.
bool holds_classes(const csv::TextColumn& column) {
  const std::size_t count = distinct(column.cells).size();
  return count >= 2 && 2 * count <= column.cells.size() + 1;
}

csv::TextColumn last_numbers_as_text(const csv::Table& table) {
  csv::TextColumn column{.name = table.names.back(), .cells = {}};
  for (std::size_t row = 0; row < table.rows(); ++row) {
    std::array<char, 32> text{};
    column.cells.emplace_back(text.begin(),
                              std::to_chars(text.begin(), text.end(), table.row(row).back()).ptr);
  }
  return column;
}

Feature measure(const csv::Table& table, std::size_t column) {
  // Counting from the first value gives a constant column a variance of exactly 0.
  const double first = table.row(0)[column];
  double offset = 0, variance = 0;
  const auto rows = static_cast<double>(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) offset += (table.row(row)[column] - first) / rows;
  const double mean = first + offset;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    variance += std::pow(table.row(row)[column] - mean, 2) / rows;
  }
  return {.name = table.names[column], .mean = mean, .scale = variance > 0 ? std::sqrt(variance) : 1};
}

}  // namespace

std::int64_t Dataset::label_of(std::string_view name) const {
  const auto found = std::ranges::lower_bound(classes, name, std::less<>());
  if (found != classes.end() && *found == name) return found - classes.begin();
  std::string known;
  for (const std::string& each : classes) known += (known.empty() ? "" : ", ") + each;
  throw std::runtime_error("no row's " + label_name + " is '" + std::string(name) + "': choose from " +
                           known);
}

std::string Dataset::describe_share(std::int64_t rows) const {
  std::ostringstream text;
  text << rows << " of " << labels.size() << " (" << std::fixed << std::setprecision(1)
       << 100 * static_cast<double>(rows) / static_cast<double>(labels.size()) << "%)";
  return text.str();
}

Dataset read_dataset(const std::filesystem::path& path) {
  const csv::Table table = csv::read(path);
  const auto error = [&](const std::string& cause) { return csv::Error(path.string() + ": " + cause); };

  const auto text = std::find_if(table.text_columns.rbegin(), table.text_columns.rend(), holds_classes);
  const bool numbered = text == table.text_columns.rend();
  const csv::TextColumn labels = numbered ? last_numbers_as_text(table) : *text;
  const std::size_t features = table.columns() - (numbered ? 1 : 0);
  if (!holds_classes(labels)) {
    throw error("no column holds classes: add a last one with two or more names or numbers that recur");
  }
  if (features == 0) throw error("there is no column of numbers apart from the classes in " + labels.name);

  Dataset data;
  data.label_name = labels.name;
  data.classes = distinct(labels.cells);
  for (std::size_t column = 0; column < features; ++column) {
    const Feature& feature = data.features.emplace_back(measure(table, column));
    if (!std::isfinite(feature.mean + feature.scale)) {
      throw error("the variance of " + feature.name + " overflows: scale the column down");
    }
  }
  std::vector<double> values;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (labels.cells[row].empty()) {
      throw error(labels.name + " is empty in row " + std::to_string(row + 1) +
                  " of the data: fill it in, or remove the row");
    }
    data.labels.push_back(data.label_of(labels.cells[row]));
    for (std::size_t column = 0; column < features; ++column) {
      values.push_back((table.row(row)[column] - data.features[column].mean) / data.features[column].scale);
    }
  }
  data.values = symx::Array(values, {table.rows(), features});
  return data;
}

}  // namespace examples
