// The reductions, running totals and differences.
#include "symx/ops/reduce.hpp"

#include "graph/ops/build.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

Var reduce(Reducer reducer, const Var& x, const Axes& axes, Keep keep, bool allow_empty) {
  const Shape reduced = normalize_axes(axes, x);
  Var result = make_node(Reduce{reducer, reduced, allow_empty}, {x});
  return keep == Keep::no ? result : restore_axes(result, reduced);
}

/// In the dtype that sums and products of x have.
Var widened(In x) {
  const DType dtype = x.var().dtype();
  return cast(x, is_inexact(dtype) ? dtype : integer_dtype(8, !is_unsigned(dtype)));
}

Var accumulate(Reducer reducer, const char* name, In x, const Axes& axes, Keep keep) {
  const OriginScope scope(name, x);
  return reduce(reducer, widened(x), axes, keep, true);
}

Var running(Reducer reducer, const char* name, In x, int axis) {
  const OriginScope scope(name, x);
  return make_node(Prefix{reducer, normalize_axis(axis, x.var())}, {widened(x)});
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

/// The square root, with the derivative 0 at 0, as `abs` and `hypot` have.
Var root_of_squares(const Var& total) { return where(total == 0, 0, sqrt(total)); }

Var normalize(Normalize::Kind kind, const char* name, In x, const Axes& axes) {
  const OriginScope scope(name, x);
  return make_node(Normalize{kind, normalize_axes(axes, x.var())}, {real_and_inexact(x)});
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
  return root_of_squares(variance(x, axes, keep, ddof));
}

Var vector_norm(In x, const Axes& axes, Keep keep) {
  const OriginScope scope("vector_norm", x);
  return root_of_squares(sum(squared_magnitude(inexact(x)), normalize_axes(axes, x.var()), keep));
}

Var logsumexp(In x, const Axes& axes, Keep keep) {
  const OriginScope scope("logsumexp", x);
  const Var result = normalize(Normalize::kLogSumExp, "logsumexp", x, axes);
  return keep == Keep::no ? result : restore_axes(result, normalize_axes(axes, x.var()));
}

Var softmax(In x, int axis) { return normalize(Normalize::kSoftmax, "softmax", x, axis); }
Var log_softmax(In x, int axis) { return normalize(Normalize::kLogSoftmax, "log_softmax", x, axis); }
Var cumsum(In x, int axis) { return running(Reducer::sum, "cumsum", x, axis); }
Var cumprod(In x, int axis) { return running(Reducer::prod, "cumprod", x, axis); }

Var diff(In x, int n, int axis) {
  const OriginScope scope("diff", x);
  if (n < 0) reject<ValueError>("the order must not be negative, but is {}.", n);
  const int along = normalize_axis(axis, x.var());
  Var result = x.var();
  for (int order = 0; order < n; ++order) {
    const Var later = slice_axis(result, along, slice(1, none));
    const Var earlier = slice_axis(result, along, slice(none, -1));
    result = result.dtype() == DType::boolean ? later != earlier : later - earlier;
  }
  return result;
}

Var trapz(In y, In spacing, int axis) {
  const OriginScope scope("trapz", y);
  const Var& values = y.var();
  const int along = normalize_axis(axis, values);
  const DType dtype = inexact_dtype(common_dtype({values, spacing.var()}));
  Var widths = cast(spacing, is_complex(spacing.var().dtype()) ? dtype : real_dtype(dtype));
  if (widths.rank() == 0) {
    widths = broadcast_like(widths, positions_along(values, along, slice(1, none)));
  } else if (widths.rank() == 1 || widths.rank() == values.rank()) {
    const int own = widths.rank() == 1 ? 0 : along;
    Vars extents = extents_of(widths);
    extents[own] = values.shape(along);
    widths = diff(with_checked_shape(widths, extents), 1, own);
  } else {
    reject<TypeError>("the spacing {} has rank {}. It must be a scalar, a vector, or of the rank of {}.",
                      describe(spacing.var()), widths.rank(), describe(values));
  }
  // A weight for each sample reads it once, where a sum over the intervals would compute it twice.
  const Var padded = make_node(AxisPad{along, 1, 1, Edge::zero}, {place_axes(widths, along, values.rank())});
  const Var weights =
      (slice_axis(padded, along, slice(1, none)) + slice_axis(padded, along, slice(none, -1))) * 0.5;
  return sum(scale(weights, cast(values, dtype)), along);
}

Var segment_sum(In values, In segments, In count) {
  const OriginScope scope("segment_sum", values);
  if (segments.var().rank() != 1 || !is_integer(segments.var().dtype()) || values.var().rank() == 0) {
    reject<TypeError>("the segments {} must be a vector of integers, with an entry for each row of {}.",
                      describe(segments.var()), describe(values.var()));
  }
  const Var rows = widened(values);
  Vars extents = extents_of(rows);
  const Var entries = with_checked_shape(segments.var(), {std::exchange(extents[0], count.var())});
  return zeros(extents, rows.dtype()).at(entries).add(rows);
}

}  // namespace symx
