// Arrays made from a shape or a range.
//
// An extent is an integer, or an integer scalar Var computed from shapes and scalar inputs. A whole shape
// may also be a Shape or any list of integers. An omitted dtype is floatX.
#pragma once

#include <optional>

#include "symx/var.hpp"

namespace symx {

SYMX_API Var zeros(const Vars& shape, std::optional<DType> dtype = {},
                   detail::Location location = detail::Location::here());
SYMX_API Var ones(const Vars& shape, std::optional<DType> dtype = {},
                  detail::Location location = detail::Location::here());
SYMX_API Var full(const Vars& shape, In value);

template <detail::IntegerList R>
Var zeros(const R& shape, std::optional<DType> dtype = {},
          detail::Location location = detail::Location::here()) {
  return zeros(detail::to_vars(shape), dtype, location);
}
template <detail::IntegerList R>
Var ones(const R& shape, std::optional<DType> dtype = {},
         detail::Location location = detail::Location::here()) {
  return ones(detail::to_vars(shape), dtype, location);
}
template <detail::IntegerList R>
Var full(const R& shape, In value) {
  return full(detail::to_vars(shape), value);
}

SYMX_API Var zeros_like(In x);
SYMX_API Var ones_like(In x);

SYMX_API Var arange(In stop);
SYMX_API Var arange(In start, In stop, In step = 1);
SYMX_API Var linspace(In first, In last, In count, std::optional<DType> dtype = {});
SYMX_API Var eye(In n, std::optional<DType> dtype = {});
/// Adds a last axis of `classes` entries. A label outside [0, classes) gives a row of zeros.
SYMX_API Var one_hot(In labels, In classes, std::optional<DType> dtype = {});

}  // namespace symx
