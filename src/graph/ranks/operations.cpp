// The user's collectives, and the halo exchange over them.
#include <cmath>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/open_body.hpp"
#include "graph/ranks/bridge.hpp"
#include "graph/ranks/collective.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx::bridge {
namespace {

using Combine = Transport::Combine;

std::atomic<std::size_t> next_ticket = 0;

Collective issue(Collective::Kind kind, const Group& ranks, int to = kNobody, int from = kNobody) {
  // A rank that starts a loop from a plain number builds its body more often than the others.
  const std::int64_t number = ranks->collectives_built += OpenBody::in_rehearsal() ? 0 : 1;
  return {.kind = kind, .ranks = ranks, .parts = {{++next_ticket, number, to, from}}};
}

/// In the dtype that `sum` gives.
Var as_terms(const Var& x) { return cast(x, sum(x).dtype()); }

Var combined(const Group& ranks, const Var& x, Combine combine) {
  Collective collective = issue(Collective::kAllReduce, ranks);
  collective.combine = combine;
  return make_collective(std::move(collective), x, extents_of(x));
}

/// Neither MPI nor NCCL promises anything for NaN, so its places travel beside the numbers.
Var extreme(const Group& ranks, const Var& x, Combine combine) {
  const DType dtype = x.dtype();
  if (is_complex(dtype)) reject<TypeError>("{} is complex, which has no order.", describe(x));
  if (!is_floating(dtype))
    return cast(combined(ranks, size_bytes(dtype) < 4 ? cast(x, DType::int32) : x, combine), dtype);
  const double sign = combine == Combine::max ? 1 : -1;
  const Var numbers = combined(ranks, where(isnan(x), -sign * INFINITY, x), combine);
  return where(combined(ranks, sign * cast(isnan(x), dtype), combine) != 0, NAN, numbers);
}

void require_rows(const Var& x) {
  if (x.rank() == 0)
    reject<TypeError>("{} is a scalar, but needs a first axis. Use expand_dims.", describe(x));
}

Var own_rows(const Ranks& ranks, const Var& rows) {
  return floor_divide(rows + (ranks.size - 1 - ranks.rank), ranks.size);
}

Var checked(const Var& x, const Var& holds, const std::string& complaint) {
  return make_node(
      Require{.failure = failure_at<ShapeError>(OriginScope::current(), complaint), .tells_shape = true},
      {x, holds});
}

Var halo_along(const Group& ranks, const Var& block, int axis, std::int64_t width, Neighbours neighbours,
               const Var& outside) {
  const auto [before, after] = neighbours;
  const bool is_alone = before == after && (before == kNobody || before == ranks->rank);
  Vars extents = extents_of(block);
  extents[axis] = integer(width);
  const Var border = make_broadcast(outside, extents);
  if (is_alone && before == kNobody) return concatenate({border, block, border}, axis);
  const Var x = checked(block, block.shape(axis) >= width,
                        fmt::format("a block is narrower than its halo of {} along axis {}.", width, axis));
  if (is_alone) return make_node(AxisPad{axis, width, width, Edge::wrap}, {x});
  // Ranks at the edge and inside build the same graph, so that they batch and differentiate it alike.
  const auto arrival = [&](const Slice& sent, int to, int from) {
    const Var slab =
        make_collective(issue(Collective::kShift, ranks, to, from), slice_axis(x, axis, sent), extents);
    return where(from == kNobody, border, slab);
  };
  return concatenate(
      {arrival(slice(-width, none), after, before), x, arrival(slice(none, width), before, after)}, axis);
}

}  // namespace

Var all_reduce(const Group& ranks, In x, Reduction reduction) {
  const OriginScope scope("all_reduce", x);
  const Var own = as_strong(x.var());
  if (reduction >= Reduction::max)
    return extreme(ranks, own, reduction == Reduction::max ? Combine::max : Combine::min);
  if (reduction == Reduction::sum) return combined(ranks, as_terms(own), Combine::sum);
  return combined(ranks, cast(own, mean(own).dtype()), Combine::sum) / ranks->size;
}

Var broadcast(const Group& ranks, In x, int root) {
  const OriginScope scope("broadcast", x);
  if (root < 0 || root >= ranks->size)
    reject<ValueError>("there is no rank {}: the communicator has {}, numbered from 0.", root, ranks->size);
  return make_collective(issue(Collective::kBroadcast, ranks, kNobody, root), as_strong(x.var()),
                         extents_of(x.var()));
}

Var all_gather(const Group& ranks, In block, const std::optional<Var>& rows) {
  const OriginScope scope("all_gather", block);
  Var x = block.var();
  require_rows(x);
  Vars extents = extents_of(x);
  extents[0] = rows ? as_extent(*rows) : extents[0] * ranks->size;
  if (rows)
    x = checked(x, x.shape(0) == own_rows(*ranks, extents[0]),
                "the block lacks the rows that Communicator::block gives it.");
  return make_collective(issue(Collective::kAllGather, ranks), x, extents);
}

Var reduce_scatter(const Group& ranks, In x) {
  const OriginScope scope("reduce_scatter", x);
  require_rows(x.var());
  Vars extents = extents_of(x.var());
  extents[0] = own_rows(*ranks, extents[0]);
  return make_collective(issue(Collective::kReduceScatter, ranks), as_terms(x.var()), extents);
}

Var shift(const Group& ranks, In x, Neighbours neighbours) {
  const OriginScope scope("shift", x);
  return make_collective(issue(Collective::kShift, ranks, neighbours.after, neighbours.before),
                         as_strong(x.var()), extents_of(x.var()));
}

Var with_halo(const Group& ranks, In block, std::span<const Neighbours> axes,
              std::span<const std::int64_t> widths, const Var& outside) {
  const OriginScope scope("with_halo", block);
  Var x = block.var();
  if (x.rank() < std::ssize(axes))
    reject<TypeError>("{} has rank {}, but the communicator has {} axes.", describe(x), x.rank(),
                      axes.size());
  if (widths.size() != axes.size() ||
      std::ranges::any_of(widths, [](std::int64_t width) { return width < 0; }))
    reject<ValueError>("it needs a width of 0 or more for each of the communicator's {} axes, not {}.",
                       axes.size(), to_string(Shape(widths)));
  if (outside.rank() != 0 ||
      (kind_of(outside.dtype()) > kind_of(x.dtype()) && !(is_weak(outside) && x.dtype() == DType::boolean)))
    reject<TypeError>("the value outside must be a scalar that {} can hold, but {} is {} of rank {}.",
                      to_string(x.dtype()), describe(outside), to_string(outside.dtype()), outside.rank());
  // One axis after another, so that the corners come by way of the neighbours' own halos.
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (widths[axis] > 0)
      x = halo_along(ranks, x, axis, widths[axis], axes[axis], convert_to(outside, x.dtype()));
  }
  return x;
}

void set_place_on_node(int place, int count) {
  place_on_node.place = place;
  place_on_node.count = count;
}

}  // namespace symx::bridge
