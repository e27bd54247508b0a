// Contracts a * b + c into one operation.
#include "graph/ops/build.hpp"
#include "graph/rewrite/passes.hpp"

namespace symx {

Vars place_fmas(const Vars& roots, RewriteLog& log) {
  const Walk walk(roots);
  NodeMap<int> uses = walk.count_uses();
  return walk.transform([&](const Var& old, Vars operands) {
    const Node& node = node_of(old);
    const bool subtracts = node.is(Op::subtract);
    if (!is_floating(node.dtype) || !(subtracts || node.is(Op::add)))
      return with_operands(old, std::move(operands));
    for (const int side : {0, 1}) {
      // A product that is also used elsewhere must show the same rounded value there and here.
      const Node& product = node_of(operands[side]);
      if (!product.is(Op::multiply) || uses[&node_of(node.operands[side])] != 1 || !log.admit("fma"))
        continue;
      Vars terms{product.operands[0], product.operands[1], operands[1 - side]};
      if (subtracts) {
        // Negating the operand of lower rank is cheaper, and free if it is a literal.
        Var& negated = side == 0 ? terms[2] : terms[terms[1].rank() < terms[0].rank() ? 1 : 0];
        const Scalar* number = literal_value(negated);
        negated = number != nullptr ? literal({-number->as<double>(), node.dtype})
                                    : make_map(Op::negate, {negated});
      }
      return make_map(Op::fma, std::move(terms)).named(node.label());
    }
    return with_operands(old, std::move(operands));
  });
}

}  // namespace symx
