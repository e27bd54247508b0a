// What one call costs, in launches and bytes.
#pragma once

#include <vector>

#include "support/backend.hpp"

namespace tests {

struct Measured {
  sx::Outputs results;
  std::int64_t launches = 0;
  std::int64_t extra_bytes = 0;
};

/// Moves the arrays to the device first, so that their copies are not counted.
inline Measured measure(const sx::Function& f, std::vector<Array> arguments) {
  for (Array& argument : arguments) {
    if (argument.rank() > 0) argument = argument.to(sx::current_device());
  }
  Measured call;
  call.extra_bytes =
      extra_bytes_in([&] { call.launches = launches_in([&] { call.results = f.call(arguments); }); });
  return call;
}

}  // namespace tests
