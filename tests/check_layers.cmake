# Checks that each layer under ROOT includes only itself, earlier layers and the public interface.
cmake_minimum_required(VERSION 3.22)

# Reports each #include under `folder` whose operand, with its delimiters, does not match `allowed`.
function(check_includes folder allowed)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.hpp ${ROOT}/${folder}/*.cpp
       ${ROOT}/${folder}/*.cuh)
  if(NOT files)
    message(SEND_ERROR "${folder} has no source files")
  endif()
  foreach(file IN LISTS files)
    file(STRINGS ${ROOT}/${file} lines REGEX "^[ \t]*#[ \t]*include")
    string(REGEX MATCHALL "\"[^\";]+\"|<[^>;]+>" headers "${lines}")
    foreach(header IN LISTS headers)
      if(NOT header MATCHES "${allowed}" OR header MATCHES "\\.\\./|^<(core|graph|codegen|runtime)/")
        message(SEND_ERROR "${file} may not include ${header}")
      endif()
    endforeach()
  endforeach()
endfunction()

# Only the standard library's headers have neither a folder nor an extension. Eigen and MPI have a header each.
check_includes(include/symx "^\"symx/|^<[a-z_]+>$|^<(Eigen/Core|mpi.h)>$")

set(visible "symx|embedded")
foreach(layer core graph codegen runtime mpi)
  string(APPEND visible "|${layer}")
  check_includes(src/${layer} "^\"(${visible})/|^<")
endforeach()
