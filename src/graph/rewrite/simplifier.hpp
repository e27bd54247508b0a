// Merging, constant folding, and the driver for rewrite rules.
#pragma once

#include <deque>
#include <initializer_list>
#include <vector>

#include "graph/rewrite/passes.hpp"

namespace symx {

/// What a graph may have in it, so that passes with nothing to do need not run.
struct Census {
  bool integer_arithmetic = false;
  bool special_forms = false;
  bool products = false;
  bool complex_numbers = false;
  bool loops = false;
  bool routines = false;

  void note(const Node& node) {
    integer_arithmetic |= is_integer(node.dtype) && !node.on_host &&
                          (node.is(Op::add) || node.is(Op::subtract) || node.is(Op::multiply));
    special_forms |= node.is(Op::pow) || node.is_one_of<Scatter, Normalize>();
    products |= node.is_one_of<Contract>();
    complex_numbers |= is_complex(node.dtype);
    loops |= node.is_one_of<Loop>();
    routines |= node.is_one_of<Routine>();
  }
};

class Simplifier {
 public:
  using RuleSets = std::initializer_list<std::span<const Rule>>;
  Simplifier(RuleSets rules, Math math, RewriteLog& log);

  /// The final form of a node whose operands are final.
  Var settle(const Var& var);
  /// The same for a few new nodes over final ones.
  Var settle_new(const Var& var);
  /// It grows whenever `settle` gives a form that a rule of Math::stable had a part in.
  std::int64_t stabilizations() const { return stabilizations_; }
  /// Of all the final forms so far.
  const Census& census() const { return census_; }

 private:
  struct Entry {
    std::size_t hash;
    Var node;
    Var result;
    bool stabilized;
  };

  /// With part of the hash at hand, a probe seldom has to look at an entry.
  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t entry = 0;  // counted from 1
  };

  /// The slot of an equal node, or an empty one.
  Slot& slot_for(const Node& node, std::size_t hash);
  void remember(Entry entry);
  std::optional<Var> rewrite(const Node& node);

  std::vector<std::vector<const Rule*>> rules_;  // by head
  RewriteLog& log_;
  std::deque<Entry> entries_;
  std::vector<Slot> slots_;
  NodeMap<bool> final_;
  NodeMap<Var> settled_new_;
  std::int64_t stabilizations_ = 0;
  Census census_;
};

}  // namespace symx
