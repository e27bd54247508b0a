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
  if (is_floating(dtype)) return cast(ceil(distance / wide(step)), DType::int64);
  return -floor_divide(-distance, wide(step));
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
  // A step that is 0 at the call gives a count that iota refuses.
  const Var count =
      where(step.var() == 0, -1, maximum(steps_between(start.var(), stop.var(), step.var(), dtype), 0));
  const DType wide = is_floating(dtype) ? DType::float64 : dtype;
  return cast(cast(iota(count), wide) * cast(step, wide) + cast(start, wide), dtype);
}

Var linspace(In first, In last, In count, std::optional<DType> dtype) {
  const OriginScope scope("linspace", first);
  require_scalars({first.var(), last.var()});
  const DType wide = promote(common_dtype({first.var(), last.var()}), DType::float64);
  const Var from = cast(first, wide);
  const Var to = cast(last, wide);
  const Var index = iota(count.var());
  const Var intervals = maximum(as_extent(count.var()) - 1, 1);
  const Var points = where(index == intervals, to, index * ((to - from) / intervals) + from);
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
