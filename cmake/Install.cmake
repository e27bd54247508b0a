# Installs the library, its headers, a CMake package and a pkg-config file, all relocatable.
include(CMakePackageConfigHelpers)

set(symx_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/symx")
set(symx_fortran_dir "${CMAKE_INSTALL_DATADIR}/symx/fortran")

install(TARGETS symx EXPORT symxTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/symx" TYPE INCLUDE)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/fortran/" DESTINATION "${symx_fortran_dir}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs/" TYPE DOC)
install(EXPORT symxTargets NAMESPACE symx:: DESTINATION "${symx_package_dir}")

configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/symxConfig.cmake.in"
  "${PROJECT_BINARY_DIR}/package/symxConfig.cmake" INSTALL_DESTINATION "${symx_package_dir}"
  PATH_VARS symx_fortran_dir)
# Before 1.0, a new minor version may change the interface.
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/symxConfigVersion.cmake"
  COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/package/symxConfig.cmake"
  "${PROJECT_BINARY_DIR}/package/symxConfigVersion.cmake" "${CMAKE_CURRENT_LIST_DIR}/symxFortran.cmake"
  DESTINATION "${symx_package_dir}")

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
cmake_path(APPEND symx_pc_fortrandir "\${prefix}" "${symx_fortran_dir}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/symx.pc.in" "${PROJECT_BINARY_DIR}/package/symx.pc" @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/symx.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(TARGET symx_mpi)
  install(TARGETS symx_mpi EXPORT symxMpiTargets LIBRARY COMPONENT mpi)
  install(EXPORT symxMpiTargets NAMESPACE symx:: DESTINATION "${symx_package_dir}" COMPONENT mpi)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/symx-mpi.pc.in" "${PROJECT_BINARY_DIR}/package/symx-mpi.pc" @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/package/symx-mpi.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
    COMPONENT mpi)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  if(EXISTS /etc/debian_version)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_PACKAGE_FILE_NAME "symx-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_PACKAGE_CONTACT "The symx project" CACHE STRING "The maintainer that packages name")
  set(CPACK_PACKAGE_DESCRIPTION
    "Differentiates and fuses typed array formulas, and compiles them at run time\nfor the CPU or an NVIDIA GPU.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libopenblas0-openmp, libfftw3-double3, libfftw3-single3")
  if(TARGET symx_mpi)
    # A package of its own, so that the main one does not depend on MPI.
    set(CPACK_DEB_COMPONENT_INSTALL ON)
    set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME symx)
    set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "symx (= ${PROJECT_VERSION})")
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}/lib")
  endif()
  include(CPack)
endif()
