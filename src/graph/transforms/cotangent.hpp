// A cotangent while its terms are being gathered.
#pragma once

#include <optional>
#include <vector>

#include "graph/ir/node.hpp"

namespace symx {

struct Branch {
  Var condition;
  bool side;

  bool operator==(const Branch& other) const {
    return same(condition, other.condition) && side == other.side;
  }
};

/// The branches of `ifelse` that a cotangent came down through. It is zero unless all are taken, and the
/// choice is made as late as can be, so that nothing computed in a branch that is not taken counts, or need
/// run.
using Path = std::vector<Branch>;

/// A path that is taken whenever either is.
Path either(const Path& a, const Path& b);

class Cotangent {
 public:
  /// A term for only some elements. These add to the rest in the end, which saves an array of zeros for each.
  struct Sparse {
    Repeats repeats;
    Var values;
    Vars positions;
  };

  /// `like` has the node's shape, and if possible is no part of the linear graph, which can then be dropped.
  explicit Cotangent(Var like) : like_(std::move(like)) {}

  const Var& like() const { return like_; }
  bool is_zero() const { return !dense_ && sparse_.empty(); }
  bool is_masked() const { return masked_; }
  const Path& path() const { return path_; }

  void add(const Var& term, const Path& path, bool masked);
  void add(Sparse term, const Path& path);
  /// The sum, wherever a path is taken that its own is part of.
  std::optional<Var> total_on(const Path& wider);

 private:
  Var like_;
  std::optional<Var> dense_;
  std::vector<Sparse> sparse_;
  Path path_;
  bool masked_ = false;
};

}  // namespace symx
