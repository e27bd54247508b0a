// The steps that the user-facing operations share: promotion, axes, extents and positions.
#pragma once

#include <functional>
#include <optional>

#include "graph/ir/node.hpp"
#include "symx/ops/reduce.hpp"

namespace symx {

/// A map over operands that already have one dtype.
Var make_map(Op op, Vars operands);
/// The Var in that dtype, and no longer weak. A number that does not fit is a TypeError.
Var convert_to(const Var& var, DType dtype);
/// The same in its own dtype.
inline Var as_strong(const Var& var) { return convert_to(var, var.dtype()); }
/// NumPy's `result_type`.
DType common_dtype(const Vars& operands);
/// A map with NumPy's promotion.
Var apply(Op op, const Vars& operands);

/// The dtype given, else the floatX flag's.
DType or_float_x(std::optional<DType> dtype);

/// Counted from the front, and checked. `extra` axes are about to be added.
int normalize_axis(std::int64_t axis, const Var& x, int extra = 0);
/// Ascending and checked.
Shape normalize_axes(const Axes& axes, const Var& x);

/// Integers as int64. Those that are too large stay large, rather than wrap.
Var as_int64(const Var& var);
/// As an int64 scalar, or a TypeError.
Var as_extent(const Var& var);
Vars extents_of(const Var& x);
Var product_of(std::span<const Var> extents);
Var make_broadcast(const Var& x, const Vars& shape);
/// x, if its shape is exactly this one at the call. Otherwise the call throws.
Var with_checked_shape(const Var& x, const Vars& shape);
/// x under the shape of `like`, which it must broadcast to.
Var broadcast_like(const Var& x, const Var& like);
/// x under the shape that it and `other` broadcast to.
Var broadcast_with(const Var& x, const Var& other);
/// x among axes of extent 1: its own axes start at `first`.
Var place_axes(const Var& x, int first, int rank);
Var swap_first_axes(const Var& x);
/// `action`, which keeps the rank, on x with these axes moved to the end, and then moved back.
Var on_last_axes(const Var& x, const Shape& axes, const std::function<Var(const Var&)>& action);
/// The result of a reduction with the reduced axes put back, as axes of extent 1.
Var restore_axes(const Var& reduced, const Shape& axes);

inline Var integer(std::int64_t value) { return literal(Scalar(value)); }
/// 0, 1, 2...
Var iota(const Var& count);
/// The extent of the arrays' first axes. It is an error if they differ.
Var common_length(const Vars& arrays);
/// A product that is 0 wherever `gate` is, even against NaN.
Var scale(const Var& gate, const Var& x);

/// A new node of `like`'s dtype and shape, which stands for a value that is put in its place later.
Var placeholder(const Var& like);

Var make_choice(const Var& condition, const Var& if_true, const Var& if_false);
/// `where`, with a condition that has the first axes of the values rather than the last.
Var where_lanes(const Var& lanes, const Var& if_true, const Var& if_false);

Var slice_axis(const Var& x, int axis, const Slice& range);
/// The elements at one position, without the axis.
Var pick(const Var& x, int axis, std::int64_t position);
/// x cut, or filled with zeros, to this extent.
Var resized(const Var& x, int axis, const Var& extent);
/// The positions that the slice takes along an axis of x, as a vector.
Var positions_along(const Var& x, int axis, const Slice& range = {});
/// For each axis of x, all its positions, laid along that axis.
Vars all_positions(const Var& x);
Var make_gather(const Var& x, const Vars& positions);
Var make_scatter(const Scatter& how, const Var& x, const Var& values, const Vars& positions);

}  // namespace symx
