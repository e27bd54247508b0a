// The C interface, over the public C++ one.
#include <pthread.h>

#include "core/array.hpp"
#include "core/error.hpp"
#include "core/support.hpp"
#include "runtime/arguments.hpp"
#include "symx/io.hpp"
#include "symx/symx.h"

struct symx_function {
  symx::Function function;
  std::vector<symx::Port> inputs = function.inputs();
  std::vector<symx::Port> outputs = function.outputs();
};

namespace symx {
namespace {

static_assert(SYMX_MAX_RANK == kMaxRank &&
              SYMX_COMPLEX128 - SYMX_BOOL == static_cast<int>(DType::complex128));

/// Unlike a thread_local's, its destructor does not run at exit, so the program's exit handlers can still use
/// it.
std::string& last_error() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key = 0;
    pthread_key_create(&key, [](void* text) { delete static_cast<std::string*>(text); });
    return key;
  }();
  if (pthread_getspecific(kKey) == nullptr) pthread_setspecific(kKey, new std::string);
  return *static_cast<std::string*>(pthread_getspecific(kKey));
}

template <class E, class... Others>
symx_status status_of(const std::exception& error, int status = SYMX_TYPE_ERROR) {
  if (dynamic_cast<const E*>(&error) != nullptr) return static_cast<symx_status>(status);
  if constexpr (sizeof...(Others) > 0) return status_of<Others...>(error, status + 1);
  return SYMX_OTHER_ERROR;
}

template <class F>
symx_status guarded(const F& action) {
  try {
    action();
    return SYMX_OK;
  } catch (const std::exception& error) {
    last_error() = error.what();
    return status_of<TypeError, ShapeError, IndexError, ValueError, NumericError, DeviceError, CompileError,
                     IoError>(error);
  }
}

template <class T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) fail<ValueError>("the {} is null.", what);
  return pointer;
}

template <class T>
std::span<T> list_of(T* buffers, int count) {
  if (count < 0) fail<ValueError>("there cannot be {} buffers.", count);
  return {count > 0 ? required(buffers, "list of buffers") : buffers, static_cast<std::size_t>(count)};
}

Array array_of(const symx_buffer& buffer) {
  if (buffer.dtype < SYMX_BOOL || buffer.dtype > SYMX_COMPLEX128)
    fail<TypeError>(
        "a buffer has the dtype {}, which is no symx_dtype. In Fortran, logicals must be of kind c_bool, and "
        "a section must step by whole elements.",
        buffer.dtype);
  if (buffer.rank < 0 || buffer.rank > SYMX_MAX_RANK || buffer.device < SYMX_HOST)
    fail<ValueError>("a buffer has the rank {} and the device {}.", buffer.rank, buffer.device);
  const std::span strides(buffer.strides, buffer.rank);
  const bool is_row_major = std::ranges::all_of(strides, [](std::int64_t stride) { return stride == 0; });
  const Device device = buffer.device == SYMX_HOST ? Device::cpu() : Device::gpu(buffer.device - SYMX_GPU(0));
  return with_type(static_cast<DType>(buffer.dtype - SYMX_BOOL), [&]<class T>(T) {
    return Array::view(static_cast<T*>(buffer.data), std::span(buffer.shape, buffer.rank),
                       is_row_major ? Shape() : Shape(strides), device);
  });
}

/// As in C++, a number fits any dtype of its kind or a higher one.
Array as_value_for(DType dtype, const symx_buffer& buffer) {
  Array array = array_of(buffer);
  if (array.rank() > 0 || array.device().is_gpu() || array.dtype() == dtype) return array;
  const Scalar number = Scalar::load(buffer.data, array.dtype());
  return number_misfit(number, dtype) ? array : scalar_array(number.cast(dtype));
}

std::vector<Array> arguments_of(const symx_function& function, const symx_buffer* inputs, int count) {
  std::vector<Array> arguments;
  for (const symx_buffer& buffer : list_of(inputs, count)) {
    const std::size_t k = arguments.size();
    arguments.push_back(k < function.inputs.size() ? as_value_for(function.inputs[k].dtype, buffer)
                                                   : array_of(buffer));
  }
  return arguments;
}

symx_buffer description_of(DType dtype, const Shape& shape) {
  symx_buffer buffer{.dtype = SYMX_BOOL + static_cast<int>(dtype), .rank = static_cast<int>(shape.size())};
  std::ranges::copy(shape, buffer.shape);
  return buffer;
}

Shared find_shared(const symx_function* function, const char* name) {
  const std::vector<Shared> all = required(function, "function")->function.shared_variables();
  const std::vector<std::string> names = collect(all, [](const Shared& variable) { return variable.name(); });
  if (const auto count = std::ranges::count(names, required(name, "name")); count != 1)
    fail<ValueError>("the function has {} shared variables named '{}'. It has: {}.", count, name,
                     join(names));
  return all[std::ranges::find(names, name) - names.begin()];
}

}  // namespace
}  // namespace symx

using symx::guarded;
using symx::required;

const char* symx_last_error() { return symx::last_error().c_str(); }

symx_status symx_load(const char* path, const char* flags, int options, symx_function** function) {
  return guarded([&] {
    *required(function, "place for the function") = nullptr;
    if ((options & ~SYMX_TRUST_CODE) != 0)
      symx::fail<symx::ValueError>("symx_load has no options {}.", options);
    const symx::LoadOptions how{.flags = flags != nullptr ? flags : "",
                                .trust_code = options == SYMX_TRUST_CODE};
    *function = new symx_function{symx::load_function(required(path, "path"), how)};
  });
}

symx_status symx_save(const symx_function* function, const char* path) {
  return guarded([&] { required(function, "function")->function.save(required(path, "path")); });
}

void symx_free(symx_function* function) { delete function; }

int symx_input_count(const symx_function* function) {
  return function != nullptr ? static_cast<int>(function->inputs.size()) : 0;
}

int symx_output_count(const symx_function* function) {
  return function != nullptr ? static_cast<int>(function->outputs.size()) : 0;
}

symx_status symx_describe_outputs(const symx_function* function, const symx_buffer* inputs, int input_count,
                                  symx_buffer* outputs, int output_count) {
  return guarded([&] {
    const symx_function& f = *required(function, "function");
    const std::span places = symx::list_of(outputs, output_count);
    if (places.size() != f.outputs.size())
      symx::fail<symx::TypeError>("the function has {} outputs, not {}.", f.outputs.size(), output_count);
    const std::vector<symx::Shape> shapes =
        f.function.output_shapes(symx::arguments_of(f, inputs, input_count));
    for (std::size_t k = 0; k < places.size(); ++k)
      places[k] = symx::description_of(f.outputs[k].dtype, shapes[k]);
  });
}

symx_status symx_call(const symx_function* function, const symx_buffer* inputs, int input_count,
                      const symx_buffer* outputs, int output_count) {
  return guarded([&] {
    const symx_function& f = *required(function, "function");
    f.function.call_into(symx::collect(symx::list_of(outputs, output_count), symx::array_of),
                         symx::arguments_of(f, inputs, input_count));
  });
}

symx_status symx_synchronize() { return guarded(symx::synchronize); }

symx_status symx_describe_shared(const symx_function* function, const char* name, symx_buffer* value) {
  return guarded([&] {
    const symx::Shared variable = symx::find_shared(function, name);
    *required(value, "buffer") = symx::description_of(variable.dtype(), variable.value_shape());
  });
}

symx_status symx_get_shared(const symx_function* function, const char* name, const symx_buffer* value) {
  return guarded(
      [&] { symx::find_shared(function, name).get_value(symx::array_of(*required(value, "buffer"))); });
}

symx_status symx_set_shared(const symx_function* function, const char* name, const symx_buffer* value) {
  return guarded([&] {
    const symx::Shared variable = symx::find_shared(function, name);
    variable.set_value(symx::as_value_for(variable.dtype(), *required(value, "buffer")));
  });
}
