# The example programs, their CSV reader, and tests of what they print.
add_library(symx_example_csv STATIC csv.cpp)
target_include_directories(symx_example_csv PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(axpy axpy.cpp)
target_link_libraries(axpy PRIVATE symx::symx)

add_executable(kmeans kmeans.cpp)
target_link_libraries(kmeans PRIVATE symx::symx symx_example_csv)
configure_file(data/iris.csv data/iris.csv COPYONLY)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()

  function(add_example_test name expected_output)
    add_test(NAME "Examples.${name}" COMMAND ${ARGN})
    set_tests_properties("Examples.${name}" PROPERTIES PASS_REGULAR_EXPRESSION "${expected_output}")
  endfunction()

  add_example_test(Axpy "device: (cpu|gpu[0-9]+)\n.12\\.0? 24\\.0? 36\\.0? 48\\.0?.\n" axpy)
  add_example_test(KmeansReachesTheOptimum "inertia: 78\\.85[0-4]" kmeans)
  add_example_test(KmeansKeepsItsDataOnTheDevice "after the first step: 0\n" kmeans)
  # One cluster leaves the total sum of squares.
  add_example_test(KmeansTakesAFileAndACount "inertia: 681\\.37" kmeans data/iris.csv 1)
  add_example_test(KmeansNamesAMissingFile "absent\\.csv: cannot be read" kmeans absent.csv)
  add_example_test(KmeansNamesABadCount "from 1 to 150.* not '151'" kmeans data/iris.csv 151)

  add_test(NAME Examples.KmeansFailsOnBadInput COMMAND kmeans absent.csv)
  set_tests_properties(Examples.KmeansFailsOnBadInput PROPERTIES WILL_FAIL ON)
endif()
