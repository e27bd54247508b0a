// The two halves of differentiation. Forward mode is the first alone, and reverse mode is both.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/ir/graph.hpp"

namespace symx {

/// Tangents or cotangents. One that is known to be zero is left out.
using Derivatives = std::vector<std::optional<Var>>;

/// The operands that a derivative passes through.
std::span<const Var> differentiated_operands(const Node& node);

/// A tangent that will be transposed need not be computable.
enum class Purpose { evaluate, transpose };

/// One node's tangent, from one for each operand that is differentiated. At least one of those is there.
std::optional<Var> tangent_by_rule(const Var& y, const Derivatives& tangents, Purpose purpose);
/// Notes that the tangent has the value's shape, so that its transpose need ask only the value for that.
Var tangent_of(const Var& value, const Var& tangent);

/// The outputs' tangents. Each given one has the dtype and shape of its `wrt`. A node that has one of
/// `stable_forms` is differentiated through that.
Derivatives push_forward(const Vars& outputs, const Vars& wrt, const Vars& tangents,
                         const NodeMap<Var>& stable_forms, Purpose purpose);

/// Whether a cotangent may have zeros that must stay zeros against NaN, as those from a `where` must.
enum class Masked : bool { no, yes };

/// Transposes the linear map from the placeholders `seeds` to the outputs, under the inner product
/// real(conj(a) * b). A ValueError if it is not linear.
Derivatives pull_back(const Derivatives& outputs, const Vars& seeds, const Vars& cotangents, Masked masked);

/// The Var, as a derivative of `like`: in its dtype, and broadcast to its shape.
Var as_derivative_of(const Var& like, const Var& derivative);
Var or_zeros_like(const std::optional<Var>& derivative, const Var& like);

/// x moved one place along the axis, with a zero first.
Var delayed(const Var& x, int axis);

}  // namespace symx
