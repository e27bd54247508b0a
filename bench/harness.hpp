// Inputs and clocks that the benchmark programs share.
#pragma once

#include <symx/symx.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

namespace bench {

using Arrays = std::vector<symx::Array>;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start);
double median(std::vector<double> values);

/// The time of one call among `count` back to back, which end in a wait for the device.
template <class Call, class Wait>
double mean_seconds(int count, const Call& call, const Wait& wait) {
  const auto start = Clock::now();
  for (int i = 0; i < count; ++i) call();
  wait();
  return seconds_since(start) / count;
}

/// The median rate of a transfer, after one that touches the memory. It must be complete when it returns.
double transfer_bytes_per_second(std::size_t size_bytes, const std::function<void()>& transfer);

struct Cost {
  double seconds;  // the median of several batches
  std::int64_t launches;
};

/// Of one call, which has been made before and so compiles nothing.
Cost warm_cost(const std::function<void()>& call);

/// Element `index` of a reproducible stream in [0, 1), which inputs.py generates identically.
double noise(std::uint64_t seed, std::uint64_t index);

template <class T = float>
symx::Array uniform(std::uint64_t seed, double low, double high, const symx::Shape& shape) {
  symx::Array array = symx::Array::zeros(shape, symx::dtype_of<T>);
  T* const values = array.data<T>();
  const std::int64_t count = array.size();
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(low + (high - low) * noise(seed, i));
  return array;
}

/// One array in [-1, 1) for each shape, with the seeds 1, 2 and so on.
template <class T = float>
Arrays units(const std::vector<symx::Shape>& shapes) {
  Arrays arrays;
  for (const symx::Shape& shape : shapes) arrays.push_back(uniform<T>(arrays.size() + 1, -1, 1, shape));
  return arrays;
}

/// Every extent is dynamic, as for a user who writes matrix<float>("x").
symx::Vars inputs_like(const Arrays& arrays);

/// Copies on the current device, complete when this returns.
Arrays to_device(const Arrays& arrays);

}  // namespace bench
