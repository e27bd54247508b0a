// A function that uses every primitive, scalar operation and routine.
#pragma once

#include "support/arrays.hpp"

namespace tests {

/// tests/data/format1.symx is this function after one call. So an output keeps its name and its meaning for
/// ever, and new ones go at the end.
sx::Function every_primitive();
std::vector<Array> every_primitives_arguments();
/// What loading it needs.
sx::LoadOptions every_primitives_options();

}  // namespace tests
