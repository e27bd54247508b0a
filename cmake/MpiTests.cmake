# Tests that run under MPI's launcher, on any number of cores and as any user.
function(symx_add_mpi_test name ranks program)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
    $<TARGET_FILE:${program}> ${MPIEXEC_POSTFLAGS} ${ARGN})
  set(environment
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
    # Containers may forbid reading another process's memory.
    OMPI_MCA_btl_vader_single_copy_mechanism=none)
  if(SYMX_TEST_CACHE)
    list(APPEND environment XDG_CACHE_HOME=${SYMX_TEST_CACHE})
  endif()
  set_tests_properties(${name} PROPERTIES LABELS mpi PROCESSORS ${ranks} TIMEOUT 900 ENVIRONMENT "${environment}")
endfunction()
