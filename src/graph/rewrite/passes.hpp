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

/// Puts sums and products in a canonical form, in which like terms have combined and cancelled. That is exact
/// for integers. For floating numbers it takes Math::fast.
Vars collect_terms(const Vars& roots, Math math, RewriteLog& log);
/// Moves scales and sums into matrix products, where BLAS does them for free.
Vars fold_into_products(const Vars& roots, Math math, RewriteLog& log);
/// Contracts multiplications into additions. It is done here, once, so that a value which several kernels
/// recompute has the same bits in all of them.
Vars place_fmas(const Vars& roots, RewriteLog& log);
/// Spells complex functions out in real ones. What stays is complex, real, imag, add, multiply and where.
Vars expand_complex(const Vars& roots);

/// One of the softmax family, in reductions and maps.
Var expand(const Normalize& normalize, const Var& x);

/// The nodes, of those in topological order, that a stabilising rule rewrites, each with its stable form.
/// That is written over the graph's own nodes, so that a derivative of it still refers to those. No rule
/// looks into one of `leaves`.
NodeMap<Var> find_stable_forms(const Vars& order, const Vars& leaves);
/// The graph with those forms in their nodes' places, if the settings allow them, and otherwise as it was
/// written.
Graph with_stable_forms(Graph graph, const Settings& settings);

struct Optimized {
  Graph graph;
  std::map<std::string_view, int> fired;
  bool has_loops = false;
};
struct Binding;
/// Routines are lowered for the shapes of a call, so a graph that has any needs one to be made ready for
/// code.
Optimized optimize(const Graph& graph, const Settings& settings, const std::vector<Binding>* call = nullptr);

}  // namespace symx
