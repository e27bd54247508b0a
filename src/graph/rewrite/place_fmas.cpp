// Contracts a * b + c into one operation.
#include "graph/ops/build.hpp"
#include "graph/rewrite/passes.hpp"

namespace symx {
namespace {

/// The operand of a sum that it would take in: a product with no other use, or else the first product.
std::optional<int> side_to_contract(const Node& node, const NodeMap<int>& uses) {
  if (!is_floating(node.dtype) || !(node.is(Op::add) || node.is(Op::subtract)) || !uses.contains(&node))
    return std::nullopt;
  std::optional<int> shared;
  for (const int side : {0, 1}) {
    const Node& product = node_of(node.operands[side]);
    // An array from outside a loop is better read than its two factors.
    if (!product.is(Op::multiply) || (!product.shape.empty() && product.depth() < node.depth())) continue;
    if (uses.at(&product) == 1) return side;
    shared = shared.value_or(side);
  }
  return shared;
}

}  // namespace

Vars place_fmas(const Vars& roots, RewriteLog& log) {
  const Walk walk(roots);
  const NodeMap<int> uses = walk.count_uses();
  // A product is contracted everywhere or nowhere: its rounded value must not show beside its exact one.
  NodeMap<int> takers;
  for (const Var& var : walk.order()) {
    if (const std::optional<int> side = side_to_contract(node_of(var), uses))
      ++takers[&node_of(node_of(var).operands[*side])];
  }
  return walk.transform([&](const Var& old, Vars operands) {
    const Node& node = node_of(old);
    const std::optional<int> side = side_to_contract(node, uses);
    const Node* written = side ? &node_of(node.operands[*side]) : nullptr;
    if (!side || takers.at(written) != uses.at(written) || !log.admit("fma"))
      return with_operands(old, std::move(operands));
    const Node& product = node_of(operands[*side]);
    Vars terms{product.operands[0], product.operands[1], operands[1 - *side]};
    if (node.is(Op::subtract)) {
      // Negating the operand of lower rank is cheaper, and free if it is a literal.
      Var& negated = side == 0 ? terms[2] : terms[terms[1].rank() < terms[0].rank() ? 1 : 0];
      const Scalar* number = literal_value(negated);
      negated =
          number != nullptr ? literal({-number->as<double>(), node.dtype}) : make_map(Op::negate, {negated});
    }
    return make_map(Op::fma, std::move(terms)).named(node.label());
  });
}

}  // namespace symx
