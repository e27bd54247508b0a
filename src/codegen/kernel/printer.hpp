// Prints a kernel's expressions as C++ statements, for either target. A schedule writes the loops.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "codegen/kernel/kernel.hpp"
#include "codegen/kernel/writer.hpp"
#include "codegen/program.hpp"

namespace symx {

using Texts = std::vector<std::string>;

/// One kernel as text, and how to launch it.
struct EmittedKernel {
  std::string before_name;  // the name is left out, so that equal kernels have equal text
  std::string after_name;
  std::string schedule;  // in words
  Launch launch;
};

/// The names `v1`, `j1`, `b1` and `n1` are values, axes, buffers and sizes.
class Printer {
 public:
  struct Parameter {
    std::string type;
    std::string name;
    KernelArgument argument;
    bool is_written = false;  // of a buffer
  };

  Printer(const Kernel& kernel, std::span<const Buffer> buffers) : kernel_(kernel), buffers_(buffers) {}
  virtual ~Printer() = default;

 protected:
  using Names = std::map<ExprId, std::string>;

  /// "f32", "u8", "bool"
  static std::string element_type(DType dtype);
  /// Reads back as exactly this value.
  static std::string element_literal(const Scalar& value);

  // What differs between the targets.
  virtual std::string value_type(DType dtype) const = 0;
  /// One element as a value.
  virtual std::string uniform(const std::string& element, DType dtype) const = 0;
  /// Whether a load's text stands where it is used, with no name.
  virtual bool is_lazy(ExprId /*load*/) const { return false; }
  /// An expression that depends on the position: a load, an index, a guard or a check.
  virtual std::string access(const Expr& expr, const Texts& operands) = 0;
  virtual void define_operation(const std::string& name, const Expr& expr, DType operand_dtype,
                                Texts operands) = 0;
  virtual std::string quotient(const std::string& dividend, const Size& divisor) = 0;

  /// Prints a block. The values defined in it are forgotten at its end.
  void block(const std::string& opening, const std::function<void()>& body, const char* closing = "}");
  std::string new_name();
  void define(const std::string& name, DType dtype, const std::string& text);
  /// The operation's row of the table, filled in.
  std::string code(const Expr& expr, const Texts& operands, const std::string& result_type) const;
  std::string literal(const Scalar& value) const { return uniform(element_literal(value), value.dtype()); }

  /// Defines the roots and what they need, and returns their names.
  Texts values(const Exprs& roots);
  /// Defines now what the roots need that does not vary along `varying` and is ready after `passes` passes.
  void hoist(const Exprs& roots, AxisSet varying, int passes);
  void bind(ExprId id, std::string text);
  void forget(ExprId id) { names_.erase(id); }
  /// What the roots need that has no name yet, operands first.
  Exprs undefined(const Exprs& roots) const;
  /// The same as `accumulate` for the element at the current position, whose product a sum may take in.
  void accumulate_element(const Reduction& reduction, const Texts& state, bool contracts);
  /// Binds the results of a reduction.
  void bind_reduced(int reduction, const Texts& state);
  /// Prints `state = combine(state, other)`.
  void accumulate(const Reduction& reduction, const Texts& state, const Texts& other);
  /// "a2" for reduction 2, or "a2_0" and "a2_1" if its state has several parts.
  Texts state_names(char letter, int reduction, const std::string& suffix = "") const;
  /// A loop over the variable `t`. `count` is an element, and `step` prints a step, given its number. With
  /// `start_pair`, which prints what they share, it takes two at a time.
  void print_loop(const KernelLoop& loop, const std::string& t, const std::string& count,
                  const std::function<void(const std::string&)>& step,
                  const std::function<void()>& start_pair);
  /// Prints a loop, which if it is a while loop is skipped once a check has failed.
  void unless_faulted(const KernelLoop& loop, const std::function<void()>& print);
  /// Defines the axes from their position in row-major order.
  void decode(const std::vector<int>& axes, const std::string& position);

  std::string index(const IndexExpr& index);
  /// "b1[j0 + v2]"
  std::string element(BufferId id, const IndexExpr& address, const std::string& offset = "");
  /// Where a check reports to.
  std::string fault_word(const Expr& check);
  /// The operation that a scatter combines with, on two elements or values.
  std::string combined(const std::string& old, const std::string& value) const;
  /// With the arguments that the parameters so far need.
  Launch with_arguments(Launch launch) const;
  std::string size(const Size& size);
  std::string buffer(BufferId id);
  /// A parameter of the given type, one for each name.
  std::string parameter(const std::string& type, const std::string& name, KernelArgument argument);
  std::string number(const std::string& name, std::int64_t value);

  const Kernel& kernel_;
  std::span<const Buffer> buffers_;
  Writer out_;
  std::vector<Parameter> parameters_;
  Names names_;  // of the values that are defined here

 private:
  void print(const Kernel& kernel, ExprId id, Names& names);

  std::map<Size, std::string> sizes_;
  Sizes moving_;
  std::map<BufferId, std::string> buffer_names_;
  int value_count_ = 0;
};

}  // namespace symx
