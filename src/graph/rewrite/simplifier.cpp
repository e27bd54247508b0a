// Merging, constant folding, and the driver for rewrite rules.
#include "graph/rewrite/simplifier.hpp"

#include <algorithm>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {
namespace {

constexpr std::int64_t kLargestFolded = 1024;  // elements

std::size_t structural_hash(const Node& node) {
  if (node.is_variable()) return hash_combine(0, node.serial);
  std::size_t hash = node.primitive.index();
  if (const auto* map = node.as<Map>()) hash = hash_combine(hash, static_cast<std::size_t>(map->op));
  if (const auto* number = node.as<Literal>())
    hash = hash_combine(hash ^ number->value.bits()[1], number->value.bits()[0]);
  if (const auto* constant = node.as<Constant>()) {
    const View& view = view_of(constant->value);
    hash = std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(view.data), std::size_t(view.size_bytes())});
  }
  // A sum, so that the order of commuting operands does not count.
  for (const Var& operand : node.operands) hash += hash_combine(1, node_of(operand).serial);
  return hash_combine(hash >> 32, hash);
}

bool have_same_structure(const Node& a, const Node& b) {
  const auto same_primitive = [&]<class P>(const P& primitive) {
    if constexpr (std::equality_comparable<P>)
      return b.as<P>() != nullptr && *b.as<P>() == primitive;
    else
      return &a == &b;
  };
  if (!std::visit(same_primitive, a.primitive)) return false;
  const bool commutes = a.as<Map>() != nullptr && info(a.as<Map>()->op).commutes;
  return std::equal(a.operands.begin(), a.operands.end(), b.operands.begin(), b.operands.end(), same) ||
         (commutes && std::equal(a.operands.begin(), a.operands.end(), b.operands.rbegin(), same));
}

bool is_small(const Shape& shape) {
  return !contains(shape, dynamic) && element_count(shape) <= kLargestFolded;
}

bool is_small_constant(const Var& var) {
  return node_of(var).is_one_of<Literal, Constant>() && is_small(node_of(var).shape);
}

/// Broadcast and iota stay: a kernel makes their elements faster than it would load them. So does a check,
/// whose outcome depends on the call.
std::optional<Var> fold(const Node& node) {
  if (node.data_operands().empty() ||
      !std::all_of(node.operands.begin(), node.operands.end(), is_small_constant) || node.is_marker() ||
      node.is_check() || node.is_one_of<Broadcast, Choice, Row, Routine>() || !is_small(node.shape)) {
    return std::nullopt;
  }
  const auto operands = collect(node.data_operands(), [](const Var& operand) {
    const Scalar* number = literal_value(operand);
    return number != nullptr ? scalar_array(*number) : node_of(operand).as<Constant>()->value;
  });
  StaticShapes shapes;
  return constant(*evaluate(node, operands, node.shape, shapes));
}

}  // namespace

Simplifier::Simplifier(RuleSets rules, Math math, RewriteLog& log)
    : rules_(Head::kCount), log_(log), slots_(64) {
  for (const std::span<const Rule> set : rules) {
    for (const Rule& rule : set) {
      if (math >= rule.allowed_from) rules_[rule.head.number].push_back(&rule);
    }
  }
}

Simplifier::Slot& Simplifier::slot_for(const Node& node, std::size_t hash) {
  // The first tries go by the newest operand, which keeps the slots of a stretch of the graph in cache.
  constexpr std::size_t kNearTries = 6;
  std::size_t near = node.operands.empty() ? hash : 0;
  for (const Var& operand : node.operands) near = std::max(near, 2 * node_of(operand).serial);
  for (std::size_t tries = 0;; ++tries) {
    Slot& slot =
        slots_[(tries < kNearTries ? near + tries : hash + tries * (hash >> 32 | 1)) & (slots_.size() - 1)];
    if (slot.entry == 0 ||
        (slot.tag == hash >> 32 && have_same_structure(node_of(entries_[slot.entry - 1].node), node)))
      return slot;
  }
}

void Simplifier::remember(Entry entry) {
  entries_.push_back(std::move(entry));
  const bool grows = 2 * entries_.size() > slots_.size();
  if (grows) slots_.assign(4 * slots_.size(), {});
  for (std::size_t i = grows ? 0 : entries_.size() - 1; i < entries_.size(); ++i) {
    const std::size_t hash = entries_[i].hash;
    slot_for(node_of(entries_[i].node), hash) = {static_cast<std::uint32_t>(hash >> 32),
                                                 static_cast<std::uint32_t>(i + 1)};
  }
}

Var Simplifier::settle(const Var& var) {
  if (is_weak(var)) return settle(literal(*literal_value(var)));
  const Node& node = node_of(var);
  const std::size_t hash = structural_hash(node);
  if (const std::size_t slot = slot_for(node, hash).entry; slot != 0) {
    stabilizations_ += entries_[slot - 1].stabilized;
    return entries_[slot - 1].result;
  }
  const std::int64_t before = stabilizations_;
  const std::optional<Var> replacement = rewrite(node);
  Var result = replacement ? settle_new(*replacement) : var;
  remember({hash, var, result, stabilizations_ != before});
  if (final_.try_emplace(&node_of(result)).second) census_.note(node_of(result));
  return result;
}

/// It recurses only through the few nodes that a rule has just built.
Var Simplifier::settle_new(const Var& var) {
  if (final_.contains(&node_of(var))) return var;
  if (const Var* known = settled_new_.find(&node_of(var))) return *known;
  const Var result =
      settle(with_operands(var, collect(node_of(var).operands, [&](const Var& v) { return settle_new(v); })));
  return *settled_new_.try_emplace(&node_of(var), result).first;
}

std::optional<Var> Simplifier::rewrite(const Node& node) {
  if (std::optional<Var> folded = fold(node); folded && log_.admit("fold_constants")) return folded;
  const auto by_rules_for = [&](std::size_t head) -> std::optional<Var> {
    for (const Rule* rule : rules_[head]) {
      std::optional<Var> result = rule->apply(node);
      if (!result || !log_.admit(rule->name)) continue;
      stabilizations_ += rule->allowed_from == Math::stable;
      return result;
    }
    return std::nullopt;
  };
  std::optional<Var> result = by_rules_for(node.primitive.index());
  return result || !node.is_one_of<Map>() ? result : by_rules_for(Head(node.as<Map>()->op).number);
}

}  // namespace symx
