// The rules of the softmax family.
#include <cmath>

#include "graph/ir/shape_scope.hpp"
#include "graph/primitives/runs.hpp"

namespace symx {

std::string Normalize::name() const {
  return (kind == kLogSumExp ? "logsumexp" : kind == kSoftmax ? "softmax" : "log_softmax") + to_string(axes);
}

Sizes Normalize::shape(const Node& node, ShapeScope& scope) const {
  return kind == kLogSumExp ? Reduce{Reducer::sum, axes, true}.shape(node, scope)
                            : scope.shape(node.operands[0]);
}

Array Normalize::evaluate(Values operands, const Shape& shape) const {
  Array result = allocate(operands[0].dtype(), shape);
  const Runs runs(view_of(operands[0]), axes);
  ElementReader reader(runs.view);
  ElementWriter writer(kind == kLogSumExp ? view_of(result) : Runs(view_of(result), axes).view);
  std::vector<long double> run(runs.count > 0 ? runs.length : 0);
  for (std::int64_t left = runs.count; left > 0; --left) {
    long double shift = -HUGE_VALL;
    for (long double& x : run) shift = std::max(shift, x = reader.next().as<double>());
    if (kind != kSoftmax && !std::isfinite(shift)) shift = 0;
    long double total = 0;
    for (const long double x : run) total += std::exp(x - shift);

    const auto put = [&](long double y) { writer.put(Scalar(static_cast<double>(y))); };
    if (kind == kLogSumExp) {
      put(std::log(total) + shift);
      continue;
    }
    for (const long double x : run)
      put(kind == kSoftmax ? std::exp(x - shift) / total : x - shift - std::log(total));
  }
  return result;
}

}  // namespace symx
