# Makes the text of a file available to C++ as `#include "embedded/NAME.inc"`, a raw string literal.
function(symx_embed name path)
  file(READ "${path}" text)
  file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/generated/embedded/${name}.inc"
       CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
endfunction()
