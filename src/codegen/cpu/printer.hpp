// Prints a kernel's expressions and stores on vectors.
#pragma once

#include <map>
#include <optional>

#include "codegen/kernel/edges.hpp"
#include "codegen/kernel/printer.hpp"

namespace symx::cpu {

/// Wherever a value varies along the lane axis, the schedule has defined `n`, the number of lanes that count.
class VectorPrinter : public Printer {
 protected:
  /// Points that are `step` apart along an axis, and what is computed at each.
  struct Ways {
    int count = 1;
    int axis = 0;
    int step = 0;
    Exprs roots{};
  };

  /// The widest value that varies along `vectors_along`, or the widest of all, fills a register.
  VectorPrinter(const Kernel& kernel, std::span<const Buffer> buffers, const Target& target,
                std::optional<AxisSet> vectors_along = {});

  std::string value_type(DType dtype) const override;
  std::string uniform(const std::string& text, DType dtype) const override;
  std::string access(const Expr& expr, const Texts& operands) override;
  void define_operation(const std::string& name, const Expr& expr, DType operand_dtype,
                        Texts operands) override;
  std::string quotient(const std::string& dividend, const Size& divisor) override;

  std::optional<Size> lane_stride(const IndexExpr& address) const;
  /// A loop along the lane axis, over `range`, which defines the axis, `n`, and `u` as one of so many
  /// accumulators. A stencil's body is printed for the interior, and again for the edges. If the body begins
  /// by computing `roots`, it may be printed in several ways.
  void for_vectors(const std::string& range, int accumulators, const std::function<void()>& body,
                   const Exprs& roots = {});
  /// Defines `interior`, the whole groups of so many vectors in [from, to) that meet no edge, and prints code
  /// for those alone.
  void within_interior(int ways, const std::function<void()>& print);
  /// A loop over the other vectors of [from, to), in a map. It defines the lane axis and `n`.
  void around_interior(const std::function<void()>& body);

  // In ways.cpp.
  Ways choose_ways(const Exprs& roots, int axis) const;
  /// Defines the roots in all the ways, and then prints the body for each.
  void side_by_side(const Ways& ways, const std::function<void()>& body);

  // In columns.cpp.
  Exprs far_strided_loads(const Exprs& roots) const;
  /// Defines those of the roots' loads that are best taken together.
  void load_columns(const Exprs& roots);
  void store_all(const std::vector<Store>& stores);

  void store(const Store& store, const std::string& value, const std::string& offset);
  bool varies_by_lane(AxisSet axes) const { return lane_axis_ && (axes & bit(*lane_axis_)) != 0; }
  /// Adds to what `explain` says of the schedule.
  void remark(const std::string& words);
  /// Wraps what has been printed as a kernel.
  EmittedKernel finish(const Launch& launch, const char* schedule) const;

  int lanes_;
  int mask_bits_;
  std::optional<int> lane_axis_;
  std::string live_lanes_ = "n";
  bool bypasses_caches_ = false;  // with its stores, which are all of whole registers

 private:
  /// The types and parameters that were used.
  std::string declarations() const;
  std::string lane_by_lane(DType dtype, const std::string& text, const char* helper = "tabulate") const;
  std::string evenly_spaced(const Expr& expr, const std::string& first, const Size& stride);
  Texts conditions_for_even_spacing(const IndexExpr& position);
  std::string guard(const Expr& expr);
  std::optional<std::string> across_edge(const Expr& load);
  /// The expression as it is in the part of the domain that is being printed.
  Expr in_place(const Expr& expr) const;
  /// The whole domain, less the ends of the lane axis, if that spares any expression its edges.
  std::optional<Box> find_interior() const;
  bool can_step_back() const;
  bool is_read_twice(const Expr& load) const;
  bool chooses_rows(const Expr& expr) const;
  bool is_lazy(ExprId load) const override;
  /// Whether loading all the elements between those wanted is quickest.
  static bool is_short(const Size& stride) { return stride == 2 || stride == 3 || stride == 4; }

  std::int64_t least_interleaved_;
  bool interleaves_ = false;
  std::string remarks_;
  std::optional<Box> box_;   // within which the lanes lie for now
  bool steps_back_ = false;  // whether, for now, only the last `fresh` lanes are stored
  int column_sets_ = 0;
  mutable std::map<std::string, std::string> vector_types_;  // those used, with their elements
};

}  // namespace symx::cpu
