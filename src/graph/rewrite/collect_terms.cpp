// Canonical forms of sums and products: a number and weighted terms, or a number and powers of factors.
#include <algorithm>
#include <map>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/rewrite/simplifier.hpp"

namespace symx {
namespace {

enum class Family : std::uint8_t { neither, sum, product };

Scalar compute(Op op, const Scalar& a, const Scalar& b) {
  return Map{op, a.dtype()}.compute(std::array{a, b});
}

/// One operand of a flattened sum or product. An inverted one is subtracted, or divided by.
struct Leaf {
  Var value;
  bool inverted;
};

class TermCollector {
 public:
  TermCollector(const Walk& walk, Math math, RewriteLog& log)
      : math_(math), log_(log), simplifier_({algebraic_rules(), layout_rules()}, math, log) {
    NodeMap<int> uses = walk.count_uses();
    for (const Var& var : walk.order()) {
      if (!uses.contains(&node_of(var))) continue;
      for (const Var& operand : node_of(var).data_operands()) {
        const Node& node = node_of(operand);
        if (family_of(node) != Family::neither && family_of(node) == family_of(node_of(var)) &&
            uses[&node] == 1)
          inner_.try_emplace(&node);
      }
    }
  }

  Var visit(const Var& old, Vars operands) {
    const Node& node = node_of(old);
    const Family family = inner_.contains(&node) ? Family::neither : family_of(node);
    Var result = simplifier_.settle(with_operands(old, std::move(operands)));
    if (family != Family::neither) {
      const Var canonical =
          family == Family::sum ? sum_of(flatten(node), node.dtype) : product_of(flatten(node), node.dtype);
      if (!same(canonical, result) && log_.admit(family == Family::sum ? "collect_terms" : "collect_factors"))
        result = canonical;
    }
    images_.try_emplace(&node, result);
    return result;
  }

 private:
  /// Lower ranks come first, so that they combine before they are broadcast. Then the order is that of
  /// meeting.
  using Key = std::pair<int, int>;
  Key key_of(const Var& var) {
    const auto [number, is_new] = numbers_.try_emplace(&node_of(var), count_);
    count_ += is_new;
    return {var.rank(), *number};
  }

  Family family_of(const Node& node) const {
    if (!is_integer(node.dtype) && !(is_floating(node.dtype) && math_ == Math::fast)) return Family::neither;
    if (node.is(Op::add) || node.is(Op::subtract) || node.is(Op::negate)) return Family::sum;
    return node.is(Op::multiply) || node.is(Op::divide) ? Family::product : Family::neither;
  }

  std::vector<Leaf> flatten(const Node& root) const {
    std::vector<Leaf> leaves;
    std::vector<std::pair<const Node*, bool>> open{{&root, false}};
    while (!open.empty()) {
      const auto [node, inverted] = open.back();
      open.pop_back();
      if (node != &root && !inner_.contains(node)) {
        leaves.push_back({images_.at(node), inverted});
        continue;
      }
      const bool inverts_last = !node->is(Op::add) && !node->is(Op::multiply);
      open.emplace_back(&node_of(node->operands.back()), inverted != inverts_last);
      if (node->operands.size() == 2) open.emplace_back(&node_of(node->operands[0]), inverted);
    }
    return leaves;
  }

  Var make(Op op, const Var& a, const Var& b) { return simplifier_.settle_new(make_map(op, {a, b})); }

  /// What cancels still takes part in broadcasting.
  Var finish(Var result, const Vars& cancelled) {
    result = simplifier_.settle_new(result);
    for (const Var& value : cancelled) result = simplifier_.settle_new(broadcast_with(result, value));
    return result;
  }

  Var sum_of(const std::vector<Leaf>& leaves, DType dtype) {
    Scalar number(0, dtype);
    std::map<Key, std::pair<Var, Scalar>> terms;
    for (const auto& [value, inverted] : leaves) {
      const Op op = inverted ? Op::subtract : Op::add;
      if (const Scalar* own = literal_value(value)) {
        number = compute(op, number, *own);
        continue;
      }
      const auto [weight, rest] = split_off_number(value);
      Scalar& total = terms.try_emplace(key_of(rest), rest, Scalar(0, dtype)).first->second.second;
      total = compute(op, total, weight);
    }

    std::optional<Var> result;
    Vars cancelled;
    for (const auto& [key, term] : terms) {
      const auto& [value, weight] = term;
      if (!weight.as<bool>()) {
        cancelled.push_back(value);
        continue;
      }
      const Var weighted = make(Op::multiply, literal(weight), value);
      result = result ? make(Op::add, *result, weighted) : weighted;
    }
    if (!result) return finish(literal(number), cancelled);
    return finish(number.as<bool>() ? make(Op::add, *result, literal(number)) : *result, cancelled);
  }

  Var product_of(const std::vector<Leaf>& leaves, DType dtype) {
    Scalar number(1, dtype);
    std::map<Key, std::pair<Var, std::int64_t>> factors;
    for (const auto& [value, inverted] : leaves) {
      if (const Scalar* own = literal_value(value)) {
        number = compute(inverted ? Op::divide : Op::multiply, number, *own);
      } else {
        factors.try_emplace(key_of(value), value, 0).first->second.second += inverted ? -1 : 1;
      }
    }

    std::array<std::optional<Var>, 2> sides;  // above and below the line
    Vars cancelled;
    for (const auto& [key, factor] : factors) {
      const auto& [value, power] = factor;
      if (power == 0 || !number.as<bool>()) {
        cancelled.push_back(value);
        continue;
      }
      std::optional<Var>& side = sides[power < 0 ? 1 : 0];
      const Var raised = repeated_product(value, std::abs(power));
      side = side ? make(Op::multiply, *side, raised) : raised;
    }
    const auto& [above, below] = sides;
    if (!above) return finish(below ? make(Op::divide, literal(number), *below) : literal(number), cancelled);
    return finish(make(Op::multiply, literal(number), below ? make(Op::divide, *above, *below) : *above),
                  cancelled);
  }

  Math math_;
  RewriteLog& log_;
  Simplifier simplifier_;
  NodeMap<bool> inner_;  // old nodes whose only user is of their family
  NodeMap<Var> images_;
  NodeMap<int> numbers_;
  int count_ = 0;
};

}  // namespace

Vars collect_terms(const Vars& roots, Math math, RewriteLog& log) {
  const Walk walk(roots);
  TermCollector collector(walk, math, log);
  return walk.transform(
      [&](const Var& old, Vars operands) { return collector.visit(old, std::move(operands)); });
}

}  // namespace symx
