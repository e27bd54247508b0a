// The GPU's schedules. A map is one tile for each block. A row is swept by a team of threads, once for each
// pass, and the team then combines its partial results in a fixed order.
#include "codegen/cuda/emit.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "codegen/cuda/geometry.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

class Emitter final : public Printer {
 public:
  Emitter(const Kernel& kernel, std::span<const Buffer> buffers)
      : Printer(kernel, buffers),
        domain_(kernel.domain),
        geometry_(choose_geometry(kernel, buffers)),
        passes_(plan_passes(kernel, geometry_.resident ? std::optional(0) : std::nullopt)),
        narrow_(fits_32_bits()) {}

  EmittedKernel emit() {
    Launch launch{.threads_per_block = geometry_.block()};
    launch.tasks = domain_.inner == 0 ? map() : rows();
    launch.arguments = collect(parameters_, [](const Parameter& p) { return p.argument; });
    const char* index_type = narrow_ ? "i32" : "i64";
    const Texts declarations = collect(parameters_, [&](const Parameter& p) {
      return (p.type == "idx" ? index_type : p.type) + " " + p.name;
    });
    const char* name = passes_.empty() ? "map" : passes_.size() > 1 ? "row" : "reduce";
    return {fmt::format("extern \"C\" __global__ void __launch_bounds__({}) ", geometry_.block()),
            fmt::format("({}) {{\n  using idx = {};\n{}}}\n", join(declarations), index_type, out_.text()),
            fmt::format("{}, {} blocks of {} threads, each with {} by {} elements{}", name, launch.tasks,
                        geometry_.block(), geometry_.packs, geometry_.width,
                        geometry_.resident ? " kept in registers" : ""),
            launch};
  }

 private:
  /// With room to spare for a last tile that overhangs.
  bool fits_32_bits() const {
    const AxisSet axes = domain_.all() & ~(kernel_.chunk_axis ? bit(*kernel_.chunk_axis) : 0);
    auto largest = static_cast<double>(domain_.count(axes));
    for (const Expr& expr : kernel_.exprs) largest = std::max(largest, expr.index.largest_part());
    for (const Store& store : kernel_.stores) largest = std::max(largest, store.address.largest_part());
    return largest < (1 << 30);
  }

  // ---- Expressions ----

  std::string value_type(DType dtype) const override { return element_type(dtype); }
  std::string uniform(const std::string& element, DType /*dtype*/) const override { return element; }

  std::string element(BufferId id, const Index& address) {
    const std::string name = buffer(id);
    return fmt::format("{}[{}]", name, index(address));
  }

  std::string access(const Expr& expr) override {
    if (expr.kind == Expr::kIndex) return index(expr.index);
    if (!buffers_[expr.source].by_value) return element(expr.source, expr.index);
    const auto offset = static_cast<std::uint64_t>(expr.index.offset().value() * size_bytes(expr.dtype));
    return parameter(element_type(expr.dtype), fmt::format("x{}", parameters_.size()),
                     {KernelArgument::kContents, static_cast<std::uint64_t>(expr.source) | offset << 32});
  }

  void define_operation(const std::string& name, const Expr& expr, DType operand_dtype,
                        Texts operands) override {
    if (is_integer(operand_dtype) &&
        contains(std::array{Op::add, Op::subtract, Op::multiply, Op::negate}, expr.op)) {
      for (std::string& operand : operands) operand = fmt::format("wrapping({})", operand);
    }
    define(name, expr.dtype, code(expr, operands, value_type(expr.dtype)));
  }

  /// A 32-bit division by a symbol multiplies by a reciprocal that the planner works out.
  std::string quotient(const std::string& dividend, const Size& divisor) override {
    if (divisor.is_constant() || !narrow_)
      return fmt::format("quotient<idx>({}, {})", dividend, size(divisor));
    const auto value = static_cast<std::uint64_t>(divisor.value());
    const auto shift = static_cast<std::uint64_t>(std::bit_width(value - 1));
    const std::uint64_t multiplier = (((std::uint64_t{1} << shift) - value) << 32) / value + 1;
    const KernelArgument reciprocal{KernelArgument::kNumber, multiplier | shift << 32};
    return fmt::format("quotient({}, {})", dividend,
                       parameter("Reciprocal", "over_" + size(divisor), reciprocal));
  }

  // ---- Kernels ----

  /// Returns the number of blocks, as does `rows`.
  std::int64_t map() {
    const Pass pass{.stores = kernel_.stores, .roots = values_of(kernel_.stores)};
    hoist(pass.roots, domain_.all(), 0);
    if (domain_.extents.empty()) {
      store_all(pass.stores);
      return 1;
    }
    out_.line("const idx first = idx(blockIdx.x) * {} + idx(threadIdx.x) * {}, end = {};", geometry_.tile(),
              geometry_.width, size(product(domain_.extents)));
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
    find_row();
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

  /// Threads past the last row stay for the barriers, with nothing to sweep.
  void find_row() {
    const int divisor = geometry_.team_is_adjacent ? geometry_.team : geometry_.rows_in_block;
    const std::string low = fmt::format("threadIdx.x % {}", divisor);
    const std::string high = fmt::format("threadIdx.x / {}", divisor);
    out_.line("const int member = {}, row_in_block = {};", geometry_.team_is_adjacent ? low : high,
              geometry_.team_is_adjacent ? high : low);
    out_.line("const idx wanted = idx(blockIdx.x) * {} + row_in_block;", geometry_.rows_in_block);
    out_.line("const bool live = wanted < {};", size(product(domain_.extents_of(domain_.outer()))));
    out_.line("const idx row = live ? wanted : 0;");
    decode(geometry_.order.outer, "row");
    const Size length = product(domain_.extents_of(domain_.inner));
    if (!kernel_.chunk_axis) return out_.line("const idx begin = 0, end = live ? {} : 0;", size(length));
    const std::int64_t chunks = domain_.extents[*kernel_.chunk_axis].value();
    const std::string chunk = number("chunk", round_up(ceil_div(length.value(), chunks), geometry_.tile()));
    out_.line("const idx begin = j{0} * {1}, end = live ? least<idx>(begin + {1}, {2}) : 0;",
              *kernel_.chunk_axis, chunk, size(length));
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
        tile(pass, true);
        for (const int r : pass.reductions) add_tile_to_total(r);
      });
    }
    for (const int r : pass.reductions) combine_team(r, state_names(geometry_.resident ? 'a' : 't', r));
  }

  // ---- Tiles ----

  bool is_packed(BufferId id, const Index& address) const {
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
      return kernel_[id].kind != Expr::kLoad || contains(pass.restored, id) ||
             !is_packed(kernel_[id].source, kernel_[id].index);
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
      block("if (lane < n)", [&] {
        for (const int r : pass.reductions) {
          accumulate(kernel_.reductions[r], state_names('a', r), values(kernel_.reductions[r].inputs));
        }
      });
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

  void store_all(const std::vector<Store>& stores) {
    const Texts stored = values(values_of(stores));
    for (std::size_t i = 0; i < stores.size(); ++i)
      out_.line("{} = {};", element(stores[i].buffer, stores[i].address), stored[i]);
  }

  // ---- Reductions ----

  void declare_state(char letter, int r, bool wide) {
    const Texts names = state_names(letter, r);
    const std::vector<Scalar> initial = kernel_.initial_state(kernel_.reductions[r]);
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Scalar value = wide ? initial[i].cast(DType::float64) : initial[i];
      out_.line("{} {} = {};", value_type(value.dtype()), names[i], literal(value));
    }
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

  const Domain& domain_;
  Geometry geometry_;
  std::vector<Pass> passes_;
  bool narrow_;  // indices are 32 bits wide
  int combined_in_memory_ = 0;
  std::set<std::string> declared_slots_;
};

}  // namespace

EmittedKernel emit(const Kernel& kernel, std::span<const Buffer> buffers, const Target& /*target*/) {
  return Emitter(kernel, buffers).emit();
}

}  // namespace symx::cuda
