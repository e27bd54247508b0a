// What mode=debug adds to a call.
#pragma once

#include "runtime/definition.hpp"

namespace symx {

/// A NumericError unless each compiled result is close to the interpreter's.
void compare_results(const Definition& definition, Values compiled, Values interpreted);

}  // namespace symx
