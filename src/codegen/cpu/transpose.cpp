// The CPU's schedule for a map that reads along one axis and writes along another. A task turns a tile of
// each such array into its scratch, and then goes along the tile's rows as any map does.
#include <algorithm>

#include "codegen/cpu/emit.hpp"
#include "codegen/cpu/printer.hpp"
#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

// A tile of floats takes 64 KB, so that a few fit any second-level cache.
constexpr std::int64_t kHeight = 64;
constexpr std::int64_t kWidth = 256;
constexpr std::int64_t kPitch = kWidth + 16;  // keeps a column out of one set of the cache
constexpr std::size_t kMostTiles = 4;
constexpr std::int64_t kShortestSide = 16;

struct Transpose {
  int read = 0;  // the axes
  int written = 0;
  Exprs loads{};
};

Transpose find_transpose(const Kernel& kernel) {
  const Domain& domain = kernel.domain;
  if (domain.inner != 0 || kernel.scatter || domain.extents.size() < 2 || kernel.stores.empty()) return {};
  const auto fine_axis = [&](const IndexExpr& address) -> std::optional<int> {
    for (const int axis : domain.axes_in(address.is_linear() ? address.axes() : 0)) {
      const Size stride = *address.stride(axis);
      if ((stride == 1 || stride == 2) && domain.extents[axis].value() >= kShortestSide) return axis;
    }
    return std::nullopt;
  };
  const std::optional<int> written = fine_axis(kernel.stores[0].address);
  if (!written) return {};
  Transpose found{.written = *written};
  for (const Access& access : accesses_of(kernel)) {
    const std::optional<int> read = fine_axis(access.address);
    if (access.is_store || !read || read == written || (access.address.axes() & bit(*written)) == 0) continue;
    if (found.loads.empty()) found.read = *read;
    if (found.read == read && found.loads.size() < kMostTiles) found.loads.push_back(access.value);
  }
  return found;
}

class TransposeEmitter final : public VectorPrinter {
 public:
  TransposeEmitter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target)
      : VectorPrinter(kernel, buffers, target), transpose_(find_transpose(kernel)) {
    lane_axis_ = transpose_.written;
  }

  EmittedKernel emit() {
    const Domain& domain = kernel_.domain;
    for (const ExprId id : transpose_.loads) {
      out_.line("auto* const tile{} = reinterpret_cast<{}*>(scratch + {});", id,
                element_type(kernel_[id].dtype), launch_.scratch_bytes);
      launch_.scratch_bytes += kHeight * kPitch * size_bytes(kernel_[id].dtype);
    }
    hoist(values_of(kernel_.stores), domain.all(), 0);
    block("for (idx task = begin; task < end; ++task)", [&] {
      find_tile();
      block("", [&] { turn_tiles(); });
      block(fmt::format("for (idx j{0} = top; j{0} < bottom; ++j{0})", transpose_.read), [&] { row(); });
    });
    launch_.work =
        domain.count(domain.all()) / lanes_ * (cost_of(kernel_) + 4 * std::ssize(transpose_.loads));
    return finish(launch_, "transpose");
  }

 private:
  void find_tile() {
    const Domain& domain = kernel_.domain;
    const Size& height = domain.extents[transpose_.read];
    const Size& width = domain.extents[transpose_.written];
    const AxisSet others = domain.all() & ~bit(transpose_.read) & ~bit(transpose_.written);
    const std::int64_t down = ceil_div(height.value(), kHeight);
    const std::int64_t across = ceil_div(width.value(), kWidth);
    launch_.tasks = domain.count(others) * down * across;
    out_.line("const idx band = quotient(task, {0}), from = (task - band * {0}) * {1};",
              number("across", across), kWidth);
    out_.line("const idx entry = quotient(band, {0}), top = (band - entry * {0}) * {1};",
              number("down", down), kHeight);
    out_.line("const idx to = least(from + {}, {});", kWidth, size(width));
    out_.line("const idx bottom = least(top + {}, {});", kHeight, size(height));
    decode(domain.axes_in(others), "entry");
  }

  void turn_tiles() {
    out_.line("const idx j{} = top, j{} = from;", transpose_.read, transpose_.written);
    for (const ExprId id : transpose_.loads) {
      const IndexExpr& address = kernel_[id].index;
      const std::string first = element(kernel_[id].source, address);
      const std::string across = size(*address.stride(transpose_.written));
      out_.line("turn_tile<{}>(tile{}, &{}, {}, {}, bottom - top, to - from);", kPitch, id, first,
                address.stride(transpose_.read)->value(), across);
    }
  }

  void row() {
    hoist(values_of(kernel_.stores), bit(transpose_.written), 0);
    for_vectors("from, to", 1, [&] {
      for (const ExprId id : transpose_.loads) {
        const std::string name = fmt::format("turned{}", id);
        define(name, kernel_[id].dtype,
               fmt::format("load<{}>(&tile{}[(j{} - top) * {} + j{} - from], n)",
                           value_type(kernel_[id].dtype), id, transpose_.read, kPitch, transpose_.written));
        bind(id, name);
      }
      store_all(kernel_.stores);
    });
  }

  Transpose transpose_;
  Launch launch_;
};

}  // namespace

bool suits_transpose(const Kernel& kernel) {
  return kernel.loops.empty() && !find_transpose(kernel).loads.empty();
}

EmittedKernel emit_transpose(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target) {
  return TransposeEmitter(kernel, buffers, target).emit();
}

}  // namespace symx::cpu
