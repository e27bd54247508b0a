// MPI as a Transport.
#pragma once

#include <mpi.h>

#include "core/ranks.hpp"

namespace symx::mpi {

/// Throws a DeviceError for a status other than success, which comes back if the user's error handler lets
/// it.
void check(int status);
/// A ValueError before MPI_Init and after MPI_Finalize.
void require_running();

/// MPI counts in an int, so a message of more elements than this goes in pieces.
inline constexpr std::int64_t kMostElements = 1 << 30;

/// On a duplicate of the communicator.
std::unique_ptr<Transport> make_transport(MPI_Comm communicator, std::int64_t most_elements = kMostElements);

}  // namespace symx::mpi
