# The example programs, and the code that they share.
add_library(symx_example_csv STATIC support/csv.cpp support/csv_cells.cpp)
target_include_directories(symx_example_csv PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/support")

add_library(symx_example_support STATIC
  support/dataset.cpp support/formula.cpp support/image.cpp support/netpbm.cpp support/output_file.cpp
  support/plot.cpp support/program.cpp support/timing.cpp)
target_link_libraries(symx_example_support PUBLIC symx::symx symx_example_csv)

add_executable(axpy axpy.cpp)
target_link_libraries(axpy PRIVATE symx::symx)

foreach(example kmeans logistic_regression iris_network lennard_jones mandelbrot monte_carlo sinc heat ode_fit
    motion_detection fft_convolution integrals matrix_product matrix_inverse custom_kernel curve_fit
    gaussian_process)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE symx_example_support)
endforeach()

configure_file(data/iris.csv data/iris.csv COPYONLY)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  include(tests.cmake)
endif()
