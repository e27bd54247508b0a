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
