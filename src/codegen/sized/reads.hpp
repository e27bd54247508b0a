// Reading at other positions: as a view where they follow from the shapes, else from memory.
#pragma once

#include <span>

#include "codegen/sized/builder.hpp"

namespace symx {

// No result of these may be empty.

Shaped build_slice(SizedBuilder& builder, const AxisSlice& slice, const Size& first,
                   std::span<const Shaped> array, const Sizes& shape);
Shaped build_pad(SizedBuilder& builder, const AxisPad& pad, const Shaped& array, const Sizes& shape);
Shaped build_gather(SizedBuilder& builder, const Shaped& array, std::span<const Shaped> positions,
                    const Sizes& shape);
/// For an array that has no memory: along a tiny axis, it chooses among all the positions.
Shaped gather_by_choices(SizedBuilder& builder, const Shaped& array, std::span<const Shaped> positions,
                         const Sizes& shape);
Shaped build_search(SizedBuilder& builder, const Search& search, const Shaped& table, const Shaped& values);

/// Positions, broadcast to a shape, as an index over its axes, unless they depend on data.
std::optional<IndexExpr> as_index(SizedBuilder& builder, const Shaped& positions, const Sizes& shape);

/// An axis of the array that is tiny, and whose positions depend on data.
std::optional<std::size_t> tiny_data_axis(SizedBuilder& builder, const Shaped& array,
                                          std::span<const Shaped> positions, const Sizes& shape);

/// The sum of positions times strides: the part that is linear in the axes of `shape`, and the rest.
struct SplitAddress {
  IndexExpr linear;
  std::optional<Shaped> rest;
};
SplitAddress split_address(SizedBuilder& builder, std::span<const Shaped> positions, const Sizes& strides,
                           const Sizes& shape);

}  // namespace symx
