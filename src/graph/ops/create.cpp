// Arrays made from a shape or a range, as plain functions over broadcast and iota.
#include "symx/ops/create.hpp"

#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/layout.hpp"

namespace symx {
namespace {

void require_scalars(const Vars& operands) {
  for (const Var& operand : operands) {
    if (operand.rank() != 0)
      reject<TypeError>("{} must be a scalar, but has rank {}.", describe(operand), operand.rank());
  }
}

/// ceil((stop - start) / step), exact for integers.
Var steps_between(const Var& start, const Var& stop, const Var& step, DType dtype) {
  const auto wide = [&](const Var& v) { return cast(v, is_floating(dtype) ? DType::float64 : DType::int64); };
  const Var distance = wide(stop) - wide(start);
  if (!is_floating(dtype)) return -floor_divide(-distance, wide(step));
  Var steps = distance / wide(step);
  // 0.01f is a little short of a hundredth, which only float32's own quotient forgives. That cannot count
  // far.
  if (dtype == DType::float32)
    steps = where(steps < 0x1p22, wide((cast(stop, dtype) - cast(start, dtype)) / cast(step, dtype)), steps);
  return cast(ceil(steps), DType::int64);
}

/// The `where` keeps out an FMA, which would make -5e-17 of the 0 in a range, and so -1 of an integer.
Var evenly_spaced(const Var& first, const Var& step, const Var& index) {
  return (is_inexact(step.dtype()) ? where(index == 0, 0, index * step) : index * step) + first;
}

}  // namespace

Var zeros(const Vars& shape, std::optional<DType> dtype, Location location) {
  const OriginScope scope("zeros", location);
  return make_broadcast(cast(0, or_float_x(dtype)), shape);
}

Var ones(const Vars& shape, std::optional<DType> dtype, Location location) {
  const OriginScope scope("ones", location);
  return make_broadcast(cast(1, or_float_x(dtype)), shape);
}

Var full(const Vars& shape, In value) {
  const OriginScope scope("full", value);
  return make_broadcast(value.var(), shape);
}

Var zeros_like(In x) {
  const OriginScope scope("zeros_like", x);
  return zeros(extents_of(x.var()), x.var().dtype());
}

Var ones_like(In x) {
  const OriginScope scope("ones_like", x);
  return ones(extents_of(x.var()), x.var().dtype());
}

Var arange(In stop) {
  const OriginScope scope("arange", stop);
  return arange(0, stop);
}

Var arange(In start, In stop, In step) {
  const OriginScope scope("arange", start);
  const Vars operands{start.var(), stop.var(), step.var()};
  require_scalars(operands);
  const DType dtype = promote_with_number(common_dtype(operands), Kind::integer);
  if (is_complex(dtype)) reject<TypeError>("a range cannot be complex. Use linspace.");
  const Scalar* fixed_step = literal_value(step.var());
  if (fixed_step != nullptr && !fixed_step->as<bool>()) reject<ValueError>("the step must not be 0.");
  // A step that is 0 at the call, or a NaN, gives a count that iota refuses.
  const Var is_bad =
      is_floating(dtype) ? (step.var() == 0) | isnan(start) | isnan(stop) | isnan(step) : step.var() == 0;
  const Var count = where(is_bad, -1, maximum(steps_between(start.var(), stop.var(), step.var(), dtype), 0));
  const DType wide = is_floating(dtype) ? DType::float64 : dtype;
  return cast(evenly_spaced(cast(start, wide), cast(step, wide), cast(iota(count), wide)), dtype);
}

Var linspace(In first, In last, In count, std::optional<DType> dtype) {
  const OriginScope scope("linspace", first);
  require_scalars({first.var(), last.var()});
  const DType wide = promote(common_dtype({first.var(), last.var()}), DType::float64);
  const Var from = cast(first, wide);
  const Var to = cast(last, wide);
  const Var index = iota(count.var());
  const Var intervals = maximum(as_extent(count.var()) - 1, 1);
  const Var points =
      where(index == intervals, to, evenly_spaced(from, (to - from) / intervals, cast(index, wide)));
  const DType result = is_complex(wide) && !dtype ? complex_dtype(or_float_x({})) : or_float_x(dtype);
  return cast(is_integer(result) ? floor(real(points)) : points, result);
}

Var eye(In n, std::optional<DType> dtype) {
  const OriginScope scope("eye", n);
  return one_hot(iota(n.var()), n, dtype);
}

Var one_hot(In labels, In classes, std::optional<DType> dtype) {
  const OriginScope scope("one_hot", labels);
  if (is_inexact(labels.var().dtype())) {
    reject<TypeError>("the labels {} are {}. Cast them to an integer dtype.", describe(labels.var()),
                      to_string(labels.var().dtype()));
  }
  return cast(expand_dims(labels, -1) == iota(classes.var()), or_float_x(dtype));
}

}  // namespace symx
