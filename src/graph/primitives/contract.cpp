// The rules of the matrix product.
#include "core/array.hpp"
#include "graph/ir/shape_scope.hpp"
#include "graph/primitives/accumulator.hpp"

namespace symx {
namespace {

/// matmul turns a vector into a matrix, but the user knows it as the vector.
Var as_written(const Node& node, const Var& operand) {
  const Node& maker = node_of(operand);
  const bool added = maker.as<Permute>() != nullptr && maker.origin.operation == node.origin.operation &&
                     maker.operands[0].rank() == 1;
  return added ? maker.operands[0] : operand;
}

/// All elements in row-major order, after broadcasting the batch axes to the product's.
template <class Wide>
std::vector<Wide> widened_matrices(const Array& matrices, Shape shape) {
  for (const int back : {1, 2}) shape[shape.size() - back] = matrices.shape()[matrices.rank() - back];
  ElementReader reader(view_of(broadcast_view(matrices, shape)));
  std::vector<Wide> elements(element_count(shape));
  for (Wide& element : elements) element = widen<Wide>(reader.next());
  return elements;
}

Array multiply(const Array& left, const Array& right, Shape shape) {
  const std::int64_t m = shape[shape.size() - 2] = left.shape()[left.rank() - 2];
  const std::int64_t n = shape[shape.size() - 1] = right.shape()[right.rank() - 1];
  const std::int64_t k = right.shape()[right.rank() - 2];
  return with_wide_type(left.dtype(), [&]<class Wide>(Wide) {
    const auto a = widened_matrices<Wide>(left, shape);
    const auto b = widened_matrices<Wide>(right, shape);
    std::int64_t position = 0;
    return generate_array(left.dtype(), shape, [&] {
      const std::int64_t row = position / n;  // counted through the whole batch
      const std::int64_t column = position++ % n;
      Wide total = 0;
      for (std::int64_t i = 0; i < k; ++i) total += a[row * k + i] * b[(row / m * k + i) * n + column];
      return narrow(total);
    });
  });
}

}  // namespace

Sizes Contract::product_shape(const Node& node, ShapeScope& scope) {
  const Sizes a = scope.shape(node.operands[kA]);
  const Sizes b = scope.shape(node.operands[kB]);
  const auto refuse = [&](const std::string& reason) {
    fail_at<ShapeError>(node.origin, "cannot multiply {} by {}: {}.",
                        scope.mention(as_written(node, node.operands[kA])),
                        scope.mention(as_written(node, node.operands[kB])), reason);
  };
  if (!scope.unify(a.back(), b[b.size() - 2])) {
    refuse(fmt::format("{} and {} differ", a.back().value(), b[b.size() - 2].value()));
  }
  std::optional<Sizes> result = scope.broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  if (!result) refuse("the batch axes do not broadcast");
  result->insert(result->end(), {a[a.size() - 2], b.back()});
  return *result;
}

Sizes Contract::shape(const Node& node, ShapeScope& scope) {
  Sizes result = product_shape(node, scope);
  if (node.operands.size() <= kC) return result;
  const std::optional<Sizes> sum = scope.broadcast(result, scope.shape(node.operands[kC]));
  if (!sum) {
    fail_at<ShapeError>(node.origin, "cannot add {} to a product of shape {}.",
                        scope.mention(node.operands[kC]), shape_text(result));
  }
  return *sum;
}

Array Contract::evaluate(Values operands, const Shape& shape) {
  const auto combine = [&](Op op, const Array& a, const Array& b) {
    return Map{op, a.dtype()}.evaluate(std::array{a, b}, shape);
  };
  Array result = multiply(operands[kA], operands[kB], shape);
  if (operands.size() > kAlpha) result = combine(Op::multiply, result, operands[kAlpha]);
  if (operands.size() > kC)
    result = combine(Op::add, result, combine(Op::multiply, operands[kC], operands[kBeta]));
  return result;
}

}  // namespace symx
