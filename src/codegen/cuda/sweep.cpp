// The GPU's map and row schedules. A map is one tile for each block. A row is swept by a team of threads,
// once for each pass, and the team then combines its partial results in a fixed order.
#include <algorithm>
#include <set>

#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

class Emitter final : public ThreadPrinter {
 public:
  Emitter(const Kernel& kernel, Buffers buffers, const Target& target)
      : ThreadPrinter(kernel, buffers),
        contracts_(target.contracts),
        geometry_(choose_geometry(kernel, target, buffers)),
        passes_(plan_passes(kernel, geometry_.resident ? std::optional(0) : std::nullopt)) {}

  Section emit() {
    const std::int64_t blocks = domain_.inner == 0 ? map() : rows();
    Section section = finish(
        schedule_name(kernel_), blocks, geometry_.block(),
        kernel_.is_tiled ? ", each with a tile in registers"
                         : fmt::format(", each with {} by {} elements{}", geometry_.packs, geometry_.width,
                                       geometry_.resident ? " kept in registers" : ""));
    section.launch.work = domain_.count(domain_.all()) * cost_of(kernel_);
    section.declared_bytes = declared_bytes_;
    // Left to itself, the compiler saves registers by taking a patch's loads a few at a time.
    if (kernel_.is_tiled && (domain_.inner == 0 || !has_rows())) section.resident_blocks = 2;
    section.can_share = geometry_.block() <= kBlock;
    return section;
  }

 private:
  // ---- Kernels ----

  /// Returns the number of blocks, as does `rows`.
  std::int64_t map() {
    const Pass pass{.stores = kernel_.stores, .roots = values_of(kernel_.stores)};
    hoist(pass.roots, domain_.all(), 0);
    if (domain_.extents.empty()) {
      store_all(pass.stores);
      return 1;
    }
    out_.line("const idx first = block * {} + idx(threadIdx.x) * {}, end = {};", geometry_.tile(),
              geometry_.width, size(product(domain_.extents)));
    if (kernel_.is_tiled)
      block("if (first < end)", [&] { point(pass, "first"); });
    else
      geometry_.ragged ? whole_or_singly(pass) : tile(pass, true);
    return ceil_div(domain_.count(domain_.all()), geometry_.tile());
  }

  /// Only the last threads meet the end. Sparing the others its guards gains 5% on a map bound by arithmetic.
  void whole_or_singly(const Pass& pass) {
    const int width = geometry_.width;
    const int spacing = geometry_.team * width;
    block(fmt::format("if (first + {} <= end)", (geometry_.packs - 1) * spacing + width),
          [&] { tile(pass, false); });
    block("else", [&] {
      out_.line("#pragma unroll 1");
      block(fmt::format("for (int k = 0; k < {}; ++k)", geometry_.packs * width), [&] {
        out_.line("const idx position = first + k / {0} * {1} + k % {0};", width, spacing);
        out_.line("if (position >= end) break;");
        decode(geometry_.swept, "position");
        store_all(pass.stores);
      });
    });
  }

  std::int64_t rows() {
    find_row(geometry_);
    Exprs roots = values_of(kernel_.stores);
    for (const Pass& pass : passes_) {
      roots.insert(roots.end(), pass.roots.begin(), pass.roots.end());
      for (const ExprId id : pass.kept) {
        out_.line("{} kept{}[{}][{}];", value_type(kernel_[id].dtype), id, geometry_.packs, geometry_.width);
      }
    }
    for (int number = 0; number < std::ssize(passes_); ++number) {
      hoist(roots, domain_.inner, number);
      sweep(passes_[number]);
    }
    if (const std::vector<Store> stores = row_stores(kernel_); !stores.empty()) {
      // The whole team has read the row's own element, which this may overwrite.
      if (geometry_.team > 1) out_.line("__syncthreads();");
      block("if (live && member == 0)", [&] { store_all(stores); });
    }
    return ceil_div(domain_.count(domain_.outer()), geometry_.rows_in_block);
  }

  /// Each tile is reduced on its own, then added to the totals.
  void sweep(const Pass& pass) {
    const std::string first = fmt::format("first = begin + member * {}", geometry_.width);
    if (geometry_.resident) {
      for (const int r : pass.reductions) declare_state('a', r, false);
      block("", [&] {
        out_.line("const idx {};", first);
        tile(pass, true);
      });
    } else {
      for (const int r : pass.reductions)
        declare_state('t', r, sums_in_blocks(kernel_, kernel_.reductions[r]));
      block(fmt::format("for (idx {}; first < end; first += {})", first, geometry_.tile()), [&] {
        for (const int r : pass.reductions) declare_state('a', r, false);
        kernel_.is_tiled ? points_in_turn(pass) : tile(pass, true);
        for (const int r : pass.reductions) add_tile_to_total(r);
      });
    }
    for (const int r : pass.reductions) combine_team(r, state_names(geometry_.resident ? 'a' : 't', r));
  }

  // ---- Points that are tiles themselves ----

  bool has_rows() const { return domain_.outer() != kernel_.chunk_bit(); }

  void points_in_turn(const Pass& pass) {
    constexpr std::int64_t kMostUnrolledCost = 400;
    out_.line("const idx last = least<idx>(first + {}, end);", geometry_.tile());
    out_.line("#pragma unroll {}", has_rows() && cost_of(kernel_) <= kMostUnrolledCost ? 2 : 1);
    block(fmt::format("for (idx position = first; position < last; position += {})", geometry_.team),
          [&] { point(pass, "position"); });
  }

  void point(const Pass& pass, const char* position) {
    decode(geometry_.swept, position);
    load_together(pass.roots);
    if (domain_.inner == 0) values(operands_to_gather(kernel_, pass.roots));
    accumulate_all(pass);
    store_together(pass.stores);
  }

  // ---- Tiles ----

  bool is_packed(BufferId id, const IndexExpr& address) const {
    const int axis = geometry_.swept.back();
    if (geometry_.width > 1) return is_packable(address, buffers_[id], axis, geometry_.width);
    return (address.axes() & (domain_.inner != 0 ? domain_.inner : domain_.all())) != 0;
  }

  std::string pack_type(DType dtype) const {
    return fmt::format("Pack<{}, {}>", element_type(dtype), geometry_.width);
  }

  /// Runs the body for each of the thread's packs, with the axes at the pack's first element.
  void for_each_pack(bool guarded, const std::function<void()>& body) {
    out_.line("#pragma unroll");
    block(fmt::format("for (int k = 0; k < {}; ++k)", geometry_.packs), [&] {
      out_.line("const idx position = first + k * {};", geometry_.team * geometry_.width);
      block(guarded ? "if (position < end)" : "", [&] {
        out_.line("const int n = {};", guarded && geometry_.ragged
                                           ? fmt::format("least<idx>(end - position, {})", geometry_.width)
                                           : std::to_string(geometry_.width));
        decode(geometry_.swept, "position");
        body();
      });
    });
  }

  /// All loads are issued before the first use, so that they are in flight together.
  void tile(const Pass& pass, bool guarded) {
    Exprs loads = needed_by(kernel_, pass.roots, pass.restored);
    std::erase_if(loads, [&](ExprId id) {
      return kernel_[id].kind != Expr::kLoad || !kernel_[id].operands.empty() ||
             contains(pass.restored, id) || !is_packed(kernel_[id].source, kernel_[id].index);
    });
    for (const ExprId id : loads)
      out_.line("{} in{}[{}];", pack_type(kernel_[id].dtype), id, geometry_.packs);
    if (!loads.empty()) {
      for_each_pack(guarded, [&] {
        for (const ExprId id : loads)
          out_.line("in{}[k].load(&{}, n);", id, element(kernel_[id].source, kernel_[id].index));
      });
    }
    for_each_pack(guarded, [&] { compute_pack(pass, loads); });
  }

  void compute_pack(const Pass& pass, const Exprs& loads) {
    const int axis = geometry_.swept.back();
    for (std::size_t i = 0; i < pass.stores.size(); ++i)
      out_.line("{} out{};", pack_type(kernel_[pass.stores[i].value].dtype), i);
    out_.line("const idx pack = j{};", axis);
    out_.line("#pragma unroll");
    block(fmt::format("for (int lane = 0; lane < {}; ++lane)", geometry_.width), [&] {
      out_.line("const idx j{} = pack + (lane < n ? lane : 0);", axis);
      for (const ExprId id : loads) bind(id, fmt::format("in{}[k][lane]", id));
      for (const ExprId id : pass.restored) bind(id, fmt::format("kept{}[k][lane]", id));
      values(pass.roots);
      for (const ExprId id : pass.kept) out_.line("kept{}[k][lane] = {};", id, values({id})[0]);
      for (std::size_t i = 0; i < pass.stores.size(); ++i)
        out_.line("out{}[lane] = {};", i, values({pass.stores[i].value})[0]);
      if (pass.reductions.empty()) return;
      block("if (lane < n)", [&] { accumulate_all(pass); });
    });
    for (std::size_t i = 0; i < pass.stores.size(); ++i) {
      const Store& store = pass.stores[i];
      const std::string place = element(store.buffer, store.address);
      if (is_packed(store.buffer, store.address)) {
        out_.line("out{}.store(&{}, n);", i, place);
      } else {
        out_.line("out{}.store_strided(&{}, {}, n);", i, place, size(*store.address.stride(axis)));
      }
    }
  }

  // ---- Reductions ----

  void accumulate_all(const Pass& pass) {
    for (const int r : pass.reductions)
      accumulate_element(kernel_.reductions[r], state_names('a', r), contracts_);
  }

  void add_tile_to_total(int r) {
    const Texts total = state_names('t', r);
    const Texts part = state_names('a', r);
    if (!sums_in_blocks(kernel_, kernel_.reductions[r]))
      return accumulate(kernel_.reductions[r], total, part);
    for (std::size_t i = 0; i < total.size(); ++i) out_.line("{} += {};", total[i], part[i]);
  }

  /// Shuffles within a warp, then shared memory between warps. Every member ends with the same bits.
  void combine_team(int r, const Texts& own) {
    const Reduction& reduction = kernel_.reductions[r];
    const Texts result = state_names('r', r);
    const auto type = [&](std::size_t part) { return value_type(kernel_[reduction.inputs[part]].dtype); };
    for (std::size_t i = 0; i < result.size(); ++i) out_.line("{} {} = {};", type(i), result[i], own[i]);
    bind_reduced(r, result);

    const int spacing = geometry_.team_is_adjacent ? 1 : geometry_.rows_in_block;
    const int in_warp = std::clamp(32 / spacing, 1, geometry_.team);
    if (in_warp > 1) {
      const Texts other = state_names('o', r);
      out_.line("#pragma unroll");
      block(fmt::format("for (int distance = {}; distance >= {}; distance /= 2)", in_warp * spacing / 2,
                        spacing),
            [&] {
              for (std::size_t i = 0; i < result.size(); ++i)
                out_.line("const {} {} = exchange({}, distance);", type(i), other[i], result[i]);
              accumulate(reduction, result, other);
            });
    }
    const int warps = geometry_.team / in_warp;
    if (warps == 1) {
      if (in_warp == 1) return;
      for (const std::string& name : result)
        out_.line("{0} = from_first({0}, {1});", name, (in_warp - 1) * spacing);
      return;
    }
    // Reductions take turns at two sets of slots. The barrier of one then protects the reads of the last.
    const int turn = combined_in_memory_++ % 2;
    Texts slots;
    for (std::size_t i = 0; i < result.size(); ++i) {
      const std::string& name = slots.emplace_back(fmt::format("slots{}_{}_{}", turn, i, type(i)));
      if (declared_slots_.insert(name).second) {
        out_.line("__shared__ {} {}[{}][{}];", type(i), name, warps, geometry_.rows_in_block);
        declared_bytes_ += warps * geometry_.rows_in_block * size_bytes(kernel_[reduction.inputs[i]].dtype);
      }
      out_.line("if (member % {0} == 0) {1}[member / {0}][row_in_block] = {2};", in_warp, name, result[i]);
    }
    out_.line("__syncthreads();");
    for (std::size_t i = 0; i < result.size(); ++i)
      out_.line("{} = {}[0][row_in_block];", result[i], slots[i]);
    out_.line("#pragma unroll 8");
    block(fmt::format("for (int warp = 1; warp < {}; ++warp)", warps), [&] {
      accumulate(reduction, result, collect(slots, [](auto& name) { return name + "[warp][row_in_block]"; }));
    });
  }

  bool contracts_;
  Geometry geometry_;
  std::vector<Pass> passes_;
  int combined_in_memory_ = 0;
  int declared_bytes_ = 0;
  std::set<std::string> declared_slots_;
};

}  // namespace

Section emit_sweep(const Kernel& kernel, Buffers buffers, const Target& target) {
  return Emitter(kernel, buffers, target).emit();
}

}  // namespace symx::cuda
