// Inputs and clocks that the benchmark programs share.
#include "harness.hpp"

#include <algorithm>

namespace bench {

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double noise(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t hash = (index + (seed << 32)) * 0x9E3779B97F4A7C15;
  hash = (hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93;
  return static_cast<double>(hash >> 11) * 0x1p-53;
}

Arrays to_device(const Arrays& arrays) {
  Arrays copies;
  for (const symx::Array& array : arrays) copies.push_back(array.to(symx::current_device()));
  symx::synchronize();
  return copies;
}

}  // namespace bench
