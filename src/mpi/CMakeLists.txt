# symx::mpi, the only part that depends on MPI.
add_library(symx_mpi SHARED communicator.cpp transport.cpp)
add_library(symx::mpi ALIAS symx_mpi)
target_include_directories(symx_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(symx_mpi PUBLIC symx MPI::MPI_CXX PRIVATE fmt::fmt)
target_link_options(symx_mpi PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:--no-undefined)
set_target_properties(symx_mpi PROPERTIES
  EXPORT_NAME mpi CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON INSTALL_RPATH "$ORIGIN"
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
