// Prints a kernel's expressions and stores on vectors.
#pragma once

#include <map>
#include <optional>

#include "codegen/kernel/printer.hpp"

namespace symx::cpu {

/// Wherever a value varies along the lane axis, the schedule has defined `n`, the number of lanes that count.
class VectorPrinter : public Printer {
 protected:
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
  void store_all(const std::vector<Store>& stores);
  void store(const Store& store, const std::string& value, const std::string& offset);
  bool varies_by_lane(AxisSet axes) const { return lane_axis_ && (axes & bit(*lane_axis_)) != 0; }
  /// Wraps what has been printed as a kernel.
  EmittedKernel finish(const Launch& launch) const;

  int lanes_;
  int mask_bits_;
  std::optional<int> lane_axis_;
  std::string live_lanes_ = "n";

 private:
  /// The types and parameters that were used.
  std::string declarations() const;
  std::string lane_by_lane(DType dtype, const std::string& text, const char* helper = "tabulate") const;
  std::string evenly_spaced(const Expr& expr, const std::string& first, const Size& stride);
  Texts conditions_for_even_spacing(const IndexExpr& position);
  std::string guard(const Expr& expr);

  mutable std::map<std::string, std::string> vector_types_;  // those used, with their elements
};

}  // namespace symx::cpu
