// The optimiser's passes. optimize.cpp calls them in order.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>

#include "graph/ir/graph.hpp"
#include "graph/rewrite/rule.hpp"

namespace symx {

/// Counts the rewrites made, and stops them at the `max_rewrites` flag.
class RewriteLog {
 public:
  explicit RewriteLog(std::int64_t limit) : left_(limit) {}

  /// Whether one more rewrite may be made. If so, it is counted.
  bool admit(std::string_view rule) {
    if (left_ == 0) return false;
    --left_;
    ++fired_[rule];
    return true;
  }
  const std::map<std::string_view, int>& fired() const { return fired_; }

 private:
  std::int64_t left_;
  std::map<std::string_view, int> fired_;
};

/// Merges equal nodes, folds small constants, and applies the rules until none fits.
Vars simplify(const Vars& roots, std::span<const Rule> rules, Math math, RewriteLog& log);
/// Moves scales and sums into matrix products, where BLAS does them for free.
Vars fold_into_products(const Vars& roots, Math math, RewriteLog& log);
/// Contracts multiplications into additions. It is done here, once, so that a value which several kernels
/// recompute has the same bits in all of them.
Vars place_fmas(const Vars& roots, RewriteLog& log);
/// Spells complex functions out in real ones. What stays is complex, real, imag, add, multiply and where.
Vars expand_complex(const Vars& roots);

struct Optimized {
  Graph graph;
  std::map<std::string_view, int> fired;
};
Optimized optimize(const Graph& graph, const Settings& settings);

}  // namespace symx
