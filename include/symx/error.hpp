// The exceptions that symx throws.
#pragma once

#include <stdexcept>

#include "symx/export.hpp"

namespace symx {

struct SYMX_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
/// A wrong dtype, rank or argument count.
struct SYMX_API TypeError : Error {
  using Error::Error;
};
/// Extents that do not fit together.
struct SYMX_API ShapeError : Error {
  using Error::Error;
};
/// An index out of range.
struct SYMX_API IndexError : Error {
  using Error::Error;
};
/// A bad flag, axis, option or graph, or a limit passed.
struct SYMX_API ValueError : Error {
  using Error::Error;
};
/// A NaN guard or a self-check that failed.
struct SYMX_API NumericError : Error {
  using Error::Error;
};
/// No such device, no memory left, or a failure in the driver.
struct SYMX_API DeviceError : Error {
  using Error::Error;
};
/// Generated code could not be compiled. The message carries the compiler's log.
struct SYMX_API CompileError : Error {
  using Error::Error;
};
struct SYMX_API IoError : Error {
  using Error::Error;
};

}  // namespace symx
