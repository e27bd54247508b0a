// Prints a kernel's expressions for one GPU thread.
#include "codegen/cuda/printer.hpp"

#include <algorithm>
#include <bit>

#include "core/support.hpp"

namespace symx::cuda {
namespace {

/// With room to spare for a last tile that overhangs.
bool fits_32_bits(const Kernel& kernel) {
  const AxisSet axes = kernel.domain.all() & ~kernel.chunk_bit();
  auto largest = static_cast<double>(kernel.domain.count(axes));
  for (const Expr& expr : kernel.exprs)
    largest = std::max({largest, expr.index.largest_part(), expr.extent.magnitude_bound()});
  for (const Store& store : kernel.all_stores()) largest = std::max(largest, store.address.largest_part());
  return largest < (1 << 30);
}

}  // namespace

ThreadPrinter::ThreadPrinter(const Kernel& kernel, std::span<const Buffer> buffers)
    : Printer(kernel, buffers), domain_(kernel.domain), narrow_(fits_32_bits(kernel)) {
  for (const auto& [id, value] : kernel.gates) {
    const Expr flag{.kind = Expr::kLoad, .dtype = buffers[id].dtype, .source = id};
    out_.line("if ({}{}) return;", value ? "!" : "", ThreadPrinter::access(flag, {}));
  }
}

std::string ThreadPrinter::access(const Expr& expr, const Texts& operands) {
  if (expr.kind == Expr::kIndex) return index(expr.index);
  if (expr.kind != Expr::kLoad) {
    const std::string extent = size(expr.extent);
    return expr.kind == Expr::kInside
               ? fmt::format("inside<idx>({}, {})", index(expr.index), extent)
               : fmt::format("checked({}, {}, {})", operands[0], extent,
                             has_idle_rows_ && expr.can_fault() ? "live ? " + fault_word(expr) + " : nullptr"
                                                                : fault_word(expr));
  }
  if (!buffers_[expr.source].by_value)
    return element(expr.source, expr.index, operands.empty() ? "" : operands[0]);
  const auto offset = static_cast<std::uint64_t>(expr.index.offset().value() * size_bytes(expr.dtype));
  return parameter(element_type(expr.dtype), fmt::format("x{}", parameters_.size()),
                   {KernelArgument::kContents, static_cast<std::uint64_t>(expr.source) | offset << 32});
}

void ThreadPrinter::define_operation(const std::string& name, const Expr& expr, DType operand_dtype,
                                     Texts operands) {
  if (is_integer(operand_dtype) &&
      contains(std::array{Op::add, Op::subtract, Op::multiply, Op::negate}, expr.op)) {
    for (std::string& operand : operands) operand = fmt::format("wrapping({})", operand);
  }
  if (is_integer(operand_dtype) &&
      contains(std::array{Op::minimum, Op::maximum, Op::fmin, Op::fmax, Op::where}, expr.op)) {
    std::replace(operands.begin(), operands.end(), element_literal({0, operand_dtype}),
                 fmt::format("hidden_zero<{}>()", element_type(operand_dtype)));
  }
  if (expr.op == Op::sin || expr.op == Op::cos)
    return define(name, expr.dtype, fmt::format("sine<{}>({})", expr.op == Op::cos, operands[0]));
  define(name, expr.dtype, code(expr, operands, value_type(expr.dtype)));
}

/// A 32-bit division by a symbol multiplies by a reciprocal that the planner works out.
std::string ThreadPrinter::quotient(const std::string& dividend, const Size& divisor) {
  if (divisor.is_constant() || !narrow_) return fmt::format("quotient<idx>({}, {})", dividend, size(divisor));
  const auto value = static_cast<std::uint64_t>(divisor.value());
  const auto shift = static_cast<std::uint64_t>(std::bit_width(value - 1));
  const std::uint64_t multiplier = (((std::uint64_t{1} << shift) - value) << 32) / value + 1;
  const KernelArgument reciprocal{KernelArgument::kNumber, multiplier | shift << 32};
  return fmt::format("quotient({}, {})", dividend,
                     parameter("Reciprocal", "over_" + size(divisor), reciprocal));
}

void ThreadPrinter::find_row(const Geometry& geometry) {
  const int divisor = geometry.team_is_adjacent ? geometry.team : geometry.rows_in_block;
  const std::string low = fmt::format("threadIdx.x % {}", divisor);
  const std::string high = fmt::format("threadIdx.x / {}", divisor);
  out_.line("const int member = {}, row_in_block = {};", geometry.team_is_adjacent ? low : high,
            geometry.team_is_adjacent ? high : low);
  out_.line("const idx wanted = block * {} + row_in_block;", geometry.rows_in_block);
  out_.line("const bool live = wanted < {};", size(product(domain_.extents_of(domain_.outer()))));
  has_idle_rows_ = true;
  out_.line("const idx row = live ? wanted : 0;");
  decode(geometry.order.outer, "row");
  const Size length = product(domain_.extents_of(domain_.inner));
  if (!kernel_.chunk_axis) return out_.line("const idx begin = 0, end = live ? {} : 0;", size(length));
  const std::int64_t chunks = domain_.extents[*kernel_.chunk_axis].value();
  // The stages of a running total may be dealt to threads differently, but must cut the row at the same
  // places.
  const std::int64_t share = ceil_div(length.value(), chunks);
  const int unit = kernel_.is_tiled                 ? geometry.team
                   : kernel_.running == Kernel::kNo ? geometry.tile()
                   : share >= 256                   ? 32
                                                    : 1;
  const std::string chunk = number("chunk", round_up(share, unit));
  out_.line("const idx begin = j{0} * {1}, end = live ? least<idx>(begin + {1}, {2}) : 0;",
            *kernel_.chunk_axis, chunk, size(length));
}

void ThreadPrinter::declare_state(char letter, int reduction, bool wide) {
  const Texts names = state_names(letter, reduction);
  const std::vector<Scalar> initial = kernel_.initial_state(kernel_.reductions[reduction]);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Scalar value = wide ? initial[i].cast(DType::float64) : initial[i];
    out_.line("{} {} = {};", value_type(value.dtype()), names[i], literal(value));
  }
}

void ThreadPrinter::store_all(const std::vector<Store>& stores) {
  const Texts stored = values(values_of(stores));
  for (std::size_t i = 0; i < stores.size(); ++i)
    out_.line(
        "{} = {};",
        element(stores[i].buffer, stores[i].address, stores[i].offset ? values({*stores[i].offset})[0] : ""),
        stored[i]);
}

void ThreadPrinter::find_tile(int rows, int columns, int side, const std::vector<int>& others) {
  const auto tiles = [&](int axis) {
    return planned(PlannedSize::chunks, ceil_div(domain_.extents[axis].value(), side), 1 + axis);
  };
  const std::string band = quotient("block", tiles(columns));
  out_.line("const idx band = {}, start = (block - band * {}) * {};", band, size(tiles(columns)), side);
  if (others.empty()) return out_.line("const idx top = band * {};", side);
  const std::string entry = quotient("band", tiles(rows));
  out_.line("const idx entry = {}, top = (band - entry * {}) * {};", entry, size(tiles(rows)), side);
  decode(others, "entry");
}

Section ThreadPrinter::finish(const std::string& schedule, std::int64_t blocks, int threads,
                              const std::string& details) const {
  return {parameters_, narrow_ ? "i32" : "i64", out_.text(),
          fmt::format("{}, {} blocks of {} threads{}", schedule, blocks, threads, details),
          with_arguments({.tasks = blocks, .threads_per_block = threads})};
}

}  // namespace symx::cuda
