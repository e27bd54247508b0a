// Copies arrays between devices and layouts.
#pragma once

#include "core/array.hpp"
#include "core/settings.hpp"

namespace symx {

/// A row-major copy that shares no memory with the original.
Array copy_to(const View& from, Device device, DType dtype);
inline Array copy_to(const View& from, Device device) { return copy_to(from, device, from.dtype); }

/// The two have one shape and do not overlap. Memory between the elements of `to` is not touched.
void copy_into(const View& from, const View& to);
/// Whether copying packed data from the device to there needs memory or a kernel, and so can fail.
bool needs_staging(Device from, const View& to);
/// Compiles the kernel for that, if one is needed.
void prepare_copy_into(const View& to, const Settings& settings);

}  // namespace symx
