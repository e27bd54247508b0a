// What a workload is, and the two lists of them that mirror workloads.py.
#pragma once

#include <cmath>
#include <string>
#include <variant>

#include "harness.hpp"

namespace bench {

using Body = std::function<symx::Vars(const symx::Vars&)>;

/// Gradient descent. The workload's inputs are those of `network`.
struct Training {
  symx::Var (*loss)(const symx::Vars& weights, const symx::Var& x, const symx::Var& y);
  double rate;
  int steps;
};

struct Workload {
  std::string name;
  std::variant<Body, Training> program;
  std::function<Arrays()> inputs;
  bool latency = false;  // also timed from host memory to host memory
  std::size_t samples = 100;
};

/// `big` selects the GPU sizes; otherwise the sizes suit a few CPU cores.
std::vector<Workload> suite(bool big);
std::vector<Workload> siblings(bool big);

/// Puts off making the `units`, which only the chosen workloads need.
template <class T = float>
std::function<Arrays()> units_of(const std::vector<symx::Shape>& shapes) {
  return [shapes] { return units<T>(shapes); };
}

/// The weights and the bias of each layer, then a batch and its one-hot labels.
template <class T>
Arrays network(std::int64_t batch, const symx::Shape& widths) {
  Arrays arrays;
  for (std::size_t k = 0; k + 1 < widths.size(); ++k) {
    const double bound = 1 / std::sqrt(widths[k]);
    arrays.push_back(uniform<T>(k + 1, -bound, bound, {widths[k], widths[k + 1]}));
    arrays.push_back(symx::Array::zeros({widths[k + 1]}, symx::dtype_of<T>));
  }
  const std::int64_t classes = widths[widths.size() - 1];
  std::vector<T> labels(batch * classes);
  for (std::int64_t i = 0; i < batch; ++i) labels[i * classes + i % classes] = 1;
  arrays.push_back(uniform<T>(9, 0, 1, {batch, widths[0]}));
  arrays.emplace_back(labels, symx::Shape{batch, classes});
  return arrays;
}

}  // namespace bench
