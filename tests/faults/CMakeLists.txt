# The tests of what a host machine or program can do to symx, which use the library as a program does.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(symx_fault_tests ${sources} ../support/arrays.cpp ../support/child_process.cpp)
target_include_directories(symx_fault_tests PRIVATE ..)
target_link_libraries(symx_fault_tests PRIVATE symx::symx GTest::gtest GTest::gmock Threads::Threads)
target_compile_options(symx_fault_tests PRIVATE -O1)

add_library(symx_test_plugin MODULE plugin/plugin.cpp)
target_link_libraries(symx_test_plugin PRIVATE symx::symx)
target_link_libraries(symx_fault_tests PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(symx_fault_tests symx_test_plugin)
set_property(SOURCE lifetime_test.cpp PROPERTY COMPILE_DEFINITIONS SYMX_TEST_PLUGIN="$<TARGET_FILE:symx_test_plugin>")

# A locale with a decimal comma, which few machines have installed. Debian's `locales` has its source.
find_program(LOCALEDEF localedef REQUIRED)
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
add_custom_command(OUTPUT ${locales}/de_DE.UTF-8/LC_NUMERIC
  COMMAND ${CMAKE_COMMAND} -E make_directory ${locales}
  COMMAND ${LOCALEDEF} -i de_DE -f UTF-8 ${locales}/de_DE.UTF-8
  VERBATIM)
target_sources(symx_fault_tests PRIVATE ${locales}/de_DE.UTF-8/LC_NUMERIC)
set_property(SOURCE locale_test.cpp PROPERTY COMPILE_DEFINITIONS SYMX_TEST_LOCALES="${locales}")

add_test(NAME faults COMMAND symx_fault_tests --gtest_filter=-*/gpu)
add_test(NAME faults_gpu COMMAND symx_fault_tests --gtest_filter=*/gpu)
set_tests_properties(faults faults_gpu PROPERTIES
  ENVIRONMENT "XDG_CACHE_HOME=${SYMX_TEST_CACHE};OMP_WAIT_POLICY=passive"
  SKIP_RETURN_CODE 77
  TIMEOUT 2400)
