// The derivatives of routines.
#pragma once

#include "graph/transforms/linear.hpp"

namespace symx {

std::optional<Var> routine_tangent(const Var& y, const Derivatives& tangents, Purpose purpose);
/// The same for the user's own.
Var user_tangent(const Var& y, const Derivatives& tangents, Purpose purpose);

/// The cotangent of array k, which `like` has the shape of, before any sum over the axes that it was
/// broadcast along. Nothing if the routine is not linear in that array.
std::optional<Var> transpose_routine(const Var& y, std::size_t k, const Var& like, const Var& cotangent);

}  // namespace symx
