// Where each expression of a kernel with loops belongs: in the innermost loop whose step or registers it
// follows from.
#pragma once

#include <map>

#include "codegen/kernel/kernel.hpp"

namespace symx {

class Nesting {
 public:
  explicit Nesting(const Kernel& kernel) : kernel_(kernel), open_(kernel.exprs.size()) {}

  /// What is computed before the loop: its count, its first values, and all in it that does not change.
  const Exprs& inputs(int loop);
  /// What a step computes after its condition.
  Exprs step_roots(int loop) const;
  /// The loops whose results the roots need directly.
  std::vector<int> loops_before(const Exprs& roots) const;
  /// What an even step and the next have in common, as the bits of their normal draws. If there is any, the
  /// loop takes two steps at a time.
  Exprs shared_by_pairs(int loop);
  /// What is computed on the way to that, and differs between the two steps.
  Exprs renewed_in_pairs(int loop);

  /// A part of a short while loop's condition that has the form `counter < limit`, for a register that grows
  /// by at most 1 at each step. So it is known to hold for a run of steps that starts far enough below the
  /// limit.
  std::optional<ExprId> counter_test(int loop);

 private:
  bool grows_by_at_most_one(ExprId next, ExprId current) const;

  const Kernel& kernel_;
  std::vector<std::uint64_t> open_;  // for each expression met so far, the loops that it follows from
  std::map<int, Exprs> inputs_;
};

}  // namespace symx
