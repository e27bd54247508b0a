// What the CPU's maps and reductions have in common.
#include "codegen/cpu/sweep.hpp"

#include <algorithm>

#include "core/support.hpp"

namespace symx::cpu {
namespace {

constexpr std::int64_t kShortestLaneAxis = 6;

}  // namespace

bool lanes_run_along_rows(const Kernel& kernel) {
  return order_axes(kernel, kShortestLaneAxis).inner_runs_along_memory;
}

AxisOrder loop_order(const Kernel& kernel) {
  AxisOrder order = order_axes(kernel, kShortestLaneAxis);
  order.inner_runs_along_memory &= kernel.running == Kernel::kNo;
  return order;
}

std::int64_t count_matrices(const Kernel& kernel) {
  const std::vector<int> outer = loop_order(kernel).outer;
  const AxisSet lanes = outer.empty() ? 0 : bit(outer.back());
  return std::ranges::count_if(accesses_of(kernel), [&](const Access& access) {
    return (access.address.axes() & lanes) != 0 && kernel.is_inner(access.address.axes());
  });
}

SweepPrinter::SweepPrinter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target)
    : VectorPrinter(kernel, buffers, target),
      domain_(kernel.domain),
      order_(loop_order(kernel)),
      along_rows_(order_.inner_runs_along_memory) {
  if (along_rows_ || !order_.outer.empty()) lane_axis_ = (along_rows_ ? order_.inner : order_.outer).back();
}

std::int64_t SweepPrinter::decode_piece(std::vector<int> axes, const std::string& piece,
                                        std::int64_t length) {
  const Size& extent = domain_.extents[axes.back()];
  const std::int64_t pieces = ceil_div(extent.value(), length);
  std::int64_t total = pieces;
  axes.pop_back();
  for (const int axis : axes) total *= domain_.extents[axis].value();
  std::string along = piece;
  if (!axes.empty()) {
    const std::string count = number(piece + "s_in_line", pieces);
    out_.line("const idx {0}_line = quotient({0}, {1});", piece, count);
    decode(axes, piece + "_line");
    along = fmt::format("({0} - {0}_line * {1})", piece, count);
  }
  out_.line("const idx from = {0} * {1}, to = least(from + {1}, {2});", along, length, size(extent));
  return total;
}

void SweepPrinter::decode_row() {
  launch_.tasks = domain_.count(domain_.outer());
  decode(order_.outer, "task");
}

EmittedKernel SweepPrinter::finish_sweep() {
  launch_.work = domain_.count(domain_.all() & ~kernel_.chunk_bit()) / lanes_ * cost_of(kernel_);
  // One thread keeps the updates of an element apart, and in order.
  if (kernel_.scatter && kernel_.scatter->repeats != Repeats::never) launch_.work = 0;
  return finish(launch_, schedule_name(kernel_));
}

}  // namespace symx::cpu
