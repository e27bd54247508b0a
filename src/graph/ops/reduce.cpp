// The reductions, as plain functions over the reduce primitive.
#include "symx/ops/reduce.hpp"

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

Var reduce(Reducer reducer, const Var& x, const Axes& axes, Keep keep, bool allow_empty) {
  const Shape reduced = normalize_axes(axes, x);
  Var result = make_node(Reduce{reducer, reduced, allow_empty}, {x});
  if (keep == Keep::no) return result;
  Shape restored;
  for (int axis = 0, kept = 0; axis < x.rank(); ++axis) {
    restored.push_back(contains(reduced, axis) ? Permute::kNewAxis : kept++);
  }
  return make_node(Permute{restored}, {result});
}

Var accumulate(Reducer reducer, const char* name, In x, const Axes& axes, Keep keep) {
  const OriginScope scope(name, x);
  const DType dtype = x.var().dtype();
  const DType total = is_inexact(dtype) ? dtype : integer_dtype(8, !is_unsigned(dtype));
  return reduce(reducer, cast(x, total), axes, keep, true);
}

Var select(Reducer reducer, const char* name, In x, const Axes& axes, Keep keep) {
  const OriginScope scope(name, x);
  return reduce(reducer, x.var(), axes, keep, false);
}

Var inexact(In x) { return cast(x, inexact_dtype(x.var().dtype())); }

Var real_and_inexact(In x) {
  if (is_complex(x.var().dtype()))
    reject<TypeError>("not defined for {}, which is complex.", describe(x.var()));
  return inexact(x);
}

Var count(const Var& x, const Axes& axes) {
  Var total = literal(Scalar(std::int64_t{1}));
  for (const std::int64_t axis : normalize_axes(axes, x)) total *= x.shape(static_cast<int>(axis));
  return total;
}

Var divide_by_count(const Var& total, const Var& elements) {
  const Var divisor = cast(elements, real_dtype(total.dtype()));
  return is_complex(total.dtype()) ? complex(real(total) / divisor, imag(total) / divisor) : total / divisor;
}

Var squared_magnitude(const Var& x) {
  return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
}

Var greatest(const Var& x, const Axes& axes, Keep keep) { return reduce(Reducer::max, x, axes, keep, true); }

/// What to subtract before exponentiating. An infinite maximum would turn itself into NaN.
Var finite_shift(const Var& x, const Axes& axes, Keep keep) {
  const Var top = greatest(x, axes, keep);
  return where(isfinite(top), top, 0);
}

}  // namespace

Var sum(In x, const Axes& axes, Keep keep) { return accumulate(Reducer::sum, "sum", x, axes, keep); }
Var prod(In x, const Axes& axes, Keep keep) { return accumulate(Reducer::prod, "prod", x, axes, keep); }
Var max(In x, const Axes& axes, Keep keep) { return select(Reducer::max, "max", x, axes, keep); }
Var min(In x, const Axes& axes, Keep keep) { return select(Reducer::min, "min", x, axes, keep); }
Var argmax(In x, const Axes& axes, Keep keep) { return select(Reducer::argmax, "argmax", x, axes, keep); }
Var argmin(In x, const Axes& axes, Keep keep) { return select(Reducer::argmin, "argmin", x, axes, keep); }

Var any_of(In x, const Axes& axes, Keep keep) {
  const OriginScope scope("any_of", x);
  return reduce(Reducer::max, cast(x, DType::boolean), axes, keep, true);
}

Var all_of(In x, const Axes& axes, Keep keep) {
  const OriginScope scope("all_of", x);
  return reduce(Reducer::min, cast(x, DType::boolean), axes, keep, true);
}

Var mean(In x, const Axes& axes, Keep keep) {
  const OriginScope scope("mean", x);
  const Var elements = count(x.var(), axes);
  return divide_by_count(sum(inexact(x), axes, keep), elements);
}

Var variance(In x, const Axes& axes, Keep keep, int ddof) {
  const OriginScope scope("variance", x);
  const Var deviations = inexact(x) - mean(x, axes, keepdims);
  return divide_by_count(sum(squared_magnitude(deviations), axes, keep),
                         maximum(count(x.var(), axes) - ddof, 0));
}

Var stddev(In x, const Axes& axes, Keep keep, int ddof) {
  const OriginScope scope("stddev", x);
  return sqrt(variance(x, axes, keep, ddof));
}

Var vector_norm(In x, const Axes& axes, Keep keep) {
  const OriginScope scope("vector_norm", x);
  return sqrt(sum(squared_magnitude(inexact(x)), normalize_axes(axes, x.var()), keep));
}

Var logsumexp(In x, const Axes& axes, Keep keep) {
  const OriginScope scope("logsumexp", x);
  const Var values = real_and_inexact(x);
  return log(sum(exp(values - finite_shift(values, axes, keepdims)), axes, keep)) +
         finite_shift(values, axes, keep);
}

Var softmax(In x, int axis) {
  const OriginScope scope("softmax", x);
  const Var values = real_and_inexact(x);
  const Var weights = exp(values - greatest(values, axis, keepdims));
  return weights / sum(weights, axis, keepdims);
}

Var log_softmax(In x, int axis) {
  const OriginScope scope("log_softmax", x);
  const Var values = real_and_inexact(x);
  const Var shifted = values - finite_shift(values, axis, keepdims);
  return shifted - log(sum(exp(shifted), axis, keepdims));
}

}  // namespace symx
