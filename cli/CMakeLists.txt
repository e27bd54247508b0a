# The symx command. It uses only the public interface.
find_package(CLI11 2 REQUIRED)

add_executable(symx_command main.cpp arguments.cpp)
target_link_libraries(symx_command PRIVATE symx::symx CLI11::CLI11)
target_compile_definitions(symx_command PRIVATE SYMX_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH to_library "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(symx_command PROPERTIES
  OUTPUT_NAME symx RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin INSTALL_RPATH "$ORIGIN/${to_library}")
install(TARGETS symx_command)
