// The kernel IR: pure expressions over a domain, reductions over its inner axes, and stores.
//
// It has no loops. An expression records the axes that it varies along and the pass that it waits for, and a
// schedule derives the loops from that. Every value is real: a complex number is two expressions.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codegen/fusion/group.hpp"

namespace symx {

using ExprId = int;
using Exprs = std::vector<ExprId>;
using BufferId = int;

struct Expr {
  enum Kind : std::uint8_t {
    kLiteral,    // `value`
    kParameter,  // `value`, passed at the launch; `source` tells parameters apart
    kIndex,      // `index`, as a number
    kLoad,       // element `index` of buffer `source`
    kApply,      // `op` of `operands`
    kReduced,    // entry `part` of the final state of reduction `source`
  };
  Kind kind;
  DType dtype;
  Op op = Op::add;
  Exprs operands{};
  int source = 0;
  int part = 0;
  Scalar value{};
  Index index{};

  AxisSet axes = 0;
  int pass = 0;  // how many passes over the inner axes must finish first

  auto operator<=>(const Expr&) const = default;
};

/// The state is a value of one or two parts, then its position if the reducer finds one.
struct Reduction {
  Reducer reducer;
  Exprs inputs;  // the state of one element
  auto operator<=>(const Reduction&) const = default;
};

struct Store {
  BufferId buffer;
  Index address;
  ExprId value;
};

struct Kernel {
  Domain domain;
  std::vector<Expr> exprs;  // operands first
  std::vector<Reduction> reductions;
  std::vector<Store> stores;
  /// An outer axis along which each row covers one chunk of the inner axes rather than all of them.
  std::optional<int> chunk_axis;

  const Expr& operator[](ExprId id) const { return exprs[id]; }
  bool is_inner(AxisSet axes) const { return (axes & domain.inner) != 0; }
  /// The pass in which a reduction accumulates, counted from 0.
  int pass_of(const Reduction& reduction) const;
  std::vector<Scalar> initial_state(const Reduction& reduction) const;
};

/// Adds expressions to a kernel. Equal ones are added once.
class KernelBuilder {
 public:
  explicit KernelBuilder(Kernel& kernel) : kernel_(kernel) {}

  ExprId add(Expr expr);
  ExprId literal(const Scalar& value) {
    return add({.kind = Expr::kLiteral, .dtype = value.dtype(), .value = value});
  }
  ExprId index(const Index& index) {
    return add({.kind = Expr::kIndex, .dtype = DType::int64, .index = index});
  }
  ExprId apply(Op op, const Exprs& operands);
  ExprId cast(ExprId operand, DType dtype);
  ExprId load(BufferId buffer, const Index& address, DType dtype);
  void store(BufferId buffer, const Index& address, ExprId value);

  // These take values of one part, or of two if complex.
  Exprs sum(const Exprs& a, const Exprs& b);
  Exprs product(const Exprs& a, const Exprs& b);
  Exprs select(ExprId condition, const Exprs& if_true, const Exprs& if_false);

  /// The final state of a loop over the inner axes.
  Exprs reduce(const Reduction& reduction);
  /// The state of two runs of elements together. Their order does not matter.
  Exprs combine(Reducer reducer, const Exprs& a, const Exprs& b);

 private:
  DType dtype(ExprId id) const { return kernel_[id].dtype; }
  ExprId saturate(ExprId operand, DType dtype);
  ExprId is_nan(const Exprs& value);
  ExprId is_less(const Exprs& a, const Exprs& b);

  Kernel& kernel_;
  std::map<Expr, ExprId> known_exprs_;
  std::map<Reduction, int> known_reductions_;
};

/// The number of parts of a value.
inline int parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }

/// `buffers[node]` is the memory of each node that is loaded or stored.
Kernel lower(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers);

void verify(const Kernel& kernel);
std::string dump(const Kernel& kernel);

}  // namespace symx
