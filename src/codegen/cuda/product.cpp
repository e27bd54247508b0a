// The GPU's schedule for small matrix products. A block takes a square tile of the result. It computes each
// element of the two factors once, into shared memory, and ends with whatever follows the sums.
#include <algorithm>
#include <bit>

#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

/// Beyond this, a few tiles leave the card idle, and float32 sums drift.
constexpr std::int64_t kDeepest = 2048;
constexpr std::int64_t kPanelBytes = 16 << 10;
constexpr std::int64_t kMostUnrolledCost = 400;

/// The first factor of each product varies along the rows, and the second along the columns.
struct Product {
  int rows;
  int columns;
  std::vector<std::array<ExprId, 2>> factors{};
};

std::optional<Product> find_product(const Kernel& kernel) {
  const Domain& domain = kernel.domain;
  const auto sums_one = [&](const Reduction& r) {
    return sums_products(kernel, r) && kernel.pass_of(r) == 0;
  };
  if (std::popcount(domain.inner) != 1 || kernel.running != Kernel::kNo || kernel.chunk_axis ||
      kernel.is_tiled || kernel.reductions.size() > 4 || row_stores(kernel).size() < kernel.stores.size() ||
      !std::all_of(kernel.reductions.begin(), kernel.reductions.end(), sums_one))
    return std::nullopt;
  const auto factors_of = [&](const Reduction& r) {
    return std::array{kernel[r.inputs[0]].operands[0], kernel[r.inputs[0]].operands[1]};
  };
  const auto [a, b] = factors_of(kernel.reductions[0]);
  const AxisSet own_of_a = kernel[a].axes & ~kernel[b].axes & domain.outer();
  const AxisSet own_of_b = kernel[b].axes & ~kernel[a].axes & domain.outer();
  if (own_of_a == 0 || own_of_b == 0) return std::nullopt;
  Product product{domain.longest_in(own_of_a), domain.longest_in(own_of_b)};
  const auto stride = [&](int axis) { return std::abs(kernel.stores[0].address.local_stride(axis).value()); };
  if (stride(product.rows) < stride(product.columns)) std::swap(product.rows, product.columns);
  for (const Reduction& reduction : kernel.reductions) {
    auto& [left, right] = product.factors.emplace_back(factors_of(reduction));
    if ((kernel[left].axes & bit(product.columns)) != 0) std::swap(left, right);
    if ((kernel[left].axes & bit(product.columns)) != 0 || (kernel[right].axes & bit(product.rows)) != 0)
      return std::nullopt;
  }
  return product;
}

std::int64_t count_tiles(const Domain& domain, const Product& product, int side) {
  return domain.count(domain.outer() & ~bit(product.rows) & ~bit(product.columns)) *
         ceil_div(domain.extents[product.rows].value(), side) *
         ceil_div(domain.extents[product.columns].value(), side);
}

class ProductEmitter final : public ThreadPrinter {
 public:
  ProductEmitter(const Kernel& kernel, Buffers buffers, const Target& target)
      : ThreadPrinter(kernel, buffers),
        product_(*find_product(kernel)),
        depth_axis_(std::countr_zero(domain_.inner)),
        side_(count_tiles(domain_, product_, 32) >= target.multiprocessors ? 32 : 16),
        each_(side_ * side_ / kBlock) {}

  Section emit() {
    const AxisSet own_axes = bit(product_.rows) | bit(product_.columns);
    find_tile(product_.rows, product_.columns, side_, domain_.axes_in(domain_.outer() & ~own_axes));
    Exprs roots = values_of(kernel_.stores);
    for (const Reduction& reduction : kernel_.reductions) roots.push_back(reduction.inputs[0]);
    hoist(roots, own_axes | domain_.inner, 0);
    int shared_bytes = 0;
    for (int r = 0; r < std::ssize(kernel_.reductions); ++r)
      shared_bytes = std::max(shared_bytes, multiply(r));
    store_results();
    Section section = finish(fmt::format("product in tiles of {0} by {0}", side_),
                             count_tiles(domain_, product_, side_), kBlock);
    section.launch.shared_bytes = shared_bytes;
    section.can_share = section.needs_tiles = true;
    return section;
  }

 private:
  /// Returns the shared memory that it takes.
  int multiply(int r) {
    const auto [left, right] = product_.factors[r];
    const DType dtype = kernel_[left].dtype;
    const int depth = choose_depth({left, right}, dtype);
    out_.line("{} sums{}[{}];", value_type(dtype), r, each_);
    block("", [&] {
      print_factor("left", left, product_.rows, "top", depth);
      print_factor("right", right, product_.columns, "start", depth);
      out_.line("multiply_tile(left, right, idx({}), sums{});", size(domain_.extents[depth_axis_]), r);
    });
    return size_bytes(dtype) * std::max(2 * side_ * (depth + 4), 16 * kBlock);
  }

  /// Of a panel. All its loads are in flight at once, so the deeper the fewer waits.
  int choose_depth(const Exprs& factors, DType dtype) const {
    std::int64_t cost = 1;
    for (const ExprId id : undefined(factors))
      cost += kernel_[id].kind == Expr::kApply ? info(kernel_[id].op).cost : 1;
    const std::int64_t wanted =
        std::min({static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(domain_.count(domain_.inner))),
                  kPanelBytes / side_ / size_bytes(dtype), kMostUnrolledCost * kBlock / side_ / cost});
    return static_cast<int>(std::bit_floor<std::uint64_t>(std::max(wanted, std::int64_t{64} / each_)));
  }

  void print_factor(const char* name, ExprId factor, int axis, const char* first, int depth) {
    bool along_depth = true;
    for (const ExprId id : needed_by(kernel_, {factor})) {
      const auto stride = [&](int along) { return std::abs(kernel_[id].index.local_stride(along).value()); };
      if (kernel_[id].kind == Expr::kLoad && stride(axis) != 0 && stride(depth_axis_) != 0)
        along_depth = stride(depth_axis_) < stride(axis);
    }
    block(
        fmt::format("auto {} = make_panel<{}, {}, {}>({}, idx({}), [&](idx j{}, idx j{})", name, side_, depth,
                    along_depth, first, size(domain_.extents[axis]), axis, depth_axis_),
        [&] { out_.line("return {};", values({factor})[0]); }, "});");
  }

  /// All are computed before any is stored, so that their loads are in flight together.
  void store_results() {
    const auto for_each_result = [&](const std::function<void()>& body) {
      out_.line("#pragma unroll");
      block(fmt::format("for (int k = 0; k < {}; ++k)", each_), [&] {
        out_.line("const idx j{0} = top + k * {2} + threadIdx.x / {3}, j{1} = start + threadIdx.x % {3};",
                  product_.rows, product_.columns, kBlock / side_, side_);
        block(fmt::format("if (j{} < {} && j{} < {})", product_.rows, size(domain_.extents[product_.rows]),
                          product_.columns, size(domain_.extents[product_.columns])),
              body);
      });
    };
    const std::vector<Store>& stores = kernel_.stores;
    for (std::size_t i = 0; i < stores.size(); ++i)
      out_.line("{} out{}[{}];", value_type(kernel_[stores[i].value].dtype), i, each_);
    for_each_result([&] {
      for (int r = 0; r < std::ssize(kernel_.reductions); ++r) bind_reduced(r, {fmt::format("sums{}[k]", r)});
      const Texts results = values(values_of(stores));
      for (std::size_t i = 0; i < stores.size(); ++i) out_.line("out{}[k] = {};", i, results[i]);
    });
    for_each_result([&] {
      for (std::size_t i = 0; i < stores.size(); ++i)
        out_.line("{} = out{}[k];", element(stores[i].buffer, stores[i].address), i);
    });
  }

  Product product_;
  int depth_axis_;
  int side_;
  int each_;  // results for each thread
};

}  // namespace

bool suits_product(const Kernel& kernel, const Target& target) {
  const Domain& domain = kernel.domain;
  const std::optional<Product> product =
      target.contracts && domain.count(domain.inner) <= kDeepest ? find_product(kernel) : std::nullopt;
  // Tiles that are mostly empty cost nothing while they all run at once.
  return product &&
         (count_tiles(domain, *product, 16) <=
          std::max<std::int64_t>(target.threads() / kBlock / 2, domain.count(domain.outer()) / 128));
}

Section emit_product(const Kernel& kernel, Buffers buffers, const Target& target) {
  return ProductEmitter(kernel, buffers, target).emit();
}

}  // namespace symx::cuda
