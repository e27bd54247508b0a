// Merging, constant folding, and the driver for rewrite rules.
#include <algorithm>
#include <unordered_set>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/rewrite/passes.hpp"

namespace symx {
namespace {

constexpr std::int64_t kLargestFolded = 1024;  // elements

struct Structure {
  static bool commutes(const Node& node) {
    return node.as<Map>() != nullptr && info(node.as<Map>()->op).commutes;
  }

  std::size_t operator()(const Var& var) const {
    const Node& node = node_of(var);
    if (node.is_variable()) return node.serial;
    std::size_t hash = node.primitive.index();
    if (const auto* map = node.as<Map>()) hash = hash_combine(hash, static_cast<std::size_t>(map->op));
    if (const Scalar* value = literal_value(var))
      hash = hash_combine(hash ^ value->bits()[1], value->bits()[0]);
    if (const auto* constant = node.as<Constant>()) {
      const View& view = view_of(constant->value);
      hash = std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(view.data), std::size_t(view.size_bytes())});
    }
    // A sum, so that the order of commuting operands does not count.
    for (const Var& operand : node.operands) hash += hash_combine(1, node_of(operand).serial);
    return hash;
  }

  bool operator()(const Var& left, const Var& right) const {
    const Node& a = node_of(left);
    const Node& b = node_of(right);
    const auto same_primitive = [&]<class P>(const P& primitive) {
      if constexpr (std::equality_comparable<P>)
        return b.as<P>() != nullptr && *b.as<P>() == primitive;
      else
        return &a == &b;
    };
    if (!std::visit(same_primitive, a.primitive)) return false;
    return std::equal(a.operands.begin(), a.operands.end(), b.operands.begin(), b.operands.end(), same) ||
           (commutes(a) && std::equal(a.operands.begin(), a.operands.end(), b.operands.rbegin(), same));
  }
};

bool is_small(const Shape& shape) {
  return !contains(shape, dynamic) && element_count(shape) <= kLargestFolded;
}

std::optional<Array> constant_value(const Var& var) {
  if (const Scalar* value = literal_value(var)) return scalar_array(*value);
  const auto* constant = node_of(var).as<Constant>();
  return constant != nullptr && is_small(node_of(var).shape) ? std::optional(constant->value) : std::nullopt;
}

/// Broadcast and iota stay: a kernel makes their elements faster than it would load them.
std::optional<Var> fold(const Node& node) {
  if (node.data_operands().empty() || node.as<Broadcast>() != nullptr || !is_small(node.shape))
    return std::nullopt;
  std::vector<Array> operands;
  for (const Var& operand : node.data_operands()) {
    std::optional<Array> value = constant_value(operand);
    if (!value) return std::nullopt;
    operands.push_back(std::move(*value));
  }
  const auto evaluate = [&](const auto& primitive) -> std::optional<Var> {
    if constexpr (requires { primitive.evaluate(operands, node.shape); }) {
      return constant(primitive.evaluate(operands, node.shape));
    }
    return std::nullopt;
  };
  return std::visit(evaluate, node.primitive);
}

class Simplifier {
 public:
  Simplifier(std::span<const Rule> rules, Math math, RewriteLog& log)
      : rules_(rules), math_(math), log_(log) {}

  /// The final form of a node whose operands are final.
  Var settle(const Var& var) {
    if (is_weak(var)) return settle(literal(*literal_value(var)));
    if (const auto found = merged_.find(var); found != merged_.end()) return found->second;
    const std::optional<Var> replacement = rewrite(var);
    Var result = replacement ? settle_new(*replacement) : var;
    merged_.emplace(var, result);
    final_.insert(&node_of(result));
    return result;
  }

 private:
  /// It recurses only through the few nodes that a rule has just built.
  Var settle_new(const Var& var) {
    if (final_.contains(&node_of(var))) return var;
    return settle(
        with_operands(var, collect(node_of(var).operands, [&](const Var& v) { return settle_new(v); })));
  }

  std::optional<Var> rewrite(const Var& var) {
    if (std::optional<Var> folded = fold(node_of(var)); folded && log_.admit("fold_constants")) return folded;
    for (const Rule& rule : rules_) {
      if (math_ < rule.allowed_from) continue;
      if (std::optional<Var> result = rule.apply(var); result && log_.admit(rule.name)) return result;
    }
    return std::nullopt;
  }

  std::span<const Rule> rules_;
  Math math_;
  RewriteLog& log_;
  std::unordered_map<Var, Var, Structure, Structure> merged_;
  std::unordered_set<const Node*> final_;
};

}  // namespace

Vars simplify(const Vars& roots, std::span<const Rule> rules, Math math, RewriteLog& log) {
  Simplifier simplifier(rules, math, log);
  return transform(roots, [&](const Var& old, Vars operands) {
    return simplifier.settle(with_operands(old, std::move(operands)));
  });
}

}  // namespace symx
