// Decides how each matrix product is computed, and turns views of its operands into BLAS's strides.
#include "codegen/sized/products.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// Below this many multiplications a call into BLAS, let alone loading it, costs more than it saves.
constexpr std::int64_t kLeastWorkForBlas = 4096;

/// A GPU multiplies these in less time than cuBLAS and a kernel for what follows it would take.
bool is_small_for_gpu(const Gemm& gemm, const Target& target) {
  const double bytes = static_cast<double>(element_count(gemm.batch) * gemm.m * gemm.n) *
                       static_cast<double>(gemm.k * size_bytes(gemm.dtype));
  return target.is_gpu && target.contracts && is_floating(gemm.dtype) && gemm.k <= 1024 &&
         bytes <= 0x1p20 * target.multiprocessors;
}

bool suits_blas(const Gemm& gemm, const Target& target) {
  const bool memory_bound = gemm.k == 1 || (gemm.m == 1 && gemm.n == 1) ||
                            (gemm.k <= kTinyExtent && std::min(gemm.m, gemm.n) <= kTinyExtent);
  const std::int64_t entries = element_count(gemm.batch);
  return is_inexact(gemm.dtype) && !memory_bound && !is_small_for_gpu(gemm, target) &&
         entries * gemm.m * gemm.n > kLeastWorkForBlas / gemm.k &&
         std::max({gemm.m, gemm.n, gemm.k, entries}) <= INT_MAX;
}

/// sum(a[..., :, :, None] * b[..., None, :, :], -2), which fuses with its neighbours.
Shaped generate_product(SizedBuilder& builder, const ProductRequest& request) {
  Sizes space = request.product_shape;
  space.insert(space.end() - 1, request.a.shape.back());
  const auto k_axis = static_cast<int>(space.size()) - 2;
  const auto spread = [&](const Shaped& matrix, int row_axis) {
    std::vector<int> axes(matrix.shape.size() - 2);
    std::iota(axes.begin(), axes.end(), k_axis - 1 - static_cast<int>(axes.size()));
    axes.insert(axes.end(), {row_axis, row_axis + 1});
    return builder.remap(matrix, axes, space);
  };
  const DType dtype = request.a.dtype;
  const bool logical = dtype == DType::boolean;
  const Shaped terms = builder.map({logical ? Op::bit_and : Op::multiply, dtype},
                                   {spread(request.a, k_axis - 1), spread(request.b, k_axis)}, space);
  return builder.reduce(logical ? Reducer::max : Reducer::sum, terms, {k_axis}, request.product_shape);
}

struct InMemory {
  NodeId node;
  Gemm::Matrix matrix;
};

/// The memory under a chain of views, if BLAS can read the matrices there as they lie.
std::optional<InMemory> locate(const SizedGraph& graph, const Shaped& value, std::size_t batch_rank) {
  const std::optional<SizedGraph::Located> found = graph.locate(*value.node);
  // A lone element may be on the host, and reach a GPU only as a kernel's argument.
  if (!found || graph[found->node].shape.empty()) return std::nullopt;
  const auto& [id, address] = *found;

  std::vector<std::int64_t> strides(batch_rank + 2 - value.shape.size());
  int axis = 0;
  for (const Size& extent : value.shape) {
    const std::optional<Size> stride = extent.is(1) ? 0 : address.stride(axis++);
    if (!stride || stride->value() < 0) return std::nullopt;
    strides.push_back(stride->value());
  }
  const std::array extents{value.shape[value.shape.size() - 2].value(), value.shape.back().value()};
  for (const int major : {0, 1}) {
    const int minor = 1 - major;
    const std::int64_t leading = extents[major] == 1 ? extents[minor] : strides[batch_rank + major];
    if ((extents[minor] == 1 || strides[batch_rank + minor] == 1) && leading >= extents[minor] &&
        leading <= INT_MAX) {
      return InMemory{id, {major == 1, leading, std::span(strides).first(batch_rank), address.offset()}};
    }
  }
  return std::nullopt;
}

InMemory place(SizedBuilder& builder, const Shaped& value, std::size_t batch_rank) {
  const std::optional<InMemory> found = locate(builder.graph(), value, batch_rank);
  return found ? *found : *locate(builder.graph(), builder.copy(value), batch_rank);
}

/// Joins batch axes that step as one, and makes a batch that shares its b into more rows of a.
void simplify_batch(Gemm& gemm) {
  std::vector<std::array<std::int64_t, 3>> axes;  // the extent, a's stride and b's
  for (std::size_t i = 0; i < gemm.batch.size(); ++i) {
    const std::array axis{gemm.batch[i], gemm.a.batch_strides[i], gemm.b.batch_strides[i]};
    if (axis[0] == 1) continue;
    if (!axes.empty() && axes.back()[1] == axis[0] * axis[1] && axes.back()[2] == axis[0] * axis[2]) {
      axes.back() = {axes.back()[0] * axis[0], axis[1], axis[2]};
    } else {
      axes.push_back(axis);
    }
  }
  if (!axes.empty() && !gemm.a.transposed && axes.back()[1] == gemm.m * gemm.a.leading &&
      axes.back()[2] == 0 && gemm.m * axes.back()[0] <= INT_MAX) {
    gemm.m *= axes.back()[0];
    axes.pop_back();
  }
  gemm.batch = collect(axes, [](const auto& axis) { return axis[0]; });
  gemm.a.batch_strides = collect(axes, [](const auto& axis) { return axis[1]; });
  gemm.b.batch_strides = collect(axes, [](const auto& axis) { return axis[2]; });
}

/// Whether the value is in memory anyway, laid out as the product will be.
bool is_packed(const SizedNode& node) {
  const auto* load = node.as<sized::Load>();
  return load != nullptr ? load->strides == row_major_strides(node.shape)
                         : node.as<sized::Product>() != nullptr;
}

/// Takes from the request the scale and the addend that BLAS will see to.
Shaped call_blas(SizedBuilder& builder, Gemm gemm, ProductRequest& request) {
  const InMemory a = place(builder, request.a, gemm.batch.size());
  const InMemory b = place(builder, request.b, gemm.batch.size());
  gemm.a = a.matrix;
  gemm.b = b.matrix;
  simplify_batch(gemm);
  std::vector<NodeId> operands{a.node, b.node};
  if (request.alpha && request.alpha->for_blas) gemm.alpha = *std::exchange(request.alpha, {})->for_blas;
  const auto has_shape = [&](const Sizes& shape) {
    return values_of(shape) == values_of(request.product_shape);
  };
  if (!request.alpha && request.c && request.beta->for_blas && has_shape(request.c->shape)) {
    gemm.beta = *request.beta->for_blas;
    const Shaped c = *std::exchange(request.c, {});
    operands.push_back(is_packed(builder.graph()[*c.node]) ? *c.node : *builder.copy(c).node);
  }
  return builder.add(sized::Product{gemm}, gemm.dtype, request.product_shape, operands);
}

Shaped scale(SizedBuilder& builder, const Shaped& value, const ProductRequest::Scaling& by) {
  if (by.for_blas && by.for_blas->constant == 1.0 && by.for_blas->variable < 0) return value;
  return builder.map({Op::multiply, value.dtype}, {value, by.value}, value.shape);
}

}  // namespace

Shaped build_product(SizedBuilder& builder, const ProductRequest& request, const Target& target) {
  const Shape extents = values_of(request.product_shape);
  const Gemm gemm{.dtype = request.a.dtype,
                  .m = extents[extents.size() - 2],
                  .n = extents[extents.size() - 1],
                  .k = request.a.shape.back().value(),
                  .batch = std::span(extents.begin(), extents.size() - 2)};
  ProductRequest rest = request;
  Shaped result = gemm.k == 0 ? builder.fill({0, gemm.dtype}, request.product_shape)
                  : suits_blas(gemm, target) && !(request.in_registers && gemm.k <= 2 * kTinyExtent)
                      ? call_blas(builder, gemm, rest)
                      : generate_product(builder, request);
  if (rest.alpha) result = scale(builder, result, *rest.alpha);
  if (!rest.c) return result;
  return builder.map({Op::add, gemm.dtype}, {result, scale(builder, *rest.c, *rest.beta)}, request.shape);
}

std::string to_string(const Gemm& gemm) {
  const auto factor = [&](const Gemm::Factor& f) {
    return to_string(Scalar(f.constant, gemm.dtype)) +
           (f.variable < 0 ? "" : fmt::format(" * b{}", f.variable));
  };
  return fmt::format("{} {} m={} n={} k={}{}{}{}, alpha {}, beta {}", gemm.is_gemv() ? "gemv" : "gemm",
                     to_string(gemm.dtype), gemm.m, gemm.n, gemm.k,
                     gemm.batch.empty() ? "" : ", batch " + to_string(gemm.batch),
                     gemm.a.transposed ? ", a transposed" : "", gemm.b.transposed ? ", b transposed" : "",
                     factor(gemm.alpha), factor(gemm.beta));
}

}  // namespace symx
