// Reductions, running totals and differences.
#pragma once

#include <initializer_list>
#include <optional>

#include "symx/shape.hpp"
#include "symx/var.hpp"

namespace symx {

/// Every axis by default; or one axis; or a list. Negative axes count from the end.
struct Axes {
  Axes() = default;
  Axes(All /*every*/) {}
  template <detail::Integer N>
  Axes(N axis) : list(Shape{axis}) {}
  Axes(std::initializer_list<detail::AnyInteger> axes) : list(Shape(axes)) {}
  /// A list made at run time. An empty one reduces nothing, like NumPy's `axis=()`.
  template <detail::IntegerList R>
  Axes(const R& axes) : list(Shape(axes)) {}

  std::optional<Shape> list;  // absent for every axis
};

enum class Keep { no, dims };
inline constexpr Keep keepdims = Keep::dims;

SYMX_API Var sum(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var prod(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var max(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var min(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var mean(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var variance(In x, const Axes& axes = {}, Keep keep = {}, int ddof = 0);
SYMX_API Var stddev(In x, const Axes& axes = {}, Keep keep = {}, int ddof = 0);
SYMX_API Var any_of(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var all_of(In x, const Axes& axes = {}, Keep keep = {});
// Over several axes, the position is counted through them in row-major order.
SYMX_API Var argmax(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var argmin(In x, const Axes& axes = {}, Keep keep = {});
SYMX_API Var logsumexp(In x, const Axes& axes = {}, Keep keep = {});
/// Euclidean.
SYMX_API Var vector_norm(In x, const Axes& axes = {}, Keep keep = {});

// max(x, 0) could mean either maximum(x, 0) or max(x, {0}): write one of those.
template <Element N>
Var max(In, N) = delete;
template <Element N>
Var min(In, N) = delete;

SYMX_API Var softmax(In x, int axis = -1);
SYMX_API Var log_softmax(In x, int axis = -1);

SYMX_API Var cumsum(In x, int axis = -1);
SYMX_API Var cumprod(In x, int axis = -1);
SYMX_API Var diff(In x, int n = 1, int axis = -1);
/// The trapezoid rule. The spacing is a scalar step, or the sample points: a vector, or an array of y's rank.
SYMX_API Var trapz(In y, In spacing = 1.0, int axis = -1);
/// Row k of the result, which has `count` rows, sums the rows of `values` whose entry in the vector
/// `segments` is k. The entries are indices, and may come in any order.
SYMX_API Var segment_sum(In values, In segments, In count);

}  // namespace symx
