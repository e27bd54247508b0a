// What the examples that run under mpirun need as commands.
#pragma once

#include <symx/mpi.hpp>

#include <array>
#include <iostream>

#include "program.hpp"

namespace examples {

/// Only rank 0's standard output is shown.
inline int run_mpi_main(int argc, char** argv, const Program& program) {
  int provided = 0, rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank > 0) std::cout.setstate(std::ios::badbit);
  const int status = run_main(argc, argv, program);
  // Without MPI_Finalize, the launcher ends the ranks that might be waiting for this one.
  if (status == 0) MPI_Finalize();
  return status;
}

/// All the ranks, as a grid of two axes.
inline symx::mpi::Communicator make_grid(bool periodic) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::array extents{0, 0}, periods{periodic ? 1 : 0, periodic ? 1 : 0};
  MPI_Dims_create(size, 2, extents.data());
  MPI_Comm cartesian = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 2, extents.data(), periods.data(), 0, &cartesian);
  const symx::mpi::Communicator grid(cartesian);
  MPI_Comm_free(&cartesian);
  return grid;
}

}  // namespace examples
