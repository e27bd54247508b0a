// Fourier transforms, scaled as NumPy's are by default, and convolution. Single precision stays single.
#pragma once

#include "symx/ops/reduce.hpp"
#include "symx/var.hpp"

namespace symx {

SYMX_API Var fft(In x, int axis = -1);
SYMX_API Var ifft(In x, int axis = -1);
/// Over the last two axes.
SYMX_API Var fft2(In x);
SYMX_API Var ifft2(In x);
SYMX_API Var fftn(In x, const Axes& axes = {});
SYMX_API Var ifftn(In x, const Axes& axes = {});

/// The first n / 2 + 1 frequencies of a real array.
SYMX_API Var rfft(In x, int axis = -1);
/// The real array of this length. The frequencies are first cut, or filled with zeros, to length / 2 + 1.
SYMX_API Var irfft(In x, In length, int axis = -1);
// In these two, the axis that is listed last is the one that is halved, and that `length` is for.
SYMX_API Var rfftn(In x, const Axes& axes = {});
SYMX_API Var irfftn(In x, In length, const Axes& axes = {});

/// Every position at which the two meet; those of the signal's shape; or those where one covers the other.
enum class Overlap { full, same, valid };
/// Over all axes of two arrays of one rank, as scipy.signal.convolve.
SYMX_API Var convolve(In signal, In kernel, Overlap overlap = Overlap::full);

}  // namespace symx
