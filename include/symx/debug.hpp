// Checks and output from inside a graph.
//
// Each returns its first argument, and acts when that result is needed: at each step of a loop, for each
// element of a vmap, and only in a branch that is taken.
#pragma once

#include <string_view>

#include "symx/export.hpp"
#include "symx/var.hpp"

namespace symx {

/// The call throws a ValueError with the message unless every element of the condition is true.
SYMX_API Var assert_that(In value, In condition, std::string_view message = {});

/// Writes the label, the steps of the loops around it, and the value to std::cout.
SYMX_API Var debug_print(In value, std::string_view label = {});

}  // namespace symx
