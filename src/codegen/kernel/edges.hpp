// The edges of a kernel's domain: where the clamps, wraps and guards of pads and slices come into play.
#pragma once

#include "codegen/kernel/kernel.hpp"

namespace symx {

/// The positions from `first` up to `end`.
struct Span {
  std::int64_t first;
  std::int64_t end;

  std::int64_t size() const { return end - first; }
  bool operator==(const Span&) const = default;
};
/// A span for each axis.
using Box = std::vector<Span>;

Box whole_box(const Domain& domain);
/// A box that leaves out only a few positions at each end, and in which the edges have no effect.
Box interior_of(const Kernel& kernel);

// These go by the sizes' values, so what they give holds for one plan only.

/// The same index within the box, without the clamps and divisions that stay on one branch there.
IndexExpr straightened(const IndexExpr& index, const Box& box);
/// A guard whose outcome is the same throughout the box becomes a literal.
Expr with_guard_decided(Expr expr, const Box& box);
/// The values that an index takes in the box, if it is linear and follows at most one axis.
std::optional<Span> range_of(const IndexExpr& index, const Box& box);

}  // namespace symx
