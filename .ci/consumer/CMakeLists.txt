# A user's project in miniature: it knows symx only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(symx 0.1 REQUIRED)
add_executable(axpy ../../examples/axpy.cpp)
target_link_libraries(axpy PRIVATE symx::symx)
