# The test executable, and the checks of the source tree's and the library's structure.
find_package(GTest REQUIRED)
find_package(Boost REQUIRED)
find_package(Eigen3 3.3 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp internal/*.cpp support/*.cpp)
list(FILTER sources EXCLUDE REGEX "/csv_test\\.cpp$")
add_executable(symx_tests ${sources})
target_include_directories(symx_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(symx_tests SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
target_link_libraries(symx_tests PRIVATE symx_objects GTest::gtest GTest::gmock Boost::headers Eigen3::Eigen Threads::Threads)
# The tests spend their time in compilers, so optimising them further only slows the build.
target_compile_options(symx_tests PRIVATE -O1)

set_property(SOURCE cpu_runtime_test.cpp PROPERTY COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})

if(TARGET symx_example_csv)
  target_sources(symx_tests PRIVATE csv_test.cpp)
  target_link_libraries(symx_tests PRIVATE symx_example_csv)
endif()

set(SYMX_TEST_CACHE "" CACHE PATH "Where the tests keep compiled kernels, if not in the build folder")
if(NOT SYMX_TEST_CACHE)
  set(SYMX_TEST_CACHE ${CMAKE_CURRENT_BINARY_DIR}/cache)
endif()

# Many cases share a process, since creating a GPU context takes 0.4 s.
function(symx_add_test name filter)
  add_test(NAME ${name} COMMAND symx_tests --gtest_filter=${filter} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "XDG_CACHE_HOME=${SYMX_TEST_CACHE};OMP_WAIT_POLICY=passive"
    SKIP_RETURN_CODE 77
    TIMEOUT 2400)
endfunction()

symx_add_test(host "-*/reference:*/cpu:*/gpu")
symx_add_test(reference "*/reference")
foreach(device cpu gpu)
  symx_add_test(${device} "*/${device}:-Random*")
  symx_add_test(${device}_random_graphs "Random*/${device}")
endforeach()

# scripts/test-cpus tries every width and number of threads.
find_program(CLANG_CXX clang++)
if(CLANG_CXX)
  symx_add_test(cpu_by_clang "Random*/cpu:ElementaryFunctions*/cpu")
  set_property(TEST cpu_by_clang APPEND PROPERTY ENVIRONMENT SYMX_FLAGS=cxx=${CLANG_CXX} SYMX_RANDOM_GRAPHS=3)
endif()

add_test(NAME layers
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake)
add_test(NAME exports
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:symx>
          -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
