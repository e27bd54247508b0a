// Lowers a convolution to a stencil, a sum over windows, or transforms, whichever is the least work.
#include <cmath>
#include <numeric>

#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ops/matrices.hpp"
#include "graph/routines/lower.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// As many as one kernel holds.
constexpr std::int64_t kMostUnrolledTaps = 128;
/// Fusion counts all the operands of a chain of additions against a kernel's limit at once.
constexpr std::size_t kTapsInChain = 16;
/// In multiply-adds: the five kernels and calls that transforms take, or loading their library.
constexpr double kTransformOverhead = 1 << 16;

/// The next whose only factors are 2, 3 and 5, and which is even.
std::int64_t quick_length(std::int64_t least) {
  std::int64_t best = INT64_MAX;
  for (std::int64_t fives = 2; fives < 2 * least + 2; fives *= 5) {
    for (std::int64_t length = fives; length < 2 * least + 2; length *= 3) {
      std::int64_t doubled = length;
      while (doubled < least) doubled *= 2;
      best = std::min(best, doubled);
    }
  }
  return best;
}

class Convolution {
 public:
  /// The two arrays commute, so the taps are those of the smaller.
  explicit Convolution(const Lowering& lowering)
      : Convolution(lowering,
                    element_count(lowering.core_shape(0)) < element_count(lowering.core_shape(1)) ? 1 : 0) {}

  std::int64_t tap_count() const { return element_count(taps_shape_); }

  bool suits_transforms() const {
    double size = 1;
    for (int axis = 0; axis < rank_; ++axis) size *= static_cast<double>(quick_length(full_extent(axis)));
    const double direct =
        static_cast<double>(element_count(result_shape_)) * static_cast<double>(tap_count());
    return is_inexact(signal_.dtype()) && rank_ <= 3 &&
           direct > 2 * size * std::log2(size) + kTransformOverhead;
  }

  Var as_stencil() const {
    Vars terms{padded_signal()};
    Vars weights{taps_};
    for (int axis = 0; axis < rank_; ++axis) {
      const Vars shifted = std::exchange(terms, {});
      const Vars planes = std::exchange(weights, {});
      for (std::size_t i = 0; i < shifted.size(); ++i) {
        for (std::int64_t tap = 0; tap < taps_shape_[axis]; ++tap) {
          const std::int64_t first = first_read(axis) + taps_shape_[axis] - 1 - tap;
          terms.push_back(slice_axis(shifted[i], along(signal_, axis), slice(first, extents_[axis] + first)));
          weights.push_back(slice_axis(planes[i], along(taps_, axis), slice(tap, tap + 1)));
        }
      }
    }
    Vars chains;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (i % kTapsInChain == 0)
        chains.push_back(terms[i] * weights[i]);
      else
        chains.back() += terms[i] * weights[i];
    }
    return std::accumulate(chains.begin() + 1, chains.end(), chains[0]);
  }

  /// The windows are a view, with the taps' axes after the result's.
  Var as_sum() const {
    const Var padded = padded_signal();
    const int rank = padded.rank() + rank_;
    Vars positions = collect(all_positions(padded), [&](const Var& own) { return place_axes(own, 0, rank); });
    Var weights = taps_;
    Shape tap_axes;
    for (int axis = 0; axis < rank_; ++axis) {
      const std::int64_t first = first_read(axis);
      const int own = along(padded, axis);
      positions[own] =
          place_axes(positions_along(padded, own, slice(first, extents_[axis] + first)), own, rank) +
          place_axes(positions_along(taps_, along(taps_, axis)), own + rank_, rank);
      weights = expand_dims(flip(weights, axis - rank_), -rank_ - 1);
      tap_axes.push_back(axis - rank_);
    }
    return cast(sum(make_gather(padded, positions) * weights, tap_axes), signal_.dtype());
  }

  Var by_transforms() const {
    Vars lengths;
    for (int axis = 0; axis < rank_; ++axis)
      lengths.push_back(signal_.shape(axis - rank_) +
                        (quick_length(full_extent(axis)) - signal_shape_[axis]));
    const bool is_real = !is_complex(signal_.dtype());
    const auto over_others = [&](const Var& x, bool backwards) {
      if (!is_real) return call_fft(x, rank_, backwards);
      Shape others;
      for (int axis = 0; axis + 1 < rank_; ++axis) others.push_back(along(x, axis));
      return others.empty() ? x : on_last_axes(x, others, [&](const Var& moved) {
        return call_fft(moved, rank_ - 1, backwards);
      });
    };
    const auto spectrum = [&](Var x) {
      for (int axis = 0; axis < rank_; ++axis) x = resized(x, along(x, axis), lengths[axis]);
      return over_others(is_real ? call_rfft(x) : x, false);
    };
    // Scaling first would let small operands underflow, and scaling last would let large ones overflow.
    Var full = over_others(times_real(spectrum(signal_), 1.0 / product_of(lengths)) * spectrum(taps_), true);
    if (is_real) full = call_irfft(full, lengths.back());
    for (int axis = 0; axis < rank_; ++axis) {
      const std::int64_t start = starts_[axis];
      const std::int64_t length = quick_length(full_extent(axis));
      full = with_zeros(full, axis, -start, start + result_shape_[axis] - length);
      const Var first = lengths[axis] + (std::max<std::int64_t>(start, 0) - length);
      full = slice_axis(full, along(full, axis), slice(first, first + extents_[axis]));
    }
    return full;
  }

 private:
  Convolution(const Lowering& lowering, std::size_t larger)
      : signal_(lowering.routine.arrays[larger]),
        taps_(lowering.routine.arrays[1 - larger]),
        signal_shape_(lowering.core_shape(larger)),
        taps_shape_(lowering.core_shape(1 - larger)),
        rank_(static_cast<int>(taps_shape_.size())),
        result_shape_(std::span(lowering.result_shape.end() - rank_, lowering.result_shape.end())),
        extents_(lowering.routine.extents_of_result(0)),
        starts_(lowering.numbers) {}

  int along(const Var& x, int axis) const { return x.rank() - rank_ + axis; }
  std::int64_t full_extent(int axis) const { return signal_shape_[axis] + taps_shape_[axis] - 1; }
  /// In the padded signal.
  std::int64_t first_read(int axis) const {
    return std::max<std::int64_t>(starts_[axis] + 1 - taps_shape_[axis], 0);
  }

  Var with_zeros(const Var& x, int axis, std::int64_t before, std::int64_t after) const {
    const AxisPad pad{along(x, axis), std::max<std::int64_t>(before, 0), std::max<std::int64_t>(after, 0),
                      Edge::zero};
    return pad.before + pad.after > 0 ? make_node(pad, {x}) : x;
  }

  Var padded_signal() const {
    Var padded = signal_;
    for (int axis = 0; axis < rank_; ++axis)
      padded = with_zeros(padded, axis, taps_shape_[axis] - 1 - starts_[axis],
                          starts_[axis] + result_shape_[axis] - signal_shape_[axis]);
    return padded;
  }

  Var signal_;
  Var taps_;
  Shape signal_shape_;
  Shape taps_shape_;
  int rank_;
  Shape result_shape_;
  std::span<const Var> extents_;
  Shape starts_;
};

}  // namespace

Var lower_convolution(const Lowering& lowering, Math math) {
  const Convolution convolution(lowering);
  if (convolution.tap_count() <= kMostUnrolledTaps) return convolution.as_stencil();
  return math >= Math::stable && convolution.suits_transforms() ? convolution.by_transforms()
                                                                : convolution.as_sum();
}

}  // namespace symx
