// The steps that the user-facing operations share: promotion, axes and extents.
#pragma once

#include <optional>

#include "graph/ir/node.hpp"
#include "symx/ops/reduce.hpp"

namespace symx {

/// A map over operands that already have one dtype.
Var make_map(Op op, Vars operands);
/// The Var in that dtype, and no longer weak. A number that does not fit is a TypeError.
Var convert_to(const Var& var, DType dtype);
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

/// As an int64 scalar, or a TypeError.
Var as_extent(const Var& var);
Vars extents_of(const Var& x);
Var make_broadcast(const Var& x, const Vars& shape);

}  // namespace symx
