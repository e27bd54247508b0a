// The same elements in another arrangement. These fuse into their consumers rather than copy.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "symx/shape.hpp"
#include "symx/var.hpp"

namespace symx {

/// One extent may be -1.
SYMX_API Var reshape(In x, const Vars& shape);
SYMX_API Var broadcast_to(In x, const Vars& shape);

template <detail::IntegerList R>
Var reshape(In x, const R& shape) {
  return reshape(x, detail::to_vars(shape));
}
template <detail::IntegerList R>
Var broadcast_to(In x, const R& shape) {
  return broadcast_to(x, detail::to_vars(shape));
}

SYMX_API Var flatten(In x);
/// Reverses the axes unless an order is given.
SYMX_API Var transpose(In x, const Shape& axes = {});
SYMX_API Var expand_dims(In x, int axis);
SYMX_API Var squeeze(In x, int axis);
SYMX_API Var flip(In x, int axis);
/// The shift is any integer scalar.
SYMX_API Var roll(In x, In shift, int axis);

/// NumPy's modes "constant", "edge", "reflect" and "wrap".
enum class Edge { zero, nearest, reflect, wrap };
/// On both sides of every axis.
SYMX_API Var pad(In x, std::int64_t width, Edge edge = Edge::zero);
/// One pair for each axis, or one for all of them.
SYMX_API Var pad(In x, const std::vector<std::array<std::int64_t, 2>>& before_after, Edge edge = Edge::zero);

SYMX_API Var concatenate(const Vars& parts, int axis = 0,
                         detail::Location location = detail::Location::here());
SYMX_API Var stack(const Vars& parts, int axis = 0, detail::Location location = detail::Location::here());
SYMX_API Var tile(In x, const Shape& repeats);

SYMX_API Var take(In x, In indices, int axis = 0);
/// The indices have x's rank, and broadcast with it along the other axes.
SYMX_API Var take_along_axis(In x, In indices, int axis);

/// The two axes leave the shape, and the diagonal comes last. A positive offset is above the main diagonal.
SYMX_API Var diagonal(In x, int offset = 0, int first_axis = 0, int second_axis = 1);
/// A matrix's diagonal, or the square matrix that has a vector as its diagonal.
SYMX_API Var diag(In x, int offset = 0);
// Zeros above, or below, diagonal k of the last two axes.
SYMX_API Var tril(In x, int k = 0);
SYMX_API Var triu(In x, int k = 0);

}  // namespace symx
