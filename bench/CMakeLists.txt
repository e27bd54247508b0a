# The benchmark programs. They need no CUDA Toolkit: `limits` loads the driver when it runs on a GPU.
add_library(symx_bench_harness STATIC harness.cpp lorenz.cpp)
target_link_libraries(symx_bench_harness PUBLIC symx::symx)

add_executable(workloads workloads.cpp suite.cpp siblings.cpp)
target_link_libraries(workloads PRIVATE symx_bench_harness)

add_executable(limits limits.cpp bare_gpu.cpp)
target_link_libraries(limits PRIVATE symx_bench_harness ${CMAKE_DL_LIBS})

add_executable(loops loops.cpp)
target_link_libraries(loops PRIVATE symx_bench_harness)

add_executable(scaling scaling.cpp)
target_link_libraries(scaling PRIVATE symx_objects)

find_package(Eigen3 3.3 QUIET NO_MODULE)
if(TARGET Eigen3::Eigen)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  add_executable(native native.cpp suite.cpp)
  target_link_libraries(native PRIVATE symx_bench_harness Eigen3::Eigen OpenMP::OpenMP_CXX)
  # g++ 12 warns about its own AVX-512 headers.
  set_property(SOURCE native.cpp PROPERTY COMPILE_OPTIONS -O3 -march=native -Wno-uninitialized
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

if(TARGET symx::mpi)
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE symx_bench_harness symx::mpi)
  set_property(SOURCE ranks.cpp PROPERTY COMPILE_OPTIONS -O3 -march=native)
endif()
