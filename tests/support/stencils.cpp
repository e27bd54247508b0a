// Random stencils.
#include "support/stencils.hpp"

namespace tests {
namespace {

using sx::all, sx::none, sx::slice;

/// `act` on x as if this axis were its first.
template <class F>
Var along(const Var& x, int axis, F act) {
  if (axis == 0) return act(x);
  std::vector<std::int64_t> order(x.rank());
  for (int k = 0; k < x.rank(); ++k) order[k] = k == 0 ? axis : k == axis ? 0 : k;
  return transpose(act(transpose(x, order)), order);
}

}  // namespace

Var RandomStencil::shifted(const Var& x, int axis, int distance) {
  const int edge = edge_ == 5 ? random_.between(0, 4) : edge_;
  if (distance == 0) return x;
  std::vector<std::array<std::int64_t, 2>> widths(x.rank());
  widths[0] = {radius_, radius_};
  return along(x, axis, [&](const Var& y) {
    if (edge == 4) return roll(y, distance, 0);
    const Var padded = pad(y, widths, static_cast<sx::Edge>(edge));
    return distance == radius_ ? padded(slice(2 * radius_, none))
                               : padded(slice(radius_ + distance, distance - radius_));
  });
}

Var RandomStencil::shifted(const Var& x) {
  Var moved = x;
  for (int axis = x.rank() - rank_; axis < x.rank(); ++axis)
    moved = shifted(moved, axis, random_.chance(0.3) ? 0 : random_.between(-radius_, radius_));
  return moved;
}

Var RandomStencil::star(const Var& x) {
  Var total = x;
  for (int axis = x.rank() - rank_; axis < x.rank(); ++axis) {
    for (const int distance : {-1, radius_}) total = 2 * total - shifted(x, axis, distance);
  }
  return total;
}

Var RandomStencil::dense(const Var& x) {
  Var total = x;
  for (int axis = x.rank() - rank_; axis < x.rank(); ++axis) {
    const Var before = shifted(total, axis, -1);
    total = total + 2 * before - shifted(total, axis, 1);
  }
  return total;
}

/// Differences on the faces between the cells, and then back on the cells.
Var RandomStencil::staggered(const Var& x) {
  std::vector<std::array<std::int64_t, 2>> widths(x.rank());
  const int axis = x.rank() - random_.between(1, rank_);
  widths[axis] = {1, 1};
  return diff(pad(bounded(diff(x, 1, axis)), widths), 1, axis);
}

/// Integers wrap instead.
Var RandomStencil::bounded(const Var& x) { return is_inexact(x.dtype()) ? x - 8 * floor(x * 0.125) : x; }

Var RandomStencil::mix(const sx::Vars& fields, int depth) {
  sx::Vars sources = fields;
  if (depth > 1) sources.push_back(mix(fields, depth - 1));
  Var total = shifted(sources.back());
  for (int terms = random_.between(1, 3); terms > 0; --terms) {
    const Var source = random_.one_of(sources);
    const int weight = random_.between(1, 3);
    total = total + weight * (random_.chance(0.1) ? staggered(source) : shifted(source));
  }
  return bounded(total);
}

Var RandomStencil::with_boundary(const Var& field, const Var& old) {
  if (field.rank() > 2) return field;
  const bool is_line = field.rank() == 1;
  const sx::Slice inside = slice(1, -1);
  Var result = field;
  if (random_.chance(0.3))
    result = is_line ? old.at(inside).set(field(inside)) : old.at(inside, inside).set(field(inside, inside));
  if (random_.chance(0.3)) result = result.at(0).set(3);
  if (random_.chance(0.3)) result = result.at(-1).set(result(-2));
  if (!is_line && random_.chance(0.3)) result = result.at(all, 0).set(result(all, 1));
  if (random_.chance(0.2)) result = is_line ? result.at(100).add(1) : result.at(15, 16).add(1);
  return result;
}

sx::Vars RandomStencil::advance(const sx::Vars& state, const Var& coefficients, const Var& step) {
  sx::Vars next = state;
  for (std::size_t k = 0; k < state.size(); ++k) {
    // As in a leapfrog scheme, or else with the fields that are already advanced.
    if (k > 0 && random_.chance(0.3)) {
      next[k] = state[k - 1];
      continue;
    }
    const bool sees_new = random_.chance(0.5);
    Var field = mix(sees_new ? next : state, random_.chance(0.2) ? 2 : 1) + state[k];
    if (random_.chance(0.3)) field = field + shifted(coefficients);
    if (random_.chance(0.3)) field = field + cast(step % 5, field.dtype());
    if (random_.chance(0.2)) field = field + cast(sx::arange(field.shape(-1)) % 3, field.dtype());
    next[k] = with_boundary(bounded(field), state[k]);
  }
  return next;
}

}  // namespace tests
