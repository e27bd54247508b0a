/* The C interface: loads a function that C++ has saved, and calls it on the caller's memory. */
#ifndef SYMX_SYMX_H
#define SYMX_SYMX_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming) */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Each error stands for the C++ exception of its name. */
typedef enum symx_status {
  SYMX_OK = 0,
  SYMX_TYPE_ERROR = 1,
  SYMX_SHAPE_ERROR = 2,
  SYMX_INDEX_ERROR = 3,
  SYMX_VALUE_ERROR = 4,
  SYMX_NUMERIC_ERROR = 5,
  SYMX_DEVICE_ERROR = 6,
  SYMX_COMPILE_ERROR = 7,
  SYMX_IO_ERROR = 8,
  SYMX_OTHER_ERROR = 9
} symx_status;

/* The message of this thread's last error, valid until its next. */
const char* symx_last_error(void);

enum symx_dtype {
  SYMX_BOOL = 1,
  SYMX_INT8 = 2,
  SYMX_INT16 = 3,
  SYMX_INT32 = 4,
  SYMX_INT64 = 5,
  SYMX_UINT8 = 6,
  SYMX_UINT16 = 7,
  SYMX_UINT32 = 8,
  SYMX_UINT64 = 9,
  SYMX_FLOAT32 = 10,
  SYMX_FLOAT64 = 11,
  SYMX_COMPLEX64 = 12,
  SYMX_COMPLEX128 = 13
};

#define SYMX_MAX_RANK 32
#define SYMX_HOST 0
#define SYMX_GPU(ordinal) ((ordinal) + 1)

/* Describes the caller's memory. Fields that are left 0 mean a row-major array on the host. */
typedef struct symx_buffer {
  void* data; /* the element at index 0 */
  int32_t dtype;
  int32_t device;
  int32_t rank;
  int64_t shape[SYMX_MAX_RANK];
  int64_t strides[SYMX_MAX_RANK]; /* in elements; all 0 means row-major */
} symx_buffer;

/* Threads may share one. */
typedef struct symx_function symx_function;

/* Lets a file carry source code, which calls then compile and run. */
#define SYMX_TRUST_CODE 1

/* `flags` may be null. `options` is 0 or SYMX_TRUST_CODE. */
symx_status symx_load(const char* path, const char* flags, int options, symx_function** function);
/* With the present shared values and random state. */
symx_status symx_save(const symx_function* function, const char* path);
void symx_free(symx_function* function);

int symx_input_count(const symx_function* function);
int symx_output_count(const symx_function* function);
/* Sets the dtype, the rank and the shape of each output for these inputs, and the rest to 0. */
symx_status symx_describe_outputs(const symx_function* function, const symx_buffer* inputs, int input_count,
                                  symx_buffer* outputs, int output_count);
/* An input of rank 0 on the host counts as a number. Outputs may overlap inputs. Those on a GPU may still be
   in flight afterwards, in order with CUDA's default stream. */
symx_status symx_call(const symx_function* function, const symx_buffer* inputs, int input_count,
                      const symx_buffer* outputs, int output_count);
symx_status symx_synchronize(void);

/* Shared variables go by their names. */
symx_status symx_describe_shared(const symx_function* function, const char* name, symx_buffer* value);
symx_status symx_get_shared(const symx_function* function, const char* name, const symx_buffer* value);
symx_status symx_set_shared(const symx_function* function, const char* name, const symx_buffer* value);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
