# The example programs, and the code that they share.
add_library(symx_example_csv STATIC support/csv.cpp support/csv_cells.cpp)
target_include_directories(symx_example_csv PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/support")

add_library(symx_example_support STATIC
  support/dataset.cpp support/formula.cpp support/image.cpp support/netpbm.cpp support/output_file.cpp
  support/plot.cpp support/program.cpp support/timing.cpp)
target_link_libraries(symx_example_support PUBLIC symx::symx symx_example_csv)

foreach(example axpy stiff_chemistry save_diffusion)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE symx::symx)
endforeach()

if(TARGET symx::fortran)
  add_executable(fortran_caller fortran_caller.f90)
  target_link_libraries(fortran_caller PRIVATE symx::fortran)
endif()

if(symx_has_nvcc)
  symx_add_cuda_program(own_stream own_stream.cu)
endif()

foreach(example kmeans logistic_regression iris_network lennard_jones mandelbrot monte_carlo sinc heat ode_fit
    motion_detection fft_convolution integrals matrix_product matrix_inverse custom_kernel curve_fit
    gaussian_process)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE symx_example_support)
endforeach()

if(TARGET symx::mpi)
  foreach(example mpi_heat mpi_conjugate_gradients mpi_iris)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE symx_example_support symx::mpi)
  endforeach()
endif()

configure_file(data/iris.csv data/iris.csv COPYONLY)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  include(tests.cmake)
endif()
