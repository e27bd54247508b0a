// Matrix products. Leading axes are batch axes, and broadcast.
#pragma once

#include "symx/var.hpp"

namespace symx {

/// NumPy's `a @ b`: a vector counts as a row on the left and as a column on the right.
SYMX_API Var matmul(In a, In b);
/// `matmul`, or a plain product when either operand is a scalar.
SYMX_API Var dot(In a, In b);

}  // namespace symx
