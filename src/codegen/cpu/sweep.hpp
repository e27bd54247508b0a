// What the CPU's maps and reductions have in common: the axis that the lanes run along, and the tasks.
#pragma once

#include "codegen/cpu/emit.hpp"
#include "codegen/cpu/printer.hpp"
#include "codegen/kernel/analysis.hpp"

namespace symx::cpu {

AxisOrder loop_order(const Kernel& kernel);
/// Down columns: the accesses that move both with the lanes and with an inner axis. All pairs have none.
std::int64_t count_matrices(const Kernel& kernel);

/// The lanes run along an outer axis (map, and reductions down columns) or along an inner one (row, reduce).
class SweepPrinter : public VectorPrinter {
 protected:
  SweepPrinter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target);

  /// Defines the leading axes, and the range [from, to) of the last, for one piece of `length` along it.
  /// Returns the number of pieces in all.
  std::int64_t decode_piece(std::vector<int> axes, const std::string& piece, std::int64_t length);
  /// Otherwise a task is a strip of the lane axis, which is an outer one.
  bool task_is_row() const { return along_rows_ || !lane_axis_; }
  /// Defines the outer axes, where a task is one row.
  void decode_row();
  EmittedKernel finish_sweep();

  const Domain& domain_;
  AxisOrder order_;
  bool along_rows_;
  Launch launch_;
};

}  // namespace symx::cpu
