// What mode=debug adds to a call.
#include "runtime/self_check.hpp"

#include <algorithm>

#include "core/array.hpp"

namespace symx {
namespace {

/// Half the digits, on the scale of the largest element or of 1: sums may be reordered and may cancel.
double tolerance_for(const Array& expected) {
  if (!is_inexact(expected.dtype())) return 0;
  double scale = 1;
  for (const Complex value : expected.to_vector<Complex>()) {
    if (std::isfinite(std::abs(value))) scale = std::max(scale, std::abs(value));
  }
  return scale * (real_dtype(expected.dtype()) == DType::float32 ? 0x1p-12 : 0x1p-26);
}

}  // namespace

void compare_results(const Definition& definition, Values compiled, Values interpreted) {
  for (std::size_t i = 0; i < compiled.size(); ++i) {
    const Array on_host = compiled[i].to(Device::cpu());
    ElementReader got(view_of(on_host));
    ElementReader wanted(view_of(interpreted[i]));
    const double tolerance = tolerance_for(interpreted[i]);
    for (std::int64_t element = 0; element < on_host.size(); ++element) {
      const Scalar a = got.next();
      const Scalar b = wanted.next();
      if (a == b || (a.is_nan() && b.is_nan()) || std::abs(a.as<Complex>() - b.as<Complex>()) < tolerance)
        continue;
      const Var& result = definition.graph.results[i];
      fail_at<NumericError>(node_of(result).origin,
                            "element {} of {} is {} when compiled, but {} when interpreted.", element,
                            describe(result), to_string(a), to_string(b));
    }
  }
}

}  // namespace symx
