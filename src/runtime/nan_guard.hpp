// What mode=nan_guard adds to the interpreter.
#pragma once

#include "graph/ir/node.hpp"

namespace symx {

/// An Observer. It throws if the operation made an infinity out of finite operands, or a NaN out of any
/// others.
void guard_against_nan(const Var& var, Values operands, const Array& value);

}  // namespace symx
