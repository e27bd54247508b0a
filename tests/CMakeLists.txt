# The test executable, and the checks of the source tree's and the library's structure.
find_package(GTest REQUIRED)
find_package(Boost REQUIRED)
find_package(Eigen3 3.3 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp internal/*.cpp support/*.cpp)
list(FILTER sources EXCLUDE REGEX "/csv_test\\.cpp$")
add_executable(symx_tests ${sources})
target_include_directories(symx_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(symx_tests SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
target_link_libraries(symx_tests PRIVATE symx_objects GTest::gtest GTest::gmock Boost::headers Eigen3::Eigen Threads::Threads
  nlohmann_json::nlohmann_json)
# The tests spend their time in compilers, so optimising them further only slows the build.
target_compile_options(symx_tests PRIVATE -O1)

set_property(SOURCE cpu_runtime_test.cpp real_accuracy_test.cpp PROPERTY COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})

if(TARGET symx_example_csv)
  target_sources(symx_tests PRIVATE csv_test.cpp)
  target_link_libraries(symx_tests PRIVATE symx_example_csv)
endif()

# For scripts/test-threads.
add_executable(symx_thread_tests EXCLUDE_FROM_ALL
  thread_test.cpp support/arrays.cpp support/backend.cpp support/child_process.cpp support/main.cpp)
target_include_directories(symx_thread_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(symx_thread_tests PRIVATE symx_objects GTest::gtest GTest::gmock Threads::Threads)
set_target_properties(symx_thread_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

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

find_program(first_python python3 NO_CACHE)
foreach(program ${first_python} /usr/bin/python3)
  execute_process(COMMAND ${program} -c "import numpy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(status EQUAL 0 AND NOT python)
    set(python ${program})
  endif()
endforeach()
if(NOT python)
  message(FATAL_ERROR "The tests need a python3 that has NumPy")
endif()
add_test(NAME numpy COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/numpy_test.py $<TARGET_FILE:symx_tests>)
if(TARGET symx_command AND TARGET save_diffusion)
  add_test(NAME command COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py $<TARGET_FILE:symx_command>
    $<TARGET_FILE_DIR:save_diffusion>)
endif()

if(TARGET symx::fortran AND TARGET save_diffusion)
  add_executable(fortran_test fortran_test.f90)
  target_link_libraries(fortran_test PRIVATE symx::fortran)
  add_test(NAME fortran_function COMMAND save_diffusion)
  add_test(NAME fortran COMMAND fortran_test)
  set_tests_properties(fortran_function PROPERTIES FIXTURES_SETUP fortran)
  set_tests_properties(fortran PROPERTIES FIXTURES_REQUIRED fortran)
endif()
include(guide.cmake)
add_subdirectory(fuzz)
add_subdirectory(faults)
if(TARGET symx::mpi)
  add_subdirectory(mpi)
endif()

add_test(NAME layers
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake)
add_test(NAME exports
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:symx>
          -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
