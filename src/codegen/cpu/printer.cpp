// Prints a kernel's expressions and stores on vectors.
#include "codegen/cpu/printer.hpp"

#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

int lane_count(const Kernel& kernel, const Target& target, std::optional<AxisSet> axes) {
  int widest = 1;
  for (const Expr& expr : kernel.exprs) {
    if (!axes || (expr.axes & *axes) != 0) widest = std::max(widest, size_bytes(expr.dtype));
  }
  for (const Store& store : kernel.all_stores())
    widest = std::max(widest, size_bytes(kernel[store.value].dtype));
  return target.vector_bytes / widest;
}

/// Whether a step along the lanes does so much for each access that testing its length costs nothing.
bool is_long(const Kernel& kernel, int lane_axis) {
  const auto accesses = std::ranges::count_if(accesses_of(kernel), [&](const Access& access) {
    const AxisSet axes = access.address.axes();
    return (axes & bit(lane_axis)) != 0 && (kernel.domain.inner == 0 || kernel.is_inner(axes));
  });
  return cost_of(kernel) >= 25 * accesses;
}

}  // namespace

VectorPrinter::VectorPrinter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target,
                             std::optional<AxisSet> vectors_along)
    : Printer(kernel, buffers),
      lanes_(lane_count(kernel, target, vectors_along)),
      mask_bits_(8 * target.vector_bytes / lanes_),
      least_interleaved_(target.least_interleaved) {}

std::string VectorPrinter::value_type(DType dtype) const {
  std::string name = element_type(dtype) + "v";
  vector_types_[name] = dtype == DType::boolean ? fmt::format("i{}", mask_bits_) : element_type(dtype);
  return name;
}

std::string VectorPrinter::uniform(const std::string& text, DType dtype) const {
  return fmt::format("splat<{}>({}{})", value_type(dtype), dtype == DType::boolean ? "-" : "", text);
}

std::optional<Size> VectorPrinter::lane_stride(const IndexExpr& address) const {
  return lane_axis_ ? address.stride(*lane_axis_) : 0;
}

std::string VectorPrinter::lane_by_lane(DType dtype, const std::string& text, const char* helper) const {
  return fmt::format("{4}<{0}>(j{1}, n, [&](idx j{1}, int lane) {{ return {2}{3}; }})", value_type(dtype),
                     *lane_axis_, dtype == DType::boolean ? "-" : "", text, helper);
}

std::string VectorPrinter::evenly_spaced(const Expr& expr, const std::string& first, const Size& stride) {
  const std::string type = value_type(expr.dtype);
  if (stride == 0) return uniform(first, expr.dtype);
  if (expr.kind == Expr::kIndex) return fmt::format("ramp<{}>({}, {})", type, first, size(stride));
  if (stride == 1) return fmt::format("load<{}>(&{}, n)", type, first);
  if (is_short(stride)) return fmt::format("load_every<{}, {}>(&{}, n)", type, stride.value(), first);
  return fmt::format("load_strided<{}>(&{}, {}, n)", type, first, size(stride));
}

/// Away from an array's edges and seams, a vector's elements are evenly spaced even under a pad or a roll.
Texts VectorPrinter::conditions_for_even_spacing(const IndexExpr& position) {
  std::vector<const IndexExpr::Atom*> assumed;
  position.local_stride(*lane_axis_, &assumed);
  return collect(assumed, [&](const IndexExpr::Atom* atom) {
    const std::string first = index(*atom->dividend);
    const std::string step = size(atom->dividend->local_stride(*lane_axis_));
    return fmt::format("{}({}, {}, n, {})",
                       atom->kind == IndexExpr::Atom::kClamp ? "all_inside" : "all_in_one_period", first,
                       step, size(atom->size));
  });
}

std::string VectorPrinter::guard(const Expr& expr) {
  const std::string position = index(expr.index);
  const std::string test = fmt::format("inside({}, {})", position, size(expr.extent));
  if (!varies_by_lane(expr.axes)) return uniform(test, expr.dtype);
  if (lane_stride(expr.index) == 1)
    return fmt::format("lanes_inside<{}>({}, {})", value_type(expr.dtype), position, size(expr.extent));
  const Texts conditions = conditions_for_even_spacing(expr.index);
  const std::string step = size(expr.index.local_stride(*lane_axis_));
  const std::string even = conditions.empty() ? "" : join(conditions, " && ") + " && ";
  const std::string lanes = fmt::format("{}, {}, n, {}", position, step, size(expr.extent));
  return fmt::format("{0}all_inside({1}) ? {2} : {0}all_outside({1}) ? {3} : {4}", even, lanes,
                     literal(Scalar(true)), literal(Scalar(false)), lane_by_lane(expr.dtype, test));
}

/// Where the lanes step one by one through a single clamp or remainder, it moves them to where that has no
/// effect, and shuffles what they load there.
std::optional<std::string> VectorPrinter::across_edge(const Expr& load) {
  const auto moves_with_lanes = [&](const IndexExpr::Term& term) {
    return varies_by_lane(IndexExpr(term).axes());
  };
  const std::vector<IndexExpr::Term>& terms = load.index.terms();
  if (load.kind != Expr::kLoad || std::ranges::count_if(terms, moves_with_lanes) != 1) return std::nullopt;
  const auto& [atom, stride] = *std::ranges::find_if(terms, moves_with_lanes);
  if (atom.kind == IndexExpr::Atom::kQuotient || lane_stride(*atom.dividend) != 1 || atom.size.moves() ||
      atom.size.value() < lanes_ || !load.operands.empty())
    return std::nullopt;
  const std::string first = index(*atom.dividend);
  const std::string extent = size(atom.size);
  return fmt::format("load_{0}<{1}>(j{2}, {3}, {4}, [&](idx j{2}, int n) INLINE {{ return {5}; }})",
                     atom.kind == IndexExpr::Atom::kClamp ? "clamped" : "wrapped", value_type(load.dtype),
                     *lane_axis_, first, extent,
                     evenly_spaced(load, element(load.source, load.index), stride));
}

Expr VectorPrinter::in_place(const Expr& expr) const {
  if (!box_ || !varies_by_lane(expr.index.axes())) return expr;
  Expr own = with_guard_decided(expr, *box_);
  own.index = straightened(own.index, *box_);
  return own;
}

std::optional<Box> VectorPrinter::find_interior() const {
  Box box = whole_box(kernel_.domain);
  box[*lane_axis_] = interior_of(kernel_)[*lane_axis_];
  const auto gains = [&](const Expr& expr) {
    if (expr.kind == Expr::kInside) return varies_by_lane(expr.axes) && with_guard_decided(expr, box) != expr;
    return !lane_stride(expr.index) && lane_stride(straightened(expr.index, box));
  };
  const bool is_wide = box[*lane_axis_].size() >= 2 * std::int64_t{lanes_};
  return is_wide && std::ranges::any_of(kernel_.exprs, gains) ? std::optional(box) : std::nullopt;
}

void VectorPrinter::within_interior(int ways, const std::function<void()>& print) {
  box_ = find_interior();
  const Span span = box_.value_or(whole_box(kernel_.domain))[*lane_axis_];
  const std::string first = number("first_inside", span.first);
  out_.line("const Interior<{}, {}> interior(from, to, {}, {});", lanes_, ways, first,
            number("end_inside", span.end));
  print();
  box_.reset();
}

/// Whether a row's last vector may start early, to be whole. In place, its first lanes then read what has
/// been overwritten, so nothing but the stores may depend on their values.
bool VectorPrinter::can_step_back() const {
  const auto minds_values = [](const Expr& expr) {
    return expr.kind == Expr::kApply ? expr.op == Op::formula : !expr.operands.empty();
  };
  const auto is_contiguous = [&](const Store& each) {
    return !each.offset && lane_stride(each.address) == 1;
  };
  return kernel_.domain.extents[*lane_axis_].value() >= lanes_ &&
         std::ranges::none_of(kernel_.exprs, minds_values) &&
         std::ranges::all_of(kernel_.stores, is_contiguous);
}

void VectorPrinter::around_interior(const std::function<void()>& body) {
  if (!can_step_back())
    return block(fmt::format("interior.around(from, to, [&](idx j{}, int n) INLINE", *lane_axis_), body,
                 "});");
  const auto on_whole_vector = [&] {
    out_.line("constexpr int n = {};", lanes_);
    out_.line("const idx j{} = first_fresh + fresh - n;", *lane_axis_);
    body();
  };
  steps_back_ = true;
  block("interior.around(from, to, [&](idx first_fresh, int fresh) INLINE", on_whole_vector, "});");
  steps_back_ = false;
}

void VectorPrinter::for_vectors(const std::string& range, int accumulators, const std::function<void()>& body,
                                const Exprs& roots) {
  const std::string lambda = fmt::format("[&](idx j{}, int n, int u) INLINE", *lane_axis_);
  const Ways ways = accumulators == 1 ? choose_ways(roots, *lane_axis_) : Ways{};
  box_ = find_interior();
  if (!box_ && ways.count == 1) {
    const std::string loop = accumulators == 1 && is_long(kernel_, *lane_axis_)
                                 ? fmt::format("for_any_steps<{}>", lanes_)
                                 : fmt::format("for_steps<{}, {}>", lanes_, accumulators);
    return block(fmt::format("{}({}, {}", loop, range, lambda), body, "});");
  }
  const Span span = box_.value_or(whole_box(kernel_.domain))[*lane_axis_];
  const std::string first = box_ ? number("first_inside", span.first) : "0";
  block(
      fmt::format("for_steps<{}, {}, {}>({}, {}, {}, {}", lanes_, accumulators, ways.count, range, first,
                  number("end_inside", span.end), lambda),
      [&] { side_by_side(ways, body); }, "},");
  box_.reset();
  block(lambda, body, "});");
}

std::string VectorPrinter::access(const Expr& anywhere, const Texts& operands) {
  const Expr expr = in_place(anywhere);
  if (expr.kind == Expr::kLiteral) return literal(expr.value);
  if (expr.kind == Expr::kInside) return guard(expr);
  if (expr.kind == Expr::kCheck) {
    const std::string extent = size(expr.extent);
    return fmt::format("checked({}, {}, {}, {})", operands[0], varies_by_lane(expr.axes) ? "n" : "1", extent,
                       fault_word(expr));
  }
  const auto text_with = [&](const char* lane) {
    return expr.kind == Expr::kIndex
               ? index(expr.index)
               : element(expr.source, expr.index, operands.empty() ? "" : operands[0] + lane);
  };
  if (!operands.empty() && varies_by_lane(kernel_[expr.operands[0]].axes))
    return lane_by_lane(expr.dtype, text_with("[lane]"), "gather");
  const std::string first = text_with("[0]");
  if (const std::optional<Size> stride = lane_stride(expr.index)) {
    const std::string vector = evenly_spaced(expr, first, *stride);
    return *stride == 1 && is_read_twice(anywhere) ? fmt::format("held({})", vector) : vector;
  }
  if (const std::optional<std::string> shuffled = across_edge(expr)) return *shuffled;
  const std::string even = join(conditions_for_even_spacing(expr.index), " && ");
  return fmt::format("{} ? {} : {}", even, evenly_spaced(expr, first, expr.index.local_stride(*lane_axis_)),
                     lane_by_lane(expr.dtype, first));
}

/// Only beside other loads from the same array, as in a stencil, are loads the bottleneck.
bool VectorPrinter::is_read_twice(const Expr& load) const {
  if (load.kind != Expr::kLoad) return false;
  const auto is_neighbour = [&](const Expr& expr) {
    return expr.kind == Expr::kLoad && expr.source == load.source;
  };
  const auto uses_it = [&](const Expr& expr) {
    return std::ranges::any_of(expr.operands, [&](ExprId operand) { return kernel_[operand] == load; });
  };
  return std::ranges::count_if(kernel_.exprs, is_neighbour) > 2 &&
         std::ranges::count_if(kernel_.exprs, uses_it) > 1;
}

/// Whether it picks between the parts of a join, alike for all lanes. A branch then spares the other's loads.
bool VectorPrinter::chooses_rows(const Expr& expr) const {
  if (expr.op != Op::where || !varies_by_lane(expr.axes) || !kernel_.loops.empty()) return false;
  const auto varies = [&](int k) { return varies_by_lane(kernel_[expr.operands[k]].axes); };
  return kernel_[expr.operands[0]].kind == Expr::kInside && !varies(0) && varies(1) && varies(2);
}

/// Compilers do not move a load into its branch by themselves.
bool VectorPrinter::is_lazy(ExprId load) const {
  const Expr& own = kernel_[load];
  const auto reads_it = [&](const Expr& user) { return contains(user.operands, load); };
  return own.operands.empty() && lane_stride(own.index) == 1 && kernel_.reductions.empty() &&
         std::ranges::none_of(
             kernel_.stores,
             [&](const Store& store) { return store.buffer == own.source || store.value == load; }) &&
         std::ranges::any_of(kernel_.exprs, reads_it) &&
         std::ranges::all_of(kernel_.exprs, [&](const Expr& user) {
           return !reads_it(user) || (user.kind == Expr::kApply && chooses_rows(user));
         });
}

void VectorPrinter::define_operation(const std::string& name, const Expr& expr, DType /*operand_dtype*/,
                                     Texts operands) {
  if (info(expr.op).per_lane) {
    // The user's code gets no element from beyond the end, on which it might trap.
    const bool stays_inside = expr.op == Op::formula && varies_by_lane(expr.axes);
    for (std::string& operand : operands)
      operand += stays_inside ? fmt::format("[lane < {} ? lane : 0]", live_lanes_) : "[lane]";
    out_.line("{} {};", value_type(expr.dtype), name);
    out_.line("for (int lane = 0; lane < {}; ++lane) {}[lane] = {};", lanes_, name, code(expr, operands, ""));
    return;
  }
  if (chooses_rows(expr))
    return define(name, expr.dtype, fmt::format("{}[0] ? {} : {}", operands[0], operands[1], operands[2]));
  // A comparison's mask is as wide as its operands, and a kernel's masks all have one width.
  const std::string text = code(expr, operands, value_type(expr.dtype));
  const bool compares = info(expr.op).typing == Typing::boolean;
  define(name, expr.dtype, compares ? fmt::format("convert<{}>({})", value_type(expr.dtype), text) : text);
}

std::string VectorPrinter::quotient(const std::string& dividend, const Size& divisor) {
  return fmt::format("quotient({}, {})", dividend, size(divisor));
}

std::string VectorPrinter::declarations() const {
  Writer lines;
  for (const auto& [name, scalar] : vector_types_)
    lines.line("using {} = Vector<{}, {}>;", name, scalar, lanes_);
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& p = parameters_[i];
    const std::string plain = p.type.substr(0, p.type.find(" __restrict"));
    lines.line("{} const {} = argument<{}>(args[{}]);", p.type, p.name, plain, i);
  }
  return lines.text();
}

void VectorPrinter::remark(const std::string& words) {
  if (remarks_.find(words) == std::string::npos) remarks_ += ", " + words;
}

EmittedKernel VectorPrinter::finish(const Launch& launch, const char* schedule) const {
  return {interleaves_ ? "extern \"C\" INTERLEAVED void " : "extern \"C\" void ",
          "(const u64* args, idx begin, idx end, char* scratch) {\n" + declarations() + out_.text() + "}\n",
          fmt::format("{}, {} lanes{}{}, {} tasks", schedule, lanes_,
                      lane_axis_ ? fmt::format(" along j{}", *lane_axis_) : "", remarks_, launch.tasks),
          with_arguments(launch)};
}

void VectorPrinter::store(const Store& store, const std::string& value, const std::string& offset) {
  const Size stride = *lane_stride(store.address);
  if (kernel_.scatter && (stride != 1 || (store.offset && varies_by_lane(kernel_[*store.offset].axes)))) {
    Texts steps;
    if (stride != 0) steps.push_back("lane * " + size(stride));
    if (store.offset) steps.push_back(offset + "[lane]");
    const std::string place = element(store.buffer, store.address, join(steps, " + "));
    return out_.line("for (int lane = 0; lane < {}; ++lane) {} = {};", lane_axis_ ? "n" : "1", place,
                     combined(place, value + "[lane]"));
  }
  const std::string first = element(store.buffer, store.address, store.offset ? offset + "[0]" : "");
  if (kernel_.scatter) {
    out_.line(
        "store(&{}, {}, n);", first,
        combined(fmt::format("load<{}>(&{}, n)", value_type(kernel_[store.value].dtype), first), value));
  } else if (stride == 0) {
    out_.line("{} = {}[0];", first, value);
  } else if (steps_back_) {
    out_.line("store_last(&{}, {}, fresh);", first, value);
  } else if (bypasses_caches_) {
    out_.line("store_uncached(&{}, {}, n, bypass_pays);", first, value);
  } else if (stride == 1) {
    out_.line("store(&{}, {}, n);", first, value);
  } else {
    out_.line("store_strided(&{}, {}, {}, n);", first, size(stride), value);
  }
}

}  // namespace symx::cpu
