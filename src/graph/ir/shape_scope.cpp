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

Size StaticShapes::extent(const Var& var) {
  const Node& node = node_of(var);
  if (!node.on_host) {
    reject<ValueError>(
        "{} depends on array data, but an extent or a slice's bound may follow only from shapes and scalar "
        "inputs. Pass it as a scalar input, index with an array as in x(i + arange(3)), or compute at the "
        "full size and select with where.",
        describe(var));
  }
  if (const Scalar* value = literal_value(var)) return value->as<std::int64_t>();
  if (const auto* extent = node.as<Extent>()) return shape(node.operands[0])[extent->axis];
  return Size::unknown();
}

std::optional<Array> evaluate(const Node& node, Values operands, const Shape& shape, ShapeScope& scope) {
  const auto by_its_rule = [&](const auto& primitive) -> std::optional<Array> {
    if constexpr (requires { primitive.evaluate(operands, shape); })
      return primitive.evaluate(operands, shape);
    if constexpr (requires { primitive.evaluate(operands, node, scope); })
      return primitive.evaluate(operands, node, scope);
    return std::nullopt;
  };
  return std::visit(by_its_rule, node.primitive);
}

std::string shape_text(const Sizes& shape) {
  const auto extents =
      collect(shape, [](const Size& s) { return s.is_known() ? std::to_string(s.value()) : "?"; });
  return "(" + join(extents) + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace symx
