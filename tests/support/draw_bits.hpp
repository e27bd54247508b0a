// The draws that docs/random.md promises, worked out with Random123 and long double.
#pragma once

#include <cstdint>
#include <vector>

#include "support/arrays.hpp"

namespace tests {

/// Everything but the element that a draw's bits depend on.
struct DrawSite {
  std::uint64_t seed = 0;
  std::uint64_t calls = 0;
  std::uint64_t number = 0;
  /// The steps and elements of the loops and vmaps that are open, the outermost first.
  std::vector<std::uint64_t> open{};
};

std::uint64_t seed_of_part(std::uint64_t seed, std::uint64_t part);

// These three are not rounded to the dtype.
long double uniform_at(const DrawSite& site, std::int64_t element, DType dtype = DType::float64);
long double normal_at(const DrawSite& site, std::int64_t element, DType dtype = DType::float64);
long double exponential_at(const DrawSite& site, std::int64_t element, DType dtype = DType::float64);
std::int64_t integer_at(const DrawSite& site, std::int64_t element, std::int64_t low, std::int64_t high);

}  // namespace tests
