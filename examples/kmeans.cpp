// Clusters the rows of a CSV file by k-means, with the data and the centroids resident on the device.
#include <symx/symx.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numeric>
#include <random>
#include <span>
#include <stdexcept>

#include "support/csv.hpp"
#include "support/program.hpp"
#include "support/random.hpp"

namespace sx = symx;

namespace {

constexpr std::string_view kUsage =
    "[FILE.csv [CLUSTERS]]\n"
    "Clusters the rows by their numeric columns. The defaults are Fisher's iris data and 3 clusters.";

// Lloyd's algorithm finds a local optimum, so the best of several starts is kept.
constexpr std::int64_t kStarts = 20;
constexpr int kMaxSteps = 300;
// Given to the step in place of a start's number, to go on from the current centroids.
constexpr std::int64_t kContinue = -1;

struct Clustering {
  double inertia = std::numeric_limits<double>::infinity();
  std::vector<std::int64_t> sizes;
  std::vector<double> centroids;
  bool converged = false;
};

struct Search {
  Clustering best;
  int steps = 0;
  std::int64_t later_bytes_to_device = 0;
};

double squared_distance(std::span<const double> a, std::span<const double> b) {
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) total += (a[i] - b[i]) * (a[i] - b[i]);
  return total;
}

/// A position, with probability in proportion to its weight.
std::size_t draw(const std::vector<double>& weights, std::mt19937_64& random) {
  double remaining = examples::uniform(random, 0, std::accumulate(weights.begin(), weights.end(), 0.0));
  std::size_t position = 0;
  while (position + 1 < weights.size() && remaining >= weights[position]) remaining -= weights[position++];
  return position;
}

/// k-means++: each centroid is a row, drawn by its squared distance from the nearest one drawn before.
/// The result has one start in each row.
sx::Array choose_starts(const csv::Table& table, std::size_t clusters) {
  std::mt19937_64 random(0);
  std::vector<double> starts;
  for (std::int64_t start = 0; start < kStarts; ++start) {
    std::vector<double> weights(table.rows(), 1);
    for (std::size_t cluster = 0; cluster < clusters; ++cluster) {
      const std::span<const double> centroid = table.row(draw(weights, random));
      starts.insert(starts.end(), centroid.begin(), centroid.end());
      for (std::size_t row = 0; row < table.rows(); ++row) {
        const double distance = squared_distance(table.row(row), centroid);
        weights[row] = cluster == 0 ? distance : std::min(weights[row], distance);
      }
    }
  }
  return {starts, {kStarts, clusters * table.columns()}};
}

/// One step of Lloyd's algorithm. It takes a start's number or kContinue, moves the centroids, and returns
/// the fields of a Clustering for the centroids that it began with.
sx::Function make_lloyd_step(const csv::Table& table, std::size_t clusters) {
  const sx::Shape shape{clusters, table.columns()};
  const sx::Shared points = sx::shared(sx::Array(table.values, {table.rows(), table.columns()}), "points");
  const sx::Shared starts = sx::shared(choose_starts(table, clusters), "starts");
  const sx::Shared centroids = sx::shared(sx::Array::zeros(shape, sx::DType::float64), "centroids");

  // A restart selects among starts that are on the device already, so it uploads nothing.
  const sx::Var start = sx::scalar<std::int64_t>("start");
  const sx::Var fresh = reshape(matmul(one_hot(start, kStarts, sx::DType::float64), starts), shape);
  const sx::Var current = where(start == kContinue, centroids, fresh);

  const sx::Var distances = sum(square(expand_dims(points, 1) - current), 2);
  const sx::Var members = one_hot(argmin(distances, 1), clusters, sx::DType::float64);
  const sx::Var sizes = expand_dims(sum(members, 0), 1);
  const sx::Var next = where(sizes > 0, matmul(members.T(), points) / sizes, current);

  const sx::Var inertia = sum(min(distances, {1}));
  return sx::function({start}, {inertia, sizes, current, all_of(next == current)},
                      {.updates = {{centroids, next}}});
}

Search search(const csv::Table& table, std::size_t clusters) {
  const sx::Function step = make_lloyd_step(table, clusters);
  Search found;
  std::int64_t first_bytes_to_device = 0;
  for (std::int64_t start = 0; start < kStarts; ++start) {
    sx::Outputs state = step(start);
    if (start == 0) first_bytes_to_device = sx::counters().bytes_to_device;
    int steps = 1;
    for (; steps < kMaxSteps && !state[3].item<bool>(); ++steps) state = step(kContinue);
    found.steps += steps;

    if (const auto inertia = state[0].item<double>(); inertia < found.best.inertia) {
      found.best = {.inertia = inertia,
                    .sizes = state[1].to_vector<std::int64_t>(),
                    .centroids = state[2].to_vector<double>(),
                    .converged = state[3].item<bool>()};
    }
  }
  if (!std::isfinite(found.best.inertia)) {
    throw std::runtime_error("the squared distances overflow: scale the columns down");
  }
  found.later_bytes_to_device = sx::counters().bytes_to_device - first_bytes_to_device;
  return found;
}

void print_clusters(const csv::Table& table, const Clustering& clustering) {
  const auto column = [&](std::size_t position) {
    return std::setw(static_cast<int>(std::max<std::size_t>(table.names[position].size(), 12)));
  };
  std::cout << "cluster    size";
  for (std::size_t j = 0; j < table.columns(); ++j) std::cout << "  " << column(j) << table.names[j];
  std::cout << '\n';
  for (std::size_t i = 0; i < clustering.sizes.size(); ++i) {
    std::cout << std::setw(7) << i + 1 << std::setw(8) << clustering.sizes[i];
    for (std::size_t j = 0; j < table.columns(); ++j) {
      std::cout << "  " << column(j) << clustering.centroids[i * table.columns() + j];
    }
    std::cout << '\n';
  }
}

void print(const csv::Table& table, const Search& found) {
  std::cout << "data: " << table.rows() << " rows, " << table.columns() << " numeric columns"
            << (table.has_header ? "\n" : ", no header\n");
  for (const std::string& title : table.titles) std::cout << "title: " << title << '\n';
  for (const csv::TextColumn& text : table.text_columns) std::cout << "not clustered: " << text.name << '\n';
  std::cout << "device: " << sx::current_device() << '\n'
            << "steps: " << found.steps << " over " << kStarts << " starts\n"
            << "inertia: " << found.best.inertia << (found.best.converged ? "\n" : " (not converged)\n");
  print_clusters(table, found.best);
  std::cout << "bytes moved to the device after the first step: " << found.later_bytes_to_device << '\n';
}

void run(const examples::Arguments& arguments) {
  const csv::Table table = csv::read(arguments.empty() ? examples::iris_path() : arguments[0]);
  const std::string_view clusters = arguments.size() == 2 ? arguments[1] : "3";
  print(table, search(table, examples::parse_count(clusters, "clusters", table.rows())));
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv, {.name = "kmeans", .usage = kUsage, .most_arguments = 2, .run = run});
}
