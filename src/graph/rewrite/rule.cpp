// Matches and instantiates patterns. The recursion follows a pattern, never the user's graph.
#include "graph/rewrite/rule.hpp"

#include <array>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

using Captures = std::array<const Var*, 4>;

bool match(const Pattern& pattern, const Var& var, Captures& captures);

bool match_operands(const Pattern& pattern, const Node& node, bool swapped, Captures& captures) {
  Captures tried = captures;
  for (std::size_t i = 0; i < pattern.operands.size(); ++i) {
    if (!match(pattern.operands[i], node.operands[swapped ? 1 - i : i], tried)) return false;
  }
  captures = tried;
  return true;
}

bool match(const Pattern& pattern, const Var& var, Captures& captures) {
  const Node& node = node_of(var);
  if (is_complex(node.dtype)) return false;
  if (const auto* op = std::get_if<Op>(&pattern.head)) {
    return node.is(*op) && (match_operands(pattern, node, false, captures) ||
                            (info(*op).commutes && match_operands(pattern, node, true, captures)));
  }
  if (const auto* number = std::get_if<double>(&pattern.head)) {
    const Scalar* value = literal_value(var);
    return value != nullptr && *value == Scalar(*number, node.dtype) && value->as<double>() == *number;
  }
  const Var*& captured = captures.at(std::get<Pattern::Wildcard>(pattern.head).slot);
  if (captured == nullptr) captured = &var;
  return same(*captured, var);
}

/// Strikes the captures that it uses from `unused`.
Var instantiate(const Pattern& pattern, DType dtype, const Captures& captures, Captures& unused) {
  if (const auto* number = std::get_if<double>(&pattern.head)) return literal({*number, dtype});
  if (const auto* wildcard = std::get_if<Pattern::Wildcard>(&pattern.head)) {
    unused.at(wildcard->slot) = nullptr;
    return *captures.at(wildcard->slot);
  }
  return make_map(std::get<Op>(pattern.head), collect(pattern.operands, [&](const Pattern& p) {
                    return instantiate(p, dtype, captures, unused);
                  }));
}

}  // namespace

Rule rule(std::string_view name, Math allowed_from, Pattern from, Pattern to, bool (*when)(DType)) {
  auto rewrite = [from = std::move(from), to = std::move(to), when](const Var& var) -> std::optional<Var> {
    Captures captures{};
    if (!match(from, var, captures) || (when != nullptr && !when(var.dtype()))) return std::nullopt;
    Captures unused = captures;
    Var result = instantiate(to, var.dtype(), captures, unused);
    for (const Var* dropped : unused) {
      if (dropped == nullptr || dropped->rank() == 0) continue;
      result = result.rank() == 0 ? make_broadcast(result, extents_of(*dropped))
                                  : where(ones(extents_of(*dropped), DType::boolean), result, result);
    }
    return result;
  };
  return {name, allowed_from, std::move(rewrite)};
}

}  // namespace symx
