// The user's derivatives, put together from forward mode, transposition and batching.
#include "symx/derivatives.hpp"

#include <algorithm>

#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/open_body.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/rewrite/passes.hpp"
#include "graph/transforms/absorbed.hpp"
#include "graph/transforms/batch.hpp"
#include "graph/transforms/linear.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

/// Outputs and what they are differentiated by, checked and stabilised.
class Problem {
 public:
  Problem(Vars outputs, Vars wrt)
      : outputs_(std::move(outputs)), wrt_(std::move(wrt)), order_(topological_order(outputs_)) {
    for (const Var& x : wrt_) {
      OpenBody::refuse_escaped(x);
      if (is_inexact(x.dtype())) continue;
      reject<TypeError>("cannot differentiate with respect to {}, which is {}. Make it floating.",
                        describe(x), to_string(x.dtype()));
    }
    refuse_absorbed(order_, wrt_);
    if (current_settings()->math >= Math::stable) stable_forms_ = find_stable_forms(order_, wrt_);
    pairs_ = stabilized_pairs(order_);
    NodeMap<bool> active;
    for (const Var& x : wrt_) active.try_emplace(&node_of(x));
    for (const Var& var : order_) {
      const std::span<const Var> operands = differentiated_operands(node_of(var));
      if (std::none_of(operands.begin(), operands.end(),
                       [&](const Var& v) { return active.contains(&node_of(v)); }))
        continue;
      active.try_emplace(&node_of(var));
      has_active_collective_ |= collective_of(node_of(var)) != nullptr;
      if (const Var* form = stable_forms_.find(&node_of(var))) pairs_.insert(pairs_.end(), {var, *form});
    }
  }

  void require_connected() const {
    NodeMap<bool> present;
    for (const Var& var : order_) present.try_emplace(&node_of(var));
    for (const Var& x : wrt_) {
      if (present.contains(&node_of(x))) continue;
      reject<ValueError>(
          "{} is not part of the graph of {}. Pass the very node that the cost was built from, not an equal "
          "expression, or set on_disconnected=zero.",
          describe(x), describe(outputs_[0]));
    }
  }

  bool has_custom(Custom::Kind kind) const {
    return std::any_of(order_.begin(), order_.end(), [&](const Var& var) {
      return node_of(var).is_one_of<Custom>() && node_of(var).as<Custom>()->kind == kind;
    });
  }

  /// Of a collective in a body, only the loop's tangent can tell.
  bool crosses_ranks() const {
    if (has_active_collective_ || !needs_collectives(outputs_)) return has_active_collective_;
    const Derivatives linear =
        push_forward(outputs_, wrt_, collect(wrt_, placeholder), stable_forms_, Purpose::transpose);
    const Vars tangents =
        collect(linear, [](const std::optional<Var>& tangent) { return tangent.value_or(0); });
    return latest_collective_derivative(tangents) > latest_collective_derivative(outputs_);
  }

  Vars forward(const Vars& tangents) const {
    return finished(push_forward(outputs_, wrt_, tangents, stable_forms_, Purpose::evaluate), outputs_);
  }

  Vars reverse(const Vars& cotangents, Masked masked) const {
    const Vars seeds = collect(wrt_, placeholder);
    const Derivatives linear = push_forward(outputs_, wrt_, seeds, stable_forms_, Purpose::transpose);
    return finished(pull_back(linear, seeds, cotangents, masked), wrt_);
  }

 private:
  Vars finished(const Derivatives& derivatives, const Vars& owners) const {
    // The results share one list of pairs, through a marker that each refers to.
    Vars operands{integer(0)};
    operands.insert(operands.end(), pairs_.begin(), pairs_.end());
    const Var record = make_node(Stabilized{}, std::move(operands));
    Vars results;
    for (std::size_t i = 0; i < owners.size(); ++i) {
      const Var derivative = or_zeros_like(derivatives[i], owners[i]);
      results.push_back(make_node(Stabilized{}, {derivative, record}));
    }
    return results;
  }

  Vars outputs_;
  Vars wrt_;
  Vars order_;
  NodeMap<Var> stable_forms_;
  Vars pairs_;
  bool has_active_collective_ = false;
};

Vars as_derivatives_of(const Vars& owners, const Vars& derivatives, const char* what) {
  if (owners.size() != derivatives.size())
    reject<TypeError>("it needs {} {}, but has {}.", owners.size(), what, derivatives.size());
  Vars checked;
  for (std::size_t i = 0; i < owners.size(); ++i)
    checked.push_back(is_inexact(owners[i].dtype()) ? as_derivative_of(owners[i], derivatives[i])
                                                    : derivatives[i]);
  return checked;
}

Vars gradients(const Var& cost, const Vars& wrt, bool must_be_connected) {
  if (cost.rank() != 0 || !is_floating(cost.dtype())) {
    reject<TypeError>(
        "the cost {} is {} of rank {}, but must be a floating scalar. "
        "Use sum, real or cast, or else jacobian.",
        describe(cost), to_string(cost.dtype()), cost.rank());
  }
  const Problem problem({cost}, wrt);
  if (must_be_connected) problem.require_connected();
  return problem.reverse({cast(1, cost.dtype())}, Masked::no);
}

/// The first `count` arrays of like's shape that have a single 1.
Var unit_arrays(const Var& like, const Var& count) {
  Vars shape = extents_of(like);
  shape.insert(shape.begin(), count);
  const Var element = reshape(iota(like.size()), extents_of(like));
  return broadcast_to(cast(place_axes(iota(count), 0, like.rank() + 1) == element, like.dtype()), shape);
}

enum class Way { forward, reverse, by_size };

Way choose_way(const Problem& problem, const Var& y, const Var& x, Way preferred) {
  // All ranks seed at once. Forward mode would give the sum over their x, rather than over their y.
  if (problem.crosses_ranks()) {
    if (is_complex(y.dtype()))
      reject<TypeError>("{} is complex and comes through a collective. Take its real and imag apart.",
                        describe(y));
    return Way::reverse;
  }
  if (is_complex(y.dtype())) return Way::forward;
  if (is_complex(x.dtype()) || problem.has_custom(Custom::kReverse)) return Way::reverse;
  if (x.rank() == 0 || problem.has_custom(Custom::kForward)) return Way::forward;
  if (y.rank() == 0) return Way::reverse;
  const Shape& rows = node_of(y).shape;
  const Shape& columns = node_of(x).shape;
  if (contains(rows, dynamic) || contains(columns, dynamic)) return preferred;
  return element_count(columns) <= element_count(rows) ? Way::forward : Way::reverse;
}

Var jacobian_of(const Var& y, const Var& x, Way preferred) {
  if (!is_inexact(y.dtype()))
    reject<TypeError>("{} is {}, which has no derivative.", describe(y), to_string(y.dtype()));
  const Problem problem({y}, {x});
  const DType dtype = promote(y.dtype(), x.dtype());
  const auto columns = [&](const Var& count) {
    const Var seed = placeholder(x);
    const Var stacked = batch(problem.forward({seed}), {seed}, {unit_arrays(x, count)}, count)[0];
    Shape batch_last;
    for (int axis = 1; axis <= stacked.rank(); ++axis) batch_last.push_back(axis % stacked.rank());
    return cast(transpose(stacked, batch_last), dtype);
  };
  const auto rows = [&](const Var& count) {
    const Var seed = placeholder(y);
    return cast(batch(problem.reverse({seed}, Masked::yes), {seed}, {unit_arrays(y, count)}, count)[0],
                dtype);
  };
  Vars shape = extents_of(y);
  for (const Var& extent : extents_of(x)) shape.push_back(extent);

  const Way way = choose_way(problem, y, x, preferred);
  if (way != Way::by_size) return reshape(way == Way::forward ? columns(x.size()) : rows(y.size()), shape);
  // The call decides. The way that would take the larger batch gets an empty one, which costs nothing.
  const Var tall = x.size() <= y.size();
  return reshape(
      concatenate({flatten(columns(where(tall, x.size(), 0))), flatten(rows(where(tall, 0, y.size())))}),
      shape);
}

}  // namespace

Vars grad(In cost, const Vars& wrt) {
  const OriginScope scope("grad", cost);
  return gradients(cost.var(), wrt, !current_settings()->zero_on_disconnected);
}

Var grad(In cost, In wrt) { return grad(cost, Vars{wrt.var()})[0]; }
Vars grad(In cost, std::initializer_list<Var> wrt) { return grad(cost, Vars(wrt)); }
Vars grad(In cost, const std::vector<Shared>& wrt) { return grad(cost, Vars(wrt.begin(), wrt.end())); }

Vars jvp(const Vars& outputs, const Vars& wrt, const Vars& tangents, Location location) {
  const OriginScope scope("jvp", location);
  return Problem(outputs, wrt).forward(as_derivatives_of(wrt, tangents, "tangents"));
}

Vars vjp(const Vars& outputs, const Vars& wrt, const Vars& cotangents, Location location) {
  const OriginScope scope("vjp", location);
  return Problem(outputs, wrt).reverse(as_derivatives_of(outputs, cotangents, "cotangents"), Masked::yes);
}

Var jacobian(In y, In x) {
  const OriginScope scope("jacobian", y);
  return jacobian_of(y.var(), x.var(), Way::by_size);
}

Vars jacobian(In y, const Vars& xs) {
  return collect(xs, [&](const Var& x) { return jacobian(y, x); });
}
Vars jacobian(In y, std::initializer_list<Var> xs) { return jacobian(y, Vars(xs)); }

Var hessian(In cost, In x) {
  const OriginScope scope("hessian", cost);
  return jacobian_of(gradients(cost.var(), {x.var()}, false)[0], x.var(), Way::forward);
}

Vars hessian(In cost, const Vars& xs) {
  return collect(xs, [&](const Var& x) { return hessian(cost, x); });
}
Vars hessian(In cost, std::initializer_list<Var> xs) { return hessian(cost, Vars(xs)); }

}  // namespace symx
