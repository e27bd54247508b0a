// Random numbers that are the same with every standard library.
#pragma once

#include <random>

namespace examples {

/// The standard fixes an engine's bits, but not what its distributions make of them.
inline double uniform(std::mt19937_64& random, double low, double high) {
  return low + (high - low) * (static_cast<double>(random() >> 11) * 0x1p-53);
}

}  // namespace examples
