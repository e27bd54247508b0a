# A user's project in miniature. It knows symx as an installed package, or else from SYMX_GIT_URL.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX Fortran)

if(SYMX_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(symx GIT_REPOSITORY ${SYMX_GIT_URL} GIT_TAG main SOURCE_DIR ${SYMX_CHECKOUT})
  FetchContent_MakeAvailable(symx)
else()
  find_package(symx 0.1 REQUIRED)
endif()

foreach(program axpy save_diffusion)
  add_executable(${program} ../../examples/${program}.cpp)
  target_link_libraries(${program} PRIVATE symx::symx)
endforeach()
add_executable(fortran_caller ../../examples/fortran_caller.f90)
target_link_libraries(fortran_caller PRIVATE symx::fortran)
