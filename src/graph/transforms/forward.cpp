// Forward mode: the tangent of each primitive, from those of its operands.
#include <algorithm>

#include "graph/ir/same_shape.hpp"
#include "graph/ops/build.hpp"
#include "graph/transforms/custom.hpp"
#include "graph/transforms/partials.hpp"
#include "graph/transforms/routines.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

Var running(Reducer reducer, int axis, Vars operands) {
  return make_node(Prefix{reducer, axis}, std::move(operands));
}

/// From running products, those of the elements before each.
Var products_before(const Var& products, int axis) {
  return where(place_axes(positions_along(products, axis), axis, products.rank()) == 0, 1,
               delayed(products, axis));
}

Var holds_extreme(const Var& candidate, const Var& extreme) {
  return (candidate == extreme) | isnan(candidate);
}

/// The rules. `t` has an entry for each operand that is differentiated, and at least one is there.
class Rules {
 public:
  Rules(const Var& y, const Derivatives& t, Purpose purpose)
      : y_(y), x_(node_of(y).operands), t_(t), purpose_(purpose) {}

  /// These are linear in their first operand.
  template <detail::OneOf<Broadcast, SumTo, Reshape, Permute, AxisSlice, AxisPad, Gather, Row, Require> P>
  std::optional<Var> operator()(const P& primitive) const {
    Vars operands = node_of(y_).copy_of_operands();
    operands[0] = *t_[0];
    return make_node(primitive, std::move(operands));
  }

  template <detail::OneOf<Input, SharedValue, Literal, Constant, Extent, Iota, CheckIndex, Search, Opaque,
                          Parameter>
                P>
  std::optional<Var> operator()(const P& /*primitive*/) const {
    return std::nullopt;
  }

  std::optional<Var> operator()(const Tangent& /*marker*/) const { return t_[0]; }
  std::optional<Var> operator()(const Stabilized& /*marker*/) const { return t_[0]; }
  std::optional<Var> operator()(const Custom& /*custom*/) const { return custom_tangent(y_, t_, purpose_); }

  std::optional<Var> operator()(const Routine& /*routine*/) const {
    return routine_tangent(y_, t_, purpose_);
  }

  std::optional<Var> operator()(const Choice& /*choice*/) const {
    return make_choice(x_[0], filled(1), filled(2));
  }

  std::optional<Var> operator()(const Loop& /*loop*/) const {
    internal_error("a loop's rule needs its body");
  }

  /// The tangent of a loop is a loop with the same places, in which one without a tangent is boolean.
  template <detail::OneOf<Final, Stacked, Recall> P>
  std::optional<Var> operator()(const P& result) const {
    Vars operands = node_of(y_).copy_of_operands();
    operands[0] = *t_[0];
    return is_inexact(result.dtype(operands)) ? std::optional(make_node(result, operands)) : std::nullopt;
  }

  std::optional<Var> operator()(const Map& /*map*/) const {
    return sum_of_terms([&](std::size_t k) { return tangent_term(y_, k, broadcast_like(*t_[k], y_)); });
  }

  std::optional<Var> operator()(const Contract& contract) const {
    return sum_of_terms([&](std::size_t k) {
      return make_node(contract, k == 0 ? Vars{*t_[0], x_[1]} : Vars{x_[0], *t_[1]});
    });
  }

  std::optional<Var> operator()(const Concat& concat) const {
    Vars parts;
    for (std::size_t k = 0; k < x_.size(); ++k) parts.push_back(filled(k));
    return make_node(concat, std::move(parts));
  }

  std::optional<Var> operator()(const Reduce& reduce) const {
    const Shape& axes = reduce.axes;
    if (reduce.reducer == Reducer::sum) return sum(*t_[0], axes);
    if (reduce.reducer == Reducer::prod) return product_tangent(axes);
    const Var chosen = cast(holds_extreme(x_[0], restore_axes(y_, axes)), y_.dtype());
    return sum(tangent_of(x_[0], scale(chosen / sum(chosen, axes, keepdims), *t_[0])), axes);
  }

  std::optional<Var> operator()(const Prefix& prefix) const {
    const int axis = prefix.axis;
    if (prefix.reducer == Reducer::sum) return running(Reducer::sum, axis, {*t_[0]});
    const auto term = [&](std::size_t k) {
      return k == 1 ? *t_[1]
                    : scale(*t_[0],
                            prefix.reducer == Reducer::prod ? products_before(y_, axis) : delayed(y_, axis));
    };
    return running(Reducer::recurrence, axis, {x_[0], *sum_of_terms(term)});
  }

  std::optional<Var> operator()(const Normalize& normalize) const {
    const Shape& axes = normalize.axes;
    const Var weights = normalize.kind == Normalize::kSoftmax ? y_
                        : normalize.kind == Normalize::kLogSoftmax
                            ? exp(y_)
                            : make_node(Normalize{Normalize::kSoftmax, axes}, {x_[0]});
    Var mean = sum(scale(*t_[0], weights), axes);
    if (normalize.kind == Normalize::kLogSumExp) return mean;
    const Var centred =
        tangent_of(y_, *t_[0] - tangent_of(sum(y_, axes, keepdims), restore_axes(mean, axes)));
    return normalize.kind == Normalize::kSoftmax ? scale(centred, y_) : centred;
  }

  std::optional<Var> operator()(const Scatter& scatter) const {
    const Vars positions(x_.begin() + Scatter::kPositions, x_.end());
    if (!scatter.combine || scatter.combine == Op::add) {
      return make_scatter(scatter, filled(Scatter::kBase), t_[Scatter::kValues].value_or(cast(0, y_.dtype())),
                          positions);
    }
    // The old element and all the values that equal the extreme share it.
    const Scatter add{Op::add, scatter.repeats};
    const Var kept = cast(holds_extreme(x_[Scatter::kBase], y_), y_.dtype());
    const Var taken = cast(holds_extreme(x_[Scatter::kValues], make_gather(y_, positions)), y_.dtype());
    const Var ties = make_scatter(add, kept, taken, positions);
    Var base =
        tangent_of(y_, t_[Scatter::kBase] ? scale(kept / ties, *t_[Scatter::kBase]) : filled(Scatter::kBase));
    if (!t_[Scatter::kValues]) return base;
    return make_scatter(add, base,
                        tangent_of(taken, scale(taken / make_gather(ties, positions), *t_[Scatter::kValues])),
                        positions);
  }

 private:
  Var filled(std::size_t k) const { return or_zeros_like(t_[k], x_[k]); }

  template <class F>
  std::optional<Var> sum_of_terms(F term_for) const {
    std::optional<Var> total;
    for (std::size_t k = 0; k < t_.size(); ++k) {
      const std::optional<Var> term = t_[k] ? std::optional<Var>(term_for(k)) : std::nullopt;
      if (term) total = total ? *total + tangent_of(y_, *term) : tangent_of(y_, *term);
    }
    return total;
  }

  /// Each element's factor is the product of the others, found without dividing by it.
  Var product_tangent(const Shape& axes) const {
    Var x = x_[0];
    Var tangent = *t_[0];
    for (std::size_t i = axes.size(); i-- > 0;) {
      const auto axis = static_cast<int>(axes[i]);
      const Var others = products_before(cumprod(x, axis), axis) *
                         flip(products_before(cumprod(flip(x, axis), axis), axis), axis);
      const Var terms = tangent_of(x, scale(tangent, others));
      x = prod(x, axis);
      tangent = tangent_of(x, sum(terms, axis));
    }
    return tangent;
  }

  const Var& y_;
  std::span<const Var> x_;
  const Derivatives& t_;
  Purpose purpose_;
};

}  // namespace

std::optional<Var> tangent_by_rule(const Var& y, const Derivatives& tangents, Purpose purpose) {
  return std::visit(Rules(y, tangents, purpose), node_of(y).primitive);
}

std::span<const Var> differentiated_operands(const Node& node) {
  if (!is_inexact(node.dtype) || node.is_one_of<Opaque>()) return {};
  if (const auto* routine = node.as<Routine>()) return node.operands.first(routine->spec->differentiated());
  return node.is_one_of<Custom>() ? CustomParts(node).inputs : node.data_operands();
}

Var tangent_of(const Var& value, const Var& tangent) {
  return same_shape(tangent, value) ? tangent : make_node(Tangent{}, {tangent, value});
}

Var as_derivative_of(const Var& like, const Var& derivative) {
  if (kind_of(derivative.dtype()) > kind_of(like.dtype()) || derivative.rank() > like.rank()) {
    reject<TypeError>("{} is {} of rank {}, so {}, which is {} of rank {}, cannot be a derivative for it.",
                      describe(like), to_string(like.dtype()), like.rank(), describe(derivative),
                      to_string(derivative.dtype()), derivative.rank());
  }
  return broadcast_like(cast(derivative, like.dtype()), like);
}

Var or_zeros_like(const std::optional<Var>& derivative, const Var& like) {
  return derivative ? *derivative : broadcast_like(cast(0, like.dtype()), like);
}

Var delayed(const Var& x, int axis) {
  return slice_axis(make_node(AxisPad{axis, 1, 0, Edge::zero}, {x}), axis, slice(none, -1));
}

}  // namespace symx
