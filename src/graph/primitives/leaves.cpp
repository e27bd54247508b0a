// The rules of the primitives that read no elements: variables, constants and iota.
#include <cstring>

#include "core/array.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {

Sizes Input::shape(const Node& node, ShapeScope& scope) const { return scope.variable_shape(node, extents); }

Sizes SharedValue::shape(const Node& node, ShapeScope& scope) const {
  return scope.variable_shape(node, std::vector<std::int64_t>(rank, dynamic));
}

Array Literal::evaluate(Values /*operands*/, const Shape& /*shape*/) const { return scalar_array(value); }

Sizes Constant::shape(const Node& /*node*/, ShapeScope& /*scope*/) const { return sizes_of(value.shape()); }

bool Constant::operator==(const Constant& other) const {
  const View& a = view_of(value);
  const View& b = view_of(other.value);
  return a.dtype == b.dtype && a.shape == b.shape &&
         (a.size() == 0 || std::memcmp(a.data, b.data, a.size_bytes()) == 0);
}

Sizes Iota::shape(const Node& node, ShapeScope& scope) {
  const Size count = scope.extent(node.operands[0]);
  if (count.is_known() && count.value() < 0) {
    fail_at<ShapeError>(node.origin, "cannot make {} elements: a count must not be negative, nor a step 0.",
                        count.value());
  }
  for (const Var& array : node.operands.subspan(1)) {
    if (scope.unify(count, scope.shape(array)[0])) continue;
    fail_at<ShapeError>(node.origin, "{} and {} differ in length along axis 0.",
                        scope.mention(node.operands[1]), scope.mention(array));
  }
  return {count};
}

Array Iota::evaluate(Values /*operands*/, const Shape& shape) {
  std::int64_t next = 0;
  return generate_array(DType::int64, shape, [&] { return Scalar(next++); });
}

}  // namespace symx
