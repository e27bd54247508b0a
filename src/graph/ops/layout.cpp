// The views, as plain functions over reshape, broadcast and permute.
#include "symx/ops/layout.hpp"

#include "graph/ops/build.hpp"

namespace symx {

Var reshape(In x, const Vars& shape) {
  const OriginScope scope("reshape", x);
  Vars operands{x.var()};
  for (const Var& extent : shape) operands.push_back(as_extent(extent));
  return make_node(Reshape{}, std::move(operands));
}

Var flatten(In x) {
  const OriginScope scope("flatten", x);
  return reshape(x, {-1});
}

Var broadcast_to(In x, const Vars& shape) {
  const OriginScope scope("broadcast_to", x);
  return make_broadcast(x.var(), shape);
}

Var transpose(In x, const Shape& axes) {
  const OriginScope scope("transpose", x);
  const int rank = x.var().rank();
  if (!axes.empty() && std::ssize(normalize_axes(axes, x.var())) != rank) {
    reject<ValueError>("the axes {} must list each axis of {}, which has rank {}.", to_string(axes),
                       describe(x.var()), rank);
  }
  Shape order;
  for (int i = 0; i < rank; ++i)
    order.push_back(axes.empty() ? rank - 1 - i : normalize_axis(axes[i], x.var()));
  return make_node(Permute{order}, {x.var()});
}

Var expand_dims(In x, int axis) {
  const OriginScope scope("expand_dims", x);
  const int added = normalize_axis(axis, x.var(), 1);
  Shape order;
  for (int i = 0; i <= x.var().rank(); ++i) order.push_back(i == added ? Permute::kNewAxis : i - (i > added));
  return make_node(Permute{order}, {x.var()});
}

Var squeeze(In x, int axis) {
  const OriginScope scope("squeeze", x);
  const int dropped = normalize_axis(axis, x.var());
  Shape order;
  for (int i = 0; i + 1 < x.var().rank(); ++i) order.push_back(i + (i >= dropped));
  return make_node(Permute{order}, {x.var()});
}

}  // namespace symx
