// The GPU's schedule for a map that reads along one axis and writes along another. A square tile of each such
// array goes through shared memory, so that both run along memory.
#include <algorithm>

#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

constexpr int kWideSide = 2 * kWarp;
constexpr int kMostBytes = 40 << 10;
constexpr std::int64_t kMostUnrolledCost = 200;
constexpr std::size_t kMostHeld = 6;

struct Transpose {
  int read;  // the axes
  int written;
  Exprs loads{};
};

std::optional<int> finest_axis(const Domain& domain, const IndexExpr& address) {
  std::optional<int> finest;
  const auto stride = [&](int axis) { return std::abs(address.local_stride(axis).value()); };
  for (const int axis : domain.axes_in(address.axes())) {
    if (stride(axis) != 0 && (!finest || stride(axis) < stride(*finest))) finest = axis;
  }
  return finest;
}

int tile_bytes(DType dtype, int side) { return side * (side + 1) * size_bytes(dtype); }

std::optional<Transpose> find_transpose(const Kernel& kernel) {
  const Domain& domain = kernel.domain;
  const auto is_long = [&](std::optional<int> axis) {
    return axis && domain.extents[*axis].value() >= kWarp / 2;
  };
  const std::optional<int> written =
      kernel.stores.empty() ? std::nullopt : finest_axis(domain, kernel.stores[0].address);
  if (!is_long(written)) return std::nullopt;
  std::optional<Transpose> found;
  int bytes = 0;
  for (const Access& access : accesses_of(kernel)) {
    const std::optional<int> read = finest_axis(domain, access.address);
    if (access.is_store || !is_long(read) || read == written || (access.address.axes() & bit(*written)) == 0)
      continue;
    if (!found) found = {*read, *written};
    if (found->read != read) continue;
    bytes += tile_bytes(access.dtype, kWarp);
    if (bytes <= kMostBytes) found->loads.push_back(access.value);
  }
  return found;
}

/// A wide tile takes a tenth off a kernel with two or three loads from rows that are not aligned, but adds as
/// much to one with a single load. A thread must hold four times the elements, and a quarter of the blocks
/// must still fill the card.
int choose_side(const Kernel& kernel, const Transpose& transpose, const Target& target) {
  const Domain& domain = kernel.domain;
  const std::vector<Access> accesses = accesses_of(kernel);
  const auto loads = std::ranges::count(accesses, false, &Access::is_store);
  const auto is_narrow = [](const Access& access) { return size_bytes(access.dtype) <= 4; };
  const bool is_light = loads <= 3 && transpose.loads.size() <= 2 &&
                        cost_of(kernel) <= kMostUnrolledCost / 4 && std::ranges::all_of(accesses, is_narrow);
  const auto is_long = [&](int axis) { return domain.extents[axis].value() >= std::int64_t{4} * kWideSide; };
  const bool fills_card =
      domain.count(domain.all()) >= std::int64_t{8} * kWideSide * kWideSide * target.multiprocessors;
  return loads > 1 && is_light && is_long(transpose.read) && is_long(transpose.written) && fills_card
             ? kWideSide
             : kWarp;
}

class TransposeEmitter final : public ThreadPrinter {
 public:
  TransposeEmitter(const Kernel& kernel, Buffers buffers, const Target& target)
      : ThreadPrinter(kernel, buffers),
        transpose_(*find_transpose(kernel)),
        side_(choose_side(kernel, transpose_, target)) {}

  Section emit() {
    const auto& [read, written, loads] = transpose_;
    const AxisSet others = domain_.all() & ~bit(read) & ~bit(written);
    const auto tiles = [&](int axis) { return ceil_div(domain_.extents[axis].value(), side_); };
    std::int64_t blocks = domain_.count(others) * tiles(read) * tiles(written);
    if (others == 0 && tiles(read) == tiles(written) && reads_both_ways())
      blocks = find_mirrored_tile(tiles(read));
    else
      find_tile(read, written, side_, domain_.axes_in(others));
    hoist(values_of(kernel_.stores), bit(read) | bit(written), 0);
    int bytes = 0;
    for (const ExprId id : loads) {
      out_.line("auto* const tile{} = shared_memory<{}>({});", id, value_type(kernel_[id].dtype), bytes);
      bytes += tile_bytes(kernel_[id].dtype, side_);
    }
    for_each_element("lane", "line", true, [&] {
      load_together(transpose_.loads);
      for (const ExprId id : transpose_.loads)
        out_.line("tile{}[y * {} + x] = {};", id, side_ + 1, values({id})[0]);
    });
    // The other arrays are asked for before the barrier too, so that a block waits for memory only once.
    const bool unrolled = cost_of(kernel_) <= kMostUnrolledCost;
    const Exprs early = unrolled ? straight_loads() : Exprs();
    const auto held = [&](ExprId id) { return fmt::format("held{}[k / {}]", id, kBlock / side_); };
    for (const ExprId id : early)
      out_.line("{} held{}[{}];", value_type(kernel_[id].dtype), id, side_ * side_ / kBlock);
    for_each_element("line", "lane", true, [&] {
      load_together(early);
      for (const ExprId id : early) out_.line("{} = {};", held(id), values({id})[0]);
    });
    out_.line("__syncthreads();");
    for_each_element("line", "lane", unrolled, [&] {
      for (const ExprId id : early) bind(id, held(id));
      for (const ExprId id : transpose_.loads) bind(id, fmt::format("tile{}[y * {} + x]", id, side_ + 1));
      block(fmt::format("if (top + y == j{} && start + x == j{})", transpose_.read, transpose_.written),
            [&] { store_together(kernel_.stores); });
    });
    Section section =
        finish("transpose", blocks, kBlock, fmt::format(", each with a tile of {0} by {0}", side_));
    // Left to itself, the compiler saves registers by taking the loads a few at a time.
    if (side_ == kWideSide || !early.empty()) section.resident_blocks = 2;
    section.launch.shared_bytes = bytes;
    section.can_share = section.needs_tiles = true;
    return section;
  }

 private:
  /// The first few that run along the written axis, or have one element for each line along it.
  Exprs straight_loads() const {
    Exprs loads;
    for (const Access& access : accesses_of(kernel_)) {
      const AxisSet within_tile = access.address.axes() & (bit(transpose_.read) | bit(transpose_.written));
      if (!access.is_store && loads.size() < kMostHeld &&
          (finest_axis(domain_, access.address) == transpose_.written || within_tile == bit(transpose_.read)))
        loads.push_back(access.value);
    }
    return loads;
  }

  bool reads_both_ways() const {
    return std::ranges::any_of(straight_loads(), [&](ExprId id) {
      return kernel_[id].source == kernel_[transpose_.loads[0]].source &&
             (kernel_[id].axes & bit(transpose_.written)) != 0;
    });
  }

  /// A tile and its mirror image go to neighbouring blocks, so that the cache has what both read. Each band
  /// of a square starts at the diagonal, and goes half way round. Returns the number of blocks.
  std::int64_t find_mirrored_tile(std::int64_t side_tiles) {
    const Size in_band = planned(PlannedSize::chunks, side_tiles / 2 + 1);
    const std::string tiles = number("tiles", side_tiles);
    out_.line("const idx pair = block / 2, band = {}, ahead = pair - band * {};", quotient("pair", in_band),
              size(in_band));
    out_.line("if (block % 2 == 1 && (ahead == 0 || 2 * ahead == {})) return;", tiles);
    out_.line("const idx other = band + ahead - (band + ahead < {0} ? 0 : {0});", tiles);
    out_.line("const idx top = (block % 2 == 0 ? band : other) * {0}, start = (band + other) * {0} - top;",
              side_);
    return 2 * side_tiles * in_band.value();
  }

  /// Beyond the arrays' ends, it takes their last elements again.
  void for_each_element(const char* y, const char* x, bool unrolled, const std::function<void()>& body) {
    out_.line("#pragma unroll{}", unrolled ? "" : " 1");
    block(fmt::format("for (int k = 0; k < {}; k += {})", side_, kBlock / side_), [&] {
      out_.line("const int lane = threadIdx.x % {0}, line = threadIdx.x / {0} + k, y = {1}, x = {2};", side_,
                y, x);
      for (const auto& [axis, position] :
           {std::pair(transpose_.read, "top + y"), {transpose_.written, "start + x"}})
        out_.line("const idx j{} = least<idx>({}, {} - 1);", axis, position, size(domain_.extents[axis]));
      body();
    });
  }

  Transpose transpose_;
  int side_;
};

}  // namespace

bool suits_transpose(const Kernel& kernel, const Target& target) {
  const Domain& domain = kernel.domain;
  return domain.inner == 0 && !kernel.scatter && !kernel.is_tiled &&
         domain.count(domain.all()) >= std::int64_t{target.multiprocessors} * kBlock &&
         find_transpose(kernel);
}

Section emit_transpose(const Kernel& kernel, Buffers buffers, const Target& target) {
  return TransposeEmitter(kernel, buffers, target).emit();
}

}  // namespace symx::cuda
