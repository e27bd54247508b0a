// Random stencils over grids of any rank, whose arithmetic never leaves small numbers.
#pragma once

#include <string>

#include "support/arrays.hpp"

namespace tests {

/// The same seed gives the same formulas, so a loop may trace its body again.
class RandomStencil {
 public:
  /// The last `rank` axes are the grid's.
  RandomStencil(std::uint64_t seed, int rank) : random_(seed), rank_(rank) {}

  /// Sums of neighbours, perhaps of other such sums, under one kind of edge or several.
  Var mix(const sx::Vars& fields, int depth);
  /// A sum of neighbours along one axis at a time.
  Var star(const Var& x);
  /// A sum of all the nearest neighbours, across the corners too.
  Var dense(const Var& x);
  /// Perhaps with its boundary, or all but that, set as a boundary condition would. `old` has the same shape.
  Var with_boundary(const Var& field, const Var& old);
  /// A step of a loop. It may read the coefficients, which are over the grid too, and the step's number.
  sx::Vars advance(const sx::Vars& state, const Var& coefficients, const Var& step);

 private:
  Var shifted(const Var& x, int axis, int distance);
  Var shifted(const Var& x);
  Var staggered(const Var& x);
  Var bounded(const Var& x);

  Random random_;
  int rank_;
  int radius_ = random_.one_of<int>({1, 1, 2, 3});
  int edge_ = random_.between(0, 5);  // an Edge, then roll, then any
};

}  // namespace tests
