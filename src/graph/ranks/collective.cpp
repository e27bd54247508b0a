// The rules of collectives as the user writes them.
#include "graph/ranks/collective.hpp"

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

Collective derivative_of(const Var& y) {
  static std::atomic<std::size_t> count = 0;
  Collective derivative = *collective_of(node_of(y));
  derivative.parts[0].derivative = ++count;
  return derivative;
}

Var summed(Collective like, const Var& x) {
  like.kind = Collective::kAllReduce;
  like.combine = Transport::Combine::sum;
  like.parts[0].from = kNobody;
  return make_collective(std::move(like), x, extents_of(x));
}

}  // namespace

std::string Collective::name() const {
  constexpr std::array kNames{"all_reduce", "broadcast", "all_gather", "reduce_scatter", "shift", "join"};
  constexpr std::array kCombines{"", "_max", "_min"};
  const std::string root = kind == kBroadcast ? fmt::format("_from_{}", parts[0].from) : "";
  return kNames.at(kind) + root + kCombines.at(static_cast<int>(combine));
}

const Collective* collective_of(const Node& node) {
  return node.is_one_of<Routine>() ? node.as<Routine>()->spec->collective.get() : nullptr;
}

Var make_collective(Collective collective, const Var& x, const Vars& extents) {
  return make_routine({.kind = RoutineSpec::kCollective,
                       .ranks = {x.rank()},
                       .is_bare = true,
                       .collective = std::make_shared<const Collective>(std::move(collective))},
                      {x}, {{x.dtype(), extents}})[0];
}

bool needs_collectives(const Vars& vars) {
  return std::ranges::any_of(topological_order(vars, Edges::computed),
                             [](const Var& each) { return collective_of(node_of(each)) != nullptr; });
}

std::size_t latest_collective_derivative(const Vars& vars) {
  std::size_t latest = 0;
  for (const Var& var : topological_order(vars)) {
    if (const Collective* own = collective_of(node_of(var)))
      latest = std::max(latest, own->parts[0].derivative);
  }
  return latest;
}

Var collective_tangent(const Var& y, const Var& tangent) {
  const RoutineView routine(node_of(y));
  const Collective own = derivative_of(y);
  if (own.combine == Transport::Combine::sum)
    return make_collective(own, tangent, to_vector(routine.extents_of_result(0)));
  const Var chosen = cast(routine.arrays[0] == y, y.dtype());
  return summed(own, scale(chosen / summed(own, chosen), tangent));
}

std::optional<Var> transpose_collective(const Var& y, const Var& like, const Var& cotangent) {
  Collective adjoint = derivative_of(y);
  Collective::Part& part = adjoint.parts[0];
  if (adjoint.combine != Transport::Combine::sum) return std::nullopt;
  switch (adjoint.kind) {
    case Collective::kBroadcast:
      return where(adjoint.ranks->rank == part.from, summed(adjoint, cotangent), 0);
    case Collective::kAllGather: adjoint.kind = Collective::kReduceScatter; break;
    case Collective::kReduceScatter: adjoint.kind = Collective::kAllGather; break;
    default: std::swap(part.to, part.from);
  }
  return make_collective(std::move(adjoint), cotangent, extents_of(like));
}

Var batch_collective(const Var& y, const Var& batch) {
  const Collective& own = *collective_of(node_of(y));
  if (own.kind != Collective::kAllGather && own.kind != Collective::kReduceScatter)
    return make_collective(own, batch, extents_of(batch));
  const Var turned = swap_first_axes(batch);
  Vars extents = extents_of(turned);
  extents[0] = y.shape(0);
  return swap_first_axes(make_collective(own, turned, extents));
}

}  // namespace symx
