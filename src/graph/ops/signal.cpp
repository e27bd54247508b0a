// Fourier transforms and convolution.
#include "symx/ops/signal.hpp"

#include "graph/ops/matrices.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// The most that cuFFT transforms at once.
constexpr std::size_t kMostAxes = 3;

Var as_complex(const Var& x) { return convert_to(x, complex_dtype(inexact_dtype(x.dtype()))); }

Var transform(Var x, const Shape& ascending, bool inverse) {
  for (std::span<const std::int64_t> left(ascending.begin(), ascending.end()); !left.empty();) {
    const auto now = left.last(std::min(left.size(), kMostAxes));
    const auto rank = static_cast<int>(now.size());
    x = on_last_axes(x, now, [&](const Var& moved) {
      return make_routine({.kind = RoutineSpec::kFft, .ranks = {rank}, .adjoint = inverse, .scaled = inverse},
                          {moved}, {{moved.dtype(), last_extents(moved, rank)}})[0];
    });
    left = left.first(left.size() - now.size());
  }
  return x;
}

Var complex_transform(const char* name, In x, const Axes& axes, bool inverse) {
  const OriginScope scope(name, x);
  return transform(as_complex(x.var()), normalize_axes(axes, x.var()), inverse);
}

/// The axis that is halved, and the others.
std::pair<int, Shape> split_axes(const Axes& axes, const Var& x) {
  const Shape ascending = normalize_axes(axes, x);
  if (ascending.empty()) reject<ValueError>("there is no axis of {} to transform.", describe(x));
  const int halved = axes.list ? normalize_axis((*axes.list)[axes.list->size() - 1], x) : x.rank() - 1;
  std::vector<std::int64_t> others(ascending.begin(), ascending.end());
  std::erase(others, halved);
  return {halved, others};
}

Var real_transform(const char* name, In x, const Axes& axes) {
  const OriginScope scope(name, x);
  if (is_complex(x.var().dtype()))
    reject<TypeError>("{} is {}. Use fft, or take its real part.", describe(x.var()),
                      to_string(x.var().dtype()));
  const auto [halved, others] = split_axes(axes, x.var());
  const Var half =
      on_last_axes(convert_to(x.var(), inexact_dtype(x.var().dtype())), {halved}, [](const Var& moved) {
        return make_routine({RoutineSpec::kRfft, {1}}, {moved},
                            {{complex_dtype(moved.dtype()), {floor_divide(moved.shape(-1), 2) + 1}}})[0];
      });
  return transform(half, others, false);
}

Var inverse_real_transform(const char* name, In x, const Var& length, const Axes& axes) {
  const OriginScope scope(name, x);
  const auto [halved, others] = split_axes(axes, x.var());
  const Var n = as_extent(length);
  return on_last_axes(transform(as_complex(x.var()), others, true), {halved}, [&](const Var& moved) {
    return unscaled_irfft(
        times_real(resized(moved, moved.rank() - 1, floor_divide(maximum(n, 0), 2) + 1), 1.0 / n), n);
  });
}

}  // namespace

Var unscaled_irfft(const Var& half, const Var& length) {
  return make_routine({RoutineSpec::kIrfft, {1}}, {half}, {{real_dtype(half.dtype()), {length}}})[0];
}

Var convolution_window(const Var& x, const Var& y, const Vars& starts, const Vars& extents) {
  const auto rank = static_cast<int>(extents.size());
  return make_routine({RoutineSpec::kConvolve, {rank, rank}}, {x, y}, {{x.dtype(), extents}}, starts)[0];
}

Var fft(In x, int axis) { return complex_transform("fft", x, axis, false); }
Var ifft(In x, int axis) { return complex_transform("ifft", x, axis, true); }
Var fft2(In x) { return complex_transform("fft2", x, {-2, -1}, false); }
Var ifft2(In x) { return complex_transform("ifft2", x, {-2, -1}, true); }
Var fftn(In x, const Axes& axes) { return complex_transform("fftn", x, axes, false); }
Var ifftn(In x, const Axes& axes) { return complex_transform("ifftn", x, axes, true); }
Var rfft(In x, int axis) { return real_transform("rfft", x, axis); }
Var rfftn(In x, const Axes& axes) { return real_transform("rfftn", x, axes); }
Var irfft(In x, In length, int axis) { return inverse_real_transform("irfft", x, length.var(), axis); }
Var irfftn(In x, In length, const Axes& axes) {
  return inverse_real_transform("irfftn", x, length.var(), axes);
}

Var convolve(In signal, In kernel, Overlap overlap) {
  const OriginScope scope("convolve", signal);
  const DType dtype = common_dtype({signal.var(), kernel.var()});
  const Var x = convert_to(signal.var(), dtype);
  const Var k = convert_to(kernel.var(), dtype);
  if (x.rank() != k.rank()) {
    reject<TypeError>("{} has rank {}, but {} has rank {}. Add axes with newaxis.", describe(signal.var()),
                      x.rank(), describe(kernel.var()), k.rank());
  }
  if (overlap < Overlap::full || overlap > Overlap::valid)
    reject<ValueError>("{} is no Overlap.", static_cast<int>(overlap));
  if (x.rank() == 0) return x * k;
  Vars starts;
  Vars extents;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Var n = x.shape(axis);
    const Var taps = k.shape(axis);
    starts.push_back(overlap == Overlap::full   ? integer(0)
                     : overlap == Overlap::same ? floor_divide(taps - 1, 2)
                                                : minimum(n, taps) - 1);
    extents.push_back(overlap == Overlap::full   ? n + taps - 1
                      : overlap == Overlap::same ? n
                                                 : abs(n - taps) + 1);
  }
  return make_routine(
      {.kind = RoutineSpec::kConvolve, .ranks = {x.rank(), x.rank()}, .nested = overlap == Overlap::valid},
      {x, k}, {{dtype, extents}}, starts)[0];
}

}  // namespace symx
