// Collectives on arrays that are on GPUs.
#pragma once

#include "graph/ranks/agreement.hpp"

namespace symx::cuda {

/// Every rank calls it. Sets the ranks' `connected_gpu`, and their `direct` transport or none.
void choose_route(Agreement& agreement, int ordinal);

void send_by_nccl(const RoutineCall& call, Addresses addresses, int ordinal);

std::int64_t staging_bytes(const RoutineCall& call);
/// `staging` is pinned.
void send_by_host(const RoutineCall& call, Addresses addresses, int ordinal, std::byte* staging);

}  // namespace symx::cuda
