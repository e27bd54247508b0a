// Prints a kernel's expressions for one GPU thread, and what all the GPU's schedules have in common.
#pragma once

#include "codegen/cuda/geometry.hpp"
#include "codegen/cuda/section.hpp"

namespace symx::cuda {

class ThreadPrinter : public Printer {
 protected:
  ThreadPrinter(const Kernel& kernel, std::span<const Buffer> buffers);

  std::string value_type(DType dtype) const override { return element_type(dtype); }
  std::string uniform(const std::string& text, DType /*dtype*/) const override { return text; }
  std::string access(const Expr& expr, const Texts& operands) override;
  void define_operation(const std::string& name, const Expr& expr, DType operand_dtype,
                        Texts operands) override;
  std::string quotient(const std::string& dividend, const Size& divisor) override;

  /// Defines the outer axes, the thread's place `member` in its team, and the team's range [begin, end) of
  /// the inner axes. Threads past the last row are not `live`, and stay for the barriers with nothing to
  /// sweep.
  void find_row(const Geometry& geometry);
  void declare_state(char letter, int reduction, bool wide);
  void store_all(const std::vector<Store>& stores);
  /// Defines `top` and `start`, where the block's square tile begins along two axes, and the other axes.
  void find_tile(int rows, int columns, int side, const std::vector<int>& others);
  // These two are in accesses.cpp.
  /// Loads now, in words, those of the elements that the roots need which lie side by side.
  void load_together(const Exprs& roots);
  /// The same as store_all, with both the loads and the stores in words.
  void store_together(const std::vector<Store>& stores);
  /// Takes what has been printed.
  Section finish(const std::string& schedule, std::int64_t blocks, int threads,
                 const std::string& details = "") const;

  const Domain& domain_;

 private:
  int word_count_ = 0;
  bool has_idle_rows_ = false;  // whose reductions are empty, so that their checks must not report
  bool narrow_;                 // indices are 32 bits wide
};

}  // namespace symx::cuda
