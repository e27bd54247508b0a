// The elementwise operations by name, with the accuracy that each promises.
#pragma once

#include <string>

#include "support/arrays.hpp"

namespace tests {

struct Accuracy {
  /// 0 demands the exact result.
  double ulps = 0;
  /// Smaller results may be as far off as one of this size, for functions that cancel near their zeros.
  double smallest_scale = 0;
  bool keeps_sign_of_zero = true;
};

/// Builds the operation: a function's name, NumPy's name for an operator, or a dtype's name for a cast.
Var build(const std::string& name, const sx::Vars& operands);
Accuracy accuracy_of(const std::string& name);

/// The distance in units of the last place of `dtype`. NaN and infinities are at 0 from themselves and
/// infinitely far from all else, except that an infinity also matches a number that rounds to it.
double ulps_between(long double got, long double wanted, DType dtype, double smallest_scale);

}  // namespace tests
