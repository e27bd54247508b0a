# The library. Its objects are a target of their own, so that tests can reach what it does not export.
include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

find_package(Boost 1.70 REQUIRED CONFIG)
find_package(fmt 8 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(LAPACKE REQUIRED IMPORTED_TARGET lapacke)
pkg_check_modules(xxHash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip>=1.5)
find_package(nlohmann_json 3.9 REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

symx_embed(common_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/common.hpp)
symx_embed(per_lane_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/per_lane.hpp)
symx_embed(cpu_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cpu.hpp)
symx_embed(cpu_shuffles_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cpu_shuffles.hpp)
symx_embed(cpu_math_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cpu_math.hpp)
symx_embed(cpu_functions_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cpu_functions.hpp)
symx_embed(cuda_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cuda.cuh)
symx_embed(tiles_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/tiles.cuh)
symx_embed(cpu_draws_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cpu_draws.hpp)
symx_embed(cuda_draws_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cuda_draws.cuh)
symx_embed(draw_formulas ${CMAKE_CURRENT_SOURCE_DIR}/graph/ir/draw_formulas.hpp)

symx_embed(cpu_libm_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cpu_libm.hpp)
symx_embed(cuda_libm_prelude ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/cuda_libm.cuh)
symx_embed(libm_functions ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/libm_functions.hpp)
symx_embed(formula_constants ${CMAKE_CURRENT_SOURCE_DIR}/codegen/prelude/formula_constants.hpp)
symx_embed(sort_kernels ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cuda/kernels/sort.cuh)
symx_embed(batch_kernels ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cuda/kernels/batch.cuh)
symx_embed(lu_kernels ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cuda/kernels/lu.cuh)
symx_embed(strided_kernel ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cuda/kernels/strided.cuh)
symx_embed(fetch_kernel ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cuda/kernels/fetch.ptx)
symx_embed(signature_probe ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cuda/kernels/signature.cuh)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/mpi/[^/]*$")
add_library(symx_objects OBJECT ${sources})
set_target_properties(symx_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(symx_objects
  PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
# The interpreter is the reference, so it must round as written on hosts where compilers contract by default.
target_compile_options(symx_objects PRIVATE -ffp-contract=off)
target_link_libraries(symx_objects
  PUBLIC fmt::fmt
  PRIVATE Boost::headers OpenMP::OpenMP_CXX PkgConfig::OpenBLAS PkgConfig::LAPACKE PkgConfig::xxHash
          PkgConfig::Zip nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(symx_objects SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR})
set_property(SOURCE runtime/system.cpp PROPERTY COMPILE_DEFINITIONS SYMX_VERSION="${PROJECT_VERSION}")
set_property(SOURCE runtime/cpu/product.cpp PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
set_property(SOURCE runtime/cpu/compiler.cpp PROPERTY COMPILE_DEFINITIONS
  SYMX_BUILD_CXX="${CMAKE_CXX_COMPILER}" SYMX_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}")

# CUDA's libraries are loaded at first use, so the toolkit only adds a place to look for them.
find_package(CUDAToolkit QUIET)
set_property(SOURCE runtime/cuda/library.cpp PROPERTY COMPILE_DEFINITIONS
  SYMX_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")

add_library(symx SHARED)
add_library(symx::symx ALIAS symx)
target_link_libraries(symx PRIVATE $<BUILD_INTERFACE:symx_objects>)
target_include_directories(symx PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(symx PUBLIC cxx_std_20)
# It stays loaded after a plugin that brought it has gone, since its threads may not have ended.
target_link_options(symx PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-Bsymbolic-functions LINKER:--no-undefined
  LINKER:-z,nodelete)
set_target_properties(symx PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(TARGET MPI::MPI_CXX AND SYMX_BUILD_MPI)
  add_subdirectory(mpi)
endif()
