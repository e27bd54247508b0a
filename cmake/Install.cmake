# Installs the library, its headers, a CMake package and a pkg-config file, all relocatable.
include(CMakePackageConfigHelpers)

set(symx_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/symx")

install(TARGETS symx EXPORT symxTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/symx" TYPE INCLUDE)
install(EXPORT symxTargets NAMESPACE symx:: DESTINATION "${symx_package_dir}")

configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/symxConfig.cmake.in"
  "${PROJECT_BINARY_DIR}/package/symxConfig.cmake" INSTALL_DESTINATION "${symx_package_dir}")
# Before 1.0, a new minor version may change the interface.
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/symxConfigVersion.cmake"
  COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/package/symxConfig.cmake"
  "${PROJECT_BINARY_DIR}/package/symxConfigVersion.cmake" DESTINATION "${symx_package_dir}")

# symx.pc finds the prefix from its own place, because `cmake --install --prefix` chooses it after this runs.
if(IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
  set(symx_pc_prefix "${CMAKE_INSTALL_PREFIX}")
else()
  set(symx_pc_to_prefix "/prefix")
  cmake_path(RELATIVE_PATH symx_pc_to_prefix BASE_DIRECTORY "/prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig")
  set(symx_pc_prefix "\${pcfiledir}/${symx_pc_to_prefix}")
endif()
# Appending an absolute folder replaces the prefix.
cmake_path(APPEND symx_pc_libdir "\${prefix}" "${CMAKE_INSTALL_LIBDIR}")
cmake_path(APPEND symx_pc_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/symx.pc.in" "${PROJECT_BINARY_DIR}/package/symx.pc" @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/symx.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
