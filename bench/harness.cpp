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

double transfer_bytes_per_second(std::size_t size_bytes, const std::function<void()>& transfer) {
  transfer();
  std::vector<double> times(7);
  for (double& time : times) time = mean_seconds(1, transfer, [] {});
  return static_cast<double>(size_bytes) / median(times);
}

Cost warm_cost(const std::function<void()>& call) {
  symx::synchronize();
  const std::int64_t before = symx::counters().launches;
  const double once = mean_seconds(1, call, symx::synchronize);
  const std::int64_t launches = symx::counters().launches - before;

  const int count = static_cast<int>(std::clamp(0.03 / once, 1.0, 2000.0));
  std::vector<double> times(7);
  for (double& time : times) time = mean_seconds(count, call, symx::synchronize);
  return {.seconds = median(times), .launches = launches};
}

double noise(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t hash = (index + (seed << 32)) * 0x9E3779B97F4A7C15;
  hash = (hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93;
  return static_cast<double>(hash >> 11) * 0x1p-53;
}

symx::Vars inputs_like(const Arrays& arrays) {
  symx::Vars inputs;
  for (const symx::Array& array : arrays) inputs.push_back(symx::tensor(array.dtype(), array.rank()));
  return inputs;
}

Arrays to_device(const Arrays& arrays) {
  Arrays copies;
  for (const symx::Array& array : arrays) copies.push_back(array.to(symx::current_device()));
  symx::synchronize();
  return copies;
}

}  // namespace bench
