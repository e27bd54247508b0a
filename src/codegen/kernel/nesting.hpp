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
  /// Whether the loop should take two steps at a time, since those share their random bits.
  bool pairs_steps(int loop);

 private:
  const Kernel& kernel_;
  std::vector<std::uint64_t> open_;  // for each expression met so far, the loops that it follows from
  std::map<int, Exprs> inputs_;
};

}  // namespace symx
