// Matches and instantiates patterns. The recursion follows a pattern and a few views, never the whole graph.
#include "graph/rewrite/rule.hpp"

#include <array>
#include <forward_list>

#include "core/support.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ops/build.hpp"

namespace symx {
namespace {

constexpr int kMostViews = 8;

using Captures = std::array<const Var*, 4>;

/// The views that lie between the root and the place being matched, the innermost first.
struct Trail {
  const Var& view;
  const Trail* outer;
  int length;
};

class Matcher {
 public:
  explicit Matcher(bool sees_through_views) : sees_through_views_(sees_through_views) {}

  Captures captures{};

  bool match_operation(const Pattern& pattern, const Node& node, const Trail* trail) {
    const Op op = std::get<Op>(pattern.head);
    return node.is(op) && (match_operands(pattern, node, false, trail) ||
                           (info(op).commutes && match_operands(pattern, node, true, trail)));
  }

  bool match(const Pattern& pattern, const Var& var, const Trail* trail) {
    const Node& node = node_of(var);
    if (is_complex(node.dtype)) return false;
    if (const auto* wildcard = std::get_if<Pattern::Wildcard>(&pattern.head))
      return capture(*wildcard, var, trail);
    if (const auto* number = std::get_if<double>(&pattern.head)) {
      const Scalar* value = literal_value(var);
      return value != nullptr && value->as<double>() == *number && *value == Scalar(*number, node.dtype);
    }
    if (!sees_through_views_ || !is_view(node)) return match_operation(pattern, node, trail);
    const Trail longer{var, trail, trail != nullptr ? trail->length + 1 : 1};
    return longer.length <= kMostViews && match(pattern, node.operands[0], &longer);
  }

 private:
  bool match_operands(const Pattern& pattern, const Node& node, bool swapped, const Trail* trail) {
    const Captures before = captures;
    for (std::size_t i = 0; i < pattern.operands.size(); ++i) {
      if (match(pattern.operands[i], node.operands[swapped ? 1 - i : i], trail)) continue;
      captures = before;
      return false;
    }
    return true;
  }

  bool capture(const Pattern::Wildcard& wildcard, const Var& var, const Trail* trail) {
    const Var* value = &var;
    for (const Var* below = &var; trail != nullptr; below = &trail->view, trail = trail->outer) {
      if (!same_shape(*below, node_of(trail->view).operands[0])) return false;
      value = &viewed(node_of(trail->view), *value);
    }
    const Var*& captured = captures.at(wildcard.slot);
    if (captured == nullptr) captured = value;
    return same(*captured, *value);
  }

  /// Made once, so that a wildcard which is met twice under the same views is the same node.
  const Var& viewed(const Node& view, const Var& array) {
    for (const auto& [known, result] : viewed_) {
      if (known == &view && same(node_of(result).operands[0], array)) return result;
    }
    return viewed_.emplace_front(&view, view_of_other(view, array)).second;
  }

  bool sees_through_views_;
  std::forward_list<std::pair<const Node*, Var>> viewed_;
};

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

bool is_view(const Node& node) {
  if (const auto* slice = node.as<AxisSlice>()) return !slice->gives_positions;
  if (const auto* pad = node.as<AxisPad>()) return pad->edge != Edge::zero;
  return node.is_one_of<Broadcast, Reshape, Permute, Gather>();
}

Var view_of_other(const Node& view, const Var& array) {
  Vars operands = view.copy_of_operands();
  operands[0] = array;
  return make_node(view.primitive, std::move(operands));
}

std::pair<Scalar, Var> split_off_number(const Var& var) {
  const Node& node = node_of(var);
  for (int side = 0; side < 2 && node.is(Op::multiply); ++side) {
    if (const Scalar* number = literal_value(node.operands[side])) return {*number, node.operands[1 - side]};
  }
  return {Scalar(1, node.dtype), var};
}

std::optional<Var> exponent_of(const Var& var) {
  Matcher matcher(true);
  return matcher.match(exp(Pattern(Pattern::Wildcard{0})), var, nullptr) ? std::optional(*matcher.captures[0])
                                                                         : std::nullopt;
}

Rule rule(std::string_view name, Math allowed_from, Pattern from, Pattern to, bool (*when)(DType)) {
  const Op head = std::get<Op>(from.head);
  auto rewrite = [=, from = std::move(from), to = std::move(to)](const Node& node) -> std::optional<Var> {
    Matcher matcher(allowed_from == Math::stable);
    if ((when != nullptr && !when(node.dtype)) || !matcher.match_operation(from, node, nullptr))
      return std::nullopt;
    Captures unused = matcher.captures;
    Var result = instantiate(to, node.dtype, matcher.captures, unused);
    for (const Var* dropped : unused) {
      if (dropped != nullptr) result = broadcast_with(result, *dropped);
    }
    return result;
  };
  return {name, allowed_from, head, std::move(rewrite)};
}

}  // namespace symx
