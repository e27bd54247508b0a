// The kernel IR: pure expressions over a domain, reductions over its inner axes, and stores.
//
// An expression records the axes that it varies along and the pass that it waits for, and a schedule derives
// the loops over the domain from that. Only a lane loop's kernel lists loops, which each point of its domain
// runs by itself. Every value is real: a complex number is two expressions.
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
    kInside,     // whether `index` lies in [0, `extent`)
    kLoad,       // element `index` of buffer `source`, or as far beyond it as an operand says
    kCheck,      // the operand as a position below `extent`; a bad one is left in element `part` of buffer
                 // `source`, if any
    kApply,      // `op` of `operands`; for a formula, `source` is its number
    kReduced,    // entry `part` of the state of reduction `source`
    // In the next four, `source` is a loop, and `index` only tells the axes.
    kStep,
    kRegister,  // number `part`, as a step begins
    kFinal,     // the same after the last step; or with kNoPart, just that the loop has ended
    kTaped,     // tape `part`, at the row of the first operand; the second is the loop's end
  };
  static constexpr int kNoPart = -1;

  Kind kind;
  DType dtype;
  Op op = Op::add;
  Exprs operands{};
  int source = 0;
  int part = 0;
  Scalar value{};
  IndexExpr index{};
  Size extent{};

  AxisSet axes = 0;
  int pass = 0;  // how many passes over the inner axes must finish first

  bool can_fault() const { return kind == kCheck && source >= 0; }
  auto operator<=>(const Expr&) const = default;
};

/// The state is a value of one or two parts, then its position if the reducer finds one. That of a
/// recurrence is a factor and a term.
struct Reduction {
  Reducer reducer;
  Exprs inputs;  // the state of one element
  auto operator<=>(const Reduction&) const = default;
};

struct Store {
  BufferId buffer;
  IndexExpr address;
  ExprId value;
  std::optional<ExprId> offset{};  // added to the address, in a loop or a kernel that scatters
};

/// Where the count or the condition differs between lanes, a step may be run for lanes that have stopped.
struct KernelLoop {
  struct Register {
    ExprId current;
    ExprId first;
    ExprId next;
  };
  /// A value at each step, which only its own lane reads.
  struct Tape {
    ExprId value;
    Size rows;
    BufferId buffer = -1;  // on a GPU
  };

  ExprId step;
  bool backwards = false;
  std::optional<ExprId> count{};
  std::optional<ExprId> condition{};  // in place of a count
  std::vector<Register> registers{};
  std::vector<Store> stores{};
  std::vector<Tape> tapes{};
  Exprs effects{};  // checks, and the ends of inner loops that have any
};

struct Kernel {
  Domain domain;
  std::vector<Expr> exprs;  // operands first
  std::vector<Reduction> reductions;
  std::vector<Store> stores;
  /// An outer axis along which each row covers one chunk of the inner axes rather than all of them.
  std::optional<int> chunk_axis;
  /// Each point of the domain is a tile of the original one, and so work enough for a GPU's thread.
  bool is_tiled = false;
  /// A running kernel has one inner axis and one reduction, which takes the elements in order. Expressions
  /// see its state after each of them, or only after the last.
  enum Running : std::uint8_t { kNo, kEach, kLast };
  Running running = kNo;
  /// A kernel that scatters has no inner axes, and its stores may meet.
  std::optional<Scatter> scatter;
  /// A kernel with loops has no inner axes. The first is the outermost, and runs even if no store needs it.
  std::vector<KernelLoop> loops;
  /// A GPU's kernel does nothing unless these hold.
  std::vector<Gate> gates;
  /// Where the program's checks report. A while loop might not end after one has failed, so it does not
  /// start.
  BufferId faults = -1;

  /// Those in loops too.
  std::vector<Store> all_stores() const;

  const Expr& operator[](ExprId id) const { return exprs[id]; }
  bool is_inner(AxisSet axes) const { return (axes & domain.inner) != 0; }
  AxisSet chunk_bit() const { return chunk_axis ? bit(*chunk_axis) : 0; }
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
  ExprId index(const IndexExpr& index) {
    return add({.kind = Expr::kIndex, .dtype = DType::int64, .index = index});
  }
  ExprId apply(Op op, const Exprs& operands);
  ExprId cast(ExprId operand, DType dtype);
  ExprId inside(const IndexExpr& position, const Size& extent) {
    return add({.kind = Expr::kInside, .dtype = DType::boolean, .index = position, .extent = extent});
  }
  ExprId load(BufferId buffer, const IndexExpr& address, DType dtype, std::optional<ExprId> offset = {});
  void store(BufferId buffer, const IndexExpr& address, ExprId value, std::optional<ExprId> offset = {});

  Store make_store(BufferId buffer, const IndexExpr& address, ExprId value, std::optional<ExprId> offset);

  // These take values of one part, or of two if complex.
  Exprs sum(const Exprs& a, const Exprs& b);
  Exprs product(const Exprs& a, const Exprs& b);
  Exprs select(ExprId condition, const Exprs& if_true, const Exprs& if_false);

  /// The final state of a loop over the inner axes.
  Exprs reduce(const Reduction& reduction);
  /// The state of two runs of elements together. Only for a recurrence does their order matter.
  Exprs combine(Reducer reducer, const Exprs& a, const Exprs& b);

  DType dtype(ExprId id) const { return kernel_[id].dtype; }

 private:
  std::optional<ExprId> folded(const Expr& expr);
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
Kernel lower(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers,
             BufferId faults, const Target& target);

void verify(const Kernel& kernel);
std::string dump(const Kernel& kernel);

}  // namespace symx
