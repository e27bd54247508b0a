// Matching and broadcasting extents.
#include "graph/ir/shape_scope.hpp"

#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {

Sizes ShapeScope::infer(const Node& node) {
  Sizes sizes = std::visit([&](const auto& p) { return p.shape(node, *this); }, node.primitive);
  if (!is_countable(values_of(sizes))) {
    fail_at<ValueError>(node.origin, "the shape {} is above the limit of 2^56 elements.", shape_text(sizes));
  }
  return sizes;
}

std::optional<Size> ShapeScope::unify(const Size& a, const Size& b) {
  if (!a.is_known() || !b.is_known()) return a.is_known() ? a : b;
  if (a.value() != b.value()) return std::nullopt;
  if (a != b) equate(a, b);
  return b.is_constant() ? b : a;
}

std::optional<Sizes> ShapeScope::broadcast(const Sizes& a, const Sizes& b) {
  const Sizes& shorter = a.size() < b.size() ? a : b;
  Sizes result = a.size() < b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    Size& extent = result[result.size() - shorter.size() + i];
    if (shorter[i].is(1)) continue;
    const std::optional<Size> common = extent.is(1) ? shorter[i] : unify(extent, shorter[i]);
    if (!common) return std::nullopt;
    extent = *common;
  }
  return result;
}

std::string ShapeScope::mention(const Var& var) const { return describe(var) + " " + shape_text(shape(var)); }

std::string shape_text(const Sizes& shape) {
  const auto extents =
      collect(shape, [](const Size& s) { return s.is_known() ? std::to_string(s.value()) : "?"; });
  return "(" + join(extents) + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace symx
