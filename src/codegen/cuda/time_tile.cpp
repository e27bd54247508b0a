// Prints a time tile. Each stage first takes every cell as if it were far from the grid's edges, in patches.
// A block that has cells near an edge then takes those again, one by one.
#include "codegen/cuda/time_tile.hpp"

#include "codegen/cuda/printer.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

/// A load from a tile: at a distance from a patch's first cell, or else at a position in the grid.
struct Read {
  BufferId field;
  std::vector<std::int64_t> distance{};
  Indices position{};

  auto operator<=>(const Read&) const = default;
};

/// The stages' expressions as they are printed. Each row and each column of a patch is an axis of its own.
class Expressions {
 public:
  struct Stage {
    std::vector<std::pair<Shape, Exprs>> patch;  // the stored values of each cell
    Exprs cell;
  };

  Expressions(const Stencil& stencil, const TimeTile& tile, const std::vector<BufferId>& results)
      : stencil_(stencil) {
    for (const std::int64_t extent : stencil.period)
      kernel.domain.extents.push_back(planned(PlannedSize::extent, extent));
    for (const BufferId id : results) builder_.store(id, {}, builder_.literal(Scalar(0)));
    for (const Stencil::Stage& stage : stencil.stages) {
      const Kernel& own = stage.kernel;
      Stage& added = stages.emplace_back();
      added.cell =
          Copier(own, builder_, identity_indices(own.domain.extents), [&](Expr expr) {
            return is_read(expr) ? stand_in(expr, {expr.source, {}, position_of(expr)}) : std::move(expr);
          }).copy(values_of(own.stores));
      for (std::int64_t k = 0; k < element_count(tile.patch) && !own.domain.extents.empty(); ++k) {
        const Shape cell = tile.patch.size() == 1 ? Shape{k} : Shape{k / tile.patch[1], k % tile.patch[1]};
        added.patch.emplace_back(cell, copy_for_patch(own, cell, tile));
      }
    }
  }

  static int axis_of(const TimeTile& tile, std::size_t axis, std::int64_t k) {
    return static_cast<int>(axis == 0 ? k : tile.patch[0] + k);
  }

  Kernel kernel;
  std::vector<Stage> stages;
  std::vector<Read> reads;  // the parameter with the source kFirstRead + k stands for entry k

  static constexpr int kFirstRead = 1 << 30;

 private:
  bool is_read(const Expr& expr) const {
    return expr.kind == Expr::kLoad && stencil_.fields.contains(expr.source);
  }
  Indices position_of(const Expr& load) const {
    return stencil_.fields.at(load.source).empty() ? Indices() : *stencil_.position_of(load);
  }

  Expr stand_in(const Expr& load, Read read) {
    const auto [found, is_new] = numbers_.try_emplace(read, static_cast<int>(reads.size()));
    if (is_new) reads.push_back(std::move(read));
    return {.kind = Expr::kParameter, .dtype = load.dtype, .source = kFirstRead + found->second};
  }

  /// Loads from memory keep their clamps, since the cell may be near an edge after all.
  Exprs copy_for_patch(const Kernel& own, const Shape& cell, const TimeTile& tile) {
    Indices axes;
    for (std::size_t axis = 0; axis < cell.size(); ++axis)
      axes.push_back(IndexExpr::axis(axis_of(tile, axis, cell[axis]), own.domain.extents[axis]));
    return Copier(own, builder_, axes,
                  [&](Expr expr) {
                    if (!is_read(expr)) return with_guard_decided(std::move(expr), stencil_.interior);
                    Read read{expr.source};
                    for (const IndexExpr& position : position_of(expr)) {
                      const auto axis = static_cast<int>(read.distance.size());
                      read.distance.push_back(
                          cell[axis] + stencil_.distance(position, axis, stencil_.interior).value_or(0));
                    }
                    return stand_in(expr, std::move(read));
                  })
        .copy(values_of(own.stores));
  }

  const Stencil& stencil_;
  KernelBuilder builder_{kernel};
  std::map<Read, int> numbers_;
};

class TimeTileEmitter final : public ThreadPrinter {
 public:
  TimeTileEmitter(const Stencil& stencil, const TimeTile& tile, const Expressions& expressions,
                  Buffers buffers)
      : ThreadPrinter(expressions.kernel, buffers),
        stencil_(stencil),
        tile_(tile),
        expressions_(expressions),
        rank_(stencil.period.size()),
        halo_(stencil.halo(tile.depth)) {}

  Section emit(const std::vector<BufferId>& results) {
    place_tile();
    for (const auto& [id, shape] : stencil_.fields) declare(id, name_of(id));
    for (const BufferId id : changed_in_place(stencil_)) declare(id, name_of(id) + "_next");
    for (const BufferId id : stencil_.states)
      is_scalar(id) ? out_.line("{} = *{};", name_of(id), buffer(id))
                    : out_.line("tile.load({}, {}, {});", name_of(id), buffer(id), extents_of(id));
    out_.line("__syncthreads();");
    out_.line("#pragma unroll 1");
    block(fmt::format("for (int step = 0; step < {}; ++step)",
                      parameter("i32", "steps", {KernelArgument::kSteps})),
          [&] {
            for (std::size_t number = 0; number < stencil_.stages.size(); ++number)
              block("", [&] { take_stage(number); });
            for (const auto [from, to] : stencil_.rotation)
              out_.line("const auto {0}_old = {0};", name_of(from));
            for (const auto [from, to] : stencil_.rotation)
              out_.line("{} = {}_old;", name_of(to), name_of(from));
          });
    for (std::size_t i = 0; i < results.size(); ++i) {
      const BufferId id = stencil_.states[i];
      is_scalar(id)
          ? out_.line("if (block == 0 && threadIdx.x == 0) *{} = {};", buffer(results[i]), name_of(id))
          : out_.line("tile.store({}, {}, {});", name_of(id), buffer(results[i]), extents_of(id));
    }
    Section section =
        finish(fmt::format("time tile of {} cells and {} steps", to_string(tile_.extents), tile_.depth),
               tile_.blocks(stencil_, halo_), kBlock);
    section.launch.shared_bytes = shared_bytes_;
    section.resident_blocks = tile_.resident;
    section.needs_tiles = true;
    return section;
  }

 private:
  bool is_scalar(BufferId id) const { return stencil_.fields.at(id).empty(); }
  std::string name_of(BufferId id) const {
    return fmt::format("field{}", std::distance(stencil_.fields.begin(), stencil_.fields.find(id)));
  }
  const char* side(std::size_t axis) const { return axis + 1 == rank_ ? "columns" : "rows"; }

  /// A line is a grid with one row.
  std::string on_grid(Texts texts, const char* for_one_row) const {
    if (rank_ == 1) texts.insert(texts.begin(), for_one_row);
    return join(texts);
  }
  std::string extents_of(BufferId id) {
    Texts texts;
    for (const std::int64_t extent : stencil_.fields.at(id))
      texts.push_back(number(fmt::format("{}_{}", name_of(id), side(texts.size())), extent));
    return on_grid(texts, "1");
  }

  void place_tile() {
    const Size across =
        planned(PlannedSize::chunks, ceil_div(stencil_.period[rank_ - 1], tile_.kept(halo_, rank_ - 1)));
    if (rank_ == 2) out_.line("const idx band = {};", quotient("block", across));
    Texts sides;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      const auto own = [&](const char* what, std::int64_t value) {
        return number(fmt::format("{}_{}", side(axis), what), value);
      };
      const std::string place = rank_ == 1 ? "block" : axis == 0 ? "band" : "block - band * " + size(across);
      sides.push_back(fmt::format(
          "{{{}}}",
          join(Texts{place, own("period", stencil_.period[axis]), own("halo", halo_[axis].before),
                     own("kept", tile_.kept(halo_, axis)), own("first_inside", stencil_.interior[axis].first),
                     own("inside", stencil_.interior[axis].size())})));
    }
    out_.line("const TimeTile<idx, {}, {}, {}> tile{{{}}};", rank_ == 1 ? kBlock : kWarp,
              rank_ == 1 ? 1 : tile_.patch[0], tile_.patch[rank_ - 1], on_grid(sides, "{0, 1, 0, 1, 0, 1}"));
  }

  void declare(BufferId id, const std::string& name) {
    const DType dtype = buffers_[id].dtype == DType::boolean ? DType::uint8 : buffers_[id].dtype;
    if (is_scalar(id)) return out_.line("{} {}{{}};", element_type(dtype), name);
    out_.line("{0}* {1} = shared_memory<{0}>({2});", element_type(dtype), name,
              shared_bytes_ + tile_.spare_cells * size_bytes(dtype));
    shared_bytes_ += static_cast<int>(tile_.cells() + 2 * tile_.spare_cells) * size_bytes(dtype);
  }

  void take_stage(std::size_t number) {
    const Stencil::Stage& stage = stencil_.stages[number];
    const Expressions::Stage& own = expressions_.stages[number];
    const std::vector<Store>& stores = stage.kernel.stores;
    if (own.patch.empty()) {
      const Texts results = compute(own.cell);
      for (std::size_t i = 0; i < stores.size(); ++i)
        out_.line("{} = {};", name_of(stores[i].buffer), results[i]);
      return;
    }
    const Texts targets = collect(stores, [&](const Store& store) {
      return name_of(store.buffer) + (stage.reach.contains(store.buffer) ? "_next" : "");
    });
    block("", [&] { take_patch(own, stage.kernel.domain, targets); });
    block(
        "tile.near_edges([&](int row, int column)",
        [&] {
          for (std::size_t axis = 0; axis < rank_; ++axis)
            define_axis(axis, static_cast<int>(axis), axis + 1 == rank_ ? "column" : "row",
                        stage.kernel.domain);
          const Texts results = compute(own.cell);
          for (std::size_t i = 0; i < targets.size(); ++i)
            out_.line("{}[tile.place(row, column)] = {};", targets[i], results[i]);
        },
        "});");
    out_.line("__syncthreads();");
    for (const Store& store : stores) {
      if (stage.reach.contains(store.buffer)) out_.line("swap({0}, {0}_next);", name_of(store.buffer));
    }
  }

  void take_patch(const Expressions::Stage& stage, const Domain& domain, const Texts& targets) {
    Exprs roots;
    AxisSet used = 0;
    for (const auto& [cell, stored] : stage.patch) roots = concatenated(std::move(roots), stored);
    for (const ExprId id : roots) used |= kernel_[id].axes;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      for (std::int64_t k = 0; k < tile_.patch[axis]; ++k) {
        const int number = Expressions::axis_of(tile_, axis, k);
        if ((used & bit(number)) != 0)
          define_axis(axis, number,
                      fmt::format("tile.first_{}() + {}", axis + 1 == rank_ ? "column" : "row", k), domain);
      }
    }
    compute(roots);
    for (const auto& [cell, stored] : stage.patch) {
      for (std::size_t i = 0; i < targets.size(); ++i)
        out_.line("{} = {};", in_patch(targets[i], cell), values({stored[i]})[0]);
    }
  }

  void define_axis(std::size_t axis, int number, const std::string& cell, const Domain& domain) {
    out_.line("const idx j{} = tile.{}.position({}, {});", number, side(axis), cell,
              size(domain.extents[axis]));
  }

  template <class R>
  std::string in_patch(const std::string& field, const R& distance) const {
    return fmt::format("tile.in_patch({}, {})", field,
                       on_grid(collect(distance, [](std::int64_t k) { return std::to_string(k); }), "0"));
  }

  Texts compute(const Exprs& roots) {
    for (const ExprId id : undefined(roots)) {
      const Expr& expr = kernel_[id];
      if (expr.kind != Expr::kParameter || expr.source < Expressions::kFirstRead) continue;
      const std::string name = fmt::format("read{}", expr.source - Expressions::kFirstRead);
      define(name, expr.dtype, text_of(expressions_.reads[expr.source - Expressions::kFirstRead]));
      bind(id, name);
    }
    return values(roots);
  }

  std::string text_of(const Read& read) {
    if (is_scalar(read.field)) return name_of(read.field);
    if (read.position.empty()) return in_patch(name_of(read.field), read.distance);
    Texts cells;
    for (std::size_t axis = 0; axis < rank_; ++axis)
      cells.push_back(fmt::format("{} + tile.{}.distance(j{}, {})", axis + 1 == rank_ ? "column" : "row",
                                  side(axis), axis, index(read.position[axis])));
    return fmt::format("{}[tile.place({})]", name_of(read.field), on_grid(cells, "0"));
  }

  const Stencil& stencil_;
  const TimeTile& tile_;
  const Expressions& expressions_;
  std::size_t rank_;
  Margins halo_;
  int shared_bytes_ = 0;
};

}  // namespace

Section emit_time_tile(const Stencil& stencil, const TimeTile& tile, const std::vector<BufferId>& results,
                       Buffers buffers) {
  const Expressions expressions(stencil, tile, results);
  return TimeTileEmitter(stencil, tile, expressions, buffers).emit(results);
}

}  // namespace symx::cuda
