// Turns an ordered collective into messages.
#pragma once

#include "graph/ranks/agreement.hpp"

namespace symx {

/// The arrays are in the transport's own memory. What nobody sends is left as it is. Returns the number of
/// messages.
std::int64_t send_directly(const RoutineCall& call, Addresses addresses, Transport& transport);

/// The host memory that the next needs to pack small arrays in.
std::int64_t packing_bytes(const RoutineCall& call);
/// The arrays are on the host.
void send_from_host(const RoutineCall& call, Addresses addresses, std::byte* packing);

/// For the interpreter, which makes sure of each collective as it comes. Gives all the results.
std::vector<Array> evaluate_collective(const RoutineCall& call, Values arrays, Agreement& agreement);

}  // namespace symx
