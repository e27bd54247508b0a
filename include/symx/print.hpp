// Graphs as text.
#pragma once

#include <iosfwd>
#include <string>

#include "symx/var.hpp"

namespace symx {

/// As a formula: "a * x + y". A long part that is used more than once is defined first: "t1 = ...; t1 * t1".
SYMX_API std::string to_string(In var);
SYMX_API std::ostream& operator<<(std::ostream& stream, const Var& var);

/// The graph as it was written, for Graphviz. Function::to_dot shows it once it is optimised and fused.
SYMX_API std::string to_dot(const Vars& outputs);

}  // namespace symx
