// Transposition: the cotangents of each linear primitive's operands, from its own.
#include <algorithm>

#include "core/support.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ops/matrices.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/transforms/custom.hpp"
#include "graph/transforms/routines.hpp"
#include "graph/transforms/transposer.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

Var as_rows(const Var& x) {
  Var rows = integer(1);
  for (int axis = 0; axis + 1 < x.rank(); ++axis) rows *= x.shape(axis);
  return reshape(x, {rows, x.shape(-1)});
}

class Rules {
 public:
  Rules(const Var& y, Cotangent& own, Transposer& transposer)
      : y_(y),
        x_(node_of(y).operands),
        like_(own.like()),
        // Another rank may have taken a branch that this one did not.
        path_(collective_of(node_of(y)) != nullptr ? Path() : own.path()),
        c_(*own.total_on(path_)),
        masked_(own.is_masked() || path_ != own.path()),
        all_(transposer) {}

  template <detail::OneOf<Input, SharedValue, Literal, Constant, Extent, Iota, CheckIndex, Search, Normalize,
                          Opaque, Parameter, Loop, Recall, Row>
                P>
  void operator()(const P& /*primitive*/) {
    require_linear(false);
  }

  void operator()(const Tangent& /*marker*/) { give(0, c_); }
  void operator()(const Stabilized& /*marker*/) { give(0, c_); }
  void operator()(const Broadcast& /*broadcast*/) { give_summed(0, c_); }
  void operator()(const SumTo& /*sum*/) { give(0, broadcast_like(c_, like(0))); }
  void operator()(const Reshape& /*reshape*/) { give(0, reshape(c_, extents_of(like(0)))); }

  void operator()(const Require& require) { give(0, make_node(require, {c_, x_[1]})); }
  void operator()(const Final& last) { all_.cotangent(x_[0], last).add(c_, path_, masked_); }
  void operator()(const Stacked& stacked) { all_.cotangent(x_[0], stacked, like_).add(c_, path_, masked_); }

  void operator()(const Choice& /*choice*/) {
    for (const std::size_t k : {1, 2}) {
      if (is_linear(k)) all_.cotangent(x_[k]).add(c_, concatenated(path_, Path{{x_[0], k == 1}}), masked_);
    }
  }

  void operator()(const Map& map) {
    for (std::size_t k = 0; k < x_.size(); ++k) {
      if (is_linear(k)) give_summed(k, through_map(map.op, k));
    }
  }

  void operator()(const Permute& permute) {
    Shape inverse = std::vector<std::int64_t>(x_[0].rank(), Permute::kNewAxis);
    for (std::int64_t axis = 0; axis < y_.rank(); ++axis) {
      if (permute.axes[axis] != Permute::kNewAxis) inverse[permute.axes[axis]] = axis;
    }
    give(0, make_node(Permute{inverse}, {c_}));
  }

  void operator()(const AxisSlice& slice) {
    Vars operands = node_of(y_).copy_of_operands();
    operands[0] = like(0);
    give_along(slice.axis, make_node(AxisSlice{slice.axis, slice.step, true}, operands), c_, Repeats::never);
  }

  void operator()(const AxisPad& pad) {
    const std::optional<Var> end = pad.after > 0 ? std::optional<Var>(-pad.after) : none;
    give(0, slice_axis(c_, pad.axis, slice(pad.before, end)));
    if (pad.edge == Edge::zero) return;
    const Var sources =
        make_node(AxisPad{0, pad.before, pad.after, pad.edge}, {positions_along(like(0), pad.axis)});
    const auto give_border = [&](const Slice& border) {
      give_along(pad.axis, slice_axis(sources, 0, border), slice_axis(c_, pad.axis, border),
                 Repeats::in_order);
    };
    if (pad.before > 0) give_border(slice(none, pad.before));
    if (pad.after > 0) give_border(slice(end, none));
  }

  void operator()(const Concat& concat) {
    Var start = integer(0);
    for (std::size_t k = 0; k < x_.size(); ++k) {
      const std::int64_t fixed = node_of(x_[k]).shape[concat.axis];
      const Var stop = fixed != dynamic && literal_value(start) != nullptr
                           ? integer(literal_value(start)->as<std::int64_t>() + fixed)
                           : start + like(k).shape(concat.axis);
      if (is_linear(k)) give(k, slice_axis(c_, concat.axis, slice(start, stop)));
      start = stop;
    }
  }

  void operator()(const Gather& /*gather*/) {
    give_sparse({Repeats::in_any_order, c_, Vars(x_.begin() + 1, x_.end())});
  }

  void operator()(const Scatter& scatter) {
    require_linear(!scatter.combine || scatter.combine == Op::add);
    const Vars positions(x_.begin() + Scatter::kPositions, x_.end());
    const Var zero = cast(0, c_.dtype());
    masked_ |= !scatter.combine;
    if (is_linear(Scatter::kBase))
      give(Scatter::kBase, scatter.combine ? c_ : make_scatter(scatter, c_, zero, positions));
    if (!is_linear(Scatter::kValues)) return;
    Var taken = make_gather(c_, positions);
    if (!scatter.combine && scatter.repeats != Repeats::never) {
      // Only the last value to be written to an element counts.
      const Var turn = reshape(iota(taken.size()), extents_of(taken));
      const Var last = make_scatter({Op::maximum, Repeats::in_any_order},
                                    zeros(extents_of(like(Scatter::kBase)), DType::int64), turn, positions);
      taken = where(make_gather(last, positions) == turn, taken, zero);
    }
    give(Scatter::kValues, sum_to(taken, like(Scatter::kValues)));
  }

  void operator()(const Reduce& reduce) {
    require_linear(reduce.reducer == Reducer::sum);
    give(0, broadcast_like(c_.rank() == 0 ? c_ : restore_axes(c_, reduce.axes), like(0)));
  }

  void operator()(const Prefix& prefix) {
    require_linear(prefix.reducer == Reducer::sum ||
                   (prefix.reducer == Reducer::recurrence && !is_linear(0)));
    Vars operands{flip(c_, prefix.axis)};
    if (prefix.reducer == Reducer::recurrence)
      operands.insert(operands.begin(), delayed(flip(conj(x_[0]), prefix.axis), prefix.axis));
    give(x_.size() - 1, flip(make_node(prefix, std::move(operands)), prefix.axis));
  }

  void operator()(const Contract& contract) {
    require_linear(is_linear(0) != is_linear(1));

    const std::size_t k = is_linear(0) ? 0 : 1;
    // A batch that shares one matrix is more rows, and needs no product for each entry.
    if (k == 1 && x_[1].rank() == 2 && y_.rank() > 2)
      return give(1, make_node(contract, {adjoint_of(as_rows(x_[0])), as_rows(c_)}));
    const Var product =
        make_node(contract, k == 0 ? Vars{c_, adjoint_of(x_[1])} : Vars{adjoint_of(x_[0]), c_});
    give(k, x_[1 - k].rank() == 2 ? product : sum_to(product, like(k)));
  }

  void operator()(const Routine& routine) {
    const std::span<const Var> arrays = node_of(y_).data_operands();
    const auto is_moving = [&](const Var& x) { return all_.is_linear(x); };
    require_linear(std::count_if(arrays.begin(), arrays.end(), is_moving) == 1);
    const std::size_t k = std::find_if(arrays.begin(), arrays.end(), is_moving) - arrays.begin();
    const std::optional<Var> term = transpose_routine(y_, k, like(k), c_);
    require_linear(term.has_value());
    const bool may_be_broadcast = routine.spec->kind == RoutineSpec::kEinsum ||
                                  (arrays.size() > 1 && RoutineView(node_of(y_)).batch_rank > 0);
    give(k, may_be_broadcast ? sum_to(*term, like(k)) : *term);
  }

  void operator()(const Custom& custom) {
    require_linear(custom.kind == Custom::kLinearized);
    const CustomParts parts(node_of(y_));
    const Vars cotangents = parts.apply(parts.value, {c_});
    masked_ = true;
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (is_linear(1 + i)) give(1 + i, cotangents[i]);
    }
  }

 private:
  bool is_linear(std::size_t k) const { return all_.is_linear(x_[k]); }

  const Var& like(std::size_t k) const { return is_linear(k) ? all_.cotangent(x_[k]).like() : x_[k]; }

  void require_linear(bool holds) const {
    if (!holds) refuse_nonlinear(y_);
  }

  Var through_map(Op op, std::size_t k) {
    const auto zero = [&] { return cast(0, c_.dtype()); };
    switch (op) {
      case Op::add: return c_;
      case Op::subtract: return k == 0 ? c_ : -c_;
      case Op::negate: return -c_;
      case Op::cast: return cast(c_, x_[0].dtype());
      case Op::real: return complex(c_, zero());
      case Op::imag: return complex(zero(), c_);
      case Op::complex: return k == 0 ? real(c_) : imag(c_);
      case Op::where: masked_ = true; return k == 1 ? where(x_[0], c_, zero()) : where(x_[0], zero(), c_);
      default: break;
    }
    require_linear(op == Op::divide ? !is_linear(1)
                                    : (op == Op::multiply || op == Op::scale) && !is_linear(1 - k));
    const Var factor = conj(x_[1 - k]);
    if (op == Op::divide) return c_ / factor;
    if (op == Op::scale && k == 1) {
      // Each factor then gates the other.
      const Var gate =
          std::exchange(masked_, true) ? where((c_ == 0) & !isfinite(factor), zero(), factor) : factor;
      return scale(gate, c_);
    }
    return masked_ ? scale(c_, factor) : c_ * factor;
  }

  void give(std::size_t k, const Var& term) { all_.cotangent(x_[k]).add(term, path_, masked_); }

  /// For a term that has y's shape, to which the operand may have been broadcast.
  void give_summed(std::size_t k, const Var& term) {
    give(k, same_shape(x_[k], y_) ? term : sum_to(term, like(k)));
  }

  void give_sparse(Cotangent::Sparse term) { all_.cotangent(x_[0]).add(std::move(term), path_); }

  /// To these positions along one axis: a vector of them, or one, for which the values have no axis.
  void give_along(int axis, const Var& along, const Var& values, Repeats repeats) {
    Vars positions;
    for (int k = 0; k < x_[0].rank(); ++k) {
      const int place = k > axis ? k - 1 + along.rank() : k;
      positions.push_back(place_axes(k == axis ? along : positions_along(like(0), k), place, values.rank()));
    }
    give_sparse({repeats, values, std::move(positions)});
  }

  const Var& y_;
  std::span<const Var> x_;
  const Var& like_;
  Path path_;
  Var c_;
  bool masked_;
  Transposer& all_;
};

}  // namespace

Var sum_to(const Var& x, const Var& target) {
  if (target.rank() == 0) return x.rank() == 0 ? x : sum(x);
  return make_node(SumTo{}, {x, target});
}

void transpose_by_rule(const Var& y, Cotangent& own, Transposer& transposer) {
  std::visit(Rules(y, own, transposer), node_of(y).primitive);
}

}  // namespace symx
