// The partial derivatives of the scalar operations.
#pragma once

#include <optional>

#include "graph/ir/node.hpp"

namespace symx {

/// What the tangent of operand k adds to that of the map y. The tangent has y's shape.
std::optional<Var> tangent_term(const Var& y, std::size_t k, const Var& tangent);

}  // namespace symx
