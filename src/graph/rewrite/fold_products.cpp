// Turns `alpha * matmul(a, b) + beta * c` into one node. Transposes need no rule: they become strides.
#include <algorithm>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/passes.hpp"
#include "graph/rewrite/scale.hpp"

namespace symx {

std::optional<Scale> Scale::from(const Var& var) {
  const Node& node = node_of(var);
  if (!is_inexact(node.dtype) || !node.shape.empty()) return std::nullopt;
  if (const Scalar* value = literal_value(var)) return of(1, node.dtype).times({*value, {}});
  const bool negated = node.is(Op::multiply) && literal_value(node.operands[0]) != nullptr &&
                       *literal_value(node.operands[0]) == Scalar(-1, node.dtype);
  const Var& input = negated ? node.operands[1] : var;
  if (node_of(input).as<Input>() == nullptr) return std::nullopt;
  return Scale{Scalar(negated ? -1 : 1, node.dtype), input};
}

Var Scale::to_var() const {
  if (!input) return literal(constant);
  return constant.as<double>() > 0 ? *input : make_map(Op::multiply, {literal(constant), *input});
}

std::optional<Scale> Scale::times(const Scale& other) const {
  const Scale result{Scalar(constant.as<Complex>() * other.constant.as<Complex>(), constant.dtype()),
                     input ? input : other.input};
  const auto value = result.constant.as<Complex>();
  const bool fits = result.input ? !(input && other.input) && (value == 1.0 || value == -1.0)
                                 : result.constant.is_finite() && std::abs(value) > 1e-30;
  return fits ? std::optional(result) : std::nullopt;
}

namespace {

struct Scaled {
  Var value;
  Scale scale;
};

/// `scale * var`, with a factor or a sign of var's moved into the scale.
Scaled absorb_factor(const Var& var, const Scale& scale) {
  const Node& node = node_of(var);
  if (node.is(Op::negate)) return {node.operands[0], *scale.times(Scale::of(-1, node.dtype))};
  for (int side = 0; side < 2 && node.is(Op::multiply); ++side) {
    const std::optional<Scale> factor = Scale::from(node.operands[side]);
    if (const auto total = factor ? scale.times(*factor) : std::nullopt)
      return {node.operands[1 - side], *total};
  }
  return {var, scale};
}

/// A product with nothing added yet, perhaps with the axes dropped that matmul gave its vectors.
class OpenProduct {
 public:
  static std::optional<OpenProduct> from(const Var& var) {
    const auto* view = node_of(var).as<Permute>();
    const Node& node = node_of(view != nullptr ? node_of(var).operands[0] : var);
    if (node.as<Contract>() == nullptr || node.operands.size() > Contract::kC) return std::nullopt;
    if (view != nullptr &&
        (contains(view->axes, Permute::kNewAxis) || !std::is_sorted(view->axes.begin(), view->axes.end()))) {
      return std::nullopt;
    }
    return OpenProduct(node, view);
  }

  Scale alpha() const {
    const std::span<const Var> operands = node_.operands;
    return operands.size() > Contract::kAlpha ? *Scale::from(operands[Contract::kAlpha])
                                              : Scale::of(1, node_.dtype);
  }

  Var build(const Scale& alpha, const std::optional<Scaled>& addend = {}) const {
    Vars operands{node_.operands[Contract::kA], node_.operands[Contract::kB], alpha.to_var()};
    if (addend) operands.insert(operands.end(), {with_dropped_axes(addend->value), addend->scale.to_var()});
    const Var product = make_node(Contract{}, std::move(operands));
    return view_ != nullptr ? make_node(*view_, {product}) : product;
  }

 private:
  OpenProduct(const Node& node, const Permute* view) : node_(node), view_(view) {}

  Var with_dropped_axes(const Var& addend) const {
    if (view_ == nullptr) return addend;
    Shape axes;
    for (std::int64_t axis = 0, kept = 0; axis < std::ssize(node_.shape); ++axis) {
      axes.push_back(contains(view_->axes, axis) ? kept++ : Permute::kNewAxis);
    }
    return make_node(Permute{axes}, {addend});
  }

  const Node& node_;
  const Permute* view_;
};

class ProductFolder {
 public:
  ProductFolder(const Walk& walk, Math math, RewriteLog& log)
      : uses_(walk.count_uses()), assumes_finite_(math == Math::fast), log_(log) {
    for (const Var& var : walk.order()) {
      const Node& node = node_of(var);
      if (!node.is_one_of<Map, Reduce>() || !uses_.contains(&node)) continue;
      for (const Var& operand : node.operands) feeds_kernel_.try_emplace(&node_of(operand));
    }
  }

  Var visit(const Var& old, Vars operands) {
    const Var var = with_operands(old, std::move(operands));
    const Node& node = node_of(var);
    std::optional<Var> folded;
    // BLAS multiplies even by a complex 1 or -1, which makes NaN of an infinity's other part.
    if (is_floating(node.dtype) || (is_complex(node.dtype) && assumes_finite_)) {
      if (node.as<Contract>() != nullptr) folded = fold_operand_scales(node);
      if (node.is(Op::multiply) || node.is(Op::negate)) folded = fold_scale(var);
      // A kernel that runs anyway adds for free, and spares BLAS reading the addend.
      if ((node.is(Op::add) || node.is(Op::subtract)) && !feeds_kernel_.contains(&node_of(old)))
        folded = fold_sum(node);
    }
    const Var& result = folded ? *folded : var;
    if (uses_[&node_of(old)] > 1) shared_.try_emplace(&node_of(result));
    return result;
  }

 private:
  /// Folding into a product that has other users would compute it twice.
  std::optional<OpenProduct> private_product(const Var& var) const {
    const Node& node = node_of(var);
    if (shared_.contains(&node) ||
        (node.as<Permute>() != nullptr && shared_.contains(&node_of(node.operands[0]))))
      return std::nullopt;
    return OpenProduct::from(var);
  }

  Scaled absorb_private_factor(const Var& var, const Scale& scale) const {
    return shared_.contains(&node_of(var)) ? Scaled{var, scale} : absorb_factor(var, scale);
  }

  std::optional<Var> fold_operand_scales(const Node& node) {
    // A factor may be all that keeps the sums from overflowing. A sign is always safe to move.
    const auto absorb = [&](const Var& operand, const Scale& scale) {
      const bool may_move = assumes_finite_ || node_of(operand).is(Op::negate);
      return may_move ? absorb_private_factor(operand, scale) : Scaled{operand, scale};
    };
    const Scaled a = absorb(node.operands[0], Scale::of(1, node.dtype));
    const Scaled b = absorb(node.operands[1], a.scale);
    const bool changed = !same(a.value, node.operands[0]) || !same(b.value, node.operands[1]);
    if (!changed || !log_.admit("scale_into_product")) return std::nullopt;
    return make_node(Contract{}, {a.value, b.value, b.scale.to_var()});
  }

  std::optional<Var> fold_scale(const Var& var) {
    const Scaled scaled = absorb_factor(var, Scale::of(1, var.dtype()));
    const std::optional<OpenProduct> product = private_product(scaled.value);
    const std::optional<Scale> alpha = product ? product->alpha().times(scaled.scale) : std::nullopt;
    return alpha && log_.admit("scale_into_product") ? std::optional(product->build(*alpha)) : std::nullopt;
  }

  std::optional<Var> fold_sum(const Node& node) {
    const auto sign = [&](int side) {
      return Scale::of(side == 1 && node.is(Op::subtract) ? -1 : 1, node.dtype);
    };
    for (const int side : {1, 0}) {
      const std::optional<OpenProduct> product = private_product(node.operands[side]);
      // That would draw a product into a loop that it is outside of.
      if (node_of(node.operands[side]).depth() < node.depth()) continue;
      const Scaled addend = absorb_private_factor(node.operands[1 - side], sign(1 - side));
      if (!product || addend.value.rank() != node.operands[side].rank() || !log_.admit("sum_into_product"))
        continue;
      return product->build(*product->alpha().times(sign(side)), addend);
    }
    return std::nullopt;
  }

  NodeMap<int> uses_;
  bool assumes_finite_;
  NodeMap<bool> feeds_kernel_;  // old nodes
  NodeMap<bool> shared_;        // new nodes with several users
  RewriteLog& log_;
};

}  // namespace

Vars fold_into_products(const Vars& roots, Math math, RewriteLog& log) {
  const Walk walk(roots);
  ProductFolder folder(walk, math, log);
  return walk.transform(
      [&](const Var& old, Vars operands) { return folder.visit(old, std::move(operands)); });
}

}  // namespace symx
