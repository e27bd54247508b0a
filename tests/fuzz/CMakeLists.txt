# The differential fuzzer, and libFuzzer's target for the parsers. scripts/test-sanitized builds both with sanitizers.
find_package(CLI11 REQUIRED)
add_executable(symx_fuzz generate.cpp main.cpp operations.cpp oracle.cpp program.cpp shrink.cpp trial.cpp)
target_include_directories(symx_fuzz PRIVATE ..)
target_link_libraries(symx_fuzz PRIVATE symx_objects CLI11::CLI11)
target_compile_options(symx_fuzz PRIVATE -O1)

add_test(NAME fuzz COMMAND symx_fuzz --count 100 --size 4)
set_tests_properties(fuzz PROPERTIES ENVIRONMENT "XDG_CACHE_HOME=${SYMX_TEST_CACHE};OMP_WAIT_POLICY=passive")
add_test(NAME fuzz_planted_fault COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/planted_fault_test.py
  $<TARGET_FILE:symx_fuzz> ${CMAKE_CXX_COMPILER} $<TARGET_FILE:symx>)

add_library(symx_parsers_target OBJECT parsers.cpp)
target_link_libraries(symx_parsers_target PRIVATE symx::symx)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(symx_fuzz_parsers $<TARGET_OBJECTS:symx_parsers_target>)
  target_link_libraries(symx_fuzz_parsers PRIVATE symx_objects)
  target_link_options(symx_fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()
