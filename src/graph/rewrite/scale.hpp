// The scalars that BLAS can apply for free.
#pragma once

#include <optional>

#include "graph/ir/node.hpp"

namespace symx {

/// A finite constant other than 0, or plus or minus a scalar input. BLAS does not read a matrix whose scale
/// is 0, which would lose its NaNs, so the planner checks an input's value before it relies on one.
struct Scale {
  Scalar constant;
  std::optional<Var> input;

  static Scale of(double number, DType dtype) { return {Scalar(number, dtype), {}}; }
  /// Recognises what `to_var` makes, and its parts.
  static std::optional<Scale> from(const Var& var);
  Var to_var() const;
  /// Nothing if the product is no Scale.
  std::optional<Scale> times(const Scale& other) const;
};

}  // namespace symx
