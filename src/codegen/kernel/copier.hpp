// Copies a kernel's expressions into another kernel, over other indices.
#pragma once

#include <functional>

#include "codegen/kernel/edges.hpp"

namespace symx {

/// Some points of a kernel's domain. Each point of `domain` stands for one of those for each entry of
/// `copies`, which has the indices that replace the kernel's axes.
struct Region {
  Domain domain;
  std::vector<Indices> copies;
  std::optional<Box> box{};  // that they all lie in
  bool is_tiled = false;     // as in Kernel
};

Region whole_region(const Domain& domain);
/// A domain of only some axes, and the indices that stand for the old axes in it: 0 for those dropped.
std::pair<Domain, Indices> keep_axes(const Domain& domain, AxisSet kept);

class Copier {
 public:
  /// Changes an expression before its axes are replaced.
  using Rewrite = std::function<Expr(Expr)>;

  Copier(const Kernel& from, KernelBuilder& to, Indices replacements, Rewrite rewrite = {})
      : from_(from),
        to_(to),
        replacements_(std::move(replacements)),
        rewrite_(std::move(rewrite)),
        copies_(from.exprs.size(), -1) {}
  /// For one of a region's copies.
  Copier(const Kernel& from, KernelBuilder& to, const Region& region, std::size_t number);

  /// Gives the copy of a reduction inputs of the caller's choosing.
  void replace_inputs(int reduction, Exprs inputs) { inputs_[reduction] = std::move(inputs); }
  /// Puts these expressions in place of the state of the only reduction.
  void replace_state(const Exprs& state);

  Exprs copy(const Exprs& roots);
  void copy_stores(const std::vector<Store>& stores);

 private:
  const Exprs& operands_of(const Expr& expr) const;
  Exprs copied(const Exprs& ids) const;
  ExprId copy_of(Expr expr);

  const Kernel& from_;
  KernelBuilder& to_;
  Indices replacements_;
  Rewrite rewrite_;
  Exprs copies_;
  std::map<int, Exprs> inputs_;
};

/// The kernel over the region alone, which must have whole rows.
Kernel rebuild(const Kernel& kernel, const Region& region);

}  // namespace symx
