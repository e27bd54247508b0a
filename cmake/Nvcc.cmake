# Enables CUDA for the programs that have kernels of their own, if there is an nvcc.
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  # With its PTX, which the driver finishes for any later card.
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "For the examples' own kernels")
  enable_language(CUDA)
  # Earlier ones take no C++20.
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    set(symx_has_nvcc TRUE)
  endif()
endif()

# Older releases of CMake know no CUDA 20, so the standard is asked for by hand.
function(symx_add_cuda_program name source)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -std=c++20)
  target_link_libraries(${name} PRIVATE symx::symx)
endfunction()
