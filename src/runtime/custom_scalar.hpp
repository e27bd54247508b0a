// The user's own operation on single elements.
#pragma once

#include "graph/ir/routine.hpp"
#include "graph/ir/user_code.hpp"

namespace symx {

/// A ValueError if the definition is incomplete.
std::shared_ptr<const ScalarCode> make_scalar_code(CustomScalar::Definition definition);

}  // namespace symx
