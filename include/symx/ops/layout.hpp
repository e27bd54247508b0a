// Views: the same elements under another shape. They fuse into their consumers and copy nothing.
#pragma once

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

}  // namespace symx
