// A CSV file as a classifier takes it: standardised features, and a class for each row.
#pragma once

#include <symx/array.hpp>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace examples {

/// The standardised value is (value - mean) / scale.
struct Feature {
  std::string name;
  double mean;
  double scale;
};

struct Dataset {
  std::vector<Feature> features;
  symx::Array values;  // rows by features; each column has mean 0, and variance 1 unless it is constant
  std::string label_name;
  std::vector<std::string> classes;  // at least two, sorted
  std::vector<std::int64_t> labels;  // positions in `classes`

  /// A name that is not a class is an error that lists those that are.
  std::int64_t label_of(std::string_view name) const;
  /// "147 of 150 (98.0%)"
  std::string describe_share(std::int64_t rows) const;
};

/// The classes are in the last column of text in which values recur, or failing that in the last column of
/// numbers. The other numeric columns are the features.
Dataset read_dataset(const std::filesystem::path& path);

}  // namespace examples
