// Merging, constant folding, and the driver for rewrite rules.
#pragma once

#include <initializer_list>
#include <vector>

#include "graph/rewrite/passes.hpp"

namespace symx {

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

 private:
  struct Entry {
    std::size_t hash;
    Var node;
    Var result;
    bool stabilized;
  };

  /// The slot of an equal node, or an empty one.
  std::size_t& slot_for(const Node& node, std::size_t hash);
  void remember(Entry entry);
  std::optional<Var> rewrite(const Node& node);

  std::vector<std::vector<const Rule*>> rules_;  // by head
  RewriteLog& log_;
  std::vector<Entry> entries_;
  std::vector<std::size_t> slots_;  // a hash table of positions in `entries_`, counted from 1
  NodeMap<bool> final_;
  NodeMap<Var> settled_new_;
  std::int64_t stabilizations_ = 0;
};

}  // namespace symx
