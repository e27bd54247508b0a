/* Reads Fortran's array descriptors. Compile it against the ISO_Fortran_binding.h of the Fortran compiler. */
#include <ISO_Fortran_binding.h>
#include <symx/symx.h>

/* Or 0, which a call refuses. Some of the codes are equal, so they cannot be cases of a switch. */
static int32_t dtype_of(CFI_type_t type) {
  if (type == CFI_type_Bool) return SYMX_BOOL;
  if (type == CFI_type_int8_t) return SYMX_INT8;
  if (type == CFI_type_int16_t) return SYMX_INT16;
  if (type == CFI_type_int32_t) return SYMX_INT32;
  if (type == CFI_type_int64_t) return SYMX_INT64;
  if (type == CFI_type_float) return SYMX_FLOAT32;
  if (type == CFI_type_double) return SYMX_FLOAT64;
  if (type == CFI_type_float_Complex) return SYMX_COMPLEX64;
  return type == CFI_type_double_Complex ? SYMX_COMPLEX128 : 0;
}

symx_buffer symx_fortran_array(const CFI_cdesc_t* array) {
  symx_buffer buffer = {.data = array->base_addr, .dtype = dtype_of(array->type), .rank = array->rank};
  const CFI_index_t bytes = (CFI_index_t)array->elem_len;
  for (int axis = 0; axis < array->rank && buffer.dtype != 0; ++axis) {
    if (array->dim[axis].sm % bytes != 0) buffer.dtype = 0;
    /* gfortran gives a(4:1) the extent -2. */
    buffer.shape[axis] = array->dim[axis].extent > 0 ? array->dim[axis].extent : 0;
    buffer.strides[axis] = array->dim[axis].sm / bytes;
  }
  return buffer;
}
