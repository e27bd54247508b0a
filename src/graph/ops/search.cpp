// Sorting, and looking values up in a sorted table.
#include "symx/ops/search.hpp"

#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

void require_vector(const Var& table) {
  if (table.rank() != 1)
    reject<TypeError>("the table {} has rank {}, but must be a vector.", describe(table), table.rank());
}

/// Along the last axis.
Var reordered(const Var& x, const Var& order) {
  Vars positions = all_positions(x);
  positions.back() = order;
  return make_gather(x, positions);
}

Var sorting_order(const Var& x) {
  if (is_complex(x.dtype())) {
    // As in NumPy, those with a NaN come last, and those with a NaN for their real part last of all.
    Var order = sorting_order(imag(x));
    for (const Var& key : {real(x), 2 * cast(isnan(real(x)), DType::int32) + isnan(imag(x))})
      order = reordered(order, sorting_order(reordered(key, order)));
    return order;
  }
  const Var keys = convert_to(x, size_bytes(x.dtype()) < 4 ? DType::int32 : x.dtype());
  return make_routine({RoutineSpec::kArgsort, {1}}, {keys}, {{DType::int64, {x.shape(-1)}}})[0];
}

}  // namespace

Var argsort(In x, int axis) {
  const OriginScope scope("argsort", x);
  return on_last_axes(x.var(), {normalize_axis(axis, x.var())}, sorting_order);
}

Var sort(In x, int axis) {
  const OriginScope scope("sort", x);
  return on_last_axes(x.var(), {normalize_axis(axis, x.var())},
                      [](const Var& rows) { return reordered(rows, sorting_order(rows)); });
}

Var searchsorted(In sorted, In values, Side side) {
  const OriginScope scope("searchsorted", sorted);
  require_vector(sorted.var());
  // A number that the table's dtype cannot hold is compared by its value.
  const Scalar* number = is_weak(values.var()) ? literal_value(values.var()) : nullptr;
  const Var sought =
      number != nullptr && !number->fits(sorted.var().dtype()) ? literal(*number) : values.var();
  DType dtype = common_dtype({sorted.var(), sought});
  if (is_complex(dtype)) reject<TypeError>("not defined for complex numbers.");
  if (dtype == DType::boolean) dtype = DType::uint8;
  return make_node(Search{side == Side::right}, {convert_to(sorted.var(), dtype), convert_to(sought, dtype)});
}

Var interp(In x, In points, In samples) {
  const OriginScope scope("interp", x);
  require_vector(points.var());
  require_vector(samples.var());
  if (is_complex(common_dtype({x.var(), points.var()})))
    reject<TypeError>("only the samples may be complex.");
  const DType dtype = inexact_dtype(common_dtype({x.var(), points.var(), samples.var()}));
  const Var at = cast(x, real_dtype(dtype));
  const Var xs = cast(points, real_dtype(dtype));
  const Var ys = with_checked_shape(cast(samples, dtype), {xs.shape(0)});

  const Var right = minimum(maximum(searchsorted(xs, at, Side::right), 1), xs.shape(0) - 1);
  const Var left = maximum(right - 1, 0);
  const Var x0 = make_gather(xs, {left});
  const Var x1 = make_gather(xs, {right});
  const Var y0 = make_gather(ys, {left});
  const Var y1 = make_gather(ys, {right});
  const Var slope = (y1 - y0) / (x1 - x0);
  const Var from_left = y0 + scale(at - x0, slope);
  // Beside an infinity, the other end may still tell.
  const Var from_right = where((y0 == y1) & !isnan(at), y0, y1 + (at - x1) * slope);
  return where(at >= x1, y1, where(at < x0, y0, where(isnan(from_left), from_right, from_left)));
}

}  // namespace symx
